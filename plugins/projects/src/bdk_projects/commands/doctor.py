import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from difflib import get_close_matches
from pathlib import Path

from attrs import frozen

from bdk import registry
from bdk.cli.command import Command
from bdk.cli.options import DIR, SLUG
from bdk.errors import BdkError, NotFoundError
from bdk.info import Diagnostic, errors_among
from bdk.interpreter import project_folder, project_launch
from bdk.plugin import ModelSpec
from bdk.project import Project
from bdk.settings import CONFIG_DIR, Setting, config_dir
from bdk.text import table
from bdk_runtime.loading.discovery import choose_project
from bdk_runtime.loading.dotenv import project_env, variable_places
from bdk_runtime.loading.loader import load_project, run_checks
from bdk_runtime.model_choice import choose_model, provider_of


@frozen
class Effective:
    name: str
    value: str | None
    """`None` for a secret, and for a setting with no value."""
    source: str | None
    """`None` if it is unset."""
    secret: bool = False
    description: str = ""


@frozen
class Report:
    ok: bool
    version: str
    python: str
    project: str | None
    settings: list[Effective]
    problems: list[Diagnostic]


class Doctor(Command[Report]):
    """It uses no network, and shows no secret's value. The exit status is 1 if any problem is an error."""

    options = [DIR, SLUG]

    def project_dir(self) -> Path | None:
        return None if any(self._environment_problems()) else self._folder()

    async def perform(self) -> Report:
        problems = [*_pack_problems(), *self._environment_problems()]
        root, places, settings = self._root(problems), {}, []
        inherited = set(os.environ)
        with ExitStack() as stack:
            if root:
                try:
                    stack.enter_context(project_env(root))
                    places = {name: place for name, place in variable_places(root).items() if name not in inherited}
                    project = load_project(root)
                    run_checks(project)
                    problems += project.diagnostics
                    settings.append(_model(project))
                except BdkError as error:
                    problems.append(Diagnostic("error", error.message))
            declared = _declared_settings()
            settings += [_effective(setting, places) for setting in declared]
            problems += [*_variable_problems(declared, places), *_file_problems()]
        ok = not errors_among(problems)
        return Report(ok, registry.version(), sys.executable, str(root) if root else None, settings, problems)

    def render(self, result: Report) -> str:
        facts = [("bdk", result.version), ("Python", result.python), ("Project", result.project or "none")]
        known = [(each.name, "(hidden)" if each.secret else each.value, each.source) for each in result.settings]
        unset = ", ".join(each.name for each in result.settings if not each.source)
        blocks = [
            table(facts),
            table([("SETTING", "VALUE", "FROM"), *(row for row in known if row[2])]),
            unset and f"Not set: {unset}",
            "\n".join(map(str, result.problems)) or "No problems found.",
        ]
        return "\n\n".join(filter(None, blocks))

    def exit_code(self, result: Report) -> int:
        return 0 if result.ok else 1

    def _folder(self) -> Path:
        return project_folder(self.path_option("dir", "."), self.option("slug"))

    def _environment_problems(self) -> Iterator[Diagnostic]:
        folder = self._folder()
        try:
            project_launch(folder)
        except BdkError as error:
            yield Diagnostic("error", error.message, file=".venv/pyvenv.cfg")

    def _root(self, problems: list[Diagnostic]) -> Path | None:
        try:
            return choose_project(self.path_option("dir", "."), self.option("slug")).root
        except BdkError as error:
            # The rest is worth checking from any folder.
            if not isinstance(error, NotFoundError) or self.given & {"dir", "slug"}:
                problems.append(Diagnostic("error", error.message))
            return None


def _model(project: Project) -> Effective:
    if project.agent.model:
        return Effective("model", project.agent.model, f"{project.folder.name}/agent.py")
    name, reason = choose_model(embedded=True)
    provider_of(name)
    return Effective("model", name, reason)


def _pack_problems() -> Iterator[Diagnostic]:
    installed = registry.installed()
    for pack in installed.packs:
        if pack.error:
            yield Diagnostic("error", f"The pack {pack.name} failed to load ({pack.error}).", "Reinstall or remove it.")
    yield from (Diagnostic("error", clash) for clash in installed.clashes())


def _declared_settings() -> list[Setting]:
    installed = registry.installed()
    models = [spec for claims in installed.declared(ModelSpec).claims.values() for _, spec in claims]
    found = {
        spec.key: Setting(spec.key, f"The key of {spec.name}/ models.", secret=True) for spec in models if spec.key
    }
    for name, claims in installed.declared(Setting).claims.items():
        # Packs may share a variable. It is a secret if any of them says so.
        found[name] = claims[0][1]._replace(secret=name in found or any(spec.secret for _, spec in claims))
    return sorted(found.values())


def _effective(setting: Setting, places: Mapping[str, str]) -> Effective:
    value = str(config_dir()) if setting.name == CONFIG_DIR.name else setting.get()
    source = None if value is None else "default"
    if variable := setting.source():
        source = places.get(variable, "environment") + ("" if variable == setting.name else f", as {variable}")
    shown = None if setting.secret or value is None else _without_credentials(value)
    return Effective(setting.name, shown, source, setting.secret, setting.description)


def _without_credentials(value: str) -> str:
    """A URL can carry a password before its host, and a key in its query."""
    return re.sub(r"(?s)\?.*", "?***", re.sub(r"(?s)://.*@", "://***@", value)) if "://" in value else value


def _variable_problems(declared: list[Setting], places: Mapping[str, str]) -> Iterator[Diagnostic]:
    def warning(variable: str, message: str, remedy: str) -> Diagnostic:
        file, _, line = places.get(variable, "").rpartition(":")
        return Diagnostic("warning", message, remedy, file or None, int(line) if line else None)

    for setting in declared:
        for alias in setting.aliases:
            if os.environ.get(alias, "").strip() not in ("", setting.get()):
                yield warning(alias, f"{alias} is not used, as {setting.source()} is set.", "Unset one of them.")
    known = [name for setting in declared for name in (setting.name, *setting.aliases)]
    for variable in sorted(os.environ.keys() - known):
        if variable.upper().startswith("BDK_") and (close := get_close_matches(variable.upper(), known, 1, 0.88)):
            yield warning(variable, f"No pack declares {variable}.", f"Did you mean {close[0]}?")


def _file_problems() -> Iterator[Diagnostic]:
    folder = config_dir()
    if not folder.exists():
        return
    if not (folder.is_dir() and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
        yield Diagnostic("error", "This is not a folder that you can write to.", "Set BDK_CONFIG_DIR.", str(folder))
    elif os.name == "posix" and folder.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH):
        for file in sorted(folder.iterdir()):
            if file.is_file() and file.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
                yield Diagnostic("warning", "Other users can read this file.", "Run chmod 600 on it.", str(file))
