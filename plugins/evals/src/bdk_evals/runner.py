"""Runs cases, a limited number at a time."""

import asyncio
import traceback
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from attrs import evolve

from bdk.errors import BdkError, describe
from bdk.events import Event
from bdk.text import encodable
from bdk_evals.cases import DEFAULT_TIMEOUT_MS, Config
from bdk_evals.hiding import hidden_result
from bdk_evals.plain_asserts import BrokenAssertError, on_held
from bdk_evals.recordings import ReplayMissError
from bdk_evals.results import CaseResult, ErrorCode, Metrics, RunResult, combine, verdict_of
from bdk_evals.suite import Case
from bdk_evals.trial import SkippedError, Stage, Trial

Traces = dict[str, list[Event]]
"""The events of each run of a case, by the run's id."""
Problem = tuple[ErrorCode, str]


async def run_cases(
    stage: Stage,
    config: Config,
    cases: Sequence[Case],
    on_result: Callable[[Case, CaseResult, Traces], Awaitable[None]],
) -> None:
    stage.redactor.learn_environment(stage.host.project.agent.hosting.secret_names)
    work = ((case, number) for case in cases for number in range(1, case.info.repeats + 1))
    finished: dict[str, dict[int, tuple[RunResult, list[Event]]]] = defaultdict(dict)

    async def worker() -> None:
        for case, number in work:
            timeout_ms = case.definition.timeout_ms or stage.selection.timeout_ms or config.timeout_ms
            outcome = await _run_once(stage, case, number, timeout_ms or DEFAULT_TIMEOUT_MS)
            finished[case.info.id][number] = outcome
            if len(finished[case.info.id]) == case.info.repeats:
                runs = [each for _, each in sorted(finished.pop(case.info.id).items())]
                result = combine(case.info.id, [run for run, _ in runs], case.definition.pass_rate)
                result = evolve(result, tags=case.info.tags, metadata=case.definition.metadata)
                await on_result(case, result, {run.id: events for run, events in runs})

    workers = [asyncio.create_task(worker()) for _ in range(config.max_concurrency)]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
        stage.close()


async def _run_once(stage: Stage, case: Case, number: int, timeout_ms: int) -> tuple[RunResult, list[Event]]:
    run_id = f"{case.info.id}/{number}" if case.info.repeats > 1 else case.info.id
    clock = asyncio.get_running_loop().time
    started, timeout = clock(), asyncio.timeout(timeout_ms / 1000)
    t = Trial(stage, case, run_id, number, timeout)
    on_held.set(lambda source: t.record(source, 1))
    problem: Problem | None = None
    skip_reason = None
    try:
        async with timeout:
            await _play(t, case)
    except SkippedError as skipped:
        skip_reason = str(skipped)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
            raise
        timed_out: Problem = ("timeout", f"The case took more than {timeout_ms} ms.")
        problem = timed_out if timeout.expired() else _explain(error, stage.host.project.root)
    finally:
        await t.close()
    if t.taped and t.recording and t.recording.miss:
        problem = ("replay_miss", t.recording.miss)
    elif t.taped and t.recording and stage.record and not (problem or skip_reason) and not t.recording.save():
        problem = ("turn_failed", "The model left a request unanswered, so nothing was recorded. " + _turn_errors(t))
    problem = problem or _hidden_problem(t, is_skipped=skip_reason is not None)
    assertions = [each.result() for each in t.assertions]
    verdict = "failed" if problem else verdict_of(assertions)
    trajectory = t.trajectory
    result = RunResult(
        id=run_id,
        verdict="skipped" if skip_reason is not None and verdict != "failed" else verdict,
        assertions=assertions,
        error=problem[1] if problem else None,
        error_code=problem[0] if problem else None,
        skip_reason=skip_reason,
        session_id=t.session_id,
        source=t.source,
        inputs=[turn.user_text for turn in trajectory.turns],
        final_text=t.reply,
        tool_calls=t.tool_calls,
        metrics=Metrics(
            tool_call_count=trajectory.tool_call_count,
            usage=trajectory.usage,
            cost_usd=trajectory.cost.total_usd,
            judge_cost_usd=t.judge_cost.total_usd,
        ),
        logs=t.logs,
        duration_ms=round((clock() - started - t.untimed_seconds) * 1000),
    )
    return hidden_result(result, lambda text: encodable(stage.redactor.text(text))), t.events


async def _play(t: Trial, case: Case) -> None:
    if case.definition.skip is not None:
        t.skip(case.definition.skip)
    try:
        await case.definition.body(*([t] if case.row is None else [t, case.row]))
    except AssertionError as error:
        t.record(error.source if isinstance(error, BrokenAssertError) else "assert", 0, str(error))
    t.refuse_unawaited()
    await t.refuse_unknown_calls()
    await asyncio.gather(*t.judge.tasks)


def _explain(error: BaseException, root: Path) -> Problem:
    if isinstance(error, ReplayMissError):
        return "replay_miss", error.message
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(root / "evals")
    ]
    place = f"{Path(own[-1].filename).relative_to(root)}:{own[-1].lineno}: " if own else ""
    return "exception", describe(error) if isinstance(error, BdkError) else place + describe(error)


def _turn_errors(t: Trial) -> str:
    return " ".join(turn.error for turn in t.trajectory.turns if turn.error) or t.judge.error or ""


def _hidden_problem(t: Trial, *, is_skipped: bool) -> Problem | None:
    """Why a case may not pass, although none of its assertions says so."""
    if t.judge.error:
        return "judge_error", t.judge.error
    if is_skipped:
        return None
    for number, turn in enumerate(t.turns, 1):
        errors = [each.error for each in turn.trajectory.turns if each.status == "error"]
        ends = [event.index for event in turn.events if event.type == "turn.failed"]
        if errors and max(t.checked_through, turn.checked_through) < ends[-1]:
            return "turn_failed", f"Turn {number} failed: {errors[0]}"
    if not t.assertions:
        return "no_assertions", "The case asserts nothing. Add an assertion, such as t.succeeded()."
    return None
