"""What several commands have in common."""

import asyncio
import os
import shlex
from collections.abc import Iterator
from datetime import datetime

from attrs import frozen
from cleo.io.inputs.option import Option

from bdk.cli.command import Result
from bdk.cli.inputs import absolute
from bdk.cli.options import flag_option, value_option
from bdk.cli.targets import TargetCommand
from bdk.errors import BdkError, InterruptError, InvalidError, UsageError
from bdk.sessions import Approval, Image
from bdk.times import read_instant
from bdk.trajectory import Trajectory
from bdk_sessions.conversation import Approver, Conversation, Decision
from bdk_sessions.images import read_image

TOKEN = value_option("continuation-token", "Refuse to go on if the session has moved past this token.")
IMAGE = value_option("image", "Attach a PNG, JPEG, GIF or WebP file to the first message.", multiple=True)
NO_STREAM = flag_option("no-stream", "Hide live progress on stderr.")
DRY_RUN = flag_option("dry-run", "Start a session in which read tools run and write tools are stubbed.")
AS_OF = value_option("as-of", "Start a session whose clock stands at this instant, such as 2027-01-03T09:00:00Z.")
_LOCAL = flag_option("local", "Use the sessions stored in the project, without a server.")

_TARGET_OPTIONS = ("url", "prod", "team", "component", "dir", "slug", "state-root")
_STOP_SECONDS = 3


@frozen(kw_only=True)
class Outcome:
    """`approvals` holds the tool calls that the turn was left waiting for."""

    ok: bool
    session_id: str | None
    continuation_token: str | None
    approvals: list[Approval]
    trajectory: Trajectory


class SessionCommand(TargetCommand[Result]):
    def images(self) -> list[Image]:
        return [read_image(absolute(name)) for name in self.option("image")]

    def instant_option(self, name: str) -> datetime | None:
        if (text := self.option(name)) is None:
            return None
        try:
            return read_instant(text, name)
        except InvalidError:
            raise UsageError(f"--{name} takes an ISO 8601 instant with a zone, such as 2027-01-03T09:00:00Z.") from None

    def approver(self) -> Approver | None:
        """Asks about approvals, if there is a person to ask."""
        return self._ask_approval if self.console.interactive and os.isatty(2) else None

    async def follow(self, conversation: Conversation, timeout: asyncio.Timeout | None = None) -> None:
        """Watch the turn. Ctrl-C stops it, on a server too; running out of `timeout` does not."""
        try:
            await conversation.follow()
        except (asyncio.CancelledError, InterruptError):
            if not (timeout and timeout.expired()):
                if await self.stop(conversation):
                    self.console.note(f"To see how far it got: {self.session_command(conversation)}")
                else:
                    self.console.note(f"The turn of {conversation.session_id} could not be stopped, and may go on.")
            raise

    async def stop(self, conversation: Conversation) -> bool:
        """Stop the turn and watch it end, so that a trace holds the end. Returns false if the agent does not answer."""
        conversation.approver = None
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                await conversation.stop()
                await conversation.follow()
        except (BdkError, TimeoutError):
            return False
        return True

    def warn_of_approvals(self, conversation: Conversation) -> None:
        # `bdk approve` does not default to the server, as `bdk chat` does.
        is_implied = self.target_name == "url" and "url" not in self.given
        for approval in conversation.approvals:
            words = ["approve", conversation.session_id or "", approval.call_id]
            url = getattr(conversation.target, "url", "")
            answer = shlex.join(["bdk", *words, "--url", url]) if is_implied else self.command_line(*words)
            self.console.warn(f"{approval.tool_name} waits for approval. Allow it, or add --deny: {answer}")

    def outcome(self, conversation: Conversation) -> Outcome:
        self.warn_of_approvals(conversation)
        trajectory = Trajectory.of(conversation.events)
        return Outcome(
            ok=trajectory.ok and conversation.has_completed(),
            session_id=conversation.session_id,
            continuation_token=conversation.token,
            approvals=conversation.approvals,
            trajectory=trajectory,
        )

    def session_command(self, conversation: Conversation) -> str:
        where = ["--local"] if self.target_name == "ephemeral" else []
        return self.command_line("session", conversation.session_id or "", *where)

    def command_line(self, *words: str) -> str:
        """Another command for the same agent, as one would type it. It holds no credential."""
        return shlex.join(["bdk", *words, *self._target_words()])

    def _target_words(self) -> Iterator[str]:
        for name in _TARGET_OPTIONS:
            if name in self.given:
                yield f"--{name}"
                if isinstance(value := self.option(name), str):
                    yield value

    async def _ask_approval(self, approval: Approval) -> Decision | None:
        from bdk_sessions.editor import CtrlCError, ask_approval

        try:
            return await ask_approval(self.console, approval)
        except CtrlCError:
            raise InterruptError("Interrupted.") from None


class StoredSessionCommand(SessionCommand[Result]):
    """Asks the default server, or with `--local` reads the state that `bdk run` left in the project."""

    def declared_options(self) -> list[Option]:
        return [*super().declared_options(), _LOCAL]

    @property
    def target_name(self) -> str:
        name = super().target_name
        if name == "ephemeral":
            return name if self.option("local") else "url"
        if self.option("local"):
            raise UsageError(f"--local and --{name} cannot be used together.")
        return name
