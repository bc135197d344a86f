"""aiohttp reads the system's certificates twice as it is imported, which is 40% of that import's time.

One copy is for a context that verifies nothing, and the other is needed only by the first HTTPS connection.
"""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_CONNECTING = ("wrap_bio", "wrap_socket")


@contextmanager
def loaded_on_first_use() -> Iterator[None]:
    """Contexts that this thread makes meanwhile read the system's certificates when they first connect."""
    load = ssl.SSLContext.set_default_verify_paths
    thread = threading.get_ident()

    def defer(context: ssl.SSLContext) -> None:
        if threading.get_ident() != thread:
            load(context)
            return

        def load_before(method: str) -> Any:
            def wrap(*args: Any, **kwargs: Any) -> Any:
                load(context)
                for name in _CONNECTING:
                    vars(context).pop(name, None)
                return getattr(context, method)(*args, **kwargs)

            return wrap

        vars(context).update({name: load_before(name) for name in _CONNECTING})

    ssl.SSLContext.set_default_verify_paths = defer  # type: ignore[assignment]
    try:
        yield
    finally:
        ssl.SSLContext.set_default_verify_paths = load  # type: ignore[method-assign]
