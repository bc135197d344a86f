"""`/v1/dev/evals`: the operator lists cases, and starts, watches and cancels batches."""

from typing import Annotated, Any, cast

import msgspec
from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import JSONResponse

from bdk.errors import InvalidError, TooLargeError
from bdk.schema import wire_schema_of
from bdk.serving import Mount, require_operator
from bdk.wire import from_json, to_json
from bdk_evals.batches import Batches
from bdk_evals.results import Selection

MAX_BODY_BYTES = 2**20


async def _read_selection(request: Request) -> Selection:
    if len(body := await request.body()) > MAX_BODY_BYTES:
        raise TooLargeError("The selection is larger than 1 MiB. Select by prefix or by tag.")
    try:
        data = msgspec.json.decode(body or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidError(f"The body must be a JSON object in UTF-8: {error}", code="invalid_json") from None
    # Ignoring a mistyped field would run, and pay for, every case.
    if unknown := data.keys() - to_json(Selection()).keys():
        raise InvalidError(f"Unknown field {min(unknown)[:40]!r}. The fields are: {', '.join(to_json(Selection()))}.")
    if not all(isinstance(data.get(name, []), list) for name in ("ids", "tags")):
        raise InvalidError("ids and tags must be lists.")
    return from_json(data, Selection)


def router(mount: Mount) -> APIRouter:
    async def operator_only(request: Request) -> None:
        require_operator(mount.caller(request.scope), "use evals")

    def batches() -> Batches:
        return cast("Batches", mount.services["evals"])

    routes = APIRouter(prefix="/v1/dev/evals", tags=["evals"], dependencies=[Depends(operator_only)])
    body = {"requestBody": {"content": {"application/json": {"schema": wire_schema_of(Selection)}}}}

    @routes.get("", response_model=None)
    async def list_evals(request: Request) -> JSONResponse:
        """The cases, narrowed by any `id` and `tag` parameters."""
        selection = Selection(ids=request.query_params.getlist("id"), tags=request.query_params.getlist("tag"))
        cases = (await batches().suite()).matching(selection)
        return JSONResponse({"ok": True, "evals": to_json([case.info for case in cases])})

    @routes.post("/runs", response_model=None, openapi_extra=body)
    async def start_eval_run(request: Request) -> dict[str, Any]:
        batch = await batches().begin(await _read_selection(request))
        return {"ok": True, "evalId": batch.eval_id, "run": to_json(batch)}

    @routes.get("/runs", response_model=None)
    async def list_eval_runs() -> dict[str, Any]:
        return {"ok": True, "runs": to_json(await batches().recent())}

    @routes.get("/runs/{eval_id}", response_model=None)
    async def get_eval_run(eval_id: str, after: Annotated[int, Query(ge=0)] = 0) -> JSONResponse:
        """The batch, and a page of the results that follow the first `after`."""
        batch = await batches().get(eval_id)
        results = await batches().results(batch, after)
        return JSONResponse({"ok": True, "run": to_json(batch), "results": results, "next": after + len(results)})

    @routes.post("/runs/{eval_id}/cancel", response_model=None)
    async def cancel_eval_run(eval_id: str) -> dict[str, Any]:
        return {"ok": True, "run": to_json(await batches().cancel(eval_id))}

    return routes
