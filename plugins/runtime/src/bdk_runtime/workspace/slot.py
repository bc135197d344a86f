"""The `sandbox/` folder."""

from pathlib import Path

from attrs import evolve

from bdk.project import Project
from bdk_runtime.loading.builder import Builder
from bdk_runtime.loading.files import entries, is_readme
from bdk_runtime.workspace.settings import Sandbox


def load_sandbox(folder: Path, builder: Builder) -> None:
    for entry in entries(folder):
        if entry.name == "sandbox.py":
            _load_settings(entry, builder)
        elif entry.name == "workspace" and entry.is_dir():
            builder.add_part("sandbox", "workspace", entry, entry, "Copied into each session's workspace.")
        elif not is_readme(entry):
            builder.warn(f"{entry.name} is not loaded.", "Move files for the model into sandbox/workspace/.", entry)


def sandbox_of(project: Project) -> Sandbox:
    settings: Sandbox = project.values("sandbox").get("shell", Sandbox())
    return settings


def _load_settings(file: Path, builder: Builder) -> None:
    module = builder.import_file(file)
    if module is None:
        return
    settings = getattr(module, "sandbox", None)
    if not isinstance(settings, Sandbox):
        remedy = "Import Sandbox from bdk_runtime.workspace, and write sandbox = Sandbox(...)"
        builder.error("The file does not set `sandbox` to a Sandbox.", remedy, file)
        return
    paths = [(builder.project.root / Path(path).expanduser()).resolve() for path in settings.read_only]
    for path in paths:
        if not path.exists():
            builder.error(f"read_only names {path}, which does not exist.", "Correct or remove it.", file)
        elif path in (builder.project.root, Path.home().resolve(), Path("/")):
            builder.error(f"read_only names {path}, which may hold secrets.", "Name a folder inside it.", file)
    details = {"network": settings.network, "timeout": settings.timeout, "readOnly": [str(path) for path in paths]}
    builder.add_part(
        "sandbox", "shell", evolve(settings, read_only=paths), file, "Limits of the shell tool.", **details
    )
