"""Loads a project: its settings, its instructions, and each folder through the slot that claims it."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from weakref import WeakKeyDictionary

from bdk import registry
from bdk.bundled import install_hint
from bdk.errors import InvalidError
from bdk.info import ProjectInfo
from bdk.plugin import CheckSpec, SlotSpec
from bdk.project import Project
from bdk.settings import SECRET_VARIABLES
from bdk_runtime.loading.builder import Builder
from bdk_runtime.loading.discovery import AGENT_FOLDERS, agent_folder
from bdk_runtime.loading.explain import suggest
from bdk_runtime.loading.files import entries, is_readme
from bdk_runtime.loading.instructions import FORMS, read_instructions
from bdk_runtime.loading.namespace import Namespace
from bdk_runtime.loading.settings import load_settings

_ROOT_ONLY_SLOTS = ("channels", "schedules", "reminders", "hooks", "sandbox", "operations")

_namespaces: WeakKeyDictionary[Project, Namespace] = WeakKeyDictionary()


def load_project(root: Path) -> Project:
    """Load the code that is on disk now. An author's mistakes become diagnostics, never exceptions."""
    root = root.resolve()
    folder = agent_folder(root) or root / AGENT_FOLDERS[0]
    project = Project(name=root.name, root=root, folder=folder)
    builder = builder_for(project)
    _read_name(root / "pyproject.toml", builder)
    if not folder.is_dir():
        builder.error("The project has no bot/ folder.", "Create one with `bdk init`.", folder)
        return project
    load_agent(builder)
    SECRET_VARIABLES.update(project.agent.hosting.secret_names)
    for named in (named for member in project.family() for named in member.parts.values()):
        SECRET_VARIABLES.update(name for part in named.values() for name in part.info.details.get("secretNames", ()))
    with builder.reporting(root):
        _warn_of_misplaced(root, folder, builder)
    return project


def builder_for(project: Project) -> Builder:
    """For a pack that loads more of a project's files: `import_file` shares the modules that its tools use."""
    if project not in _namespaces:
        aliases = dict.fromkeys(["bot", project.folder.name], project.folder)
        if (project.root / "evals").is_dir():
            aliases["evals"] = project.root / "evals"
        _namespaces[project] = Namespace(project.root, aliases, owner=project)
    return Builder(project, _namespaces[project])


def require_valid(project: Project | ProjectInfo) -> None:
    if project.errors:
        errors = "\n".join(f"  {error}" for error in project.errors)
        raise InvalidError(f"The agent {project.name} cannot be loaded:\n{errors}", code="invalid_project")


def run_checks(project: Project) -> None:
    """Add the findings of every installed pack's `bdk_checks` to the project's diagnostics."""
    checks = registry.installed().declared(CheckSpec)
    for name in checks:
        with builder_for(project).reporting(project.folder, doing=f"The check '{name}'"):
            project.diagnostics.extend(registry.load(checks[name].load)(project))


def load_agent(builder: Builder) -> None:
    """Fill the builder's project from its folder."""
    project, folder = builder.project, builder.project.folder
    with builder.reporting(folder):
        if (folder / "agent.py").exists():
            load_settings(folder / "agent.py", builder)
        project.instructions = read_instructions(folder, builder, required=True)
        load_slots(folder, builder, beside=["agent.py"])
    if project.parts.get("skills"):
        from bdk_runtime.skills import offer_skills

        offer_skills(builder)


def load_slots(folder: Path, builder: Builder, *, beside: Iterable[str], only: Collection[str] | None = None) -> None:
    """Load the slots that belong here, and report what else is in `folder` apart from the files named in `beside`."""
    slots = registry.installed().declared(SlotSpec)
    allowed = [
        name for name in slots if (only is None or name in only) and not (builder.depth and name in _ROOT_ONLY_SLOTS)
    ]
    present = {entry.name: entry for entry in entries(folder)}
    for name in allowed:
        if name in present and present[name].is_dir():
            with builder.reporting(slot := present.pop(name), doing=f"Loading {name}/"):
                registry.load(slots[name].load)(slot, builder)
    expected = [*FORMS, "lib", *beside]
    for name, entry in present.items():
        if name in expected or name.lower() in FORMS or is_readme(entry):
            continue
        if name in slots and entry.is_dir():
            builder.error(f"{name}/ would not be loaded here.", "Move it to the main agent's folder.", entry)
        elif hint := install_hint("folder", name):
            builder.error(f"No installed pack loads {name}/.", hint, entry)
        else:
            guess = suggest(name, [*(f"{slot}/" for slot in allowed), *expected])
            builder.warn(f"{name} is not loaded.", guess or "Move it to lib/, or start its name with _.", entry)


def _warn_of_misplaced(root: Path, folder: Path, builder: Builder) -> None:
    for unused in (root / name for name in AGENT_FOLDERS if name != folder.name):
        if any((unused / form).exists() for form in FORMS):
            builder.warn(f"This folder is not loaded, as {folder.name}/ is.", "Keep one of the two.", unused)
    # A repository may have a tools/ for other purposes.
    scripts = (file for file in root.glob("tools/*.py") if os.access(file, os.R_OK))
    if any(b"from bdk import" in file.read_bytes() for file in scripts):
        builder.warn("Tools are not loaded from here.", f"Move it into {folder.name}/.", root / "tools")


def _read_name(file: Path, builder: Builder) -> None:
    if not file.is_file() or (text := builder.read_text(file)) is None:
        return
    import tomllib

    try:
        match tomllib.loads(text):
            case {"project": {"name": str(name)}} if name:
                builder.project.name = name
    except tomllib.TOMLDecodeError as error:
        builder.error(f"The file is not valid TOML: {error}.", "Fix the syntax.", file)
