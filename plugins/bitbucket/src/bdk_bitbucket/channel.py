import hashlib
import hmac
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from bdk.channels import Request, same
from bdk.channels.inbound import Inbox
from bdk.channels.web import Response
from bdk.errors import InvalidError
from bdk_bitbucket.cloud import payloads as cloud
from bdk_bitbucket.datacenter import payloads as datacenter
from bdk_bitbucket.plugin import BASE_URL, WEBHOOK_SECRET
from bdk_bitbucket.sites import Site, from_environment
from bdk_scm.channel import REPLAY_HEADER, ForgeChannel
from bdk_scm.events import Event
from bdk_scm.forge import Forge


def signature(body: bytes, secret: str) -> str:
    return "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()


class BitbucketChannel(ForgeChannel):
    kind = "bitbucket"
    secret_setting = WEBHOOK_SECRET
    event_names = {
        topic: [*names, *datacenter.EVENT_NAMES.get(topic, ())] for topic, names in cloud.EVENT_NAMES.items()
    }

    def open_forge(self) -> Forge:
        return from_environment()

    async def respond(self, request: Request, inbox: Inbox) -> Response:
        # Data Center's "Test connection" is never signed.
        if (request.method, request.path, self.event_name(request)) == ("POST", "/", "diagnostics:ping"):
            return Response({"ok": True, "accepted": 0, "duplicates": 0})
        return await super().respond(request, inbox)

    def verify(self, request: Request, secret: str) -> bool:
        return same(request.header("X-Hub-Signature"), signature(request.body, secret))

    def event_name(self, request: Request) -> str:
        return request.header("X-Event-Key")

    def delivery_keys(self, request: Request) -> Sequence[str]:
        """Bitbucket does not promise that a retry keeps its id, so the content counts too."""
        delivery = request.header("X-Request-UUID") or request.header("X-Request-Id")
        if request.header(REPLAY_HEADER):
            return [delivery]
        return [delivery, self.event_name(request) + hashlib.sha256(request.body).hexdigest()]

    def events(self, name: str, payload: Any) -> Sequence[Event]:
        if "eventKey" in payload:
            return datacenter.events_of(payload["eventKey"], payload)
        return cloud.events_of(name, payload)

    async def complete(self, event: Event) -> Event:
        """Keeps a Data Center's token from going to Cloud, which is the default."""
        if event.repo and self.forge.authenticated and Site.configured().cloud == ("eventKey" in event.raw):
            edition, remedy = ("Data Center", "Set") if "eventKey" in event.raw else ("Cloud", "Unset")
            raise InvalidError(f"This delivery is from Bitbucket {edition}. {remedy} {BASE_URL.name}.")
        return event

    def details(self) -> dict[str, Any]:
        site, details = Site.configured(), super().details()
        ours, theirs = (
            {name for names in edition.EVENT_NAMES.values() for name in names}
            for edition in ((cloud, datacenter) if site.cloud else (datacenter, cloud))
        )
        events = [name for name in details["events"] if name in ours or name not in theirs]
        return {
            **details,
            "events": events,
            "egressDomains": sorted({urlsplit(url).netloc for url in (site.web, site.api)}),
        }
