"""The `tools/`, `hooks/` and `subagents/` folders."""

import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from attrs import evolve

from bdk.errors import InvalidError
from bdk.functions import as_tool
from bdk.observers import observed_types
from bdk.project import Project
from bdk.tools import Tool, tool_options
from bdk_runtime.loading.builder import Builder
from bdk_runtime.loading.discovery import SLUG
from bdk_runtime.loading.files import entries, first_line, is_readme
from bdk_runtime.loading.loader import load_agent

RESERVED_TOOLS = ("delegate", "load_skill")
MAX_SUBAGENT_DEPTH = 3


def load_tools(folder: Path, builder: Builder) -> None:
    for file, line, value in _marked(
        folder, builder, "@tool", lambda value: type(value) is Tool or tool_options(value)
    ):
        source = builder.relative(file)
        try:
            tool = evolve(value, source=source) if isinstance(value, Tool) else as_tool(value, source=source)
        except InvalidError as error:
            builder.error(builder.namespace.as_written(error.message), "", file, line)
            continue
        if tool.name in RESERVED_TOOLS:
            builder.error(f"The name {tool.name} is reserved for one of bdk's own tools.", "Rename it.", file, line)
            continue
        if not tool.description:
            remedy = "Give it a docstring, so that the model knows when to call it."
            builder.warn(f"The tool {tool.name} has no description.", remedy, file, line)
        builder.add_tool(tool, file, line)


def load_hooks(folder: Path, builder: Builder) -> None:
    for file, line, function in _marked(folder, builder, "@on", observed_types):
        try:
            inspect.signature(function).bind("event", "ctx")
        except TypeError:
            builder.error(f"The hook {function.__name__} cannot be called.", "Let it take (event, ctx).", file, line)
            continue
        name = file.stem if function.__name__ == file.stem else f"{file.stem}.{function.__name__}"
        description = first_line(inspect.getdoc(function) or "")
        builder.add_part("hooks", name, function, file, description, events=sorted(observed_types(function)))


def load_subagents(folder: Path, builder: Builder) -> None:
    for entry in entries(folder):
        if not entry.is_dir():
            if not is_readme(entry):
                builder.warn("A subagent is a folder.", f"Move this into {entry.stem}/.", entry)
        elif builder.leaves_out(entry.name):
            continue
        elif not SLUG.fullmatch(entry.name):
            builder.error(f"'{entry.name}' cannot be a subagent's id.", "Use letters, digits, _ and -.", entry)
        elif builder.depth >= MAX_SUBAGENT_DEPTH:
            builder.error(f"Subagents nest at most {MAX_SUBAGENT_DEPTH} deep.", "Move this one up.", entry)
        else:
            _load_subagent(entry, builder)


def _load_subagent(folder: Path, parent: Builder) -> None:
    child = Project(name=folder.name, root=parent.project.root, folder=folder)
    load_agent(Builder(child, parent.namespace, parent.depth + 1))
    parent.project.diagnostics += [found for found in child.diagnostics if found not in parent.project.diagnostics]
    child.agent = evolve(child.agent, description=child.agent.description or first_line(child.instructions))
    parent.add_hosting(child.agent.hosting)
    parent.add_part(
        "subagents", child.name, child, folder, child.agent.description, model=child.agent.model, tools=[*child.tools]
    )


def _marked(
    folder: Path, builder: Builder, decorator: str, is_marked: Callable[[Any], object]
) -> Iterator[tuple[Path, int | None, Any]]:
    """Each marked value in the folder's files, once, with the place that defines it."""
    found: dict[int, tuple[Path, int | None, Any]] = {}
    for file, module in builder.modules(folder):
        values = list(filter(is_marked, _values(module)))
        if not values:
            builder.warn(f"Nothing here is marked with {decorator}.", "Mark a function, or move it to lib/.", file)
        _report_shadowed(file, decorator, builder)
        for value in values:
            code = getattr(inspect.unwrap(value), "__code__", None)
            if code and code.co_filename == str(file):
                found[id(value)] = file, code.co_firstlineno, value
            else:
                found.setdefault(id(value), (file, None, value))
    return iter(found.values())


def _report_shadowed(file: Path, decorator: str, builder: Builder) -> None:
    """A copied function that kept its name replaces the original without a trace in the module."""
    first_lines: dict[bytes, int] = {}
    marked_at = None
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        if line.startswith(decorator.encode()):
            marked_at = number
        elif marked_at and (definition := re.match(rb"(?:async +)?def +(\w+)", line)):
            if (first := first_lines.setdefault(definition[1], marked_at)) != marked_at:
                problem = f"{definition[1].decode()} is already defined in {builder.relative(file)}:{first}."
                builder.error(problem, "Rename one of them.", file, marked_at)
            marked_at = None


def _values(module: ModuleType) -> Iterator[Any]:
    for name, value in vars(module).copy().items():
        # `import x as _x` lets a file call another tool without offering it.
        if not name.startswith("_") or (type(value) is FunctionType and value.__module__ == module.__name__):
            yield from value if type(value) in (list, tuple) else [value]
