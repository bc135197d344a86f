"""A server's batches, as a command reaches them."""

import asyncio
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from attrs import evolve

from bdk.errors import BdkError, UnsupportedError, UsageError
from bdk.target import Target
from bdk.wire import from_json, to_json
from bdk_client import Client
from bdk_evals.results import Batch, CaseInfo, CaseResult, Report, Selection

POLL_SECONDS = 0.25


class RemoteEvals:
    def __init__(self, target: Target) -> None:
        if not isinstance(target, Client):
            raise UnsupportedError("This target cannot run evals.")
        self._client = target

    async def cases(self, selection: Selection) -> list[CaseInfo]:
        params = {"id": selection.ids, "tag": selection.tags}
        return from_json((await self._request("GET", "", params=params))["evals"], list[CaseInfo])

    async def begin(self, selection: Selection) -> Batch:
        return from_json((await self._request("POST", "/runs", json=to_json(selection)))["run"], Batch)

    async def recent(self) -> list[Batch]:
        return from_json((await self._request("GET", "/runs"))["runs"], list[Batch])

    async def cancel(self, eval_id: str) -> Batch:
        return from_json((await self._request("POST", f"{_path(eval_id)}/cancel", repeatable=True))["run"], Batch)

    async def read(
        self, eval_id: str, *, wait: bool = False, on_result: Callable[[CaseResult], None] | None = None
    ) -> tuple[Batch, Report]:
        results: list[CaseResult] = []
        while True:
            page = await self._request("GET", _path(eval_id), params={"after": len(results)})
            batch = from_json(page["run"], Batch)
            for result in from_json(page["results"], list[CaseResult]):
                results.append(result)
                if on_result:
                    on_result(result)
            if len(results) >= batch.done:
                if batch.status != "running" or not wait:
                    break
                await asyncio.sleep(POLL_SECONDS)
        end = datetime.fromisoformat(batch.finished_at) if batch.finished_at else datetime.now(UTC)
        elapsed = (end - datetime.fromisoformat(batch.created_at)).total_seconds()
        report = Report.of(results, strict=batch.selection.strict, duration_ms=round(elapsed * 1000))
        return batch, evolve(report, ok=batch.ok, eval_id=batch.eval_id)

    async def _request(self, method: str, path: str, **details: Any) -> Any:
        try:
            return await self._client.request(method, f"/v1/dev/evals{path}", **details)
        except BdkError as error:
            if error.code == "no_cases":
                raise UsageError(error.message, code=error.code) from None
            raise


def _path(eval_id: str) -> str:
    if not re.fullmatch(r"[\w-]{1,100}", eval_id, re.ASCII):
        raise UsageError("That is not an Eval ID. List them with bdk eval status.")
    return f"/runs/{eval_id}"
