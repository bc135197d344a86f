"""The interactive chat."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from bdk.cli.console import Console
from bdk.cli.inputs import absolute
from bdk.errors import BdkError, ConflictError
from bdk.sessions import Approval, Image
from bdk.text import table
from bdk_sessions.conversation import Conversation, Decision
from bdk_sessions.editor import CtrlCError, ask_approval, message_editor
from bdk_sessions.images import read_image
from bdk_sessions.summaries import spent

_COMMANDS = {
    "/image": "Attach the image file named after it to the next message.",
    "/approvals": "Ask again about a tool call that was left for later.",
    "/cost": "Show what this session has spent.",
    "/new": "Start a new session.",
    "/help": "Show this.",
    "/exit": "Leave. So does Ctrl-D.",
}
_KEYS = {"Alt-Enter": "Start a new line.", "Up, Ctrl-R": "Recall earlier messages.", "Ctrl-C": "Stop the turn."}

Say = Callable[[str, list[Image]], Coroutine[Any, Any, None]]


class Repl:
    """`say` sends a message and follows its turn."""

    def __init__(self, console: Console, conversation: Conversation, say: Say) -> None:
        self._console = console
        self._conversation = conversation
        self._say = say
        self._images: list[Image] = []
        conversation.approver = self._ask

    async def run(self, first_message: str | None, images: list[Image]) -> None:
        self._images = images
        editor = message_editor(self._console, list(_COMMANDS))
        if first_message:
            await self._attempt(self._send(first_message))
        elif self._conversation.session_id:
            await self._attempt(self._until_idle(self._conversation.follow()))
        while True:
            try:
                line = (await editor.prompt_async(handle_sigint=False)).strip()
            except CtrlCError:
                if not editor.default_buffer.text:
                    self._console.note("Press Ctrl-D to leave.")
                continue
            except EOFError:
                return
            if line in ("/exit", "/quit"):
                return
            if line:
                await self._attempt(self._handle(line))

    async def _handle(self, line: str) -> None:
        conversation = self._conversation
        match line.split(maxsplit=1):
            case ["/image", path]:
                self._images.append(read_image(absolute(path.strip("'\""))))
                self._console.note("It goes with your next message.")
            case ["/approvals" | "/cost"] if not conversation.session_id:
                self._console.note("Nothing has been sent yet.")
            case ["/approvals"]:
                await self._until_idle(conversation.follow())
            case ["/cost"] if conversation.session_id:
                session = await conversation.target.session(conversation.session_id)
                self._console.note(spent(session.usage, session.cost))
            case ["/new"]:
                conversation.leave()
                self._console.note("Your next message starts a new session.")
            case [word] if word[0] == "/" and word[1:].isalpha():
                self._console.note(table((_COMMANDS | _KEYS).items()))
            case _:
                await self._send(line)

    async def _send(self, text: str) -> None:
        images, self._images = self._images, []
        try:
            await self._until_idle(self._say(text, images))
        except ConflictError:
            conversation, self._images = self._conversation, images
            session = await conversation.target.session(conversation.session_id) if conversation.session_id else None
            if session is None or session.continuation_token == conversation.token:
                raise
            conversation.join(session)
            await self._until_idle(conversation.follow())
            self._console.warn("Someone else wrote to this session, so your message was not sent. Up recalls it.")

    async def _attempt(self, action: Awaitable[None]) -> None:
        try:
            await action
        except BdkError as error:
            self._console.error(error.message)

    async def _until_idle(self, turn: Coroutine[Any, Any, None]) -> None:
        following = asyncio.create_task(turn)
        try:
            with _first_ctrl_c() as pressed:
                await asyncio.wait([following, pressed], return_when=asyncio.FIRST_COMPLETED)
            if not following.done():
                await self._conversation.stop()
            await following
        finally:
            following.cancel()

    async def _ask(self, approval: Approval) -> Decision | None:
        try:
            decision = await ask_approval(self._console, approval)
        except CtrlCError:
            await self._conversation.stop()
            await self._conversation.follow()
            return None
        if decision is None:
            self._console.note("The turn waits. /approvals asks again, and a new message refuses the call.")
        return decision


@contextmanager
def _first_ctrl_c() -> Iterator[asyncio.Future[None]]:
    """Catch one Ctrl-C. The next has its usual effect, which is the way out if the server does not answer."""
    loop = asyncio.get_running_loop()
    pressed: asyncio.Future[None] = loop.create_future()
    usual = signal.getsignal(signal.SIGINT)

    def catch(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        loop.call_soon_threadsafe(pressed.set_result, None)

    signal.signal(signal.SIGINT, catch)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, usual)
