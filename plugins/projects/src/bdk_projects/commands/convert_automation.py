import re
import shlex
from typing import Literal

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Command, Effect
from bdk.cli.inputs import absolute
from bdk.cli.options import flag_option, value_option
from bdk.errors import BdkError, InvalidError
from bdk.text import shorten, table
from bdk_projects import environment, scaffold
from bdk_projects.automations import conversion, export
from bdk_projects.automations.draft import Draft
from bdk_projects.template import Template
from bdk_runtime.loading.files import read_text

_URL = re.compile(
    rf"https?://[^/?#]+(?:/[^?#]*)?/(?:automations|custom-agents)/({export.UUID.pattern})/?(?:[?#].*)?", re.IGNORECASE
)


@frozen
class File:
    path: str
    status: Literal["create", "exist"]


@frozen(kw_only=True)
class Converted:
    ok: bool
    directory: str
    files: list[File]
    warnings: list[str]
    setup_steps: list[str]
    installed: bool
    install_error: str | None
    mcp_connections: list[str]


class ConvertAutomation(Command[Converted]):
    """Write a project from a Cursor Automation, and list what is left to do. Files that exist are kept."""

    arguments = [argument("automation", "Its dashboard URL, its UUID, or a saved JSON export.")]
    options = [
        value_option("dir", "The project's folder. The default is the Automation's name."),
        flag_option("no-install", "Write the files only."),
    ]

    async def perform(self) -> Converted:
        draft, plan = await self._plan()
        plan.write()
        install_error = None
        if not self.option("no-install"):
            try:
                await environment.install(plan.directory)
            except BdkError as error:
                install_error = error.message
        return Converted(
            ok=True,
            directory=str(plan.directory),
            files=[*(File(name, "create") for name in plan.missing), *(File(name, "exist") for name in plan.present)],
            warnings=list(dict.fromkeys(draft.warnings)),
            setup_steps=list(dict.fromkeys(draft.steps)),
            installed=install_error is None and not self.option("no-install"),
            install_error=install_error,
            mcp_connections=draft.connections,
        )

    async def effects(self) -> list[Effect]:
        _, plan = await self._plan()
        return plan.effects(install=not self.option("no-install"))

    def render(self, result: Converted) -> str:
        failure = (
            [f"Installing failed; run uv sync in the folder. {result.install_error}"] if result.install_error else []
        )
        sections = {
            "Warnings": [f"- {warning}" for warning in [*result.warnings, *failure]],
            "Setup": [f"{number}. {step}" for number, step in enumerate(result.setup_steps, 1)],
            "Next": [f"cd {shlex.quote(result.directory)}", "bdk validate", "bdk dev"],
        }
        files = table(((each.status, each.path) for each in result.files), "  ")
        blocks = ["\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines]
        return "\n\n".join([f"{result.directory}\n{files}", *blocks])

    async def _plan(self) -> tuple[Draft, scaffold.Plan]:
        draft = conversion.convert(export.read(await _content(self.argument("automation").strip())))
        directory = self.path_option("dir", draft.name)
        base = scaffold.render(Template({}), {"name": scaffold.project_name(directory)})
        plan = scaffold.plan(directory, base | draft.files)
        if advice := plan.gitignore_advice():
            draft.steps.insert(0, advice)
        if kept := [name for name in plan.present if name not in base]:
            draft.warnings.append(f"These exist, so their part was not converted: {', '.join(kept)}.")
        return draft, plan


async def _content(given: str) -> str | bytes:
    url = _URL.fullmatch(given)
    if url or export.UUID.fullmatch(given):
        from bdk_projects.automations.cursor import fetch

        return await fetch((url[1] if url else given).lower())
    if "://" not in given and absolute(given).is_file():
        return read_text(absolute(given))
    forms = "a UUID, a URL that ends in /automations/UUID or /custom-agents/UUID, or a JSON file"
    raise InvalidError(f"'{shorten(given)}' is not {forms}.")
