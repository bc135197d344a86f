"""Principals that are not one person."""

ANONYMOUS_PRINCIPAL = "anonymous"
PEER_PRINCIPAL = "agent:"
"""Followed by the slug of an agent that calls another."""


def is_anyone(principal: str) -> bool:
    """Whether any number of people may be behind the name: a peer asks for whoever is talking to it."""
    return principal == ANONYMOUS_PRINCIPAL or principal.startswith(PEER_PRINCIPAL)
