"""Loads a project for `bdk doctor`."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dotenv.parser import parse_stream

from bdk.errors import BdkError
from bdk.info import Diagnostic
from bdk.inspection import Inspection
from bdk.project import Project
from bdk_runtime.loading.discovery import choose_project
from bdk_runtime.loading.dotenv import ENV_FILES, project_env
from bdk_runtime.loading.files import read_text
from bdk_runtime.loading.loader import load_project, run_checks
from bdk_runtime.model_choice import choose_model, provider_of


@contextmanager
def inspect(directory: Path, slug: str | None) -> Iterator[Inspection]:
    root = choose_project(directory, slug).root
    inherited = set(os.environ)
    with ExitStack() as stack:
        try:
            stack.enter_context(project_env(root))
        except BdkError as error:
            yield Inspection(str(root), [Diagnostic("error", error.message)], {}, {})
            return
        project = load_project(root)
        run_checks(project)
        places = {name: place for name, place in _places(root) if name not in inherited}
        yield Inspection(str(root), project.diagnostics, places, _model(project))


def _places(root: Path) -> Iterator[tuple[str, str]]:
    for name in (name for name in ENV_FILES if (root / name).is_file()):
        for key, value, (source, line), _ in parse_stream(io.StringIO(read_text(root / name))):
            if key and value is not None:
                blank_lines = source.removesuffix(source.lstrip()).count("\n")
                yield key, f"{name}:{line + blank_lines}"


def _model(project: Project) -> dict[str, tuple[str, str]]:
    if project.agent.model:
        return {"model": (project.agent.model, f"{project.folder.name}/agent.py")}
    try:
        name, reason = choose_model(embedded=True)
        provider_of(name)
    except BdkError as error:
        project.diagnostics.append(Diagnostic("error", error.message))
        return {}
    return {"model": (name, reason)}
