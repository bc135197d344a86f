from bdk.sessions import Send
from bdk.testing import Reply, ScriptedModel, write_project
from bdk_playground.costs import cost_series
from bdk_runtime.host import open_agent


async def test_a_turn_with_no_price_hides_no_others_and_a_deleted_session_is_passed_over(tmp_path):
    model = ScriptedModel([Reply("a", cost_usd=2), Reply("b"), Reply("c")])
    async with open_agent(write_project(tmp_path, {"bot/instructions.md": "Help."}), model=model) as host:
        target = host.target()

        async def turn(session_id=None):
            receipt = await target.send(Send(message="Hi", session_id=session_id))
            async for _ in target.batches(receipt.session_id, until_idle=True):
                pass
            return receipt.session_id

        async def totals():
            periods = await cost_series(target, "day", 2)
            return [sum(getattr(each, name) for each in periods) for name in ("turns", "usd")]

        mixed = await turn(await turn())
        await turn()
        assert await totals() == [3, 2]

        listed = target.sessions

        async def list_then_delete(**options):
            page = await listed(**options)
            await target.delete(mixed)
            return page

        target.sessions = list_then_delete
        assert await totals() == [1, 0]
