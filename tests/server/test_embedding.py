import re
from pathlib import Path

import httpx

from bdk.testing import write_project
from tests.server.support import AGENT, failure

MANUAL = Path(__file__).parents[2] / "docs/serving.md"


async def test_the_manuals_app_serves_an_agent_with_its_own_authentication(tmp_path, env, monkeypatch):
    write_project(tmp_path / "support", AGENT)
    monkeypatch.chdir(tmp_path)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    names = {}
    exec(re.search(r"```python\n(from fastapi import FastAPI.*?)```", MANUAL.read_text(), re.DOTALL)[1], names)
    names["USERS_BY_KEY"].update(a="ann", b="bob")
    ann, bob = {"x-api-key": "a"}, {"x-api-key": "b"}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(names["app"]), base_url="http://app/support") as http:
        assert failure(await http.get("/v1/health")) == (503, "unavailable")
        async with names["agent"].lifespan():
            assert (await http.get("/v1/health")).json() == {"ok": True}
            assert failure(await http.get("/v1/sessions")) == (401, "unauthenticated")
            assert failure(await http.get("/v1/logs?after=x", headers=ann)) == (400, "invalid_request")
            session = (await http.post("/v1/session", json={"message": "Hi"}, headers=ann)).json()["sessionId"]
            assert "turn.completed" in (await http.get(f"/v1/session/{session}/stream?until=idle", headers=ann)).text
            assert (await http.get("/v1/sessions", headers=bob)).json()["sessions"] == []
            assert (await names["agent"].host.target().session(session)).principal == "ann"
