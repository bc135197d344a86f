"""Keeps libraries from importing parts of themselves that no command uses."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any


def skip_unused() -> None:
    # httpx's own command line brings rich, click and pygments, and cleo's console rapidfuzz and an HTML parser.
    for name in ("httpx._main", "cleo._utils"):
        sys.modules.setdefault(name, _Deferred(name))


class _Deferred(ModuleType):
    """Stands for a module of functions until one of them is called."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._call, name)

    def _call(self, function: str, /, *args: object, **options: object) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), function)(*args, **options)
