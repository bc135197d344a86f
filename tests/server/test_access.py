import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import BdkError, ForbiddenError, UnauthenticatedError
from bdk.serving import ServerSettings
from bdk.sessions import OPERATOR, Caller
from bdk_server.access import Access


def request(peer="127.0.0.1", **headers):
    pairs = {"host": "localhost:3000", **headers}.items()
    return {"client": (peer, 1), "headers": [(k.replace("_", "-").encode(), v.encode()) for k, v in pairs]}


@pytest.mark.parametrize(
    "scope",
    [
        request(),
        request("::1", host="[::1]:3000"),
        request("::ffff:127.0.0.1", host="127.0.0.1"),
        request(host="LOCALHOST:3000", origin="http://localhost:3000"),
    ],
)
def test_a_local_caller_is_the_operator(scope):
    access = Access(ServerSettings())
    assert access.caller(scope) == OPERATOR
    assert access.is_loopback(scope)


@pytest.mark.parametrize(
    ("scope", "cause"),
    [
        (request("192.0.2.1"), "another machine"),
        ({"client": None, "headers": []}, "another machine"),
        (request(x_forwarded_for="127.0.0.1"), "proxy"),
        (request(forwarded="for=192.0.2.1"), "proxy"),
        (request(host="rebound.example:3000"), "Host"),
        (request(host="127.0.0.1.example"), "Host"),
        (request(host=""), "Host"),
        (request(origin="https://other.example"), "another site"),
        (request(origin="http://localhost:5173"), "another site"),
        (request(origin="null"), "another site"),
    ],
)
def test_without_a_token_nobody_else_is_admitted(scope, cause):
    access = Access(ServerSettings(dev=True))
    with pytest.raises(BdkError, match=cause):
        access.caller(scope)
    assert not access.is_loopback(scope)


@pytest.mark.parametrize(("public_url", "webhooks"), [("https://bot.example", False), (None, True)])
def test_a_presumed_proxy_ends_the_trust_in_loopback_except_in_dev(public_url, webhooks):
    served, dev = (Access(ServerSettings(public_url=public_url, dev=dev)) for dev in (False, True))
    served.has_webhooks = dev.has_webhooks = webhooks
    with pytest.raises(UnauthenticatedError, match="behind a proxy"):
        served.caller(request())
    assert not served.is_loopback(request())
    assert served.caller(request(authorization=f"Bearer {served.own_token}")) == OPERATOR
    assert dev.caller(request()) == OPERATOR


def test_anonymous_callers_are_one_principal_and_other_sites_stay_out():
    access = Access(ServerSettings(anonymous=True, public_url="https://bot.example/base"))
    for scope in (request(), request("192.0.2.1", origin="https://bot.example")):
        assert access.caller(scope) == Caller("anonymous", is_operator=False)
    with pytest.raises(ForbiddenError):
        access.caller(request(origin="https://other.example"))


@given(st.text(max_size=12))
def test_only_the_token_itself_admits(offered):
    access = Access(ServerSettings(dev=True), "sésame")
    assert access.caller(request("192.0.2.1", authorization="bearer sésame")) == OPERATOR
    for header in (offered, f"Bearer {offered}x", f"Basic sésame{offered}"):
        with pytest.raises(UnauthenticatedError):
            access.caller(request(authorization=header))


WORDS = [
    b"localhost",
    b"127.0.0.1",
    b"::1",
    b"http://",
    b"example.test",
    b"Bearer ",
    *(bytes([n]) for n in b"[]:.@1\xff"),
]
VALUES = st.lists(st.sampled_from(WORDS), max_size=4).map(b"".join)


@given(st.fixed_dictionaries({}, optional=dict.fromkeys([b"host", b"origin", b"authorization"], VALUES)))
def test_any_headers_are_admitted_only_if_they_name_this_machine(headers):
    admission = Access(ServerSettings()).admit({"client": ("127.0.0.1", 1), "headers": list(headers.items())})
    if admission.caller:
        assert headers[b"host"].lstrip(b"[").startswith((b"localhost", b"127.0.0.1", b"::1"))
        assert b"example.test" not in headers[b"host"] + headers.get(b"origin", b"")
    else:
        assert admission.refusal
