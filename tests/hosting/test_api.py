"""Teams, limits and inputs, on deployments that never run."""

import json
import random
from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import BdkError, InvalidError
from bdk.testing import run, write_project
from bdk_hosting import rules
from bdk_hosting.checkout import as_https, split_login
from bdk_hosting.commands.reading import read_file
from bdk_hosting.plane.deployment_routes import router
from bdk_hosting.plane.records import Deployment
from bdk_hosting.running.instance import refuse_older_format
from bdk_hosting.running.policy import endpoint_of
from tests.hosting.git_server import git


@pytest.fixture(scope="module")
def owner(plane):
    user = plane.user("owners")
    user.http.post("/v1/deployments/app/secrets", json={"values": {"ONE": "1"}, "create": True}).raise_for_status()
    return user


def test_a_second_team_is_refused_everywhere(plane, owner):
    stranger = plane.user("strangers").http
    owner.http.put("/v1/account/mcp/docs", json={"url": "https://docs.example/mcp"}).raise_for_status()
    owner.http.put("/v1/account/git/github.com", json={"user": "x", "token": "t", "shared": True}).raise_for_status()
    before = owner.http.get("/v1/deployments/app").json()
    for route in router(plane=type("Plane", (), {"records": None, "vault": None})).routes:
        (method,), path = route.methods, route.path.format(slug="app", number=1, name="ONE")
        body = {"values": {"TWO": "2"}}
        assert stranger.request(method, path, json=body, headers={"X-Bdk-Team": "owners"}).status_code == 403
        assert stranger.request(method, path, json=body, headers={"Authorization": ""}).status_code == 401
        if "{slug}" in route.path and not path.endswith("/releases"):
            assert stranger.request(method, path, json=body).status_code == 404, path
    assert owner.http.get("/v1/deployments/app").json() == before
    assert stranger.get("/v1/deployments").json() == {"deployments": []}
    assert stranger.get("/a/owners/app/v1/sessions").status_code == 403
    assert stranger.get("/v1/account").json() == {"entries": []}
    assert stranger.get("/v1/account/mcp/docs").status_code == 404
    assert stranger.get("/v1/account/git/github.com").json() == {"token": None}


def test_without_a_public_url_only_local_users_are_served(owner):
    assert owner.http.get("/v1/me", headers={"X-Forwarded-For": "203.0.113.9"}).status_code == 403


@pytest.mark.parametrize(
    ("values", "status"),
    [
        ({"A" * 64: "é" * 2048}, 200),
        ({"A" * 65: "x"}, 400),
        ({"A": "é" * 2049}, 413),
        ({"lower": "x"}, 400),
        ({"CURSOR_KEY": "x"}, 400),
        ({"HTTPS_PROXY": "x"}, 400),
        ({"A": "a\0b"}, 400),
        ({f"S{number}": "x" for number in range(33)}, 400),
    ],
)
def test_the_limits_on_secrets(owner, values, status):
    assert owner.http.post("/v1/deployments/app/secrets", json={"values": values}).status_code == status
    assert set(values).isdisjoint(owner.http.get("/v1/deployments/app").json()["secretNames"]) == (status != 200)


def test_refused_secrets_create_no_deployment(owner):
    body = {"values": {f"S{number}": "x" for number in range(33)}, "create": True}
    assert owner.http.post("/v1/deployments/crowded/secrets", json=body).status_code == 400
    assert owner.http.get("/v1/deployments/crowded").status_code == 404


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("POST /v1/deployments/app/releases", "repo ref path login allowDomains eventRepos application"),
        ("POST /v1/deployments/app/upgrade", "release"),
        ("PUT /v1/deployments/app/event-repos", "repos"),
        ("POST /v1/deployments/app/secrets", "values unset create"),
        ("PUT /v1/account/git/git.example", "user token shared"),
        ("PUT /v1/account/mcp/docs", "url token grant oauthUrls"),
        ("POST /v1/account/mcp/docs/grant", "expected grant"),
        ("POST /v1/events", "after repos"),
        ("POST /v1/logins", "keyName"),
    ],
)
def test_any_body_is_taken_or_refused(plane, route, fields):
    """None of the values is a repository to fetch, or a cursor to wait at."""
    http, dice = plane.user("fuzzing").http, random.Random(0)
    http.post("/v1/deployments/app/secrets", json={"values": {}, "create": True}).raise_for_status()
    http.put("/v1/account/mcp/docs", json={"url": "http://localhost"}).raise_for_status()
    plain = [None, True, -1, 2**70, 1.5, "", "A", "a/b", "a\0", "\ud800", "é" * 5000, "http://localhost"]
    values = [*plain, *([each] for each in plain), *({key: each} for each in plain for key in ("A", "a/b"))]
    for _ in range(40):
        body = {name: dice.choice(values) for name in fields.split() if dice.random() < 0.7}
        answer = http.request(*route.split(), content=json.dumps(body))
        assert answer.is_success or (answer.is_client_error and answer.json()["message"]), body


def test_secrets_by_command(owner):
    refused = owner.run("secrets", "set", "app", "KEY=hunter2")
    assert (refused.returncode, "hunter2" in refused.stderr) == (2, False)
    assert owner.json("secrets", "set", "app", "A", "B", input="\ufeff1\r\n2\r\n\r\n") == {"secretNames": ["A", "B"]}
    assert owner.json("secrets", "unset", "app", "A") == {"removed": True}
    listed = {each["name"]: each for each in owner.json("secrets", "list", "app")["secrets"]}
    assert ("A" in listed, set(listed["B"])) == (False, {"name", "createdAt"})


@pytest.mark.parametrize(("saved", "value"), [(b"\xef\xbb\xbfone\r\n", "one"), (b"a\r\nb\r\n", "a\nb\n")])
def test_a_secret_from_a_file(tmp_path, saved, value):
    (tmp_path / "key").write_bytes(saved)
    assert read_file("KEY", tmp_path / "key") == value


@pytest.mark.parametrize(
    "change",
    [
        {"repo": "http://localhost/a.git"},
        {"repo": "file:///etc"},
        {"ref": "--upload-pack=x"},
        {"path": "../other"},
        {"allowDomains": ["10.0.0.1"]},
        {"allowDomains": ["*.*.example.com"]},
        {"allowDomains": [f"h{number}.example.com" for number in range(21)]},
        {"eventRepos": ["no-owner"]},
    ],
)
def test_a_bad_release_creates_nothing(owner, change):
    body = {"repo": "https://localhost:1/a.git", **change}
    assert owner.http.post("/v1/deployments/bad/releases", json=body).status_code == 400
    assert owner.http.get("/v1/deployments/bad").status_code == 404


def test_a_deploy_adds_to_the_event_repositories(owner):
    for repo in ("acme/one", "acme/two"):
        body = {"repo": f"https://localhost:{owner.http.base_url.port}/a.git", "eventRepos": [repo]}
        owner.http.post("/v1/deployments/follower/releases", json=body).raise_for_status()
    assert owner.http.get("/v1/deployments/follower").json()["eventRepos"] == ["acme/one", "acme/two"]


def test_deploy_infers_its_source(tmp_path):
    write_project(tmp_path, {f"agents/{name}/bot/instructions.md": "Help." for name in ("Alpha", "beta")})
    git(tmp_path, "init", "-q", "-b", "topic")
    git(tmp_path, "remote", "add", "origin", "git@git.example:team/bots.git")
    done = run("deploy", "--all", "--dry-run", cwd=tmp_path / "agents")
    assert "agents/Alpha at topic of https://git.example/team/bots.git as alpha" in done.stdout
    assert "agents/beta" in done.stdout
    assert "Only what is pushed" in done.stderr


def test_a_remotes_own_login_is_left_behind():
    remotes = ("https://me:token@git.example/a/b", "ssh://git@git.example:22/a/b", "/srv/b")
    assert list(map(as_https, remotes)) == ["https://git.example/a/b", "https://git.example/a/b", None]


@given(st.text())
def test_any_folder_name_gives_a_slug(name):
    assert rules.slug(slug := rules.slug_from(name)) == slug


URLS = st.lists(st.sampled_from([*"@:/[]?#%.* \n\\é℀", "https://", "ssh://", "localhost", "::1", "99999", "a"])).map(
    "".join
)


@given(URLS)
def test_any_address_is_read_or_refused(text):
    for read in (as_https, split_login, endpoint_of, rules.git_host, rules.ref, partial(rules.web_url, what="It")):
        with suppress(InvalidError):
            read(text)
    with suppress(InvalidError):
        assert endpoint_of(rules.web_url(text, "It"))
    with suppress(InvalidError):
        assert ".." not in rules.project_path(text).split("/")


def test_a_rollback_past_a_migration_is_refused():
    migrated = Deployment(id="d", team="t", slug="s", application="s", component="s", state_format=2)
    refuse_older_format(migrated, 5, 2)
    with pytest.raises(BdkError, match="Release 4 reads state up to format 1"):
        refuse_older_format(migrated, 4, 1)


def test_no_start_without_a_sandbox(tmp_path):
    done = run("hosting", "serve", "--state-root", tmp_path, "--port", "0", env={"PATH": str(tmp_path)})
    assert (done.returncode, "--no-sandbox" in done.stderr) == (1, True)


@pytest.mark.parametrize("command", ["cancel-runs", "upgrade"])
def test_a_preview_foresees_a_refusal(owner, command):
    assert "would-fail" in owner.run(command, "app", "--dry-run").stdout
