"""A loopback listener for `gh webhook forward`, which can post to just one URL."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from bdk.channels.auth import same
from bdk.channels.web import MAX_BODY_BYTES


class Received(NamedTuple):
    event: str
    delivery: str
    content_type: str
    body: bytes


@contextmanager
def listening(take: Callable[[Received], Coroutine[Any, Any, bool]]) -> Iterator[str]:
    """Yields the URL. What arrives there gets signed, so its path cannot be guessed."""
    loop, path = asyncio.get_running_loop(), f"/{secrets.token_urlsafe(24)}"

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_POST(self) -> None:
            self.send_response(self._status())
            self.send_header("Content-Length", "0")
            self.end_headers()

        def _status(self) -> int:
            length = self.headers.get("Content-Length", "")
            if not same(self.path, path):
                return 404
            if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
                return 413 if length.isdecimal() else 411
            event, delivery = self.headers.get("X-GitHub-Event", ""), self.headers.get("X-GitHub-Delivery", "")
            content_type = self.headers.get("Content-Type", "application/json")
            received = Received(event, delivery, content_type, self.rfile.read(int(length)))
            return 200 if asyncio.run_coroutine_threadsafe(take(received), loop).result() else 502

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{path}"
        finally:
            server.shutdown()
