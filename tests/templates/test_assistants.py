"""The templates that people talk to, from a message to its effect."""

import json
import os
import shlex
import subprocess

import pytest

from bdk.testing import call
from tests.acp.support import SCRIPTED, journal
from tests.slack.stand_in import Slack, until
from tests.templates.support import scaffolded, served


def repeat(request):
    return request.messages[-1].text


@pytest.mark.heavy
def test_demo_refunds_once_approved_and_its_schedule_reports_that(tmp_path):
    with served(scaffolded(tmp_path, "demo"), {}, "--dev") as rig:
        rig.model.add([call("load_skill", name="refunds"), call("refund", order="a1", reason="Broken.")], "Done.")
        session = rig.post("/v1/session", {"message": "Refund A1."})["sessionId"]
        rig.wait(session)
        assert rig.post("/v1/tools/list_refunds", {"input": {}})["result"] == []
        rig.approve(session)
        rig.wait(session)
        assert "A colleague has to approve" in rig.results(2)[0]
        assert rig.result() == "Refunded 32 euros."

        rig.model.add(call("list_refunds"), "One refund.")
        rig.wait(rig.post("/v1/dev/schedules/digest")["sessionId"])
        assert "sum up for the shop's owner" in rig.model.requests[-1].messages[0].text
        assert json.loads(rig.result()) == [{"order": "A1", "euros": 32, "reason": "Broken."}]


@pytest.mark.heavy
def test_security_help_answers_from_the_policies_and_escalates_with_consent(tmp_path):
    project = scaffolded(tmp_path, "security-help", escalate_to="#alerts")
    with Slack() as slack, served(project, slack.env) as rig:
        until(lambda: slack.sockets)
        (project / "policies/Travel.MD").write_bytes(b"\xef\xbb\xbf# Hotel networks\r\n\r\n```\r\n# vpn up\r\n```\r\n")
        rig.model.add(call("search_policies", query='hotel "network'), repeat)
        (reply,) = slack.wait_replies(slack.mention("Is the hotel's wifi safe?"))
        assert "Travel.MD, Hotel networks" in reply["text"]
        assert json.loads(rig.result())["sections"][0]["text"] == "```\n# vpn up\n```"

        rig.model.add([call("read_policy", name="../README.md"), call("escalate", summary="A lost laptop.")], "Sent.")
        thread = slack.mention("I lost my laptop.")
        (request,) = slack.wait_replies(thread)

        def escalations():
            return [each["text"] for each in slack.messages if each["channel"] == "C2"]

        assert escalations() == []
        slack.press(request, "Approve", "UANN")
        assert until(escalations) == ["A lost laptop."]
        slack.wait_replies(thread, 2)
        rig.settle()
        assert "There is no policy" in rig.results(2)[0]


@pytest.mark.heavy
def test_grokbot_hands_work_over_acp_and_follows_it_up(tmp_path):
    checkout, program = tmp_path / "shop", tmp_path / "bin/opencode"
    subprocess.run(["git", "init", "-q", checkout], check=True)
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\nexec {shlex.join(SCRIPTED)}\n")
    program.chmod(0o755)
    project = scaffolded(tmp_path / "lead", "grokbot-agents", repository="../shop")
    with served(project, {"PATH": f"{program.parent}:{os.environ['PATH']}"}) as rig:
        rig.model.add(
            call("track_task", name="a", state="working", note="Edit a.txt."),
            call("delegate", subagent="coder", task="edit"),
            call("show_changes"),
            call("delegate", subagent="coder", task="look"),
            call("reminders_create", prompt="Return to a.", delay="1s"),
            "I will come back to it.",
            call("list_tasks"),
            "Still open.",
        )
        session = rig.post("/v1/session", {"message": "Edit a.txt."})["sessionId"]
        rig.wait(session)
        assert journal(checkout, "edited") == []
        rig.approve(session)
        until(lambda: len(rig.model.requests) == 8)
        seen = [request.messages[-1].text for request in rig.model.requests]

    assert journal(checkout, "edited") == [True]
    assert journal(checkout, "method").count("session/prompt") == 2
    assert "Do not commit" in json.dumps(journal(checkout, "params"))
    assert "?? journal" in seen[3]
    assert "It says hello." in seen[4]
    assert "Return to a." in seen[6]
    assert json.loads(seen[7])[0]["state"] == "working"
