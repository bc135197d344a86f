"""The runtime's suite of dispatching, stopping, approvals and recovery, with PostgreSQL and Temporal behind it."""

import pytest

from bdk_cluster.postgres.store import open_store
from tests.runtime.conftest import start  # noqa: F401
from tests.runtime.test_approvals_and_subagents import *  # noqa: F403
from tests.runtime.test_recovery import *  # noqa: F403
from tests.runtime.test_sessions import *  # noqa: F403

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def clustered(monkeypatch, url, temporal, tmp_path):
    options = {"agent": tmp_path.name, "temporal": temporal.address}
    monkeypatch.setattr("bdk_runtime.host.open_store", lambda *_: open_store(url, options))
