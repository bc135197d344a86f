from pathlib import Path
from typing import Any

from attrs import frozen

from bdk.cli.command import Command, Effect
from bdk.cli.options import flag_option, value_option
from bdk_projects import skills

_NOT_OURS = "bdk did not write it, or it was edited"


@frozen(kw_only=True)
class SkillsInstalled:
    ok: bool
    dry_run: bool
    directory: str
    directories: list[str]
    first_install: bool
    skills: list[str]
    removed: list[str]
    kept: list[str]
    """Files that were left alone because they are not as bdk wrote them."""


class InstallSkills(Command[SkillsInstalled]):
    """Copy the skills into .agents/skills, and into .claude, .codex and .cursor where those folders exist."""

    options = [
        value_option("dir", "Install under this folder, such as a repository, in place of your home folder."),
        flag_option("print", "Show the result, and change nothing."),
        flag_option("force", "Also replace skills of the same names that were edited, or that bdk did not write."),
    ]

    async def perform(self) -> SkillsInstalled:
        plans = self._plans()
        first = not any((folder / skills.RECORD).exists() for folder in plans)
        if not self.option("print"):
            for folder, plan in plans.items():
                skills.apply(folder, plan)
        changes = [change for plan in plans.values() for change in plan]
        kept = [str(each.file) for each in changes if each.action == "keep"]
        for file in kept:
            self.console.warn(f"Kept {file}: {_NOT_OURS}. Delete it, or pass --force to replace it.")
        return SkillsInstalled(
            ok=True,
            dry_run=self.option("print"),
            directory=str(next(iter(plans))),
            directories=list(map(str, plans)),
            first_install=first,
            skills=sorted({each.name for each in changes if each.action in ("write", "current")}),
            removed=sorted({each.name for each in changes if each.action == "remove"}),
            kept=kept,
        )

    async def effects(self) -> list[Effect]:
        reasons = {"current": "It is current.", "keep": f"{_NOT_OURS}."}
        return [
            Effect(f"Write {each.file}", "no-op", reasons[each.action])
            if each.action in reasons
            else Effect(f"{each.action.title()} {each.file}")
            for plan in self._plans().values()
            for each in plan
        ]

    def render(self, result: SkillsInstalled) -> str:
        install, remove = ("Would install", "Would remove") if result.dry_run else ("Installed", "Removed")
        lines = [
            f"{install} {', '.join(result.skills) or 'nothing'} in:",
            *(f"  {each}" for each in result.directories),
        ]
        return "\n".join([*lines, *(f"{remove} {name}." for name in result.removed)])

    def _plans(self) -> dict[Path, list[skills.Change]]:
        folders = skills.folders(self.path_option("dir", "~"))
        return {folder: skills.plan(folder, force=self.option("force")) for folder in folders}


async def offer_skills(command: Command[Any]) -> None:
    """Ask whether to install the skills, if that would change any. A failure does not fail `command`."""
    try:
        plans = {folder: skills.plan(folder) for folder in skills.folders(Path.home())}
        stale = any(each.action in ("write", "remove") for plan in plans.values() for each in plan)
        if stale and await command.confirm(
            f"Put bdk's latest skills for coding agents in {', '.join(map(str, plans))}?"
        ):
            for folder, plan in plans.items():
                skills.apply(folder, plan)
    except OSError as error:
        command.console.warn(f"Cannot install the skills: {error.strerror}: {error.filename}")
