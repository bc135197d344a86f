import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bdk.channels import Request, same
from bdk.channels.inbound import Inbox
from bdk.channels.web import Response
from bdk.errors import InvalidError
from bdk_bitbucket import webhooks
from bdk_bitbucket.plugin import BASE_URL, WEBHOOK_SECRET
from bdk_bitbucket.sites import Site, from_environment
from bdk_scm.channel import ForgeChannel
from bdk_scm.events import Event, Topic
from bdk_scm.forge import Forge
from bdk_scm.signing import REPLAY_HEADER, hub_signature


class BitbucketChannel(ForgeChannel):
    kind = "bitbucket"
    secret_setting = WEBHOOK_SECRET

    @property
    def event_names(self) -> Mapping[Topic, Sequence[str]]:
        return webhooks.event_names(on_cloud=Site.configured().cloud)

    def open_forge(self) -> Forge:
        return from_environment()

    async def respond(self, request: Request, inbox: Inbox) -> Response:
        # Data Center's "Test connection" is never signed.
        if (request.method, request.path, self.event_name(request)) == ("POST", "/", "diagnostics:ping"):
            return Response({"ok": True, "accepted": 0, "duplicates": 0})
        return await super().respond(request, inbox)

    def verify(self, request: Request, secret: str) -> bool:
        return same(request.header("X-Hub-Signature"), hub_signature(request.body, secret))

    def event_name(self, request: Request) -> str:
        return request.header("X-Event-Key")

    def delivery_keys(self, request: Request) -> Sequence[str]:
        """Bitbucket does not promise that a retry keeps its id, so the content counts too."""
        delivery = request.header("X-Request-UUID") or request.header("X-Request-Id")
        if request.header(REPLAY_HEADER):
            return [delivery]
        return [delivery, self.event_name(request) + hashlib.sha256(request.body).hexdigest()]

    def events(self, name: str, payload: Any) -> Sequence[Event]:
        return webhooks.events_of(name, payload)

    async def complete(self, event: Event) -> Event:
        """Keeps a Data Center's token from going to Cloud, which is the default."""
        if event.repo and self.forge.authenticated and Site.configured().cloud == ("eventKey" in event.raw):
            edition, remedy = ("Data Center", "Set") if "eventKey" in event.raw else ("Cloud", "Unset")
            raise InvalidError(f"This delivery is from Bitbucket {edition}. {remedy} {BASE_URL.name}.")
        return event

    def hosts(self) -> Iterable[str]:
        site = Site.configured()
        return [site.web, site.api]
