from base64 import b64decode

from bdk.models import ModelError
from bdk.sessions import Image
from bdk.testing import ScriptedModel, call, write_project
from bdk_runtime.host import open_agent
from tests.runtime.agents import Running, of_type

PICTURE = Image("image/png", "AAAA")


async def test_a_refused_image_does_not_fail_later_turns(start):
    agent = await start(["A cat.", ModelError("That image is too large."), "Hello."])
    receipt = None
    for images in ([PICTURE], [PICTURE], []):
        receipt = await agent.send("Look", receipt, images=images)
        await agent.settle(receipt)
    seen, _, refused, _ = agent.model.requests[-1].messages
    assert (list(seen.images), list(refused.images)) == ([PICTURE], [])
    assert "left out" in refused.text


CAMERA = '''
from bdk import WithImages, tool

@tool(effect="read")
def shoot(marks: list[str], size: int = 0) -> WithImages:
    """Take pictures."""
    return WithImages({"taken": marks}, [(b"\\x89PNG" * bool(mark) + mark.encode()).ljust(size) for mark in marks])
'''


def camera(folder, model):
    return open_agent(write_project(folder, {"bot/instructions.md": "Look.", "bot/tools/c.py": CAMERA}), model=model)


def shown(request):
    return [
        b64decode(image.data)[4:].decode().strip() for each in request.messages for image in getattr(each, "images", ())
    ]


async def test_a_tools_images_are_blobs_that_outlast_a_restart_and_go_with_the_session(tmp_path):
    model = ScriptedModel([call("shoot", marks=["cat", "", "dog"]), "Pets.", "Still pets."])
    async with camera(tmp_path, model) as host:
        agent = Running(host, model, None)
        receipt = await agent.send()
        [result] = of_type(await agent.settle(receipt), "action.result")
    assert shown(model.requests[-1]) == ["cat", "dog"]
    assert "1 of its images are left out" in result["output"]
    assert [set(image) for image in result["images"]] == [{"id", "size"}] * 2
    async with camera(tmp_path, model) as host:
        await Running(host, model, None).ask("Again", receipt)
        assert (len(model.requests), shown(model.requests[-1])) == (3, ["cat", "dog"])
        await host.target().delete(receipt.session_id)
        assert await host.store.records("images") == []


async def test_older_and_oversized_images_are_left_out(tmp_path):
    shots = [call("shoot", marks=[str(number)]) for number in range(21)]
    model = ScriptedModel([*shots, call("shoot", marks=["big"], size=3_750_001), "Done."])
    async with camera(tmp_path, model) as host:
        await Running(host, model, None).ask()
    assert len(shown(model.requests[20])) == 20
    assert shown(model.requests[-1]) == [str(number) for number in range(11, 21)]
    assert "newer ones have taken their place" in model.requests[-1].messages[2].text


async def test_a_model_that_takes_no_images_gets_the_result_without_them(tmp_path):
    model = ScriptedModel([call("shoot", marks=["cat"]), ModelError("HTTP 400"), "I cannot see.", ModelError("No.")])
    async with camera(tmp_path, model) as host:
        agent = Running(host, model, None)
        receipt = await agent.send()
        assert of_type(await agent.settle(receipt), "turn.completed")[0]["text"] == "I cannot see."
        assert shown(model.requests[-1]) == []
        assert "the model refused" in agent.heard[-1]
        assert of_type(await agent.ask("More", receipt), "turn.failed")[0]["message"] == "No."


async def test_a_refusal_with_another_cause_loses_no_image_that_the_model_has_seen(tmp_path):
    unpaid = ModelError("HTTP 400: Your credit balance is too low.")
    model = ScriptedModel([call("shoot", marks=["cat"]), "A cat.", unpaid, unpaid, "Still a cat."])
    async with camera(tmp_path, model) as host:
        agent = Running(host, model, None)
        await agent.settle(receipt := await agent.send())
        assert of_type(await agent.ask("Its colour?", receipt), "turn.failed")
        await agent.ask("I have paid.", receipt)
    assert shown(model.requests[-1]) == ["cat"]
