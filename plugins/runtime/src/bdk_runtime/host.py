"""A running agent: the runtime's parts, put together."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from bdk.errors import BdkError, UnavailableError, describe
from bdk.events import Event
from bdk.host import Origin
from bdk.models import Model
from bdk.project import Project
from bdk.sessions import OPERATOR, Caller, Receipt, Send, Session
from bdk.store import Change, SharedStore, Store
from bdk.tools import Tool
from bdk_runtime.backends import open_dispatcher, open_store
from bdk_runtime.background import Background
from bdk_runtime.context import RunContext
from bdk_runtime.dispatch import LocalDispatcher
from bdk_runtime.hooks import Hooks
from bdk_runtime.loading.discovery import choose_project
from bdk_runtime.loading.dotenv import load_env
from bdk_runtime.loading.loader import load_project, require_valid
from bdk_runtime.model_choice import Models
from bdk_runtime.sessions.desk import Desk, conversation_id
from bdk_runtime.sessions.ending import fail_turn, rest
from bdk_runtime.sessions.intake import Intake
from bdk_runtime.sessions.log import SessionLog
from bdk_runtime.sessions.logs import SessionLogs
from bdk_runtime.sessions.relay import Relay
from bdk_runtime.stalls import watch_for_stalls
from bdk_runtime.target import LocalTarget
from bdk_runtime.turns.loop import run_turn
from bdk_runtime.turns.prompts import Prompts
from bdk_runtime.turns.turn import Turn

if TYPE_CHECKING:
    from bdk_runtime.workspace.folders import Workspaces
    from bdk_runtime.workspace.mirror import Mirror

HOOK_GRACE_SECONDS = 10

logger = logging.getLogger("bdk.runtime")


class AgentHost:
    def __init__(self, project: Project, state_dir: Path, store: Store, models: Models) -> None:
        self.project = project
        self.state_dir = state_dir
        self.store = store
        self.models = models
        self.loop = asyncio.get_running_loop()
        self.loop_thread = threading.get_ident()
        self.prompts = Prompts(store)
        self._background = Background()
        self._is_closed = False
        self.logs = SessionLogs(store, LocalDispatcher(lambda: self.project.agent), self._background, self._drive)
        intake = Intake(self.logs)
        self._relay = Relay(self.logs, intake, self._background)
        self.desk = Desk(self.logs, intake, self._relay, state_dir, lambda: self.workspaces)
        self._hooks = Hooks(self)
        self._watch_for_hooks()
        self.mirror: Mirror | None = None
        if isinstance(store, SharedStore):
            from bdk_runtime.workspace import mirror

            self.mirror = mirror.Mirror(store, state_dir)
            store.observe(self)

    @property
    def model_name(self) -> str:
        return self.project.agent.model or self.models.default

    @property
    def workspaces(self) -> "Workspaces":
        from bdk_runtime.workspace.folders import Workspaces

        return Workspaces(self.state_dir, self.project, self.mirror)

    def files_of(self, session: Session) -> AbstractAsyncContextManager[None]:
        """Around code that may use the session's workspace."""
        return self.workspaces.synced(session.root_id or session.session_id) if self.mirror else nullcontext()

    def session_changed(self, session_id: str) -> None:
        self.logs.wake(session_id)

    async def presumed_dead(self) -> None:
        for log in self.logs.all_active():
            log.abandon(UnavailableError("This replica was presumed dead. Try again.", code="replica_fenced"))

    def target(self, caller: Caller = OPERATOR) -> LocalTarget:
        return LocalTarget(self, caller)

    async def send(self, request: Send, origin: Origin, *also: Change) -> Receipt:
        return await self.desk.send(request, origin, *also)

    async def add_files(self, session_id: str, files: Mapping[str, str | bytes]) -> None:
        if files:
            await self.workspaces.add(session_id, files)

    def session_id(self, channel: str, conversation: str) -> str:
        return conversation_id(channel, conversation)

    def context(self, session: Session | None = None, caller: Caller = OPERATOR) -> RunContext:
        return RunContext(self, session, caller=caller)

    def tidy_after(self, context: RunContext) -> None:
        if not self._is_closed:
            self._background.start(context.tidy())

    @contextmanager
    def watch(self, listener: Callable[[Session, Event], None]) -> Iterator[None]:
        self.logs.listeners.append(listener)
        try:
            yield
        finally:
            self.logs.listeners.remove(listener)

    async def tools(self, project: Project, session: Session | None) -> dict[str, Tool]:
        """The project's own tools and its toolsets'. A toolset that fails costs only its own."""
        if not project.toolsets:
            return project.tools
        tools = dict(project.tools)
        for found in await asyncio.gather(*(each.tools(session) for each in project.toolsets), return_exceptions=True):
            if isinstance(found, BaseException):
                logger.warning("Some tools are missing: %s", describe(found))
                continue
            for tool in found:
                if tools.setdefault(tool.name, tool) is not tool:
                    logger.warning("The tool %s of %s is left out: its name is taken.", tool.name, tool.source)
        return tools

    async def warm(self) -> None:
        """Open the model now, so that a fault in its settings shows before the first message."""
        if warm := getattr(self.models.get(self.model_name), "warm", None):
            await warm()

    async def replace_project(self, project: Project) -> None:
        """Running turns finish on the old project. If the new one's model cannot be opened, nothing changes."""
        models = self.models.renewed()
        models.get(project.agent.model or models.default)
        old, self.project = self.project, project
        old_models, self.models = self.models, models
        self._watch_for_hooks()
        running = [(log, log.state.turn) for log in self.logs.all_active() if log.state.turn]

        async def retire() -> None:
            try:
                for log, turn in running:
                    while log.state.turn is turn and log.is_active and not log.failure:
                        await self.logs.changed(log.id)
            finally:
                await _close_toolsets(old)
                if old_models is not models:
                    await old_models.aclose()

        self._background.start(retire())

    async def drain(self, timeout: float) -> None:
        """Turns that outlast `timeout` stay stored as they are, for the next server to go on with."""
        await self.logs.dispatcher.drain(timeout)
        await asyncio.gather(*(log.stored() for log in self.logs.all_active()), return_exceptions=True)

    async def aclose(self) -> None:
        await self._relay.aclose()
        await self.drain(0)
        await self._hooks.tasks.finish(HOOK_GRACE_SECONDS)
        self._is_closed = True
        await self._background.finish(0)
        await _close_toolsets(self.project)
        await self.models.aclose()

    def _watch_for_hooks(self) -> None:
        has_hooks = any(project.parts.get("hooks") for project in self.project.family())
        if has_hooks and self._hooks.notify not in self.logs.listeners:
            self.logs.listeners.append(self._hooks.notify)

    async def _drive(self, log: SessionLog) -> None:
        self._relay.listen()
        while log.state.has_work and not log.failure:
            try:
                stand_in = log.overrides.default_model if log.overrides else None
                model_name = self.project.agent.model or stand_in or self.model_name
            except BdkError as error:
                fail_turn(log, "error", error.message)
                rest(log)
            else:
                await run_turn(Turn(self, log, self.project, model_name))


async def _close_toolsets(project: Project) -> None:
    toolsets = [toolset for member in project.family() for toolset in member.toolsets]
    for error in await asyncio.gather(*(toolset.aclose() for toolset in toolsets), return_exceptions=True):
        if error:
            logger.warning("A toolset did not close: %s", describe(error))


@asynccontextmanager
async def open_host(
    project: Project,
    state_dir: Path,
    *,
    embedded: bool = True,
    options: Mapping[str, Any] = MappingProxyType({}),
    model: Model | None = None,
) -> AsyncIterator[AgentHost]:
    """Run a loaded project. `embedded` allows the embedded model as a last resort; `model` stands in for any."""
    async with open_store(state_dir, options) as store:
        host = AgentHost(project, state_dir, store, Models(embedded=embedded, stand_in=model))
        async with open_dispatcher(host, options) or nullcontext(host.logs.dispatcher) as host.logs.dispatcher:
            try:
                with watch_for_stalls(project.folder):
                    yield host
            finally:
                await host.aclose()


@asynccontextmanager
async def open_agent(
    directory: Path | str,
    *,
    slug: str | None = None,
    state_root: Path | None = None,
    embedded: bool = True,
    model: Model | None = None,
) -> AsyncIterator[AgentHost]:
    """Load the agent in `directory` and run it in this process."""
    location = choose_project(Path(directory), slug)
    load_env(location.root)
    project = load_project(location.root)
    require_valid(project)
    async with open_host(project, location.state_dir(state_root), embedded=embedded, model=model) as host:
        yield host
