"""Team services: the account's credentials and connections, and the relay of repositories' webhooks."""

import hashlib
import json
from typing import Any, Protocol

import msgspec
from attrs import Factory, frozen
from fastapi import APIRouter, Request, Response

from bdk import registry
from bdk.channels import web
from bdk.errors import InvalidError, NotFoundError, UnauthenticatedError
from bdk.plugin import ChannelSpec
from bdk.text import shorten
from bdk.threads import in_thread
from bdk.wire import to_json
from bdk_hosting import rules
from bdk_hosting.plane.bodies import read_bytes, read_json
from bdk_hosting.plane.plane import Plane, bearer
from bdk_hosting.plane.supervisor import Supervisor
from bdk_hosting.shapes import FORGES, GitCredential, McpConnection

POLL_SECONDS = 20

_KEPT_HEADERS = ("x-github-", "x-gitlab-", "x-event-key", "x-request-", "idempotency-key", "webhook-id", "content-type")


class _Forge(Protocol):
    """The channel of a forge's own pack, which knows its signatures and payloads."""

    def verify(self, request: web.Request, secret: str) -> bool: ...

    def repo_of(self, request: web.Request) -> str: ...


@frozen
class _Webhook:
    rotate: bool = False


@frozen
class _Poll:
    after: int
    repos: dict[str, int] = Factory(dict)
    """A laptop's, each with the last event from before it was followed. A deployment's are in its record."""


class _Api:
    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._accounts = plane.accounts

    async def listing(self, request: Request) -> Any:
        return {"entries": to_json(self._accounts.entries(self._team(request)))}

    async def set_git(self, request: Request, host: str) -> None:
        self._accounts.set_git(self._team(request), host, await read_json(request, GitCredential))

    async def set_mcp(self, request: Request, name: str) -> None:
        self._accounts.set_mcp(self._team(request), name, await read_json(request, McpConnection))

    async def unset(self, request: Request, kind: str, name: str) -> Any:
        return {"removed": self._accounts.remove(self._team(request), kind, name)}

    async def shared_git(self, request: Request, host: str) -> Any:
        return {"token": self._accounts.shared_token(self._reader(request)[0], host)}

    async def mcp(self, request: Request, name: str) -> Any:
        return to_json(self._accounts.mcp(self._reader(request)[0], name))

    async def webhook(self, request: Request) -> Any:
        team = self._team(request)
        secret = None if (await read_json(request, _Webhook)).rotate else self._accounts.webhook_secret(team)
        urls = {forge: f"{self._plane.url}/v1/hooks/{team}/{forge}" for forge in FORGES}
        return {"urls": urls, "secret": secret or self._accounts.renew_webhook_secret(team)}

    async def receive(self, request: Request, team: str, forge: str) -> Any:
        channel, refusal = _channel(forge), "The signature is missing or wrong."
        if not (secret := self._accounts.webhook_secret(team)):
            raise UnauthenticatedError(refusal, code="invalid_signature")
        incoming = web.Request(headers=dict(request.headers), body=await read_bytes(request, web.MAX_BODY_BYTES))
        if not await in_thread(lambda: channel.verify(incoming, secret)):
            raise UnauthenticatedError(refusal, code="invalid_signature")
        # A forge disables a webhook that fails, so a payload about no repository is not an error.
        if not (repo := await in_thread(lambda: channel.repo_of(incoming).lower())):
            return {"ok": True, "accepted": 0}
        headers = {name: value for name, value in incoming.headers.items() if name.startswith(_KEPT_HEADERS)}
        headers.pop("x-gitlab-token", None)
        fingerprint = hashlib.sha256(json.dumps(headers, sort_keys=True).encode() + incoming.body).hexdigest()
        added = self._plane.events.add(team, repo, forge, fingerprint, headers, incoming.body)
        return {"ok": True, "accepted": int(added)}

    async def last_event(self, request: Request) -> Any:
        self._reader(request)
        return {"last": self._plane.events.last_id()}

    async def poll(self, request: Request) -> Response:
        """Waits for events past the reader's cursor."""
        self._reader(request)
        asked = await read_json(request, _Poll)
        found, after = self._page(request, asked)
        if not found:
            await self._plane.events.wait(POLL_SECONDS)
            found, after = self._page(request, asked)
        return Response(msgspec.json.encode({"events": found, "next": after}), media_type="application/json")

    def _page(self, request: Request, asked: _Poll) -> tuple[list[Any], int]:
        team, deployment = self._reader(request)
        rules.repos(asked.repos)
        if not 0 <= asked.after <= self._plane.events.last_id():
            raise InvalidError("The cursor is not one of this control plane's. Was it restored from a backup?")
        return self._plane.events.page(team, deployment.record.event_repos if deployment else asked.repos, asked.after)

    def _team(self, request: Request) -> str:
        return self._plane.member(request.scope).team

    def _reader(self, request: Request) -> tuple[str, Supervisor | None]:
        """A member, or a deployment, whose own key opens nothing else."""
        if deployment := self._plane.fleet.by_own_key(bearer(request.scope)):
            return deployment.record.team, deployment
        return self._team(request), None


def _channel(forge: str) -> _Forge:
    kinds = registry.installed().declared(ChannelSpec)
    if forge not in FORGES or forge not in kinds:
        raise NotFoundError(f"The control plane has no pack for the forge '{shorten(forge, 40)}'.")
    channel: _Forge = registry.load(kinds[forge].load)()
    return channel


def router(plane: Plane) -> APIRouter:
    routes, api = APIRouter(prefix="/v1"), _Api(plane)
    table: list[tuple[str, str, Any]] = [
        ("GET", "/account", api.listing),
        ("PUT", "/account/git/{host}", api.set_git),
        ("GET", "/account/git/{host}", api.shared_git),
        ("PUT", "/account/mcp/{name}", api.set_mcp),
        ("GET", "/account/mcp/{name}", api.mcp),
        ("DELETE", "/account/{kind}/{name}", api.unset),
        ("POST", "/account/webhook", api.webhook),
        ("POST", "/hooks/{team}/{forge}", api.receive),
        ("GET", "/events", api.last_event),
        ("POST", "/events", api.poll),
    ]
    for method, path, endpoint in table:
        routes.add_api_route(path, endpoint, methods=[method], response_model=None)
    return routes
