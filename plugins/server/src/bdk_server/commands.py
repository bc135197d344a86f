"""`bdk serve` and `bdk dev`."""

import asyncio
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import urlsplit

from attrs import evolve, frozen
from cleo.helpers import argument

from bdk.cli.command import Command
from bdk.cli.inputs import absolute
from bdk.cli.options import DIR, STATE_ROOT, flag_option, value_option
from bdk.errors import BdkError, UsageError
from bdk.network import is_loopback_name
from bdk.serving import ListedAgent, ServerSettings, has_playground
from bdk_runtime.loading.discovery import Location, choose_project, find_projects
from bdk_runtime.loading.dotenv import load_env
from bdk_server.plugin import BEARER_TOKEN
from bdk_server.web.ports import MAX_PORT, address_url, listen, local_url

if TYPE_CHECKING:
    from bdk_server.server import AgentServer

DEFAULT_PORT = 3000
DEFAULT_GRACE_SECONDS = 25

_BANNER = "┌─┐ bdk {command}\n└─┘ {hint}Ctrl-C stops the server."


@frozen
class Listening:
    url: str
    agents: list[ListedAgent]


class Serve(Command[None]):
    """Serves every agent under --dir over HTTP, until Ctrl-C or SIGTERM.

    Without --bearer-token or --allow-anonymous, only callers on this machine are admitted.
    """

    streams = "It prints `Listening on URL` when ready, and logs to stderr."
    emits = Listening
    always_dev: ClassVar[bool] = False
    options = [
        DIR,
        value_option("slug", "Serve only this one of the agents under --dir."),
        value_option("port", f"The port, or 0 for any. The default is the first free one from {DEFAULT_PORT}."),
        value_option("host", "The address to bind.", default="127.0.0.1"),
        value_option("socket-fd", "Also serve on the listening Unix socket that has this file descriptor."),
        value_option("mode", "multi serves each agent under /SLUG; single serves one at /. The default is multi."),
        flag_option("dev", "Reload on a change, fire no timers, and admit unsigned webhooks from this machine."),
        STATE_ROOT,
        value_option("bearer-token", f"Require this token. {BEARER_TOKEN.name} keeps it out of the process list."),
        flag_option("allow-anonymous", "Admit everyone as one caller. Only for a trusted network."),
        value_option("public-url", "The URL at which others reach this server."),
        flag_option("no-schedules", "Fire no schedules."),
        value_option("grace", f"Seconds that running turns get at shutdown. The default is {DEFAULT_GRACE_SECONDS}."),
        flag_option("banner", "Show the banner even without a terminal."),
        flag_option("nologo", "Show no banner."),
    ]

    def directory(self) -> Path:
        return self.path_option("dir", ".")

    def project_dir(self) -> Path | None:
        try:
            locations = self._locations()
        except BdkError:
            return None  # `perform` reports it, after any mistake in the options.
        return locations[0].root if len(locations) == 1 else None

    def new_loop(self) -> asyncio.AbstractEventLoop:
        from bdk_server.web.running import fast_loop

        return fast_loop()

    async def perform(self) -> None:
        from bdk_server.access import Access
        from bdk_server.launch import Plan, serve
        from bdk_server.logs import LogStyle

        self.exclusive("bearer-token", "allow-anonymous")
        self.exclusive("banner", "nologo")
        settings = self._settings()
        port = self.int_option("port", minimum=0, maximum=MAX_PORT)
        grace = self.int_option("grace", DEFAULT_GRACE_SECONDS, minimum=0)
        inherited = self._inherited_socket()
        locations = self._locations()
        if len(locations) == 1:
            load_env(locations[0].root)
        token = self._token()
        settings = evolve(settings, local_operator=not (token or settings.anonymous))
        host = self._host(open_to_others=bool(token) or settings.anonymous)
        with listen(host, port, default=DEFAULT_PORT) as listener:
            plan = Plan(
                settings=settings,
                locations=locations,
                single=self._single,
                state_root=self.path_option("state-root"),
                url=local_url(listener),
                grace=grace,
                log_style=LogStyle(self.console.jsonl, self.console.quiet, self.console.verbose),
            )
            address = address_url(listener)
            await serve(
                plan,
                listener,
                Access(settings, token),
                ready=lambda server: self._announce(server, address),
                stopped=self.until_stopped,
                also=inherited,
            )

    def _inherited_socket(self) -> socket.socket | None:
        if (descriptor := self.int_option("socket-fd", minimum=3, maximum=2**31 - 1)) is None:
            return None
        try:
            inherited = socket.socket(fileno=descriptor)
        except OSError as error:
            raise UsageError(f"--socket-fd {descriptor} is not a socket: {error.strerror}.") from None
        if inherited.family != socket.AF_UNIX:
            raise UsageError(f"--socket-fd {descriptor} is not a Unix socket. Use --host and --port for TCP.")
        inherited.set_inheritable(False)
        return inherited

    @property
    def _single(self) -> bool:
        return self.choice_option("mode", ("multi", "single")) == "single"

    def _locations(self) -> list[Location]:
        if self._single or self.option("slug"):
            return [choose_project(self.directory(), self.option("slug"))]
        return find_projects(self.directory())

    def _settings(self) -> ServerSettings:
        dev = self.always_dev or self.option("dev")
        if dev and self.option("no-schedules"):
            self.console.warn("--no-schedules has no effect: in dev mode, schedules fire only by hand.")
        options = {**self.values, "dev": dev, "dir": str(self.directory()), "bearer-token": None}
        anonymous = self.option("allow-anonymous")
        return ServerSettings(dev=dev, anonymous=anonymous, public_url=self._public_url(), options=options)

    def _public_url(self) -> str | None:
        if (text := self.option("public-url")) is None:
            return None
        try:
            url = urlsplit(text.strip())
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid or url.query or url.fragment or "@" in url.netloc:
            raise UsageError(
                "--public-url takes a base URL such as https://agents.example.com, with no login or query."
            )
        return str(url.geturl()).rstrip("/")

    def _token(self) -> str | None:
        if (given := self.option("bearer-token")) is None:
            if (token := BEARER_TOKEN.get()) and self.option("allow-anonymous"):
                raise UsageError(f"--allow-anonymous cannot be used while {BEARER_TOKEN.name} is set. Drop one.")
            return token
        if not given.strip():
            raise UsageError("--bearer-token is empty. Check the variable that was to fill it.")
        return str(given.strip())

    def _host(self, *, open_to_others: bool) -> str:
        if not (host := str(self.option("host")).strip().removeprefix("[").removesuffix("]")):
            raise UsageError("--host is empty. Name an address, such as 127.0.0.1 or 0.0.0.0.")
        if not (open_to_others or is_loopback_name(host)):
            raise UsageError(
                f"Others can reach --host {host}, so it needs --bearer-token (or {BEARER_TOKEN.name}), "
                "or --allow-anonymous."
            )
        return host

    def _announce(self, server: "AgentServer", address: str) -> None:
        console = self.console
        watched = console.interactive and os.isatty(2) and not (console.quiet or console.jsonl or self.wants_json)
        if self.option("banner") or (
            server.settings.dev and watched and not (self.option("nologo") or os.getenv("CI"))
        ):
            hint = "Save a file and the agent reloads. " if server.settings.dev else ""
            console.log("info", _BANNER.format(command=self.name, hint=hint))
        for agent in server.agents:
            console.note(f"{agent.name} ({agent.model}) at {server.url}{agent.prefix}")
            if has_playground(server.settings):
                console.note(f"  Playground: {server.url}{agent.prefix}/playground")
        self.emit(Listening(address, server.agents), f"Listening on {address}")


class Dev(Serve):
    """bdk serve --dev: reloads an agent when its files change, and keeps its sessions.

    After a broken edit it shows the error, and serves the last version that loaded.
    """

    always_dev = True
    arguments = [argument("path", "The project's folder, in place of --dir.", optional=True)]

    def directory(self) -> Path:
        directory = super().directory()
        if (path := self.argument("path")) is None:
            return directory
        if "dir" in self.given and absolute(path) != directory:
            raise UsageError(f"The path {path} and --dir {self.option('dir')} differ. Give one of them.")
        return absolute(path)
