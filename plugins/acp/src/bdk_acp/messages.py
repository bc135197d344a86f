"""Reads what an editor or a coding agent sends."""

import json
from typing import Any

from acp import WIRE_VALIDATION_CONTEXT
from pydantic import BaseModel


def checked(model: type[BaseModel], params: object) -> dict[str, Any]:
    """`params` without the optional parts that are malformed, as ACP wants. Raises `pydantic.ValidationError`."""
    # JavaScript can cut a character in two, and half of one cannot be stored.
    whole = json.loads(json.dumps(params, ensure_ascii=False).encode(errors="replace"))
    return model.model_validate(whole, context=WIRE_VALIDATION_CONTEXT).model_dump(by_alias=True, exclude_none=True)


def text_of(block: dict[str, Any]) -> str:
    """A content block as text. A link is its address, and media is left out."""
    resource = block.get("resource") or {}
    if "text" in resource:
        return f"<file uri={json.dumps(resource['uri'])}>\n{resource['text']}\n</file>"
    return str(block.get("text") or block.get("uri") or resource.get("uri") or "")
