import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, cast

from attrs import evolve, frozen
from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.options import LISTING, flag_option, value_option
from bdk.cli.targets import TargetCommand
from bdk.clock import timestamp
from bdk.errors import UsageError
from bdk.text import shorten, table
from bdk.wire import to_json
from bdk_evals.reports.baseline import compare, read_baseline
from bdk_evals.reports.files import Artifacts, readable_json, write_file
from bdk_evals.reports.text import headline, summary
from bdk_evals.results import MAX_CONCURRENCY, MAX_TIMEOUT_MS, CaseInfo, CaseResult, Report, Selection

if TYPE_CHECKING:
    from bdk_evals.runner import Traces
    from bdk_evals.suite import Case, Suite
    from bdk_runtime.host import AgentHost
    from bdk_runtime.target import LocalTarget

OUT = value_option("out", "Also write the result as JSON to this file.")

_LOCAL_ONLY = ("max-concurrency", "artifacts", "no-artifacts", "skip-report")
_REPORTS = ("out", "junit", "baseline")
_RUN_ONLY = (*_LOCAL_ONLY, *_REPORTS, "strict", "timeout-ms", "no-wait", "record", "replay", "live")


@frozen(kw_only=True)
class Accepted:
    ok: bool = True
    eval_id: str
    total: int


Outcome = Report | Accepted | list[CaseInfo]


class RunEvals(TargetCommand[Outcome]):
    """Runs the cases in evals/**/*.eval.py. Exits 1 if one fails, and 2 if none matches.

    With --url or --prod the server runs its own cases, as a batch.
    """

    arguments = [argument("ids", "Cases, or prefixes such as a file's id. Default: all.", optional=True, multiple=True)]
    options = [
        flag_option("list", "List the matching cases, and run nothing."),
        *LISTING,
        value_option("tag", "Select the cases with this tag.", multiple=True),
        flag_option("strict", "Fail on a scored case too."),
        value_option("timeout-ms", "The time limit of each case that sets none. Default: the config's, or 180000."),
        value_option("max-concurrency", "How many cases run at once, from 1 to 200. Default: the config's, or 8."),
        flag_option("record", "Save the model's replies in evals/recordings."),
        flag_option("replay", "Answer from the recordings, with no model and no key."),
        flag_option("live", "Ask the model even in cases that have a script or their own recording."),
        value_option("baseline", "Compare with the --out file of an earlier run."),
        value_option("junit", "Write JUnit XML to this file."),
        OUT,
        value_option("artifacts", "Write each case's trace under this folder. Default: .bdk/evals/<time>."),
        flag_option("no-artifacts", "Write no artifacts."),
        flag_option("skip-report", "Call none of the project's own reporters."),
        flag_option("no-stream", "Hide live progress on stderr."),
        flag_option("no-wait", "Return once the server has accepted the batch."),
    ]
    default_limit = None

    async def perform(self) -> Outcome:
        selection = self._selection()
        if self.option("list"):
            self._warn_unused(_RUN_ONLY, "with --list")
            return self.listed(await self._list(selection))
        baseline = self.path_option("baseline")
        self._baseline = read_baseline(baseline) if baseline else None
        if self.target_name != "ephemeral":
            return await self._run_remotely(selection)
        async with self.target() as target:
            return await self._run(cast("LocalTarget", target).host, selection)

    async def effects(self) -> list[Effect]:
        selection = self._selection()
        if self.option("list"):
            return []
        if not (cases := await self._list(selection)):
            return [Effect("Run the evals", "would-fail", "No case matches.")]
        verb = "Run and record" if self.option("record") else "Run"
        files = [Effect(f"Write {file}") for name in ("out", "junit", "artifacts") if (file := self.path_option(name))]
        return [*(Effect(f"{verb} {case.id}") for case in cases), *files]

    def render(self, result: Outcome) -> str:
        if isinstance(result, list):
            rows = ((case.id, ", ".join(case.tags), shorten(case.description, 80)) for case in result)
            return table(rows) or "No case matches."
        return summary(result) if isinstance(result, Report) else f"Eval ID: {result.eval_id}"

    def exit_code(self, result: Outcome) -> int:
        return int(isinstance(result, Report) and not result.ok)

    def _selection(self) -> Selection:
        self.exclusive("artifacts", "no-artifacts")
        self.exclusive("record", "replay")
        if self.given & {"limit", "all"} and not self.option("list"):
            raise UsageError("--limit and --all go with --list. To run fewer cases, name them or pass --tag.")
        self._concurrency = self.int_option("max-concurrency", maximum=MAX_CONCURRENCY)
        if self.target_name == "ephemeral" and self.option("no-wait"):
            raise UsageError("--no-wait needs a running agent. Pass --url or --prod.")
        if self.target_name != "ephemeral" and self.option("record"):
            raise UsageError("--record writes into the project, so it cannot be used with a running agent.")
        for name in ("out", "junit"):
            if (file := self.path_option(name)) and file.is_dir():
                raise UsageError(f"--{name} takes a file, and {file} is a folder.")
            if file and (obstacle := next((each for each in file.parents if each.is_file()), None)):
                raise UsageError(f"--{name} cannot write {file}: {obstacle} is a file.")
        return Selection(
            ids=self.argument("ids") or [],
            tags=self.option("tag"),
            strict=self.option("strict"),
            timeout_ms=self.int_option("timeout-ms", maximum=MAX_TIMEOUT_MS),
            live=self.option("live"),
            replay=self.option("replay"),
        )

    def _warn_unused(self, names: Sequence[str], when: str) -> None:
        for name in sorted(self.given.intersection(names)):
            self.console.warn(f"--{name} has no effect {when}.")

    async def _list(self, selection: Selection) -> list[CaseInfo]:
        async with self.target() as target:
            if self.target_name == "ephemeral":
                return [case.info for case in _suite(cast("LocalTarget", target).host).matching(selection)]
            from bdk_evals.remote import RemoteEvals

            return await RemoteEvals(target).cases(selection)

    def _progress(self, total: int) -> Callable[[CaseResult], None]:
        numbers = count(1)

        def show(result: CaseResult) -> None:
            if not self.option("no-stream"):
                self.console.note(f"[{next(numbers):{len(str(total))}}/{total}] {headline(result)}")

        return show

    def _log(self, run_id: str, line: str) -> None:
        if self.console.verbose and not self.option("no-stream"):
            self.console.note(f"{run_id}: {shorten(line, 400)}")

    async def _run(self, host: "AgentHost", selection: Selection) -> Report:
        from bdk_evals.hiding import hidden_trace
        from bdk_evals.reports.custom import notify
        from bdk_evals.runner import run_cases
        from bdk_evals.trial import Stage

        suite = _suite(host)
        cases = suite.to_run(selection)
        config = evolve(suite.config, max_concurrency=self._concurrency or suite.config.max_concurrency)
        artifacts = None if self.option("no-artifacts") else Artifacts(self._artifact_folder(host))
        stage = Stage(host, selection, config.judge, self.option("record"), self._log)
        results: list[CaseResult] = []
        show, started = self._progress(len(cases)), time.monotonic()

        async def tell(method: str, value: object, about: Sequence["Case"]) -> None:
            if not self.option("skip-report"):
                own = (reporter for case in about for reporter in case.definition.reporters)
                await notify([*config.reporters, *own], method, value, self.console.warn)

        async def keep(case: "Case", result: CaseResult, traces: "Traces") -> None:
            results.append(result)
            show(result)
            if artifacts:
                artifacts.add(result, {run: hidden_trace(each, stage.redactor.text) for run, each in traces.items()})
            await tell("on_eval_complete", result, [case])

        await tell("on_run_start", [case.info for case in cases], cases)
        await run_cases(stage, config, cases, keep)
        report = Report.of(results, strict=selection.strict, duration_ms=round((time.monotonic() - started) * 1000))
        report = self._publish(evolve(report, artifacts=str(artifacts.folder) if artifacts else None))
        await tell("on_run_complete", report, cases)
        return report

    def _artifact_folder(self, host: "AgentHost") -> Path:
        return self.path_option("artifacts") or host.state_dir / "evals" / timestamp().replace(":", "-")

    async def _run_remotely(self, selection: Selection) -> Report | Accepted:
        from bdk_evals.remote import RemoteEvals

        self._warn_unused(_LOCAL_ONLY, "on a running agent")

        def on_result(result: CaseResult) -> None:
            for line in [*result.logs, f"reply: {result.final_text}"]:
                self._log(result.id, line)
            show(result)

        async with self.target() as target:
            remote = RemoteEvals(target)
            batch = await remote.begin(selection)
            if self.option("no-wait"):
                self._warn_unused(_REPORTS, "with --no-wait")
                return Accepted(eval_id=batch.eval_id, total=batch.total)
            self.console.note(f"Eval ID: {batch.eval_id}")
            show = self._progress(batch.total)
            batch, report = await remote.read(batch.eval_id, wait=True, on_result=on_result)
        if batch.status != "completed":
            # As a failed case, so that no report of part of a batch looks like a pass.
            cause = f"The batch ended as {batch.status} after {batch.done} of {batch.total} cases. {batch.error or ''}"
            cut_off = CaseResult(id=batch.eval_id, verdict="failed", error=cause.strip(), error_code="exception")
            report = evolve(report, failed=report.failed + 1, results=[*report.results, cut_off])
        return self._publish(report)

    def _publish(self, report: Report) -> Report:
        if self._baseline is not None:
            report = evolve(report, baseline=compare(self._baseline, report.results))
        copies = [Path(report.artifacts, "summary.json") if report.artifacts else None, self.path_option("out")]
        for file in filter(None, copies):
            write_file(file, readable_json(to_json(report)))
        if xml_file := self.path_option("junit"):
            from bdk_evals.reports.junit import junit

            write_file(xml_file, junit(report))
        return report


def _suite(host: "AgentHost") -> "Suite":
    from bdk_evals.suite import load_suite

    return load_suite(host.project)
