import asyncio
import json
import shlex
from contextlib import closing
from pathlib import Path

from attrs import asdict, evolve, frozen

from bdk.cli.options import flag_option, value_option
from bdk.errors import InvalidError, UnavailableError, UsageError
from bdk.sessions import Send, trace_path
from bdk.settings import config_dir
from bdk.target import Target
from bdk_sessions.commands.base import AS_OF, DRY_RUN, IMAGE, NO_STREAM, TOKEN, Outcome, SessionCommand
from bdk_sessions.commands.starts import Started, start
from bdk_sessions.conversation import Conversation
from bdk_sessions.plain_view import ProgressView
from bdk_sessions.summaries import compact, counted
from bdk_sessions.traces import Trace


@frozen(kw_only=True)
class RunOutcome(Outcome):
    trace: Path | None
    playground_url: str | None
    playground_hint: str
    visualize: str


class Run(SessionCommand[RunOutcome | Started]):
    """Send one or more messages, each after the turn before it, and print the trajectory. Exits 1 if that failed."""

    json_by_default = True
    options = [
        value_option("message", "A message to send. Repeat it for several turns.", multiple=True),
        value_option("messages-file", "A JSON array of messages, sent before those of --message."),
        IMAGE,
        value_option("session", "Continue this session."),
        TOKEN,
        value_option("events", "Save the events as NDJSON in this file."),
        flag_option("no-events", "Save no events."),
        value_option("timeout-ms", "Stop waiting after this many milliseconds."),
        NO_STREAM,
        DRY_RUN,
        AS_OF,
    ]

    def extra_argument_hint(self, word: str) -> str:
        return "A message goes after --message, in quotes, and a project's folder after --dir."

    async def perform(self) -> RunOutcome | Started:
        self.exclusive("events", "no-events")
        if self.option("continuation-token") and self.option("session") is None:
            raise UsageError("--continuation-token needs --session.")
        requests, timeout_ms = self._requests(), self.int_option("timeout-ms", maximum=2**31 - 1)
        async with self.target() as target:
            if target.is_managed_start(requests[0]):
                return await self._hand_off(target, requests)
            with closing(Trace()) as trace:
                if path := self.path_option("events"):
                    trace.open(path)
                progress = [] if self.option("no-stream") else [ProgressView(self.console)]
                conversation = Conversation(target, [trace, *progress], self.approver())
                if (session_id := self.option("session")) is not None:
                    conversation.join(await target.session(session_id), self.option("continuation-token"))
                is_whole = await self._converse(conversation, requests, trace, timeout_ms)
        return self._describe(conversation, trace, is_whole)

    def render(self, result: RunOutcome | Started) -> str:
        return str(result) if isinstance(result, Started) else compact(result.trajectory)

    def exit_code(self, result: RunOutcome | Started) -> int:
        return 0 if result.ok else 1

    def _requests(self) -> list[Send]:
        file = self.path_option("messages-file")
        messages = [*(_read_messages(file) if file else []), *self.option("message")]
        if not messages:
            raise UsageError("There is nothing to send. Pass --message or --messages-file.")
        if not all(message.strip() for message in messages):
            raise UsageError("A message is empty.")
        first = Send(
            message=messages[0],
            session_id=self.option("session"),
            images=self.images(),
            dry_run=self.option("dry-run"),
            as_of=self.instant_option("as-of"),
        )
        return [first, *(Send(message=message) for message in messages[1:])]

    async def _hand_off(self, target: Target, requests: list[Send]) -> Started:
        if len(requests) > 1:
            raise UsageError("A managed start takes one message.")
        for flag in sorted(self.given & {"events", "no-events", "timeout-ms", "no-stream"}):
            self.console.warn(f"--{flag} has no effect on a managed start, which returns before its turn.")
        return await start(target, evolve(requests[0], continuation_token=self.option("continuation-token")))

    async def _converse(
        self, conversation: Conversation, requests: list[Send], trace: Trace, timeout_ms: int | None
    ) -> bool:
        """Returns whether every message was sent and its turn seen to the end."""
        timeout = asyncio.timeout(timeout_ms and timeout_ms / 1000)
        try:
            async with timeout:
                for number, request in enumerate(requests, 1):
                    receipt = await conversation.send(request)
                    if not (trace.path or self.option("no-events")):
                        self._open_default(trace, conversation.target, receipt.session_id)
                    await self.follow(conversation, timeout)
                    if (left := len(requests) - number) and not conversation.has_completed():
                        self.console.warn(f"The turn did not complete, which left {counted(left, 'message')} unsent.")
                        return False
        except TimeoutError:
            if not timeout.expired():
                raise
            if not conversation.receipt:
                raise UnavailableError(f"No message was accepted within {timeout_ms} ms.", code="timeout") from None
            if is_local := self.target_name == "ephemeral":
                await self.stop(conversation)
            fate = "is cancelled" if is_local else "goes on in the server"
            self.console.warn(f"Stopped waiting after {timeout_ms} ms. The turn {fate}.")
            return False
        return True

    def _open_default(self, trace: Trace, target: Target, session_id: str) -> None:
        host = getattr(target, "host", None)
        path = trace_path(host.state_dir if host else config_dir(), session_id)
        try:
            trace.open(path, append=True)
        except OSError as error:
            self.console.warn(f"The events are not saved in {path}: {error.strerror}.")

    def _describe(self, conversation: Conversation, trace: Trace, is_whole: bool) -> RunOutcome:
        outcome, receipt = self.outcome(conversation), conversation.receipt
        assert receipt
        if self.target_name == "ephemeral":
            hint = f"Start {self.command_line('dev')}, then run: bdk playground --session {receipt.session_id}"
        else:
            hint = self.command_line("playground", "--session", receipt.session_id)
        if trace.path:
            visualize = shlex.join(["bdk", "trajectory", "--events", str(trace.path), "--text"])
        else:
            visualize = self.session_command(conversation)
        return RunOutcome(
            **asdict(evolve(outcome, ok=outcome.ok and is_whole), recurse=False),
            trace=trace.path,
            playground_url=receipt.playground_url,
            playground_hint=hint,
            visualize=visualize,
        )


def _read_messages(file: Path) -> list[str]:
    try:
        messages = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidError(f'{file} is not JSON ({error}). It should look like ["first", "second"].') from None
    if not (isinstance(messages, list) and all(isinstance(message, str) for message in messages)):
        raise InvalidError(f'{file} must hold an array of strings, like ["first", "second"].')
    return messages
