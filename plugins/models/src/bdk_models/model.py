"""A model behind an HTTP API."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit

from attrs import evolve

from bdk.models import Deltas, ModelError, ModelReply, ModelRequest
from bdk.text import shorten
from bdk.usage import Usage
from bdk_models.prices import Prices
from bdk_models.providers import Provider, split_name
from bdk_models.transport import Transport
from bdk_models.wire import Format, Reader

MAX_ERROR_CHARACTERS = 600
BYTES_PER_TOKEN = 4


class HttpModel:
    def __init__(self, name: str, environ: Mapping[str, str]) -> None:
        provider, model = split_name(name)
        base_url = provider.base_url(environ)
        self._name = name
        self._key = provider.key(environ)
        self._format = _format(provider, base_url, model)
        self._prices = Prices(model, provider.price_list, None if provider.is_home(base_url) else base_url)
        base = urlsplit(base_url)
        # Anthropic's base URL has no version, but is often written with one.
        stem = base.path.rstrip("/").removesuffix("/v1" if self._format.path.startswith("/v1/") else "")
        url = base._replace(path=stem + self._format.path).geturl()
        hints = {
            401: f"{provider.key_variable} {'was refused' if self._key else 'is not set'}.",
            404: f"Check the model's name and {provider.url_variable} (the request went to {url.partition('?')[0]}).",
        }
        self._transport = Transport(url, self._format.headers(self._key), environ, hints)

    async def warm(self) -> None:
        await self._prices.warm()

    async def respond(self, request: ModelRequest, deltas: Deltas) -> ModelReply:
        reader = self._format.reader(deltas)
        self._prices.prepare()
        body = self._format.encode(request)

        def so_far() -> ModelReply:
            usage = _unfinished_usage(request, body, reader)
            return ModelReply(reader.partial(), usage, self._prices.cost_at_once(usage, reader.terms))

        deltas.meter(so_far)
        try:
            await self._transport.stream(body, reader)
            return await self._priced(reader.finish(), reader)
        except ModelError as error:
            said, partial = reader.partial(), None
            if reader.is_at_work or reader.usage or said.text or said.reasoning:
                partial = await self._priced(ModelReply(said, _unfinished_usage(request, body, reader)), reader)
            raise type(error)(
                shorten(f"{self._name}: {self._redact(error.message)}", MAX_ERROR_CHARACTERS),
                retryable=error.retryable,
                retry_after=error.retry_after,
                partial=partial,
            ) from None

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _priced(self, reply: ModelReply, reader: Reader) -> ModelReply:
        cost = await self._prices.cost(reply.usage, reader.terms) if reply.usage else None
        return ModelReply(reply.message, reply.usage, cost)

    def _redact(self, text: str) -> str:
        """A key of a few letters is a placeholder for a server that needs none, and part of many words."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _unfinished_usage(request: ModelRequest, body: bytes, reader: Reader) -> Usage:
    """Providers count at the end of a reply, but charge for one that is cut off. What they left out is estimated."""
    if reader.usage and reader.stop_reason:
        return reader.usage
    images = sum(len(image.data) for message in request.messages for image in getattr(message, "images", ()))
    usage, said = reader.usage or Usage((len(body) - images) // BYTES_PER_TOKEN), reader.partial()
    written = len((said.text + said.reasoning).encode()) // BYTES_PER_TOKEN
    return evolve(usage, output_tokens=max(usage.output_tokens, written))


def _format(provider: Provider, base_url: str, model: str) -> Format:
    match provider.api_at(base_url):
        case "messages":
            from bdk_models.messages import MessagesFormat

            return MessagesFormat(model)
        case "responses":
            from bdk_models.responses import ResponsesFormat

            return ResponsesFormat(model)
    from bdk_models.chat import ChatFormat

    return ChatFormat(model, provider.prefix)


def open_model(name: str) -> HttpModel:
    return HttpModel(name, os.environ)
