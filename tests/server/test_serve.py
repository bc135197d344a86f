import json
import socket

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from bdk.testing import run, serve, write_project
from tests.server.support import AGENT, BEARER, TOKEN, answer, failure, turn

KEY = "sk-sample-0123456789"


@pytest.fixture(scope="module")
def server(env, tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("agents") / "helper", {**AGENT, ".env": f"SAMPLE_API_KEY={KEY}"})
    with serve(project, "--colour", "teal", "--log-format", "jsonl", env={**env, "BDK_BEARER_TOKEN": TOKEN}) as served:
        yield served


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url, headers=BEARER, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def stranger(server):
    with httpx.Client(base_url=server.url, timeout=60) as client:
        yield client


def test_a_turn_runs_and_is_logged(server, http):
    events = turn(http)
    assert answer(events).startswith("Be brief.")
    assert server.stdout == f"Listening on {server.url}\n"
    logged = [entry for entry in http.get("/v1/logs").json()["entries"] if "turnId" in entry]
    assert (logged[-1]["message"], logged[-1]["sessionId"]) == ("Turn completed.", events[0]["sessionId"])


@pytest.mark.parametrize("path", ["/v1/sessions", "/v1/logs", "/v1/agents", "/v1/openapi.json", "/v1/sample/who"])
def test_routes_need_the_token_even_from_loopback(http, stranger, path):
    assert http.get(path).status_code == 200
    assert failure(stranger.get(path)) == (401, "unauthenticated")
    assert stranger.get(path, headers={"Authorization": "Bearer no"}).headers["www-authenticate"] == "Bearer"


def test_a_public_route_can_ask_for_genuine_loopback(stranger):
    assert stranger.get("/v1/sample/peer").json() == {"loopback": True}
    assert stranger.get("/v1/sample/peer", headers={"X-Forwarded-For": "127.0.0.1"}).json() == {"loopback": False}


def test_websockets_are_authenticated(server):
    url = server.url.replace("http", "ws") + "/v1/sample/echo"
    with connect(url, additional_headers=BEARER, proxy=None) as link:
        link.send("hello")
        assert link.recv() == "hello operator"
    with pytest.raises(InvalidStatus, match="401"):
        connect(url, proxy=None)


def test_a_pack_sees_its_option_and_the_mounted_routers(http):
    who = http.get("/v1/sample/who").json()
    assert who["colour"] == "teal"
    assert [name for name in who["routers"] if name.startswith("sample")] == ["sample", "sample-public"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("InvalidError", (400, "invalid_request")),
        ("ForbiddenError", (403, "forbidden")),
        ("ConflictError", (409, "conflict")),
        ("TooLargeError", (413, "too_large")),
        ("OverloadedError", (429, "overloaded")),
        ("UnavailableError", (503, "unavailable")),
        ("Unexpected", (500, "internal")),
    ],
)
def test_an_error_has_the_status_of_its_kind_and_no_secret(http, name, expected):
    response = http.get(f"/v1/sample/raise/{name}")
    assert failure(response) == expected
    assert ("retry-after" in response.headers) == (expected[0] in (429, 503))
    assert KEY not in response.text


def test_routing_failures_have_the_same_shape(http):
    assert failure(http.get("/v1/nothing")) == (404, "not_found")
    assert failure(http.get("/v1/logs?after=soon")) == (400, "invalid_request")
    assert failure(wrong := http.delete("/v1/logs")) == (405, "method_not_allowed")
    assert wrong.headers["allow"] == "GET, HEAD"


def test_a_large_body_passes_and_an_oversized_one_is_refused_unread(server, http):
    assert http.post("/v1/sample/size", content=bytes(48 * 2**20)).json() == 48 * 2**20
    with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60) as link:
        link.sendall(b"POST /v1/session HTTP/1.1\r\nHost: localhost\r\nContent-Length: 67108865\r\n\r\n")
        assert link.recv(4096).startswith(b"HTTP/1.1 413")


def test_endless_headers_are_cut_off(http):
    with (
        socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60) as link,
        pytest.raises(ConnectionError),
    ):
        link.sendall(b"GET /v1/health HTTP/1.1\r\nHost: localhost\r\nX-Long: " + b"a" * 2**25)
    assert http.get("/v1/health", headers={"X-Long": "a" * 60_000}).status_code == 200


def test_health_is_terse_for_strangers_and_names_broken_parts_for_the_operator(server, http, stranger):
    assert stranger.get("/v1/health").json() == {"ok": True}
    health = http.get("/v1/health").json()
    assert (health["status"], health["leased"]) == ("degraded", True)
    assert health["services"]["sample"] == {"ok": True, "state": "running", "pid": server.process.pid}
    assert health["services"]["sample-failing"]["state"] == "failed"
    assert health["brokenRouters"] == {"sample-broken": "ValueError: no router today"}
    assert sum("no router today" in line for line in server.stderr.splitlines()) == 1


def test_logs_are_structured_paged_and_without_secrets(server, http):
    cursor = http.get("/v1/logs").json()["next"]
    http.post("/v1/sample/log", params={"text": f"{KEY} and {TOKEN}\n\x1b[2J"})
    http.get("/v1/sample/raise/Unexpected")
    page = http.get("/v1/logs", params={"after": cursor}).json()
    said, crashed = page["entries"]
    assert said == {
        "seq": cursor + 1,
        "at": said["at"],
        "level": "warning",
        "logger": "sample",
        "agent": "helper",
        "message": "[redacted] and [redacted]\n\x1b[2J",
        "colour": "red",
    }
    assert crashed["exception"].endswith("RuntimeError: because [redacted]")
    assert http.get("/v1/logs", params={"after": page["next"]}).json()["entries"] == []
    assert all(json.loads(line)["level"] for line in server.stderr.splitlines())
    assert not any(text in server.stderr for text in (KEY, TOKEN, "\x1b"))


def test_the_openapi_document_has_every_packs_routes(http):
    paths = http.get("/v1/openapi.json").json()["paths"]
    assert paths["/v1/session"]["post"]["security"] == paths["/v1/sample/who"]["get"]["security"] == [{"bearer": []}]
    assert paths["/v1/health"]["get"]["security"] == []


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        (["serve", "--host", "0.0.0.0"], 2, "needs --bearer-token"),
        (["serve", "--bearer-token", "x", "--allow-anonymous"], 2, "cannot be used together"),
        (["serve", "--bearer-token="], 2, "is empty"),
        (["serve", "--public-url", "bot.example"], 2, "--public-url takes"),
        (["dev", "elsewhere", "--dir", "."], 2, "differ"),
        (["serve", "--port", "0"], 1, "names no model"),
    ],
)
def test_a_server_that_cannot_start_says_why(tmp_path, args, status, cause):
    done = run(*args, cwd=write_project(tmp_path, AGENT))
    assert (done.returncode, done.stdout) == (status, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
