"""The `--url` target. Every command that talks to an agent imports this, so httpx loads only once it is chosen."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from bdk.cli.options import DIR, SLUG, value_option
from bdk.errors import BdkError, NotFoundError, UnauthenticatedError, UsageError
from bdk_client import DEFAULT_URL
from bdk_client.plugin import BEARER_TOKEN

if TYPE_CHECKING:
    from bdk_client.client import Client

OPTIONS = [
    value_option("url", "A running agent's URL, with its slug if the server has several."),
    value_option("bearer-token", f"The server's token. {BEARER_TOKEN.name} keeps it out of the process list."),
    DIR,
    SLUG,
]

logger = logging.getLogger("bdk.client")


@asynccontextmanager
async def open_target(values: Mapping[str, Any]) -> AsyncIterator["Client"]:
    from bdk_client.client import Client
    from bdk_client.failures import UnreachableError

    token = values.get("bearer-token") or BEARER_TOKEN.get()
    url, slug, directory = values.get("url"), values.get("slug"), values.get("dir") or "."
    if url is not None and (slug or directory != "."):
        logger.warning("--%s has no effect with --url, which names the agent in full.", "slug" if slug else "dir")
    try:
        if url is None:
            async with Client(DEFAULT_URL, bearer_token=token) as server:
                url = DEFAULT_URL + _choose_prefix(await _slugs(server), slug, Path(directory))
        async with Client(url, bearer_token=token) as client:
            try:
                yield client
            except NotFoundError as error:
                raise await _with_slug_hint(error, client, token) from None
    except UnreachableError as error:
        raise UnreachableError(f"{error} Start a server with bdk dev, or pass another --url.") from None
    except UnauthenticatedError as error:
        remedy = "" if token else f" Pass --bearer-token, or set {BEARER_TOKEN.name}."
        raise UnauthenticatedError(f"{error}{remedy}", code=error.code) from None


async def _slugs(server: "Client") -> list[str]:
    """Empty for a server in single mode."""
    with suppress(NotFoundError, KeyError, TypeError):
        agents = (await server.request("GET", "/v1/agents"))["agents"]
        return [agent["slug"] for agent in agents if agent.get("prefix") != ""]
    return []


def _choose_prefix(slugs: list[str], slug: str | None, directory: Path) -> str:
    if not slugs:
        if slug:
            logger.warning("--slug has no effect: the server at %s is in single mode.", DEFAULT_URL)
        return ""
    chosen = slug or (slugs[0] if len(slugs) == 1 else directory.resolve().name)
    if chosen not in slugs:
        raise UsageError(f"Choose an agent with --slug. The server at {DEFAULT_URL} has: {', '.join(slugs)}.")
    return f"/{quote(chosen)}"


async def _with_slug_hint(error: NotFoundError, client: "Client", token: str | None) -> NotFoundError:
    """Say which URLs would work, if this one lacks its slug or has a wrong one."""
    if error.code == NotFoundError.default_code:
        origin = "/".join(client.url.split("/")[:3])
        with suppress(BdkError):
            async with type(client)(origin, bearer_token=token, patience=0) as server:
                urls = [f"{origin}/{slug}" for slug in await _slugs(server)]
            if urls and client.url not in urls:
                return NotFoundError(
                    f"No agent is at {client.url}. Use --url {' or '.join(urls)}", code="unknown_agent"
                )
    return error
