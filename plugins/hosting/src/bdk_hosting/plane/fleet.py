"""Every deployment's supervisor."""

import asyncio
import contextlib
import hmac
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from bdk.clock import new_id
from bdk.errors import ConflictError, NotFoundError
from bdk.text import shorten
from bdk_hosting.plane.records import Deployment
from bdk_hosting.plane.supervisor import Services, Supervisor

MAX_DEPLOYMENTS = 200
"""For each team."""


@contextlib.contextmanager
def socket_folder(state_root: Path) -> Iterator[Path]:
    """Outside the state folder, as a socket's path may have only about 100 bytes."""
    link = state_root / "sockets"
    if link.is_symlink():  # Left by a control plane that was killed.
        if link.readlink().name.startswith("bdk-hosting-"):
            shutil.rmtree(link.readlink(), ignore_errors=True)
        link.unlink()
    with tempfile.TemporaryDirectory(prefix="bdk-hosting-") as folder:
        link.symlink_to(folder)
        yield Path(folder)
    link.unlink()


def start_slots() -> asyncio.Semaphore:
    """So that a restart with many deployments does not make each miss its deadline."""
    return asyncio.Semaphore(max(4, os.cpu_count() or 1))


class Fleet:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._supervisors: dict[tuple[str, str], Supervisor] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        for record in self._services.records.deployments():
            self._supervise(record)
        try:
            yield
        finally:
            for supervisor in self._supervisors.values():
                supervisor.close()
            await asyncio.gather(*self._tasks)

    def of_team(self, team: str) -> list[Supervisor]:
        return [each for (owner, _), each in sorted(self._supervisors.items()) if owner == team]

    def get(self, team: str, slug: str) -> Supervisor | None:
        return self._supervisors.get((team, slug))

    def find(self, team: str, slug: str) -> Supervisor:
        if found := self.get(team, slug):
            return found
        message = f"The team {team} has no deployment '{shorten(slug, 70)}'. bdk deployments lists them."
        raise NotFoundError(message, code="unknown_deployment")

    def changeable(self, team: str, slug: str, *, create: bool = False) -> Supervisor:
        if create and not self.get(team, slug):
            if len(self.of_team(team)) >= MAX_DEPLOYMENTS:
                raise ConflictError(f"A team may have {MAX_DEPLOYMENTS} deployments. Delete one first.")
            record = Deployment(id=new_id("dep"), team=team, slug=slug, application=slug, component=slug)
            self._services.records.save(record)
            self._supervise(record)
        if (found := self.find(team, slug)).record.desired == "deleted":
            raise ConflictError(f"The deployment {slug} is being deleted. Try again when it is gone.", code="deleting")
        return found

    def by_own_key(self, key: str) -> Supervisor | None:
        for supervisor in self._supervisors.values():
            if any(hmac.compare_digest(key.encode(), each.own_key.encode()) for each in supervisor.instances):
                return supervisor
        return None

    def _supervise(self, record: Deployment) -> None:
        supervisor = self._supervisors[record.team, record.slug] = Supervisor(record, self._services)

        async def run() -> None:
            await supervisor.run()
            del self._supervisors[record.team, record.slug]

        self._tasks.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._tasks.discard)
