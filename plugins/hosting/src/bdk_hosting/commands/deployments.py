"""The commands that list, inspect and steer deployments."""

import asyncio
from contextlib import suppress

from attrs import frozen

from bdk.cli.command import Effect
from bdk.cli.options import LISTING, flag_option, value_option
from bdk.errors import BdkError, NotFoundError
from bdk.text import table
from bdk.wire import from_json
from bdk_hosting import rules
from bdk_hosting.api import POLL_SECONDS, list_deployments
from bdk_hosting.commands.base import NO_WAIT, DeploymentCommand, PlaneCommand
from bdk_hosting.shapes import Accepted, DeploymentView


@frozen
class Application:
    slug: str
    components: dict[str, str]
    """Each component's deployment."""


@frozen
class Listing:
    deployments: list[DeploymentView]
    applications: list[Application]


class ListDeployments(PlaneCommand[Listing]):
    """Lists the team's deployments."""

    options = [*LISTING]

    async def perform(self) -> Listing:
        async with self.connected():
            found = self.listed(await list_deployments(self.api))
        applications: dict[str, dict[str, str]] = {}
        for each in found:
            applications.setdefault(each.application, {})[each.component] = each.slug
        return Listing(found, [Application(*entry) for entry in applications.items()])

    def render(self, result: Listing) -> str:
        rows = [(each.slug, each.status, each.generation, each.kind, each.updated_at) for each in result.deployments]
        return table([("SLUG", "STATUS", "GENERATION", "KIND", "UPDATED"), *rows]) if rows else "No deployments."


class ShowDeployment(DeploymentCommand[DeploymentView]):
    """Shows a deployment and its releases."""

    async def perform(self) -> DeploymentView:
        async with self.connected():
            return await self.view(self.slug)

    def render(self, result: DeploymentView) -> str:
        source = result.source
        facts = {
            "Status": f"{result.status}, generation {result.generation}",
            "Alias": result.alias_url,
            "Application": f"{result.application}, component {result.component}",
            "Source": source and f"{source.path} at {source.ref} of {source.repo}",
            "Model": result.model,
            "Webhook routes": ", ".join(result.routes),
            "Secrets": ", ".join(result.secret_names),
            "Egress": ", ".join(result.egress_domains),
            "Event repositories": ", ".join(result.event_repos),
            "Latest error": result.last_error,
        }
        releases = [
            (
                each.version,
                "current" if each.id == result.release_id else each.status,
                each.source.commit or "",
                each.created_at,
                each.id,
            )
            for each in result.releases
        ]
        history = table([("RELEASE", "STATUS", "COMMIT", "CREATED", "ID"), *releases]) if releases else "No releases."
        return f"{table((name, value or 'none') for name, value in facts.items())}\n\n{history}"


@frozen
class Cancelled:
    cancelled_runs: int
    cancelled_reminders: int
    failed: list[str]
    """The sessions that could not be stopped."""

    def __str__(self) -> str:
        failures = f" Could not stop: {', '.join(self.failed)}." if self.failed else ""
        return f"Cancelled runs: {self.cancelled_runs}. Cancelled reminders: {self.cancelled_reminders}.{failures}"


class CancelRuns(DeploymentCommand[Cancelled]):
    """Cancels a deployment's running, queued and parked turns, and its reminders."""

    async def perform(self) -> Cancelled:
        async with self.connected():
            return from_json(await self.call("POST", "/cancel-runs"), Cancelled)

    async def effects(self) -> list[Effect]:
        async def is_idle() -> bool:
            return not any((await self.call("GET", "/runs")).values())

        return await self.effect(f"Cancel the runs and reminders of {self.slug}", is_no_op=is_idle)

    def render(self, result: Cancelled) -> str:
        return str(result)

    def exit_code(self, result: Cancelled) -> int:
        return 1 if result.failed else 0


@frozen
class Stopped:
    slug: str
    status: str
    cancelled: Cancelled | None


class Stop(DeploymentCommand[Stopped]):
    """Stops a deployment and keeps its state. Unfinished turns go on when it starts again."""

    options = [NO_WAIT, flag_option("cancel-runs", "Cancel its runs and reminders first.")]

    async def perform(self) -> Stopped:
        async with self.connected():
            cancelled = await self._cancel() if self.option("cancel-runs") else None
            status = (await self.call("POST", "/stop"))["status"]
            while status == "stopping" and not self.option("no-wait"):
                await asyncio.sleep(POLL_SECONDS)
                status = (await self.view(self.slug)).status
        return Stopped(self.slug, status, cancelled)

    async def effects(self) -> list[Effect]:
        async def is_stopped() -> bool:
            return (await self.view(self.slug)).status in ("stopping", "stopped")

        cancelling = ", after cancelling its runs and reminders" if self.option("cancel-runs") else ""
        return await self.effect(f"Stop {self.slug}{cancelling}", is_no_op=is_stopped)

    def render(self, result: Stopped) -> str:
        return f"{result.slug} is {result.status}. {result.cancelled or ''}".rstrip()

    def exit_code(self, result: Stopped) -> int:
        return 1 if self.option("cancel-runs") and (not result.cancelled or result.cancelled.failed) else 0

    async def _cancel(self) -> Cancelled | None:
        try:
            return from_json(await self.call("POST", "/cancel-runs"), Cancelled)
        except NotFoundError:
            raise
        except BdkError as error:  # An agent that does not answer is all the more to be stopped.
            self.console.error(f"No runs were cancelled. {error}")
            return None


@frozen
class Deleted:
    slug: str
    status: str


class Delete(DeploymentCommand[Deleted]):
    """Removes a deployment with its sessions, secrets and releases, and frees its slug."""

    options = [NO_WAIT]

    async def perform(self) -> Deleted:
        async with self.connected():
            status = (await self.call("DELETE"))["status"]
            if self.option("no-wait"):
                return Deleted(self.slug, status)
            with suppress(NotFoundError):
                while (await self.view(self.slug)).status == "deleting":  # noqa: ASYNC110
                    await asyncio.sleep(POLL_SECONDS)
        return Deleted(self.slug, "deleted")

    async def effects(self) -> list[Effect]:
        return await self.effect(f"Delete {self.slug}, with its sessions, secrets and releases")

    def render(self, result: Deleted) -> str:
        return f"{result.slug} is {result.status}."


@frozen
class Upgraded:
    release_id: str


class Upgrade(DeploymentCommand[Upgraded]):
    """Moves a deployment to one of its releases, which is also how to roll back or start a stopped one."""

    options = [value_option("release", "A release's id or version. The default is the newest ready one.")]

    async def perform(self) -> Upgraded:
        async with self.connected():
            accepted = from_json(await self.call("POST", "/upgrade", {"release": self.option("release")}), Accepted)
            if error := await self.follow(self.slug, accepted):
                raise BdkError(error, code="release_failed")
        return Upgraded(str(accepted.release_id))

    async def effects(self) -> list[Effect]:
        wanted = self.option("release")

        async def check_release() -> bool:
            query = {} if wanted is None else {"release": wanted}
            await self.api.request("GET", f"/v1/deployments/{self.slug}/upgrade", params=query)
            return False  # Even the current release is started anew.

        description = f"Move {self.slug} to the release {wanted or 'that is newest'}"
        return await self.effect(description, is_no_op=check_release)

    def render(self, result: Upgraded) -> str:
        return f"{self.slug} is running {result.release_id}."


@frozen
class Followed:
    event_repos: list[str]


class EventRepos(DeploymentCommand[Followed]):
    """Replaces the whole list of repositories whose events reach a deployment."""

    options = [value_option("repo", "A repository, as owner/name. With none, the list is cleared.", multiple=True)]

    async def perform(self) -> Followed:
        repos = rules.repos(self.option("repo"))
        async with self.connected():
            return from_json(await self.call("PUT", "/event-repos", {"repos": repos}), Followed)

    async def effects(self) -> list[Effect]:
        repos = rules.repos(self.option("repo"))

        async def is_so() -> bool:
            return {*(await self.view(self.slug)).event_repos} == {*repos}

        return await self.effect(f"Make {self.slug} follow {', '.join(repos) or 'nothing'}", is_no_op=is_so)

    def render(self, result: Followed) -> str:
        return f"{self.slug} follows {', '.join(result.event_repos) or 'no repository'}."


@frozen
class Rotated:
    alias_token: str


class RotateToken(DeploymentCommand[Rotated]):
    """Prints a new alias token, this once. The old one stops working at once."""

    async def perform(self) -> Rotated:
        async with self.connected():
            return from_json(await self.call("POST", "/rotate-token"), Rotated)

    async def effects(self) -> list[Effect]:
        return await self.effect(f"Replace the alias token of {self.slug}")

    def render(self, result: Rotated) -> str:
        return result.alias_token
