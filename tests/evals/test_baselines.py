import json

from hypothesis import given

from bdk.errors import UsageError
from bdk.wire import to_json
from bdk_evals.reports.baseline import compare, read_baseline
from bdk_evals.results import AssertionResult, CaseResult
from tests.faults.test_parsers import damaged

RESULT = CaseResult(id="a", verdict="passed", pass_rate=1, assertions=[AssertionResult(name="x", passed=True, score=1)])


@given(damaged({"results": [to_json(RESULT)]}))
def test_a_damaged_baseline_is_compared_or_refused_before_the_run(tmp_path, document):
    (file := tmp_path / "out.json").write_text(json.dumps(document))
    try:
        earlier = read_baseline(file)
    except UsageError as error:
        outcome = "not a report" in error.message
    else:
        comparison = compare(earlier, [CaseResult(id="a", verdict="failed")])
        outcome = comparison.worse or comparison.added
    assert outcome
