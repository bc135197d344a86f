import io
import json
import os
import pty
import select
import subprocess

import pytest
from dotenv import dotenv_values
from hypothesis import given
from hypothesis import strategies as st

from bdk.interpreter import launch_for
from bdk.testing import run, write_project
from bdk_slack.env_file import set_variables
from bdk_slack.text import defuse
from tests.slack.bench import PNG
from tests.slack.stand_in import SCOPES, TOKENS, Slack


@pytest.fixture
def slack():
    with Slack() as slack:
        yield slack


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path / "help-desk", {"bot/instructions.md": "Help."})


def in_terminal(args, env, answers):
    """Types each answer once its question shows. Returns the exit status and the screen."""
    launch, (ours, theirs), screen = launch_for(None, *args), pty.openpty(), ""
    with subprocess.Popen(launch.argv, env=launch.env | env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            while select.select([ours], [], [], 0.05)[0] or process.poll() is None:
                if select.select([ours], [], [], 0)[0]:
                    screen += os.read(ours, 65536).decode()
                if answers and answers[0][0] in screen:
                    os.write(ours, answers.pop(0)[1].encode() + b"\n")
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    return process.returncode, screen


@pytest.mark.heavy
def test_an_apps_life(slack, project):
    env = {"SLACK_API_BASE_URL": slack.env["SLACK_API_BASE_URL"], "SLACK_CONFIG_TOKEN": TOKENS["config"], "CI": ""}
    (project / ".env.local").write_text("# mine\nOTHER='a b'\n")
    (project / "icon.png").write_bytes(PNG)
    answers = [("Paste HELP_DESK_SLACK_BOT", TOKENS["bot"]), ("Paste HELP_DESK_SLACK_APP", TOKENS["app"])]
    status, screen = in_terminal(["slack", "create", "--dir", str(project)], env, answers)
    assert status == 0, screen
    assert not any(token in screen for token in TOKENS.values())
    saved = "# mine\nOTHER='a b'\nHELP_DESK_SLACK_BOT_TOKEN=xoxb-test\nHELP_DESK_SLACK_APP_TOKEN=xapp-test\n"
    assert (project / ".env.local").read_text() == saved

    again = run("slack", "create", "--channel-posts", "--json", cwd=project, env=env).json
    assert (again["ok"], again["updated"], list(slack.apps)) == (True, True, [again["appId"]])
    assert "message.channels" in slack.apps[again["appId"]]["settings"]["event_subscriptions"]["bot_events"]
    assert run("slack", "icon", "icon.png", cwd=project, env=env).returncode == 0
    assert slack.icons == {again["appId"]: PNG}
    assert "no such prod app" in run("slack", "destroy", "--prod", cwd=project, env=env).stderr
    assert run("slack", "destroy", cwd=project, env=env).returncode == 0
    assert (slack.apps, (project / ".env.local").read_text()) == ({}, saved)


def test_init_then_doctor_names_what_is_missing(slack, project):
    assert (
        "bot/channels/slack.py" in run("slack", "init", "--manual", "--no-prefix", "--json", cwd=project).json["files"]
    )
    manifest = json.loads(run("slack", "manifest", "--env", "prod", "--print", cwd=project).stdout)
    assert manifest == json.loads((project / ".slack/manifest.prod.json").read_text())
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == SCOPES
    slack.scopes -= {"files:read"}
    slack.faults["apps.connections.open"].append("invalid_auth")
    done = run("slack", "doctor", "--channel", "#general", "--channel", "C9", "--json", cwd=project, env=slack.env)
    assert done.returncode == 1
    failed = {check["name"]: check["detail"] for check in done.json["checks"] if not check["ok"]}
    assert list(failed) == ["scope files:read", "channel C9", "app token"]
    assert "invalid_auth" in failed["app token"]


@pytest.mark.heavy
def test_install_runs_slacks_cli_in_a_project_whose_hook_gives_the_manifest(project, tmp_path):
    (cli := tmp_path / "slack").write_text('#!/bin/sh\necho "$@" > called\n')
    cli.chmod(0o755)
    (project / ".gitignore").write_bytes(b"# caf\xe9\r\nbuild")
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    assert run("slack", "init", "--manual", "--install", "--slack-team", "T1", cwd=project, env=env).returncode == 0
    assert (project / "called").read_text() == "app install --environment local --team T1\n"
    assert (project / ".gitignore").read_bytes() == b"# caf\xe9\r\nbuild\n.env.local\n"
    hook = json.loads((project / ".slack/hooks.json").read_text())["hooks"]["get-manifest"]
    printed = subprocess.check_output(["sh", "-c", f"{hook} --source={project}"], cwd=project)
    assert json.loads(printed)["display_information"]["name"] == "help-desk (dev)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeffA=1\r\n\r\n# c\r\nB=2", "\ufeffA=new\r\n\r\n# c\r\nB=2"),
        ('B="x\nA=1"\n\nexport A=old\n', 'B="x\nA=1"\n\nexport A=new\n'),
        ("B=2", "B=2\nA=new\n"),
    ],
)
def test_other_lines_of_the_env_file_stay(tmp_path, before, after):
    (file := tmp_path / ".env.local").write_bytes(before.encode())
    set_variables(file, {"A": "new"})
    assert file.read_bytes().decode() == after


ENV_LINES = ["A=1", "export A = 'x y' # c", "'A'=2", "A", 'B="x\nA=1"', "AB=3", "# A=4", "", "  C=5"]


@given(st.lists(st.sampled_from(ENV_LINES), max_size=5), st.sampled_from(["\n", "\r\n"]))
def test_setting_a_variable_changes_no_other(tmp_path_factory, lines, newline):
    (file := tmp_path_factory.getbasetemp() / "env.local").write_bytes(newline.join(lines).encode())
    before = dotenv_values(stream=io.StringIO(file.read_text()))
    set_variables(file, {"A": "new"})
    assert dotenv_values(stream=io.StringIO(file.read_text())) == before | {"A": "new"}


@given(st.lists(st.sampled_from(["<", "!", "<!", "channel", "here", "subteam^S1", ">", " ", " @", "`", "\n"])))
def test_no_text_pings_a_group(pieces):
    text = defuse("".join(pieces) + " ")
    assert not any(ping in text for ping in ("<!channel", "<!here", "<!subteam", " @here ", " @channel "))


def test_code_that_looks_like_a_ping_is_unchanged():
    code = "@group.command()\n@channel.on_post('/')\nnpm i @here-maps/api"
    assert defuse(code) == code
    assert "@here" not in defuse("Hello, _@here_ and @here.")
