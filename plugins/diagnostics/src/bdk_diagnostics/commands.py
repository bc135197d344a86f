"""`bdk hosts list|refresh|versions|current|select` and `bdk host run`."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, TypeVar

from attrs import evolve, frozen
from cleo.helpers import argument

from bdk.cli.command import Command, Effect, Result
from bdk.cli.options import LIMIT, flag_option, value_option
from bdk.cli.output import encode
from bdk.errors import BdkError, InternalError, UsageError, describe
from bdk.text import table
from bdk_diagnostics import ipc
from bdk_diagnostics.descriptors import CONSOLE, MCP
from bdk_diagnostics.discovery import HostInfo, Workspace, ask
from bdk_diagnostics.options import WORKSPACE

Self = TypeVar("Self")
Perform = Callable[[Self], Coroutine[Any, Any, Result]]

EVERYWHERE = flag_option("all", "Include servers that are not ready, and those of other workspaces.")


class UnexpectedError(InternalError):
    exit_code = 7


def guarded(perform: Perform[Self, Result]) -> Perform[Self, Result]:
    """These commands have an exit code of their own for a fault in bdk."""

    @wraps(perform)
    async def run(command: Self) -> Result:
        try:
            return await perform(command)
        except (BdkError, OSError):
            raise
        except Exception as error:
            raise UnexpectedError(f"{describe(error)} (--verbose shows the traceback)") from error

    return run


class HostsCommand(Command[Result]):
    preview_tier = "preconditions-checked"

    @property
    def workspace(self) -> Workspace:
        return Workspace.resolve(self.option("workspace"))


@frozen
class Hosts:
    workspace: str
    hosts: list[HostInfo]


@frozen
class Chosen:
    workspace: str
    host: HostInfo | None


@frozen
class Ran:
    runtime_id: str
    output: Any
    truncated: bool


class ListHosts(HostsCommand[Hosts]):
    """Reads each descriptor and asks its server whether it is there. * marks the selected one."""

    options = [WORKSPACE, EVERYWHERE, LIMIT, value_option("feature", f"Require {CONSOLE} or {MCP}.")]

    @guarded
    async def perform(self) -> Hosts:
        workspace, everywhere = self.workspace, self.option("all")
        feature = self.choice_option("feature", (CONSOLE, MCP)) if "feature" in self.given else None
        found = [each.info for each in await workspace.hosts(everywhere=everywhere, feature=feature)]
        shown = [info for info in found if everywhere or info.status == "Ready"]
        if len(shown) < len(found):
            self.console.note(f"{len(found) - len(shown)} not ready. --all shows why.")
        return Hosts(str(workspace.path), self.listed(shown))

    def render(self, result: Hosts) -> str:
        if not result.hosts:
            return f"No server is ready in {result.workspace}. Start one with bdk dev."
        return self.tabulate(result.hosts)

    def tabulate(self, hosts: list[HostInfo]) -> str:
        return _overview(hosts)


class Versions(ListHosts):
    """The versions that each server recorded when it started."""

    def tabulate(self, hosts: list[HostInfo]) -> str:
        rows = [
            (host.runtime_id, host.status, *(host.assembly.get(key, "-") for key in ("version", "python", "location")))
            for host in hosts
        ]
        return table([("ID", "STATUS", "BDK", "PYTHON", "EXECUTABLE"), *rows])


class Current(HostsCommand[Chosen]):
    """The selected server or, with no selection, the only one that runs."""

    options = [WORKSPACE]

    @guarded
    async def perform(self) -> Chosen:
        return Chosen(str(self.workspace.path), (await self.workspace.choose()).info)

    def render(self, result: Chosen) -> str:
        return _overview([result.host]) if result.host else ""


class Select(HostsCommand[Chosen]):
    """bdk host run and bdk mcp then use this server, in this workspace."""

    arguments = [argument("id", "The server's id, from bdk hosts list.", optional=True)]
    options = [WORKSPACE, flag_option("clear", "Forget the selection.")]

    async def _wanted(self) -> HostInfo | None:
        if (self.argument("id") is None) != self.option("clear"):
            raise UsageError("Give either a server's id or --clear.")
        return None if self.option("clear") else (await self.workspace.choose(self.argument("id"))).info

    @guarded
    async def effects(self) -> list[Effect]:
        wanted = host.runtime_id if (host := await self._wanted()) else None
        verdict = "no-op" if wanted == self.workspace.selection else "would-apply"
        return [Effect(f"Select {wanted}" if wanted else "Forget the selection", verdict)]  # type: ignore[arg-type]

    @guarded
    async def perform(self) -> Chosen:
        host = await self._wanted()
        self.workspace.select(host.runtime_id if host else None)
        return Chosen(str(self.workspace.path), evolve(host, selected=True) if host else None)

    def render(self, result: Chosen) -> str:
        return f"Selected {result.host.runtime_id if result.host else 'no server'} for {result.workspace}."


class Run(HostsCommand[Ran]):
    """Runs a built-in command, such as status, profile or tasks, or one from bot/operations/.

    bdk host run help lists them. After --, even options that bdk knows go to the command.
    """

    forwards_options = True
    arguments = [argument("command", "The command, with its arguments and options.", multiple=True)]
    options = [
        WORKSPACE,
        value_option("host", "The server's id. The default is the selected server, or the only one."),
        value_option("slug", "The agent to use, where the server has several."),
        value_option("confirmation", "The phrase that an admin command asks for."),
    ]

    async def _send(self, *, preview: bool) -> Ran:
        found = await self.workspace.choose(self.option("host"), CONSOLE)
        arguments = {"tokens": self.argument("command"), "preview": preview}
        call = ipc.Call(
            ipc.CONSOLE_LINE, arguments, agent=self.option("slug"), confirmation=self.option("confirmation")
        )
        answer = await ask(found, CONSOLE, call)
        if answer.truncated:
            self.console.warn("The output was too long, and is cut short.")
        return Ran(found.info.runtime_id, answer.data, answer.truncated)

    @guarded
    async def effects(self) -> list[Effect]:
        ran = await self._send(preview=True)
        description = f"Run {ran.output['name']} in {ran.runtime_id}"
        reads = ran.output["toolset"] == "diagnostics"
        return [Effect(description, "no-op", "It only reads.") if reads else Effect(description)]

    @guarded
    async def perform(self) -> Ran:
        return await self._send(preview=False)

    def render(self, result: Ran) -> str:
        if result.output is None or isinstance(result.output, str):
            return result.output or ""
        return encode(result.output, "yaml")


def _overview(hosts: list[HostInfo]) -> str:
    rows = [
        (
            host.runtime_id + " *" * host.selected,
            host.status,
            host.process_id or "-",
            host.url or "-",
            host.content_root_path or "-",
            host.reason or "",
        )
        for host in hosts
    ]
    return table([("ID", "STATUS", "PID", "URL", "FOLDER", ""), *rows])
