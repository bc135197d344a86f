"""Brings one deployment to what its record asks for, and keeps it there."""

import asyncio
import contextlib
import secrets
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from bdk.backoff import Backoff
from bdk.clock import timestamp
from bdk.errors import BdkError, ConflictError, UnavailableError, describe
from bdk_hosting.plane.config import Config
from bdk_hosting.plane.database import Database
from bdk_hosting.plane.journal import Journal, log
from bdk_hosting.plane.records import Deployment, Records, Release, Rollout
from bdk_hosting.plane.team_account import TeamAccounts
from bdk_hosting.plane.vault import Vault
from bdk_hosting.running.build import Builder
from bdk_hosting.running.folders import Folders, remove
from bdk_hosting.running.instance import Instance
from bdk_hosting.running.policy import endpoints_of

KEPT_RELEASES = 10
FIRST_PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 60
RETRY_SECONDS = 5
HOLD_SECONDS = 30
"""How long a request waits for a deployment that is starting."""


@frozen(kw_only=True)
class Services:
    config: Config
    database: Database
    records: Records
    vault: Vault
    accounts: TeamAccounts
    builder: Builder
    sockets: Path
    starts: asyncio.Semaphore


class Supervisor:
    def __init__(self, record: Deployment, services: Services) -> None:
        self.record = record
        self.journal = Journal(f"{record.team}/{record.slug}", services.config.shared_env)
        self.current: Instance | None = None
        """Where the alias leads."""
        self.instances: set[Instance] = set()
        """With those that are starting or draining."""
        self._services = services
        self._records = services.records
        self._folders = Folders(services.config.state_root / "deployments" / record.id)
        self._halt, self._asked, self._down, self._up = (asyncio.Event() for _ in range(4))
        self._switching = asyncio.Lock()
        self._retiring: set[asyncio.Task[None]] = set()
        self._is_active = self._is_closing = False

    @property
    def status(self) -> str:
        if self.record.desired == "deleted":
            return "deleting"
        if self._records.pending(self.record.id):
            return "deploying"
        if self.record.desired == "stopped":
            return "stopping" if self._is_active and self._halt.is_set() else "stopped"
        if self.record.release_id:
            return "running" if self.current else "restarting"
        return "failed" if self.record.error else "pending"

    def update(self, **changes: Any) -> None:
        with self._services.database.transaction() as undo:
            undo.callback(setattr, self, "record", self.record)
            self.record = evolve(self.record, **changes, updated_at=timestamp())
            self._records.save(self.record)

    def roll_out(self, release_id: str | None) -> int:
        """A stopped deployment stays so until the rollout succeeds: its old release was stopped for a reason."""
        rollout_id = self._records.add_rollout(self.record.id, release_id)
        self._asked.set()
        return rollout_id

    def halt(self, desired: str) -> None:
        with self._services.database.transaction():
            if desired != self.record.desired:
                self.update(desired=desired)
            for rollout in self._records.pending(self.record.id):
                self._fail(rollout, f"The deployment was {desired} first.")
        self._halt.set()
        self._asked.set()

    def close(self) -> None:
        """Makes `run` stop the agent and return, leaving the record as it is."""
        self._is_closing = True
        self._halt.set()
        self._asked.set()

    async def serving(self) -> Instance:
        if not self.current and self.status in ("deploying", "restarting"):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._up.wait(), HOLD_SECONDS)
        if self.current:
            return self.current
        message = f"The deployment {self.record.slug} is not running: its status is {self.status}."
        if self.status in ("deploying", "restarting"):
            raise UnavailableError(message, code="agent_unavailable")
        raise ConflictError(f"{message} Start it with bdk deploy or bdk upgrade.", code="not_running")

    async def run(self) -> None:
        """Returns when the deployment is gone, or after `close`."""
        while not self._is_closing:
            self._halt.clear()
            self._asked.clear()
            try:
                if self.record.desired == "deleted":
                    return await self._delete()
                is_wanted = self.record.desired == "running" or self._records.pending(self.record.id)
                await (self._run_until_halted() if is_wanted else self._asked.wait())
            except Exception as error:
                await self._wait_out(error)
        return None

    async def _delete(self) -> None:
        await asyncio.to_thread(remove, self._folders.root)
        with self._services.database.transaction():
            self._services.vault.remove(self.record.id)
            self._records.delete(self.record.id)

    async def _wait_out(self, error: Exception) -> None:
        """Such as a full disk, which may pass."""
        self.journal.warn(self._explain(error))
        await asyncio.sleep(RETRY_SECONDS)

    async def _run_until_halted(self) -> None:
        self._is_active = True
        self._down.set()
        tasks = [asyncio.create_task(self._keep_alive()), asyncio.create_task(self._work())]
        try:
            await self._halt.wait()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._switch(None)
            await asyncio.gather(*self._retiring, return_exceptions=True)
            self._is_active = False

    async def _keep_alive(self) -> None:
        backoff = Backoff(FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS, at_once=True, steady=2 * MAX_PAUSE_SECONDS)
        while True:
            await self._down.wait()
            await asyncio.sleep(backoff.failed())
            async with self._switching:
                self._down.clear()
                if self.record.desired == "running" and self.record.release_id and not self.current:
                    try:
                        self._switch(await self._start(self._records.release(self.record.release_id)))
                    except Exception as error:
                        self._down.set()
                        self._note_error(f"{self._explain(error)} It is tried again within {MAX_PAUSE_SECONDS} s.")

    async def _work(self) -> None:
        while True:
            self._asked.clear()
            try:
                if pending := self._records.pending(self.record.id):
                    await self._attempt(pending[0])
                    await self._prune()
                    continue
            except Exception as error:
                await self._wait_out(error)
                continue
            await self._asked.wait()

    async def _attempt(self, rollout: Rollout) -> None:
        to_restart = self.record.release_id if self.record.desired == "running" else None
        if not (release_id := rollout.release_id or to_restart):
            return self._records.finish(rollout, None)
        release = self._records.release(release_id)
        try:
            if release.status == "building":
                release = self._records.save_release(release, commit=await self._build(release))
            async with self._switching:
                instance = await self._start(release)
                if self._halt.is_set():  # This task is about to be cancelled, and must not undo a stop or a deletion.
                    return self._retire(instance)
                try:
                    self._succeed(rollout, instance)
                except Exception:
                    self._retire(instance)
                    raise
                self._switch(instance)
        except Exception as error:
            kept = f" Release {self.current.release.version} is still serving." if self.current else ""
            reason = f"Release {release.version} failed. {self._explain(error)}"
            self._fail(rollout, reason + kept)
            self._note_error(reason)
        return None

    async def _build(self, release: Release) -> str:
        services = self._services
        login = services.vault.get("fetch", release.id) or services.accounts.git_login(self.record.team, release.repo)
        return await services.builder.build(release, login, self._folders, self.journal)

    async def _start(self, release: Release) -> Instance:
        services = self._services
        instance = Instance(services.config, release, services.sockets / secrets.token_hex(6))
        self.instances.add(instance)
        try:
            async with services.starts:
                self.journal.note(f"Starting release {release.version}.")
                given, mcp_urls = services.vault.values(self.record.id), services.accounts.mcp_urls(self.record.team)
                await instance.start(self.record, self._folders, given, mcp_urls, self.journal)
        except BaseException:
            self._retire(instance, gently=False)
            raise
        instance.process.ended.add_done_callback(lambda ended: self._on_exit(instance, ended))
        return instance

    def _switch(self, instance: Instance | None) -> None:
        former, self.current = self.current, instance
        if former:
            self._retire(former)
        if instance:
            self._up.set()
            self.journal.note(f"Release {instance.release.version} is serving.")
        else:
            self._up.clear()

    def _retire(self, instance: Instance, *, gently: bool = True) -> None:
        task = asyncio.create_task(instance.stop(gently=gently))
        self._retiring.add(task)
        task.add_done_callback(self._retiring.discard)
        task.add_done_callback(lambda _: self.instances.discard(instance))

    def _on_exit(self, instance: Instance, ended: asyncio.Task[int]) -> None:
        if instance is self.current and not ended.cancelled():
            self._switch(None)
            self._down.set()
            message = f"The agent exited with status {ended.result()}, and is started again."
            self._note_error(f"{message} {instance.process.excess or ''}".rstrip())

    def _succeed(self, rollout: Rollout, instance: Instance) -> None:
        release, needs = instance.release, instance.needs
        hosts = [*release.allow_domains, *needs.egress_domains, *(host for host, _ in endpoints_of(*needs.endpoints))]
        learned: dict[str, Any] = {"model": needs.model, "webhooks": needs.webhooks, "state_format": needs.state_format}
        with self._services.database.transaction():
            self._records.save_release(release, status="ready", egress_domains=sorted(set(hosts)), **learned)
            self._records.finish(rollout, None)
            self._services.vault.remove("fetch", release.id)
            self.update(
                desired="running",
                release_id=release.id,
                generation=self.record.generation + 1,
                state_format=needs.state_format,
                error=None,
            )

    def _fail(self, rollout: Rollout, reason: str) -> None:
        with self._services.database.transaction():
            self._records.finish(rollout, reason)
            if rollout.release_id and (release := self._records.release(rollout.release_id)).status == "building":
                self._records.save_release(release, status="failed", error=reason)
                self._services.vault.remove("fetch", release.id)

    async def _prune(self) -> None:
        """Removes the files of failed releases, and of old ones that nothing uses."""
        used = {self.record.release_id, *(rollout.release_id for rollout in self._records.pending(self.record.id))}
        used |= {instance.release.id for instance in self.instances if instance.release.status == "ready"}
        releases = self._records.releases(self.record.id)
        old = [each for each in releases if each.status == "ready"][KEPT_RELEASES:]
        doomed = [self._records.save_release(each, status="pruned") for each in old if each.id not in used]
        for release in (*doomed, *(each for each in releases if each.status in ("failed", "pruned"))):
            if (folder := self._folders.release(release.id)).exists():
                await asyncio.to_thread(remove, folder)

    def _note_error(self, message: str) -> None:
        self.journal.warn(message)
        with contextlib.suppress(Exception):  # The database may be what failed, and restarts must go on.
            self.update(error=message)

    def _explain(self, error: Exception) -> str:
        if not isinstance(error, BdkError):
            log.error("A deployment's supervisor failed unexpectedly.", exc_info=error)
        return self.journal.redacted(describe(error)).rstrip(".") + "."
