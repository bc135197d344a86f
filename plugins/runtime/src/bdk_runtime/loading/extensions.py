"""The `extensions/` folder: tools, skills and more, mounted under a namespace."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from attrs import evolve

from bdk.agent import Hosting
from bdk.extensions import ConfigError, Extension, supplying
from bdk.functions import TOOL_NAME
from bdk.project import Project
from bdk_runtime.loading.builder import SEPARATOR, Builder
from bdk_runtime.loading.explain import suggest
from bdk_runtime.loading.files import entries, first_line, is_readme
from bdk_runtime.loading.instructions import append_instructions, read_instructions
from bdk_runtime.loading.loader import load_slots
from bdk_runtime.loading.namespace import Namespace

SLOTS = (
    *("tools", "skills", "hooks", "subagents"),
    *("channels", "schedules", "reminders", "mcp-connections", "host-connections"),
)


def load_extensions(folder: Path, builder: Builder) -> None:
    for entry in entries(folder):
        name = entry.name if entry.is_dir() else entry.stem
        if not entry.is_dir() and entry.suffix != ".py":
            if not is_readme(entry):
                builder.warn(f"{entry.name} is not loaded.", "An extension is NAME.py or a folder.", entry)
        elif not TOOL_NAME.fullmatch(name) or SEPARATOR in name:
            builder.error(f"'{name}' cannot be a namespace.", "Use letters, digits, - and single _.", entry)
        elif name in builder.project.parts.get("extensions", {}):
            builder.error(f"The namespace {name} is used twice.", "Rename the file or the folder.", entry)
        else:
            with builder.reporting(entry):
                _mount(name, entry, builder)


def _mount(name: str, entry: Path, parent: Builder) -> None:
    mount = Extension(path=entry) if entry.is_dir() else _read_mount(entry, parent)
    folder = _locate(mount, entry, parent) if mount else None
    if mount is None or folder is None:
        return
    contents = Project(name=name, root=parent.project.root, folder=folder, diagnostics=parent.project.diagnostics)
    # Each mount imports the code afresh, so that one package can be mounted twice with different settings.
    aliases = {mount.package: folder} if mount.package else {}
    namespace = parent.namespace if entry.is_dir() else Namespace(folder, aliases, owner=contents)
    builder = Builder(contents, namespace, parent.depth, mounted_in=parent.project, disabled=mount.disable)
    description = _define(mount, entry, builder)
    if description is None:
        return
    contents.instructions = read_instructions(folder, builder, required=False)
    # A package may keep any modules beside its slots.
    modules = [file.name for file in folder.glob("*.py") if file.name != "agent.py"]
    load_slots(folder, builder, only=SLOTS, beside=[*modules, "py.typed", "pyproject.toml"])
    if not (contents.instructions or any((folder / slot).is_dir() for slot in SLOTS)):
        parent.error(f"{parent.relative(folder)} has nothing to mount.", "Give it tools/ or skills/.", entry)
    known = sorted(builder.offered)
    for unknown in (each for each in mount.disable if each not in known):
        remedy = suggest(unknown, known) or f"It has: {', '.join(known) or 'nothing'}."
        builder.error(f"The extension has no '{unknown}' to disable.", remedy, entry)
    added = _merge(contents, entry, parent)
    source = mount.package or parent.relative(folder)
    parent.add_part("extensions", name, contents, entry, description, source=source, **added)


def _read_mount(file: Path, builder: Builder) -> Extension | None:
    module = builder.import_file(file)
    mount = getattr(module, "extension", None)
    if isinstance(mount, Extension):
        return mount
    if module:
        builder.error("The file does not set `extension`.", 'Write extension = Extension("package_name")', file)
    return None


def _locate(mount: Extension, entry: Path, builder: Builder) -> Path | None:
    if mount.package is None:
        folder = builder.project.root / (mount.path or "")
        if folder.is_dir():
            return folder if folder == entry else folder.resolve()
        builder.error(f"There is no folder {folder}.", "Give the path from the project's root.", entry)
        return None
    spec = find_spec(mount.package)
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    remedy = "Add it to the project with `uv add`, and give the name that you would import."
    builder.error(f"No package {mount.package} is installed.", remedy, entry)
    return None


def _define(mount: Extension, entry: Path, builder: Builder) -> str | None:
    """Run `extension.py` with the mount's settings. Returns its description, or `None` if it failed."""
    file = builder.project.folder / "extension.py"
    with builder.reporting(file):
        try:
            with supplying(mount.config, builder.prefix):
                module = builder.namespace.import_file(file) if file.is_file() else None
        except ConfigError as error:
            remedy = "Fix `config`." if entry.is_file() else "Mount it from a file with Extension(path=, config=)."
            builder.error(f"The extension's settings are wrong: {error}.", remedy, entry)
            return None
        builder.project.agent = evolve(builder.project.agent, hosting=getattr(module, "hosting", Hosting()))
        return first_line(module.__doc__ or "" if module else "")
    return None


def _merge(contents: Project, entry: Path, parent: Builder) -> dict[str, list[str]]:
    """Add `contents` to the parent under their prefixed names, and return those by kind."""
    prefix = contents.name + SEPARATOR
    for name, tool in contents.tools.items():
        if TOOL_NAME.fullmatch(prefix + name):
            parent.add_tool(evolve(tool, name=prefix + name, source=parent.relative(entry)), entry)
        else:
            parent.error(f"The tool's name {prefix}{name} is over 64 characters.", "Shorten the namespace.", entry)
    for kind, parts in contents.parts.items():
        for name, part in parts.items():
            parent.add_part(kind, prefix + name, part.value, entry, part.info.description, **part.info.details)
    if contents.instructions:
        note = f"The tools and skills that this section names begin with `{prefix}`."
        append_instructions(parent, f"# {contents.name}\n\n{note}\n\n{contents.instructions}")
    parent.project.toolsets += contents.toolsets
    parent.add_hosting(contents.agent.hosting)
    groups: dict[str, Iterable[str]] = {"tools": contents.tools, **contents.parts}
    return {kind: [prefix + name for name in group] for kind, group in groups.items()}
