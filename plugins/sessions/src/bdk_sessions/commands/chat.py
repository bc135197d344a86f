import io
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import TYPE_CHECKING, TypeAlias

from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.options import flag_option, value_option
from bdk.errors import ConflictError, InvalidError, NotFoundError, UsageError
from bdk.sessions import Image, Send, Session
from bdk.target import Target
from bdk.threads import in_thread
from bdk_sessions.commands.base import IMAGE, TOKEN, Outcome, SessionCommand
from bdk_sessions.conversation import Conversation
from bdk_sessions.plain_view import PipeView
from bdk_sessions.summaries import compact

if TYPE_CHECKING:
    from bdk_sessions.markdown_view import MarkdownView

View: TypeAlias = "PipeView | MarkdownView"

_SHARED = [
    value_option("message", "Send this first. Without a terminal, send only this."),
    IMAGE,
    TOKEN,
    flag_option("text", "With --message: send one turn, and print its trajectory as text."),
]


class Chat(SessionCommand[Outcome | None]):
    """On a terminal, an editor with history; Ctrl-C stops a turn. Otherwise each line of stdin is a message.

    With --json or --text, it sends --message and prints the outcome of that turn.
    """

    default_target = "url"
    streams = "Without --json or --text, it prints the replies."
    options = [
        *_SHARED,
        value_option("session", "Go on with this session."),
        flag_option("resume", "Go on with the most recent session."),
    ]

    _has_failed = False

    async def perform(self) -> Outcome | None:
        message, images = self.option("message"), self.images()
        is_one_turn = self.wants_json or self.option("text")
        if is_one_turn and message is None:
            raise UsageError(f"bdk {self.name} prints the outcome of one turn with --json or --text. Pass --message.")
        self._check_options()
        async with self.target() as target:
            session = await self._session(target)
            view = None if is_one_turn else self._view()
            conversation = Conversation(target, [view] if view else [], self.approver())
            if session:
                conversation.join(session, self.option("continuation-token"))
            if view is None:
                await conversation.send(Send(message=message, images=images))
                await self.follow(conversation)
                return self.outcome(conversation)
            if session:
                await self._replay(conversation, session, view)
            if self.console.interactive:
                await self._interact(conversation, view, message, images)
            else:
                await self._pipe(conversation, view, message, images)
        if conversation.session_id:
            self.console.note(f"To go on later: {self.command_line('resume', conversation.session_id)}")
        return None

    async def effects(self) -> list[Effect]:
        self._check_options()
        self.images()
        async with self.target() as target:
            session = await self._session(target)
            where = session.session_id if session else f"a new session of {(await target.info()).name}"
        return [Effect(f"Send {'what you type' if self.option('message') is None else 'the message'} to {where}")]

    def _check_options(self) -> None:
        if (message := self.option("message")) is not None and not message.strip():
            raise UsageError("The message is empty.")
        session_id, wants_latest = self.wanted_session()
        if self.option("continuation-token") and session_id is None and not wants_latest:
            raise UsageError("--continuation-token needs --session or --resume.")

    async def _session(self, target: Target) -> Session | None:
        session_id, wants_latest = self.wanted_session()
        return await _find_session(target, session_id) if wants_latest or session_id is not None else None

    def wanted_session(self) -> tuple[str | None, bool]:
        """The session's id, and whether to take the latest if there is none."""
        return self.option("session"), self.option("resume")

    def render(self, result: Outcome | None) -> str:
        return compact(result.trajectory) if result else ""

    def exit_code(self, result: Outcome | None) -> int:
        return int(not result.ok if result else self._has_failed)

    def _view(self) -> View:
        if not self.console.is_terminal:
            return PipeView(self.console)
        from bdk_sessions.markdown_view import MarkdownView

        # Kept on the command, because dropping the wrapper would close stdout.
        self._terminal = io.TextIOWrapper(self.console.stdout, "utf-8")
        return MarkdownView(self._terminal, color=self.console.color)

    async def _replay(self, conversation: Conversation, session: Session, view: View) -> None:
        self.console.note(f"Resuming {session.session_id} ({session.channel}).")
        events = await conversation.target.events(session.session_id)
        view.show(events)
        view.rest()
        conversation.skip(events)

    async def _interact(self, conversation: Conversation, view: View, message: str | None, images: list[Image]) -> None:
        from bdk_sessions.repl import Repl

        async def say(text: str, images: list[Image]) -> None:
            await conversation.send(Send(message=text, images=images))
            view.own_message = text
            await conversation.follow()

        info = await conversation.target.info()
        self.console.note(f"Talking to {info.name}. /help lists the commands, and Ctrl-D leaves.")
        await Repl(self.console, conversation, say).run(message, images)

    async def _pipe(self, conversation: Conversation, view: View, message: str | None, images: list[Image]) -> None:
        async for text in _messages(message):
            await conversation.send(Send(message=text, images=images))
            view.own_message, images = text, []
            await self.follow(conversation)
            self._has_failed |= not conversation.has_completed()
            if conversation.approvals:  # The next line would refuse the call.
                self.warn_of_approvals(conversation)
                break


class Resume(Chat):
    """`bdk chat` on a stored session, whose transcript it replays first."""

    arguments = [argument("sessionId", "The session. The default is the most recent one.", optional=True)]
    options = _SHARED

    def wanted_session(self) -> tuple[str | None, bool]:
        return self.argument("sessionId"), True


async def _find_session(target: Target, session_id: str | None) -> Session:
    if session_id is not None:
        session = await target.session(session_id)
        if session.mode == "task":
            raise ConflictError(f"{session_id} is a task, which takes no follow-up. bdk session shows what it did.")
        return session
    async with aclosing(target.each_session(page_size=20)) as sessions:
        async for session in sessions:
            if session.mode == "chat" and session.continuation_token and not session.purpose:
                return session
    raise NotFoundError("There is no session to resume. Start one with bdk chat.", code="unknown_session")


async def _messages(only: str | None) -> AsyncIterator[str]:
    if only is not None:
        yield only
        return
    # Not `sys.stdin`: a thread left reading that would hold its lock when Python exits.
    lines = io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)), "utf-8-sig")
    try:
        while line := await in_thread(lines.readline):
            if line.strip():
                yield line.removesuffix("\n")
    except UnicodeDecodeError:
        raise InvalidError("The input is not valid UTF-8.") from None
