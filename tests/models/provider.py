"""A provider on loopback that answers with exactly the bytes that a test gives it."""

import asyncio
import json
from contextlib import suppress

from bdk.models import ModelRequest, UserMessage
from bdk.tools import Tool

KEY = "sk-secret-0123456789"
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
DONE = b"data: [DONE]\n\n"
HANG_UP = None

WEATHER = Tool(
    name="get_weather",
    description="Weather.",
    parameters={"type": "object", "properties": {"city": {"type": "string"}}},
    run=None,
)


def piece(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def event(value):
    return value if isinstance(value, bytes) else b"data: %s\n\n" % json.dumps(value).encode()


def stream(*events, then=END):
    return [STREAM_HEAD, *(piece(event(value)) for value in events), then]


def http(status, body="", **headers):
    content = (body if isinstance(body, str) else json.dumps(body)).encode()
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return [f"HTTP/1.1 {status} X\r\n{lines}content-length: {len(content)}\r\n\r\n".encode() + content]


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def answer(text="ok"):
    return stream(chunk(content=text), chunk("stop"), DONE)


class Provider:
    """Each of `replies` is an iterable of bytes to write, seconds to wait, coroutine functions, or `HANG_UP`."""

    def __init__(self):
        self.replies = []
        self.requests = []
        self.connections = 0
        self._tasks = []

    async def start(self, tls=None):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls, backlog=1024)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def stop(self):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @property
    def sent(self):
        return self.requests[-1]["body"]

    async def _serve(self, reader, writer):
        self.connections += 1
        self._tasks.append(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while await self._exchange(reader, writer):
                pass
        writer.close()

    async def _exchange(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        self.requests.append({"target": first.split()[1], "headers": headers, "body": json.loads(body or "null")})
        for step in self.replies.pop(0):
            if step is HANG_UP:
                return False
            if isinstance(step, bytes):
                writer.write(step)
                await writer.drain()
            else:
                await (step() if callable(step) else asyncio.sleep(step))
        return True


class Heard:
    def __init__(self):
        self.texts, self.thoughts = [], []
        self.text, self.reasoning = self.texts.append, self.thoughts.append
        self.meter = lambda so_far: None


async def ask(model, *messages, heard=None, **fields):
    request = ModelRequest(**{"instructions": "Be brief.", "messages": messages or [UserMessage("Hi")], **fields})
    return await model.respond(request, heard or Heard())
