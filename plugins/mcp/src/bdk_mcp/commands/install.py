import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from attrs import frozen

from bdk.cli.command import Effect
from bdk.cli.options import flag_option, value_option
from bdk.errors import InvalidError, UsageError
from bdk.interpreter import launch_for
from bdk.private_files import write_private
from bdk.settings import CONFIG_DIR, config_dir
from bdk_mcp import jsonc
from bdk_mcp.commands.base import EndpointCommand
from bdk_mcp.seams import Pinned

if TYPE_CHECKING:
    from bdk_client import Client

CLIENTS = ("cursor", "claude-code", "claude-desktop", "vscode")


@frozen(kw_only=True)
class Installation:
    name: str
    client: str
    path: str
    entry: dict[str, Any]
    written: bool
    """False under --print, and if the file had this entry already."""
    replaced: bool
    """Whether the file had another entry of this name."""


class Install(EndpointCommand[Installation]):
    """Adds one entry to the client's file, and leaves the rest of it as it is.

    An entry with a token or a key is a credential, also when it is printed.
    """

    refused_targets = ("ephemeral",)
    options = [
        value_option("client", f"One of {', '.join(CLIENTS)}.", default="cursor"),
        value_option("name", "The entry's name. The default is the agent's slug."),
        flag_option("print", "Print the entry, and write nothing."),
        flag_option("remote", "Have the client connect over HTTP, and not start bdk mcp. The entry holds the key."),
    ]

    async def perform(self) -> Installation:
        result, text = await self._plan()
        if result.written:
            try:
                write_private(Path(result.path), text)
            except OSError as error:
                raise InvalidError(f"Cannot write {result.path}: {error.strerror}.") from None
        if result.entry.get("headers") or "BDK_BEARER_TOKEN" in result.entry.get("env", ()):
            self.console.warn("The entry holds a credential in plain text.")
        return result

    async def effects(self) -> list[Effect]:
        result, _ = await self._plan()
        change = f"{'Replace' if result.replaced else 'Add'} {result.name} in {result.path}"
        return [Effect(change, "would-apply" if result.written else "no-op")]

    def render(self, result: Installation) -> str:
        if self.option("print"):
            return json.dumps({_section(result.client): {result.name: result.entry}}, indent=2, ensure_ascii=False)
        if not result.written:
            return f"{result.path} has {result.name} already."
        return f"{'Replaced' if result.replaced else 'Added'} {result.name} in {result.path}. Restart the client."

    async def _plan(self) -> tuple[Installation, str]:
        client = self.choice_option("client", CLIENTS)
        if client == "claude-desktop" and self.option("remote"):
            raise UsageError("Claude Desktop's file takes only commands. Leave out --remote.")
        async with self.client() as agent:
            entry = self._entry(agent, client)
            slug = self.values.get("slug") if isinstance(agent, Pinned) else None
            name = self.option("name") or slug or unquote(urlsplit(agent.url).path.rpartition("/")[2]) or "bdk"
        path, section = _file_of(client), _section(client)
        text, servers = ("", {}) if self.option("print") else _read(path, section)
        differs = servers.get(name) != entry
        result = Installation(
            name=name,
            client=client,
            path=str(path),
            entry=entry,
            written=differs and not self.option("print"),
            replaced=differs and name in servers,
        )
        return result, jsonc.with_member(text, section, name, entry)

    def _entry(self, agent: "Client", client: str) -> dict[str, Any]:
        if self.option("remote"):
            kind = {} if client == "cursor" else {"type": "http"}
            return kind | {"url": f"{agent.url}/v1/mcp", "headers": dict(agent.headers)}
        if isinstance(agent, Pinned):
            options = agent.pinned_options()
            env = {CONFIG_DIR.name: str(config_dir())} if CONFIG_DIR.get() else {}
        else:
            options = ["--url", agent.url]
            token = agent.headers.get("Authorization", "").removeprefix("Bearer ")
            env = {"BDK_BEARER_TOKEN": token} if token else {}
        # A whole path, since a desktop program does not have the shell's PATH.
        command, *args = launch_for(None, "mcp", *options).argv
        kind = {"type": "stdio"} if client in ("claude-code", "vscode") else {}
        return {**kind, "command": command, "args": args, **({"env": env} if env else {})}


def _section(client: str) -> str:
    return "servers" if client == "vscode" else "mcpServers"


def _file_of(client: str) -> Path:
    if client == "cursor":
        return Path.home() / ".cursor" / "mcp.json"
    if client == "claude-code":
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
    from platformdirs import user_config_path

    settings = user_config_path(roaming=True)
    return settings / ("Code/User/mcp.json" if client == "vscode" else "Claude/claude_desktop_config.json")


def _read(path: Path, section: str) -> tuple[str, dict[str, Any]]:
    try:
        text = path.read_bytes().decode()
        settings = jsonc.loads(text)
    except FileNotFoundError:
        return "", {}
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidError(f"Cannot read {path} as JSON in UTF-8 ({error}). Fix it, or use --print.") from None
    if not isinstance(settings, dict) or not isinstance(servers := settings.get(section, {}), dict):
        raise InvalidError(f'{path} must hold an object, whose "{section}" is an object. Fix it, or use --print.')
    return text, servers
