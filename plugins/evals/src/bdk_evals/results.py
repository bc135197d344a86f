"""What a run of evals is asked for, and what it finds. Every report and the exit status are views of these."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from attrs import Factory, asdict, evolve, frozen

from bdk.trajectory import CallSummary
from bdk.usage import Cost, Usage

Verdict = Literal["passed", "failed", "scored", "skipped"]
Severity = Literal["gate", "soft"]
ErrorCode = Literal["exception", "timeout", "turn_failed", "no_assertions", "replay_miss", "judge_error"]

MAX_CONCURRENCY = 200
MAX_TIMEOUT_MS = 86_400_000

_UNMEASURED = ("replay_miss", "judge_error")
"""Such a run says nothing about the agent, so no pass rate excuses it."""


@frozen(kw_only=True)
class Selection:
    ids: list[str] = Factory(list)
    tags: list[str] = Factory(list)
    strict: bool = False
    timeout_ms: int | None = None
    live: bool = False
    replay: bool = False


@frozen(kw_only=True)
class CaseInfo:
    id: str
    description: str
    tags: list[str]
    file: str
    repeats: int


@frozen(kw_only=True)
class AssertionResult:
    name: str
    passed: bool
    severity: Severity = "gate"
    score: float
    threshold: float | None = 1.0
    message: str = ""
    """What really happened."""


@frozen(kw_only=True)
class Metrics:
    tool_call_count: int = 0
    usage: Usage = Usage()
    cost_usd: float | None = 0.0
    judge_cost_usd: float | None = 0.0

    def __add__(self, other: "Metrics") -> "Metrics":
        return Metrics(
            tool_call_count=self.tool_call_count + other.tool_call_count,
            usage=self.usage + other.usage,
            cost_usd=(Cost(self.cost_usd) + Cost(other.cost_usd)).total_usd,
            judge_cost_usd=(Cost(self.judge_cost_usd) + Cost(other.judge_cost_usd)).total_usd,
        )


@frozen(kw_only=True)
class RunResult:
    """One run of a case."""

    id: str
    verdict: Verdict
    assertions: list[AssertionResult] = Factory(list)
    error: str | None = None
    error_code: ErrorCode | None = None
    skip_reason: str | None = None
    session_id: str | None = None
    source: Literal["model", "script", "recording"] = "model"
    inputs: list[str] = Factory(list)
    final_text: str = ""
    tool_calls: list[CallSummary] = Factory(list)
    metrics: Metrics = Metrics()
    logs: list[str] = Factory(list)
    duration_ms: int = 0


@frozen(kw_only=True)
class CaseResult(RunResult):
    """A repeated case lists its `runs`, sums their metrics, and otherwise shows the worst of them."""

    tags: list[str] = Factory(list)
    metadata: dict[str, Any] = Factory(dict)
    pass_rate: float | None = None
    runs: list[RunResult] = Factory(list)

    @property
    def score(self) -> float | None:
        scores = [assertion.score for run in self.runs or [self] for assertion in run.assertions]
        return sum(scores) / len(scores) if scores else None


def fails(verdict: Verdict, *, strict: bool) -> bool:
    return verdict == "failed" or (strict and verdict == "scored")


def verdict_of(assertions: Sequence[AssertionResult]) -> Verdict:
    missed = {assertion.severity for assertion in assertions if not assertion.passed}
    if "gate" in missed:
        return "failed"
    return "scored" if missed or all(assertion.threshold is None for assertion in assertions) else "passed"


def combine(case_id: str, runs: Sequence[RunResult], needed_rate: float) -> CaseResult:
    counted = [run for run in runs if run.verdict != "skipped"] or runs
    worst = min(
        counted, key=lambda run: (run.error_code not in _UNMEASURED, run.verdict != "failed", run.verdict != "scored")
    )
    shown = CaseResult(**asdict(evolve(worst, id=case_id), recurse=False))
    if len(runs) == 1 or worst.verdict == "skipped":
        return shown
    verdicts = Counter(run.verdict for run in counted)
    rate = verdicts["passed"] / len(counted)
    verdict: Verdict = "passed" if rate >= needed_rate else "scored"
    if (len(counted) - verdicts["failed"]) / len(counted) < needed_rate or worst.error_code in _UNMEASURED:
        verdict = "failed"
    if verdict == "passed":
        shown = combine(case_id, [next(run for run in counted if run.verdict == "passed")], 1)
    return evolve(
        shown,
        verdict=verdict,
        pass_rate=rate,
        runs=list(runs),
        metrics=sum((run.metrics for run in runs), Metrics()),
        duration_ms=sum(run.duration_ms for run in runs),
    )


@frozen(kw_only=True)
class Change:
    id: str
    before: str
    after: str


@frozen(kw_only=True)
class Comparison:
    """The costs are of the cases that both runs have."""

    better: list[Change]
    worse: list[Change]
    added: list[str]
    not_run: list[str]
    cost_usd_before: float | None
    cost_usd_after: float | None


@frozen(kw_only=True)
class Report:
    ok: bool
    passed: int
    failed: int
    scored: int
    skipped: int
    strict: bool
    results: list[CaseResult]
    metrics: Metrics = Metrics()
    duration_ms: int = 0
    eval_id: str | None = None
    artifacts: str | None = None
    baseline: Comparison | None = None

    @classmethod
    def of(cls, results: Sequence[CaseResult], *, strict: bool, duration_ms: int) -> "Report":
        counts = Counter(result.verdict for result in results)
        return cls(
            ok=not any(fails(verdict, strict=strict) for verdict in counts),
            passed=counts["passed"],
            failed=counts["failed"],
            scored=counts["scored"],
            skipped=counts["skipped"],
            strict=strict,
            results=sorted(results, key=lambda result: result.id),
            metrics=sum((result.metrics for result in results), Metrics()),
            duration_ms=duration_ms,
        )


@frozen(kw_only=True)
class Batch:
    """A run in a server. `failed` as a status means that it could not go on; `ok`, that it completed and passed."""

    eval_id: str
    status: Literal["running", "completed", "cancelled", "failed"] = "running"
    ok: bool = False
    selection: Selection
    total: int
    done: int = 0
    passed: int = 0
    failed: int = 0
    scored: int = 0
    skipped: int = 0
    created_at: str
    finished_at: str | None = None
    error: str | None = None
