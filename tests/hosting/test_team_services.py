"""A laptop that follows a repository through the control plane."""

from contextlib import closing
from pathlib import Path

import pytest

from bdk.testing import run, serve, write_project
from bdk_hosting.plane.database import Database
from bdk_hosting.plane.vault import Vault
from tests.bitbucket.cloud import CloudStandIn
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.gitlab.standin import GitLabStandIn
from tests.hosting.hooks import LISTENER, announce, seen
from tests.hosting.plane import until
from tests.mcp.support import listening
from tests.mcp.test_oauth import Protected, point_at
from tests.scm.standin import SECRET, TOKEN, WRITER

FOLLOW = ("--cursor-events", "--repo", "acme/Shop")
ON_PUSH = """
channel = Channel()

@channel.on_push
async def note(push, ctx):
    await ctx.kv.update("tags", lambda tags: [*tags, push.ref], default=[])
"""


@pytest.fixture(scope="module")
def member(plane, forge):
    user = plane.user("listeners")
    # Nothing here calls the model.
    user.env |= {"BDK_MODEL": "openai/unused", "OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
    user.env |= {"GITHUB_API_BASE_URL": forge.env["GITHUB_API_BASE_URL"]}
    user.json("account", "set-git", forge.url.removeprefix("http://"), "--share", input=TOKEN)
    return user


def test_events_reach_a_laptop_once_and_wait_while_it_is_off(plane, member, tmp_path):
    project = write_project(tmp_path, LISTENER)
    announce(member, "acme/shop", "before")
    with serve(project, *FOLLOW, "--allow-anonymous", "--allow-anonymous-cursor-github", env=member.env) as served:
        assert announce(member, "acme/shop", "forged", secret="a guess").status_code == 401
        announce(member, "acme/other", "elsewhere")
        announce(plane.user("others"), "acme/shop", "of-another-team")
        assert [announce(member, "ACME/shop", "v1").json()["accepted"] for _ in range(2)] == [1, 0]
        assert until(lambda: seen(served.url)["tags"]) == ["v1"]
        assert seen(served.url)["token"][::-1] == TOKEN
    announce(member, "acme/other", "before-it-is-followed")
    announce(member, "acme/shop", "v2")
    with serve(project, *FOLLOW, "--repo", "acme/other", "--bearer-token", "local-token", env=member.env) as served:
        headers = {"Authorization": "Bearer local-token"}
        until(lambda: "v2" in seen(served.url, headers)["tags"])
        announce(member, "acme/other", "v3")
        until(lambda: "v3" in seen(served.url, headers)["tags"])
        assert seen(served.url, headers)["tags"] == ["v1", "v2", "v3"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("kind", "stand_in"), [("gitlab", GitLabStandIn), ("bitbucket", CloudStandIn), ("bitbucket", DataCenterStandIn)]
)
def test_the_other_forges_are_relayed(plane, member, tmp_path, kind, stand_in):
    user = plane.user(stand_in.__name__.lower())
    with closing(Database(plane.state)) as database:
        Vault(database).put("webhook", user.team, SECRET)
    files = {name: text for name, text in LISTENER.items() if "channels" not in name}
    project = write_project(tmp_path / "agent", files | {f"bot/channels/{kind}.py": stand_in.channel_import + ON_PUSH})
    with (
        stand_in(tmp_path) as forge,
        serve(
            project, "--cursor-events", "--repo", forge.repo, "--allow-anonymous", env=member.env | user.env | forge.env
        ) as served,
    ):
        hook, url = forge.push_hook("main", forge.main, forge.main, WRITER), f"/v1/hooks/{user.team}/{kind}"
        assert user.http.post(url, content=hook.body).status_code == 401
        assert [user.http.post(url, content=hook.body, headers=hook.headers).json()["accepted"] for _ in "12"] == [1, 0]
        assert until(lambda: seen(served.url)["tags"]) == ["refs/heads/main"]


def test_anonymous_callers_need_their_flag(member, tmp_path):
    project = write_project(tmp_path, LISTENER)
    done = run("serve", "--port", "0", *FOLLOW, "--allow-anonymous", cwd=project, env=member.env)
    assert (done.returncode, "--allow-anonymous-cursor-github" in done.stderr) == (2, True)


def test_a_token_that_is_not_shared_stays_in_the_control_plane(member):
    member.http.put("/v1/account/git/git.example", json={"user": "x", "token": "for-fetches"}).raise_for_status()
    assert member.http.get("/v1/account/git/git.example").json() == {"token": None}
    assert "for-fetches" not in member.http.get("/v1/account").text


def test_mcp_oauth_stores_its_tokens_as_secrets(member, tmp_path):
    member.http.post("/v1/deployments/crm/secrets", json={"values": {}, "create": True}).raise_for_status()
    server, browser = Protected(), Path(__file__).parent.parent / "mcp" / "browser.sh"
    with listening(server.app) as server.url:
        point_at(tmp_path, f"{server.url}/mcp")
        env = member.env | {"BROWSER": str(browser)}
        done = run("mcp", "oauth", "my-crm", "--store", "--slug", "crm", cwd=tmp_path, env=env)
    assert done.returncode == 0, done
    assert "MCP_OAUTH_MY_CRM_REFRESH_TOKEN" in member.http.get("/v1/deployments/crm").json()["secretNames"]
