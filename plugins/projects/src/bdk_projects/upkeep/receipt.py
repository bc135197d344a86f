"""uv's record of a tool. Its next upgrade removes whatever the record does not list.

uv adds to it only by installing the whole tool again, which would also move bdk to its newest commit.
"""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import tomli_w

from bdk.private_files import write_private
from bdk_projects.upkeep.sources import Source

NAME = "uv-receipt.toml"


def bin_setting(prefix: Path) -> dict[str, str]:
    """Where the tool's commands are linked."""
    commands = _read(prefix)["tool"].get("entrypoints", [])
    return {"UV_TOOL_BIN_DIR": str(Path(commands[0]["install-path"]).parent)} if commands else {}


def change(prefix: Path, *, add: Mapping[str, dict[str, Any]] = {}, remove: Collection[str] = ()) -> None:
    document = _read(prefix)
    tool, *others = document["tool"]["requirements"]
    kept = [each for each in others if each["name"] not in {*add, *remove}]
    document["tool"]["requirements"] = [tool, *kept, *({"name": name, **fields} for name, fields in add.items())]
    write_private(prefix / NAME, tomli_w.dumps(document))


def origin(source: Source) -> dict[str, Any]:
    """The fields of a requirement that say where it comes from."""
    folder = {"subdirectory": source.subdirectory} if source.subdirectory else {}
    if source.kind == "git":
        query = urlencode(folder | ({"rev": source.revision} if source.revision else {}))
        return {"git": source.url + (f"?{query}" if query else "")}
    if source.kind != "archive":
        return {source.kind: str(source.path)}
    return {"path": str(source.path)} if source.url.startswith("file:") else {"url": source.url, **folder}


def _read(prefix: Path) -> dict[str, Any]:
    return tomllib.loads((prefix / NAME).read_text("utf-8"))
