import os

import attrs
import pytest

from bdk_models.model import HttpModel
from bdk_models.providers import PROVIDERS
from tests.models.provider import KEY, Provider


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
async def provider():
    server = await Provider().start()
    yield server
    await server.stop()


@pytest.fixture
async def connect(provider):
    """Opens a model whose base URL is the provider's."""
    models = []

    def connect(name="openai/scripted", **environ):
        prefix = name.partition("/")[0].upper()
        defaults = {f"{prefix}_BASE_URL": f"{provider.url}/v1", f"{prefix}_API_KEY": KEY}
        models.append(HttpModel(name, {**defaults, **environ}))
        return models[-1]

    yield connect
    for model in models:
        await model.aclose()


@pytest.fixture
def chat(connect):
    return connect()


@pytest.fixture
def claude(connect):
    return connect("anthropic/claude-sonnet-4-6")


@pytest.fixture
def gpt(connect, provider, monkeypatch):
    """Only OpenAI's own host gets the Responses API, so the provider becomes that host."""
    monkeypatch.setitem(PROVIDERS, "openai", attrs.evolve(PROVIDERS["openai"], home=provider.url))
    return connect("openai/gpt-5")
