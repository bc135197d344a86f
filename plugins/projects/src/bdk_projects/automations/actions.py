"""Actions as MCP connections, and as steps to verify."""

import json
from collections.abc import Sequence

from bdk.text import shorten
from bdk_projects.automations.draft import Draft, slug
from bdk_projects.automations.export import Node

_ACCOUNT = "from bdk_mcp import Connection\n\nconnection = Connection(account=True)\n"
_TODO = """\
# {name}

The Automation started this MCP server as a process. Its command, arguments and environment were not exported.
Replace this file with `{name}.py`:

```python
from bdk_mcp import Connection

connection = Connection(command="the-server", args=[])
```
"""
_NEAREST = {
    "gitPr": "enable repo_push_branch and repo_open_pull_request on a pull-request channel",
    "prComment": "a pull-request channel has pr_comment and pr_review",
    "manageCheckRun": "a pull-request channel has pr_set_status",
    "requestReviewers": "enable pr_request_reviewers on a pull-request channel",
    "approvePr": "enable pr_approve on a pull-request channel",
    "slack": "the slack connection can post, and is not limited to those channels",
    "readSlack": "the slack connection can read, and can also post",
}


def convert(actions: Sequence[Node], draft: Draft) -> None:
    servers: dict[str, tuple[str, bool]] = {}
    for action in actions:
        for kind in action.beyond():
            if kind == "mcp":
                server = action.node(kind).node("server")
                name = server.text("name") or f"server {server.fields.get('id', '')}"
                transport = f"{server.fields.get('transport')} {server.fields.get('type')}".lower()
                servers.setdefault(name.lower(), (name, "stdio" in transport or "command" in server.fields))
                continue
            if kind in ("slack", "readSlack"):
                servers.setdefault("slack", ("slack", False))
            original = f"{shorten(kind)} {shorten(json.dumps(action.fields[kind]), 300)}"
            draft.steps.append(f"Verify: the action {original}: {_NEAREST.get(kind, 'it needs a tool of your own')}.")
    for original, stdio in servers.values():
        _connection(original, stdio, draft)


def _connection(original: str, stdio: bool, draft: Draft) -> None:
    """Only the server's name is used: its address and its environment may hold credentials."""
    name = draft.free_name("mcp-connections", slug(original, 24))
    if stdio:
        file = f"bot/mcp-connections/{name}.todo.md"
        draft.files[file] = _TODO.format(name=name)
        draft.warnings.append(f"The MCP server '{shorten(original)}' ran as a process, and was not exported.")
        draft.steps.append(f"Replace {file} with a connection.")
        return
    draft.files[f"bot/mcp-connections/{name}.py"] = _ACCOUNT
    draft.connections.append(name)
    draft.packs |= {"mcp", "hosting"}
    draft.steps.append(
        f"Connect '{shorten(original)}' as {name} in your control plane's account (`bdk login`, then "
        f"`bdk account set-mcp {name} URL`), or give its url in bot/mcp-connections/{name}.py."
    )
