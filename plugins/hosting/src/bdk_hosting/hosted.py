"""A deployment as a `Target`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bdk.errors import NotFoundError
from bdk.sessions import Send
from bdk.target import LogPage
from bdk.wire import from_json
from bdk_client.client import Client
from bdk_hosting import rules
from bdk_hosting.api import list_deployments
from bdk_hosting.shapes import DeploymentView


class HostedAgent(Client):
    def __init__(self, plane: Client, deployment: DeploymentView, *, by_component: bool) -> None:
        # Not the alias URL that the server reports: the key goes only where the user said.
        super().__init__(f"{plane.url}/a/{deployment.team}/{deployment.slug}", headers=plane.headers)
        self.deployment = deployment
        self._plane = plane
        self._by_component = by_component

    def is_managed_start(self, request: Send) -> bool:
        return self._by_component or request.dry_run or request.as_of is not None

    def pinned_options(self) -> list[str]:
        """For `bdk mcp install`."""
        return ["--prod", "--slug", self.deployment.slug, "--team", self.deployment.team]

    async def logs(self, after: int = 0) -> LogPage:
        """From the control plane, which also has those of builds and of releases that have exited."""
        path = f"/v1/deployments/{self.deployment.slug}/logs"
        return from_json(await self._plane.request("GET", path, params={"after": after}), LogPage)


async def find_deployment(plane: Client, values: Mapping[str, Any]) -> DeploymentView:
    """The slug is a deployment's or an application's, whose first component is the default."""
    slug = values.get("slug")
    slug = rules.slug_from(Path(values.get("dir") or ".").expanduser().resolve().name) if slug is None else slug
    found = await list_deployments(plane)
    named = [each for each in found if each.slug == slug] or [each for each in found if each.application == slug]
    if not named:
        known = f"Choose one with --slug: {', '.join(each.slug for each in found)}." if found else "Run bdk deploy."
        raise NotFoundError(f"The team has no deployment '{slug}'. {known}", code="unknown_deployment")
    if (component := values.get("component")) is None:
        return named[0]
    components = {each.component: each for each in found if each.application == named[0].application}
    if component not in components:
        message = f"The application {named[0].application} has no component '{component}'."
        raise NotFoundError(f"{message} It has: {', '.join(components)}.", code="unknown_component")
    return components[component]
