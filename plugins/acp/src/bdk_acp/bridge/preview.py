"""The preview server: one command, chosen on this machine, that the bridge's owner may start and stop."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from bdk_acp.children import Child, plain_environment, spawn


class Preview:
    def __init__(self, command: list[str], port: int, env: list[str]) -> None:
        self._command, self._port, self._env = command, port, env
        self._child: Child | None = None
        self._stack = AsyncExitStack()
        self._lock = asyncio.Lock()

    async def start(self) -> None:
        async with self._lock:
            if not self._is_running:
                await self._stack.aclose()
                env = plain_environment(self._env) | {"PORT": str(self._port)}
                starting = spawn(self._command, Path.cwd(), env, stdout_is_log=True)
                self._child = await self._stack.enter_async_context(starting)

    async def stop(self) -> None:
        async with self._lock:
            await self._stack.aclose()

    async def status(self) -> dict[str, Any]:
        is_ready = self._is_running and await self._is_listening()
        log = self._child.log if self._child else ""
        return {"running": self._is_running, "ready": is_ready, "port": self._port, "log": log}

    @property
    def _is_running(self) -> bool:
        return self._child is not None and self._child.process.returncode is None

    async def _is_listening(self) -> bool:
        try:
            _, writer = await asyncio.wait_for(asyncio.open_connection("localhost", self._port), 2)
        except OSError:
            return False
        writer.close()
        return True
