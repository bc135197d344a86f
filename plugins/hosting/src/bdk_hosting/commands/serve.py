"""`bdk hosting serve`."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from ipaddress import IPv4Network, IPv6Network, ip_network

from attrs import frozen

from bdk.cli.options import flag_option, value_option
from bdk.errors import ConflictError, UsageError
from bdk.network import is_loopback_name
from bdk_hosting import credentials, rules
from bdk_hosting.commands.operator import STATE_ROOT, OperatorCommand
from bdk_hosting.plane.config import Config
from bdk_hosting.running.limits import Limits
from bdk_runtime.sqlite.locks import try_lock, unlock
from bdk_server.web.ports import MAX_PORT, address_url, listen, local_url

_LOOPBACK = ("127.0.0.0/8", "::1")


@frozen
class Listening:
    url: str


class ServePlane(OperatorCommand[None]):
    """Runs the control plane and its deployments, until Ctrl-C or SIGTERM."""

    streams = "It prints `Listening on URL` when ready, and logs to stderr."
    emits = Listening
    options = [
        STATE_ROOT,
        value_option("port", f"The port, or 0 for any. The default is {rules.DEFAULT_PORT}."),
        value_option("host", "The address to bind.", default="127.0.0.1"),
        value_option("public-url", "The HTTPS URL at which others reach it. Without one, it is for this machine."),
        value_option("share-env", "Give every deployment this variable, such as a model's key.", multiple=True),
        value_option("allow-private", "Let git hosts and egress lists reach this network.", multiple=True),
        value_option("max-memory", f"The MiB that one agent or build may use. The default is {Limits().memory_mib}."),
        value_option("max-processes", f"Its processes and threads. The default is {Limits().processes}."),
        flag_option("no-sandbox", "Run deployments unconfined. Only for code that you trust as you do your own."),
    ]

    def new_loop(self) -> asyncio.AbstractEventLoop:
        from bdk_server.web.running import fast_loop

        return fast_loop()

    async def perform(self) -> None:
        from bdk_hosting.plane.app import App
        from bdk_hosting.plane.fleet import socket_folder
        from bdk_hosting.plane.plane import Plane
        from bdk_hosting.running.sandbox import require_sandbox
        from bdk_server.launch import raise_file_limit
        from bdk_server.logs import LogStyle, take_over_logging
        from bdk_server.web.running import HttpServer

        host, public_url = self.option("host").strip("[] "), self.option("public-url")
        if public_url is not None:
            public_url = credentials.base_url(public_url, "--public-url")
        elif not is_loopback_name(host):
            raise UsageError(f"Others can reach --host {host}, so it needs --public-url, with TLS in front of it.")
        port = self.int_option("port", rules.DEFAULT_PORT, minimum=0, maximum=MAX_PORT)
        limits = self._limits()
        with (
            self.database() as database,
            self._alone(),
            listen(host, port) as listener,
            # Only this address is forwarded into a sandbox.
            nullcontext() if "//127.0.0.1:" in local_url(listener) else listen("127.0.0.1", 0) as inner,
            socket_folder(self.state_root) as sockets,
        ):
            config = Config(
                state_root=self.state_root,
                url=public_url or local_url(listener),
                local_url=local_url(inner or listener),
                local_only=public_url is None,
                sandbox=not self.option("no-sandbox"),
                limits=limits,
                private_networks=self._networks(() if public_url else _LOOPBACK),
                shared_env=self._shared_env(),
            )
            if config.sandbox:
                await require_sandbox(config)
            else:
                self.console.warn("Without a sandbox, deployments can read every team's data and reach any host.")
            raise_file_limit()
            take_over_logging(LogStyle(self.console.jsonl, self.console.quiet, self.console.verbose))
            plane = Plane(config, database, sockets)
            # The deployments stop first, so that their last requests still have a way through.
            async with HttpServer(App(plane), listener, also=inner).running(), plane.fleet.running():
                stop = asyncio.ensure_future(self.until_stopped())
                await asyncio.sleep(0)  # A signal sent as soon as the address shows must find its handler.
                self.emit(Listening(address_url(listener)), f"Listening on {address_url(listener)}")
                await stop

    def _limits(self) -> Limits:
        for name in ("max-memory", "max-processes"):
            self.exclusive("no-sandbox", name)
        return Limits(
            self.int_option("max-memory", Limits().memory_mib, minimum=128),
            self.int_option("max-processes", Limits().processes, minimum=32, maximum=2**22),
        )

    def _networks(self, implied: tuple[str, ...]) -> tuple[IPv4Network | IPv6Network, ...]:
        try:
            return tuple(ip_network(text.strip(), strict=False) for text in (*implied, *self.option("allow-private")))
        except ValueError:
            raise UsageError("--allow-private takes an address or a network, such as 10.1.0.0/16.") from None

    def _shared_env(self) -> dict[str, str]:
        for name in self.option("share-env"):
            if "=" in name:
                raise UsageError("--share-env takes the name of a variable, without its value.")
            if rules.secret_name(name) not in os.environ:
                raise UsageError(f"--share-env names {name}, which is not set.")
        return {name: os.environ[name] for name in self.option("share-env")}

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if (lock := try_lock(self.state_root / "serve.lock", os.O_RDWR | os.O_CREAT)) is None:
            raise ConflictError(f"Another control plane is running on {self.state_root}.", code="state_in_use")
        try:
            yield
        finally:
            unlock(lock)
