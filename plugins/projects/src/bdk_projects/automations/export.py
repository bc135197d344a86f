"""Reads an Automation as Cursor's API returns it: protobuf's JSON, in which unset fields are left out."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from attrs import frozen

from bdk.errors import ForbiddenError, InvalidError
from bdk.text import camel, shorten

MANAGED = "This Automation is managed by Cursor, so its behaviour is not in the export. It cannot be converted."


class Node:
    """One message. A field of the wrong type is an error that gives its path."""

    def __init__(self, data: object, path: str) -> None:
        if not isinstance(data, dict):
            raise InvalidError(f"This is not an Automation: {shorten(path)} must be an object.")
        self.fields: dict[str, Any] = {camel(key): value for key, value in data.items() if value is not None}
        self.path = path

    def text(self, key: str) -> str:
        return str(self._typed(key, str, "", "text"))

    def flag(self, key: str) -> bool:
        return bool(self._typed(key, bool, False, "true or false"))

    def texts(self, *keys: str) -> list[str]:
        """Of several fields, each a text or a list of texts."""
        values = [self._typed(key, str | list[str], [], "a list of texts") for key in keys]
        return list(
            dict.fromkeys(text for each in values for text in ([each] if isinstance(each, str) else each) if text)
        )

    def node(self, key: str) -> "Node":
        return Node(self.fields.get(key, {}), f"{self.path}.{key}")

    def nodes(self, key: str) -> list["Node"]:
        items = self._typed(key, list, [], "a list")
        return [Node(item, f"{self.path}.{key}[{index}]") for index, item in enumerate(items)]

    def enum(self, key: str, prefix: str, names: Sequence[str]) -> str:
        """The value's name without its prefix. It may be given by name or by number."""
        value = self._typed(key, str | int, 0, "a name or a number")
        return names[value] if isinstance(value, int) and 0 <= value < len(names) else str(value).removeprefix(prefix)

    def beyond(self, *known: str) -> list[str]:
        """The other fields that are set."""
        return [key for key, value in self.fields.items() if key not in known and (value or value == {})]

    def _typed(self, key: str, kind: Any, default: object, expected: str) -> Any:
        try:
            return msgspec.convert(self.fields.get(key, default), kind)
        except msgspec.ValidationError:
            raise InvalidError(f"This is not an Automation: {shorten(self.path)}.{key} must be {expected}.") from None


@frozen
class Automation:
    name: str
    description: str
    enabled: bool
    url: str | None
    workflow: Node


UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_MAX_DEPTH = 32


def read(content: str | bytes) -> Automation:
    """From the whole response, or from any of the layers that it wraps around the Automation."""
    try:
        data = msgspec.json.decode(content)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidError(f"The Automation is not valid JSON: {error}.") from None
    _check_depth(data)
    owner, node = Node({}, ""), Node(data, "export")
    if "restrictedSummary" in node.fields and "workflow" not in node.fields:
        raise ForbiddenError("You may see only this Automation's summary. Ask its owner to convert it.")
    while "workflow" in node.fields:
        owner, node = node, node.node("workflow")
    if owner.text("managedType") or node.fields.get("managedConfig"):
        raise InvalidError(MANAGED, code="managed_automation")
    if not node.fields.keys() & {"prompts", "triggers"}:
        raise InvalidError("This is not an Automation: it has no workflow with prompts or triggers.")
    known = UUID.fullmatch(owner.text("automationId"))
    url = f"https://cursor.com/automations/{known[0]}" if known else None
    return Automation(owner.text("name"), owner.text("description"), owner.flag("enabled"), url, node)


def _check_depth(data: object) -> None:
    level = [data]
    for _ in range(_MAX_DEPTH):
        nested = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [child for children in nested for child in children]
    if level:
        raise InvalidError(f"This is not an Automation: it is nested over {_MAX_DEPTH} levels deep.")
