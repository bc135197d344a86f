import asyncio
from datetime import UTC, datetime, timedelta

import genai_prices
import pytest
from genai_prices.data import providers
from hypothesis import given, settings
from hypothesis import strategies as st

from bdk.usage import Usage
from bdk_models import rates
from bdk_models.prices import Prices
from bdk_models.providers import PROVIDERS
from bdk_models.wire import Terms
from tests.models.provider import DONE, ask, chunk, stream

NOW = datetime(2027, 1, 1, tzinfo=UTC)
MODELS = [(provider.id, model) for provider in providers for model in provider.models]
# OpenRouter lists a thousand models, which the property test samples.
OURS = {provider.price_list for provider in PROVIDERS.values()} - {"openrouter"}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def no_cache(monkeypatch):
    monkeypatch.setattr(rates, "write_private", lambda *_: None)


def library_price(provider, model, usage, terms, at):
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=terms.hour_cache_tokens,
    )
    try:
        price = genai_prices.calc_price(
            counts, model, provider_id=provider, genai_request_timestamp=at, price_context=terms.context
        )
    except LookupError:
        return None
    return float(price.total_price)


async def check(provider, model, usage, terms, at):
    prices = Prices(model, provider)
    assert await prices.cost(usage, terms, at) == library_price(provider, model, usage, terms, at), (provider, model)


async def test_every_model_of_the_main_providers_costs_what_the_library_says(no_cache):
    for provider, model in MODELS:
        if provider in OURS:
            await check(provider, model.id, Usage(300_001, 203, 407, 509), Terms({}, 100), NOW)


counts = st.integers(0, 1000) | st.integers(0, 2_000_000) | st.sampled_from([0, 128_000, 200_000, 272_000])
COMPLEX = [(provider, model) for provider, model in MODELS if model.price_variants or isinstance(model.prices, list)]


@pytest.mark.usefixtures("no_cache")
@settings(max_examples=200)
@given(
    st.sampled_from(MODELS) | st.sampled_from(COMPLEX),
    st.sampled_from([None, None, None, "azure", "google", "openai"]),
    st.sampled_from(["{}", "{}", "{}", "{}-20251211", "{}-2025-08-07", "{}-latest", "{}:free", "x/{}", "{}-20259999"]),
    st.builds(Usage, counts, counts, counts, counts),
    st.integers(-1000 * 24, 400 * 24).map(lambda hours: NOW + timedelta(hours=hours)),
    st.data(),
)
def test_any_name_usage_and_time_costs_what_the_library_says(listed, other_provider, pattern, usage, at, data):
    provider, model = listed
    name = data.draw(st.sampled_from([str, str.upper]))(pattern.format(model.id))
    context = data.draw(st.sampled_from([{}, *(variant.when for variant in model.price_variants or ())]))
    terms = Terms(context, data.draw(st.integers(0, usage.cache_write_tokens)))
    asyncio.run(check(other_provider or provider, name, usage, terms, at))


@pytest.mark.parametrize(
    ("model", "url", "owner"),
    [
        ("deepseek-chat", "https://api.deepseek.com/v1", "deepseek"),
        ("gpt-5", "https://gateway.invalid/v1", "openai"),
        ("scripted", None, "openai"),
    ],
)
async def test_whose_prices_apply(model, url, owner):
    usage = Usage(1000, 100, 50)
    expected = library_price(owner, model, usage, Terms(), NOW)
    assert (expected is None) == (model == "scripted")
    assert await Prices(model, "openai", url).cost(usage, Terms(), NOW) == expected


@pytest.mark.parametrize(("name", "reported"), [("openai/scripted", 1), ("ollama/gpt-5", 1), ("openai/gpt-5", 0)])
async def test_an_unknown_cost_is_none_not_zero(provider, connect, name, reported):
    usage = [{"usage": {"prompt_tokens": 5, "completion_tokens": 5}}] * reported
    provider.replies = [stream(chunk("stop", content="ok"), *usage, DONE)]
    assert (await ask(connect(name))).cost_usd is None


async def test_saved_rates_follow_dates_and_the_time_of_day():
    dated = [(provider, model) for provider, model in MODELS if isinstance(model.prices, list)]
    kinds = {type(model.prices[-1].constraint): (provider, model) for provider, model in dated if model.prices}
    assert len(kinds) > 1
    for provider, model in kinds.values():
        start = getattr(model.prices[-1].constraint, "start_date", NOW)
        midnight = datetime(start.year, start.month, start.day, tzinfo=UTC)
        for hours in range(-3, 24, 3):
            await check(provider, model.id, Usage(1000, 100), Terms(), midnight + timedelta(hours=hours))


async def test_the_library_is_asked_again_only_after_an_upgrade_or_damage(monkeypatch, tmp_path):
    asked, look_up = [], rates.look_up
    monkeypatch.setattr(rates, "look_up", lambda *args: asked.append(args) or look_up(*args))

    async def times_asked():
        await check("openai", "gpt-5", Usage(1000, 100), Terms(), NOW)
        return len(asked)

    assert [await times_asked(), await times_asked()] == [1, 1]
    next(tmp_path.rglob("*.json")).write_text("{")
    assert [await times_asked(), await times_asked()] == [2, 2]
    monkeypatch.setattr(rates, "_release", lambda: "99")
    assert await times_asked() == 3


async def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "bdk").touch()
    await check("openai", "gpt-5", Usage(1000, 100), Terms(), NOW)


async def test_a_server_imports_the_library_before_the_first_request_and_only_for_a_new_model(connect, monkeypatch):
    imported = []
    monkeypatch.setattr("bdk_models.prices.import_module", imported.append)
    await connect("openai/gpt-5").warm()
    await check("openai", "gpt-5", Usage(1000, 100), Terms(), NOW)
    await connect("openai/gpt-5").warm()
    assert imported == ["genai_prices.data"]
