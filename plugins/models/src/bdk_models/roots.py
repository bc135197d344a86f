"""Reads the trusted certificates at the first TLS connection.

Importing aiohttp reads them twice, which is a sixth of a one-shot turn, even if the model is reached without TLS.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any


@contextmanager
def read_when_needed() -> Iterator[None]:
    """A context made in this block trusts nobody until its first connection, and from then on the usual authorities."""
    kind: Any = ssl.SSLContext
    read = kind.set_default_verify_paths

    def defer(context: ssl.SSLContext) -> None:
        read_once = cache(partial(read, context))

        def connect(wrap: Any, *args: object, **options: object) -> Any:
            read_once()
            return wrap(*args, **options)

        for name in ("wrap_bio", "wrap_socket"):
            setattr(context, name, partial(connect, getattr(context, name)))

    kind.set_default_verify_paths = defer
    try:
        yield
    finally:
        kind.set_default_verify_paths = read
