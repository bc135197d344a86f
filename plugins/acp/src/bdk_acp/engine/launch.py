"""How a coding agent is started, from the model's name and `model_options`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from attrs import Factory, evolve, fields_dict, frozen

from bdk.errors import InvalidError
from bdk.text import camel, shorten
from bdk.wire import from_json

Kind = Literal["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"]
KINDS: tuple[Kind, ...] = get_args(Kind)

COMMANDS = {
    "claude": ["claude-agent-acp"],
    "codex": ["codex-acp"],
    "cursor": ["cursor-agent", "acp"],
    "opencode": ["opencode", "acp"],
}
AUTH_METHODS = {"cursor-agent": "cursor_login"}
"""Cursor's flow has a call of `authenticate`, which takes up its stored login."""
ASKING_MODES = ("default", "read-only")
"""Claude's and Codex's modes in which we decide. Each starts in one where a model grants the permissions."""
ASK_FIRST = {"OPENCODE_PERMISSION": json.dumps(dict.fromkeys(["bash", "edit", "webfetch"], "ask"))}
"""Left to itself, OpenCode asks for no permission."""


@frozen(kw_only=True)
class Launch:
    command: list[str] = Factory(list)
    env: list[str] = Factory(list)
    """The names of the variables that it may see."""
    allow: list[Kind] = Factory(list)
    cwd: str | None = None
    auth_method: str | None = None
    mode: str | None = None
    sandbox: bool = True


def read_launch(model: str, options: Mapping[str, Any]) -> Launch:
    known = fields_dict(Launch)
    if unknown := [name for name in options if name not in known]:
        raise InvalidError(f"{model} has no option {shorten(str(unknown[0]))!r}. It has: {', '.join(known)}.")
    for name in ("command", "env", "allow"):
        if isinstance(options.get(name), str):
            raise InvalidError(f"The option {name} of {model} must be a list of strings, not one string.")
    try:
        launch = from_json({camel(name): value for name, value in options.items()}, Launch)
    except InvalidError as error:
        raise InvalidError(f"The model_options of {model} are wrong: {error}") from None
    if command := launch.command or COMMANDS.get(model.partition("/")[2]):
        auth_method = launch.auth_method or AUTH_METHODS.get(Path(command[0]).name)
        return evolve(launch, command=command, auth_method=auth_method)
    names = ", ".join(f"acp/{name}" for name in COMMANDS)
    raise InvalidError(f"bdk cannot start {model}. Use one of {names}, or set model_options={{'command': [...]}}.")
