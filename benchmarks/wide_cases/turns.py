"""Turns of unusual shape, in this process, on the real provider and a model that costs next to nothing."""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import bench
from timing import case
from wide_cases.sessions import long_session

from bdk.sessions import Send
from bdk.testing import write_project
from bdk_models.model import HttpModel
from bdk_runtime.host import open_agent

FILES = {
    "bot/instructions.md": "Work.",
    "bot/agent.py": "import bdk\nagent = bdk.Agent(max_steps=10**6)",
    "bot/subagents/clerk/instructions.md": "Help.",
    "bot/tools/kit.py": '''
from bdk import tool

@tool(effect="read")
def look(n: int) -> str:
    """Read."""
    return "seen"

@tool
async def put(n: int) -> str:
    """Write."""
    return "done"

@tool(effect="read")
async def dump(n: int) -> list:
    """Return about n kB."""
    return [{"row": row, "text": "word " * 16} for row in range(n * 10)]
''',
}


def calls(name, arguments):
    functions = ({"name": name, "arguments": json.dumps(each)} for each in arguments)
    return [{"tool_calls": [{"index": at, "function": function}]} for at, function in enumerate(functions)]


@asynccontextmanager
async def model_saying(replies):
    """Each reply is a list of deltas. After the last one it answers in a word."""

    def response(deltas):
        chunks = [{"delta": delta} for delta in deltas] + [{"finish_reason": "stop"}]
        body = "".join(f"data: {json.dumps({'choices': [chunk]})}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        return f"HTTP/1.1 200 OK\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()

    responses, last = iter([response(deltas) for deltas in replies]), response([{"content": "Done."}])

    async def serve(reader, writer):
        while await reader.readline():
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            writer.write(next(responses, last))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024) as server:
        model = HttpModel("ollama/any", {"OLLAMA_BASE_URL": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"})
        try:
            yield model
        finally:
            await model.aclose()


async def ask(host, message="Go", session_id=None):
    target = host.target()
    receipt = await target.send(Send(message=message, session_id=session_id))
    events = [event async for event in target.stream(receipt.session_id, receipt.index, until_idle=True)]
    if events[-2].type != "turn.completed" or any(event.data.get("isError") for event in events):
        raise SystemExit(f"The turn failed: {events[-2]}")
    return receipt.session_id


def shape(label, unit, small, replies):
    async def measure(timer, count):
        with TemporaryDirectory() as work:
            async with (
                model_saying([[{"content": "Warm."}], *replies(count)]) as model,
                open_agent(write_project(Path(work), FILES), model=model) as host,
            ):
                await ask(host)
                with timer.timing(label):
                    await ask(host)

    return case(unit, small, small * 10)(measure)


def numbered(count):
    return [{"n": number} for number in range(count)]


steps = shape("a turn of many steps", "steps", 50, lambda n: [calls("look", [each]) for each in numbered(n)])
reads = shape("a step of parallel calls", "reads", 200, lambda n: [calls("look", numbered(n))])
writes = shape("a step of calls in order", "writes", 100, lambda n: [calls("put", numbered(n))])
output = shape("a huge tool output", "kB", 3000, lambda n: [calls("dump", [{"n": n}])])
stream = shape("a long stream", "chunks", 20_000, lambda n: [[{"content": "word "}] * n])
subagents = shape(
    "a step of many subagents",
    "subagents",
    30,
    lambda n: [calls("delegate", [{"subagent": "clerk", "task": str(each)} for each in range(n)])],
)


@case("turns of 2,000 characters", 100, 1000)
async def history(timer, count):
    with TemporaryDirectory() as work:
        project, session_id = write_project(Path(work), FILES), None
        async with model_saying([]) as model:
            async with open_agent(project, model=model) as host:
                with timer.timing("a long conversation"):
                    for _ in range(count):
                        session_id = await ask(host, "word " * 400, session_id)
            async with open_agent(project, model=model) as host:
                with timer.timing("its next turn after a restart"):
                    await ask(host, session_id=session_id)


@case("events that were never compacted", 10_000, 100_000)
async def reopening(timer, count):
    with bench() as (work, _):
        session_id, _ = await long_session(work / "agent", count)
        async with model_saying([]) as model, open_agent(work / "agent", model=model) as host:
            with timer.timing("listing the session"):
                await host.target().sessions()
            for label in ("opening it, and a turn", "the turn after that"):
                with timer.timing(label):
                    await ask(host, session_id=session_id)
