from attrs import asdict, frozen
from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.options import LISTING
from bdk.cli.targets import TargetCommand
from bdk.errors import UsageError
from bdk.text import table
from bdk.wire import to_json
from bdk_evals.commands.run import OUT
from bdk_evals.remote import RemoteEvals
from bdk_evals.reports.files import readable_json, write_file
from bdk_evals.reports.text import summary
from bdk_evals.results import Batch, Report

STILL_RUNNING = 3


@frozen(kw_only=True)
class BatchReport(Report):
    status: str
    total: int
    done: int
    error: str | None


class ShowBatch(TargetCommand[BatchReport | list[Batch]]):
    """With an id, exits 3 while the batch runs, and 1 if it failed or was cancelled."""

    arguments = [argument("eval-id", "The batch. Default: list recent ones.", optional=True)]
    options = [OUT, *LISTING]
    refused_targets = ("ephemeral",)

    async def perform(self) -> BatchReport | list[Batch]:
        eval_id, out = self.argument("eval-id"), self.path_option("out")
        if out and eval_id is None:
            raise UsageError("--out needs an Eval ID.")
        if eval_id is not None and self.given & {"limit", "all"}:
            raise UsageError("--limit and --all are for the list of batches. Leave out the Eval ID.")
        async with self.target() as target:
            if eval_id is None:
                return self.listed(await RemoteEvals(target).recent())
            batch, report = await RemoteEvals(target).read(eval_id)
        progress = {name: getattr(batch, name) for name in ("status", "total", "done", "error")}
        result = BatchReport(**asdict(report, recurse=False), **progress)
        if out:
            write_file(out, readable_json(to_json(result)))
        return result

    def render(self, result: BatchReport | list[Batch]) -> str:
        if isinstance(result, list):
            rows = [(b.eval_id, b.status, f"{b.done}/{b.total}", b.passed, b.failed, b.created_at) for b in result]
            return (
                table([("EVAL ID", "STATUS", "DONE", "PASSED", "FAILED", "STARTED"), *rows]) if rows else "No batches."
            )
        heading = f"{result.eval_id} is {result.status}: {result.done} of {result.total} cases. {result.error or ''}"
        return f"{heading.strip()}\n{summary(result)}"

    def exit_code(self, result: BatchReport | list[Batch]) -> int:
        if isinstance(result, list):
            return 0
        return STILL_RUNNING if result.status == "running" else int(not result.ok)


class CancelBatch(TargetCommand[Batch]):
    """Stops the batch's cases. The results so far stay."""

    arguments = [argument("eval-id", "The batch.")]
    refused_targets = ("ephemeral",)

    async def perform(self) -> Batch:
        async with self.target() as target:
            return await RemoteEvals(target).cancel(self.argument("eval-id"))

    async def effects(self) -> list[Effect]:
        async with self.target() as target:
            batch, _ = await RemoteEvals(target).read(self.argument("eval-id"))
        if batch.status == "running":
            return [Effect(f"Cancel {batch.eval_id}")]
        verdict = "no-op" if batch.status == "cancelled" else "would-fail"
        return [Effect(f"Cancel {batch.eval_id}", verdict, f"It is {batch.status}.")]  # type: ignore[arg-type]

    def render(self, result: Batch) -> str:
        return f"Cancelled {result.eval_id} after {result.done} of {result.total} cases."
