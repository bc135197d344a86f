"""Finds the installed packs and gathers what they declare."""

from collections.abc import Iterator, Mapping
from functools import cache
from inspect import isroutine
from typing import Any, NamedTuple, TypeVar

import pluggy

from bdk import distributions, hookspecs, plugin
from bdk.distributions import EntryPoint
from bdk.errors import ConflictError, UnsupportedError, describe
from bdk.lazy import resolve
from bdk.settings import SECRET_VARIABLES

Spec = TypeVar("Spec")

MAX_WORDS = 3

HOOKS: dict[type, str] = {
    plugin.CommandSpec: "bdk_commands",
    plugin.GroupSpec: "bdk_groups",
    plugin.OptionsSpec: "bdk_options",
    plugin.TargetSpec: "bdk_targets",
    plugin.ChannelSpec: "bdk_channels",
    plugin.RouterSpec: "bdk_routers",
    plugin.ModelSpec: "bdk_models",
    plugin.ServiceSpec: "bdk_services",
    plugin.CheckSpec: "bdk_checks",
    plugin.SlotSpec: "bdk_slots",
    plugin.BackendSpec: "bdk_backends",
    plugin.TemplateSpec: "bdk_templates",
    plugin.Setting: "bdk_settings",
    plugin.SeamSpec: "bdk_seams",
    plugin.AccountSpec: "bdk_accounts",
}


class Pack(NamedTuple):
    entry: EntryPoint
    declarations: tuple[Any, ...] = ()
    error: str | None = None

    @property
    def name(self) -> str:
        return self.entry.name


class Declared(Mapping[str, Spec]):
    """One hook's declarations by name. A name that two packs claim fails when it is used, and only then."""

    def __init__(self, claims: Mapping[str, list[tuple[str, Spec]]]) -> None:
        self.claims = claims

    def __getitem__(self, name: str) -> Spec:
        if clash := self.clash(name):
            raise ConflictError(clash, code="name_clash")
        return self.claims[name][0][1]

    def clash(self, name: str) -> str | None:
        packs = [pack for pack, _ in self.claims[name]]
        return f"'{name}' is claimed by the packs {' and '.join(packs)}. Uninstall one." if packs[1:] else None

    def __contains__(self, name: object) -> bool:
        return name in self.claims

    def __iter__(self) -> Iterator[str]:
        return iter(self.claims)

    def __len__(self) -> int:
        return len(self.claims)


class Registry:
    def __init__(self, packs: list[Pack]) -> None:
        self.packs = packs
        self._claims: dict[type, dict[str, list[tuple[str, Any]]]] = {}
        for pack in packs:
            for spec in pack.declarations:
                self._claims.setdefault(type(spec), {}).setdefault(spec.name, []).append((pack.name, spec))

    def declared(self, kind: type[Spec]) -> Declared[Spec]:
        return Declared(self._claims.get(kind, {}))

    def clashes(self) -> list[str]:
        """A sentence for each name that two packs claim. Packs may share a setting."""
        tables: list[Declared[Any]] = [self.declared(kind) for kind in HOOKS if kind is not plugin.Setting]
        return [clash for table in tables for name in table if (clash := table.clash(name))]


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        """pluggy inspects a name slowly, and most of a module's are not functions."""
        return super().parse_hookimpl_opts(plugin, name) if isroutine(getattr(plugin, name, None)) else None


@cache
def installed() -> Registry:
    """The packs in this environment."""
    manager = _Manager("bdk")
    manager.add_hookspecs(hookspecs)
    found = Registry([_read(entry, manager) for entry in sorted(distributions.entry_points("bdk"))])
    settings = (spec for claims in found.declared(plugin.Setting).claims.values() for _, spec in claims)
    SECRET_VARIABLES.update(name for spec in settings if spec.secret for name in (spec.name, *spec.aliases))
    return found


def version() -> str:
    """The version of bdk's core."""
    return distributions.version("bdk-core")


def load(import_string: str) -> Any:
    """Import what a declaration points at."""
    try:
        return resolve(import_string)
    except (ImportError, AttributeError) as error:
        message = f"Cannot load {import_string} ({describe(error)}). Reinstall its pack."
        raise UnsupportedError(message, code="broken_pack") from error


def _read(entry: EntryPoint, manager: pluggy.PluginManager) -> Pack:
    """The manager holds one pack at a time, so that a failing one takes no other's results with it."""
    try:
        manager.register(resolve(entry.value), entry.name)
        manager.check_pending()
        declarations = []
        for kind, hook in HOOKS.items():
            for spec in (spec for result in getattr(manager.hook, hook)() for spec in result):
                _check(spec, kind, hook)
                declarations.append(spec)
    except (Exception, SystemExit) as error:
        return Pack(entry, error=describe(error))
    finally:
        manager.unregister(name=entry.name)
    return Pack(entry, tuple(declarations))


def _check(spec: Any, kind: type, hook: str) -> None:
    name = getattr(spec, "name", None)
    if type(spec) is not kind:
        raise TypeError(f"{hook} must return {kind.__name__}s, not {type(spec).__name__}")
    if not (isinstance(name, str) and name and name == " ".join(name.split())):
        raise ValueError(f"{hook} declares the name {name!r}, which is not valid")
    if kind is plugin.CommandSpec and len(name.split()) > MAX_WORDS:
        raise ValueError(f"the command {name!r} has more than {MAX_WORDS} words")
