"""Chooses an agent's store and dispatcher."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

from bdk.errors import InvalidError, UsageError
from bdk.host import Dispatcher, Host
from bdk.plugin import BackendSpec
from bdk.registry import installed, load
from bdk.store import Store
from bdk_runtime.plugin import STORE, TEMPORAL


def server_options(given: Mapping[str, Any], slug: str) -> dict[str, Any]:
    """Only a server reads the variables, so that `bdk run` or `bdk eval` never lands in production's database."""
    options = {**given, "agent": slug}
    for name, setting in (("store", STORE), ("temporal", TEMPORAL)):
        if given.get(name) is None:
            options[name] = None if given.get("dev") else setting.get()
        elif given[name].strip():
            options[name] = given[name].strip()
        else:
            raise UsageError(f"--{name} is empty. Check the variable that was to fill it.")
    return options


def open_store(state_dir: Path, options: Mapping[str, Any]) -> AbstractAsyncContextManager[Store]:
    url = options.get("store") or f"sqlite://{state_dir.absolute()}"
    scheme, is_url, _ = url.partition("://")
    backends = _backends("store")
    if not is_url or not scheme.isalnum():
        raise InvalidError("The store must be a URL, such as postgresql://USER:PASSWORD@HOST/DATABASE.")
    if (scheme := scheme.lower()) not in backends:
        raise InvalidError(f"No installed pack provides a {scheme[:20]!r} store. PostgreSQL's is in bdk-cluster.")
    if scheme == "sqlite" and options.get("store"):
        raise UsageError("Name a folder for SQLite with --state-root, not as a store.")
    if scheme == "sqlite" and options.get("temporal"):
        raise UsageError("Replicas need a store that they share. Add --store postgresql://… or set BDK_STORE.")
    opening: AbstractAsyncContextManager[Store] = load(backends[scheme].load)(scheme + url[len(scheme) :], options)
    return opening


def open_dispatcher(host: Host, options: Mapping[str, Any]) -> AbstractAsyncContextManager[Dispatcher] | None:
    """`None` if no option chooses one, so that turns run in this process."""
    for name, spec in _backends("dispatcher").items():
        if value := options.get(name):
            opening: AbstractAsyncContextManager[Dispatcher] = load(spec.load)(value, host)
            return opening
    return None


def _backends(role: str) -> dict[str, BackendSpec]:
    return {name: spec for name, spec in installed().declared(BackendSpec).items() if spec.role == role}
