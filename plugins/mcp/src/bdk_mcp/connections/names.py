"""Names for a server's tools that every model provider accepts."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection

SEPARATOR = "__"
CONNECTION_NAME = re.compile(r"(?!.*__)[A-Za-z][A-Za-z0-9_-]{0,31}")
_MAX_LENGTH = 64


def model_names(connection: str, tools: Collection[str]) -> dict[str, str]:
    """By the server's name. The order of `tools` does not matter, and a name that needs no change keeps it."""
    prefix = connection + SEPARATOR
    safe = {tool: prefix + re.sub(r"[^A-Za-z0-9_-]", "_", tool) for tool in tools}
    uses = Counter(safe.values())
    for tool, name in safe.items():
        if len(name) > _MAX_LENGTH or (uses[name] > 1 and name != prefix + tool):
            mark = hashlib.sha256(tool.encode(errors="replace")).hexdigest()[:8]
            safe[tool] = f"{name[: _MAX_LENGTH - len(mark) - 1]}_{mark}"
    return safe
