"""Who may use the server."""

import hashlib
import hmac
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from attrs import frozen
from starlette.requests import HTTPConnection

from bdk.errors import ForbiddenError, UnauthenticatedError
from bdk.redaction import redactor
from bdk.serving import Mount, ServerSettings, require_operator
from bdk.sessions import ANONYMOUS_PRINCIPAL, OPERATOR, Caller
from bdk_server.web.peers import has_foreign_origin, why_not_loopback

ANONYMOUS = Caller(ANONYMOUS_PRINCIPAL)
ADMISSION = "bdk.admission"
"""The scope key of an `Admission` that was settled earlier: by a worker's parent, or by an embedding program."""

PROXIED = (
    "This server has a webhook channel or a public URL, so it is presumed to be behind a proxy, and admits only "
    "verified webhooks and health checks. For anything more, start it with --bearer-token or --allow-anonymous."
)


@frozen
class Admission:
    caller: Caller | None
    refusal: str = ""
    forbidden: bool = False
    loopback: bool = False


_AS_OPERATOR = Admission(OPERATOR)


class Access:
    def __init__(self, settings: ServerSettings, token: str | None = None, own_token: str | None = None) -> None:
        self.own_token = own_token or secrets.token_urlsafe(32)
        self.has_token = token is not None
        redactor.learn(token, self.own_token)
        self.has_webhooks = False
        self._settings = settings
        self._digests = [_digest(known.encode()) for known in (token, self.own_token) if known]

    @property
    def proxied(self) -> bool:
        """A proxy on this machine can look just like a local caller."""
        return not self._settings.dev and (self.has_webhooks or self._settings.public_url is not None)

    def caller(self, scope: Mapping[str, Any]) -> Caller:
        admission: Admission = scope.get(ADMISSION) or self.admit(scope)
        if admission.caller:
            return admission.caller
        raise (ForbiddenError if admission.forbidden else UnauthenticatedError)(admission.refusal)

    def is_loopback(self, scope: Mapping[str, Any]) -> bool:
        if isinstance(admission := scope.get(ADMISSION), Admission):
            return admission.loopback
        return not self.proxied and why_not_loopback(scope) is None

    def by_token(self, scope: Mapping[str, Any]) -> Admission | None:
        scheme, _, offered = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            return None
        # Digests, so that the time taken says nothing of a token's length either.
        digest = _digest(offered.strip())
        return _AS_OPERATOR if any(hmac.compare_digest(digest, known) for known in self._digests) else None

    def admit(self, scope: Mapping[str, Any]) -> Admission:
        headers = dict(scope["headers"])
        offered = b"authorization" in headers
        if offered and (admission := self.by_token(scope)):
            return admission
        if self.has_token:
            return Admission(None, "The bearer token is wrong." if offered else "This server needs its bearer token.")
        anonymous, public_url = self._settings.anonymous, self._settings.public_url
        if self.proxied and not anonymous:
            return Admission(None, PROXIED)
        if has_foreign_origin(headers, public_url):
            message = "The request comes from another site's page. If that Origin is this server's, set --public-url."
            return Admission(None, message, forbidden=True)
        if anonymous:
            return Admission(ANONYMOUS)
        if doubt := why_not_loopback(scope):
            remedy = "Start the server with --bearer-token or --allow-anonymous."
            return Admission(None, f"Only local requests are admitted, and this one is not: {doubt}. {remedy}")
        return _AS_OPERATOR


def operator_only(mount: Mount) -> Callable[[HTTPConnection], Awaitable[None]]:
    """A FastAPI dependency."""

    async def check(request: HTTPConnection) -> None:
        require_operator(mount.caller(request.scope))

    return check


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()
