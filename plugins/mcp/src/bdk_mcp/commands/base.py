from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from bdk.cli.command import Result
from bdk.cli.targets import TargetCommand
from bdk.errors import UsageError

if TYPE_CHECKING:
    from bdk_client import Client


class EndpointCommand(TargetCommand[Result]):
    @asynccontextmanager
    async def client(self) -> AsyncIterator["Client"]:
        async with self.target() as target:
            from bdk_client import Client

            if not isinstance(target, Client):
                raise UsageError(f"The {self.target_name} target has no MCP endpoint. Pass --url.")
            yield target
