"""The agent that the playground's tests talk to."""

import subprocess
import sys
from contextlib import contextmanager

from bdk.models import ModelError, ToolResult
from bdk.testing import Gate, Reply, call
from bdk.usage import Usage

TOKEN = "a-token-for-tests"
AUTH = {"authorization": f"Bearer {TOKEN}"}
GATES = {}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
ANSWER = """Order **A-1042** has shipped.

| Item | Carrier | Arrives |
|---|---|---|
| Desk lamp | Post | Tuesday |

To check it from your own code:

```python
order = find_order("A-1042")
print(order["status"])  # shipped
```"""
FILES = {
    "bot/instructions.md": "You help customers with their **orders**.\n",
    "bot/skills/returns.md": "---\ndescription: How returns work.\n---\nAccept returns for 30 days.\n",
    "bot/schedules/digest.md": "---\ncron: 0 9 * * *\n---\nWrite the digest.\n",
    "bot/subagents/checker/instructions.md": "Checks an order.\n",
    "bot/subagents/checker/tools/refund.py": "from bdk import tool\n"
    "@tool(needs_approval=True)\ndef refund(order: str) -> str:\n    'Refund.'\n    return 'refunded'",
    "bot/channels/desk.py": """from bdk.channels import Message
from bdk_channels import CustomChannel
channel = CustomChannel()

@channel.on_post("/")
def ticket():
    return Message("From the desk", conversation="t1")

@channel.on_reply
def reply(part, ctx):
    pass
""",
    "bot/tools/orders.py": '''from bdk import Context, tool

@tool(effect="read")
def find_order(order: str, limit: int = 1, tags: list[str] | None = None) -> dict:
    """Look up an order."""
    return {"order": order, "status": "shipped", "limit": limit, "tags": tags}

@tool(needs_approval=True)
def refund(order: str) -> str:
    """Refund an order."""
    return "refunded"

@tool
async def follow_up(ctx: Context) -> str:
    """Come back to this tomorrow."""
    await ctx.reminders.set(delay="1d", prompt="Ask how it went.")
    return "set"
''',
    "bot/tools/photo.py": "import base64\nfrom bdk import WithImages, tool\n"
    "@tool\ndef photo() -> WithImages:\n    'Of the parcel.'\n"
    f"    return WithImages('At the door.', [base64.b64decode({PIXEL!r})])",
    "evals/orders.eval.py": """from bdk_evals import case

@case(tags=["smoke"])
async def found(t):
    await t.send("Where is my order?")
    t.called_tool("find_order")

@case()
async def wrong(t):
    await t.send("Hello")
    t.called_tool("refund")

@case()
async def slow(t):
    await t.send("hold the case")
    t.succeeded()
""",
}


def respond(request):
    last = request.messages[-1]
    if isinstance(last, ToolResult):
        return Reply(ANSWER if last.tool_name == "find_order" else "Settled.", usage=Usage(960, 84), delay=0.1)
    if last.text.startswith("hold"):
        return Reply("So far", gate=GATES.setdefault(last.text, Gate()))
    if last.text == "fail":
        return ModelError("No credit is left.")
    if last.text.startswith("delegate"):
        return call("delegate", subagent="checker", task="Please refund it.")
    if last.text.startswith("remind"):
        return call("follow_up")
    if last.text.startswith("photo"):
        return call("photo")
    if "images that photo returned" in last.text:
        return "Settled."
    if "refund" in last.text:
        return call("refund", order="A-1042")
    if "order" in last.text:
        return Reply(calls=[call("find_order", order="A-1042")], reasoning="Look it up.", usage=Usage(820, 31))
    return f"Echo: {last.text}"


@contextmanager
def printed_url(*args):
    with subprocess.Popen(
        [sys.executable, "-m", "bdk", *args, "--print"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
