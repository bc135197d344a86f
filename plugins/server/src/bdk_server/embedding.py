"""An agent inside a program's own FastAPI app.

agent = AgentApp("support", authenticate=who_is_it)
app = FastAPI(lifespan=agent.lifespan)
app.mount("/support", agent)
"""

import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from bdk.errors import ForbiddenError, UnauthenticatedError, UnavailableError
from bdk.host import Host
from bdk.serving import ServerSettings
from bdk.sessions import OPERATOR, Caller
from bdk.threads import call
from bdk_runtime.loading.discovery import choose_project
from bdk_runtime.loading.dotenv import load_env
from bdk_server.access import ADMISSION, Access, Admission
from bdk_server.logs import LogHandler
from bdk_server.server import AgentServer
from bdk_server.web.gateway import Gateway

Authenticate = Callable[[HTTPConnection], Caller | Awaitable[Caller | None] | None]

# What the outer app's routing left in the scope. Its error handlers would replace the API's error shape.
_OUTER_KEYS = ("starlette.exception_handlers", "fastapi", "router", "route", "endpoint", "path_params")
_UNKNOWN = "The request is not authenticated."


class AgentApp:
    """An ASGI app with all of an agent's routes, channels and timers.

    `authenticate`, sync or async, is given each request, and returns its `Caller`, or `None` to refuse it. Routes
    that are public, such as webhooks, are served either way. `url` is where the mounted agent can be reached.
    `options` are those of `bdk serve` that packs read, by long name.
    """

    def __init__(
        self,
        directory: str | Path,
        *,
        authenticate: Authenticate,
        slug: str | None = None,
        state_root: str | Path | None = None,
        url: str | None = None,
        grace: float = 25,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._location = choose_project(Path(directory), slug)
        self._authenticate = authenticate
        self._state_root = Path(state_root) if state_root else None
        self._settings = ServerSettings(public_url=url and url.rstrip("/"), options=options or {})
        self._grace = grace
        self._server: AgentServer | None = None
        self._gateway = Gateway(self._handle)

    @property
    def host(self) -> Host:
        """The running agent, for the program's own code."""
        return self._running().mounts[0].host

    @contextlib.asynccontextmanager
    async def lifespan(self, _app: object = None) -> AsyncIterator[None]:
        """Opens the agent, and drains it at the end."""
        load_env(self._location.root)
        handler, logger = LogHandler(), logging.getLogger("bdk")
        server = AgentServer(self._settings, self._settings.public_url or "", Access(self._settings), handler)
        async with contextlib.AsyncExitStack() as stack:
            logger.addHandler(handler)
            stack.callback(logger.removeHandler, handler)
            await server.open_mount(stack, self._location, self._state_root, prefix="")
            await stack.enter_async_context(server.running())
            self._server = server
            try:
                yield
            finally:
                self._server = None
                await server.drain(self._grace)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._gateway(scope, receive, send)

    def _running(self) -> AgentServer:
        if self._server is None:
            raise UnavailableError("The agent is not running. Enter its `lifespan` in the app's own.")
        return self._server

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = self._running()
        inner = {key: value for key, value in scope.items() if key not in _OUTER_KEYS}
        inner[ADMISSION] = server.access.by_token(scope) or await self._admit(scope)
        await server(inner, receive, send)

    async def _admit(self, scope: Scope) -> Admission:
        try:
            caller = await call(self._authenticate, HTTPConnection(scope))
        except (UnauthenticatedError, ForbiddenError) as refusal:
            return Admission(None, refusal.message, forbidden=isinstance(refusal, ForbiddenError))
        except HTTPException as refusal:
            if refusal.status_code not in (401, 403):
                raise
            return Admission(None, str(refusal.detail), forbidden=refusal.status_code == 403)
        if caller is not None and not isinstance(caller, Caller):
            raise TypeError(f"authenticate must return a Caller or None, not {type(caller).__name__}")
        if caller and not (isinstance(caller.principal, str) and caller.principal):
            raise TypeError(f"A Caller's principal must be a string that is not empty, not {caller.principal!r}")
        if caller and caller.principal == OPERATOR.principal and not caller.is_operator:
            # A user who chose this name would own the operator's sessions.
            return Admission(None, f"The name {OPERATOR.principal!r} is reserved.", forbidden=True)
        return Admission(caller, _UNKNOWN)
