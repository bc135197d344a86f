"""The API under `/v1/deployments`. Every lookup is within the caller's team."""

from typing import Annotated, Any

from attrs import Factory, frozen
from fastapi import APIRouter, Path, Query, Request

from bdk.clock import new_id
from bdk.errors import ConflictError, NotFoundError
from bdk.text import shorten
from bdk.wire import to_json
from bdk_hosting import rules
from bdk_hosting.plane.bodies import read_json
from bdk_hosting.plane.cancelling import cancel_runs, count_runs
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


def router(plane: Plane) -> APIRouter:
    routes = APIRouter(prefix="/v1/deployments")
    _add_inspection(routes, plane)
    _add_releases(routes, plane)
    _add_steering(routes, plane)
    _add_secrets(routes, plane)
    return routes


def _add_inspection(routes: APIRouter, plane: Plane) -> None:
    @routes.get("")
    async def listing(request: Request) -> Any:
        found = plane.fleet.of_team(plane.member(request.scope).team)
        return {"deployments": to_json([view_of(plane, each, history=0) for each in found])}

    @routes.get("/{slug}")
    async def show(request: Request) -> Any:
        return to_json(view_of(plane, _find(plane, request)))

    @routes.get("/{slug}/rollouts/{number}")
    async def rollout(request: Request, number: Annotated[int, Path(ge=0, lt=2**63)]) -> Any:
        return to_json(plane.records.rollout(_find(plane, request).record.id, number))

    @routes.get("/{slug}/logs")
    async def logs(request: Request, after: Annotated[int, Query(ge=0)] = 0) -> Any:
        return to_json(_find(plane, request).journal.page(after))

    @routes.get("/{slug}/runs")
    async def runs(request: Request) -> Any:
        return await count_runs(await _find(plane, request).serving())


def _add_releases(routes: APIRouter, plane: Plane) -> None:
    records = plane.records

    @routes.post("/{slug}/releases")
    async def deploy(request: Request, slug: str) -> Any:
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
        supervisor = _change(plane, request, create=True)
        record, cursor = supervisor.record, supervisor.journal.cursor
        version = max((each.version for each in records.releases(record.id, 1)), default=0) + 1
        with plane.database.transaction():
            release = Release(id=new_id("rel"), deployment_id=record.id, version=version, **source)
            records.save_release(release)
            if login:
                plane.vault.put("fetch", release.id, login)
            _follow(plane, supervisor, rules.repos([*record.event_repos, *repos]))
            if asked.application:
                supervisor.update(**place)
            token = None if record.token_digest else _renew_token(supervisor)
            rollout_id = supervisor.roll_out(release.id)
        return to_json(Accepted(rollout_id=rollout_id, log_cursor=cursor, release_id=release.id, alias_token=token))

    def target(supervisor: Supervisor, wanted: str | None) -> Release:
        release = _choose(records.releases(supervisor.record.id), wanted)
        refuse_older_format(supervisor.record, release.version, release.state_format)
        return release

    @routes.get("/{slug}/upgrade")
    async def preview_upgrade(request: Request, release: str | None = None) -> Any:
        return {"releaseId": target(_change(plane, request), release).id}

    @routes.post("/{slug}/upgrade")
    async def upgrade(request: Request) -> Any:
        wanted = (await read_json(request, _Upgrade)).release
        supervisor = _change(plane, request)
        release, cursor = target(supervisor, wanted), supervisor.journal.cursor
        return to_json(Accepted(rollout_id=supervisor.roll_out(release.id), log_cursor=cursor, release_id=release.id))


def _add_steering(routes: APIRouter, plane: Plane) -> None:
    @routes.post("/{slug}/stop")
    async def stop(request: Request) -> Any:
        (supervisor := _change(plane, request)).halt("stopped")
        return to_json(view_of(plane, supervisor))

    @routes.delete("/{slug}")
    async def delete(request: Request) -> Any:
        (supervisor := _find(plane, request)).halt("deleted")
        return to_json(view_of(plane, supervisor))

    @routes.post("/{slug}/cancel-runs")
    async def cancel(request: Request) -> Any:
        return await cancel_runs(await _find(plane, request).serving())

    @routes.post("/{slug}/rotate-token")
    async def rotate_token(request: Request) -> Any:
        return {"aliasToken": _renew_token(_change(plane, request))}

    @routes.put("/{slug}/event-repos")
    async def event_repos(request: Request) -> Any:
        repos = rules.repos((await read_json(request, _Repos)).repos)
        _follow(plane, _change(plane, request), repos)
        return {"eventRepos": repos}


def _add_secrets(routes: APIRouter, plane: Plane) -> None:
    vault = plane.vault

    @routes.get("/{slug}/secrets")
    async def secrets(request: Request) -> Any:
        created = vault.created(_find(plane, request).record.id)
        return {"secrets": to_json([SecretEntry(*entry) for entry in created.items()])}

    @routes.post("/{slug}/secrets")
    async def set_secrets(request: Request) -> Any:
        asked = await read_json(request, _Secrets)
        for name, value in asked.values.items():
            rules.secret_value(rules.secret_name(name), value)
        rules.secret_count(len(asked.values))  # Before a deployment is made for them.
        supervisor = _change(plane, request, create=asked.create)
        rules.secret_count(len({*vault.created(supervisor.record.id), *asked.values} - {*asked.unset}))
        with plane.database.transaction():
            for name, value in asked.values.items():
                vault.put(supervisor.record.id, name, value)
            for name in asked.unset:
                vault.remove(supervisor.record.id, name)
            return to_json(_restart(supervisor))

    @routes.delete("/{slug}/secrets/{name}")
    async def unset_secret(request: Request, name: str) -> Any:
        supervisor = _change(plane, request)
        with plane.database.transaction():
            removed = vault.remove(supervisor.record.id, name)
            return {"removed": removed, **to_json(_restart(supervisor) if removed else Accepted())}


def _find(plane: Plane, request: Request) -> Supervisor:
    return plane.fleet.find(plane.member(request.scope).team, request.path_params["slug"])


def _change(plane: Plane, request: Request, *, create: bool = False) -> Supervisor:
    team, slug = plane.member(request.scope).team, rules.slug(request.path_params["slug"])
    return plane.fleet.changeable(team, slug, create=create)


def _follow(plane: Plane, supervisor: Supervisor, repos: list[str]) -> None:
    followed, now = supervisor.record.event_repos, plane.events.last_id()
    if (wanted := {repo: followed.get(repo, now) for repo in repos}) != followed:
        supervisor.update(event_repos=wanted)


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
