import re
import subprocess
import sys

import pytest

from bdk.errors import InvalidError, UnauthenticatedError
from bdk.usage import Usage
from bdk_models.model import HttpModel
from bdk_models.plugin import bdk_models
from bdk_models.prices import Prices
from bdk_models.providers import PROVIDERS, base_url, split_name
from bdk_models.wire import Terms
from tests.models.provider import KEY, answer, ask

KEYED = [spec for spec in bdk_models() if spec.key]


@pytest.mark.parametrize("spec", KEYED, ids=lambda spec: spec.name)
async def test_a_default_model_names_its_key_and_has_a_price(spec):
    with pytest.raises(UnauthenticatedError, match=f"{spec.key} is not set"):
        HttpModel(spec.default, {spec.key: " "})
    provider, model = split_name(spec.default)
    assert await Prices(model, provider.price_list).cost(Usage(1, 1), Terms()) > 0


def test_the_manual_lists_every_provider(request):
    manual = (request.config.rootpath / "docs/models.md").read_text()
    assert {spec.name for spec in bdk_models()} == PROVIDERS.keys()
    for spec in bdk_models():
        provider = PROVIDERS[spec.name]
        (row,) = re.findall(rf"^\| `{spec.name}/` .*", manual, re.MULTILINE)
        for fact in (provider.key_variable, provider.url_variable, provider.home, spec.default):
            assert fact is None or f"`{fact}`" in row


@pytest.mark.parametrize("name", ["ollama/llama3.2:1b", "openai/scripted"])
async def test_a_server_of_ones_own_needs_no_key(provider, connect, name):
    provider.replies = [answer()]
    await ask(connect(name, OLLAMA_API_KEY="", OPENAI_API_KEY=""))
    assert "authorization" not in provider.requests[0]["headers"]


async def test_a_provider_gets_only_its_own_key(provider, connect):
    provider.replies = [answer()]
    await ask(connect("ollama/x", OLLAMA_API_KEY="", OPENAI_API_KEY=KEY))
    assert KEY not in str(provider.requests)


async def test_settings_as_people_paste_them(provider, connect):
    provider.replies = [answer()]
    await ask(connect(OPENAI_BASE_URL=f" {provider.url}/v1/?api-version=1\r\n", OPENAI_API_KEY=f"{KEY}\r\n"))
    assert provider.requests[0]["target"] == "/v1/chat/completions?api-version=1"
    assert provider.requests[0]["headers"]["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OPENAI_BASE_URL", "localhost:8080"),
        ("OPENAI_BASE_URL", "http://host:port"),
        ("OPENAI_BASE_URL", "http://me:secret@host"),
        ("OPENAI_API_KEY", "secret\nX-Other: 1"),
        ("OPENAI_API_KEY", "“secret”"),
        ("BDK_MODEL_TIMEOUT", "0"),
        ("BDK_MODEL_IDLE_TIMEOUT", "5m"),
    ],
)
def test_a_bad_setting_is_named(variable, value):
    with pytest.raises(InvalidError, match=f"^{variable}") as failure:
        HttpModel("openai/x", {"OPENAI_API_KEY": KEY, variable: value})
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize("name", ["openai", "openai/", "gpt-5"])
def test_a_bad_name(name):
    with pytest.raises(InvalidError, match="provider/name"):
        HttpModel(name, {})


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("https://api.openai.com/v1/", "responses"),
        ("https://eu.api.openai.com/v1", "responses"),
        ("https://api.openai.com.example.invalid/v1", "chat"),
        ("http://localhost:8080/v1", "chat"),
    ],
)
def test_only_openai_itself_gets_the_responses_api(url, api):
    assert PROVIDERS["openai"].api_at(url) == api


def test_where_a_model_talks_to_needs_no_key():
    assert base_url("anthropic/x", {}) == "https://api.anthropic.com"
    assert base_url("openai/x", {"OPENAI_BASE_URL": "https://llm.invalid/v1"}) == "https://llm.invalid/v1"


def test_what_stays_unimported():
    script = """
import asyncio, sys
import bdk_models.chat, bdk_models.providers
from bdk.usage import Usage
from bdk_models.prices import Prices, Terms
assert asyncio.run(Prices("gpt-5", "openai").cost(Usage(1), Terms()))
print({"aiohttp", "genai_prices", "pydantic"} & set(sys.modules))
"""
    _, once_cached = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert once_cached == "set()\n"
