"""Finds a forge's channels in the projects under `--dir`, and posts deliveries to them."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from attrs import field, frozen

from bdk.cli.command import Command, Result
from bdk.cli.options import DIR, SLUG, value_option
from bdk.errors import NotFoundError, UsageError
from bdk.settings import Setting
from bdk.text import shorten

if TYPE_CHECKING:
    import httpx

DEFAULT_PORT = 3000

PLACE = [
    DIR,
    value_option("host", "The host of the running server.", default="127.0.0.1"),
    value_option("port", f"The port of the running server. The default is {DEFAULT_PORT}."),
]
CHOICE = [
    SLUG,
    value_option("channel", "Only the channel with this id."),
    value_option("url", "Post to this whole URL, in place of the channels that are found."),
    value_option("secret", "Sign with this. The default, the webhook secret's variable, stays out of process lists."),
]


@frozen
class FoundChannel:
    slug: str
    channel: str
    url: str
    events: list[str]


@frozen
class Destination:
    url: str
    events: list[str] | None
    """`None` for `--url`, which takes any."""
    secret: str | None = field(repr=False)


@frozen(kw_only=True)
class Posted:
    url: str
    ok: bool
    status: int | None = None
    message: str = ""


class ForgeCommand(Command[Result]):
    """A forge sets the three class variables once, in a mixin that comes first among its commands' bases."""

    kind: ClassVar[str]
    """The channel's kind, which is also the command's first word."""
    title: ClassVar[str]
    secret_setting: ClassVar[Setting]

    def project_dir(self) -> Path:
        return self.path_option("dir", ".")

    async def found_channels(self) -> list[tuple[FoundChannel, Path]]:
        """Each with its project's folder. The URLs are those of a server in its default mode, multi."""
        from bdk_projects.inspection import inspect_all
        from bdk_runtime.loading.discovery import choose_project, find_projects
        from bdk_runtime.loading.loader import require_valid

        host, port = self.option("host").strip("[]"), self.int_option("port", DEFAULT_PORT, maximum=65535)
        origin = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        slug, folder = self.values.get("slug"), self.project_dir()
        locations = [choose_project(folder, slug)] if slug else find_projects(folder)
        found = []
        for location, agent in zip(locations, await inspect_all(locations), strict=True):
            if len(locations) == 1:
                require_valid(agent)
            elif agent.errors:
                self.console.warn(f"{agent.slug} does not load: {agent.errors[0]}")
            for part in agent.channels:
                if part.details.get("kind") == self.kind and self.values.get("channel") in (None, part.name):
                    url = f"{origin}/{agent.slug}/v1/channels/{part.name}"
                    found.append((FoundChannel(agent.slug, part.name, url, part.details["events"]), location.root))
        return found

    async def destinations(self) -> list[Destination]:
        """Needs the options `PLACE` and `CHOICE`. Each project's own `.env` has its secret."""
        from bdk_runtime.loading.dotenv import project_env

        def secret(root: Path) -> str | None:
            with project_env(root):
                return self.option("secret") or self.secret_setting.get()

        if (url := self.option("url")) is not None:
            for other in ("slug", "channel", "host", "port"):
                self.exclusive("url", other)
            if not url.startswith(("http://", "https://")):
                raise UsageError(f"--url takes a whole URL, such as http://127.0.0.1:3000/v1/channels/{self.kind}.")
            return [Destination(url, None, secret(self.project_dir()))]
        if not (found := await self.found_channels()):
            named = f" called '{self.option('channel')}'" if self.option("channel") else ""
            remedy = f"Add bot/channels/{self.kind}.py, or pass --url."
            raise NotFoundError(f"There is no {self.title} channel{named} in {self.project_dir()}. {remedy}")
        return [Destination(each.url, each.events, secret(root)) for each, root in found]

    def listed_events(self) -> list[str]:
        """The names in `--events`."""
        names = [name.strip() for name in (self.option("events") or "").split(",") if name.strip()]
        if self.option("events") is not None and not names:
            raise UsageError("--events needs the name of an event, or '*'.")
        return list(dict.fromkeys(names))


def local_client() -> "httpx.AsyncClient":
    import httpx

    direct = {f"all://{host}": None for host in ("127.0.0.1", "localhost", "[::1]")}
    return httpx.AsyncClient(timeout=30, mounts=direct)


async def deliver(client: "httpx.AsyncClient", url: str, headers: Mapping[str, str], body: bytes) -> Posted:
    import httpx

    try:
        response = await client.post(url, content=body, headers=headers)
    except (httpx.RequestError, httpx.InvalidURL) as error:
        return Posted(url=url, ok=False, message=f"{type(error).__name__}. Start `bdk dev`, or check --port or --url.")
    message = shorten(response.text, 300)
    if response.status_code == 404:
        message += " For a server in single mode, pass --url without the slug."
    return Posted(url=url, ok=response.is_success, status=response.status_code, message=message)
