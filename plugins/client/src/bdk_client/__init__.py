"""Talks to a running bdk agent over HTTP. `Client` loads on first use, so that starting the command stays quick."""

from typing import TYPE_CHECKING

DEFAULT_URL = "http://127.0.0.1:3000"

if TYPE_CHECKING:
    from bdk_client.client import Client as Client
else:

    def __getattr__(name: str) -> object:
        if name != "Client":
            raise AttributeError(f"module 'bdk_client' has no attribute {name!r}")
        from bdk_client.client import Client

        return Client
