"""An agent whose model does what the last message says."""

from contextlib import contextmanager
from pathlib import Path

from attrs import frozen

from bdk.models import ModelError, ToolResult, UserMessage
from bdk.testing import Gate, Reply, ScriptedModel, call, run, serve, write_project

PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)
HELD = []
"""A test puts a `Gate` here before it sends "Hold"."""

FILES = {
    "bot/instructions.md": "Report the weather.\n",
    "bot/skills/forecasts.md": "---\ndescription: How to forecast.\n---\nLook at the sky.\n",
    "bot/tools/all.py": '''
import logging
from bdk import Context, ToolError, tool

@tool(effect="read")
def get_weather(city: str) -> str:
    """Current weather for a city."""
    logging.getLogger("weather").warning("Asked about %s", city)
    if city == "Atlantis":
        raise ToolError("No such city.")
    return f"Sunny in {city}"

@tool(effect="read")
def today(ctx: Context) -> str:
    """The date."""
    return ctx.now().date().isoformat()

@tool
def book(city: str) -> str:
    """Book a trip."""
    return "booked"

@tool(needs_approval=True)
def refund(order: str) -> str:
    """Refund an order."""
    return f"refunded {order}"

@tool
async def publish(ctx: Context) -> str:
    """Keep a page."""
    return (await ctx.artifacts.tag("page", "A page", content="<script>1</script>", media_type="text/html")).id
''',
}


def respond(request):
    last = request.messages[-1]
    if isinstance(last, ToolResult):
        return f"Result: {last.text}"
    assert isinstance(last, UserMessage)
    match last.text.rstrip("?").split():
        case [*_, "weather", "in", city]:
            return call("get_weather", city=city)
        case ["Refund", "order", *orders]:
            return [call("refund", order=order) for order in orders]
        case ["Book", city]:
            return [call("book", city=city), call("today")]
        case ["Hang", *_]:
            return Reply("Thinking it over ", gate=Gate())
        case ["Hold"]:
            return Reply("A late reply", gate=HELD.pop())
        case ["Fail"]:
            return ModelError("The model refused.")
        case ["Count", number]:
            return " ".join(f"n{n}\u2028é" for n in range(int(number)))
        case ["Escape"]:
            return "a\x1b]0;title\x07b\x9b2J"
    return f"Echo: {last.text}" + "".join(f" [{image.media_type}]" for image in last.images)


@frozen
class Agent:
    folder: Path
    env: dict
    url: str | None = None

    def bdk(self, *args, input="", **env):  # noqa: A002
        target = ["--url", self.url] if self.url else []
        return run(*args, *target, cwd=self.folder, env=self.env | env, input=input)


@contextmanager
def local_agent(root):
    with ScriptedModel(respond).serve() as model:
        home = {"HOME": str(root), "BDK_CONFIG_DIR": str(root / "config"), "BDK_BEARER_TOKEN": None}
        yield Agent(write_project(root / "weather", FILES), model.env | home)


@contextmanager
def served_agent(root, *args):
    with local_agent(root) as agent, serve(root, "--mode", "multi", *args, env=agent.env) as server:
        yield Agent(agent.folder, agent.env, f"{server.url.rstrip('/')}/weather")
