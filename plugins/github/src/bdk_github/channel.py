from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote_to_bytes

from bdk.channels import Request, same
from bdk_github import payloads
from bdk_github.plugin import BASE_URL, WEBHOOK_SECRET
from bdk_github.sites import web_origin
from bdk_scm.channel import ForgeChannel, require_host
from bdk_scm.events import Event
from bdk_scm.forge import Forge
from bdk_scm.signing import hub_signature


class GitHubChannel(ForgeChannel):
    kind = "github"
    secret_setting = WEBHOOK_SECRET
    event_names = payloads.EVENT_NAMES

    def open_forge(self) -> Forge:
        from bdk_github.api import GitHubApi
        from bdk_github.forge import GitHub

        return GitHub(GitHubApi.from_environment())

    def verify(self, request: Request, secret: str) -> bool:
        return same(request.header("X-Hub-Signature-256"), hub_signature(request.body, secret))

    def event_name(self, request: Request) -> str:
        return request.header("X-GitHub-Event")

    def delivery_keys(self, request: Request) -> Sequence[str]:
        return [request.header("X-GitHub-Delivery")]

    def json_body(self, request: Request) -> bytes:
        """A new webhook's content type is a form, whose one field holds the JSON."""
        if not request.body.startswith(b"payload="):
            return request.body
        return unquote_to_bytes(request.body.removeprefix(b"payload=").partition(b"&")[0].replace(b"+", b" "))

    def events(self, name: str, payload: Any) -> Sequence[Event]:
        return [] if name == "ping" else [payloads.event_of(name, payload)]

    async def complete(self, event: Event) -> Event:
        if event.repo and self.forge.authenticated:
            require_host(event.raw["repository"].get("html_url") or "", BASE_URL, "github.com", "/api/v3")
        return event

    def hosts(self) -> Iterable[str]:
        return [api := BASE_URL.get() or "", web_origin(api)]
