"""What a channel and the commands that post to it agree on."""

import hmac

REPLAY_HEADER = "X-Bdk-Replay"
"""Set by `replay`, whose sender is often the developer whose token the agent uses."""


def hub_signature(body: bytes, secret: str) -> str:
    """WebSub's signature, which GitHub and Bitbucket send."""
    return "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
