"""`bdk deploy`."""

from pathlib import Path

from attrs import asdict, evolve, frozen

from bdk.cli.command import Effect
from bdk.cli.options import DIR, flag_option, value_option
from bdk.errors import ConflictError, NotFoundError, UsageError
from bdk.wire import from_json, to_json
from bdk_hosting import rules
from bdk_hosting.api import list_deployments
from bdk_hosting.checkout import Checkout, find_checkout, same_repo, split_login
from bdk_hosting.commands.base import NO_WAIT, PlaneCommand
from bdk_hosting.shapes import ALIAS_TOKEN_HEADER, Accepted, DeploymentView, DeployRequest
from bdk_runtime.loading.discovery import Location, find_projects


@frozen(kw_only=True)
class Deployed(DeploymentView):
    ok: bool
    error: str | None
    """Why this release failed. An older one may still be running."""
    deployed_release_id: str | None
    alias_token: str | None
    """Given once, by the first deploy."""


class Deploy(PlaneCommand[Deployed | list[Deployed]]):
    """Builds a pushed git ref, starts it, and moves the alias to it once it is healthy."""

    options = [
        DIR,
        value_option("slug", "The deployment's slug, which also picks one of several agents under --dir."),
        flag_option("all", "Deploy every agent under --dir."),
        value_option("repo", "The repository's HTTPS URL. The default is the checkout's remote."),
        value_option("ref", "A branch, tag or full commit id. The default is the checkout's branch."),
        value_option("path", "The project's folder in the repository. The default is where --dir lies in it."),
        value_option("cursor-events-repo", "Also relay this repository's events, as owner/name.", multiple=True),
        value_option("allow-domain", "Let the agent reach this host.", multiple=True),
        NO_WAIT,
    ]

    async def perform(self) -> Deployed | list[Deployed]:
        requests, accepted = self._requests(), {}
        async with self.connected():
            if self.option("slug") is None:
                await self._refuse_namesakes(requests)
            try:
                for slug, request in requests.items():
                    answer = await self.api.request("POST", f"/v1/deployments/{slug}/releases", json=to_json(request))
                    accepted[slug] = from_json(answer, Accepted)
                results = [await self._outcome(slug, each) for slug, each in accepted.items()]
            except BaseException:
                for slug in (slug for slug, each in accepted.items() if each.alias_token):
                    self.console.warn(f"{slug} was accepted. For its alias token, run: bdk rotate-token {slug}")
                raise
        return results if len(results) > 1 else results[0]

    async def effects(self) -> list[Effect]:
        return [
            Effect(f"Deploy {request.path} at {request.ref} of {request.repo} as {slug}")
            for slug, request in self._requests().items()
        ]

    def render(self, result: Deployed | list[Deployed]) -> str:
        lines = []
        for each in result if isinstance(result, list) else [result]:
            release = f" (release {each.version})" if each.status == "running" else ""
            lines.append(f"{each.slug}: {each.status}{release} at {each.alias_url}")
            if each.alias_token:
                lines.append(f"  Shown this once. {ALIAS_TOKEN_HEADER}: {each.alias_token}")
        return "\n".join(lines)

    def exit_code(self, result: Deployed | list[Deployed]) -> int:
        return 0 if all(each.ok for each in (result if isinstance(result, list) else [result])) else 1

    async def _refuse_namesakes(self, requests: dict[str, DeployRequest]) -> None:
        """Another project whose folder has the same name would lose its alias, secrets and sessions to this one."""
        for each in await list_deployments(self.api):
            request, old = requests.get(each.slug), each.source
            if request and old and not (same_repo(old.repo, request.repo) and old.path == request.path):
                raise ConflictError(
                    f"The deployment {each.slug} runs {old.path} of {old.repo}. To replace that, pass "
                    f"--slug {each.slug}. To keep both, give this project another slug or folder name.",
                    code="slug_taken",
                )

    async def _outcome(self, slug: str, accepted: Accepted) -> Deployed:
        if error := None if self.option("no-wait") else await self.follow(slug, accepted):
            self.console.error(f"{slug}: {error}")
        view = asdict(await self.view(slug), recurse=False)
        release, token = accepted.release_id, accepted.alias_token
        return Deployed(**view, ok=not error, error=error, deployed_release_id=release, alias_token=token)

    def _requests(self) -> dict[str, DeployRequest]:
        self.exclusive("slug", "all")
        directory = self.path_option("dir", ".")
        base, checkout = self._source(directory)
        try:
            locations = find_projects(directory)
        except NotFoundError:
            if self.option("all") or not self.given & {"repo", "path"}:
                raise
            locations = []
        slug = None if self.option("slug") is None else rules.slug(self.option("slug"))
        has_children = any(location.slugged for location in locations)
        if has_children and (self.option("all") or (checkout and self.option("path") is None)):
            application = rules.slug_from(directory.name)
            return {
                key: evolve(
                    base, path=rules.project_path(f"{base.path}/{name}"), application=application, component=key
                )
                for key, name in self._children(locations, slug).items()
            }
        if self.option("path") is None and locations and not has_children:
            name = directory.name
        else:
            name = (base.repo.rstrip("/").removesuffix(".git") if base.path == "." else base.path).rpartition("/")[2]
        return {slug or rules.slug_from(name): base}

    def _children(self, locations: list[Location], slug: str | None) -> dict[str, str]:
        children = {rules.slug_from(location.slug): location.slug for location in locations}
        if len(children) < len(locations):
            raise UsageError("Two agents' folders differ only in letter case, so they would share a slug. Rename one.")
        if slug in children:
            return {slug: children[slug]}
        if self.option("all") or len(children) == 1:
            return {slug or key: name for key, name in children.items()}
        raise UsageError(f"--dir holds several agents. Pass --all, or one as --slug: {', '.join(children)}.")

    def _source(self, directory: Path) -> tuple[DeployRequest, Checkout | None]:
        checkout, (repo, login) = find_checkout(directory), split_login(self.option("repo") or "")
        if checkout and repo and checkout.repo and not same_repo(repo, checkout.repo):
            checkout = None  # It says nothing about another repository.
        if not (repo := repo or (checkout.repo if checkout else None) or ""):
            raise UsageError("A deployment is built from a pushed repository. Add an HTTPS remote, or pass --repo.")
        if login:
            self.console.warn("Others can see a login in --repo. Store it instead with: bdk account set-git HOST")
        ref, path = self.option("ref"), self.option("path")
        if checkout and ref is None and (checkout.is_dirty or checkout.is_ahead):
            self.console.warn("Only what is pushed is deployed, and this checkout has changes that are not.")
        if path is None:
            path = directory.relative_to(checkout.root).as_posix() if checkout else "."
        request = DeployRequest(
            repo=rules.web_url(repo, "The repository", loopback_http=False),
            ref=rules.ref((checkout.ref if checkout else None) or "HEAD" if ref is None else ref),
            path=rules.project_path(path),
            login=login,
            allow_domains=rules.domains(self.option("allow-domain")),
            event_repos=rules.repos(self.option("cursor-events-repo")),
        )
        return request, checkout
