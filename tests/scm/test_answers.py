"""However a forge, or a proxy before it, words a refusal or a page, the error is a clear one."""

from contextlib import suppress

import httpx
import pytest

from bdk.errors import BdkError, InvalidError, UnavailableError
from bdk_bitbucket.cloud.forge import Cloud, CloudApi
from bdk_bitbucket.datacenter.forge import DataCenter, DataCenterApi
from bdk_bitbucket.forge import Bitbucket
from bdk_github.api import GitHubApi
from bdk_github.forge import GitHub
from bdk_gitlab.forge import GitLab, GitLabApi
from bdk_scm.forge import Forge
from tests.scm.payloads import damaged

FORGES = {GitHubApi: GitHub, GitLabApi: GitLab, CloudApi: Cloud, DataCenterApi: DataCenter}

pytestmark = pytest.mark.parametrize("kind", FORGES)


def answering(kind, status, body, headers=()):
    api = kind("http://127.0.0.1")
    transport = httpx.MockTransport(lambda _: httpx.Response(status, json=body, headers=headers))
    api._client = httpx.AsyncClient(transport=transport)
    return api


async def test_any_refusal_names_its_status(kind):
    errors = [{"message": "No", "vetoes": [{"detailedMessage": "Never"}]}]
    for body in damaged({"message": "No", "error": {"message": "No"}, "errors": errors}):
        with pytest.raises(InvalidError, match="answered 400"):
            await answering(kind, 400, body).json("GET", "list")


async def test_any_page_gives_its_items_or_a_clear_error(kind):
    for body in damaged({"values": [1], "isLastPage": True, "next": None}):
        with suppress(BdkError):
            first = await anext(answering(kind, 200, body).pages("list"), "none")
            assert [first] == ((body if isinstance(body, list) else body["values"]) or ["none"])


@pytest.mark.parametrize("reset", ["", "-1", "1e9", "9" * 400, "9" * 5000], ids=len)
async def test_a_rate_limit_that_cannot_be_read_lasts_a_minute(kind, reset):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset, "RateLimit-Reset": reset}
    with pytest.raises(BdkError, match="rate limit is reached") as raised:
        await answering(kind, 429, {}, headers).json("GET", "list")
    assert raised.value.after == pytest.approx(60, abs=10)


def forge_of(kind, api):
    forge = FORGES[kind].__new__(FORGES[kind])
    Forge.__init__(forge, api)
    return forge


@pytest.mark.parametrize("body", [{}, [], [1], "x", {"values": [{}], "isLastPage": True}], ids=repr)
async def test_a_success_of_another_shape_is_a_clear_error(kind, body):
    forge = forge_of(kind, answering(kind, 200, body))
    with pytest.raises(UnavailableError, match=r"'s answer is not as expected \(.+\)\. Check its base URL"):
        await forge.pull_request("acme/shop", 1)
    if isinstance(forge, Bitbucket):
        with pytest.raises(UnavailableError, match="Check its base URL"):
            await anext(forge_of(kind, answering(kind, 200, {"values": [body]})).commits("acme/shop", "main"))
