"""Health, logs and the list of agents."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request

from bdk.errors import BdkError
from bdk.wire import to_json
from bdk_server.access import operator_only
from bdk_server.mount import AgentMount
from bdk_server.server import AgentServer


def agent_health(mount: AgentMount) -> APIRouter:
    router = APIRouter(tags=["server"])

    @router.get("/v1/health", response_model=None)
    async def health(request: Request) -> dict[str, Any]:
        """Answers anyone while the agent is served. The operator also gets each service's state."""
        if not _is_operator(mount.server, request):
            return {"ok": True}
        report = await mount.health()
        if not mount.prefix:
            report["server"] = own = await mount.server.own_health()
            report["status"] = _worst(report, own)
        return {"ok": True, **report}

    return router


def server_health(server: AgentServer) -> APIRouter:
    router = APIRouter(tags=["server"])

    @router.get("/v1/health", response_model=None)
    async def health(request: Request) -> dict[str, Any]:
        if not _is_operator(server, request):
            return {"ok": True}
        own, *reports = await asyncio.gather(server.own_health(), *(each.health() for each in server.served.values()))
        by_slug = {each.listed.slug: report for each, report in zip(server.served.values(), reports, strict=True)}
        return {"ok": True, "status": _worst(own, *reports), "server": own, "agents": by_slug}

    return router


def logs(mount: AgentMount) -> APIRouter:
    router = APIRouter(tags=["server"])

    @router.get("/v1/logs", response_model=None, dependencies=[Depends(operator_only(mount))])
    async def recent_logs(after: Annotated[int, Query(ge=0)] = 0) -> Any:
        """The agent's recent log entries, for the operator. Pass `next` as `after` to get only newer ones."""
        page = mount.logs(after)
        return {"ok": True, "entries": page.entries, "next": page.next}

    return router


def agents(server: AgentServer) -> APIRouter:
    router = APIRouter(tags=["server"])

    @router.get("/v1/agents", response_model=None)
    async def list_agents(request: Request) -> dict[str, Any]:
        base = (server.settings.public_url or str(request.base_url)).rstrip("/")
        return {"ok": True, "agents": [to_json(agent) | {"url": base + agent.prefix} for agent in server.agents]}

    return router


def _is_operator(server: AgentServer, request: Request) -> bool:
    try:
        return server.caller(request.scope).is_operator
    except BdkError:
        return False


def _worst(*reports: dict[str, Any]) -> str:
    return "ok" if all(report["status"] == "ok" for report in reports) else "degraded"
