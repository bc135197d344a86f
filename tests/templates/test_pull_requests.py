"""From a signed webhook to what the forge is sent."""

import json
import re
from contextlib import contextmanager

import pytest

from bdk.models import ModelError
from bdk.testing import call
from tests.bitbucket.cloud import CloudStandIn
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.github.standin import GitHubStandIn
from tests.gitlab.standin import GitLabStandIn
from tests.scm.standin import AGENT, STRANGER, WRITER
from tests.scm.suite import texts
from tests.templates.support import scaffolded, served

STAND_INS = {
    "github": GitHubStandIn,
    "gitlab": GitLabStandIn,
    "bitbucket": CloudStandIn,
    "bitbucket-dc": DataCenterStandIn,
}
POLICY = ".agentic-owners/policy.yml"


def heavy(*values):
    return pytest.param(*values, marks=pytest.mark.heavy)


@contextmanager
def on_forge(folder, name, kind, files=None):
    project = scaffolded(folder / "agent", name, forge=kind.split("-")[0])
    with STAND_INS[kind](folder / "forge") as forge:
        forge.main = forge.commit("main", files or {}, forge.main)
        with served(project, forge.env, forge=forge, channel=kind.split("-")[0]) as rig:
            yield rig


def finding(line, severity):
    return {"path": "app.py", "line": line, "severity": severity, "problem": f"Line {line} is off.", "fix": "Mend it."}


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "kind", "topic", "status"),
    [
        ("security-reviewer", "github", "attacker", "failure"),
        ("thermo-review", "gitlab", "did not intend", None),
        ("thermo-quality-review", "bitbucket", "structure", None),
    ],
)
def test_findings_are_posted_once_on_their_lines(tmp_path, name, kind, topic, status):
    report = call("review__report", findings=[finding(3, "low"), finding(2, "high"), finding(99, "medium")])
    with on_forge(tmp_path, name, kind) as rig:
        assert rig.reviewed(draft=True).notes == rig.model.requests == []

        pull = rig.reviewed(report, "One flaw.")
        request = rig.model.requests[0]
        assert topic in request.instructions
        assert "How to review" in request.instructions
        assert not {"pr_review", "pr_set_status", "pr_approve"} & {tool.name for tool in request.tools}
        assert json.loads(rig.result())["for_the_summary"] == ["app.py:99 is not a line of the diff"]
        assert list(rig.forge.statuses.get(pull.head, {}).values()) == ([status] if status else [])

        rig.updated(pull, report, "Still one flaw.", files={"NEWS": "Three.\n"})
        assert [note.line for note in pull.findings] == [2]
        assert texts(pull.findings) == ["**High.** Line 2 is off.\n\n**Fix:** Mend it."]
        assert texts(pull.said) == ["Still one flaw."]

        clean = rig.reviewed(call("review__report", findings=[]), "Sound.")
        assert list(rig.forge.statuses.get(clean.head, {}).values()) == (["success"] if status else [])


@pytest.mark.parametrize(
    ("name", "kind", "path"),
    [
        ("agents-md", "github", "AGENTS.md"),
        heavy("agents-md", "bitbucket", "app/AGENTS.md"),
        heavy("agents-md", "bitbucket-dc", "AGENTS.md"),
        heavy("code-wiki", "gitlab", "wiki/app/numbers.md"),
    ],
)
def test_a_merge_leads_to_one_proposal_that_touches_only_the_documents(tmp_path, name, kind, path):
    def propose(*edits):
        return call("upkeep__propose", title="Two is 22", body="See app.py.", edits=list(edits))

    edit = {"path": path, "old_text": "Two is 2.\nEnd", "new_text": "Two is 22.\nEnd"}
    with on_forge(tmp_path, name, kind, {path: "Two is 2.\r\nEnd\r\n"}) as rig:
        forge = rig.forge
        pull = rig.reviewed()
        pull.state = "merged"
        refused = [{"path": "app.py", "new_text": ""}, {"path": f"../{path}", "new_text": ""}, edit | {"old_text": "?"}]
        rig.model.add([*(propose(edit, each) for each in refused), propose(edit), propose(edit)], "Proposed.")
        rig.announce(pull, "merged")
        rig.settle()

        expected = ["may not change app.py", "may not change ../", "occurs 0 times", "Opened", "already has a proposal"]
        assert all(part in text for part, text in zip(expected, rig.results(5), strict=True)), rig.results(5)
        _, proposal = forge.pulls.values()
        assert (proposal.base, proposal.title) == ("main", "Two is 22")
        assert forge.git("diff", "--name-only", pull.head, proposal.head).decode().split() == [path]
        assert forge.content(proposal.head, path) == b"Two is 22.\r\nEnd\r\n"
        assert texts(pull.said) == ["Proposed."]

        proposal.state = "merged"
        rig.announce(proposal, "merged", WRITER)
        rig.announce(forge.open(state="merged", base="release"), "merged")
        rig.settle()
        assert len(rig.model.requests) == 2


@pytest.fixture(scope="module")
def owners(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owners")
    readme = (scaffolded(folder / "sample", "agentic-owners") / "README.md").read_text()
    policy = re.sub(r"\w+-owner", STRANGER, re.search(r"```yaml\n(.*?)```", readme, re.DOTALL)[1])
    files = {
        POLICY: "\ufeff" + policy.replace("\n", "\r\n"),
        ".agentic-owners/api.md": "Mind the API.",
        f"src/twice/{POLICY}": "version: 1\npolicies: [{paths: ['*'], users: [x], mode: hard}]\npolicies: []\n",
    }
    with on_forge(folder, "agentic-owners", "github", files) as rig:
        yield rig


def graded(rig, risk, files):
    return rig.reviewed(call("record_risk", risk=risk), "Graded.", files=files)


@pytest.mark.parametrize(
    ("risk", "files", "reason", "asked"),
    [
        ("low", {"src/a.py": "a\n"}, None, []),
        ("high", {"docs/a.md": "a\n"}, None, []),
        ("medium", {"src/a.py": "a\n", "docs/a.md": "a\n"}, "at medium risk", [STRANGER]),
        ("very_low", {"src/billing/a.py": "a\n"}, "always needs a person", [STRANGER]),
        ("very_low", {"a.py": "a\n"}, "No policy covers a.py", []),
        ("very_low", {"src/twice/a.py": "a\n"}, "stands twice", []),
        (
            "very_low",
            {"src/billing/a.py": "a\n", POLICY: "version: 1\npolicies: [{paths: ['**'], always_approve: true}]\n"},
            "decides who reviews",
            [STRANGER],
        ),
    ],
)
def test_the_policy_at_the_base_decides(owners, risk, files, reason, asked):
    pull = graded(owners, risk, files)
    assert (reason or "Approved.") in owners.result()
    assert (pull.approvals, pull.reviewers) == ([] if reason else [AGENT], asked)


def test_the_model_gets_the_owners_guidance_and_no_way_to_approve(owners):
    pull = owners.reviewed(call("owner_guidance"), "Approved!", files={"src/a.py": "a\n"})
    assert owners.result() == "Mind the API."
    assert "pr_approve" not in [tool.name for tool in owners.model.requests[-1].tools]
    assert pull.approvals == []


@pytest.mark.heavy
@pytest.mark.parametrize("kind", STAND_INS)
def test_a_push_withdraws_the_approval_even_if_the_model_fails(tmp_path, kind):
    policy = f"version: 1\npolicies: [{{paths: [src/], users: [{STRANGER}]}}]\n"
    with on_forge(tmp_path, "agentic-owners", kind, {POLICY: policy}) as rig:
        assert graded(rig, "high", {"src/a.py": "a\n"}).reviewers == [STRANGER]
        pull = graded(rig, "low", {"src/a.py": "a\n"})
        assert pull.approvals == [AGENT]
        rig.updated(pull, ModelError("Down."), files={"src/a.py": "b\n"})
        assert pull.approvals == []


def test_a_new_base_withdraws_the_approval(owners):
    pull = graded(owners, "low", {"src/a.py": "a\n"})
    assert pull.approvals == [AGENT]
    pull.base = "release"
    owners.model.add("No grade.")
    owners.announce(pull)
    owners.settle()
    assert pull.approvals == []


def test_a_policy_added_since_the_branch_began_counts(owners):
    forge, strict = owners.forge, f"version: 1\npolicies: [{{paths: ['*'], users: [{STRANGER}], mode: hard}}]\n"
    forge.commit("main", {f"src/new/{POLICY}": strict}, forge.tip("main"))
    assert graded(owners, "very_low", {"src/new/a.py": "a\n"}).approvals == []
    assert "always needs a person" in owners.result()
