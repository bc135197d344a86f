"""What a reply cost, by genai-prices' data and rules. Tests hold the results equal to the library's own."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from bdk.threads import in_thread
from bdk.usage import Usage
from bdk_models.price_list import Entry, PriceList, UnreadableError
from bdk_models.wire import Terms


class Prices:
    def __init__(self, model: str, provider: str | None, base_url: str | None = None) -> None:
        """A `base_url` that the library knows takes the place of `provider`."""
        self._model = model
        self._provider = provider
        self._base_url = base_url
        self._is_readable = True

    async def cost(self, usage: Usage, terms: Terms, at: datetime | None = None) -> float | None:
        """In US dollars, or `None` if the model has no known price."""
        at = at or datetime.now(UTC)
        if self._is_readable:
            try:
                return None if self._entry is None else float(_total(_rates(self._entry, terms, at), usage, terms))
            except UnreadableError:
                self._is_readable = False
        cost: float | None = await in_thread(lambda: self.ask_library(usage, terms, at))
        return cost

    def ask_library(self, usage: Usage, terms: Terms, at: datetime) -> float | None:
        """The slow way, for a release whose data has changed its form."""
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.total_tokens - usage.output_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            cache_write_1h_tokens=terms.hour_cache_tokens,
        )
        snapshot = genai_prices.data_snapshot.get_snapshot()
        try:
            provider: str | None = snapshot.find_provider(None, None, self._base_url).id
        except LookupError:
            provider = self._provider
        if provider is None:
            return None
        try:
            return float(snapshot.calc(counts, self._model, provider, None, at, terms.context).total_price)
        except (LookupError, ValueError):
            return None

    @cached_property
    def _entry(self) -> Entry | None:
        prices = PriceList.installed()
        # Providers are reached by HTTPS, and trying all their patterns takes a few milliseconds.
        is_public = self._base_url and self._base_url.startswith("https:")
        provider = (prices.provider_at(str(self._base_url)) if is_public else None) or self._provider
        return prices.find(provider, self._model) if provider else None


def _rates(entry: Entry, terms: Terms, at: datetime) -> Entry:
    """The last dated price that applies, under the first variant that does."""
    rates = entry.get("prices")
    if not rates:
        raise UnreadableError("prices")
    if isinstance(rates, list):
        rates = next((price for price in reversed(rates) if _applies(price, at)), rates[0])["prices"]
    for variant in reversed(entry.get("price_variants") or []):
        if variant["when"].items() <= terms.context.items() and _applies(variant, at):
            rates = {**rates, **variant["prices"]}
    return dict(rates)


def _applies(price: Entry, at: datetime) -> bool:
    match price.get("constraint"):
        case None:
            return True
        case {"kind": "StartDateConstraint", "start_date": start}:
            return bool(at.date() >= start)
        case {"kind": "TimeOfDateConstraint", "start_time": start, "end_time": end} if start.tzinfo and end.tzinfo:
            now = at.timetz()
            return bool(start <= now < end if start <= end else now >= start or now < end)
    raise UnreadableError("constraint")


def _total(rates: Entry, usage: Usage, terms: Terms) -> Decimal:
    """A kind of token that has no rate of its own is billed as the wider kind."""
    fresh = rates.get("input_mtok", 0)
    written = rates.get("cache_write_mtok", fresh)
    charges = (
        (fresh, usage.input_tokens),
        (rates.get("output_mtok", 0), usage.output_tokens),
        (rates.get("cache_read_mtok", fresh), usage.cache_read_tokens),
        (written, usage.cache_write_tokens - terms.hour_cache_tokens),
        (rates.get("cache_write_1h_mtok", written), terms.hour_cache_tokens),
        (rates.get("requests_kcount", 0), 1000),
    )
    prompt_tokens = usage.total_tokens - usage.output_tokens
    return sum((_tier(rate, prompt_tokens) * count for rate, count in charges), Decimal()) / 1_000_000


def _tier(rate: Any, prompt_tokens: int) -> Decimal:
    """A long prompt raises the rate of all its tokens."""
    match rate:
        case Decimal() | int():
            return Decimal(rate)
        case {"kind": "TieredPrices", "base": base, "tiers": tiers}:
            passed = [(tier["start"], tier["price"]) for tier in tiers if prompt_tokens > tier["start"]]
            return Decimal(max(passed)[1] if passed else base)
    raise UnreadableError("rate")
