"""The coding agent's own tool calls, put together from its updates."""

import json
import re
from collections.abc import Collection
from typing import Any

from bdk_acp.engine.launch import KINDS
from bdk_acp.messages import text_of

SERVER_NAME = "bdk"
_OUR_TOOL = re.compile(rf"(?:Tool: )?(?:mcp(?:__|\.))?{SERVER_NAME}(?:__|[_./-]|: )([\w.-]+)")
"""How coding agents title a call of an MCP server's tool."""


class OwnCall:
    def __init__(self, first: dict[str, Any], our_tools: Collection[str]) -> None:
        self.fields: dict[str, Any] = {}
        self.is_finished = False
        self.logged_as: str | None = None
        """The id of the runtime's call that will carry its outcome."""
        self.update(first)
        named = _OUR_TOOL.fullmatch(str(first.get("name") or first.get("title")))
        self.is_ours = bool(named and named[1] in our_tools and self.kind == "other")
        """Whether it calls one of the agent's tools, which the runtime logs and approves when the call arrives."""

    def update(self, changes: dict[str, Any]) -> None:
        """A request for permission may blank the input or give a part, and whoever approves must see all of it."""
        known, added = self.fields.get("rawInput"), changes.get("rawInput")
        self.fields |= {name: value for name, value in changes.items() if value}
        if isinstance(known, dict) and isinstance(added, dict):
            self.fields["rawInput"] = known | added
        if self.fields.get("status") in ("completed", "failed"):
            self.is_finished = True

    @property
    def kind(self) -> str:
        return self.fields["kind"] if self.fields.get("kind") in KINDS else "other"

    @property
    def args(self) -> dict[str, Any]:
        # ACP makes the input optional. Without one, these say what the call is about.
        about = {name: self.fields[name] for name in ("locations", "content") if name in self.fields}
        return {"title": self.fields.get("title", ""), "input": self.fields.get("rawInput", about)}

    @property
    def has_failed(self) -> bool:
        return self.fields.get("status") != "completed"

    @property
    def output(self) -> str:
        if parts := [text for part in self.fields.get("content", ()) if (text := _describe(part))]:
            return "\n".join(parts)
        raw = self.fields.get("rawOutput", "" if self.is_finished else "The coding agent reported no outcome.")
        return raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False)


def _describe(part: dict[str, Any]) -> str:
    return f"Changed {part.get('path')}" if part.get("type") == "diff" else text_of(part.get("content") or {})


def choose(options: list[dict[str, Any]], *, allowed: bool) -> dict[str, Any]:
    """The answer to a permission request. Never "always", which would settle calls that nobody has seen."""
    wanted = "allow_once" if allowed else "reject_once"
    chosen = next((option["optionId"] for option in options if option.get("kind") == wanted), None)
    return {"outcome": {"outcome": "cancelled"} if chosen is None else {"outcome": "selected", "optionId": chosen}}
