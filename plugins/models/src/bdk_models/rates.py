"""A model's rates, as genai-prices finds them. They are kept on disk, since its import takes as long as a turn."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import cache
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from bdk.distributions import version
from bdk.private_files import write_private

_NEVER = datetime.max.replace(tzinfo=UTC)


class Query(msgspec.Struct, frozen=True):
    model: str
    provider: str | None
    base_url: str | None
    """One that the library knows takes the place of `provider`."""
    context: tuple[tuple[str, str], ...] = ()


class Rate(msgspec.Struct, frozen=True):
    base: Decimal
    tiers: list[tuple[int, Decimal]] = []
    """The rates for prompts longer than so many tokens, ascending."""


class Rates(msgspec.Struct, frozen=True):
    by_unit: dict[str, Rate] | None
    """`None` for a model with no known price."""
    until: datetime = _NEVER


def is_known(query: Query) -> bool:
    """The model has been looked up before, in any context."""
    return _file(query).parent.is_dir()


def saved(query: Query) -> Rates | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_file(query).read_bytes(), type=Rates)
    return None


def refresh(query: Query, at: datetime) -> Rates:
    rates = look_up(query, at)
    if rates.until > at:
        with suppress(OSError):  # With a read-only home, every process asks the library.
            write_private(_file(query), msgspec.json.encode(rates))
    return rates


def look_up(query: Query, at: datetime) -> Rates:
    from genai_prices import Usage, calc_price, data_snapshot, types

    provider = query.provider
    with suppress(LookupError):
        provider = data_snapshot.get_snapshot().find_provider(None, None, query.base_url).id
    if provider is None:
        return Rates(None)
    try:
        found = calc_price(
            Usage(), query.model, provider_id=provider, genai_request_timestamp=at, price_context=dict(query.context)
        )
    except LookupError:
        return Rates(None)

    dated = found.model.prices if isinstance(found.model.prices, list) else []
    constraints = [price.constraint for price in dated] + [each.constraint for each in found.model.price_variants or ()]
    # A price that follows the time of day is looked up for each reply.
    changes = (
        datetime.combine(each.start_date, time(), UTC) if isinstance(each, types.StartDateConstraint) else at
        for each in constraints
        if each
    )
    by_unit = {
        unit: Rate(rate.base, [(tier.start, tier.price) for tier in rate.tiers])
        if isinstance(rate, types.TieredPrices)
        else Rate(rate)
        for unit, rate in vars(found.model_price).items()
        if rate is not None
    }
    return Rates(by_unit, min((change for change in changes if change >= at), default=_NEVER))


def _file(query: Query) -> Path:
    model = _digest((query.model, query.provider, query.base_url))
    return user_cache_path("bdk", appauthor=False) / f"prices-{_release()}" / model / f"{_digest(query.context)}.json"


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:32]


@cache
def _release() -> str:
    return version("genai-prices")
