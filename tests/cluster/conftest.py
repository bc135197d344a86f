import pytest

from tests.cluster.peers import Postgres, Temporal


@pytest.fixture(scope="session")
def postgres():
    with Postgres.running() as peer:
        yield peer


@pytest.fixture(scope="session")
def temporal():
    with Temporal.running() as peer:
        yield peer


@pytest.fixture(scope="session")
def url(postgres):
    """Tests share it, each with agents of its own."""
    return postgres.new_database()
