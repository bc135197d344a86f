"""The docs' channels, through a real server."""

import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import httpx
import pytest

from bdk.models import ToolResult
from bdk.testing import ScriptedModel, call, serve, write_project
from tests.channels.support import echo, examples, last_said, wait_for
from tests.loopback import Loopback

OPERATOR = {"Authorization": "Bearer operator-token-for-tests"}
TICKETS = {"Authorization": "Bearer new"}
OWN = """
from bdk.channels import *
from bdk_channels import *
from bdk.errors import ForbiddenError

channel = CustomChannel(caps=Caps(per_conversation=1))
refusals = [ForbiddenError("no"), ForbiddenError("no")]

@channel.on_post("/ask")
def ask(body: str, thread: str | None = None):
    return Message(body, conversation=thread)

@channel.on_get("/sum", auth=Public())
def add(n: list[int], start: int = 100):
    return {"sum": sum(n, start)}

@channel.on_post("/size", auth=Public())
def size(body: bytes):
    return Response(str(len(body)), 201)

@channel.on_post("/private", auth=Public())
def private(name: str | None = None):
    return Message("Hi", shared=False, principal=name)

@channel.on_get("/who", auth=Public())
def who(ctx):
    return [ctx.principal]

@channel.on_post("/unset", auth=Hmac("UNSET_SECRET", header="X-Signature"))
def unset():
    return None

@channel.on_reply
def reply(part, ctx):
    if part.item.conversation == "refused" and refusals:
        raise refusals.pop()
"""
FILES = {"bot/instructions.md": "Help.", "bot/channels/own.py": OWN, **examples("channels.md", "channel-packs.md")}


def respond(request):
    if last_said(request) == "escalate" and not isinstance(request.messages[-1], ToolResult):
        return call("escalate", summary="It is on fire.")
    return echo(request)


def sign(secret, body):
    return hmac.digest(secret.encode(), body, "sha256").hex()


def forum(client, topic, secret="forum", **event):
    body = json.dumps({"type": "comment", "topic": topic, "user": "u1", **event}).encode()
    return client.post("/v1/channels/forum", content=body, headers={"X-Signature": sign(secret, body)})


def forum_posts(file, topic=None):
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [post["text"] for post in map(json.loads, lines) if topic in (None, post["topic"])]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    replies = []

    class Tickets(BaseHTTPRequestHandler):
        def do_POST(self):
            replies.append((self.headers["X-Ticket"], self.rfile.read(int(self.headers["Content-Length"])).decode()))
            self.send_response(204)
            self.end_headers()

    folder = write_project(tmp_path_factory.mktemp("served"), FILES)
    with Loopback(Tickets) as tickets, ScriptedModel(respond).serve() as model:
        env = model.env | {
            "TICKETS_TOKEN": "old\nnew\n",
            "TICKETS_URL": f"http://127.0.0.1:{tickets.server_port}/",
            "JIRA_WEBHOOK_SECRET": "It's a Secret to Everybody",
            "LINEAR_WEBHOOK_SECRET": "linear",
            "FORUM_SECRET": "forum",
            "FORUM_FILE": str(folder / "forum.jsonl"),
        }
        with (
            serve(folder, "--bearer-token", "operator-token-for-tests", env=env) as server,
            httpx.Client(base_url=server.url, timeout=60) as client,
        ):
            yield SimpleNamespace(client=client, replies=replies, posts=folder / "forum.jsonl")


def comment(site, ticket, text, headers=TICKETS):
    body = {"author": "u17", "text": text}
    return site.client.post(f"/v1/channels/tickets/{ticket}/comments", json=body, headers=headers)


def test_a_comment_is_answered_once_in_its_own_conversation(site):
    first, again = (comment(site, 42, "late?", TICKETS | {"Idempotency-Key": "k"}).json() for _ in range(2))
    assert again == first | {"duplicate": True}
    wait_for(lambda: ("ticket:42", "echo: late?") in site.replies)
    assert comment(site, 42, "still?").json()["sessionId"] == first["sessionId"]
    wait_for(lambda: ("ticket:42", "echo: still?") in site.replies)
    assert [text for ticket, text in site.replies if ticket == "ticket:42"] == ["echo: late?", "echo: still?"]
    assert site.client.post("/v1/channels/tickets/42/stop", headers=TICKETS).json()["ok"]


@pytest.mark.parametrize(("sender", "shared"), [({}, True), ({"name": "ann"}, False)])
def test_a_conversation_is_private_only_if_its_sender_is_named(site, sender, shared):
    path = "/v1/session/" + site.client.post("/v1/channels/own/private", params=sender).json()["sessionId"]
    wait_for(lambda: site.client.get(path, headers=OPERATOR).is_success)
    assert site.client.get(path, headers=OPERATOR).json()["shared"] is shared


def test_a_routes_context_is_its_callers(site):
    assert site.client.get("/v1/channels/own/who").json() == ["own:public"]


def test_a_tool_posts_to_a_named_address(site):
    comment(site, 7, "escalate")
    wait_for(lambda: ("on-call", "It is on fire.") in site.replies)


@pytest.mark.parametrize("headers", [{}, OPERATOR, {"Authorization": "new"}, {"Authorization": b"Bearer n\xe9w"}])
def test_only_the_channels_own_token_is_admitted(site, headers):
    assert comment(site, 1, "hi", headers).status_code == 401


@pytest.mark.parametrize(
    ("path", "content", "status", "cause"),
    [
        ("tickets/x/comments", '{"author": "a", "text": "b"}', 400, "$.ticket"),
        ("tickets/1/comments", '{"author": "a"}', 400, "`text`"),
        ("tickets/1/comments", '{"author": "a", "text": " "}', 400, "empty"),
        ("tickets/1/comments", "{", 400, "not JSON"),
        ("tickets/1/comments", b'{"author": "\xff", "text": "b"}', 400, "not JSON"),
        pytest.param("tickets/1/comments", "[" * 100_000, 400, "not JSON", id="deep"),
        ("tickets/1", "", 404, "no such route"),
        ("nothing", "", 404, "no channel"),
        ("own/unset", "", 401, "Set UNSET_SECRET"),
        ("own/ask", '"hi"', 401, "bearer token"),
    ],
)
def test_bad_requests_name_their_cause(site, path, content, status, cause):
    response = site.client.post(f"/v1/channels/{path}", content=content, headers=TICKETS)
    assert (response.status_code, cause in response.json()["message"]) == (status, True), response.text


def test_a_public_route_has_typed_query_parameters(site):
    assert site.client.get("/v1/channels/own/sum?n=1&n=2&other=x").json() == {"sum": 103}
    assert site.client.get("/v1/channels/own/sum/?n=1&start=0").json() == {"sum": 1}


def test_the_body_limit(site):
    limit = 25 * 2**20
    assert site.client.post("/v1/channels/own/size", content=bytes(limit)).text == str(limit)
    assert site.client.post("/v1/channels/own/size", content=iter([bytes(limit), b"x"])).status_code == 413


def test_jira_and_linear_signatures(site):
    # A published test vector of this scheme. It passes the check, and then is not JSON.
    vector = {"X-Hub-Signature": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert site.client.post("/v1/channels/jira", content="Hello, World!", headers=vector).status_code == 400
    assert site.client.post("/v1/channels/jira", content="Hello, World?", headers=vector).status_code == 401
    body = b'{"webhookEvent": "jira:issue_created", "issue": {"key": "OPS-1"}}'
    headers = {"X-Hub-Signature": "sha256=" + sign("It's a Secret to Everybody", body)}
    assert site.client.post("/v1/channels/jira", content=body, headers=headers).json()["conversation"] == "OPS-1"

    def linear(age):
        event = {"type": "Issue", "action": "create", "url": "u", "data": {"id": "9"}}
        body = json.dumps(event | {"webhookTimestamp": (time.time() - age) * 1000}).encode()
        return site.client.post("/v1/channels/linear", content=body, headers={"Linear-Signature": sign("linear", body)})

    assert (linear(0).status_code, linear(600).json()["error"]) == (200, "stale_request")


def test_the_servers_caller_can_follow_the_session_and_meets_the_cap(site):
    def ask():
        return site.client.post("/v1/channels/own/ask?thread=capped", json="hi", headers=OPERATOR)

    stream = site.client.get(f"/v1/session/{ask().json()['sessionId']}/stream?until=idle", headers=OPERATOR)
    assert "echo: hi" in stream.text
    assert (ask().status_code, ask().json()["error"]) == (429, "cap_reached")


def test_parked_items_show_in_health_and_are_the_operators_to_retry(site):
    def outbox():
        return site.client.get("/v1/health", headers=OPERATOR).json()["services"]["channels"]["outbox"]

    site.client.post("/v1/channels/own/ask?thread=refused", json="hi", headers=OPERATOR)
    wait_for(lambda: outbox() == {"waiting": 0, "parked": 1})
    assert site.client.get("/v1/parked").status_code == 401
    [item] = site.client.get("/v1/parked", headers=OPERATOR).json()["items"]
    assert site.client.post(f"/v1/parked/{item['id']}/retry", headers=OPERATOR).json()["retried"] == 1
    wait_for(lambda: outbox() == {"waiting": 0, "parked": 0})
    assert site.client.delete(f"/v1/parked/{item['id']}", headers=OPERATOR).status_code == 404


def test_a_packs_webhook(site):
    assert forum(site.client, "t", secret="wrong", id="1", text="forged").status_code == 401
    assert forum(site.client, "t", type="ping").json() == {"ok": True, "accepted": 0, "duplicates": 0}
    assert [forum(site.client, "t", id="1", text="hi").json()["accepted"] for _ in range(2)] == [1, 0]
    assert wait_for(lambda: forum_posts(site.posts, "t")) == ["echo: hi"]
    forum(site.client, "t", id="2", type="push", head="abc")
    wait_for(lambda: forum_posts(site.posts, "t")[1:] == ["echo: Review abc."])


def test_without_a_secret_dev_admits_only_this_machine(tmp_path):
    env = {"FORUM_FILE": str(tmp_path / "forum.jsonl")}
    with (
        ScriptedModel(echo).serve() as model,
        serve(write_project(tmp_path, FILES), "--dev", env=model.env | env) as up,
    ):
        for headers, status in (({}, 200), ({"X-Forwarded-For": "192.0.2.1"}, 401), ({"Origin": "null"}, 401)):
            with httpx.Client(base_url=up.url, headers=headers, timeout=60) as client:
                assert forum(client, "t", type="ping").status_code == status
                assert client.post("/v1/channels/own/unset").status_code == status


HANGS_AFTER_POSTING = """
import asyncio
post = ForumChannel.post

async def post_and_hang(self, part, ctx):
    ref = await post(self, part, ctx)
    if os.environ.get("HANG"):
        await asyncio.Event().wait()
    return ref

ForumChannel.post = post_and_hang
"""


def test_after_a_sigkill_a_standby_answers_everything_once(tmp_path):
    code = FILES["bot/channels/forum.py"] + HANGS_AFTER_POSTING
    write_project(tmp_path, {"bot/instructions.md": "Help.", "bot/channels/forum.py": code})
    posts = tmp_path / "forum.jsonl"
    with ScriptedModel(echo).serve() as model:
        env = model.env | {"FORUM_SECRET": "forum", "FORUM_FILE": str(posts)}
        with (
            serve(tmp_path, env=env | {"HANG": "1"}) as holder,
            serve(tmp_path, env=env) as standby,
            httpx.Client(base_url=standby.url, timeout=60) as client,
            ThreadPoolExecutor(4) as pool,
        ):

            def deliver(number):
                return forum(client, f"t{number}", id=str(number), text=str(number)).json()["accepted"]

            assert sum(pool.map(deliver, range(10))) == 10
            wait_for(lambda: forum_posts(posts))
            later = pool.map(deliver, range(30))
            holder.process.kill()
            assert sum(later) == 20
            wait_for(lambda: len(set(forum_posts(posts))) == 30)
    assert sorted(forum_posts(posts)) == sorted(f"echo: {number}" for number in range(30))
