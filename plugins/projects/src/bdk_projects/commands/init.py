import os
import re
import shlex
from pathlib import Path

from attrs import frozen
from cleo.helpers import argument

from bdk import accounts, bundled, registry
from bdk.cli.command import Command, Effect
from bdk.cli.inputs import absolute
from bdk.cli.options import flag_option, value_option
from bdk.errors import BdkError, UsageError
from bdk.plugin import TemplateSpec
from bdk.text import table
from bdk_projects import environment, scaffold
from bdk_projects.commands.install_skills import offer_skills
from bdk_projects.interview import interview
from bdk_projects.template import Template

GUIDE = """\
An agent is a folder of Markdown and Python. To make one:

  bdk init my-agent                      write a working project, and install its dependencies
  cd my-agent
  bdk run --text --message "Hello"       run one turn
  bdk dev                                serve it, with a playground

Then say what it should do in bot/instructions.md, add functions to bot/tools/, and check the result
with `bdk validate`. Keys go in .env. With no key, a small model runs on this computer.

Templates, for --template NAME:
"""


@frozen
class Guide:
    ok: bool
    guide: str
    templates: dict[str, str]


@frozen(kw_only=True)
class Scaffolded:
    ok: bool
    """False if installing the dependencies failed."""
    directory: str
    template: str
    created: list[str]
    skipped: list[str]
    installed: bool
    install_error: str | None
    cli_on_path: bool
    cli_link_error: str | None
    next: list[str]


class Init(Command[Scaffolded | Guide]):
    """Write a working agent into a folder and install its dependencies. Files that exist are kept as they are.

    Without a folder, it prints a guide and the templates.
    """

    arguments = [argument("directory", "The project's folder, which need not exist.", optional=True)]
    options = [
        value_option("template", "The template to start from.", default="default"),
        value_option("var", "Answer one of the template's questions, as id=value.", multiple=True),
        flag_option("no-install", "Write the files only."),
    ]

    async def perform(self) -> Scaffolded | Guide:
        directory = self._directory()
        if directory is None:
            return _guide()
        template, plan = await self._plan(directory, ask=self.console.interactive and not self.wants_json)
        plan.write()
        self._warn_of_kept_files(plan, template)
        self._warn_of_missing_packs(plan)
        install_error = None if self.option("no-install") else await self._install(directory)
        link_error = self._link()
        if self.console.interactive and not self.wants_json:
            await offer_skills(self)
            if login := accounts.provider():
                await registry.load(login.offer)(self)
        enter = [] if directory == Path.cwd() else [f"cd {shlex.quote(_shown(directory))}"]
        return Scaffolded(
            ok=install_error is None,
            directory=str(directory),
            template=self.option("template"),
            created=list(plan.missing),
            skipped=plan.present,
            installed=install_error is None and not self.option("no-install"),
            install_error=install_error,
            cli_on_path=link_error is None,
            cli_link_error=link_error,
            next=[*enter, *(template.next_steps or ["bdk dev"])],
        )

    async def effects(self) -> list[Effect]:
        directory = self._directory()
        if directory is None:
            return []
        _, plan = await self._plan(directory, ask=False)
        effects = plan.effects(install=not self.option("no-install"))
        try:
            if link := environment.cli_link():
                effects.append(Effect(f"Link {link} to this bdk"))
        except BdkError as error:
            effects.append(Effect("Put bdk on the PATH", "no-op", error.message))
        return effects

    def render(self, result: Scaffolded | Guide) -> str:
        if isinstance(result, Guide):
            return result.guide + table(result.templates.items(), "  ")
        files = [*(("created", name) for name in result.created), *(("kept", name) for name in result.skipped)]
        return "\n".join([result.directory, table(files, "  "), "", "Next:", *(f"  {step}" for step in result.next)])

    def exit_code(self, result: Scaffolded | Guide) -> int:
        return 0 if result.ok else 1

    def _directory(self) -> Path | None:
        if text := self.argument("directory"):
            return absolute(text)
        if text == "" or self.given & {"template", "var", "no-install"}:
            raise UsageError("Name the project's folder, as in `bdk init my-agent` or `bdk init .`")
        return None

    async def _plan(self, directory: Path, *, ask: bool) -> tuple[Template, scaffold.Plan]:
        template = scaffold.find_template(self.option("template"))
        answers = await interview(template.questions, self.option("var") or [], self if ask else None)
        files = scaffold.render(template, {"name": scaffold.project_name(directory), **answers})
        return template, scaffold.plan(directory, files)

    def _warn_of_kept_files(self, plan: scaffold.Plan, template: Template) -> None:
        if advice := plan.gitignore_advice():
            self.console.warn(advice)
        kept, added = (
            [name for name in names if name.startswith(("bot/", "agent/"))] for names in (plan.present, plan.missing)
        )
        if kept and added and "template" in self.given:
            self.console.warn(
                f"These were kept, so the agent is only partly the template's: {', '.join(kept)}. "
                "To get the template's own, move them away and run init again."
            )
        if "pyproject.toml" in plan.present:
            listed = plan.kept_text("pyproject.toml")
            if lacking := [each for each in template.dependencies if re.split(r"[^\w.-]", each)[0] not in listed]:
                self.console.warn(f"Your pyproject.toml was kept. The template also needs: {', '.join(lacking)}.")

    def _warn_of_missing_packs(self, plan: scaffold.Plan) -> None:
        code = "\n".join(text for name, text in plan.missing.items() if name.endswith(".py"))
        if lacking := bundled.missing(set(re.findall(r"\bbdk_(\w+)", code)).intersection(bundled.packs())):
            self.console.warn(f"The project needs packs that are not installed: {bundled.how_to_install(*lacking)}")

    async def _install(self, directory: Path) -> str | None:
        self.console.note("Installing the project's dependencies…")
        try:
            await environment.install(directory)
        except BdkError as error:
            self.console.error(f"The files are written, but installing failed. Run init again to retry. {error}")
            return error.message
        return None

    def _link(self) -> str | None:
        try:
            if link := environment.put_cli_on_path():
                self.console.note(f"Linked {link} to this bdk.")
        except BdkError as error:
            self.console.note(error.message)
            return error.message
        return None


def _guide() -> Guide:
    templates = registry.installed().declared(TemplateSpec)
    return Guide(True, GUIDE, {name: templates[name].summary for name in sorted(templates)})


def _shown(directory: Path) -> str:
    if not directory.is_relative_to(Path.cwd()):
        return str(directory)
    relative = os.path.relpath(directory)
    return f"./{relative}" if relative.startswith("-") else relative
