"""`t`: one run of a case, with its own session."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Mapping
from contextlib import aclosing, suppress
from functools import cached_property, partial
from typing import Any, Literal, NoReturn

from attrs import Factory, define

from bdk.errors import BdkError, InvalidError
from bdk.host import Origin, Overrides
from bdk.models import Model, ModelRequest, UserMessage
from bdk.redaction import Redactor
from bdk.sessions import Send
from bdk.usage import Cost
from bdk_evals import stubs
from bdk_evals.assertions import Observed
from bdk_evals.judges import Judge
from bdk_evals.names import check_call
from bdk_evals.recordings import Recording
from bdk_evals.results import Selection
from bdk_evals.suite import Case
from bdk_runtime.host import AgentHost
from bdk_runtime.turns.deltas import NoDeltas
from bdk_runtime.turns.step import with_retries

SCRIPTED = "script/model"

Move = Coroutine[Any, Any, "Turn"]


@define
class Stage:
    """What all the cases of a run share."""

    host: AgentHost
    selection: Selection
    judge: str | None = None
    record: bool = False
    on_log: Callable[[str, str], None] = lambda run_id, line: None
    redactor: Redactor = Factory(Redactor)
    _warming: asyncio.Task[None] | None = None

    def warmed(self) -> asyncio.Task[None]:
        self._warming = self._warming or asyncio.create_task(self.host.warm())
        return self._warming

    def close(self) -> None:
        if self._warming:
            self._warming.cancel()


class SkippedError(BaseException):
    """Not an `Exception`, so that a case's own handlers let it pass."""


class Turn(Observed):
    """Assertions on it see only this turn."""

    def expect_ok(self) -> "Turn":
        """End the case here, as failed, unless the turn succeeded."""
        if not self.succeeded():
            raise AssertionError("The case cannot go on after that turn.")
        return self


class Trial(Observed):
    def __init__(self, stage: Stage, case: Case, run_id: str, iteration: int, timeout: asyncio.Timeout) -> None:
        super().__init__()
        self.iteration = iteration
        self.session_id: str | None = None
        self.turns: list[Turn] = []
        self.logs: list[str] = []
        self.source: Literal["model", "script", "recording"] = "model"
        self.judge = Judge(self, self._ask_judge)
        self.judge_cost = Cost()
        self.untimed_seconds = 0.0
        self.taped = False
        self._stage, self._case, self._run_id, self._timeout = stage, case.definition, run_id, timeout
        self._target = stage.host.target()
        self._stubs = dict(self._case.stubs)
        self._script: Any = None
        self._stand_ins: dict[str, stubs.StandIn] = {}
        self._extra_tools: list[Any] = []
        self._overrides: Overrides | None = None
        self._is_busy = False
        self._moves: list[tuple[str, Move]] = []

    def stub(self, name: str, answer: Any) -> None:
        """From the next message on, the tool gives this value, raises this exception, or calls this function."""
        self._stubs[name] = answer

    def script(self, *steps: Any) -> None:
        """Queue the model's replies, as for `bdk.testing.ScriptedModel`. `--live` sets them aside."""
        if self._stage.selection.live:
            return
        if self._script is None:
            if self._overrides:
                raise InvalidError("Start the script before the first message.")
            from bdk_evals.scripts import Script

            self._script = Script(self._case.script or ())
        self._script.add(*steps)

    def log(self, *values: object) -> None:
        self.logs.append(" ".join(map(str, values)))
        self._stage.on_log(self._run_id, self._stage.redactor.text(self.logs[-1]))

    def skip(self, reason: str) -> NoReturn:
        raise SkippedError(reason)

    def send(self, message: str, *, workspace_files: Mapping[str, str] = {}) -> Move:
        """Run one turn, until it ends or waits for an approval."""
        return self._watched("send", self._send(message, workspace_files))

    def approve(self, tool_name: str | None = None) -> Move:
        """Allow the calls that wait, or those of one tool, and let the turn go on."""
        return self._watched("approve", self._answer(tool_name, True, None))

    def deny(self, tool_name: str | None = None, *, reason: str | None = None) -> Move:
        return self._watched("deny", self._answer(tool_name, False, reason))

    def refuse_unawaited(self) -> None:
        """Without its turn, a case that forbids a call would pass."""
        for name, _ in self._unstarted():
            raise InvalidError(f"t.{name}() never ran. Write `await t.{name}(…)`.")

    async def refuse_unknown_calls(self) -> None:
        """Those that assertions forbid, and those of the script that failed with no assertion on them."""
        failed = (call for call in self.tool_calls if call.is_error) if self._script else ()
        scripted = [(call.tool_name, None) for call in failed if call.tool_name not in self.named_tools]
        if doubtful := [*self.absent_calls, *scripted]:
            tools = [*await stubs.offered_tools(self._stage.host, self._case.attributes), *self._extra_tools]
            for name, args in doubtful:
                check_call(self._stage.host.project, tools, name, args)

    async def close(self) -> None:
        """Leave nothing running or parked."""
        for _, move in self._unstarted():
            move.close()
        for task in self.judge.tasks:
            task.cancel()
        if self._is_busy:
            await asyncio.gather(self._delivery, return_exceptions=True)
            if self.session_id:
                with suppress(BdkError):
                    await self._target.stop(self.session_id, drop_waiting=True)

    @cached_property
    def recording(self) -> Recording | None:
        stage = self._stage
        replaying = not stage.record and (stage.selection.replay or (self._case.replay and not stage.selection.live))
        if not (stage.record or replaying):
            return None
        recording = Recording(
            stage.host.project.root, stage.host.state_dir, self._run_id, stage.redactor, replaying=replaying
        )
        self.taped = True
        return recording

    def _unstarted(self) -> list[tuple[str, Move]]:
        return [(name, move) for name, move in self._moves if inspect.getcoroutinestate(move) == "CORO_CREATED"]

    def _watched(self, name: str, move: Move) -> Move:
        self._moves.append((name, move))
        return move

    async def _send(self, message: str, workspace_files: Mapping[str, str]) -> Turn:
        if not isinstance(message, str):
            raise TypeError(f"a message is text, not {type(message).__name__}")
        overrides = await self._prepare()
        request = Send(
            message=message,
            session_id=self.session_id,
            title=self._run_id,
            workspace_files={**({} if self.session_id else self._case.workspace_files), **workspace_files},
            as_of=self._case.as_of,
            purpose="eval",
        )
        host, origin = self._stage.host, Origin(channel="eval", attributes=self._case.attributes, overrides=overrides)

        async def deliver() -> None:
            self.session_id = (await host.send(request, origin)).session_id

        # Cut off halfway, it would leave a turn running that nobody knows to stop.
        self._is_busy, self._delivery = True, asyncio.create_task(deliver())
        await asyncio.shield(self._delivery)
        self.turns.append(Turn(self, f"turn {len(self.turns) + 1}: "))
        return await self._follow()

    async def _prepare(self) -> Overrides:
        stand_ins, extra_tools = await stubs.resolve(self._stage.host, self._stubs, self._case.attributes)
        self._stand_ins.update(stand_ins)
        self._extra_tools[:] = extra_tools
        if self._overrides is None:
            if self._case.script is not None:
                self.script()
            self._overrides = Overrides(tools=self._stand_ins, extra_tools=self._extra_tools, **await self._model())
        return self._overrides

    async def _model(self) -> dict[str, Any]:
        if self._script:
            self.source = "script"
            return {"model": lambda name, open_model: self._script, "default_model": SCRIPTED}
        if self.recording and self.recording.replaying:
            self.source = "recording"
        else:
            await self._warm()
        if not self.recording:
            return {}
        return {"model": self.recording.model, "default_model": self._model_name(), "clock": self.recording.tape.clock}

    def _model_name(self) -> str:
        """A replay never chooses a model, since that takes a key."""
        host, recording = self._stage.host, self.recording
        if host.project.agent.model or not recording:
            return host.model_name
        if not recording.replaying:
            recording.tape.default_model = host.model_name
        return recording.tape.default_model or "unrecorded/model"

    async def _warm(self) -> None:
        """Loading a model, which may mean a download, counts towards no case's time."""
        warming, clock = self._stage.warmed(), asyncio.get_running_loop().time
        if warming.done():
            return warming.result()
        deadline, started = self._timeout.when(), clock()
        self._timeout.reschedule(None)
        try:
            await asyncio.shield(warming)
        finally:
            self.untimed_seconds += clock() - started
            self._timeout.reschedule(deadline and deadline + clock() - started)
        return None

    async def _follow(self) -> Turn:
        assert self.session_id
        start = self.events[-1].index + 1 if self.events else 0
        async with aclosing(self._target.batches(self.session_id, start, until_idle=True)) as batches:
            async for batch in batches:
                self.events += batch
                self.turns[-1].events += batch
        turn = self.turns[-1]
        self._is_busy = any(each.status in ("running", "parked") for each in turn.trajectory.turns)
        self._stage.on_log(self._run_id, self._stage.redactor.text(f"reply: {turn.reply}"))
        return turn

    async def _answer(self, tool_name: str | None, approved: bool, reason: str | None) -> Turn:
        waiting = (await self._target.session(self.session_id)).approvals if self.session_id else []
        chosen = [each for each in waiting if tool_name in (None, each.tool_name)]
        if not (chosen and self.session_id):
            calls = ", ".join(call.tool_name for call in self.tool_calls) or "none"
            raise AssertionError(f"No call{f' of {tool_name}' if tool_name else ''} waits for approval. Calls: {calls}")
        await self._prepare()
        for approval in chosen:
            await self._target.answer(self.session_id, approval.call_id, approved=approved, reason=reason)
        return await self._follow()

    async def _ask_judge(self, name: str | None, instructions: str, prompts: list[str]) -> str:
        name = name or self._case.judge or self._stage.judge or self._model_name()
        open_model: Callable[[], Model] = partial(self._stage.host.models.get, name)
        model = self.recording.model(name, open_model) if self.recording else open_model()
        request = ModelRequest(instructions=instructions, messages=[UserMessage(text) for text in prompts])
        reply = await with_retries(partial(model.respond, request, NoDeltas()))
        self.judge_cost += Cost(reply.cost_usd)
        return reply.message.text
