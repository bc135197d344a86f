"""The descriptor and the socket, for as long as the server runs."""

import asyncio
import contextlib
import hmac
import os
import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from bdk import registry
from bdk.clock import timestamp
from bdk.errors import BdkError, InternalError, InvalidError, ToolError, describe
from bdk.private_files import write_private
from bdk.redaction import redactor
from bdk.serving import Health, Server
from bdk_diagnostics import descriptors, ipc
from bdk_diagnostics.descriptors import CONSOLE, MCP, PROTOCOL_VERSION, Descriptor, Feature, folder
from bdk_diagnostics.inside.activity import Activity

REQUEST_SECONDS = 10
MAX_SOCKET_PATH_BYTES = 100


def worker_file(parent: int, slug: str, *, create: bool = False) -> Path:
    """A worker's descriptor is for its parent alone, which passes on the calls for that agent."""
    return folder("workers", create=create) / f"{parent}-{slug}.json"


class Endpoint:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.activity = {mount.slug: Activity(mount) for mount in server.mounts}
        self.started_at = timestamp()
        self._root = Path(server.settings.options["dir"])
        name = server.agents[0].slug if len(server.agents) == 1 else self._root.name
        self.runtime_id = "-".join([*re.findall(r"[a-z0-9]+", name.lower()), str(urlsplit(server.url).port)])
        self._nonce = os.urandom(24).hex()
        self._exits = contextlib.ExitStack()
        self._answering: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        redactor.learn(self._nonce)
        with contextlib.ExitStack() as stack:
            for mount in self.server.mounts:
                stack.enter_context(mount.host.watch(self.activity[mount.slug].see))
            features = {} if sys.platform == "win32" else dict.fromkeys((CONSOLE, MCP), await self._listen(stack))
            if self.server.is_worker:
                file = worker_file(os.getppid(), self.server.mounts[0].slug, create=True)
            else:
                file = folder("runtimes", create=True) / f"{self.runtime_id}-{os.getpid()}.json"
            write_private(file, msgspec.json.encode(self._descriptor(features)))
            stack.callback(file.unlink, missing_ok=True)
            self._exits = stack.pop_all()

    async def drain(self) -> None:
        self._exits.close()
        for task in self._answering:
            task.cancel()

    async def health(self) -> Health:
        return Health(details={"runtimeId": self.runtime_id})

    async def _listen(self, stack: contextlib.ExitStack) -> Feature:
        path = folder("sockets", create=True) / os.urandom(6).hex()
        if len(os.fsencode(path)) > MAX_SOCKET_PATH_BYTES:
            path = Path(tempfile.mkdtemp(prefix="bdk-socket-", dir="/tmp"), path.name)
        listener = await asyncio.start_unix_server(self._accept, str(path), limit=ipc.MAX_LINE_BYTES)
        stack.callback(listener.close)
        stack.callback(descriptors.remove_socket, str(path))
        path.chmod(0o600)
        return Feature(str(path), self._nonce, PROTOCOL_VERSION)

    def _descriptor(self, features: dict[str, Feature]) -> Descriptor:
        server, here = self.server, Path.cwd()
        workspace = descriptors.repository_of(self._root) or (here if self._root.is_relative_to(here) else self._root)
        sole = server.mounts[0].host.project if len(server.agents) == 1 else None
        python = ".".join(map(str, sys.version_info[:3]))
        return Descriptor(
            schema_version=descriptors.SCHEMA_VERSION,
            runtime_id=self.runtime_id,
            application_name=sole.name if sole else self._root.name,
            environment_name="Development" if server.settings.dev else "Production",
            workspace_path=str(workspace),
            content_root_path=str(self._root),
            project_path=str(sole.root) if sole else None,
            process_id=os.getpid(),
            process_start=descriptors.process_start(os.getpid()) or "",
            started_at=self.started_at,
            url=server.url,
            agents=[agent.slug for agent in server.agents],
            assembly={"name": "bdk", "version": registry.version(), "python": python, "location": sys.executable},
            features=features,
        )

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._converse(reader, writer), name="diagnostics")
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            try:
                answer = await self._answer(await self._admit(reader))
            except (Exception, SystemExit) as error:
                answer = ipc.Answer(fault=_fault(error))
            writer.write(msgspec.json.encode(answer) + b"\n")
            await writer.drain()

    async def _admit(self, reader: asyncio.StreamReader) -> ipc.Call:
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                request = msgspec.json.decode(await reader.readline(), type=ipc.Request)
        except (ValueError, RecursionError, TimeoutError) as error:
            raise InvalidError(f"The request cannot be read: {describe(error)}") from None
        if not hmac.compare_digest(request.nonce.encode(), self._nonce.encode()):
            raise ipc.HostUnavailableError("The descriptor's nonce is not this server's.", code="bad_nonce")
        if request.protocol_version != PROTOCOL_VERSION:
            raise ipc.VersionMismatchError(f"The server speaks version {PROTOCOL_VERSION} of the protocol.")
        return request.call

    async def _answer(self, call: ipc.Call) -> ipc.Answer:
        if call.operation == ipc.PING:
            return ipc.Answer()
        from bdk_diagnostics.inside.dispatch import dispatch

        return await dispatch(self, call)


def _fault(error: BaseException) -> ipc.Fault:
    from bdk_diagnostics.bounds import MAX_FIELD_CHARS, bounded

    if not isinstance(error, BdkError):
        error = (BdkError if isinstance(error, ToolError) else InternalError)(describe(error))
    message = bounded(redactor.value(error.message), MAX_FIELD_CHARS)[0]
    return ipc.Fault(message, error.code, error.kind, error.exit_code)
