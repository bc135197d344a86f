"""What a real control plane makes of a bridge's token, with the test in the bridge's place."""

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from bdk.errors import InvalidError
from bdk_acp.bridge import frames
from bdk_acp.bridge.tokens import MAX_UNUSED, Tokens
from tests.hosting.plane import control_plane


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane"), "--no-sandbox") as running:
        yield running


def token(user, name="desk"):
    return user.http.post(f"/v1/bridges/{name}/token").raise_for_status().json()["token"]


def dial(plane, secret):
    headers = {"Authorization": f"Bearer {secret}"}
    return connect(
        f"ws://127.0.0.1:{plane.port}/v1/bridges/desk", additional_headers=headers, proxy=None, open_timeout=60
    )


def close_code(socket):
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(90)
    return closed.value.rcvd.code


@pytest.mark.heavy
def test_a_token_opens_its_own_bridge_once_and_nothing_else(plane):
    owner = plane.user("one")
    forgotten = token(owner)
    *_, secret = (token(owner) for _ in range(MAX_UNUSED))
    with pytest.raises(InvalidStatus), dial(plane, forgotten):
        pass
    for route in (
        "GET /v1/bridges",
        "POST /v1/bridges/desk/token",
        "GET /v1/bridges/desk/preview",
        "GET /v1/deployments",
    ):
        method, path = route.split()
        for headers in ({}, {"Authorization": f"Bearer {secret}"}):
            assert httpx.request(method, plane.url + path, headers=headers, timeout=60).status_code == 401
    with dial(plane, secret):
        pass
    for refused in (secret, owner.key, token(owner, "other"), "none"):
        with pytest.raises(InvalidStatus, match=r"40[13]"), dial(plane, refused):
            pass


@pytest.mark.heavy
def test_renewing_with_another_bridges_token_ends_the_connection(plane):
    owner = plane.user("two")
    for wrong in (token(owner, "other"), token(plane.user("two"))):
        with dial(plane, token(owner)) as socket:
            socket.send(frames.encode(frames.Renew(wrong)))
            assert close_code(socket) == 1000


@pytest.mark.heavy
def test_revoking_a_key_ends_its_connection_and_its_tokens(plane):
    owner = plane.user("three")
    spare, key_id = token(owner), owner.json("whoami")["keyId"]
    with dial(plane, token(owner)) as socket:
        plane.operate("keys", "revoke", key_id)
        assert close_code(socket) == frames.LAPSED
    with pytest.raises(InvalidStatus), dial(plane, spare):
        pass


@pytest.mark.heavy
def test_a_token_that_is_not_renewed_lapses(tmp_path):
    with control_plane(tmp_path, "--no-sandbox", env={"BDK_BRIDGE_TOKEN_SECONDS": "4"}) as plane:
        owner = plane.user("four")
        spare = token(owner)
        with dial(plane, token(owner)) as socket:
            assert close_code(socket) == frames.LAPSED
        with pytest.raises(InvalidStatus), dial(plane, spare):
            pass


@pytest.mark.parametrize("seconds", ["0", "10m", "86401"])
def test_a_bad_lifetime_is_named(seconds, monkeypatch):
    monkeypatch.setenv("BDK_BRIDGE_TOKEN_SECONDS", seconds)
    with pytest.raises(InvalidError, match="BDK_BRIDGE_TOKEN_SECONDS"):
        Tokens(None)
