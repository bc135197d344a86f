import ast
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bdk.errors import InvalidError
from bdk.testing import ScriptedModel, run, serve
from bdk_github.payloads import event_of
from bdk_projects.automations import conversion, export
from tests.manual import blocks

ID = "0a1b2c3d-0000-1111-2222-333344445555"
NIGHTLY = json.loads(blocks("from-cursor.md", "json")[0])
REPO = {"repos": ["https://github.com/Acme/shop.git"]}


def automation(name="Everything", **workflow):
    return {"name": name, "enabled": True, "workflow": {"prompts": [{"prompt": "Work."}], **workflow}}


def draft_of(**workflow):
    return conversion.convert(export.read(json.dumps(automation(**workflow))))


@pytest.fixture(scope="module")
def cursor():
    """Cursor's two calls, with Connect's statuses. The id's first three digits choose a failure."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, answer = 401, {"code": "unauthenticated"}
            match self.path, self.headers["Authorization"]:
                case "/auth/exchange_user_api_key", "Bearer key_good":
                    status, answer = 200, {"accessToken": "session"}
                case "/aiserver.v1.AutomationsService/GetAutomation", "Bearer session":
                    status = 200 if body == {"automationId": ID} else int(body["automationId"][:3])
                    answer = {"workflow": {"workflow": NIGHTLY | {"automationId": ID}, "userId": 1}}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield {"CURSOR_API_BASE_URL": f"http://127.0.0.1:{server.server_port}", "CURSOR_API_KEY": "key_good"}
        server.shutdown()


def test_fetching_keeps_files_and_survives_a_failed_install(cursor, tmp_path):
    project = tmp_path / "nightly-triage"
    project.mkdir()
    (project / "pyproject.toml").write_text("not toml")
    done = run("convert-automation", f"https://cursor.com/custom-agents/{ID}?a=b", "--json", cwd=tmp_path, env=cursor)
    assert (done.returncode, done.json["installed"], done.json["mcpConnections"]) == (0, False, ["linear"])
    assert "TOML" in done.json["installError"]
    assert {"path": "pyproject.toml", "status": "exist"} in done.json["files"]
    assert done.json["setupSteps"][-1].endswith(ID)
    assert (project / "bot/instructions.md").read_text() == "Triage new issues in Linear.\n"
    assert "0 3 * * *" in (project / "bot/schedules/nightly-triage.md").read_text()


@pytest.mark.parametrize(
    ("given", "env", "cause"),
    [
        ("404" + ID[3:], {}, "no such Automation"),
        ("422" + ID[3:], {}, "managed by Cursor"),
        (ID, {"CURSOR_API_KEY": "key_bad"}, "refused the key"),
        (ID, {"CURSOR_API_KEY": None, "BDK_API_KEY": "key_good"}, "Set CURSOR_API_KEY"),
        (f"https://cursor.com/automations/{ID}/runs", {}, "is not a UUID"),
    ],
)
def test_a_failure_writes_nothing(given, env, cause, cursor, tmp_path):
    done = run("convert-automation", given, cwd=tmp_path, env=cursor | env)
    assert (done.returncode, cause in done.stderr, list(tmp_path.iterdir())) == (1, True, []), done


def test_every_kind_of_input_gives_a_valid_project(tmp_path):
    events = ["pullRequest", "push", "ciCompleted", "workflowRun", "issueLabeled", "label", "issueComment"]
    events += ["pullRequestReviewComment", "pullRequestReview", "reviewThread"]
    providers = ["linear", "pagerduty", "sentry", "microsoftTeamsTrigger", "microsoftTeamsChannelCreated", "webhook"]
    everything = automation(
        prompts=[{"prompt": "Run %%INLINECODE0%%.", "model": "claude-x"}, {"prompt": "Second."}],
        memory_enabled=True,
        gitConfig={"repo": "https://me:hush@github.com/acme/shop"},
        disabledDefaultTools=["shell"],
        triggers=[
            *({"cron": {"cron": cron}} for cron in ("0 3 * * *", "@daily", "never")),
            *({"git": {event: REPO}} for event in events),
            *({provider: {}} for provider in providers),
            {"slackTrigger": {"channel": "C01", "channels": ["#named"], "messageContains": "help"}},
            {"slackReactionAdded": {"channel": "C02", "emojiName": "eyes"}},
            {"novel": {}},
        ],
        actions=[
            {"mcp": {"server": {"name": "Linear", "url": "https://example.com/hush"}}},
            {"mcp": {"server": {"name": "files", "command": "hush", "env": {"KEY": "hush"}}}},
            {"slack": {"channel": "C01"}},
            {"gitPr": {}},
        ],
    )
    (tmp_path / "export.json").write_text(json.dumps(everything, indent=1), "utf-8-sig", newline="\r\n")
    done = run("convert-automation", "export.json", "--json", "--no-install", cwd=tmp_path).json
    project = tmp_path / "everything"
    assert run("validate", "--json", cwd=project).json["ok"]
    manifest = run("manifest", "--json", cwd=project).json
    assert (manifest["model"], len(manifest["schedules"]), len(manifest["channels"])) == ("anthropic/claude-x", 2, 7)
    texts = {each["path"]: (project / each["path"]).read_text() for each in done["files"]}
    assert "hush" not in json.dumps([texts, done])
    assert done["mcpConnections"] == ["linear", "slack"]
    assert "`bdk account set-mcp linear URL`" in " ".join(done["setupSteps"])
    assert "bot/mcp-connections/files.todo.md" in texts
    assert 'channel_posts=["C01"]' in texts["bot/channels/slack.py"]
    assert '["memory"]' in texts["bot/agent.py"]
    for lost in (
        "INLINECODE0",
        "never",
        "messageContains",
        "slackReactionAdded",
        "novel",
        "disabled tools",
        "gitConfig",
    ):
        assert lost in " ".join(done["warnings"])
    assert sum(step.startswith("Verify: the action") for step in done["setupSteps"]) == 2


def test_a_webhook_starts_a_turn_only_with_its_token(tmp_path):
    (tmp_path / "export.json").write_text(json.dumps(automation(triggers=[{"sentry": {}}])))
    run("convert-automation", "export.json", "--no-install", "--dir", ".", cwd=tmp_path)
    model = ScriptedModel(["Seen."])
    with model.serve() as provider:
        env = provider.env | {"BDK_MODEL": "openai/scripted", "SENTRY_CHANNEL_TOKEN": "token"}
        with serve(tmp_path, "--allow-anonymous", env=env) as server:
            url = f"{server.url}/v1/channels/sentry"
            assert httpx.post(url, content=b"boom").status_code == 401
            assert httpx.post(url, content=b"boom", headers={"Authorization": "Bearer token"}).json()["sessionId"]


def webhook(name, action, **changes):
    user = {"login": changes.pop("sender", "Ada"), "id": 1}
    side = {"sha": "a" * 40, "ref": "main", "repo": {"full_name": "acme/shop"}}
    pull = {"number": 7, "title": "T", "html_url": "u", "user": user, "head": side, "base": side, "state": "open"}
    pull |= changes.pop("pull", {})
    check = {"status": "completed", "conclusion": "failure", "head_sha": "a", "head_branch": "main", "name": "CI"}
    parts = {
        "pull_request": {"pull_request": pull, "label": {"name": "bug"}},
        "issues": {"issue": pull, "label": {"name": "bug"}},
        "issue_comment": {
            "issue": pull | {"pull_request": {"url": "u"}},
            "comment": {"id": 1, "body": "go", "user": user},
        },
        "pull_request_review": {"pull_request": pull, "review": {"state": "approved", "user": user}},
        "push": {"ref": "refs/heads/main", "before": "a" * 40, "after": "b" * 40},
        "workflow_run": {"workflow_run": check},
        "check_suite": {"check_suite": check},
    }[name]
    return event_of(
        name, {"action": action, "repository": {"full_name": "acme/shop"}, "sender": user} | parts | changes
    )


OPENED, DRAFT = webhook("pull_request", "opened"), webhook("pull_request", "opened", pull={"draft": True})
COMMENT, LABELED = webhook("issue_comment", "created"), webhook("issues", "labeled")


@pytest.mark.parametrize(
    ("kind", "fields", "event", "fires"),
    [
        ("pullRequest", {"prAction": "GIT_PULL_REQUEST_ACTION_OPENED"}, OPENED, True),
        ("pullRequest", {"prAction": 1}, DRAFT, False),
        ("pullRequest", {"prAction": 5}, DRAFT, True),
        ("pullRequest", {"prAction": 2}, OPENED, False),
        ("pullRequest", {"prAction": 99}, OPENED, False),
        ("pullRequest", {}, webhook("pull_request", "synchronize"), True),
        ("pullRequest", {"onlyOnce": True}, webhook("pull_request", "synchronize"), False),
        ("pullRequest", {"ignoreDraftPrs": True}, DRAFT, False),
        ("pullRequest", {}, webhook("pull_request", "opened", sender="eve"), False),
        ("pullRequest", {"repos": ["acme/other"]}, OPENED, False),
        ("pullRequest", {"repos": [], "orgs": ["acme"]}, OPENED, False),
        ("pullRequest", {"novelFilter": "x"}, OPENED, False),
        ("pullRequest", {"prAction": 4, "ignoreDraftPrs": True}, COMMENT, True),
        ("pullRequest", {"prAction": 4, "commenterAllowlist": ["bob"]}, COMMENT, False),
        ("pullRequest", {"prAction": 4, "commentContains": "go"}, COMMENT, False),
        ("pullRequest", {"prAction": 6}, webhook("pull_request", "labeled"), True),
        ("issueComment", {}, COMMENT, False),
        ("issueLabeled", {}, LABELED, True),
        ("issueLabeled", {"unlabeled": True}, LABELED, False),
        ("issueLabeled", {"labelName": "bug"}, LABELED, False),
        ("label", {"issues": True, "onAdded": True}, LABELED, True),
        ("push", {"branch": "main"}, webhook("push", None), True),
        ("push", {"branch": "next"}, webhook("push", None), False),
        ("ciCompleted", {"branch": "main", "condition": 3}, webhook("check_suite", "completed"), True),
        ("ciCompleted", {"branch": "main", "condition": 1}, webhook("check_suite", "completed"), False),
        ("workflowRun", {}, webhook("workflow_run", "completed"), True),
        ("workflowRun", {"conclusion": 3}, webhook("workflow_run", "completed"), False),
        ("pullRequestReview", {"onApproved": True}, webhook("pull_request_review", "submitted"), False),
    ],
)
def test_git_triggers_fire_as_they_did_or_not_at_all(kind, fields, event, fires):
    module = {}
    exec(
        draft_of(triggers=[{"git": {kind: REPO | fields, "userAllowlist": ["ada"]}}]).files["bot/channels/github.py"],
        module,
    )
    [handler] = module["channel"]._handlers_of(event)
    assert bool(handler.function(event)) == fires


def test_other_forges_are_dropped_and_filter_prompts_close_a_trigger():
    assert (
        "bot/channels/github.py" not in draft_of(triggers=[{"git": {"push": {"repo": "https://gitlab.com/a/b"}}}]).files
    )
    draft = draft_of(triggers=[{"git": {"push": REPO}, "agenticFilterPrompt": "Only big ones."}])
    assert "starts nothing" in " ".join(draft.warnings)


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        "{}",
        "[" * 100_000,
        automation(triggers={}),
        automation(prompts=[]),
        automation() | {"managedType": "x"},
    ],
    ids=range(7),
)
def test_what_is_no_automation_is_refused(content):
    with pytest.raises(InvalidError):
        conversion.convert(export.read(content if isinstance(content, str) else json.dumps(content)))


def hostile(text):
    git = {"push": REPO | {"branch": text, "x" + text: text}, "userAllowlist": [text]}
    return draft_of(
        name=text,
        model="gpt-" + text,
        agentOptions={text: text},
        triggers=[
            {"git": git, "agenticFilterPrompt": text},
            {"linear": {text: text}},
            {"slackTrigger": {"channel": text}},
        ],
        actions=[{"mcp": {"server": {"name": text}}}],
    )


def shapes(draft):
    sources = [text.encode() for name, text in draft.files.items() if name.endswith(".py")]
    return [[type(node) for node in ast.walk(ast.parse(source))] for source in sources]


@given(st.text(st.sampled_from("\"'\\\n\r{}#/.\0\x0c\u2028é😀 a"), min_size=1))
@example('"\nimport os\n"')
@example("../../../etc")
@example("coding: utf-7 +AAo-import os")
def test_text_becomes_neither_code_nor_a_path(text):
    draft = hostile(text)
    assert shapes(draft) == shapes(hostile("plain"))
    assert all(re.fullmatch(r"([a-z-]+/)*[a-z0-9-]+(\.[a-z]+)+", name) for name in [*draft.files, draft.name + ".d"])
