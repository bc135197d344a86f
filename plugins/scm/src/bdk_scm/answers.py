"""Turns a slip on an answer of another shape, such as a proxy's or another product's, into a clear error."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from bdk.errors import UnavailableError
from bdk.text import shorten

MISREAD = (LookupError, TypeError, AttributeError)
"""What reading JSON of another shape raises."""


@contextmanager
def reading(service: str) -> Iterator[None]:
    try:
        yield
    except MISREAD as error:
        cause = shorten(f"it has no {error}" if isinstance(error, KeyError) else str(error), 120)
        raise UnavailableError(f"{service}'s answer is not as expected ({cause}). Check its base URL.") from error


def explained(operation: Callable[..., Any]) -> Callable[..., Any]:
    """For a forge's method, which may give a coroutine or an async iterator."""

    @wraps(operation)
    def run(forge: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = operation(forge, *args, **kwargs)
        if isinstance(result, AsyncIterator):
            return _items(forge.api.service, result)
        return _outcome(forge.api.service, result) if isinstance(result, Awaitable) else result

    return run


async def _outcome(service: str, pending: Awaitable[Any]) -> Any:
    with reading(service):
        return await pending


async def _items(service: str, items: AsyncIterator[Any]) -> AsyncIterator[Any]:
    with reading(service):
        async for item in items:
            yield item
