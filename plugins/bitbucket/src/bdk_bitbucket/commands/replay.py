from collections.abc import Sequence
from contextlib import aclosing
from typing import Any
from uuid import uuid4

from bdk_bitbucket.commands.base import OnBitbucket
from bdk_bitbucket.locating import locate
from bdk_bitbucket.sites import from_environment
from bdk_bitbucket.synthesis import DATA_CENTER_FORMS, cloud_payload, data_center_payload
from bdk_bitbucket.webhooks import event_names
from bdk_scm.commands.replay import DEFAULT_COMMENT, Replay, Webhook
from bdk_scm.model import User
from bdk_scm.signing import hub_signature

_CLOUD_FORMS = {theirs: cloud for cloud, theirs in DATA_CENTER_FORMS.items()}


class ReplayBitbucket(OnBitbucket, Replay):
    """Post webhooks made from a pull request, or a saved payload, to a running server.

    It only reads from Bitbucket, but the agent that gets them acts as it would on real ones.
    """

    supported = [*DATA_CENTER_FORMS, *_CLOUD_FORMS]
    shaping = {"comment": ["pullrequest:comment_created", "pr:comment:added"]}

    def headers(self, event: str, body: bytes, secret: str | None) -> dict[str, str]:
        delivery = "X-Request-Id" if event.startswith("pr:") or event in _CLOUD_FORMS else "X-Request-UUID"
        headers = {"X-Event-Key": event, delivery: str(uuid4())}
        return headers | {"X-Hub-Signature": hub_signature(body, secret)} if secret else headers

    def recognize(self, payload: Any, file_name: str) -> str | None:
        """Cloud's payloads do not say, so the file's name must, as those of --out do."""
        if isinstance(key := payload.get("eventKey"), str):
            return key
        known = (name for names in event_names(on_cloud=True).values() for name in names)
        return next((name for name in known if file_name.lower().startswith(f"{name.replace(':', '.')}.")), None)

    async def synthesize(self, source: str, events: Sequence[str]) -> list[Webhook]:
        async with aclosing(from_environment()) as bitbucket:
            pr = await bitbucket.pull_request(*locate(source, bitbucket.site))
            comments = bitbucket.authenticated and set(events) & set(self.shaping["comment"])
            commenter = await bitbucket.me() if comments else User(pr.author, pr.author_id)
        forms, make = (
            (_CLOUD_FORMS, cloud_payload) if bitbucket.site.cloud else (DATA_CENTER_FORMS, data_center_payload)
        )
        names = dict.fromkeys(forms.get(event, event) for event in events)
        return [Webhook(name, make(name, pr, commenter, self.option("comment") or DEFAULT_COMMENT)) for name in names]
