import httpx
import pytest

from bdk.sessions import Send
from bdk.testing import write_project
from tests import manual
from tests.server.support import AGENT, failure

ANN, BOB = {"x-api-key": "a"}, {"x-api-key": "b"}
TOOLS = '''
from bdk import Context, tool

@tool
async def publish(ctx: Context) -> str:
    """Keep a page."""
    return (await ctx.artifacts.tag("page", "A page", content="Private")).id

@tool(needs_approval=True)
def refund() -> str:
    """Pay back."""
    return "refunded"
'''


@pytest.fixture
async def example(tmp_path, env, monkeypatch):
    """The agent of the manual's app, and a client of that app."""
    write_project(tmp_path / "support", AGENT | {"bot/tools/all.py": TOOLS})
    monkeypatch.chdir(tmp_path)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    names = {}
    exec(next(block for block in manual.blocks("serving.md", "python") if "AgentApp" in block), names)
    names["USERS_BY_KEY"].update(a="ann", b="bob", o="operator", n=7)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(names["app"]), base_url="http://app/support") as http:
        yield names["agent"], http


async def test_the_manuals_app_serves_an_agent_with_its_own_authentication(example):
    agent, http = example
    assert failure(await http.get("/v1/health")) == (503, "unavailable")
    async with agent.lifespan():
        assert (await http.get("/v1/health")).json() == {"ok": True}
        assert failure(await http.get("/v1/sessions")) == (401, "unauthenticated")
        assert failure(await http.get("/v1/logs?after=x", headers=ANN)) == (403, "forbidden")
        own = {"authorization": f"Bearer {agent._running().token}"}
        assert failure(await http.get("/v1/logs?after=x", headers=own)) == (400, "invalid_request")
        await agent.host.target().send(Send(message="The operator's own"))
        assert failure(await http.get("/v1/sessions", headers={"x-api-key": "o"})) == (403, "forbidden")
        # Stored, a name that is not a string would make every listing fail.
        assert (await http.post("/v1/session", json={"message": "Hi"}, headers={"x-api-key": "n"})).status_code == 500
        assert len((await agent.host.target().sessions()).sessions) == 1


async def test_a_caller_reaches_nothing_of_anothers_session(example):
    agent, http = example
    async with agent.lifespan():
        once = {"idempotency-key": "k"}
        receipt = (await http.post("/v1/session", json={"message": "Hi"}, headers=ANN | once)).json()
        own, token = {"sessionId": receipt["sessionId"]}, {"continuationToken": receipt["continuationToken"]}
        path = f"/v1/session/{receipt['sessionId']}"
        assert "turn.completed" in (await http.get(f"{path}/stream?until=idle", headers=ANN)).text
        artifact = (await http.post("/v1/tools/publish", json=own, headers=ANN)).json()["result"]
        before = (await http.get(f"{path}/events", headers=ANN)).text

        for method, route, body in [
            *(("GET", path + end, None) for end in ("", "/stream?until=idle", "/events", "/cost", "/prompts/p")),
            ("POST", path, {"message": "Mine", "workspaceFiles": {"f": "x"}, **token}),
            ("POST", f"{path}/stop", {}),
            ("POST", f"{path}/approvals/call", {"approved": True}),
            ("POST", "/v1/tools/publish", own),
            ("DELETE", path, None),
            ("GET", "/v1/logs", None),
        ]:
            assert failure(await http.request(method, route, json=body, headers=BOB)) == (403, "forbidden"), route
        assert (await http.get(f"/v1/artifacts/{artifact}/content", headers=BOB)).status_code in (403, 404)
        assert (await http.get("/v1/artifacts", headers=BOB)).json()["artifacts"] == []
        assert (await http.get("/v1/sessions?search=Hi", headers=BOB)).json()["sessions"] == []
        pruned = await http.post("/v1/sessions/prune", json={"before": "2999-01-01T00:00:00Z"}, headers=BOB)
        assert pruned.json()["deleted"] == 0
        repeat = await http.post("/v1/session", json={"message": "Hi"}, headers=BOB | once)
        assert repeat.json()["sessionId"] != receipt["sessionId"]
        assert (await http.get(f"{path}/events", headers=ANN)).text == before
        assert not (agent.host.state_dir / "workspaces" / receipt["sessionId"] / "f").exists()

        refused = await http.post("/v1/tools/refund", json={"approved": True}, headers=ANN)
        assert failure(refused) == (403, "approval_required")
        assert failure(await http.post(path, json={"message": "More"}, headers=ANN)) == (400, "invalid_request")
        assert (await http.post(path, json={"message": "More", **token}, headers=ANN)).status_code == 200
        assert (await http.get(f"/v1/artifacts/{artifact}/content", headers=ANN)).text == "Private"
        assert (await http.delete(path, headers=ANN)).status_code == 200
