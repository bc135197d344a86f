"""What got better or worse since an earlier run."""

import json
from collections.abc import Sequence
from pathlib import Path

from bdk.errors import InvalidError, UsageError
from bdk.wire import from_json
from bdk_evals.results import CaseResult, Change, Comparison, Metrics

_RANKS = {"failed": 0, "scored": 1, "passed": 2}


def read_baseline(file: Path) -> list[CaseResult]:
    try:
        data = json.loads(file.read_bytes())
        return from_json(data["results"], list[CaseResult])
    except OSError as error:
        raise UsageError(f"Cannot read the baseline {file}: {error.strerror}.") from None
    except (ValueError, InvalidError, KeyError, TypeError, RecursionError):
        raise UsageError(f"{file} is not a report of evals. Make one with bdk eval --out.") from None


def _standing(result: CaseResult) -> tuple[int, float, float]:
    rate = result.verdict == "passed" if result.pass_rate is None else result.pass_rate
    return _RANKS[result.verdict], round(rate, 2), round(result.score or 0, 2)


def _described(result: CaseResult) -> str:
    rate = "" if result.pass_rate is None else f", pass rate {result.pass_rate:.0%}"
    return f"{result.verdict} (score {result.score or 0:.2f}{rate})"


def compare(earlier: Sequence[CaseResult], later: Sequence[CaseResult]) -> Comparison:
    old, new = ({each.id: each for each in results if each.verdict != "skipped"} for results in (earlier, later))
    pairs = [(old[case_id], result) for case_id, result in new.items() if case_id in old]

    def change(before: CaseResult, after: CaseResult) -> Change:
        return Change(id=after.id, before=_described(before), after=_described(after))

    return Comparison(
        better=[change(before, after) for before, after in pairs if _standing(after) > _standing(before)],
        worse=[change(before, after) for before, after in pairs if _standing(after) < _standing(before)],
        added=sorted(new.keys() - old.keys()),
        not_run=sorted(old.keys() - new.keys()),
        cost_usd_before=sum((before.metrics for before, _ in pairs), Metrics()).cost_usd,
        cost_usd_after=sum((after.metrics for _, after in pairs), Metrics()).cost_usd,
    )
