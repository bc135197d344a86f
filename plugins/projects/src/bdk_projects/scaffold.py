"""Turns a template and its answers into files, without touching any that exist."""

import json
import os
import re
import sys
import unicodedata
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import tomli_w
from attrs import frozen

from bdk import registry
from bdk.cli.command import Effect
from bdk.errors import InvalidError, UsageError
from bdk.plugin import TemplateSpec
from bdk_projects.template import Template, read_folder
from bdk_runtime.loading.discovery import agent_folder
from bdk_runtime.loading.instructions import FORMS

GITIGNORE = """\
.bdk/
.env
.env.local
.venv/
__pycache__/
"""

_PLACEHOLDER = re.compile(r"\{\{([\w-]+)\}\}")
_QUOTING_SUFFIXES = (".py", ".toml", ".json")


@frozen
class Plan:
    directory: Path
    missing: dict[str, str]
    """The text to write, by relative path."""
    present: list[str]

    def write(self) -> None:
        for name, text in self.missing.items():
            file = self.directory / name
            file.parent.mkdir(parents=True, exist_ok=True)
            # Answers that go into an env file are likely to be secrets.
            mode = 0o600 if file.name.startswith(".env") else 0o666
            file.touch(mode, exist_ok=False)
            try:
                file.write_text(text, "utf-8")
            except BaseException:
                file.unlink()  # Or the next attempt would keep a part of it.
                raise

    def effects(self, *, install: bool = False) -> list[Effect]:
        effects = [Effect(f"Write {self.directory / name}") for name in self.missing]
        effects += [Effect(f"Write {self.directory / name}", "no-op", "It exists.") for name in self.present]
        return effects + [Effect(f"Install the project's dependencies in {self.directory / '.venv'}")] * install

    def kept_text(self, name: str) -> str:
        file = self.directory / name
        return file.read_text("utf-8-sig", "replace") if file.is_file() else ""

    def gitignore_advice(self) -> str | None:
        """If a `.gitignore` that is kept would let keys be committed. Many list `.env`, and not `.env.local`."""
        if ".gitignore" not in self.present:
            return None
        rules = [line.rstrip().removeprefix("**/").lstrip("/") for line in self.kept_text(".gitignore").splitlines()]
        exposed = [name for name in (".env", ".env.local") if not any(fnmatchcase(name, rule) for rule in rules)]
        return f"Your .gitignore was kept. Add {' and '.join(exposed)} to it." if exposed else None


def find_template(name: str) -> Template:
    templates = registry.installed().declared(TemplateSpec)
    if name not in templates:
        raise UsageError(f"There is no template '{name}'. The templates are: {', '.join(sorted(templates))}.")
    template: Template = registry.load(templates[name].load)
    return template


def project_name(directory: Path) -> str:
    """The folder's name as a valid package name."""
    letters = unicodedata.normalize("NFKD", directory.name).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", letters.lower()).strip("-") or "agent"


def render(template: Template, answers: Mapping[str, str]) -> dict[str, str]:
    """Every file of the new project, by relative path. `answers` includes `name`."""
    project = {
        "name": answers["name"],
        "version": "0.1.0",
        "requires-python": ">=3.11",
        "dependencies": list(template.dependencies),
    }
    note = "# List what the agent's own code imports. The bdk command brings bdk itself.\n"
    return {
        "pyproject.toml": note + tomli_w.dumps({"project": project}),
        ".gitignore": GITIGNORE,
        # A project's environment borrows bdk's packages, so uv has to choose the same Python.
        ".python-version": f"{sys.version_info.major}.{sys.version_info.minor}\n",
        **{name: _fill(name, text, answers) for name, text in _sources(template, answers).items()},
    }


def plan(directory: Path, files: Mapping[str, str]) -> Plan:
    """Raises `InvalidError` if some file cannot be written, before any is."""
    folder = (agent_folder(directory) or directory / "bot").name
    missing, present = {}, []
    for name, text in files.items():
        name = re.sub("^bot/", f"{folder}/", name)
        file = directory / name
        if not Path(os.path.normpath(file)).is_relative_to(directory):
            raise InvalidError(f"The template's file {name} lies outside the project.")
        if obstacle := next((parent for parent in file.parents if parent.is_file()), None):
            raise InvalidError(f"Cannot write {name}: {obstacle} is a file. Move it, or choose another folder.")
        # Instructions have three forms, and a project may have only one.
        rivals = [directory / folder / form for form in FORMS] if name == f"{folder}/{FORMS[0]}" else [file]
        if any(map(os.path.lexists, rivals)):
            present.append(name)
        else:
            missing[name] = text
    return Plan(directory, missing, present)


def _sources(template: Template, answers: Mapping[str, str]) -> dict[str, str]:
    files = template.files
    if isinstance(files, Path):
        return read_folder(files)
    return {name.removesuffix(".tmpl"): text for name, text in (files(answers) if callable(files) else files).items()}


def _fill(name: str, text: str, answers: Mapping[str, str]) -> str:
    if name.endswith(_QUOTING_SUFFIXES):
        answers = {key: json.dumps(answer, ensure_ascii=False)[1:-1] for key, answer in answers.items()}
    return _PLACEHOLDER.sub(lambda match: answers.get(match[1], match[0]), text)
