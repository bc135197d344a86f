"""The stream of messages to a connection's server: a child process, or HTTP."""

import logging
import os
import shutil
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any

import anyio
import httpx2
from attrs import define
from mcp import StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from bdk.errors import InvalidError, NotFoundError, UnavailableError
from bdk.network import is_loopback_name
from bdk.text import shorten
from bdk.threads import in_thread
from bdk_mcp.connections.definition import fill
from bdk_mcp.connections.link import Link
from bdk_mcp.guard import guarded
from bdk_mcp.lines import MAX_MESSAGE_BYTES
from bdk_mcp.oauth.flow import account_auth, stored_auth
from bdk_mcp.seams import Endpoint, open_account

# What a child needs to reach the network and to read text, beyond the few variables that the SDK passes on.
_INHERITED = ("LANG", "LC_ALL", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_REMEDIES = {401: " Check its credentials.", 403: " Check its credentials.", 404: " Check its url."}
HTTP_STATUS = "bdk/httpStatus"
"""In the data of an error that stands for a refusal."""

logger = logging.getLogger("bdk.mcp")
# Many servers print a banner on stdout. The SDK would log a traceback for each such line.
logging.getLogger("mcp.client.stdio").addFilter(lambda record: record.funcName != "_parse_line")


@define
class Clues:
    """What explains a failure better than the SDK's error does."""

    stderr: str = ""


@asynccontextmanager
async def open_transport(
    link: Link, clues: Clues, ended: Callable[[], None], auth: httpx2.Auth | None
) -> AsyncIterator[Any]:
    """`ended` is called as soon as a child process has gone."""
    async with _child(link, clues, ended) if link.connection.command else _http(link, auth) as streams:
        yield streams


@asynccontextmanager
async def _child(link: Link, clues: Clues, ended: Callable[[], None]) -> AsyncIterator[Any]:
    parameters = _parameters(link)
    reading, writing = os.pipe()
    listener = threading.Thread(target=copy_context().run, args=(_log_stderr, link.name, reading, clues), daemon=True)
    listener.start()
    sender, receiver = anyio.create_memory_object_stream[Any]()

    async def pass_on(messages: Any) -> None:
        with sender, suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            async for message in messages:
                if isinstance(message, Exception):
                    logger.debug("%s printed a line that is not MCP: %s", link.name, shorten(str(message), 500))
                await sender.send(message)
            ended()
            await in_thread(lambda: listener.join(0.2))

    with os.fdopen(writing, "w") as stderr, sender, receiver:
        async with stdio_client(parameters, stderr) as (incoming, outgoing), anyio.create_task_group() as tasks:
            stderr.close()
            tasks.start_soon(pass_on, incoming)
            yield receiver, outgoing
            tasks.cancel_scope.cancel()


def _parameters(link: Link) -> StdioServerParameters:
    connection = link.connection
    folder = link.root / Path(connection.cwd or "").expanduser()
    if not folder.is_dir():
        raise NotFoundError(f"Its cwd, {folder}, is not a folder.")
    env = {name: os.environ[name] for name in (*_INHERITED, *_PROXIES) if name in os.environ}
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    env |= {name: fill(value) for name, value in connection.env.items()}
    command = str(connection.command)
    is_path = "/" in command or os.sep in command
    program = shutil.which(str(folder / Path(command).expanduser()) if is_path else command, path=env["PATH"])
    if program is None:
        remedy = "Put its arguments in args." if " " in command else "Install it, or give its path."
        raise NotFoundError(f"There is no program {command!r}. {remedy}")
    argv = [program, *connection.args]
    if os.name == "posix":  # On Windows, the SDK's job object does the guard's work.
        argv = guarded(argv)
    return StdioServerParameters(command=argv[0], args=argv[1:], env=env, cwd=folder)


def _log_stderr(name: str, descriptor: int, clues: Clues) -> None:
    with os.fdopen(descriptor, errors="replace") as stream:
        while line := stream.readline(2**16):
            if line := shorten(line, 2000):
                clues.stderr = line
                logger.debug("%s: %s", name, line)


@asynccontextmanager
async def _http(link: Link, auth: httpx2.Auth | None) -> AsyncIterator[Any]:
    async with AsyncExitStack() as stack:
        connection = link.connection
        if connection.url:
            headers = {name: fill(value) for name, value in connection.headers.items()}
            endpoint = Endpoint(fill(connection.url), headers)
            auth = auth or (await stored_auth(link) if connection.oauth else None)
        elif connection.account:
            account = await stack.enter_async_context(open_account({}))
            endpoint = await account.endpoint(link.name)
            auth = account_auth(link, account, endpoint.url) if endpoint.grant else None
        elif link.peer:
            endpoint = link.peer
        else:
            message = f"Its peer, {connection.agent}, is not served here. Serve the folder that holds both."
            raise UnavailableError(message)
        yield await stack.enter_async_context(_streamable(endpoint, auth))


@asynccontextmanager
async def _streamable(endpoint: Endpoint, auth: httpx2.Auth | None) -> AsyncIterator[Any]:
    for name, value in endpoint.headers.items():
        if not (value.isascii() and value.isprintable()):
            raise InvalidError(f"The {name} header may hold only printable ASCII characters.")
    http = httpx2.AsyncClient(
        headers=dict(endpoint.headers),
        auth=auth,
        timeout=httpx2.Timeout(None, connect=10),
        limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
        # A proxy must not see a local server's token.
        trust_env=not is_loopback_name(httpx2.URL(endpoint.url).host),
        event_hooks={"response": [_explain_refusal]},
    )
    transport = streamable_http_client(
        endpoint.url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES, keep_open_on_network_error=True
    )
    async with http, transport as streams:
        yield streams


async def _explain_refusal(response: httpx2.Response) -> None:
    """The SDK drops the status of a refusal, unless its body is a JSON-RPC error. So make it one."""
    status = response.status_code
    if status < 400 or response.request.method != "POST":
        return
    body = await response.aread()
    # Many servers of the older era answer 400, where the specification says 404, to a session that they have lost.
    if status == 400 and "mcp-session-id" in response.request.headers and b"session" in body.lower():
        response.status_code = 404
    if status == 401 or b'"jsonrpc"' not in body:
        message = f"The server answered HTTP {status}.{_REMEDIES.get(status, '')}"
        error = types.ErrorData(code=types.INTERNAL_ERROR, message=message, data={HTTP_STATUS: status})
        response._content = types.JSONRPCError(jsonrpc="2.0", id=None, error=error).model_dump_json().encode()
        response.headers["content-type"] = "application/json"
