import asyncio

from bdk.sessions import Send

TOOLS = '''
import asyncio, json, sys, threading
from bdk import Context, ToolError, tool

meeting = threading.Barrier(2)

def note(ctx, text):
    with open(ctx.host.project.root / "effects", "a") as file:
        print(text, file=file)

@tool(effect="read")
async def echo(text: str) -> str:
    """Say it back."""
    return text

@tool(effect="read")
def meet() -> str:
    """Return once a second call is running too."""
    meeting.wait(30)
    return "met"

@tool
async def pay(what: str, ctx: Context, hang: bool = False) -> dict:
    """Have an effect."""
    note(ctx, what)
    await asyncio.sleep(3600 if hang else 0)
    return {"paid": what}

@tool(effect="idempotent")
async def sync(ctx: Context) -> str:
    """Hang the first time."""
    note(ctx, "sync")
    await asyncio.sleep(3600 if (ctx.host.project.root / "effects").read_text() == "sync\\n" else 0)
    return "synced"

@tool(needs_approval=True)
async def refund(what: str, ctx: Context) -> str:
    """Have an effect, if a person agrees."""
    note(ctx, what)
    return "refunded"

@tool(effect="read", timeout=0.05)
async def misbehave(how: str) -> object:
    """Fail."""
    if how == "raise":
        raise KeyError("lost")
    if how == "refuse":
        raise ToolError("No such order.")
    if how == "exit":
        sys.exit(3)
    if how == "cancel":
        raise asyncio.CancelledError
    if how == "group":
        raise BaseExceptionGroup("A task group", [SystemExit()])
    if how == "nest":
        return json.loads("[" * 600 + "]" * 600)
    if how == "surrogate":
        return "a\\udc80b"
    await asyncio.sleep(3600)

@tool(effect="read")
def clock(ctx: Context) -> str:
    """The time."""
    ctx.wait(ctx.record("custom.looked", {"at": "clock"}))
    return ctx.now().isoformat()
'''


class Running:
    def __init__(self, host, model, close):
        self.host, self.model, self.close = host, model, close
        self.target = host.target()

    async def send(self, message="Hi", to=None, **options):
        return await self.target.send(Send(message=message, session_id=to and to.session_id, **options))

    async def settle(self, receipt):
        return [event async for event in self.target.stream(receipt.session_id, receipt.index, until_idle=True)]

    async def ask(self, message="Hi", to=None, **options):
        return await self.settle(await self.send(message, to, **options))

    @property
    def effects(self):
        file = self.host.project.root / "effects"
        return file.read_text().split() if file.exists() else []

    @property
    def heard(self):
        """The texts of the last request."""
        return [message.text for message in self.model.requests[-1].messages]


def of_type(events, kind):
    return [event.data for event in events if event.type == kind]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)
