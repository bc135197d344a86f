"""What the playground needs that no other pack serves."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse

from bdk.errors import NotFoundError
from bdk.events import Event
from bdk.models import AssistantMessage, ToolResult, UserMessage
from bdk.serving import Mount
from bdk.wire import to_json
from bdk_playground.costs import cost_series
from bdk_runtime.sessions.state import SessionState
from bdk_runtime.turns import prompts
from bdk_runtime.turns.images import read_images

_ROLES = {UserMessage: "user", AssistantMessage: "assistant", ToolResult: "tool"}


def router(mount: Mount) -> APIRouter | None:
    if mount.server.settings.options.get("no-playground"):
        return None
    routes = APIRouter(tags=["playground"])

    @routes.get("/v1/playground", response_model=None)
    async def features(request: Request) -> dict[str, Any]:
        """The views that this caller can use."""
        is_operator = mount.caller(request.scope).is_operator
        needs = {"chat": "sessions", "trace": "sessions", "agent": "discovery", "cost": "sessions"}
        if is_operator:
            needs |= {"evals": "evals", "logs": "logs"}
        return {
            "ok": True,
            "name": next(agent.name for agent in mount.server.agents if agent.slug == mount.slug),
            "views": [view for view, needed in needs.items() if needed in mount.routers],
            "operator": is_operator,
            "dev": mount.server.settings.dev,
            "prefix": mount.prefix,
            "docs": "docs" in mount.server.routers,
        }

    @routes.get("/v1/playground/sessions/{session_id}/steps/{index}", response_model=None)
    async def model_request(request: Request, session_id: str, index: int) -> JSONResponse:
        """What the model was sent in the step whose `step.started` event has this index."""
        state = SessionState()
        event = await _fold_up_to(index, state, mount.host.target(mount.caller(request.scope)).pages(session_id))
        prompt_id = event.data["promptId"] if event and event.type == "step.started" else ""
        if not (event and (prompt := await mount.host.store.get(prompts.NAMESPACE, prompt_id))):
            raise NotFoundError("No step of this session starts at that index.", code="unknown_step")
        messages = [{"role": _ROLES[type(each)], **to_json(each)} for each in state.history.messages]
        for message in messages:
            if keys := state.history.images.get(message.get("callId", "")):
                message["images"] = to_json(await read_images(mount.host.store, keys))
        return JSONResponse({"ok": True, "model": event.data["model"], **prompt.value, "messages": messages})

    @routes.get("/v1/playground/sessions/{session_id}/images/{index}", response_model=None)
    async def result_images(request: Request, session_id: str, index: Annotated[int, Path(ge=0, lt=2**63)]) -> Response:
        """The images of the `action.result` event that has this index."""
        async with aclosing(mount.host.target(mount.caller(request.scope)).pages(session_id, index)) as pages:
            page: list[Event] = await anext(pages, [])
        if not (page and page[0].index == index and page[0].type == "action.result"):
            raise NotFoundError("No tool's result of this session has that index.", code="unknown_result")
        images = await read_images(mount.host.store, (image["id"] for image in page[0].data.get("images", ())))
        return JSONResponse({"ok": True, "images": to_json(images)})

    @routes.get("/v1/playground/cost", response_model=None)
    async def cost(
        request: Request, unit: Literal["hour", "day"] = "day", count: Annotated[int, Query(ge=1, le=366)] = 14
    ) -> dict[str, Any]:
        """What the caller's sessions spent in each of the last `count` hours or days, in UTC."""
        periods = await cost_series(mount.host.target(mount.caller(request.scope)), unit, count)
        return {"ok": True, "periods": to_json(periods)}

    return routes


async def _fold_up_to(index: int, state: SessionState, pages: AsyncIterator[list[Event]]) -> Event | None:
    """The event with this index, if there is one. `state` is given those before it."""
    async for page in pages:
        for event in page:
            if event.index >= index:
                return event if event.index == index else None
            state.apply(event)
    return None
