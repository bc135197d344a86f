"""`bdk bridge` and `bdk bridges`."""

import os
import re
import shlex
import socket
import ssl
from contextlib import AsyncExitStack

from attrs import frozen
from cleo.helpers import option

from bdk import accounts, registry
from bdk.cli.command import Command
from bdk.cli.options import LISTING, value_option
from bdk.errors import UsageError
from bdk.settings import config_dir
from bdk.text import table
from bdk.wire import from_json
from bdk_acp.bridge.frames import bridge_name
from bdk_acp.bridge.target import ACCOUNT, plane_client
from bdk_acp.children import locate
from bdk_acp.engine.launch import COMMANDS
from bdk_acp.plugin import AGENT_COMMAND

MAX_PORT = 65535


@frozen
class Connected:
    name: str
    url: str


class RunBridge(Command[None]):
    """Connects this machine to the control plane, until Ctrl-C. Only you can reach it, and only what you name here."""

    streams = "It prints a line each time that it connects."
    emits = Connected
    options = [
        option("name", "n", "The bridge's name. The default is this machine's.", flag=False),
        value_option("agent", f"The ACP agent's command, or one of: {', '.join(COMMANDS)}. It works in this folder."),
        value_option("allow-port", "Let requests through to this port on localhost.", multiple=True),
        value_option("preview", "The command of a preview server, which you can then start and stop."),
        value_option("preview-port", "The preview server's port, given to it as PORT. The default is 3000."),
        value_option("env", "Let the agent and the preview server see this variable.", multiple=True),
        value_option("api-url", "The control plane. The default is BDK_API_BASE_URL, or that of the last login."),
        value_option("token", "The control plane's key. BDK_API_KEY keeps it out of the process list."),
        value_option("team", "The team at the control plane."),
    ]

    async def perform(self) -> None:
        import httpx

        from bdk_acp.bridge.local_agent import serve_agent
        from bdk_acp.bridge.offers import Offers
        from bdk_acp.bridge.preview import Preview
        from bdk_acp.bridge.uplink import first_to_end, stay_connected

        name = self.option("name")
        name = bridge_name(re.sub(r"[^a-zA-Z0-9]", "_", socket.gethostname())[:64] if name is None else name)
        agent_command = self._command("agent", self.option("agent") or AGENT_COMMAND.get())
        preview_command = self._command("preview", self.option("preview"))
        preview_port, ports, env = self.int_option("preview-port", 3000, maximum=MAX_PORT), self._ports(), self._env()
        if "preview-port" in self.given and not preview_command:
            raise UsageError("--preview-port needs --preview.")
        if not (agent_command or preview_command or ports):
            raise UsageError("A bridge needs something to offer. Pass --agent, --allow-port or --preview.")
        await self._sign_in()
        async with AsyncExitStack() as stack:
            agent = preview = None
            if agent_command:
                folder = config_dir() / "bridges" / name
                agent = await stack.enter_async_context(serve_agent(folder, agent_command, env))
            if preview_command:
                preview, ports = Preview(preview_command, preview_port, env), ports | {preview_port}
                stack.push_async_callback(preview.stop)
            transport = httpx.AsyncHTTPTransport(
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), limits=httpx.Limits(keepalive_expiry=2)
            )
            http = await stack.enter_async_context(httpx.AsyncClient(transport=transport, timeout=None))

            def connected(account: accounts.Account) -> None:
                self.emit(Connected(name, account.url), f"The bridge {name} is connected to {account.url}.")

            await first_to_end(
                self.until_stopped(),
                stay_connected(name, self._account, Offers(http, agent, ports, preview), connected),
                *([agent.fail_when_it_ends()] if agent else []),
            )

    def _account(self) -> accounts.Account:
        return accounts.require_account({"api-key": self.option("token"), "team": self.option("team")})

    async def _sign_in(self) -> None:
        if url := self.option("api-url"):
            os.environ["BDK_API_BASE_URL"] = url
        if self.option("token") is None and self.console.interactive and (provider := accounts.provider()):
            await registry.load(provider.offer)(self)
        self._account()

    def _command(self, flag: str, text: str | None) -> list[str] | None:
        if text is None:
            return None
        try:
            program, *arguments = (flag == "agent" and COMMANDS.get(text)) or shlex.split(text)
        except ValueError:
            raise UsageError(f"--{flag} takes a command, with its quotes closed.") from None
        return [locate(os.path.expanduser(program)), *arguments]  # noqa: PTH111 - Path would drop a leading ./

    def _ports(self) -> frozenset[int]:
        texts = [text.strip() for text in self.option("allow-port")]
        if not all(re.fullmatch(r"[0-9]{1,5}", text) and 0 < int(text) <= MAX_PORT for text in texts):
            raise UsageError(f"--allow-port takes one port from 1 to {MAX_PORT}. Repeat it for more.")
        return frozenset(map(int, texts))

    def _env(self) -> list[str]:
        for name in self.option("env"):
            if name not in os.environ:
                raise UsageError(f"--env takes the name of a variable that is set, unlike {name.partition('=')[0]}.")
        return list(self.option("env"))


@frozen
class Bridge:
    name: str
    online: bool
    connected_at: str


@frozen
class Bridges:
    bridges: list[Bridge]


class ListBridges(Command[Bridges]):
    """Lists your bridges, and says which are online."""

    options = [*ACCOUNT, *LISTING]

    async def perform(self) -> Bridges:
        async with plane_client(self.values) as client:
            return Bridges(self.listed(from_json(await client.request("GET", "/v1/bridges"), Bridges).bridges))

    def render(self, result: Bridges) -> str:
        rows = [(each.name, "online" if each.online else "offline", each.connected_at) for each in result.bridges]
        return (
            table([("NAME", "STATUS", "LAST CONNECTED"), *rows]) if rows else "No bridges. Start one with bdk bridge."
        )
