"""The conversation as the model sees it."""

from typing import Any

import msgspec

from bdk.models import AssistantMessage, Message, UserMessage

CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 1500


def as_text(value: Any) -> str:
    """JSON data as a model reads it."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def estimate_tokens(message: Message) -> int:
    tokens = len(message.text) // CHARS_PER_TOKEN + 4
    if isinstance(message, UserMessage):
        return tokens + IMAGE_TOKENS * len(message.images)
    if isinstance(message, AssistantMessage):
        return tokens + sum(len(as_text(call.args)) // CHARS_PER_TOKEN + 8 for call in message.calls)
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

    def add(self, message: Message) -> None:
        self.task = self.task or message.text
        self.messages.append(message)
        tokens = estimate_tokens(message)
        self.tokens += tokens
        self.weight += tokens * CHARS_PER_TOKEN + 300
        if isinstance(message, UserMessage):
            self.weight += sum(len(image.data) for image in message.images)

    def drop_unanswered_images(self) -> None:
        """An image that a model refuses would otherwise fail every later turn too."""
        for at in reversed(range(len(self.messages))):
            message = self.messages[at]
            if isinstance(message, AssistantMessage):
                return
            if isinstance(message, UserMessage) and message.images:
                self.messages[at] = UserMessage(
                    f"{message.text}\n[Its images are left out: the request with them failed.]"
                )

    def compact(self, dropped: int, summary: str) -> None:
        kept = self.messages[dropped:]
        self.messages, self.tokens, self.weight = [], 0, 0
        for message in (UserMessage(summary), *kept):
            self.add(message)
