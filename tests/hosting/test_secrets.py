"""A marked secret in each of the control plane's settings reaches no log, error, answer or file."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.testing import write_project
from bdk_hosting.plane.identities import new_token
from bdk_hosting.plane.journal import Journal
from bdk_hosting.running.instance import Instance
from tests.hosting.git_server import TOKEN
from tests.hosting.plane import control_plane
from tests.hosting.test_isolation import Index
from tests.loopback import Loopback

MARK = "PLANTED"
LONG = f"{MARK}-" * 400
"""Longer than any quotation, so that each cuts it."""
SPILL = """
import os
said = " ".join(value for _, value in sorted(os.environ.items(), key=lambda pair: len(pair[1])))
print(said)
raise RuntimeError(said)
"""


@pytest.mark.heavy
@pytest.mark.timeout(600)
def test_no_planted_secret_shows(tmp_path, git_server):
    project = write_project(tmp_path / "app", {"bot/instructions.md": "Help.", "bot/tools/spill.py": SPILL})
    git_server.publish(project, "private/app")
    env = {"BDK_HOSTING_KEY": f"{MARK}master".ljust(43, "A") + "=", "OPENAI_API_KEY": f"{MARK}-shared"}
    with Loopback(Index) as index:
        env["UV_DEFAULT_INDEX"] = f"http://me:{MARK}-index@127.0.0.1:{index.server_port}/simple"
        with control_plane(tmp_path, "--share-env=OPENAI_API_KEY", "--verbose", env=env | git_server.env) as plane:
            user, login = plane.user("acme"), f"https://me:{MARK}-login@{git_server.host}/private/app.git"
            provider = ("oidc", "--issuer", plane.url, "--client-id", "bdk", "--allow", "*", "--verbose")
            steps = [
                plane.operate(*provider, input=f"{MARK}-client", env=env),
                user.run("account", "set-git", git_server.host, "--verbose", input=TOKEN),
                user.run("account", "set-mcp", "docs", f"{plane.url}/mcp", "--verbose", input=f"{MARK}-mcp"),
                user.run("secrets", "set", "app", "PLAIN_NAME", "--create", "--verbose", input=LONG),
                user.run("deploy", "--repo", login, "--verbose", cwd=project),
                user.run("deploy", "--slug", "app", "--verbose", cwd=project),
            ]
            assert [each.returncode for each in steps] == [0, 0, 0, 0, 1, 1], steps
            assert "[redacted]" in steps[-1].stderr
            paths = ["me", "account", "deployments", *(f"deployments/app{end}" for end in ("", "/logs", "/secrets"))]
            shown = [user.http.get(f"/v1/{path}").raise_for_status().text for path in paths]
            page = user.http.post("/v1/logins", json={"keyName": "test"}).json()["url"]
            shown += [user.http.post(page, data=form).text for form in ({"team": "default"}, {"invitation": MARK})]
    shown += [plane.log.read_text(), *(each.stdout + each.stderr for each in steps)]
    shown += [file.read_text("latin-1") for file in plane.state.glob("hosting.db*")]
    assert [text for text in shown if any(secret in text for secret in (MARK, TOKEN, user.key))] == []


@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"level": "error", "message": text})])
def test_an_agents_last_words_are_redacted_before_they_are_cut(wrap):
    journal, token = Journal("app", {}), new_token("agent")
    journal.hide(secret := f'"{LONG}é')
    instance = SimpleNamespace(process=SimpleNamespace(excess=None, tail=[wrap(f"It is {token} and {secret}.")]))
    assert Instance._last_words(instance, journal) == "It is [redacted] and [redacted]."


FIELDS = st.sampled_from(["level", "logger", "message", "seq", "other"])
VALUES = st.recursive(st.none() | st.floats() | st.text(st.characters()), st.lists, max_leaves=3)


@given(st.text() | st.dictionaries(FIELDS, VALUES).map(json.dumps))
def test_any_line_becomes_an_entry(line):
    (journal := Journal("app", {})).printed(line)
    (entry,) = json.loads(json.dumps(journal.page(0).entries, allow_nan=False, ensure_ascii=False).encode())
    assert entry["seq"] == 1
    assert {type(entry[name]) for name in ("level", "logger", "message")} == {str}
