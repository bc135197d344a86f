"""What goes wrong only after a while, or when someone steers the model."""

import os
from functools import partialmethod

from aiohttp import web
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from bdk.testing import call
from bdk_github import GitHubChannel
from bdk_slack.connection import Connection
from tests.runtime.agents import of_type, until
from tests.slack.stand_in import TOKENS, Slack

SLOW_TOOL = '''
from bdk import Context, tool

@tool
def dig(ctx: Context) -> str:
    """Work until told to stop, and answer anyway."""
    root = ctx.host.project.root
    (root / "began").touch()
    if ctx.cancelled.wait(60):
        (root / "told").touch()
    return "Too late."
'''


async def test_a_plain_tool_blocks_no_other_session_hears_of_a_stop_and_its_late_result_is_dropped(start, tmp_path):
    agent = await start([call("dig"), "Meanwhile.", "After."], {"bot/tools/dig.py": SLOW_TOOL})
    receipt = await agent.send()
    await until((tmp_path / "began").exists)
    assert of_type(await agent.ask(), "turn.completed")[0]["text"] == "Meanwhile."
    await agent.target.stop(receipt.session_id)
    await until((tmp_path / "told").exists)
    await agent.ask("And now?", receipt)
    (result,) = of_type(await agent.target.events(receipt.session_id), "action.result")
    assert "outcome is unknown" in result["output"]


async def test_a_turn_does_not_store_the_history_again(start, tmp_path):
    agent, turns, size = await start(lambda _: "Noted."), 30, 10_000
    receipt = await agent.send()
    for _ in range(turns):
        await agent.settle(receipt)
        receipt = await agent.send(os.urandom(size // 2).hex(), receipt)
    await agent.close()
    assert (tmp_path / ".bdk/state.db").stat().st_size < 3 * turns * size


async def test_a_slack_socket_that_falls_silent_is_replaced(monkeypatch):
    async def ignore(*_):
        pass

    monkeypatch.setattr(web.WebSocketResponse, "pong", ignore)
    monkeypatch.setattr(SocketModeClient, "__init__", partialmethod(SocketModeClient.__init__, ping_interval=0.05))
    with Slack() as slack:
        monkeypatch.setenv("SLACK_API_BASE_URL", slack.env["SLACK_API_BASE_URL"])
        connection = Connection(TOKENS["app"], ignore)
        try:
            await until(lambda: (health := connection.health()).ok and health.details["reconnects"])
        finally:
            await connection.aclose()


async def test_text_in_a_pull_request_has_no_tool_to_approve_it_or_to_reach_another():
    tools = await GitHubChannel().other_tools(None)
    assert {"pr_approve", "pr_merge", "pr_comment"} & {tool.name for tool in tools} == {"pr_comment"}
    assert not {"repo", "number", "url"} & {name for tool in tools for name in tool.parameters["properties"]}
