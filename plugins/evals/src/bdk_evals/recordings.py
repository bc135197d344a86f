"""A case's model replies, saved for replay. Of each request only digests are kept."""

import hashlib
import json
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, define, evolve, frozen

from bdk.errors import BdkError, InvalidError
from bdk.models import (
    AssistantMessage,
    ContextOverflowError,
    Deltas,
    Message,
    Model,
    ModelError,
    ModelReply,
    ModelRequest,
    ToolCall,
    ToolResult,
    UserMessage,
)
from bdk.redaction import Redactor
from bdk.usage import Usage
from bdk.wire import from_json, to_json
from bdk_evals.hiding import in_strings

FORMAT = 1
FOLDER = "evals/recordings"

_ID = re.compile(r"(?<![a-z])[a-z]{1,12}_[0-9a-f]{28}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_ALIAS = re.compile(r"<bdk:[\w-]+>")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?")
_SLACK = timedelta(seconds=2)

Refused = Literal["images", "length"]


class ReplayMissError(BdkError):
    default_code = "replay_miss"


@frozen
class Call:
    tool_name: str
    args: Any


@frozen(kw_only=True)
class Step:
    request: dict[str, str]
    """A digest for each part, so that a miss can say which one changed."""
    conversations: list[str]
    """The digests that the messages may have: secrets may be gone from them in a replay."""
    text: str
    reasoning: str
    calls: list[Call]
    usage: Usage | None
    cost_usd: float | None
    refused: Refused | None = None
    """What the model would not take, in which case `text` is its error."""


@define(kw_only=True)
class Tape:
    format: int = FORMAT
    clock: datetime
    default_model: str | None = None
    steps: list[Step] = Factory(list)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def _refused(request: ModelRequest, error: ModelError) -> Refused | None:
    """After these refusals a turn asks again with less, so a replay must meet them too."""
    if isinstance(error, ContextOverflowError):
        return "length"
    has_images = any(isinstance(message, ToolResult) and message.images for message in request.messages)
    return "images" if has_images and error.is_refusal else None


class Recording:
    """One run's recording. Ids and folders that differ between runs go into it as aliases."""

    def __init__(self, root: Path, state_dir: Path, run_id: str, redactor: Redactor, *, replaying: bool) -> None:
        self.replaying = replaying
        self.miss: str | None = None
        self._name = f"{FOLDER}/{run_id}.json"
        self._file = root / self._name
        self._redactor = redactor
        self._started = datetime.now(UTC)
        self._folders = {str(state_dir.absolute()): "<bdk:state>", str(root): "<bdk:project>"}
        self._ids: dict[str, str] = {}
        self._unanswered: set[str] = set()
        self.tape = self._read() if replaying else Tape(clock=self._clock())

    def model(self, name: str, open_model: Callable[[], Model]) -> Model:
        return _TapedModel(self, name, open_model)

    def save(self) -> bool:
        """Returns false, and keeps the old recording, if the model left a request unanswered."""
        if self._unanswered:
            return False
        self._file.parent.mkdir(parents=True, exist_ok=True)
        draft = self._file.with_suffix(".part")
        draft.write_text(json.dumps(to_json(self.tape), indent=2, ensure_ascii=False) + "\n", "utf-8", "replace")
        draft.replace(self._file)
        return True

    async def respond(
        self, name: str, open_model: Callable[[], Model], request: ModelRequest, deltas: Deltas
    ) -> ModelReply:
        tools = sorted(([tool.name, tool.description, tool.parameters] for tool in request.tools), key=str)
        parts = {
            "model": name,
            "instructions": _digest(self._aliased(request.instructions)),
            "tools": _digest([tools, request.may_call_tools]),
            "options": _digest(dict(request.options)),
        }
        messages = in_strings([self._content(message) for message in request.messages], self._aliased)
        if self.replaying:
            return self._play(self._take(parts, _digest(messages)), deltas)
        hide = self._redactor.text
        as_replayed = [in_strings(each, hide) if each[0] == "assistant" else each for each in messages]
        hidden = in_strings(messages, hide)
        # A judge's last message quotes a reply, and a tool's result may quote its call.
        conversations = sorted(set(map(_digest, [as_replayed, as_replayed[:-1] + hidden[-1:], hidden])))
        self._unanswered.add(conversations[0])

        def kept(value: Any) -> Any:
            return in_strings(value, lambda text: hide(self._aliased(text)))

        def record(reply: ModelReply, refused: Refused | None = None) -> None:
            self._unanswered.discard(conversations[0])
            step = Step(
                request=parts,
                conversations=conversations,
                text=kept(reply.message.text),
                reasoning=kept(reply.message.reasoning),
                calls=[Call(kept(call.tool_name), kept(call.args)) for call in reply.message.calls],
                usage=reply.usage,
                cost_usd=reply.cost_usd,
                refused=refused,
            )
            self.tape.steps.append(step)

        try:
            reply = await open_model().respond(request, deltas)
        except ModelError as error:
            if refused := _refused(request, error):
                record(ModelReply(AssistantMessage(error.message)), refused)
            raise
        record(reply)
        return reply

    def _read(self) -> Tape:
        try:
            data = json.loads(self._file.read_text("utf-8-sig"))
            if isinstance(data, dict) and data.get("format") != FORMAT:
                raise InvalidError(f"its format is {data.get('format')}, and this bdk reads {FORMAT}")
            return from_json(data, Tape)
        except FileNotFoundError:
            raise ReplayMissError(f"There is no recording {self._name}. Make it with --record.") from None
        except (ValueError, InvalidError, RecursionError) as error:
            raise ReplayMissError(f"{self._name} cannot be read: {error}. Make it again with --record.") from None

    def _clock(self) -> datetime:
        """The old recording's, so that recording again changes only what the model says differently."""
        try:
            return self._read().clock
        except ReplayMissError:
            # In the past, so that it is not taken for a reading of the real clock.
            return (self._started - timedelta(minutes=1)).replace(second=0, microsecond=0)

    def _content(self, message: Message) -> list[Any]:
        if isinstance(message, UserMessage):
            return ["user", message.text, [_digest(image.data) for image in message.images]]
        if isinstance(message, ToolResult):
            for found in _ID.findall(message.text):
                self._ids.setdefault(found, f"<bdk:id-{len(self._ids) + 1}>")
            text = _TIMESTAMP.sub(self._unless_now, message.text)
            return ["tool", message.tool_name, text, message.is_error, *(_digest(each.data) for each in message.images)]
        return ["assistant", message.text, [[call.tool_name, call.args] for call in message.calls]]

    def _unless_now(self, match: re.Match[str]) -> str:
        """A time within this run is a reading of the clock. Any other is data, whose change is a miss."""
        try:
            moment = datetime.fromisoformat(match[0])
            readings = [moment] if moment.tzinfo else [moment.replace(tzinfo=UTC), moment.astimezone()]
        except (ValueError, OverflowError):
            return match[0]
        is_now = any(self._started - _SLACK <= each <= datetime.now(UTC) + _SLACK for each in readings)
        return "<now>" if is_now else match[0]

    def _aliased(self, text: str) -> str:
        for folder, alias in self._folders.items():
            text = text.replace(folder, alias)
        return _ID.sub(lambda match: self._ids.get(match[0], match[0]), text)

    def _take(self, parts: dict[str, str], conversation: str) -> Step:
        def changed(step: Step) -> list[str]:
            names = [name for name in parts if step.request.get(name) != parts[name]]
            return names if conversation in step.conversations else [*names, "messages or tool results"]

        for index, step in enumerate(self.tape.steps):
            if not changed(step):
                return self.tape.steps.pop(index)
        nearest = min(map(changed, self.tape.steps), key=len, default=None)
        cause = f"the {' and the '.join(nearest)} changed" if nearest else "it has no more replies"
        self.miss = self.miss or f"Replay miss in {self._name}: {cause}. Record it again with --record."
        raise ModelError(self.miss)

    def _play(self, step: Step, deltas: Deltas) -> ModelReply:
        real = {alias: value for value, alias in (self._folders | self._ids).items()}

        def restore(text: str) -> str:
            return _ALIAS.sub(lambda match: real.get(match[0], match[0]), text)

        step = evolve(step, text=restore(step.text), reasoning=restore(step.reasoning))
        if step.refused:
            raise (ContextOverflowError if step.refused == "length" else ModelError)(step.text)
        if step.reasoning:
            deltas.reasoning(step.reasoning)
        if step.text:
            deltas.text(step.text)
        calls = [ToolCall("", call.tool_name, in_strings(call.args, restore)) for call in step.calls]
        return ModelReply(AssistantMessage(step.text, calls, step.reasoning), step.usage, step.cost_usd)


@frozen
class _TapedModel:
    recording: Recording
    name: str
    open_model: Callable[[], Model]

    async def respond(self, request: ModelRequest, deltas: Deltas) -> ModelReply:
        return await self.recording.respond(self.name, self.open_model, request, deltas)

    async def aclose(self) -> None:
        pass
