"""The base of channels whose service sends signed webhooks."""

import hmac
from abc import ABC, abstractmethod
from collections.abc import Sequence

from bdk.channels.base import Channel
from bdk.channels.inbound import Delivery, Inbox
from bdk.channels.web import Request, Response
from bdk.errors import NotFoundError, UnauthenticatedError
from bdk.threads import in_thread

_LARGE_BODY = 2**20


class WebhookChannel(Channel, ABC):
    secret_name = "its secret"
    """Where the secret is set, for error messages."""

    @property
    def webhook(self) -> bool:
        return True

    @abstractmethod
    def secret(self) -> str | None:
        """Asked at each request."""

    @abstractmethod
    def verify(self, request: Request, secret: str) -> bool:
        """Whether the raw request is authentic. Compare with `bdk.channels.same`."""

    @abstractmethod
    def parse(self, request: Request) -> Sequence[Delivery]:
        """What an authentic request holds, which may be nothing. It must be quick, and use no network."""

    async def respond(self, request: Request, inbox: Inbox) -> Response:
        if (request.method, request.path) != ("POST", "/"):
            raise NotFoundError(f"The channel '{self.name}' takes only POST /v1/channels/{self.name}.")
        large = len(request.body) > _LARGE_BODY
        deliveries = await in_thread(lambda: self._read(request)) if large else self._read(request)
        accepted = sum([await inbox.accept(delivery) for delivery in deliveries])
        return Response({"ok": True, "accepted": accepted, "duplicates": len(deliveries) - accepted})

    def _read(self, request: Request) -> Sequence[Delivery]:
        secret = self.secret()
        if not secret and not request.local_dev:
            raise no_secret(self.name, self.secret_name)
        if secret and not self.verify(request, secret):
            raise UnauthenticatedError("The signature is missing or wrong.", code="invalid_signature")
        return self.parse(request)


def same(given: str, expected: str) -> bool:
    """Compares in constant time. Unlike `hmac.compare_digest`, it takes any text."""
    return hmac.compare_digest(given.encode(errors="backslashreplace"), expected.encode(errors="backslashreplace"))


def no_secret(channel: str, secret_name: str) -> UnauthenticatedError:
    message = f"The channel '{channel}' has no secret, so it refuses deliveries. Set {secret_name}."
    return UnauthenticatedError(message, code="no_secret")
