"""`bdk playground` and `bdk docs`."""

from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from attrs import frozen

from bdk.cli.browser import open_in_browser
from bdk.cli.command import Command
from bdk.cli.options import flag_option, value_option
from bdk.cli.targets import TargetCommand
from bdk.errors import NotFoundError, UnsupportedError
from bdk_server.web.ports import MAX_PORT, listen, local_url

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_PRINT = flag_option("print", "Print the URL, and open no browser.")
_STREAMS = "The URL, as a line of text or, with --json, as {url}."


@frozen
class Link:
    url: str


class OpenPlayground(TargetCommand[None]):
    """If the agent needs credentials, a proxy on this machine adds them until Ctrl-C."""

    default_target = "url"
    refused_targets = ("ephemeral",)
    streams = _STREAMS
    emits = Link
    options = [value_option("session", "Open this session."), _PRINT]

    async def perform(self) -> None:
        from bdk_client.client import Client

        async with self.target() as target:
            if not isinstance(target, Client):
                raise UnsupportedError(f"The {self.target_name} target has no URL that a browser could open.")
            try:
                await target.request("GET", "/v1/playground")
            except NotFoundError:
                raise NotFoundError(
                    f"{target.url} has no playground. Its server needs bdk-playground, and no --no-playground."
                ) from None
            page = "playground"
            if session := self.option("session"):
                await target.session(session)
                page += "?" + urlencode({"session": session})
            if not target.headers:
                _show(self, f"{target.url.rstrip('/')}/{page}")
                return

            from bdk_playground.proxy import Proxy

            proxy = Proxy(target)
            await _serve(self, proxy, "127.0.0.1", None, proxy.prefix + page)


class ServeDocs(Command[None]):
    """Serves the manual until Ctrl-C. It needs no project and no network."""

    streams = _STREAMS
    emits = Link
    options = [
        value_option("port", "The port. The default is any free one."),
        value_option("host", "The address to listen on.", default="127.0.0.1"),
        _PRINT,
    ]

    async def perform(self) -> None:
        from fastapi import FastAPI
        from fastapi.responses import RedirectResponse

        from bdk_playground.site import manual_routes
        from bdk_server.web.errors import use_error_shape

        port = self.int_option("port", minimum=0, maximum=MAX_PORT)
        app = FastAPI(openapi_url=None)
        use_error_shape(app)
        app.include_router(manual_routes())
        app.add_route("/", lambda _: RedirectResponse("docs/"))
        await _serve(self, app, self.option("host"), port, "/docs/")


async def _serve(command: Command[Any], app: "ASGIApp", host: str, port: int | None, path: str) -> None:
    from bdk_server.web.running import HttpServer

    with listen(host, port) as listener:
        async with HttpServer(app, listener).running():
            _show(command, local_url(listener) + path)
            command.console.note("Press Ctrl-C to stop.")
            await command.until_stopped()


def _show(command: Command[Any], url: str) -> None:
    command.emit(Link(url), url)
    if not command.option("print"):
        open_in_browser(url, hold_exit=True)
