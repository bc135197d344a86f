"""`bdk state copy` and `bdk state backup`."""

import asyncio
from pathlib import Path

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Command, Effect
from bdk.cli.inputs import absolute
from bdk.cli.options import value_option
from bdk.errors import UsageError
from bdk_cluster.snapshots import back_up, check_backup, state_folders
from bdk_runtime.loading.discovery import choose_project
from bdk_runtime.plugin import STORE

_FROM = argument("from", "A project, its .bdk folder, or a --state-root.")


@frozen
class Copied:
    agent: str
    sessions: int
    records: int
    queued: int
    workspaces: int


@frozen
class BackedUp:
    folders: list[str]


class Copy(Command[list[Copied]]):
    """Copies sessions, records, queues and workspaces into a database that has none for the agent.

    Stop the agent's server first. The SQLite state stays as it is.
    """

    arguments = [_FROM, argument("to", f"The postgresql:// URL. The default is {STORE.name}.", optional=True)]
    options = [value_option("slug", "The agent's slug, if FROM is a --state-root that holds one agent.")]

    async def effects(self) -> list[Effect]:
        return [Effect(f"Copy {folder} to PostgreSQL as {agent}") for agent, folder in (await self._checked()).items()]

    async def perform(self) -> list[Copied]:
        from bdk_cluster.copying import copy_state

        copied = []
        for agent, folder in (await self._checked()).items():
            counts = await copy_state(folder, self._url(), agent)
            copied.append(Copied(agent, *(counts[name] for name in ("sessions", "records", "items", "workspaces"))))
        return copied

    def render(self, result: list[Copied]) -> str:
        return "\n".join(
            f"Copied {each.agent}. Sessions: {each.sessions}, records: {each.records}, queued items: {each.queued}, "
            f"workspaces: {each.workspaces}."
            for each in result
        )

    def _url(self) -> str:
        url = str(self.argument("to") or STORE.get() or "").strip()
        if not url.lower().startswith(("postgresql://", "postgres://")):
            raise UsageError(f"Name a postgresql:// URL to copy to, or set {STORE.name}.")
        return url

    async def _checked(self) -> dict[str, Path]:
        from bdk_cluster.copying import check_empty, check_unused

        url, agents = self._url(), self._agents(absolute(self.argument("from")))
        for agent, folder in agents.items():
            check_unused(folder)
            await check_empty(url, agent)
        return agents

    def _agents(self, source: Path) -> dict[str, Path]:
        folders = state_folders(source)
        if slug := self.option("slug"):
            if len(folders) > 1:
                raise UsageError(f"{source} holds several agents. Drop --slug, or name one agent's folder.")
            return {slug: folders[0]}
        if folders[0].name == ".bdk":
            return {choose_project(folders[0].parent, None).slug: folders[0]}
        if folders == [source]:
            raise UsageError(f"Say whose state {source} is with --slug: the name of the agent's folder.")
        return {folder.name: folder for folder in folders}


class Backup(Command[BackedUp]):
    """Copies SQLite state and workspaces to a new folder. The agent's server may keep running.

    To restore, serve with --state-root set to that folder. For PostgreSQL, use pg_dump.
    """

    arguments = [_FROM, argument("to", "A new or empty folder.")]

    async def effects(self) -> list[Effect]:
        source, target = self._paths()
        return [Effect(f"Copy {folder} into {target}") for folder in check_backup(source, target)]

    async def perform(self) -> BackedUp:
        return BackedUp([str(folder) for folder in await asyncio.to_thread(back_up, *self._paths())])

    def render(self, result: BackedUp) -> str:
        return "\n".join(f"Backed up to {folder}" for folder in result.folders)

    def _paths(self) -> tuple[Path, Path]:
        if any("://" in self.argument(name) for name in ("from", "to")):
            raise UsageError("This copies one folder to another. Back PostgreSQL up with pg_dump.")
        return absolute(self.argument("from")), absolute(self.argument("to"))
