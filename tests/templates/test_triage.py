"""From a signed webhook to what the tracker is sent."""

import json
from contextlib import contextmanager

import pytest

from bdk.models import ModelError
from bdk.testing import call
from tests.scm.standin import Hook
from tests.templates.support import scaffolded, served
from tests.templates.trackers import Jira, Linear


@contextmanager
def on_tracker(folder, name):
    project = scaffolded(folder / name, f"triage-{name}")
    with (
        {"jira": Jira, "linear": Linear}[name](folder / f"{name}-service") as tracker,
        served(project, tracker.env, forge=tracker, channel=name) as rig,
    ):
        yield rig


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("triage")
    with on_tracker(folder, "jira") as first, on_tracker(folder, "linear") as second:
        yield {"jira": first, "linear": second}


@pytest.fixture(params=["jira", "linear"])
def rig(request, rigs):
    return rigs[request.param]


def verdict(**fields):
    return json.dumps({"kind": "bug", "priority": "urgent", "reason": "Nobody can pay."} | fields)


def triaged(rig, issue, *script):
    rig.model.add(*script)
    rig.deliver(rig.forge.hook(issue)).raise_for_status()
    rig.settle()
    return issue


def test_a_new_issue_is_triaged_once(rig):
    tracker = rig.forge
    known, _ = tracker.file("Checkout is slow"), tracker.file("Checkout of another team", team="11")
    answer = verdict(duplicate_of=known["key"], questions=["Since when?"])
    issue = triaged(rig, tracker.file("Checkout fails"), call("search_issues", words='"Checkout"'), answer)
    assert [each["key"] for each in json.loads(rig.result())] == [known["key"]]
    assert "Checkout fails" in rig.model.requests[-1].messages[0].text
    triaged(rig, issue)
    assert issue["priority"] == tracker.urgent
    assert tracker.said(issue) == [
        ["Triage: bug, urgent priority.", "Nobody can pay.", f"Possibly a duplicate of {known['key']}.", "Since when?"]
    ]


def test_a_priority_that_a_person_chose_stays(rig):
    issue = triaged(rig, rig.forge.file("Typo", priority=rig.forge.low), verdict())
    assert (issue["priority"], len(issue["comments"])) == (rig.forge.low, 1)


def test_unsigned_deliveries_and_other_events_start_nothing(rig):
    asked, issue = len(rig.model.requests), rig.forge.file("Quiet")
    hook = rig.forge.hook(issue)
    assert rig.deliver(Hook(hook.headers, hook.body + b" ")).status_code == 401
    assert rig.deliver(rig.forge.hook(issue, created=False)).status_code == 200
    rig.settle()
    assert len(rig.model.requests) == asked


def test_a_failed_turn_leaves_the_issue_alone(rig):
    issue = triaged(rig, rig.forge.file("Unlucky"), ModelError("Down."))
    assert (issue["priority"], issue["comments"]) == (rig.forge.unset, [])


@pytest.mark.heavy
def test_a_comment_whose_answer_was_lost_is_not_posted_again(rig, monkeypatch):
    monkeypatch.setattr(rig.forge, "after_answer", lambda call: rig.forge.is_comment(call) and (502, {}))
    assert len(triaged(rig, rig.forge.file("Lost"), verdict())["comments"]) == 1


def test_jira_gets_a_label_and_an_internal_comment_even_with_no_priority_field(rigs):
    rig = rigs["jira"]
    rig.forge.file("Login bypass", security={"name": "Staff"})
    issue = rig.forge.file("Login is slow", no_priority_field=True)
    triaged(rig, issue, call("search_issues", words="login"), verdict())
    assert rig.result() == "[]"
    assert issue["labels"] == ["triage-bug"]
    assert rig.forge.said(issue)[0][-1] == "Jira did not let me set the priority."
    assert {"key": "sd.public.comment", "value": {"internal": True}} in issue["comments"][0]["properties"]


def test_linear_refuses_an_old_delivery_and_gets_the_models_words_as_text(rigs):
    rig = rigs["linear"]
    issue = rig.forge.file("Markup")
    assert rig.deliver(rig.forge.hook(issue, age=600)).status_code == 401
    triaged(rig, issue, verdict(reason="![x](y) @all"))
    assert rig.forge.said(issue)[0][1] == r"!\[x\](y) \@all"
