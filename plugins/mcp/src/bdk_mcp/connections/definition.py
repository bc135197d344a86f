"""What an author writes in `mcp-connections/` and `host-connections/`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from attrs import Factory, field, frozen

from bdk.errors import InvalidError
from bdk.tools import DEFAULT_TIMEOUT

TEMPLATE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_ONLY_WITH = {"args": "command", "env": "command", "cwd": "command", "headers": "url"}


@frozen(kw_only=True)
class OAuth:
    """For a server where `oauth=True`, which registers a client by itself, is not enough."""

    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    issuer: str | None = None
    """The authorization server that `client_id` is registered with. The secret goes to no other."""
    client_metadata_url: str | None = None
    redirect_uri: str | None = None
    scopes: Sequence[str] | None = None

    def __attrs_post_init__(self) -> None:
        if self.client_id and not self.issuer:
            raise ValueError("client_id needs issuer, the URL of the authorization server that knows this client")
        if self.client_secret and not self.client_id:
            raise ValueError("client_secret needs client_id")
        _require_texts("scopes", self.scopes or ())


@frozen(kw_only=True)
class Connection:
    """An MCP server. Give one of `command`, `url`, `agent` and `account`."""

    command: str | Path | None = None
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default=Factory(dict), repr=False)
    cwd: str | Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default=Factory(dict), repr=False)
    oauth: bool | OAuth = False
    agent: str | None = None
    account: bool = False
    description: str = ""
    tools: Sequence[str] | None = None
    disallowed_tools: Sequence[str] = ()
    read_only: bool = False
    needs_approval: bool | Literal["writes"] | Sequence[str] = False
    timeout: float | None = DEFAULT_TIMEOUT
    connect_timeout: float = 30

    def __attrs_post_init__(self) -> None:
        if sum(map(bool, (self.command, self.url, self.agent, self.account))) != 1:
            raise ValueError("a Connection needs exactly one of command, url, agent and account")
        for name, needed in _ONLY_WITH.items():
            if getattr(self, name) and not getattr(self, needed):
                raise ValueError(f"{name} applies only to a Connection with {needed}")
        if self.oauth and not (self.url or self.account):
            raise ValueError("oauth applies only to a Connection with url or account")
        for name in ("args", "tools", "disallowed_tools"):
            _require_texts(name, getattr(self, name) or ())
        if self.needs_approval not in (True, False, "writes"):
            _require_texts("needs_approval", self.needs_approval)
        for name in ("env", "headers"):
            given = getattr(self, name)
            if not isinstance(given, Mapping) or not all(isinstance(text, str) for text in (*given, *given.values())):
                raise TypeError(f'{name} must map names to strings, such as {{"NAME": "${{NAME}}"}}')
        if self.url and not self.url.lower().startswith(("http://", "https://", "${")):
            raise ValueError("url must start with http:// or https://")
        if self.oauth and "authorization" in map(str.lower, self.headers):
            raise ValueError("oauth sets the Authorization header, so headers must not")
        if self.connect_timeout <= 0 or (self.timeout is not None and self.timeout <= 0):
            raise ValueError("a timeout must be a positive number of seconds")

    @property
    def kind(self) -> str:
        return "stdio" if self.command else "http" if self.url else "peer" if self.agent else "account"

    @property
    def oauth_settings(self) -> OAuth:
        return self.oauth if isinstance(self.oauth, OAuth) else OAuth()

    @property
    def variables(self) -> list[str]:
        """The names in its `${NAME}` templates."""
        client = self.oauth_settings
        texts = [self.url, *self.headers.values(), *self.env.values(), client.client_id, client.client_secret]
        return list(dict.fromkeys(name for text in texts for name in TEMPLATE.findall(text or "")))

    def allows(self, tool: str, *, reads: bool) -> bool:
        listed = self.tools is None or _matches(tool, self.tools)
        return listed and not _matches(tool, self.disallowed_tools) and (reads or not self.read_only)

    def asks_before(self, tool: str, *, reads: bool) -> bool:
        if isinstance(self.needs_approval, bool):
            return self.needs_approval
        return not reads if self.needs_approval == "writes" else _matches(tool, self.needs_approval)

    def unmatched(self, tools: Sequence[str]) -> list[str]:
        """The patterns that match none of `tools`, and so are probably misspelt."""
        asking = () if isinstance(self.needs_approval, bool | str) else self.needs_approval
        patterns = [*(self.tools or ()), *self.disallowed_tools, *asking]
        return [pattern for pattern in patterns if not any(fnmatchcase(tool, pattern) for tool in tools)]


def fill(template: str) -> str:
    """`template` with the environment's values. One that is missing is an error, rather than an empty credential."""

    def value(match: re.Match[str]) -> str:
        if found := os.environ.get(match[1], "").strip():
            return found
        raise InvalidError(f"{match[1]} is not set. Put it in the project's .env.")

    return TEMPLATE.sub(value, template)


def _matches(tool: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)


def _require_texts(name: str, given: object) -> None:
    if not isinstance(given, list | tuple | set | frozenset) or not all(isinstance(each, str) for each in given):
        raise TypeError(f'{name} must be a list of strings, such as ["a", "b"]')
