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
from bdk_hosting.shapes import FORGES, GitCredential, GrantSwap, McpConnection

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


def router(plane: Plane) -> APIRouter:
    routes = APIRouter(prefix="/v1")
    _add_account(routes, plane)
    _add_relay(routes, plane)
    return routes


def _add_account(routes: APIRouter, plane: Plane) -> None:
    accounts = plane.accounts

    @routes.get("/account")
    async def listing(request: Request) -> Any:
        return {"entries": to_json(accounts.entries(plane.member(request.scope).team))}

    @routes.put("/account/git/{host}")
    async def set_git(request: Request, host: str) -> None:
        accounts.set_git(plane.member(request.scope).team, host, await read_json(request, GitCredential))

    @routes.get("/account/git/{host}")
    async def shared_git(request: Request, host: str) -> Any:
        return {"token": accounts.shared_token(_reader(plane, request)[0], host)}

    @routes.put("/account/mcp/{name}")
    async def set_mcp(request: Request, name: str) -> None:
        accounts.set_mcp(plane.member(request.scope).team, name, await read_json(request, McpConnection))

    @routes.get("/account/mcp/{name}")
    async def mcp(request: Request, name: str) -> Any:
        return to_json(accounts.mcp(_reader(plane, request)[0], name))

    @routes.post("/account/mcp/{name}/grant")
    async def swap_grant(request: Request, name: str) -> Any:
        return {"swapped": accounts.swap_grant(_reader(plane, request)[0], name, await read_json(request, GrantSwap))}

    @routes.delete("/account/{kind}/{name}")
    async def unset(request: Request, kind: str, name: str) -> Any:
        return {"removed": accounts.remove(plane.member(request.scope).team, kind, name)}

    @routes.get("/account/webhook")
    async def has_webhook(request: Request) -> Any:
        return {"hasSecret": accounts.webhook_secret(plane.member(request.scope).team) is not None}

    @routes.post("/account/webhook")
    async def webhook(request: Request) -> Any:
        team = plane.member(request.scope).team
        secret = None if (await read_json(request, _Webhook)).rotate else accounts.webhook_secret(team)
        urls = {forge: f"{plane.url}/v1/hooks/{team}/{forge}" for forge in FORGES}
        return {"urls": urls, "secret": secret or accounts.renew_webhook_secret(team)}


def _add_relay(routes: APIRouter, plane: Plane) -> None:
    events = plane.events

    @routes.post("/hooks/{team}/{forge}")
    async def receive(request: Request, team: str, forge: str) -> Any:
        channel, refusal = _channel(forge), "The signature is missing or wrong."
        if not (secret := plane.accounts.webhook_secret(team)):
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
        return {"ok": True, "accepted": int(events.add(team, repo, forge, fingerprint, headers, incoming.body))}

    @routes.get("/events")
    async def last_event(request: Request) -> Any:
        _reader(plane, request)
        return {"last": events.last_id()}

    @routes.post("/events")
    async def poll(request: Request) -> Response:
        """Waits for events past the reader's cursor."""
        team, deployment = _reader(plane, request)
        asked = await read_json(request, _Poll)
        rules.repos(asked.repos)
        if not 0 <= asked.after <= events.last_id():
            raise InvalidError("The cursor is not one of this control plane's. Was it restored from a backup?")

        def followed() -> dict[str, int]:
            return deployment.record.event_repos if deployment else asked.repos

        found, after = events.page(team, followed(), asked.after)
        if not found:
            await events.wait(lambda owner, repo: owner == team and repo in followed(), POLL_SECONDS)
            _reader(plane, request)  # Its key may have been revoked meanwhile.
            found, after = events.page(team, followed(), asked.after)
        return Response(msgspec.json.encode({"events": found, "next": after}), media_type="application/json")


def _reader(plane: Plane, request: Request) -> tuple[str, Supervisor | None]:
    """The team of a member, or of a deployment, whose own key opens nothing else."""
    if deployment := plane.fleet.by_own_key(bearer(request.scope)):
        return deployment.record.team, deployment
    return plane.member(request.scope).team, None


def _channel(forge: str) -> _Forge:
    kinds = registry.installed().declared(ChannelSpec)
    if forge not in FORGES or forge not in kinds:
        raise NotFoundError(f"The control plane has no pack for the forge '{shorten(forge, 40)}'.")
    channel: _Forge = registry.load(kinds[forge].load)()
    return channel
