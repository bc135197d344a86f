"""Who may call a custom channel. A policy names an environment variable, and never holds the secret itself."""

import base64
import hashlib
import hmac
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

from attrs import field, frozen, validators

from bdk.channels.web import Request
from bdk.channels.webhook import no_secret, same
from bdk.errors import UnauthenticatedError
from bdk.sessions import Caller


class Auth(ABC):
    @abstractmethod
    def admit(self, request: Request, channel: str) -> Caller:
        """Raises `UnauthenticatedError` or `ForbiddenError`."""


@frozen
class ServerAuth(Auth):
    """Whoever may call the server's other routes."""

    def admit(self, request: Request, channel: str) -> Caller:
        return request.caller()


@frozen
class Public(Auth):
    """Anyone who can reach the server."""

    def admit(self, request: Request, channel: str) -> Caller:
        return Caller(f"{channel}:public")


def _variable(_instance: object, _field: object, value: str) -> None:
    if not isinstance(value, str) or not re.fullmatch(r"[A-Z_][A-Z0-9_]*", value):
        raise ValueError('env must be the name of an environment variable, such as "HOOK_SECRET", not its value')


@frozen
class Secret(Auth):
    env: str = field(validator=_variable)
    """It may hold several secrets, one a line, while they are being rotated."""

    def secrets(self) -> list[str]:
        return [line.strip() for line in os.environ.get(self.env, "").splitlines() if line.strip()]

    def admit(self, request: Request, channel: str) -> Caller:
        secrets = self.secrets()
        if secrets:
            self._verify(request, secrets)
        elif not request.local_dev:
            raise no_secret(channel, self.env)
        return Caller(f"{channel}:{type(self).__name__.lower()}")

    @abstractmethod
    def _verify(self, request: Request, secrets: list[str]) -> None: ...


@frozen
class Bearer(Secret):
    """`Authorization: Bearer TOKEN`, or the bare token in `header`."""

    header: str | None = field(default=None, kw_only=True)

    def _verify(self, request: Request, secrets: list[str]) -> None:
        scheme, _, token = request.header("authorization").partition(" ")
        given = request.header(self.header) if self.header else token if scheme.lower() == "bearer" else ""
        if not any(same(given.strip(), secret) for secret in secrets):
            raise UnauthenticatedError(f"The token in {self.header or 'Authorization'} is missing or wrong.")


@frozen
class Hmac(Secret):
    """A signature of the raw body, or of what `signed` makes of the request."""

    header: str = field(kw_only=True)
    prefix: str = field(default="", kw_only=True)
    algorithm: str = field(default="sha256", kw_only=True, validator=validators.in_(("sha1", "sha256", "sha512")))
    encoding: Literal["hex", "base64"] = field(default="hex", kw_only=True, validator=validators.in_(("hex", "base64")))
    separator: str | None = field(default=None, kw_only=True)
    """What divides several signatures, any of which may match."""
    signed: Callable[[Request], bytes] | None = field(default=None, kw_only=True)
    timestamp: Callable[[Request], float] | None = field(default=None, kw_only=True)
    """Reads the Unix time at which the request was signed, so that an old one is refused."""
    max_age: float = field(default=300, kw_only=True)

    def _verify(self, request: Request, secrets: list[str]) -> None:
        header = request.header(self.header)
        offers = [offer.strip() for offer in (header.split(self.separator) if self.separator else [header])]
        given = [offer.removeprefix(self.prefix) for offer in offers if offer.startswith(self.prefix)]
        if self.encoding == "hex":
            given = [signature.lower() for signature in given]
        try:
            content = self.signed(request) if self.signed else request.body
            expected = [self._sign(content, secret) for secret in secrets]
            valid = any(same(signature, wanted) for signature in given for wanted in expected)
            fresh = not valid or not self.timestamp or abs(time.time() - self.timestamp(request)) <= self.max_age
        except (LookupError, TypeError, ValueError):  # The request lacks what the author's functions read.
            valid = fresh = False
        if not valid:
            raise UnauthenticatedError(f"The signature in {self.header} is missing or wrong.", code="invalid_signature")
        if not fresh:
            raise UnauthenticatedError(f"The request's time is over {self.max_age:g} s from now.", code="stale_request")

    def _sign(self, content: bytes, secret: str) -> str:
        digest = hmac.digest(secret.encode(), content, getattr(hashlib, self.algorithm))
        return digest.hex() if self.encoding == "hex" else base64.b64encode(digest).decode()
