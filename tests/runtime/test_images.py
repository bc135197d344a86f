from bdk.models import ModelError
from bdk.sessions import Image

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
