from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from attrs import evolve

from bdk.channels import Request
from bdk_gitlab import payloads
from bdk_gitlab.plugin import BASE_URL, WEBHOOK_SECRET
from bdk_gitlab.signing import is_authentic
from bdk_scm.channel import ForgeChannel, require_host
from bdk_scm.events import Event, IssueEvent, PullRequestEvent
from bdk_scm.forge import Forge

if TYPE_CHECKING:
    from bdk_gitlab.forge import GitLab


class GitLabChannel(ForgeChannel):
    kind = "gitlab"
    secret_setting = WEBHOOK_SECRET
    event_names = payloads.EVENT_NAMES

    def open_forge(self) -> Forge:
        from bdk_gitlab.forge import GitLab, GitLabApi

        return GitLab(GitLabApi.from_environment())

    def verify(self, request: Request, secret: str) -> bool:
        return is_authentic(request, secret)

    def event_name(self, request: Request) -> str:
        return request.header("X-Gitlab-Event")

    def delivery_keys(self, request: Request) -> Sequence[str]:
        """Not `X-Gitlab-Event-UUID`, which hooks that set each other off share."""
        return list({request.header("Idempotency-Key"), request.header("webhook-id")})

    def events(self, name: str, payload: Any) -> Sequence[Event]:
        return [payloads.event_of(payload.get("object_kind") or payload.get("event_name") or name, payload)]

    async def complete(self, event: Event) -> Event:
        """A webhook gives only the author's id."""
        if not self.forge.authenticated or not event.repo:
            return event
        require_host(payloads.project_url(event.raw), BASE_URL, "gitlab.com", "/api/v4")
        if isinstance(event, PullRequestEvent | IssueEvent) and not event.author:
            author = event.raw["object_attributes"].get("author_id")
            return evolve(event, author=await cast("GitLab", self.forge).username(author)) if author else event
        return event

    def hosts(self) -> Iterable[str]:
        return [BASE_URL.get() or ""]
