from attrs import frozen

from bdk.cli.command import Command, Effect
from bdk.text import table
from bdk_github import gh
from bdk_github.commands.base import INSTALL


@frozen
class Report:
    ok: bool
    checks: list[gh.Check]


class Doctor(Command[Report]):
    """Check what `bdk github forward` needs: the GitHub CLI, its stored login, and the pinned webhook extension."""

    options = [INSTALL]

    async def perform(self) -> Report:
        checks = await gh.examine(repair=self.option("install"))
        return Report(all(check.ok for check in checks), checks)

    async def effects(self) -> list[Effect]:
        return [await install_effect()] if self.option("install") else []

    def render(self, result: Report) -> str:
        return table(("ok" if check.ok else "FAILED", check.name, check.detail) for check in result.checks)

    def exit_code(self, result: Report) -> int:
        return 0 if result.ok else 1


async def install_effect() -> Effect:
    last, description = (await gh.examine())[-1], f"Install {gh.EXTENSION} {gh.VERSION}"
    if last.name != "extension":
        return Effect(description, "would-fail", last.detail)
    return Effect(description, "no-op", "It is installed.") if last.ok else Effect(description)
