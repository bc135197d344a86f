"""A replica is lost before its turns have workflows, and no one other replica has room for them all."""

import asyncio
import json
import signal
from contextlib import ExitStack

import httpx
import pytest

from bdk.testing import ScriptedModel, serve, write_project
from tests.cluster.test_failures import EXTRAS, leaders
from tests.durability.test_sigkill import AGENT, eventually, respond

pytestmark = pytest.mark.heavy

LIMITED = AGENT | {
    "bot/agent.py": "from bdk import Agent\nagent = Agent(model='openai/scripted', max_running_turns=2)\n",
    "bot/tools/hang.py": EXTRAS["bot/tools/hang.py"],
}


@pytest.mark.timeout(200)
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
async def test_its_turns_go_on_once_and_in_order(tmp_path, url, temporal, blow):
    project = write_project(tmp_path / f"early-{blow:d}", LIMITED)
    ledger = project / "ledger"
    ledger.touch()
    with ScriptedModel(respond).serve() as model, ExitStack() as stack:
        env = model.env | {"BDK_STORE": url, "BDK_TEMPORAL": temporal.address}
        options = ("--grace", "0", "--state-root")
        replicas = [stack.enter_context(serve(project, *options, tmp_path / name, env=env)) for name in "abc"]
        async with httpx.AsyncClient(timeout=60) as http:

            async def send(replica, message, session_id=None):
                path, more = (f"/{session_id}", {"admission": "coalesce"}) if session_id else ("", {})
                sent = await http.post(f"{replica.url}/v1/session{path}", json={"message": message, **more})
                return sent.raise_for_status().json()["sessionId"]

            async def story(replica, session_id):
                stream = await http.get(f"{replica.url}/v1/session/{session_id}/stream?until=idle")
                events = [json.loads(line) for line in stream.text.splitlines() if line]
                return [each["data"]["text"] for each in events if each["type"] == "turn.completed"]

            async def no_leader():
                return not await leaders(http, replicas)

            await eventually(no_leader)
            (struck,) = await leaders(http, replicas)  # The one that sweeps for turns without a holder.
            others = [each for each in replicas if each is not struck]
            for each in replicas:
                await story(each, await send(each, "say warm"))
            for number, each in enumerate(others):
                await send(each, f"hang busy{number}")
            running = [await send(struck, f"hang lost{number}") for number in range(2)]
            while ledger.read_text().count("hang:lost") < 2:
                await asyncio.sleep(0.01)
            await send(struck, "say later", running[0])
            queued = await asyncio.gather(*(send(struck, f"say queued{number}") for number in range(6)))
            stack.callback(struck.process.send_signal, signal.SIGCONT)
            struck.process.send_signal(blow)

            keys = [["lost0", "later"], ["lost1"], *([f"queued{number}"] for number in range(6))]
            expected = [[f"All done with {key}" for key in each] for each in keys]
            assert [await story(others[0], each) for each in (*running, *queued)] == expected
            struck.process.send_signal(signal.SIGCONT)
            await asyncio.sleep(2)
            assert [await story(others[1], each) for each in (*running, *queued)] == expected
            assert sorted(ledger.read_text().split()) == ["hang:busy0", "hang:busy1", "hang:lost0", "hang:lost1"]
