"""What the commands and the control plane send each other."""

from attrs import Factory, field, frozen

ALIAS_TOKEN_HEADER = "X-Agent-Alias-Token"
FORGES = ("github", "gitlab", "bitbucket")
"""The kinds of channel whose webhooks are relayed."""


@frozen(kw_only=True)
class DeployRequest:
    repo: str
    ref: str = "HEAD"
    path: str = "."
    login: str | None = field(default=None, repr=False)
    """`user:password`, for this one fetch."""
    allow_domains: list[str] = Factory(list)
    event_repos: list[str] = Factory(list)
    """Added to those that it follows."""
    application: str | None = None
    component: str | None = None


@frozen(kw_only=True)
class Accepted:
    rollout_id: int | None = None
    log_cursor: int = 0
    release_id: str | None = None
    alias_token: str | None = None


@frozen(kw_only=True)
class Source:
    repo: str
    ref: str
    path: str
    commit: str | None


@frozen(kw_only=True)
class ReleaseView:
    id: str
    version: int
    status: str
    source: Source
    error: str | None
    created_at: str


@frozen(kw_only=True)
class DeploymentView:
    slug: str
    team: str
    status: str
    """`pending`, `deploying`, `running`, `restarting`, `failed`, `stopping`, `stopped` or `deleting`."""
    generation: int
    kind: str = "managed"
    application: str
    component: str
    alias_url: str
    release_id: str | None
    version: int | None
    source: Source | None
    model: str | None
    routes: list[str]
    """Those under the alias that need no token, as they verify a signature."""
    secret_names: list[str]
    egress_domains: list[str]
    event_repos: list[str]
    last_error: str | None
    releases: list[ReleaseView]
    created_at: str
    updated_at: str


@frozen
class SecretEntry:
    name: str
    created_at: str


@frozen
class AccountEntry:
    kind: str
    name: str
    url: str | None
    created_at: str


@frozen
class GitCredential:
    user: str
    token: str = field(repr=False)
    shared: bool = False


@frozen
class McpConnection:
    url: str
    token: str | None = field(default=None, repr=False)
    grant: str | None = field(default=None, repr=False)
    """OAuth tokens, which only the MCP pack reads."""
    oauth_urls: list[str] = Factory(list)
    """Where agents refresh them."""


@frozen
class GrantSwap:
    expected: str | None = field(repr=False)
    grant: str | None = field(repr=False)
