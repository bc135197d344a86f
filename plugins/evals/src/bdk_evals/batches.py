"""Batches of evals in a server. Results are stored as they come, so a restart runs only the cases that have none.

Every served agent has this service, so the runner is imported when a batch needs it.
"""

import asyncio
import logging
from collections import Counter
from typing import TYPE_CHECKING, Any, cast, get_args

from attrs import evolve, frozen

from bdk.clock import new_id, timestamp
from bdk.errors import BdkError, ConflictError, InvalidError, NotFoundError, OverloadedError, describe
from bdk.serving import Health, Mount
from bdk.store import ABSENT, Delete, Put, Record, StaleWriteError
from bdk.text import shorten
from bdk.threads import in_thread
from bdk.wire import from_json, to_json
from bdk_evals.results import MAX_TIMEOUT_MS, Batch, CaseResult, Selection, Verdict, fails

if TYPE_CHECKING:
    from bdk_evals.suite import Suite
    from bdk_runtime.host import AgentHost

BATCHES = "eval-batches"
RESULTS = "eval-results"
PAGE = 500
MAX_RUNNING = 10
MAX_CRASHES = 3

logger = logging.getLogger("bdk.evals")


@frozen(kw_only=True)
class _Stored:
    batch: Batch
    holder: str | None
    """The process that runs it. One that stops in order lets go."""
    crashes: int = 0


class Batches:
    def __init__(self, mount: Mount) -> None:
        self._host = cast("AgentHost", mount.host)
        self._store = mount.host.store
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._loading = asyncio.Lock()
        self._is_draining = False

    async def start(self) -> None:
        self._is_draining = False
        await self.recent()

    async def drain(self) -> None:
        self._is_draining = True
        running = list(self._tasks)
        await asyncio.gather(*map(self._halt, running))
        for eval_id in running:
            await self._end(eval_id)

    async def health(self) -> Health:
        return Health(details={"running": len(self._tasks)})

    async def suite(self) -> "Suite":
        from bdk_evals.suite import load_suite

        async with self._loading:
            return cast("Suite", await in_thread(lambda: load_suite(self._host.project)))

    async def begin(self, selection: Selection) -> Batch:
        if selection.timeout_ms is not None and not 0 < selection.timeout_ms <= MAX_TIMEOUT_MS:
            raise InvalidError(f"timeoutMs must be from 1 to {MAX_TIMEOUT_MS}.")
        suite = await self.suite()
        batch = Batch(
            eval_id=new_id("eval"), selection=selection, total=len(suite.to_run(selection)), created_at=timestamp()
        )
        recent = await self.recent()
        if len(self._tasks) >= MAX_RUNNING:
            raise OverloadedError(f"{MAX_RUNNING} batches are running. Wait for one, or cancel it.")
        await self._save(_Stored(batch=batch, holder=self._store.process), ABSENT)
        self._launch(batch.eval_id, suite)
        for old in recent[suite.config.max_playground_runs - 1 :]:
            if old.status != "running":
                await self._forget(old)
        return batch

    async def recent(self) -> list[Batch]:
        """Newest first."""
        return [await self._adopted(record) for record in await self._store.records(BATCHES, reverse=True)]

    async def get(self, eval_id: str) -> Batch:
        return await self._adopted(await self._record(eval_id))

    async def results(self, batch: Batch, after: int) -> list[Any]:
        """One page as JSON, in the order in which the cases ended."""
        limit = min(PAGE, batch.done - after)
        if limit <= 0:
            return []
        found = await self._store.records(RESULTS, f"{batch.eval_id}/", after=_key(batch, after), limit=limit)
        return [record.value for record in found]

    async def cancel(self, eval_id: str) -> Batch:
        await self._halt(eval_id)
        batch = await self._end(eval_id, status="cancelled", finished_at=timestamp())
        if batch.status != "cancelled":
            raise ConflictError(f"The batch has already ended: it is {batch.status}.", code="eval_ended")
        return batch

    async def _record(self, eval_id: str) -> Record:
        if (record := await self._store.get(BATCHES, eval_id)) is None:
            raise NotFoundError(f"There is no batch of evals '{shorten(eval_id)}'.", code="unknown_eval")
        return record

    async def _save(self, stored: _Stored, version: int, *also: Put) -> None:
        await self._store.write(Put(BATCHES, stored.batch.eval_id, to_json(stored), expect=version), *also)

    async def _adopted(self, record: Record) -> Batch:
        """The batch, which this process takes over if nobody runs it."""
        stored = from_json(record.value, _Stored)
        if stored.batch.status != "running" or self._is_draining or record.key in self._tasks:
            return stored.batch
        if stored.holder and await self._store.is_alive(stored.holder):
            return stored.batch
        crashes = stored.crashes + bool(stored.holder)
        if crashes > MAX_CRASHES:
            return await self._end(
                record.key, status="failed", finished_at=timestamp(), error="It was cut off too often."
            )
        try:
            await self._save(evolve(stored, holder=self._store.process, crashes=crashes), record.version)
        except StaleWriteError:
            return stored.batch
        self._launch(record.key, None)
        return stored.batch

    def _launch(self, eval_id: str, suite: "Suite | None") -> None:
        self._tasks[eval_id] = asyncio.create_task(self._supervise(eval_id, suite))
        self._tasks[eval_id].add_done_callback(lambda _: self._tasks.pop(eval_id))

    async def _halt(self, eval_id: str) -> None:
        if task := self._tasks.get(eval_id):
            task.cancel()
            await asyncio.wait([task])

    async def _end(self, eval_id: str, **changes: Any) -> Batch:
        """Let go of the batch, unless it has ended."""
        while True:
            record = await self._record(eval_id)
            stored = from_json(record.value, _Stored)
            if stored.batch.status != "running":
                return stored.batch
            stored = evolve(stored, batch=evolve(stored.batch, **changes), holder=None)
            try:
                await self._save(stored, record.version)
            except StaleWriteError:
                continue
            return stored.batch

    async def _supervise(self, eval_id: str, suite: "Suite | None") -> None:
        try:
            batch = await self._run(eval_id, suite or await self.suite())
        except StaleWriteError:
            return  # Another server has cancelled it.
        except Exception as error:
            logger.error("The batch %s failed: %s", eval_id, describe(error), exc_info=not isinstance(error, BdkError))
            await self._end(eval_id, status="failed", finished_at=timestamp(), error=describe(error))
        else:
            verdicts = (each for each in get_args(Verdict) if getattr(batch, each))
            ok = not any(fails(verdict, strict=batch.selection.strict) for verdict in verdicts)
            await self._end(eval_id, status="completed", finished_at=timestamp(), ok=ok, total=batch.done)

    async def _run(self, eval_id: str, suite: "Suite") -> Batch:
        from bdk_evals.runner import run_cases
        from bdk_evals.trial import Stage

        batch = from_json((await self._record(eval_id)).value, _Stored).batch
        done = {each["id"] for after in range(0, batch.done, PAGE) for each in await self.results(batch, after)}
        unsaved: list[CaseResult] = []
        saving = asyncio.Lock()

        async def keep(case: object, result: CaseResult, traces: object) -> None:
            nonlocal batch
            unsaved.append(result)
            async with saving:  # Results that end during one write share the next.
                if results := unsaved.copy():
                    unsaved.clear()
                    batch = await self._add(eval_id, results)

        cases = [case for case in suite.to_run(batch.selection) if case.info.id not in done]
        await run_cases(Stage(self._host, batch.selection, suite.config.judge), suite.config, cases, keep)
        return batch

    async def _add(self, eval_id: str, results: list[CaseResult]) -> Batch:
        record = await self._record(eval_id)
        stored = from_json(record.value, _Stored)
        if stored.holder != self._store.process:
            raise StaleWriteError("The batch is no longer this server's.")
        batch, verdicts = stored.batch, Counter(result.verdict for result in results)
        puts = [Put(RESULTS, _key(batch, n), to_json(result)) for n, result in enumerate(results, batch.done + 1)]
        counts: dict[str, Any] = {verdict: getattr(batch, verdict) + count for verdict, count in verdicts.items()}
        batch = evolve(batch, done=batch.done + len(results), **counts)
        await self._save(evolve(stored, batch=batch, crashes=0), record.version, *puts)
        return batch

    async def _forget(self, batch: Batch) -> None:
        results = (Delete(RESULTS, _key(batch, number)) for number in range(1, batch.done + 1))
        await self._store.write(Delete(BATCHES, batch.eval_id), *results)


def _key(batch: Batch, number: int) -> str:
    return f"{batch.eval_id}/{number:09}"
