"""From a request to events, in process."""

import json
from urllib.parse import urlencode

import pytest

from bdk.channels import Request
from bdk.errors import UnauthenticatedError
from bdk_github import GitHubChannel
from tests.github.standin import signed
from tests.github.test_payloads import COMMON, PULL
from tests.scm.standin import SECRET

OPENED = COMMON | {"action": "opened", "pull_request": PULL}


class Inbox(list):
    async def accept(self, delivery):
        self.append(delivery)
        return True


@pytest.fixture
def channel(monkeypatch):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", SECRET)
    return GitHubChannel()


def test_githubs_own_signature_example(channel):
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    request = Request(headers={"x-hub-signature-256": signature}, body=b"Hello, World!")
    assert [channel.verify(request, key) for key in ("It's a Secret to Everybody", "other")] == [True, False]


async def test_a_form_is_verified_as_sent_and_then_decoded(channel):
    payload, inbox = OPENED | {"note": "1 + 1 & ü"}, Inbox()
    form = urlencode({"payload": json.dumps(payload, ensure_ascii=False)}).encode()
    await channel.respond(signed("pull_request", form).request, inbox)
    assert [json.loads(each.payload["body"]) for each in inbox] == [payload]
    with pytest.raises(UnauthenticatedError):
        await channel.respond(signed("pull_request", form, "other").request, inbox)


@pytest.mark.parametrize("event", ["ping", "pull_request", "check_run", "from_the_future", ""])
@pytest.mark.parametrize(
    "body", [b"", b"{}", b"[]", b"\xff", b"[" * 100_000, b'{"zen": "x", "repository": 1}'], ids=len
)
async def test_any_authentic_payload_gets_a_200(channel, event, body):
    inbox = Inbox()
    assert ((await channel.respond(signed(event, body).request, inbox)).status, inbox) == (200, [])


def test_other_repositories_are_dropped():
    request = signed("pull_request", OPENED).request
    assert [len(GitHubChannel(repos=[repo]).parse(request)) for repo in ("Acme/Shop", "acme/other")] == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"enable": ["merge"]}, "none of pr_details"), ({"bots": "one"}, "a list"), ({"push_delay": -1}, "from 0")],
)
def test_a_mistaken_option_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        GitHubChannel(**options)
