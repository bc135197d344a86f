from attrs import frozen

from bdk import bundled, registry
from bdk.cli.command import Command
from bdk.cli.options import LISTING
from bdk.text import table


@frozen
class PackInfo:
    name: str
    distribution: str | None
    version: str | None
    provides: dict[str, list[str]]
    """The declared names, by hook without its `bdk_`."""
    error: str | None


@frozen
class Packs:
    packs: list[PackInfo]
    clashes: list[str]


class ListPacks(Command[Packs]):
    """The exit status is 1 if a pack failed to load or two packs claim one name."""

    options = LISTING
    default_limit = None

    def extra_argument_hint(self, word: str) -> str | None:
        return bundled.pack_hint("projects") if word in ("install", "new", "uninstall") else None

    async def perform(self) -> Packs:
        installed = registry.installed()
        return Packs([_info(pack) for pack in self.listed(installed.packs)], installed.clashes())

    def render(self, result: Packs) -> str:
        rows = [(pack.name, pack.distribution or "-", pack.version or "-", _status(pack)) for pack in result.packs]
        return "\n".join([table([("PACK", "DISTRIBUTION", "VERSION", "PROVIDES"), *rows]), *result.clashes])

    def exit_code(self, result: Packs) -> int:
        return int(bool(result.clashes) or any(pack.error for pack in registry.installed().packs))


def _info(pack: registry.Pack) -> PackInfo:
    provides: dict[str, list[str]] = {}
    for spec in pack.declarations:
        provides.setdefault(registry.HOOKS[type(spec)].removeprefix("bdk_"), []).append(spec.name)
    metadata = pack.entry.dist.metadata
    return PackInfo(pack.name, metadata["Name"], metadata["Version"], provides, pack.error)


def _status(pack: PackInfo) -> str:
    if pack.error:
        return f"FAILED: {pack.error}"
    counts = [(len(names), hook) for hook, names in pack.provides.items()]
    return ", ".join(f"{count} {hook[:-1] if count == 1 else hook}" for count, hook in counts)
