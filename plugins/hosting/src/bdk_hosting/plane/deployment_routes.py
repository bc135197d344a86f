"""The API under `/v1/deployments`. Every lookup is within the caller's team."""

from typing import Annotated, Any

from attrs import Factory, frozen
from fastapi import APIRouter, Path, Query, Request

from bdk.clock import new_id
from bdk.errors import ConflictError, InvalidError, NotFoundError
from bdk.text import shorten
from bdk.wire import to_json
from bdk_hosting import rules
from bdk_hosting.plane.bodies import read_json
from bdk_hosting.plane.cancelling import cancel_runs
from bdk_hosting.plane.identities import digest, new_token
from bdk_hosting.plane.plane import Plane
from bdk_hosting.plane.records import Release
from bdk_hosting.plane.supervisor import KEPT_RELEASES, Supervisor
from bdk_hosting.plane.views import view_of
from bdk_hosting.running.instance import refuse_older_format
from bdk_hosting.shapes import Accepted, DeployRequest, SecretEntry


@frozen
class _Upgrade:
    release: str | None = None


@frozen
class _Repos:
    repos: list[str] = Factory(list)


@frozen
class _Secrets:
    values: dict[str, str]
    unset: list[str] = Factory(list)
    create: bool = False


class _Api:
    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._records = plane.records

    async def listing(self, request: Request) -> Any:
        found = self._plane.fleet.of_team(self._plane.member(request.scope).team)
        return {"deployments": to_json([view_of(self._plane, each, history=0) for each in found])}

    async def show(self, request: Request) -> Any:
        return to_json(view_of(self._plane, self._find(request)))

    async def deploy(self, request: Request, slug: str) -> Any:
        asked = await read_json(request, DeployRequest)
        source: dict[str, Any] = {
            "repo": rules.web_url(asked.repo, "The repository", loopback_http=False),
            "ref": rules.ref(asked.ref),
            "path": rules.project_path(asked.path),
            "allow_domains": rules.domains(asked.allow_domains),
        }
        place = {"application": rules.slug(asked.application or slug), "component": rules.slug(asked.component or slug)}
        repos = rules.repos(asked.event_repos)
        login = asked.login and rules.header_value("the repository's login", asked.login)
        supervisor = self._change(request, create=True)
        record, cursor = supervisor.record, supervisor.journal.cursor
        version = max((each.version for each in self._records.releases(record.id)), default=0) + 1
        with self._plane.database.transaction():
            release = Release(id=new_id("rel"), deployment_id=record.id, version=version, **source)
            self._records.save_release(release)
            if login:
                self._plane.vault.put("fetch", release.id, login)
            self._follow(supervisor, rules.repos([*record.event_repos, *repos]))
            if asked.application:
                supervisor.update(**place)
            token = None if record.token_digest else _renew_token(supervisor)
            rollout_id = supervisor.roll_out(release.id)
        return to_json(Accepted(rollout_id=rollout_id, log_cursor=cursor, release_id=release.id, alias_token=token))

    async def upgrade(self, request: Request) -> Any:
        wanted = (await read_json(request, _Upgrade)).release
        supervisor = self._change(request)
        release = _choose(self._records.releases(supervisor.record.id), wanted)
        refuse_older_format(supervisor.record, release.version, release.state_format)
        cursor = supervisor.journal.cursor
        return to_json(Accepted(rollout_id=supervisor.roll_out(release.id), log_cursor=cursor, release_id=release.id))

    async def rollout(self, request: Request, number: Annotated[int, Path(ge=0, lt=2**63)]) -> Any:
        return to_json(self._records.rollout(self._find(request).record.id, number))

    async def logs(self, request: Request, after: Annotated[int, Query(ge=0)] = 0) -> Any:
        return to_json(self._find(request).journal.page(after))

    async def stop(self, request: Request) -> Any:
        self._change(request).halt("stopped")
        return await self.show(request)

    async def delete(self, request: Request) -> Any:
        self._find(request).halt("deleted")
        return await self.show(request)

    async def cancel_runs(self, request: Request) -> Any:
        return await cancel_runs(await self._find(request).serving())

    async def rotate_token(self, request: Request) -> Any:
        return {"aliasToken": _renew_token(self._change(request))}

    async def event_repos(self, request: Request) -> Any:
        repos = rules.repos((await read_json(request, _Repos)).repos)
        self._follow(self._change(request), repos)
        return {"eventRepos": repos}

    async def secrets(self, request: Request) -> Any:
        created = self._plane.vault.created(self._find(request).record.id)
        return {"secrets": to_json([SecretEntry(*entry) for entry in created.items()])}

    async def set_secrets(self, request: Request) -> Any:
        asked, vault = await read_json(request, _Secrets), self._plane.vault
        for name, value in asked.values.items():
            rules.secret_value(rules.secret_name(name), value)
        supervisor = self._change(request, create=asked.create)
        if (count := len({*vault.created(supervisor.record.id), *asked.values} - {*asked.unset})) > rules.MAX_SECRETS:
            raise InvalidError(f"A deployment holds at most {rules.MAX_SECRETS} secrets, and this would make {count}.")
        with self._plane.database.transaction():
            for name, value in asked.values.items():
                vault.put(supervisor.record.id, name, value)
            for name in asked.unset:
                vault.remove(supervisor.record.id, name)
            return to_json(_restart(supervisor))

    async def unset_secret(self, request: Request, name: str) -> Any:
        supervisor = self._change(request)
        with self._plane.database.transaction():
            removed = self._plane.vault.remove(supervisor.record.id, name)
            return {"removed": removed, **to_json(_restart(supervisor) if removed else Accepted())}

    def _find(self, request: Request) -> Supervisor:
        return self._plane.fleet.find(self._plane.member(request.scope).team, request.path_params["slug"])

    def _change(self, request: Request, *, create: bool = False) -> Supervisor:
        team, slug = self._plane.member(request.scope).team, rules.slug(request.path_params["slug"])
        return self._plane.fleet.changeable(team, slug, create=create)

    def _follow(self, supervisor: Supervisor, repos: list[str]) -> None:
        followed, now = supervisor.record.event_repos, self._plane.events.last_id()
        supervisor.update(event_repos={repo: followed.get(repo, now) for repo in repos})


def _renew_token(supervisor: Supervisor) -> str:
    supervisor.update(token_digest=digest(token := new_token("alias")))
    return token


def _restart(supervisor: Supervisor) -> Accepted:
    if supervisor.status not in ("running", "restarting", "deploying"):
        return Accepted()
    return Accepted(log_cursor=supervisor.journal.cursor, rollout_id=supervisor.roll_out(None))


def _choose(releases: list[Release], wanted: str | None) -> Release:
    for release in releases:
        if wanted in (release.id, str(release.version), f"v{release.version}") or (
            wanted is None and release.status == "ready"
        ):
            if release.status == "ready":
                return release
            reason = f"only the newest {KEPT_RELEASES} are kept" if release.status == "pruned" else release.status
            raise ConflictError(f"Release {release.version} is not ready ({reason}). Deploy its ref again.")
    what = "ready release" if wanted is None else f"release '{shorten(wanted, 60)}'"
    raise NotFoundError(f"The deployment has no {what}. bdk deployment lists them.", code="unknown_release")


def router(plane: Plane) -> APIRouter:
    routes, api = APIRouter(prefix="/v1/deployments"), _Api(plane)
    table: list[tuple[str, str, Any]] = [
        ("GET", "", api.listing),
        ("GET", "/{slug}", api.show),
        ("DELETE", "/{slug}", api.delete),
        ("POST", "/{slug}/releases", api.deploy),
        ("POST", "/{slug}/upgrade", api.upgrade),
        ("GET", "/{slug}/rollouts/{number}", api.rollout),
        ("GET", "/{slug}/logs", api.logs),
        ("POST", "/{slug}/stop", api.stop),
        ("POST", "/{slug}/cancel-runs", api.cancel_runs),
        ("POST", "/{slug}/rotate-token", api.rotate_token),
        ("PUT", "/{slug}/event-repos", api.event_repos),
        ("GET", "/{slug}/secrets", api.secrets),
        ("POST", "/{slug}/secrets", api.set_secrets),
        ("DELETE", "/{slug}/secrets/{name}", api.unset_secret),
    ]
    for method, path, endpoint in table:
        routes.add_api_route(path, endpoint, methods=[method], response_model=None)
    return routes
