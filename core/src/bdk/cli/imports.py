"""Keeps libraries from importing parts of themselves that no command uses."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any


def skip_unused() -> None:
    # httpx imports its own command line, and with it rich, click and pygments, unless that fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # These serve cleo's own console, and bring rapidfuzz and an HTML parser.
    sys.modules.setdefault("cleo._utils", _Deferred("cleo._utils"))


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
