"""What the commands that call the control plane have in common."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from cleo.helpers import argument
from cleo.io.inputs.option import Option

from bdk.cli.command import Command, Effect, Result
from bdk.cli.options import flag_option
from bdk.errors import ConflictError, InvalidError, NotFoundError
from bdk.wire import from_json
from bdk_hosting import rules
from bdk_hosting.api import API_KEY, TEAM, follow, signed_in
from bdk_hosting.shapes import Accepted, DeploymentView

if TYPE_CHECKING:
    from bdk_client.client import Client

SLUG = argument("slug", "The deployment.")
NO_WAIT = flag_option("no-wait", "Return once the request is accepted.")


class PlaneCommand(Command[Result]):
    api: "Client"

    def declared_options(self) -> list[Option]:
        return [*super().declared_options(), TEAM, API_KEY]

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with signed_in(self.values) as self.api:
            yield

    async def view(self, slug: str) -> DeploymentView:
        return from_json(await self.api.request("GET", f"/v1/deployments/{slug}"), DeploymentView)

    async def follow(self, slug: str, accepted: Accepted) -> str | None:
        """Show a rollout's progress until it ends. Returns why it failed, if it did."""

        def show(entry: dict[str, Any]) -> None:
            (self.console.note if entry["level"] == "info" else self.console.warn)(f"{slug}: {entry['message']}")

        return await follow(self.api, slug, accepted, show)


class DeploymentCommand(PlaneCommand[Result]):
    arguments = [SLUG]

    @property
    def slug(self) -> str:
        return rules.slug(self.argument("slug"))

    async def call(self, method: str, path: str = "", body: object = None) -> Any:
        return await self.api.request(method, f"/v1/deployments/{self.slug}{path}", json=body)

    async def effect(self, description: str, *, is_no_op: Callable[[], Awaitable[bool]] | None = None) -> list[Effect]:
        """One change to a deployment, which must exist. `is_no_op` may raise what the change itself would."""
        async with self.connected():
            try:
                await self.view(self.slug)
                return [Effect(description, "no-op" if is_no_op and await is_no_op() else "would-apply")]
            except (NotFoundError, ConflictError, InvalidError) as error:
                return [Effect(description, "would-fail", error.message)]
