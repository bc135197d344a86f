import shlex

from attrs import frozen

from bdk.cli.command import Command, Effect
from bdk.errors import NotFoundError
from bdk_projects.upkeep.installation import Installation, Method


@frozen(kw_only=True)
class Updated:
    updated: bool
    method: Method
    source: str | None
    commit: str | None
    """Now installed, if the source is a git repository."""
    message: str


class Update(Command[Updated]):
    """Install bdk again from the repository or folder that it came from, with the program that installed it."""

    async def perform(self) -> Updated:
        installation = Installation.detect()
        command, message = await _plan(installation)
        if command:
            self.console.note(f"Running {shlex.join(command)}")
            await installation.run(command)
        source = Installation.detect().source
        return Updated(
            updated=bool(command),
            method=installation.method,
            source=source.url if source else None,
            commit=source.commit if source else None,
            message=message,
        )

    async def effects(self) -> list[Effect]:
        command, message = await _plan(Installation.detect())
        return [Effect(f"Run {shlex.join(command)}") if command else Effect("Update bdk", "no-op", message)]

    def render(self, result: Updated) -> str:
        return result.message


async def _plan(installation: Installation) -> tuple[list[str] | None, str]:
    source, command = installation.source, installation.update_command()
    if source and source.kind == "editable":
        return None, f"This bdk runs from a checkout. Run: cd {shlex.quote(str(source.path))} && git pull && ./uvw sync"
    if source is None or command is None:
        installer = {"uv-tool": "uv tool install --force", "pipx": "pipx install --force"}.get(
            installation.method, "pip install --force-reinstall"
        )
        return None, f'This bdk has no source to fetch again. Run: {installer} "git+$REPOSITORY_URL"'
    if source.kind == "directory":
        if not source.path.is_dir():
            raise NotFoundError(f"bdk was installed from {source.path}, which is gone. Install it again from a clone.")
        return command, f"Installed bdk again from {source.path}."
    if source.pinned:
        return None, f"This bdk is pinned to the commit {source.revision}. Install it from a branch to follow that."
    if await source.latest_commit() == source.commit:
        return None, "bdk is up to date."
    return (
        command,
        f"Updated bdk from {source.url}. Restart running servers, and run bdk install-skills if you use them.",
    )
