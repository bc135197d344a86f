"""`bdk hosts clean` and `bdk hosts kill`. Without --yes, each only says what it would do."""

import asyncio
import contextlib
import time
from abc import abstractmethod
from pathlib import Path
from typing import Literal

import psutil
from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.options import YES, flag_option
from bdk.errors import UsageError
from bdk.text import table
from bdk_diagnostics.commands import HostsCommand, guarded
from bdk_diagnostics.descriptors import Descriptor, process_start, remove_socket
from bdk_diagnostics.discovery import Found, read_all, unknown_host
from bdk_diagnostics.ipc import HostUnavailableError
from bdk_diagnostics.options import WORKSPACE

EXIT_SECONDS = 40

Outcome = Literal["confirmation-required", "removed", "terminated", "still-running"]


@frozen
class Handled:
    runtime_id: str
    process_id: int | None
    outcome: Outcome


@frozen
class Report:
    confirmation_required: bool
    hosts: list[Handled]


class _Removal(HostsCommand[Report]):
    verb: str

    @abstractmethod
    async def candidates(self) -> list[Found]: ...

    @abstractmethod
    async def remove(self, found: Found) -> Outcome: ...

    @guarded
    async def effects(self) -> list[Effect]:
        reason = None if self.option("yes") else "It needs --yes."
        return [Effect(f"{self.verb} {each.info.runtime_id}", reason=reason) for each in await self.candidates()]

    @guarded
    async def perform(self) -> Report:
        async def handle(found: Found) -> Handled:
            outcome: Outcome = await self.remove(found) if self.option("yes") else "confirmation-required"
            return Handled(found.info.runtime_id, found.info.process_id, outcome)

        handled = await asyncio.gather(*map(handle, await self.candidates()))
        return Report(bool(handled) and not self.option("yes"), list(handled))

    def render(self, result: Report) -> str:
        rows = table((each.runtime_id, each.process_id or "-", each.outcome) for each in result.hosts)
        hint = "\nConfirmation is required: pass --yes." if result.confirmation_required else ""
        return rows + hint or "Nothing to do."

    def exit_code(self, result: Report) -> int:
        return int(any(each.outcome == "still-running" for each in result.hosts))


class Clean(_Removal):
    """Removes stale and invalid descriptors, of every workspace, with their sockets."""

    options = [WORKSPACE, YES]
    verb = "Remove the descriptor of"

    async def candidates(self) -> list[Found]:
        return [each for each in (*read_all(), *read_all("workers")) if each.is_dead]

    async def remove(self, found: Found) -> Outcome:
        for feature in found.descriptor.features.values() if found.descriptor else ():
            remove_socket(feature.endpoint)
        Path(found.info.descriptor_path).unlink(missing_ok=True)
        workspace = self.workspace
        if workspace.selection == found.info.runtime_id and not await workspace.named(found.info.runtime_id):
            workspace.select(None)
        return "removed"


class Kill(_Removal):
    """Sends SIGTERM, so that running turns can finish, and waits for the exit.

    A process is signalled only if it is the very one that wrote the descriptor.
    """

    arguments = [argument("id", "The server's id, from bdk hosts list.", optional=True)]
    options = [
        WORKSPACE,
        flag_option("all", "Every running server of the workspace."),
        flag_option("force", "Send SIGKILL, for a server that hangs."),
        YES,
    ]
    verb = "Stop"

    async def candidates(self) -> list[Found]:
        if ((name := self.argument("id")) is None) != self.option("all"):
            raise UsageError("Give either a server's id or --all.")
        if name is None:
            return [each for each in await self.workspace.hosts() if each.descriptor and not each.is_dead]
        if (found := await self.workspace.named(name)) is None:
            raise unknown_host(name)
        if found.is_dead or found.descriptor is None:
            raise HostUnavailableError(f"{name} is left alone. {found.info.reason}")
        return [found]

    async def remove(self, found: Found) -> Outcome:
        assert found.descriptor
        with contextlib.suppress(psutil.NoSuchProcess):
            # psutil refuses to signal a later holder of the id, so the check comes after it has taken note.
            process = psutil.Process(found.descriptor.process_id)
            if _lives(found.descriptor):
                process.kill() if self.option("force") else process.terminate()
        deadline = time.monotonic() + EXIT_SECONDS
        while _lives(found.descriptor):
            if time.monotonic() > deadline:
                self.console.warn(f"{found.info.runtime_id} has not stopped yet. --force ends it at once.")
                return "still-running"
            await asyncio.sleep(0.02)
        return "terminated"


def _lives(descriptor: Descriptor) -> bool:
    return process_start(descriptor.process_id) == descriptor.process_start
