import base64
import hashlib
import time
from contextlib import aclosing

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bdk.channels import RetryLaterError
from bdk.errors import ForbiddenError, InvalidError, UnauthenticatedError, UnavailableError
from bdk_github import api
from bdk_github.api import App, GitHubApi
from bdk_github.forge import GitHub
from bdk_github.sites import web_origin
from bdk_scm.model import PullRequest, Thread
from tests.scm.standin import StandIn

REPO = {"default_branch": "main"}


class Scripted(StandIn):
    def answer(self, call):
        return self.script.pop(0)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr("bdk_scm.api.RETRY_PAUSES", (0, 0))
    with Scripted(tmp_path) as server:
        yield server


@pytest.fixture
async def github(server):
    async with aclosing(GitHub(GitHubApi(f"{server.url}/api/v3", "secret-token"))) as github:
        yield github


async def test_an_apps_token_is_kept_refreshed_early_and_renewed_after_a_401(server, monkeypatch):
    key = rsa.generate_private_key(65537, 2048)
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    one_line = key.private_bytes(*formats).decode().replace("\n", "\\n")
    monkeypatch.setattr(api, "SETTLING_SECONDS", 0)

    def minted(token):
        return [(200, {"id": 7}), (201, {"token": token}), (200, REPO)]

    server.script = [*minted("one"), (200, REPO), (401, {}), *minted("two"), *minted("three")]
    async with aclosing(GitHub(GitHubApi(server.url, app=App("12", one_line)))) as github:
        for _ in range(3):
            await github.default_branch("a/b")
        later = time.time() + 50 * 60
        monkeypatch.setattr(api.time, "time", lambda: later)
        await github.default_branch("a/b")

    used = [call.headers["authorization"] for call in server.calls if call.path == "/repos/a/b"]
    assert used == ["Bearer one"] * 3 + ["Bearer two", "Bearer three"]
    assert server.calls[1].path == "/app/installations/7/access_tokens"
    claims = jwt.decode(server.calls[1].headers["authorization"].split()[1], key.public_key(), ["RS256"])
    assert (claims["iss"], claims["exp"] - claims["iat"] <= 600) == ("12", True)


async def test_a_401_is_tried_again_once_and_only_for_an_app(server, github, monkeypatch):
    monkeypatch.setattr(api, "SETTLING_SECONDS", 0)
    monkeypatch.setattr(App, "jwt", lambda self: "signed")
    server.script = [(401, {}), *[(201, {"token": "new"}), (401, {})] * 2]
    async with aclosing(GitHub(GitHubApi(server.url, app=App("12", "", "7")))) as app:
        for client, requests in [(github, 1), (app, 5)]:
            with pytest.raises(UnauthenticatedError, match="401"):
                await client.default_branch("a/b")
            assert len(server.calls) == requests


def test_a_bad_key_is_named_and_not_shown():
    with pytest.raises(UnauthenticatedError, match=r"^GITHUB_APP_PRIVATE_KEY must hold"):
        App("12", "hunter2").jwt()


async def test_an_installations_token_learns_its_name_from_graphql(server, github):
    server.script = [(403, {"message": "Resource not accessible"}), (200, {"data": {"viewer": {"login": "ci[bot]"}}})]
    assert [(await github.me()).login for _ in range(2)] == ["ci[bot]"] * 2
    assert server.calls[1].path == "/api/graphql"


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (429, {"Retry-After": "90"}, "", 90),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": 600}, "", 600),
        (403, {"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": 600}, "You have exceeded a secondary rate limit", 60),
    ],
)
async def test_a_long_rate_limit_stops_every_request(server, github, status, headers, message, seconds):
    headers = {name: value if isinstance(value, str) else int(time.time()) + value for name, value in headers.items()}
    server.script = [(status, {"message": message}, headers)]
    for repo in ("a/b", "c/d"):
        with pytest.raises(RetryLaterError) as raised:
            await github.default_branch(repo)
        assert raised.value.after == pytest.approx(seconds, abs=25)
    assert len(server.calls) == 1


async def test_only_what_is_safe_to_repeat_is_repeated(server, github):
    server.script = [
        (429, {}, {"Retry-After": "0"}),
        (502, b"<html>"),
        (200, REPO),
        (502, {}),
        (403, {"message": "No"}),
    ]
    assert await github.default_branch("a/b") == "main"
    with pytest.raises(UnavailableError, match="502"):
        await github.comment(Thread("a/b", 1), "Hi")
    with pytest.raises(ForbiddenError, match="403 to GET /api/v3/repos/a/b: No"):
        await github.default_branch("a/b")


async def test_the_token_stays_on_its_host(server, github, tmp_path):
    with Scripted(tmp_path / "other") as other:
        other.script = [(200, REPO)]
        moved, away = (301, {}, {"Location": "/api/v3/repositories/1"}), (302, {}, {"Location": other.url})
        server.script = [moved, away, (200, [], {"Link": f'<{other.url}>; rel="next"'})]
        assert await github.default_branch("a/b") == "main"
        with pytest.raises(ForbiddenError, match="another host"):
            await github.comments(Thread("a/b", 1))
    assert ["authorization" in call.headers for call in server.calls + other.calls] == [True, True, True, False]


async def test_a_path_cannot_leave_its_repository(server, github):
    with pytest.raises(InvalidError):
        await github.read_file("a/b", "../../secret/contents/key", "main")
    large = {"type": "file", "encoding": "none", "content": "", "sha": "f00"}
    server.script = [(200, large), (200, {"content": base64.b64encode(b"big").decode()})]
    assert await github.read_file("a/b", "x y/%2e%2e?#", "main") == b"big"
    assert server.calls[0].path == "/api/v3/repos/a/b/contents/x%20y/%252e%252e%3F%23"


async def test_files_that_github_withholds_are_named(server, github):
    empty = {"filename": "__init__.py", "status": "added", "sha": hashlib.sha1(b"blob 0\0").hexdigest()}
    server.script = [(200, [{"filename": "logo.png", "status": "added"}, empty])]
    changes = await github.changes(PullRequest(repo="a/b", number=1, raw={"changed_files": 3500}))
    assert ([file.patch for file in changes.files], "2 of the 3,500" in changes.left_out) == ([None, ""], True)


async def test_a_page_that_is_no_list_is_named(server, github):
    server.script = [(200, {"welcome": "to our proxy"})]
    with pytest.raises(UnavailableError, match=r"is not a list\. Check its base URL"):
        await github.comments(Thread("a/b", 1))


def test_where_git_and_pages_are():
    bases = ["https://api.github.com/", "https://api.acme.ghe.com", "https://api.example.com:8443/api/v3/"]
    assert list(map(web_origin, bases)) == [
        "https://github.com",
        "https://acme.ghe.com",
        "https://api.example.com:8443",
    ]
