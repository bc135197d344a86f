"""The runtime's suite of dispatching, stopping, approvals and recovery, with PostgreSQL and Temporal behind it."""

import pytest

from bdk_runtime import backends, host
from tests.runtime import test_recovery as recovery
from tests.runtime.conftest import start  # noqa: F401
from tests.runtime.test_approvals_and_subagents import *  # noqa: F403
from tests.runtime.test_recovery import *  # noqa: F403
from tests.runtime.test_sessions import *  # noqa: F403

pytestmark = pytest.mark.heavy

# Leaves out those that open SQLite's file.
for name, value in list(globals().items()):
    if name.startswith("test_") and "sqlite3" in value.__code__.co_names:
        del globals()[name]


@pytest.fixture(autouse=True)
def clustered(monkeypatch, url, temporal, tmp_path):
    options = {"agent": tmp_path.name, "store": url, "temporal": temporal.address}
    monkeypatch.setattr(host, "open_store", lambda folder, _: backends.open_store(folder, options))
    monkeypatch.setattr(host, "open_dispatcher", lambda opened, _: backends.open_dispatcher(opened, options))


# Shorter forms, since each restart takes seconds here.
async def test_a_turn_that_keeps_killing_the_process_is_given_up(start, monkeypatch):  # noqa: F811
    monkeypatch.setattr("bdk_runtime.sessions.logs.MAX_RECOVERIES", 1)
    monkeypatch.setattr(recovery, "MAX_RECOVERIES", 1)
    await recovery.test_a_turn_that_keeps_killing_the_process_is_given_up(start)


async def test_any_order_of_requests_and_restarts_keeps_the_promises(start):  # noqa: F811
    await recovery.test_any_order_of_requests_and_restarts_keeps_the_promises(start, seed=0)
