"""The proxy's rules, in process, against servers on loopback."""

import asyncio
import random
import socket
from contextlib import asynccontextmanager
from ipaddress import ip_network

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk_hosting.running.egress import Egress
from bdk_hosting.running.policy import Policy
from tests.loopback import Handler, Loopback

LOOPBACK = (ip_network("127.0.0.0/8"),)
LABELS = st.text("abc-", min_size=1, max_size=4)


class Echo(Handler):
    def do_POST(self):  # noqa: N802
        self.answer(200, self.path.encode() + self.body())


@asynccontextmanager
async def through(policy):
    listener, refusals = socket.create_server(("127.0.0.1", 0)), []
    egress, proxy = Egress(policy, refusals.append), f"http://127.0.0.1:{listener.getsockname()[1]}"
    await egress.serve(listener, [])
    async with httpx.AsyncClient(proxy=proxy, verify=False, timeout=60) as http:
        yield http, refusals
    egress.close()


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_only_listed_hosts_are_reached(git_server, scheme):
    with Loopback(Echo, git_server.context if scheme == "https" else None) as server:
        async with through(Policy(domains=("allowed.localhost",), private_networks=LOOPBACK)) as (http, refusals):
            answer = await http.post(f"{scheme}://allowed.localhost:{server.server_port}/a?b", content=b"x" * 300_000)
            assert answer.content == b"/a?b" + b"x" * 300_000
            for host in ("other.localhost", "127.0.0.1"):
                with pytest.raises(httpx.HTTPError, match="403"):
                    (await http.post(f"{scheme}://{host}:{server.server_port}/")).raise_for_status()
            assert len(refusals) == 2


async def test_a_listed_host_with_a_private_address_needs_the_operator():
    with Loopback(Echo) as server:
        async with through(Policy(domains=("allowed.localhost",))) as (http, _):
            answer = await http.post(f"http://allowed.localhost:{server.server_port}/")
    assert (answer.status_code, "--allow-private" in answer.text) == (403, True)


def test_which_addresses_are_public():
    private = (
        "10.0.0.1",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "::ffff:10.0.0.1",
        "fd00::1",
        "64:ff9b::a00:1",
    )
    assert not any(map(Policy().admits, (*private, "224.0.0.1")))
    assert all(map(Policy().admits, ("93.184.216.34", "2606:2800:220:1::1")))


@given(LABELS, LABELS)
def test_a_wildcard_covers_whole_labels_below_it(label, name):
    policy = Policy(domains=(f"*.{name}.com",))
    assert policy.lists(f"{label}.{name}.com", 443)
    assert not any(policy.lists(host, 443) for host in (f"{name}.com", f"{label}{name}.com", f"a.{name}.com.{label}"))


async def test_any_request_to_a_closed_proxy_is_refused():
    """Nothing is listed, so no name is looked up."""
    dice, listener, statuses = random.Random(0), socket.create_server(("127.0.0.1", 0)), set()
    egress, address = Egress(Policy(), lambda _: None), listener.getsockname()
    await egress.serve(listener, [])
    pieces = [*"@:/[]?#%. \0\xff\xa0\n", "a.localhost", "::1", "99999", "80", "\r\nHost: x"]
    for _ in range(300):
        target = "".join(dice.choices(pieces, k=dice.randint(0, 4)))
        reader, writer = await asyncio.open_connection(*address)
        writer.write(f"{dice.choice(['CONNECT ', 'GET http://', ''])}{target} HTTP/1.1\r\n\r\n".encode("latin-1"))
        statuses.add((await reader.read())[:12])
        writer.close()
    egress.close()
    assert statuses == {b"HTTP/1.1 400", b"HTTP/1.1 403"}
