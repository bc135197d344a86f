"""Tokens and money."""

from attrs import frozen


@frozen
class Usage:
    """The four counts do not overlap: `input_tokens` leaves out what was read from or written to a cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens


@frozen
class Cost:
    """`total_usd` is `None` when any part of it has no known price."""

    total_usd: float | None = 0.0
    model: str | None = None

    def __add__(self, other: "Cost") -> "Cost":
        total = None if self.total_usd is None or other.total_usd is None else self.total_usd + other.total_usd
        return Cost(total, self.model or other.model)

    def __str__(self) -> str:
        return "unpriced" if self.total_usd is None else f"${self.total_usd:.4f}"
