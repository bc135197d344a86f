"""A model behind an HTTP API."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

from bdk.models import Deltas, ModelError, ModelReply, ModelRequest
from bdk.text import shorten
from bdk_models.chat import ChatFormat
from bdk_models.providers import split_name
from bdk_models.transport import Transport
from bdk_models.wire import Format

MAX_ERROR_CHARACTERS = 600


class HttpModel:
    def __init__(self, name: str, environ: Mapping[str, str]) -> None:
        provider, model = split_name(name)
        base_url = provider.base_url(environ)
        self._name = name
        self._key = provider.key(environ)
        self._format: Format = ChatFormat(model, provider.prefix)
        base = urlsplit(base_url)
        url = base._replace(path=base.path.rstrip("/") + self._format.path).geturl()
        hints = {
            401: f"{provider.key_variable} {'was refused' if self._key else 'is not set'}.",
            404: f"Check the model's name and {provider.url_variable}.",
        }
        self._transport = Transport(url, self._format.headers(self._key), environ, hints)

    async def respond(self, request: ModelRequest, deltas: Deltas) -> ModelReply:
        reader = self._format.reader(deltas)
        try:
            await self._transport.stream(self._format.encode(request), reader)
            return reader.finish()
        except ModelError as error:
            raise type(error)(
                shorten(f"{self._name}: {self._redact(error.message)}", MAX_ERROR_CHARACTERS),
                retryable=error.retryable,
                retry_after=error.retry_after,
                partial=reader.partial(),
            ) from None

    async def aclose(self) -> None:
        await self._transport.aclose()

    def _redact(self, text: str) -> str:
        """A key of a few letters is a placeholder for a server that needs none, and part of many words."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def open_model(name: str) -> HttpModel:
    return HttpModel(name, os.environ)
