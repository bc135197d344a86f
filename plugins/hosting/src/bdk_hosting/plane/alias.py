"""The stable alias, `/a/TEAM/SLUG/…`, which leads to whichever release is serving."""

import contextlib
import hmac

from starlette.types import Message, Receive, Scope, Send

from bdk.errors import BdkError, UnauthenticatedError
from bdk_hosting.plane.config import ALIAS_PREFIX
from bdk_hosting.plane.identities import TOKEN_PREFIX, digest
from bdk_hosting.plane.plane import Plane, bearer, header
from bdk_hosting.plane.supervisor import Supervisor
from bdk_hosting.shapes import ALIAS_TOKEN_HEADER
from bdk_server.web.gateway import is_feed
from bdk_server.workers.proxy import forward

_PRIVATE = frozenset((b"authorization", b"cookie", ALIAS_TOKEN_HEADER.lower().encode()))
_SANDBOXED = (b"content-security-policy", b"sandbox")


async def handle(plane: Plane, scope: Scope, receive: Receive, send: Send) -> None:
    team, _, rest = scope["raw_path"].decode("latin-1").removeprefix(ALIAS_PREFIX).partition("/")
    slug, _, rest = rest.partition("/")
    supervisor, is_known = _admit(plane, scope, team, slug, f"/{rest}")
    instance = await supervisor.serving()
    headers = [(name, value) for name, value in scope["headers"] if name not in _PRIVATE]
    # A channel may have a scheme of its own. Keys to the control plane never reach an agent.
    own = header(scope, "authorization")
    if own and rest.startswith("v1/channels/") and TOKEN_PREFIX not in own:
        headers.append((b"authorization", own.encode("latin-1")))
    elif is_known:
        headers.append((b"authorization", f"Bearer {instance.token}".encode()))

    def check_again() -> None:
        """A stream or a WebSocket must not outlive the credential that opened it."""
        if is_known:
            _admit(plane, scope, team, slug, f"/{rest}")

    async def receive_on() -> Message:
        if (message := await receive())["type"] == "websocket.receive":
            try:
                check_again()
            except BdkError:
                return {"type": "websocket.disconnect", "code": 1008}
        return message

    async def send_on(message: Message) -> None:
        if message.get("more_body") or message["type"] == "websocket.send":
            check_again()
        # All aliases share the sign-in page's origin, so an agent may set no cookie, nor run scripts for a stranger.
        if message["type"] == "http.response.start":
            kept = [pair for pair in message["headers"] if pair[0] != b"set-cookie"]
            message["headers"] = kept if is_known else [*kept, _SANDBOXED]
        await send(message)

    inner = {**scope, "raw_path": f"/{rest}".encode("latin-1"), "headers": headers}
    # A feed's client resumes it at the next release.
    with contextlib.nullcontext() if is_feed(scope) else instance.serving():
        await forward(instance.client, None, inner, receive_on, send_on)


def _admit(plane: Plane, scope: Scope, team: str, slug: str, path: str) -> tuple[Supervisor, bool]:
    """The deployment, and whether the caller has shown a credential. A stranger cannot tell what exists."""
    supervisor = plane.fleet.get(team, slug)
    if token := header(scope, ALIAS_TOKEN_HEADER):
        if supervisor and hmac.compare_digest(digest(token), supervisor.record.token_digest or ""):
            return supervisor, True
        raise UnauthenticatedError("The alias token is wrong, or has been rotated.", code="invalid_alias_token")
    if bearer(scope).startswith(TOKEN_PREFIX):
        plane.require_team(plane.member(scope), team)
        return plane.fleet.find(team, slug), True
    if supervisor and path.startswith("/v1/channels/") and (release_id := supervisor.record.release_id):
        current = supervisor.current
        webhooks = current.needs.webhooks if current else plane.records.release(release_id).webhooks
        if path.split("/")[3] in webhooks:
            return supervisor, False
    if path.startswith("/playground"):
        raise UnauthenticatedError("A browser cannot send the token. Open this with: bdk playground --prod")
    raise UnauthenticatedError(f"Send the deployment's token in {ALIAS_TOKEN_HEADER}, or a key of its team.")
