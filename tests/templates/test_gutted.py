"""Each template's own test notices when a piece of the template's logic is taken out."""

import pytest

from bdk_projects import scaffold
from bdk_projects.plugin import bdk_templates
from tests.templates import test_assistants as assistants
from tests.templates import test_pull_requests as pulls
from tests.templates import test_triage as triage

pytestmark = pytest.mark.heavy


def reviews(name, topic, status=None):
    return lambda folder: pulls.test_findings_are_posted_once_on_their_lines(folder, name, "github", topic, status)


def proposes(name, path):
    test = pulls.test_a_merge_leads_to_one_proposal_that_touches_only_the_documents
    return lambda folder: test(folder, name, "github", path)


def withdraws(folder):
    pulls.test_a_push_withdraws_the_approval_even_if_the_model_fails(folder, "github")


def triages(tracker):
    def drive(folder):
        with triage.on_tracker(folder, tracker) as rig:
            triage.test_a_new_issue_is_triaged_once(rig)

    return drive


# By template: its test, a piece of its code, what replaces that, and part of the assertion that must then fail.
CUTS = {
    "demo": (
        assistants.test_demo_refunds_once_approved_and_its_schedule_reports_that,
        ("@tool(needs_approval=True)", "@tool"),
        "list_refunds",
    ),
    "security-reviewer": (reviews("security-reviewer", "attacker", "failure"), (', "fail_at": "high"', ""), "statuses"),
    "thermo-review": (reviews("thermo-review", "did not intend"), (" and not pr.draft", ""), "draft=True"),
    "thermo-quality-review": (reviews("thermo-quality-review", "structure"), ('"pr_review", ', ""), "pr_review"),
    "agentic-owners": (withdraws, ("await forge.withdraw_approval(pr)", "pass"), "pull.approvals == []"),
    "agents-md": (proposes("agents-md", "AGENTS.md"), ('"**/AGENTS.md"', '"**"'), "expected"),
    "code-wiki": (proposes("code-wiki", "wiki/a.md"), (' or pr.head_ref.startswith("bdk/")', ""), "model.requests"),
    "security-help": (
        assistants.test_security_help_answers_from_the_policies_and_escalates_with_consent,
        ("{name}, {tokens[at + 1].content}", "{name}"),
        "Hotel networks",
    ),
    "triage-jira": (triages("jira"), ("await tracker.write(", "print("), "priority"),
    "triage-linear": (triages("linear"), ("await _call(COMMENT,", "dict("), "said"),
    "grokbot-agents": (
        assistants.test_grokbot_hands_work_over_acp_and_follows_it_up,
        ('"search", "think"]', '"search", "think", "edit"]'),
        "edited",
    ),
}


@pytest.mark.parametrize("name", [spec.name for spec in bdk_templates() if spec.name != "default"])
def test_a_gutted_template_fails_its_test(name, tmp_path, monkeypatch):
    drive, (code, replacement), assertion = CUTS[name]
    render = scaffold.render

    def gutted(*args):
        return {path: text.replace(code, replacement) for path, text in render(*args).items()}

    monkeypatch.setattr(scaffold, "render", gutted)
    with pytest.raises(AssertionError) as failure:
        drive(tmp_path)
    assert assertion in str(failure.traceback[-1].statement)
