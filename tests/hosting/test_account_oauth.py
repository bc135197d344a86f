"""An account's MCP connection with OAuth: authorized once, and refreshed by whichever agent comes first."""

import asyncio
from pathlib import Path

from bdk.testing import run
from bdk_mcp import Connection
from bdk_mcp.connections.link import Link
from bdk_mcp.oauth.account import at_url
from tests.mcp.support import connection, listening, project
from tests.mcp.test_oauth import Protected, whoami

PATH = "/v1/account/mcp/my-crm"


async def test_agents_share_and_refresh_the_teams_tokens(plane, tmp_path, monkeypatch):
    user, server = plane.user("sharing"), Protected()
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    agents = [project(tmp_path / n, {"bot/mcp-connections/my-crm.py": connection("account=True")}) for n in "ab"]
    with listening(server.app) as server.url:
        user.http.put(PATH, json={"url": f"{server.url}/mcp"}).raise_for_status()
        assert user.http.post(f"{PATH}/grant", json={"expected": None, "grant": "x"}).json() == {"swapped": False}
        browser = {"BROWSER": str(Path(__file__).parent.parent / "mcp" / "browser.sh")}
        done = run("mcp", "oauth", "my-crm", "--json", cwd=agents[0], env=user.env | browser)
        assert (done.returncode, done.json["path"]) == (0, None), done
        assert await whoami(agents[1]) == "access-1"

        server.valid = None
        assert await asyncio.gather(*map(whoami, agents)) == ["access-2"] * 2
        assert user.http.get(PATH).json()["oauthUrls"] == [server.url]
        assert "refresh-2" not in user.http.get("/v1/account").text
        assert user.http.post(f"{PATH}/grant", json={"expected": "stale", "grant": "x"}).json() == {"swapped": False}
        stranger, swap = plane.user("others").http, {"expected": user.http.get(PATH).json()["grant"], "grant": "x"}
        assert stranger.post(f"{PATH}/grant", json=swap).status_code == 404

        user.http.put(PATH, json={"url": f"{server.url}/other"}).raise_for_status()
        assert await whoami(agents[0]) is None
        assert {token for path, token in server.seen if path == "/other"} == {""}


def test_no_variable_is_filled_into_an_accounts_url(tmp_path):
    link = at_url(Link("crm", Connection(account=True), tmp_path), "https://crm.example/${OPENAI_API_KEY}")
    assert link.connection.variables == []
