"""Imports a folder's code under a package name of its own, so that projects and reloads never share a module."""

import builtins
import re
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

# Stands for a dot in a file's name, as in weather.eval.py, which would otherwise split the module's name.
_DOT = "\N{MIDDLE DOT}"

_namespaces: dict[str, "Namespace"] = {}
_registering = threading.Lock()


class Namespace:
    """The package for one load of `root`.

    In its modules, `lib` means the nearest `lib/` folder, and each of `aliases` means the folder that it maps to.
    Its modules leave `sys.modules` some time after `owner` is gone.
    """

    def __init__(self, root: Path, aliases: Mapping[str, Path], owner: object) -> None:
        self.root = root
        self._aliases = aliases
        self._owner = weakref.ref(owner)
        stem = "_bdk_" + re.sub(r"\W", "_", root.name)
        with _registering:
            _release_unowned()
            # The first load has the same name in every process, so what it pickles outlasts a restart.
            names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
            self.name = next(name for name in names if name not in _namespaces)
            _namespaces[self.name] = self
            if _Finder not in sys.meta_path:
                sys.meta_path.insert(0, _Finder)

    def import_file(self, file: Path) -> ModuleType:
        return import_module(self._module_name(file.with_suffix("")))

    def as_written(self, text: str) -> str:
        """`text` with module names as the author would write them."""
        return text.replace(f"{self.name}.", "").replace(_DOT, ".")

    def find_spec(self, name: str) -> ModuleSpec | None:
        path = self.root.joinpath(*(part.replace(_DOT, ".") for part in name.split(".")[1:]))
        sources = [] if path == self.root else [path.with_name(f"{path.name}.py")]
        # A project's own folder is no package, even when it lies in one.
        if path != self.root or path in self._aliases.values():
            sources.insert(0, path / "__init__.py")
        for source in sources:
            if source.is_file():
                return spec_from_file_location(name, source, loader=_Loader(name, source, self))
        if not path.is_dir():
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(path)]
        return spec

    def builtins_for(self, file: Path) -> dict[str, Any]:
        """Built-ins whose `import` statement knows the project's folders, also when it runs inside a function."""

        def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:  # noqa: A002
            top, dot, rest = name.partition(".")
            folder = None if level else self._folder_called(top, file)
            if folder is None:
                return builtins.__import__(name, globals, locals, fromlist, level)
            package = self._module_name(folder)
            module = builtins.__import__(package + dot + rest, globals, locals, fromlist or ("__name__",))
            return module if fromlist else sys.modules[package]

        return vars(builtins) | {"__import__": import_}

    def _folder_called(self, name: str, importer: Path) -> Path | None:
        if name != "lib":
            return self._aliases.get(name)
        candidates = (self.root / parent / "lib" for parent in importer.relative_to(self.root).parents)
        shared = (folder / "lib" for folder in self._aliases.values())
        return next(filter(Path.is_dir, (*candidates, *shared)), None)

    def _module_name(self, path: Path) -> str:
        return ".".join([self.name, *(part.replace(".", _DOT) for part in path.relative_to(self.root).parts)])


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        namespace = _namespaces.get(name.partition(".")[0])
        return namespace.find_spec(name) if namespace else None


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: Path, namespace: Namespace) -> None:
        super().__init__(name, str(file))
        self._namespace = namespace

    def get_code(self, fullname: str) -> CodeType:
        # Python's bytecode cache goes by whole seconds and size, so it can miss an edit.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._namespace.builtins_for(Path(self.path))
        super().exec_module(module)


def _release_unowned() -> None:
    unowned = {name for name, namespace in _namespaces.items() if name in sys.modules and namespace._owner() is None}
    if unowned:
        for name in [name for name in sys.modules.copy() if name.partition(".")[0] in unowned]:
            del sys.modules[name]
