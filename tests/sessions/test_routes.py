import asyncio
import json
import socket

import pytest

from bdk.events import Event
from bdk.testing import Gate
from bdk_sessions.routes import streaming
from tests.sessions.agent import HELD


def start(http, message, **fields):
    response = http.post("/v1/session", json={"message": message, **fields})
    assert response.status_code == 200, response.text
    return f"/v1/session/{response.json()['sessionId']}", response.json()


def settle(http, path, index=0):
    response = http.get(f"{path}/stream", params={"until": "idle", "startIndex": index})
    assert response.headers["content-type"] == "application/x-ndjson"
    return [json.loads(line) for line in response.content.splitlines()]


def data_of(events, kind):
    return [event["data"] for event in events if event["type"] == kind]


def refusal(response):
    assert response.json()["ok"] is False
    assert response.json()["message"]
    return response.status_code, response.json()["error"]


def test_a_turn_streams_and_replays_from_any_index(http):
    path, _ = start(http, "The weather in Oslo?")
    events = settle(http, path)
    assert (events[0]["type"], events[-1]["type"]) == ("session.started", "session.waiting")
    assert data_of(events, "turn.completed")[0]["text"] == "Result: Sunny in Oslo"
    assert settle(http, path, events[5]["index"]) == events[5:]
    assert settle(http, path, 2**53 - 1) == []
    assert http.get(f"{path}/events?format=json").json()["events"] == events
    assert [json.loads(line) for line in http.get(f"{path}/events").content.splitlines()] == events
    assert http.get(f"{path}/cost").json()["turns"][0]["usage"]["inputTokens"] == 20


def test_tokens_rotate_and_a_repeated_send_gets_the_first_answer(http):
    path, first = start(http, "One")
    body = {"message": "Two", "continuationToken": first["continuationToken"], "admission": "coalesce"}
    second = http.post(path, json=body, headers={"Idempotency-Key": path}).json()
    assert second["continuationToken"] != first["continuationToken"]
    assert http.post(path, json=body, headers={"Idempotency-Key": path}).json() == second
    assert refusal(http.post(path, json=body)) == (409, "stale_continuation_token")
    assert [data["text"] for data in data_of(settle(http, path), "message.received")] == ["One", "Two"]


def test_a_reply_is_finished_and_kept_when_its_only_reader_has_left(http):
    HELD.append(gate := Gate())
    path, _ = start(http, "Hold")
    gate.wait_reached()
    with socket.create_connection((http.base_url.host, http.base_url.port), 60) as reader:
        reader.sendall(f"GET /weather{path}/stream HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert reader.recv(12) == b"HTTP/1.1 200"
        reader.shutdown(socket.SHUT_WR)
        while reader.recv(2**16):  # Until the server has seen it leave.
            pass
    assert http.get(path).json()["running"]
    gate.open()
    assert data_of(settle(http, path), "turn.completed")[0]["text"] == "A late reply"


def test_stop_cancels_a_turn(http):
    path, _ = start(http, "Hang")
    with http.stream("GET", f"{path}/stream") as response:
        next(line for line in response.iter_lines() if "message.appended" in line)
    assert http.post(f"{path}/stop").json() == {"ok": True, "stopped": True}
    assert data_of(settle(http, path), "turn.failed")[0]["status"] == "cancelled"
    assert http.post(f"{path}/stop").json()["stopped"] is False


def test_an_approval_is_answered_once(http):
    path, _ = start(http, "Refund order 7")
    settle(http, path)
    (approval,) = http.get(path).json()["approvals"]
    answer = f"{path}/approvals/{approval['callId']}"
    assert refusal(http.post(answer, json={"approved": "false"})) == (400, "invalid_request")
    assert http.post(answer, json={"approved": True}).json() == {"ok": True}
    assert data_of(settle(http, path), "action.result")[0]["output"] == "refunded 7"
    assert refusal(http.post(answer, json={"approved": False})) == (409, "approval_settled")


def test_a_prompt_shows_only_through_a_session_that_was_sent_it(http):
    path, _ = start(http, "Hello")
    prompt_id = data_of(settle(http, path), "step.started")[0]["promptId"]
    assert "Report the weather." in http.get(f"{path}/prompts/{prompt_id}").json()["instructions"]
    assert refusal(http.get(f"{path}/prompts/other")) == (404, "unknown_prompt")


def test_sessions_are_paged_searched_and_deleted(http):
    paths = [start(http, "Hello", title=f"paged {n}")[0] for n in range(3)]
    for path in paths:
        settle(http, path)
    first = http.get("/v1/sessions", params={"search": "paged", "limit": 2}).json()
    rest = http.get("/v1/sessions", params={"search": "paged", "cursor": first["nextCursor"]}).json()
    assert sorted(each["title"] for each in first["sessions"] + rest["sessions"]) == ["paged 0", "paged 1", "paged 2"]
    assert rest["nextCursor"] is None
    assert http.delete(paths[0]).json() == {"ok": True}
    assert refusal(http.get(f"{paths[0]}/stream")) == (404, "unknown_session")
    assert http.post("/v1/sessions/prune", json={"before": "2001-01-01T00:00:00Z"}).json()["deleted"] == 0


def test_tools_skills_and_info(http):
    assert http.get("/v1/info").json()["name"] == "weather"
    assert "book" in [tool["name"] for tool in http.get("/v1/tools").json()["tools"]]
    assert http.get("/v1/tools/refund").json()["needsApproval"]
    assert "get_weather" in http.get("/v1/tools/nope").json()["message"]
    assert "Look at the sky." in http.get("/v1/skills/forecasts").json()["content"]
    assert refusal(http.post("/v1/tools/nope")) == (404, "unknown_tool")
    assert refusal(http.post("/v1/tools/get_weather", json={"input": {}})) == (400, "invalid_tool_input")
    assert refusal(http.post("/v1/tools/refund", json={"input": {"order": "1"}})) == (403, "approval_required")


def test_an_artifact_downloads_inert(http):
    path, sent = start(http, "Hello")
    settle(http, path)
    artifact_id = http.post("/v1/tools/publish", json={"sessionId": sent["sessionId"]}).json()["result"]
    (listed,) = http.get("/v1/artifacts", params={"sessionId": sent["sessionId"], "kind": "page"}).json()["artifacts"]
    response = http.get(f"/v1/artifacts/{listed['id']}/content")
    assert (listed["id"], response.text) == (artifact_id, "<script>1</script>")
    assert response.headers["content-disposition"] == "attachment"
    assert response.headers["content-security-policy"] == "sandbox"


BAD_BODIES = {
    "not JSON": ("/v1/session", b"{"),
    "not an object": ("/v1/session", b"[]"),
    "not UTF-8": ("/v1/session", b'{"message": "\xff"}'),
    "lone surrogate": ("/v1/session", rb'{"message": "\ud800"}'),
    "no message": ("/v1/session", b"{}"),
    "quoted flag": ("/v1/session", b'{"message": "x", "dryRun": "true"}'),
    "a follow-up on the wrong route": ("/v1/session", b'{"message": "x", "sessionId": "ses_1"}'),
    "no zone": ("/v1/session", b'{"message": "x", "asOf": "2027-01-01T00:00:00"}'),
    "before year 1": ("/v1/session", b'{"message": "x", "asOf": "0001-01-01T00:00:00+10:00"}'),
    "huge integer": ("/v1/session", b'{"message": ' + b"9" * 5000 + b"}"),
    "very deep": ("/v1/session", b'{"message": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"),
    "deep input": ("/v1/tools/today", b'{"input": ' + b'{"a":' * 65 + b"1" + b"}" * 66),
    "token without a session": ("/v1/tools/today", b'{"continuationToken": "x"}'),
    "prune without a zone": ("/v1/sessions/prune", b'{"before": "2027-01-01"}'),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body_is_400(http, case):
    path, body = BAD_BODIES[case]
    assert refusal(http.post(path, content=body, headers={"content-type": "application/json"}))[0] == 400


@pytest.mark.parametrize("query", ["startIndex=-1", "startIndex=x", f"startIndex={2**63}", "until=never"])
def test_a_bad_query_is_400(http, query):
    assert refusal(http.get(f"/v1/session/any/stream?{query}"))[0] == 400


async def test_an_idle_stream_is_kept_alive_and_let_go_when_the_client_leaves(monkeypatch):
    monkeypatch.setattr(streaming, "KEEP_ALIVE_SECONDS", 0.001)
    written, kept_alive, left, closed = bytearray(), asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def batches():
        try:
            await kept_alive.wait()
            yield [Event(type="session.waiting", index=0, session_id="s", at="", data={})]
            left.set()
            await asyncio.Future()
        finally:
            closed.set()

    async def send(message):
        written.extend(message.get("body", b""))
        if written:
            kept_alive.set()

    async def receive():
        await left.wait()
        return {"type": "http.disconnect"}

    await streaming.EventStream(batches())({}, receive, send)
    assert closed.is_set()
    assert written.startswith(b" ")
    assert json.loads(written.splitlines()[0])["type"] == "session.waiting"


def test_the_log_is_given_from_an_index_in_either_form(http):
    path, _ = start(http, "Hello")
    events = settle(http, path)
    assert http.get(f"{path}/events?format=json&startIndex=3").json()["events"] == events[3:]
    assert http.get(f"{path}/events?format=json&startIndex=999").json()["events"] == []
    assert json.loads(http.get(f"{path}/events?startIndex={events[-1]['index']}").text) == events[-1]
    for tail in ("events", "events?format=json", "cost", "prompts/any"):
        assert refusal(http.get(f"/v1/session/none/{tail}")) == (404, "unknown_session")
