from bdk.sessions import Send
from bdk.testing import ScriptedModel, write_project
from bdk.trajectory import Trajectory
from bdk_runtime.host import open_agent


async def test_a_reload_picks_up_a_models_new_settings(tmp_path, monkeypatch):
    write_project(tmp_path, {"bot/instructions.md": "Hi."})
    monkeypatch.setenv("BDK_MODEL", "openai/scripted")
    with ScriptedModel(["Old."]).serve() as old, ScriptedModel(["New."]).serve() as new:
        async with open_agent(tmp_path) as host:
            for provider, answer in ((old, "Old."), (new, "New.")):
                monkeypatch.setenv("OPENAI_BASE_URL", provider.env["OPENAI_BASE_URL"])
                await host.replace_project(host.project)
                receipt = await host.target().send(Send(message="Hi"))
                events = [event async for event in host.target().stream(receipt.session_id, until_idle=True)]
                assert Trajectory.of(events).final_text == answer
            kept = host.models
            await host.replace_project(host.project)
            assert host.models is kept
