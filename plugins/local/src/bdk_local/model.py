"""`local/SOURCE`: a model that runs on this machine."""

import platform
from collections.abc import Mapping
from contextlib import aclosing
from importlib.util import find_spec
from typing import Any

from bdk.errors import InvalidError, UnsupportedError
from bdk.models import AssistantMessage, ContextOverflowError, Deltas, ModelError, ModelReply, ModelRequest
from bdk.usage import Usage
from bdk_local.engine import Engine
from bdk_local.prompt import chat_messages, offers_tools
from bdk_local.reply import ReplyReader

MAX_TOKENS = 2048

# The engine's other settings would let it run code and search the web behind the agent's back.
OPTIONS = (
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "presence_penalty",
    "frequency_penalty",
    "repetition_penalty",
    "enable_thinking",
)


def open_model(name: str) -> "LocalModel":
    if not find_spec("mistralrs"):
        raise UnsupportedError(
            f"The embedded model cannot run: its engine, mistralrs, is not installed on this {platform.system()} "
            f"{platform.machine()} machine. It exists for Linux (x86-64, Arm) and macOS (Arm). "
            "Set BDK_MODEL to another model, such as ollama/qwen3."
        )
    return LocalModel(name.partition("/")[2])


class LocalModel:
    """`source` is a name on the Hugging Face hub, or a folder."""

    def __init__(self, source: str) -> None:
        self._engine = Engine(source)

    async def warm(self) -> None:
        """Download and load the model now, so that no turn's time limit has to cover it."""
        async for _ in self._engine.ask(None):
            pass

    async def respond(self, request: ModelRequest, deltas: Deltas) -> ModelReply:
        job = {"messages": chat_messages(request), "options": _options(request.options)}
        reader = ReplyReader(deltas.text, expect_calls=offers_tools(request))
        reasoning = ""
        async with aclosing(self._engine.ask(job)) as chunks:
            async for chunk in chunks:
                if thought := chunk.get("reasoning"):
                    reasoning += thought
                    deltas.reasoning(thought)
                reader.feed(chunk.get("text") or "")
        if "error" in chunk:
            raise (ContextOverflowError if chunk["overflow"] else ModelError)(chunk["error"])

        usage = Usage(*chunk["tokens"])
        if chunk["finish"] != "stop":
            raise ModelError(
                f"The embedded model was cut off after {usage.output_tokens} tokens. "
                "Raise max_tokens in the agent's model_options, or shorten the conversation.",
                partial=ModelReply(AssistantMessage(), usage, cost_usd=0.0),
            )
        text, calls = reader.finish()
        return ModelReply(AssistantMessage(text, calls, reasoning), usage, cost_usd=0.0)

    async def aclose(self) -> None:
        await self._engine.aclose()


def _options(options: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := sorted(set(options) - set(OPTIONS)):
        raise InvalidError(f"The embedded model has no option {unknown[0]!r}. It takes {', '.join(OPTIONS)}.")
    return {"max_tokens": MAX_TOKENS, **options}
