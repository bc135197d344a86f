"""Start, follow, steer and remove sessions."""

from datetime import datetime
from typing import Any
from urllib.parse import quote

from attrs import frozen
from fastapi import Response
from fastapi.responses import StreamingResponse

from bdk.errors import InvalidError, NotFoundError
from bdk.events import Event, encode_lines
from bdk.schema import Schema, wire_schema_of
from bdk.serving import has_playground
from bdk.sessions import Receipt, Send, Session, SessionPage, TotalCost
from bdk.times import read_instant
from bdk.trajectory import CostReport
from bdk.wire import from_json, to_json
from bdk_sessions.routes.inputs import INDEX, LIMIT, query_choice, query_number, read_body, read_object
from bdk_sessions.routes.streaming import EventStream, as_document, begun
from bdk_sessions.routes.table import JSON, NDJSON, TEXT, Call, RouteTable, json_response

table = RouteTable("sessions")
router = table.router

SESSION = "/v1/session/{sessionId}"
_UNTIL: Schema = {"type": "string", "enum": ["idle"]}
_FORMAT: Schema = {"type": "string", "enum": ["ndjson", "json"]}
_MAX_KEY_CHARS = 255
_SEND_HEADERS = {"Idempotency-Key": TEXT | {"maxLength": _MAX_KEY_CHARS}}


@frozen(kw_only=True)
class Done:
    ok: bool = True


@frozen(kw_only=True)
class Accepted(Receipt):
    ok: bool = True


@frozen
class EventLog:
    session_id: str
    events: list[Event]
    playground_url: str | None


@frozen
class Stop:
    drop_waiting: bool = False


@frozen
class Stopped(Done):
    stopped: bool


@frozen
class Answer:
    approved: bool
    reason: str | None = None


@frozen
class Prune:
    before: datetime


@frozen
class Pruned(Done):
    deleted: int


@frozen
class Prompt:
    instructions: str
    tools: list[Any]


def _send_schema(*without: str) -> Schema:
    schema = wire_schema_of(Send)
    for name in ("sessionId", "idempotencyKey", *without):
        del schema["properties"][name]
    return schema


@table.route("POST", "/v1/session", body=_send_schema("continuationToken"), headers=_SEND_HEADERS, returns=Accepted)
async def start_session(call: Call) -> Response:
    """Returns once the message is stored. The turn runs whether or not anyone listens."""
    return await _send(call, None)


@table.route("GET", f"{SESSION}/stream", query={"startIndex": INDEX, "until": _UNTIL}, returns={NDJSON: TEXT})
async def stream_events(call: Call) -> Response:
    """Replay from `startIndex`, then follow. With `until=idle` it ends when no turn is running or queued."""
    session_id = call.path("sessionId")
    start_index = query_number(call.request, "startIndex", INDEX)
    until = query_choice(call.request, "until", _UNTIL)
    await call.target.session(session_id)  # A refusal must come before the headers.
    return EventStream(call.target.batches(session_id, start_index, until_idle=until == "idle"))


@table.route(
    "POST", SESSION, body=_send_schema("title", "purpose", "dryRun", "asOf"), headers=_SEND_HEADERS, returns=Accepted
)
async def continue_session(call: Call) -> Response:
    """Send a follow-up, and get a new continuation token. A stale token is 409."""
    return await _send(call, call.path("sessionId"))


@table.route("GET", SESSION, returns=Session)
async def get_session(call: Call) -> Session:
    """The session's state, spending and open approvals."""
    return await call.target.session(call.path("sessionId"))


@table.route("DELETE", SESSION, returns=Done)
async def delete_session(call: Call) -> Done:
    """Stop the session, and remove all that is kept for it."""
    await call.target.delete(call.path("sessionId"))
    return Done()


@table.route(
    "GET",
    f"{SESSION}/events",
    query={"startIndex": INDEX, "format": _FORMAT},
    returns={NDJSON: TEXT, JSON: wire_schema_of(EventLog)},
)
async def get_events(call: Call) -> Response:
    """The log so far, from `startIndex`."""
    session_id = call.path("sessionId")
    start_index = query_number(call.request, "startIndex", INDEX)
    form = query_choice(call.request, "format", _FORMAT)
    pages = await begun(call.target.pages(session_id, start_index))
    if form != "json":
        return StreamingResponse((encode_lines(page) async for page in pages), media_type=NDJSON)
    fields = {"sessionId": session_id, "playgroundUrl": _playground(call, session_id)}
    return StreamingResponse(as_document(fields, pages), media_type=JSON)


@table.route("GET", f"{SESSION}/cost", returns=CostReport)
async def get_cost(call: Call) -> CostReport:
    """Tokens and estimated cost, by turn."""
    return await call.target.cost(call.path("sessionId"))


@table.route("POST", f"{SESSION}/stop", body=wire_schema_of(Stop), returns=Stopped)
async def stop_turn(call: Call) -> Stopped:
    """Cancel the running turn, and with `dropWaiting` the one behind it."""
    body = await read_body(call.request, Stop)
    return Stopped(await call.target.stop(call.path("sessionId"), drop_waiting=body.drop_waiting))


@table.route("POST", SESSION + "/approvals/{callId:path}", body=wire_schema_of(Answer), returns=Done)
async def answer_approval(call: Call) -> Done:
    """Allow or refuse a tool call that waits for a person."""
    body = await read_body(call.request, Answer)
    await call.target.answer(call.path("sessionId"), call.path("callId"), approved=body.approved, reason=body.reason)
    return Done()


@table.route("GET", SESSION + "/prompts/{promptId}", returns=Prompt)
async def get_prompt(call: Call) -> Response:
    """The instructions and tools that one of the session's `step.started` events names."""
    prompt_id = call.path("promptId")
    # Instructions can be written for one user, so a prompt is shown only through a session that was sent it.
    async for page in call.target.pages(call.path("sessionId")):
        was_sent = any(event.type == "step.started" and event.data.get("promptId") == prompt_id for event in page)
        if was_sent and (record := await call.mount.host.store.get("prompts", prompt_id)):
            return json_response(record.value)
    raise NotFoundError("No step of this session has that prompt.", code="unknown_prompt")


@table.route("GET", "/v1/sessions", query={"limit": LIMIT, "cursor": TEXT, "search": TEXT}, returns=SessionPage)
async def list_sessions(call: Call) -> SessionPage:
    """Most recently updated first. Pass `nextCursor` as `cursor` for the next page."""
    query = call.request.query_params
    limit = query_number(call.request, "limit", LIMIT)
    return await call.target.sessions(limit=limit, cursor=query.get("cursor"), search=query.get("search"))


@table.route("GET", "/v1/sessions/cost", returns=TotalCost)
async def get_total_cost(call: Call) -> TotalCost:
    """What all of the caller's sessions have spent."""
    return await call.target.total_cost()


@table.route("POST", "/v1/sessions/prune", body=wire_schema_of(Prune), returns=Pruned)
async def prune_sessions(call: Call) -> Pruned:
    """Delete the sessions that have been idle since `before`."""
    body = await read_body(call.request, Prune)
    read_instant(body.before, "before")
    return Pruned(await call.target.prune(body.before))


async def _send(call: Call, session_id: str | None) -> Response:
    body = await read_object(call.request)
    if session_id is None and (body.get("sessionId") or body.get("continuationToken")):
        raise InvalidError("This route starts a session. To continue one, post to /v1/session/<sessionId>.")
    key = call.request.headers.get("idempotency-key") or None
    if key and len(key) > _MAX_KEY_CHARS:
        raise InvalidError(f"Idempotency-Key is longer than {_MAX_KEY_CHARS} characters.")
    request = from_json(body | {"sessionId": session_id, "idempotencyKey": key}, Send)
    receipt = await call.target.send(request)
    url = _playground(call, receipt.session_id)
    return json_response(
        {"ok": True, **to_json(receipt), "playgroundUrl": url, "traceUrl": url and f"{url}&view=trace"}
    )


def _playground(call: Call, session_id: str) -> str | None:
    server = call.mount.server
    if not has_playground(server.settings):
        return None
    if server.settings.public_url:
        base = server.settings.public_url.rstrip("/") + call.mount.prefix
    else:
        # The address that the caller used, which also holds the path of an agent mounted in another app.
        scope, host = call.request.scope, call.request.headers.get("host")
        origin = f"{scope['scheme']}://{host}" if host else server.url
        base = origin + quote(scope["path"].rpartition("/v1/session")[0])
    return f"{base}/playground?session={session_id}"
