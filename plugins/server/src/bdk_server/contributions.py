"""Builds what packs declare, so that a broken one is named once and breaks nothing else."""

import logging
from collections.abc import Iterator
from typing import Any, TypeVar

from bdk import registry
from bdk.errors import BdkError, UsageError, describe
from bdk.plugin import RouterSpec, Scope, ServiceSpec
from bdk.project import Project

log = logging.getLogger("bdk.server")

Spec = TypeVar("Spec", RouterSpec, ServiceSpec)


class Contributions:
    def __init__(self, packs: registry.Registry) -> None:
        self._packs = packs
        self._named: set[str] = set()
        self.starting = True

    def is_fatal(self, error: BaseException) -> bool:
        """A `UsageError` means that the server's options are wrong, so it must not start."""
        return self.starting and isinstance(error, UsageError)

    def build(
        self, kind: type[Spec], owner: object, project: Project | None, broken: dict[str, str], scope: Scope = "server"
    ) -> Iterator[tuple[Spec, Any]]:
        """Call each factory with `owner`: a mount and its project, or a server. Failures are added to `broken`."""
        scope = "agent" if project else scope
        declared = self._packs.declared(kind)
        for name, claims in declared.claims.items():
            if not any(spec.scope == scope and _applies(spec, project) for _, spec in claims):
                continue
            try:
                spec = declared[name]
                built = registry.load(spec.load)(owner)
                if built is not None:
                    _check(kind, built)
            except (Exception, SystemExit) as error:
                if self.is_fatal(error):
                    raise
                broken[name] = describe(error)
                self._name(f"The {'router' if kind is RouterSpec else 'service'} '{name}' of", claims[0][0], error)
                continue
            if built is not None:
                yield spec, built

    def _name(self, what: str, pack: str, error: BaseException) -> None:
        message = f"{what} the pack {pack} is left out: {describe(error)}"
        if message not in self._named:
            self._named.add(message)
            log.error("%s", message, exc_info=None if isinstance(error, BdkError) else error)


def _applies(spec: RouterSpec | ServiceSpec, project: Project | None) -> bool:
    return spec.part is None or project is None or bool(project.parts.get(spec.part))


def _check(kind: type, built: object) -> None:
    wanted = ("routes",) if kind is RouterSpec else ("start", "drain", "health")
    if missing := [name for name in wanted if not hasattr(built, name)]:
        raise TypeError(f"its factory returned a {type(built).__name__}, which has no '{missing[0]}'")
