import pytest

from bdk_runtime.sqlite.store import open_store


@pytest.fixture
def connect(tmp_path):
    """Opens the same state each time. Another back end runs test_contract.py and test_model.py with its own."""
    return lambda: open_store(f"sqlite://{tmp_path / 'state'}")


@pytest.fixture
async def store(connect):
    async with connect() as opened:
        yield opened
