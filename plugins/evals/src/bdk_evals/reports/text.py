"""Results for people."""

from collections.abc import Iterator

from bdk.text import shorten
from bdk.usage import Cost
from bdk_evals.results import CaseResult, Comparison, Report


def headline(result: CaseResult) -> str:
    notes = [f"{result.duration_ms} ms"]
    if result.pass_rate is not None:
        notes.append(f"{result.pass_rate:.0%} of {len(result.runs)} runs passed")
    if result.source != "model":
        notes.append(f"from a {result.source}")
    return f"{result.verdict:7} {result.id} ({result.skip_reason if result.verdict == 'skipped' else ', '.join(notes)})"


def reasons(result: CaseResult) -> Iterator[str]:
    """Why the case did not pass."""
    if result.error:
        yield result.error
    if result.error_code == "replay_miss":
        return
    for each in result.assertions:
        if not each.passed or (each.threshold is None and result.verdict == "scored"):
            is_yes_or_no = each.threshold == 1 and each.score == 0
            bar = "" if each.threshold is None else f", below {each.threshold:g}"
            score = "" if is_yes_or_no else f" scored {each.score:.2f}{bar}"
            yield f"{each.name}{score}{': ' * bool(each.message)}{each.message}"


def details(result: CaseResult) -> Iterator[str]:
    yield from reasons(result)
    if result.final_text:
        yield f"Reply: {shorten(result.final_text, 400)}"
    if result.session_id:
        yield f"Session: {result.session_id}"


def summary(report: Report) -> str:
    lines = []
    for result in report.results:
        if result.verdict in ("failed", "scored"):
            lines += [headline(result), *("  " + line.replace("\n", "\n    ") for line in details(result)), ""]
    if report.baseline:
        lines += [*_comparison(report.baseline), ""]
    counts = f"{report.passed} passed, {report.failed} failed, {report.scored} scored, {report.skipped} skipped"
    lines.append(f"{counts} in {report.duration_ms / 1000:.1f} s. {_spending(report)}")
    if report.artifacts:
        lines.append(f"Artifacts: {report.artifacts}")
    return "\n".join(lines)


def _spending(report: Report) -> str:
    metrics = report.metrics
    judges = "" if metrics.judge_cost_usd == 0 else f", judges {Cost(metrics.judge_cost_usd)}"
    if unpaid := sum(result.source != "model" for result in report.results):
        note = f"{unpaid} of {len(report.results)} ran on a script or a recording, not on the model."
        if unpaid == len(report.results):
            return note
        judges += f". {note[:-1]}"
    return f"{metrics.usage.total_tokens:,} tokens, {Cost(metrics.cost_usd)}{judges}."


def _comparison(baseline: Comparison) -> Iterator[str]:
    yield (
        f"Against the baseline: {len(baseline.better)} better, {len(baseline.worse)} worse, {len(baseline.added)} new, "
        f"{len(baseline.not_run)} not run. Cost {Cost(baseline.cost_usd_before)} -> {Cost(baseline.cost_usd_after)}."
    )
    for word, changes in (("worse", baseline.worse), ("better", baseline.better)):
        yield from (f"  {word:6} {change.id}: {change.before} -> {change.after}" for change in changes)
