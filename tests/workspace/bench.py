from bdk.host import Origin
from bdk.sessions import Caller, Send

AGENT = {
    "bot/instructions.md": "Help.",
    "bot/agent.py": (
        "from bdk import Agent\n"
        "agent = Agent(tools='read write edit delete ls glob grep shell memory artifacts'.split())\n"
    ),
    ".env": "TOKEN=hush\n",
}


class Bench:
    """A running agent with every built-in tool, and one session to call them in."""

    def __init__(self, host, model):
        self.host, self.model, self.session_id = host, model, None

    @property
    def folder(self):
        return self.host.workspaces.path(self.session_id)

    async def start(self, *steps, principal="ann", conversation=None, **fields):
        """Run a first turn of these steps, and return the session's id."""
        self.model.add(*steps)
        origin = Origin(caller=Caller(principal), conversation=conversation, shared=conversation is not None)
        receipt = await self.host.send(Send(message="Go.", **fields), origin)
        async for _ in self.host.target().stream(receipt.session_id, until_idle=True):
            pass
        return receipt.session_id

    async def context(self, **fields):
        return self.host.context(await self.host.target().session(await self.start(**fields)))

    async def outputs(self, session_id):
        events = await self.host.target().events(session_id)
        return [event.data["output"] for event in events if event.type == "action.result"]

    async def call(self, tool, **arguments):
        return await self.host.target().call_tool(tool, arguments, session_id=self.session_id)

    async def ok(self, tool, **arguments):
        outcome = await self.call(tool, **arguments)
        assert not outcome.is_error, outcome.result
        return outcome.result

    async def error(self, tool, **arguments):
        outcome = await self.call(tool, **arguments)
        assert outcome.is_error, outcome.result
        return outcome.result
