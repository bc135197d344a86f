"""The images in tools' results. They are blobs in the store, and events only name them."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from bdk.clock import new_id
from bdk.models import Message, ToolResult
from bdk.sessions import Image
from bdk.store import Put, Store
from bdk_runtime.sessions.history import REFUSED, as_text, images_fit, without_images
from bdk_runtime.turns.invoking import Outcome
from bdk_runtime.turns.turn import Turn

NAMESPACE = "images"
MAX_IMAGE_BYTES = 3_750_000
"""5 MB in base64, which is the most that Anthropic takes."""


def record_result(turn: Turn, call_id: str, tool_name: str, outcome: Outcome) -> None:
    kept: list[bytes] = []
    for content in outcome.images:
        if len(content) <= MAX_IMAGE_BYTES and images_fit([*map(len, kept), len(content)]) and Image.of(content[:12]):
            kept.append(content)
    if refused := len(outcome.images) - len(kept):
        cause = f"too many, over {MAX_IMAGE_BYTES:,} bytes, or not PNG, JPEG, GIF or WebP"
        outcome = evolve(outcome, output=f"{as_text(outcome.output)}\n[{refused} of its images are left out: {cause}.]")
    data = outcome.as_event(call_id, tool_name)
    blobs = {new_id("image"): content for content in kept}
    if blobs:
        data["images"] = [{"id": key, "size": len(content)} for key, content in blobs.items()]
    turn.append("action.result", data)
    turn.log.include(*(Put(NAMESPACE, key, None, session_id=turn.log.id, blob=blob) for key, blob in blobs.items()))


async def read_images(store: Store, keys: Iterable[str]) -> list[Image]:
    return [image for key in keys if (image := Image.of(await store.blob(NAMESPACE, key) or b""))]


async def messages_with_images(turn: Turn) -> Sequence[Message]:
    """The history for a step. An image is read once a turn, and leaves memory with it."""
    history = turn.log.state.history
    turn.pictured = {call_id: result for call_id, result in turn.pictured.items() if call_id in history.images}
    if not history.images:
        return tuple(history.messages)
    await turn.log.stored()
    messages = list(history.messages)
    for at, message in enumerate(messages):
        if isinstance(message, ToolResult) and (keys := history.images.get(message.call_id)):
            if turn.state.hides_images:
                messages[at] = without_images(message, REFUSED)
                continue
            if message.call_id not in turn.pictured:
                turn.pictured[message.call_id] = evolve(message, images=await read_images(turn.host.store, keys))
            messages[at] = turn.pictured[message.call_id]
    return messages
