"""Each setting that names a service, pointed at one that refuses a request by quoting it. No secret may show."""

import json

import pytest

from bdk import registry
from bdk.plugin import Setting
from bdk.testing import run, write_project
from tests.faults.planting import MARK, assert_clean, planted
from tests.loopback import Handler, Loopback

DECLARED = registry.installed().declared(Setting).claims
ADDRESSES = sorted(name for name in DECLARED if name.endswith("_URL"))
MODELS = ("openai", "anthropic", "gemini", "groq", "ollama", "openrouter", "xai")
CONVERT = "convert-automation 00000000-0000-4000-8000-000000000000 --no-install"
USERS = {f"{prefix.upper()}_BASE_URL": "run --message Hi" for prefix in MODELS} | {
    "BDK_API_BASE_URL": "deployments",
    "BITBUCKET_API_BASE_URL": "bitbucket replay ACME/shop#7 --dry-run",
    "CURSOR_API_BASE_URL": CONVERT,
    "GITHUB_API_BASE_URL": "github replay acme/shop#7 --dry-run",
    "GITLAB_API_BASE_URL": "gitlab replay acme/shop!7 --dry-run",
    "SLACK_API_BASE_URL": "slack doctor --prefix SHOP",
}


class Echo(Handler):
    def do_POST(self):  # noqa: N802
        self.body()
        quoted = " ".join(value.split()[-1] for value in self.headers.values() if MARK in value)
        self.server.quoted.append(quoted)
        fault = {"message": f"Refused {quoted}."}
        error = fault if "/chat/" in self.path or "/messages" in self.path else fault["message"]
        body = json.dumps({"ok": False, "error": error, "errors": [fault], **fault}).encode()
        self.answer(400, body, [("Content-Type", "application/json")])

    do_GET = do_POST  # noqa: N815


@pytest.fixture
def echo():
    with Loopback(Echo) as server:
        server.quoted = []
        yield server


def attempt(line, folder, echo, setting="OPENAI_BASE_URL", login="", **changes):
    """Every address leads to `echo`, so that no command can leave this machine."""
    write_project(folder, {"bot/instructions.md": "Be brief."})
    env = planted() | dict.fromkeys(ADDRESSES, f"http://{login}127.0.0.1:{echo.server_port}")
    prefix = setting.partition("_")[0].lower()
    env |= {"BDK_MODEL": f"{prefix if prefix in MODELS else 'openai'}/any", "GITHUB_APP_PRIVATE_KEY": None}
    done = run(*line.split(), "--verbose", cwd=folder, env=env | changes)
    assert_clean(folder, done)
    return done


def test_every_address_has_a_command():
    assert sorted(USERS) == ADDRESSES


@pytest.mark.parametrize("setting", USERS)
def test_a_quoted_key_is_not_shown(tmp_path, echo, setting):
    done = attempt(USERS[setting], tmp_path, echo, setting)
    assert done.returncode == 1, done
    assert any(echo.quoted), done


@pytest.mark.parametrize("line", ["doctor", *dict.fromkeys(USERS.values())])
def test_a_password_in_an_address_is_not_shown(tmp_path, echo, line):
    done = attempt(line, tmp_path, echo, login=f"me:{MARK}-password@")
    assert done.returncode == (line != "doctor"), done


@pytest.mark.parametrize(("setting", "line"), [("BDK_API_KEY_FILE", "deployments"), ("CURSOR_API_KEY_FILE", CONVERT)])
def test_a_key_from_a_file_is_not_shown(tmp_path, echo, setting, line):
    (tmp_path / "key").write_text(f"{MARK}-from-a-file\n")
    others = dict.fromkeys(name for name in planted() if name.startswith(("BDK_", "CURSOR_")))
    attempt(line, tmp_path / "agent", echo, **others, **{setting: str(tmp_path / "key")})
    assert f"{MARK}-from-a-file" in echo.quoted


def test_a_stored_login_is_not_shown(tmp_path, echo):
    url, home = f"http://127.0.0.1:{echo.server_port}/rest", tmp_path / "config"
    write_project(home, {"bitbucket.json": json.dumps({"version": 1, "hosts": {url: {"token": f"{MARK}-stored"}}})})
    attempt("bitbucket auth status", tmp_path / "agent", echo, BITBUCKET_TOKEN=None, BDK_CONFIG_DIR=str(home))
    assert f"{MARK}-stored" in echo.quoted


def test_a_preview_shows_no_quoted_key(tmp_path, echo):
    assert "would-fail" in attempt("stop shop --dry-run", tmp_path, echo).stdout
    assert any(echo.quoted)
