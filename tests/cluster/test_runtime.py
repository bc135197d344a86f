"""The runtime's suite of dispatching, stopping, approvals and recovery, with PostgreSQL and Temporal behind it."""

import pytest

from bdk_runtime import backends, host
from tests.runtime.conftest import start  # noqa: F401
from tests.runtime.test_approvals_and_subagents import *  # noqa: F403
from tests.runtime.test_recovery import *  # noqa: F403
from tests.runtime.test_sessions import *  # noqa: F403

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def clustered(monkeypatch, url, temporal, tmp_path):
    options = {"agent": tmp_path.name, "store": url, "temporal": temporal.address}
    monkeypatch.setattr(host, "open_store", lambda folder, _: backends.open_store(folder, options))
    monkeypatch.setattr(host, "open_dispatcher", lambda opened, _: backends.open_dispatcher(opened, options))
