"""The conversation as the model sees it."""

from collections.abc import Collection
from typing import Any

import msgspec
from attrs import evolve

from bdk.errors import InternalError
from bdk.models import AssistantMessage, Message, ToolResult, UserMessage

CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 1500
MAX_IMAGES, MAX_IMAGES_BYTES = 20, 15_000_000
"""Of tools' images in one request. Anthropic takes only small ones beyond 20, and 32 MB of base64 and text."""
REFUSED = "the model refused a request with them"


def as_text(value: Any) -> str:
    """JSON data as a model reads it."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def images_fit(sizes: Collection[int], share: float = 1) -> bool:
    return len(sizes) <= MAX_IMAGES * share and sum(sizes) <= MAX_IMAGES_BYTES * share


def without_images(result: ToolResult, cause: str) -> ToolResult:
    return evolve(result, text=f"{result.text}\n[Its images are left out: {cause}.]")


def _tokens_in(text: str) -> int:
    """By bytes, since a character of Chinese, say, is most of a token."""
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // CHARS_PER_TOKEN


def estimate_tokens(message: Message) -> int:
    tokens = _tokens_in(message.text) + 4
    if isinstance(message, UserMessage):
        return tokens + IMAGE_TOKENS * len(message.images)
    if isinstance(message, AssistantMessage):
        return tokens + sum(_tokens_in(as_text(call.args)) + 8 for call in message.calls)
    return tokens


class History:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.task = ""
        """The first message, which outlasts compaction."""
        self.tokens = 0
        """The provider's last count, plus an estimate for what came since."""
        self.weight = 0
        """Roughly the bytes held in memory."""
        self._unpaired: set[str] = set()
        self.images: dict[str, dict[str, int]] = {}
        """The tools' images that the model is still shown: by call, oldest first, each blob's key and size."""

    def add(self, message: Message) -> None:
        self.task = self.task or message.text
        self.messages.append(message)
        tokens = estimate_tokens(message)
        self.tokens += tokens
        self.weight += tokens * CHARS_PER_TOKEN + 300
        if isinstance(message, UserMessage):
            self.weight += sum(len(image.data) for image in message.images)
        else:
            calls = (message,) if isinstance(message, ToolResult) else message.calls
            self._unpaired ^= {call.call_id for call in calls}

    def check_pairing(self) -> None:
        """Before each request. Providers refuse a call without its result, and a result without its call."""
        if self._unpaired:
            raise InternalError(f"The session's log has only half of the tool call {min(self._unpaired)}.")

    def add_images(self, call_id: str, sizes: dict[str, int]) -> None:
        """Over the limit, half go at once, since any change to the history ends a provider's cache of it."""
        self.images[call_id] = sizes
        self.tokens += IMAGE_TOKENS * len(sizes)
        if not self._images_fit(1):
            while len(self.images) > 1 and not self._images_fit(0.5):
                self.drop_tool_images([next(iter(self.images))], "newer ones have taken their place")

    def _images_fit(self, share: float) -> bool:
        return images_fit([size for sizes in self.images.values() for size in sizes.values()], share)

    def drop_tool_images(self, call_ids: Collection[str], cause: str) -> None:
        left, at = set(call_ids), len(self.messages)
        while left:
            at -= 1
            if isinstance(message := self.messages[at], ToolResult) and message.call_id in left:
                self.messages[at] = without_images(message, cause)
                left.remove(message.call_id)
                del self.images[message.call_id]

    def drop_unanswered_images(self) -> None:
        """An image that a model refuses would otherwise fail every later turn too."""
        for at in reversed(range(len(self.messages))):
            message = self.messages[at]
            if isinstance(message, AssistantMessage):
                return
            if isinstance(message, ToolResult) and message.call_id in self.images:
                self.drop_tool_images([message.call_id], "the request with them failed")
            if isinstance(message, UserMessage) and message.images:
                self.messages[at] = UserMessage(
                    f"{message.text}\n[Its images are left out: the request with them failed.]"
                )

    def compact(self, dropped: int, summary: str) -> None:
        kept = self.messages[dropped:]
        self.messages, self.tokens, self.weight = [], 0, 0
        for message in (UserMessage(summary), *kept):
            self.add(message)
        calls = {message.call_id for message in kept if isinstance(message, ToolResult)}
        self.images = {call_id: sizes for call_id, sizes in self.images.items() if call_id in calls}
