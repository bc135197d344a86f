"""Names that are imported on first use, so that starting the command stays quick."""

from collections.abc import Callable, Mapping
from functools import reduce
from importlib import import_module
from typing import Any


def resolve(import_string: str) -> Any:
    """`module` or `module:name`. `pkgutil.resolve_name` does the same, for a twentieth of `bdk --help`'s time."""
    module, _, name = import_string.partition(":")
    return reduce(getattr, name.split(".") if name else (), import_module(module))


def exports(package: str, homes: Mapping[str, str]) -> tuple[list[str], Callable[[str], object]]:
    """The package's `__all__` and `__getattr__`. `homes` gives each module's names, with spaces between them."""
    modules = {name: module for module, names in homes.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name], package), name)

    return sorted(modules), find
