"""What the bundled packs provide, so that a missing one can be named."""

from collections.abc import Iterable
from typing import Literal

from bdk import registry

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

# Every folder under `plugins/`, with the others that its pyproject.toml depends on.
_NEEDS = {
    "acp": "client mcp",
    "bitbucket": "scm",
    "channels": "",
    "client": "",
    "cluster": "runtime",
    "diagnostics": "mcp runtime",
    "evals": "client runtime",
    "github": "runtime scm",
    "gitlab": "scm",
    "hosting": "client runtime server sessions",
    "local": "",
    "mcp": "client",
    "models": "",
    "playground": "client runtime server",
    "projects": "runtime",
    "runtime": "",
    "scm": "projects runtime",
    "server": "runtime",
    "sessions": "client",
    "slack": "runtime",
}


def packs() -> list[str]:
    return list(_NEEDS)


def with_needs(wanted: Iterable[str]) -> set[str]:
    """These packs, and all that they depend on."""
    return {each for pack in wanted for each in (pack, *with_needs(_NEEDS[pack].split()))}


def missing(wanted: Iterable[str]) -> list[str]:
    """Those of these packs, and of the ones that they depend on, that are not installed."""
    return sorted(with_needs(wanted) - {pack.name for pack in registry.installed().packs})


def how_to_install(*wanted: str) -> str:
    if not missing(["projects"]):
        return f"run bdk plugins install {' '.join(wanted)}"
    folders = " ".join(f"./plugins/{pack}" for pack in sorted({*wanted, *missing(wanted)}))
    return f"in bdk's source, run pip install {folders}"


def pack_hint(pack: str) -> str:
    return f"It comes with the bdk-{pack} pack: {how_to_install(pack)}"


def install_hint(offer: Offer, name: str) -> str | None:
    """A sentence on which pack to install for `name`, if a bundled pack provides it."""
    return next((pack_hint(pack) for pack, names in _PROVIDERS[offer].items() if name in names.split()), None)
