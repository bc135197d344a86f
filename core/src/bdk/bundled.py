"""What the bundled packs provide, so that a missing one can be named."""

from typing import Literal

Offer = Literal["command", "folder", "model", "target"]

_PROVIDERS: dict[Offer, dict[str, str]] = {
    "command": {
        "sessions": "run call approve skill chat resume sessions session logs cost trajectory",
        "projects": "init info validate doctor manifest convert-automation install-skills update",
        "server": "serve dev",
        "evals": "eval",
        "github": "github",
        "gitlab": "gitlab",
        "bitbucket": "bitbucket",
        "slack": "slack",
        "mcp": "mcp",
        "acp": "acp bridge bridges",
        "playground": "playground docs",
        "hosting": "hosting login logout whoami deploy deployments deployment stop cancel-runs event-repos upgrade "
        "delete rotate-token secrets account",
        "diagnostics": "hosts host",
        "cluster": "state",
    },
    "folder": {"mcp": "mcp-connections host-connections", "diagnostics": "operations"},
    "model": {
        "models": "openai anthropic ollama openrouter xai groq gemini",
        "local": "local",
        "acp": "acp",
    },
    "target": {"runtime": "ephemeral", "client": "url", "hosting": "prod", "acp": "bridge"},
}


def packs() -> list[str]:
    """The folders under `plugins/`. Two of them offer only what is imported."""
    return sorted({"channels", "scm"}.union(*_PROVIDERS.values()))


def install_hint(offer: Offer, name: str) -> str | None:
    """A sentence on which pack to install for `name`, if a bundled pack provides it."""
    for pack, names in _PROVIDERS[offer].items():
        if name in names.split():
            return f"It comes with the bdk-{pack} pack: install plugins/{pack} from bdk's source beside the core."
    return None
