import json
import shutil
from pathlib import Path

import httpx

from bdk.testing import ScriptedModel, call, serve
from bdk_runtime.host import open_agent

EXAMPLE = Path(__file__).parents[2] / "examples/expenses"


def test_a_claim_goes_from_the_channel_through_the_auditor_and_an_approval_to_a_payout(tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "expenses", ignore=shutil.ignore_patterns(".*"))
    verdicts = [{"row": row, "accepted": row < 3, "reason": "policy"} for row in (1, 2, 3)]
    model = ScriptedModel(
        [
            call("load_skill", name="policy"),
            call("delegate", subagent="auditor", task="Check claims/7.csv"),
            call("read", path="claims/7.csv"),
            json.dumps(verdicts),
            call("reimburse", claim="7", rows=[{"number": 1, "amount": "86.40"}, {"number": 2, "amount": "18.90"}]),
            "Paid 105.30.",
        ]
    )
    claim = {"claimant": "u1", "csv": (EXAMPLE / "bot/sandbox/workspace/claims/sample.csv").read_text()}
    with model.serve() as provider:
        env = provider.env | {"BDK_MODEL": "openai/scripted", "CLAIMS_TOKEN": "form-token"}
        with serve(project, "--dev", env=env) as server, httpx.Client(base_url=f"{server.url}/v1", timeout=60) as http:
            accepted = http.post("/channels/claims/7", json=claim, headers={"Authorization": "Bearer form-token"})
            session = f"/session/{accepted.json()['sessionId']}"
            while http.get(f"{session}/stream?until=idle").status_code == 404:
                assert server.process.poll() is None
            [approval] = http.get(session).json()["approvals"]
            assert http.post("/tools/list_payouts", json={"input": {}}).json()["result"] == []
            http.post(f"{session}/approvals/{approval['callId']}", json={"approved": True}).raise_for_status()
            assert "Paid 105.30." in http.get(f"{session}/stream?until=idle").text
            [payout] = http.post("/tools/list_payouts", json={"input": {}}).json()["result"]
            assert (payout["claim"], payout["amount"]) == ("7", "105.30")
            assert [artifact["title"] for artifact in http.get("/artifacts").json()["artifacts"]] == ["Claim 7"]
    heard = [request.messages[-1].text for request in model.requests]
    assert "180.00 a night" in heard[1]
    assert "Return ticket" in heard[3]
    assert json.loads(heard[4]) == verdicts


async def test_only_the_approved_amount_is_paid(tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "expenses", ignore=shutil.ignore_patterns(".*"))
    async with open_agent(project, model=ScriptedModel([])) as host:
        rows = [{"number": 3, "amount": "24.00"}]
        outcome = await host.target().call_tool("reimburse", {"claim": "sample", "rows": rows}, approved=True)
    assert (outcome.is_error, outcome.result) == (True, "The claim has no row 3 of 24.00. Check it again.")
