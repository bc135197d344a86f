"""Loads `mcp-connections/` and `host-connections/`. Nothing connects until a tool is wanted."""

import os
from collections.abc import Iterator
from pathlib import Path

from bdk.project import Project, ProjectBuilder
from bdk_mcp.connections.definition import TEMPLATE, Connection
from bdk_mcp.connections.link import Link
from bdk_mcp.connections.names import CONNECTION_NAME
from bdk_mcp.connections.toolset import ConnectionTools

_FOR_MODEL, _FOR_HOST = "connections", "hostConnections"


def load_for_model(folder: Path, builder: ProjectBuilder) -> None:
    _load(folder, builder, _FOR_MODEL)


def load_for_host(folder: Path, builder: ProjectBuilder) -> None:
    _load(folder, builder, _FOR_HOST)


def links_of(project: Project) -> dict[str, Link]:
    """The project's own connections of both kinds."""
    return project.values(_FOR_MODEL) | project.values(_FOR_HOST)


def all_links(project: Project, prefix: str = "") -> Iterator[tuple[str, Link]]:
    """With those of subagents, which are named `SUBAGENT/NAME`."""
    for name, link in links_of(project).items():
        yield prefix + name, link
    for name, subagent in project.values("subagents").items():
        yield from all_links(subagent, f"{prefix}{name}/")


def _load(folder: Path, builder: ProjectBuilder, kind: str) -> None:
    for file, module in builder.modules(folder, parts=True):
        connection = getattr(module, "connection", None)
        if not isinstance(connection, Connection):
            remedy = "Write `connection = Connection(...)`, or start the file's name with _ if it is a helper."
            builder.error(f"{file.name} defines no connection.", remedy, file)
        elif not CONNECTION_NAME.fullmatch(file.stem):
            remedy = "Name the file with up to 32 ASCII letters, digits, - and single _, starting with a letter."
            builder.error(f"'{file.stem}' cannot be a connection's name.", remedy, file)
        elif file.stem in links_of(builder.project):
            builder.error(f"There is already a connection named {file.stem}.", "Rename one of them.", file)
        else:
            _check(connection, file, builder, kind)
            link = Link(builder.prefix + file.stem, connection, builder.project.root)
            details = {"transport": connection.kind, "oauth": bool(connection.oauth), "agent": connection.agent}
            builder.add_part(
                kind, file.stem, link, file, connection.description, **details, secretNames=link.secret_names
            )
            builder.project.toolsets.append(ConnectionTools(link, hidden=kind == _FOR_HOST))


def _check(connection: Connection, file: Path, builder: ProjectBuilder, kind: str) -> None:
    for name in connection.variables:
        if not os.environ.get(name, "").strip():
            builder.warn(f"{name} is not set, so this connection cannot open.", "Put it in the project's .env.", file)
    for name in TEMPLATE.findall(" ".join([str(connection.command), *connection.args])):
        if name not in connection.env:
            message = f"${{{name}}} is not filled in a command line, which other users of the machine can read."
            builder.warn(message, "Pass it through env.", file)
    if kind == _FOR_HOST and connection.needs_approval:
        message = "needs_approval cannot apply to a host connection, which only your code calls."
        builder.error(message, "Put needs_approval=True on the tool that uses it.", file)
