"""What a coding agent is told: ACP has one prompt, where the runtime has instructions and a history."""

import json
from collections.abc import Sequence
from typing import Any

from bdk.models import AssistantMessage, Message, ModelError, ToolResult, UserMessage

MAX_TRANSCRIPT_CHARS = 400_000


def last_mark(messages: Sequence[Message], model: str) -> tuple[int, dict[str, Any]]:
    """How many messages this coding agent has seen, and the mark that it left on the last of them."""
    for index in reversed(range(len(messages))):
        message = messages[index]
        mark = (message.native or {}).get("acp") if isinstance(message, AssistantMessage) else None
        if mark and mark["model"] == model:
            return index + 1, mark
    return 0, {}


def build_prompt(instructions: str, unseen: Sequence[Message], *, takes_images: bool) -> list[dict[str, Any]]:
    start = len(unseen)
    while start and isinstance(unseen[start - 1], UserMessage):
        start -= 1
    new = [message for message in unseen[start:] if isinstance(message, UserMessage)]
    texts = [f"<instructions>\n{instructions}\n</instructions>\n\n"] if instructions else []
    if start:
        transcript = "\n\n".join(map(_render, unseen[:start]))[-MAX_TRANSCRIPT_CHARS:]
        texts.append(f"This has already happened. Do not do it again.\n<history>\n{transcript}\n</history>\n\n")
    texts.append("\n\n".join(message.text for message in new) if new else "Go on from there.")
    images = [image for message in new for image in message.images]
    if images and not takes_images:
        raise ModelError("This coding agent takes no images.")
    return [
        *({"type": "text", "text": text} for text in texts),
        *({"type": "image", "mimeType": image.media_type, "data": image.data} for image in images),
    ]


def _render(message: Message) -> str:
    if isinstance(message, ToolResult):
        return f"{'Error' if message.is_error else 'Result'} of {message.tool_name}: {message.text}"
    if isinstance(message, UserMessage):
        return f"User: {message.text}"
    calls = [f"You called {call.tool_name} with {json.dumps(call.args, ensure_ascii=False)}" for call in message.calls]
    return "\n".join([f"You: {message.text}", *calls] if message.text else calls)
