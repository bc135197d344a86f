"""A running coding agent, with one ACP session."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from acp import RequestError
from acp.connection import Connection

from bdk.host import Host
from bdk.models import ModelError
from bdk.text import shorten
from bdk_acp.children import Child, plain_environment, spawn
from bdk_acp.engine.answers import Answer, Capabilities, Ending, Hello, Modes, Opened
from bdk_acp.engine.launch import ASK_FIRST, ASKING_MODES, Launch
from bdk_acp.engine.sandbox import sandboxed

PROTOCOL_VERSION = 1
START_SECONDS = 120
CANCEL_SECONDS = 3
AUTH_REQUIRED = -32000

Expected = TypeVar("Expected", bound=Answer)


class SignInError(ModelError):
    default_code = "agent_signed_out"


class Peer:
    def __init__(self, launch: Launch, child: Child, connection: Connection) -> None:
        self.capabilities = Capabilities()
        self.session_id = ""
        self.prompting: asyncio.Task[Ending] | None = None
        self._launch, self._child, self._connection = launch, child, connection
        self._name = Path(launch.command[0]).name

    async def begin(self, cwd: Path, servers: Sequence[dict[str, Any]], earlier: str | None) -> None:
        """Take up the session `earlier` if the coding agent can, and otherwise start one."""
        try:
            async with asyncio.timeout(START_SECONDS):
                await self._initialize()
                place = {"cwd": str(cwd), "mcpServers": list(servers)}
                try:
                    opened = await self._open_session(place, earlier)
                except SignInError:
                    if not self._launch.auth_method:
                        raise
                    await self._request("authenticate", {"methodId": self._launch.auth_method}, Answer)
                    opened = await self._open_session(place, earlier)
                if not opened.session_id:
                    raise ModelError(f"{self._name} answered session/new without a sessionId.")
                self.session_id = opened.session_id
                await self._set_mode(opened.modes)
        except TimeoutError:
            raise ModelError(f"{self._name} did not start an ACP session within {START_SECONDS} s.") from None

    def prompt(self, blocks: list[dict[str, Any]]) -> asyncio.Task[Ending]:
        request = self._request("session/prompt", {"sessionId": self.session_id, "prompt": blocks}, Ending)
        self.prompting = asyncio.create_task(request)
        return self.prompting

    async def cancel(self, release: Callable[[], None]) -> bool:
        """Returns whether the prompt has ended. `release` answers its open requests, which ACP wants done second."""
        if not self.prompting:
            return True
        if not self.prompting.done():
            with suppress(ConnectionError, TimeoutError):
                async with asyncio.timeout(CANCEL_SECONDS):
                    await self._connection.send_notification("session/cancel", {"sessionId": self.session_id})
        release()
        done, _ = await asyncio.wait([self.prompting], timeout=CANCEL_SECONDS)
        self.prompting.cancel()
        await asyncio.gather(self.prompting, return_exceptions=True)
        self.prompting = None
        return bool(done)

    async def _initialize(self) -> None:
        ours = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        hello = await self._request("initialize", ours, Hello)
        if (version := hello.protocol_version) != PROTOCOL_VERSION:
            raise ModelError(f"{self._name} speaks version {version} of ACP, and bdk speaks {PROTOCOL_VERSION}.")
        self.capabilities = hello.agent_capabilities or Capabilities()

    async def _open_session(self, place: dict[str, Any], earlier: str | None) -> Opened:
        resumes = (self.capabilities.session_capabilities or {}).get("resume") is not None
        if earlier and (resumes or self.capabilities.load_session):
            with suppress(ModelError):  # It may have forgotten the session, which our log has not.
                method = "session/resume" if resumes else "session/load"
                return Opened(earlier, (await self._request(method, {"sessionId": earlier, **place}, Opened)).modes)
        return await self._request("session/new", place, Opened)

    async def _set_mode(self, modes: Modes | None) -> None:
        offered = [mode.id for mode in modes.available_modes] if modes else []
        if wanted := self._launch.mode or next((mode for mode in ASKING_MODES if mode in offered), None):
            await self._request("session/set_mode", {"sessionId": self.session_id, "modeId": wanted}, Answer)

    async def _request(self, method: str, params: dict[str, Any], expected: type[Expected]) -> Expected:
        try:
            return msgspec.convert(await self._connection.send_request(method, params) or {}, expected)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise ModelError(f"The answer of {self._name} to {method} is not ACP: {error}") from None
        except RequestError as error:
            if error.code == AUTH_REQUIRED:
                raise SignInError(f"{self._name} is not signed in. Sign in with its own command.") from None
            raise ModelError(shorten(f"{self._name} failed: {error} {error.data or ''}".rstrip(), 1000)) from None
        except ConnectionError:
            await asyncio.wait([self._child.draining], timeout=CANCEL_SECONDS)
            last_words = shorten(self._child.log, 500, keep_end=True)
            if last_words.startswith("bwrap: "):
                last_words += ". Allow bubblewrap user namespaces, or set model_options={'sandbox': False}."
            raise ModelError(f"{self._name} ended before it answered {method}. {last_words}".rstrip()) from None


@asynccontextmanager
async def start_peer(
    launch: Launch, host: Host, cwd: Path, handle: Callable[[str, Any, bool], Awaitable[Any]]
) -> AsyncIterator[Peer]:
    command = sandboxed(launch.command, host, cwd) if launch.sandbox else launch.command
    async with spawn(command, cwd, ASK_FIRST | plain_environment(launch.env)) as child:
        assert child.process.stdin
        async with Connection(handle, child.process.stdin, child.process.stdout) as connection:
            yield Peer(launch, child, connection)
