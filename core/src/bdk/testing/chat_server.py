"""Serves a model as OpenAI chat completions on loopback."""

import asyncio
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from bdk.errors import describe
from bdk.models import ContextOverflowError, Model, ModelError, ModelReply
from bdk.testing.chat_format import Json, read_request, write_call, write_usage


class ModelServer(ThreadingHTTPServer):
    """Listens from the moment that it is made until `close`, or the end of its `with` block."""

    request_queue_size = 1024

    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "scripted", "BDK_MODEL": "openai/scripted"}
        """Makes `openai/scripted` this server, and the model of an agent that names none."""
        self.bodies: list[Json] = []
        """Each request as it was sent."""
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ModelServer

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may leave at any time: that is how it cancels.
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._started = False
        if self.path != "/v1/chat/completions":
            self._send(404, {"error": {"message": f"No route {self.path}.", "type": "invalid_request_error"}})
            return
        try:
            self._body: Json = json.loads(content)
            self.server.bodies.append(self._body)
            reply = asyncio.run(self._respond())
        except asyncio.CancelledError:
            self.close_connection = True
        except Exception as error:
            self._fail(error)
        else:
            self._finish(reply)

    def text(self, delta: str) -> None:
        self._delta({"content": delta})

    def reasoning(self, delta: str) -> None:
        self._delta({"reasoning_content": delta})

    def meter(self, so_far: object) -> None:
        """Chat completions count tokens only at the end."""

    async def _respond(self) -> ModelReply:
        task = asyncio.create_task(self.server.model.respond(read_request(self._body), self))
        while not (task.done() or self.server.closed.is_set()):
            await asyncio.wait([task], timeout=0.1)
        task.cancel()
        return await task

    def _finish(self, reply: ModelReply) -> None:
        calls = [write_call(call) for call in reply.message.calls]
        reason = "tool_calls" if calls else "stop"
        usage = {"usage": write_usage(reply.usage)} if reply.usage else {}
        if not self._body.get("stream"):
            message: Json = {"role": "assistant", "content": reply.message.text or None}
            choice = {
                "index": 0,
                "message": message | ({"tool_calls": calls} if calls else {}),
                "finish_reason": reason,
            }
            self._send(200, self._document("chat.completion", [choice]) | usage)
            return
        for index, call in enumerate(calls):
            self._delta({"tool_calls": [{"index": index, **call}]})
        self._delta({}, reason)
        if usage and (self._body.get("stream_options") or {}).get("include_usage"):
            self._event(json.dumps(self._document("chat.completion.chunk", []) | usage))
        self._event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _fail(self, error: Exception) -> None:
        if self._started:
            self.close_connection = True  # The stream is cut off.
            return
        retryable = isinstance(error, ModelError) and error.retryable
        wait = error.retry_after if isinstance(error, ModelError) else None
        body = {
            "message": describe(error),
            "type": "server_error" if retryable else "invalid_request_error",
            "code": "context_length_exceeded" if isinstance(error, ContextOverflowError) else None,
        }
        self._send((503 if wait is None else 429) if retryable else 400, {"error": body}, wait)

    def _document(self, kind: str, choices: list[Json]) -> Json:
        model = self._body.get("model")
        return {
            "id": "chatcmpl-scripted",
            "object": kind,
            "created": int(time.time()),
            "model": model,
            "choices": choices,
        }

    def _delta(self, delta: Json, finish_reason: str | None = None) -> None:
        if self._body.get("stream"):
            role = {} if self._started else {"role": "assistant"}
            choice = {"index": 0, "delta": role | delta, "finish_reason": finish_reason}
            self._event(json.dumps(self._document("chat.completion.chunk", [choice])))

    def _event(self, data: str) -> None:
        if not self._started:
            self._started = True
            self._head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        chunk = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _send(self, status: int, document: Json, retry_after: float | None = None) -> None:
        content = json.dumps(document).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        self._head(status, headers if retry_after is None else headers | {"Retry-After": f"{retry_after:g}"})
        self.wfile.write(content)

    def _head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
