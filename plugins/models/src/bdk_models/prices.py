"""What a reply cost. Tests hold the results equal to genai-prices' own."""

import asyncio
import threading
from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module

from msgspec.structs import replace

from bdk.threads import in_thread
from bdk.usage import Usage
from bdk_models.rates import Query, Rate, Rates, is_known, refresh, saved
from bdk_models.wire import Terms

_FREE = Rate(Decimal())
_LIBRARY = "genai_prices.data"


class Prices:
    def __init__(self, model: str, provider: str | None, base_url: str | None = None) -> None:
        # Providers are reached by HTTPS; a local server's changing port would only fill the cache.
        self._query = Query(model, provider, base_url if base_url and base_url.startswith("https:") else None)
        self._is_listed = bool(provider or self._query.base_url)
        self._rates: dict[Query, Rates] = {}
        self._looking_up = asyncio.Lock()
        self._is_prepared = False

    def prepare(self) -> None:
        """If the library will be needed, import it while the model works."""
        if self._needs_library():
            threading.Thread(target=import_module, args=[_LIBRARY], daemon=True).start()

    async def warm(self) -> None:
        """If the library will be needed, import it now."""
        if self._needs_library():
            await in_thread(lambda: import_module(_LIBRARY))

    async def cost(self, usage: Usage, terms: Terms, at: datetime | None = None) -> float | None:
        """In US dollars, or `None` if the model has no known price."""
        if not self._is_listed:
            return None
        at = at or datetime.now(UTC)
        query = self._query_for(terms)
        async with self._looking_up:
            rates = self._rates[query] = self._known(query, at) or await in_thread(lambda: refresh(query, at))
        return _price(rates, usage, terms)

    def cost_at_once(self, usage: Usage, terms: Terms) -> float | None:
        """For a call that is being cancelled. It holds up the event loop if it was the model's first."""
        query, at = self._query_for(terms), datetime.now(UTC)
        return _price(self._known(query, at) or refresh(query, at), usage, terms) if self._is_listed else None

    def _needs_library(self) -> bool:
        """True once at most."""
        was_prepared, self._is_prepared = self._is_prepared, True
        return self._is_listed and not was_prepared and not is_known(self._query)

    def _query_for(self, terms: Terms) -> Query:
        return replace(self._query, context=tuple(sorted(terms.context.items())))

    def _known(self, query: Query, at: datetime) -> Rates | None:
        rates = self._rates.get(query) or saved(query)
        return rates if rates and rates.until > at else None


def _price(rates: Rates, usage: Usage, terms: Terms) -> float | None:
    return None if rates.by_unit is None else float(_total(rates.by_unit, usage, terms))


def _total(rates: dict[str, Rate], usage: Usage, terms: Terms) -> Decimal:
    """A kind of token that has no rate of its own is billed as the wider kind."""
    fresh = rates.get("input_mtok", _FREE)
    written = rates.get("cache_write_mtok", fresh)
    charges = (
        (fresh, usage.input_tokens),
        (rates.get("output_mtok", _FREE), usage.output_tokens),
        (rates.get("cache_read_mtok", fresh), usage.cache_read_tokens),
        (written, usage.cache_write_tokens - terms.hour_cache_tokens),
        (rates.get("cache_write_1h_mtok", written), terms.hour_cache_tokens),
        (rates.get("requests_kcount", _FREE), 1000),
    )
    prompt_tokens = usage.total_tokens - usage.output_tokens
    return sum((_tier(rate, prompt_tokens) * count for rate, count in charges), Decimal()) / 1_000_000


def _tier(rate: Rate, prompt_tokens: int) -> Decimal:
    """A long prompt raises the rate of all its tokens."""
    return next((price for start, price in reversed(rate.tiers) if prompt_tokens > start), rate.base)
