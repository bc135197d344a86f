"""Reads a webhook of either edition. What they spell differently is in each one's `payloads`."""

from collections.abc import Sequence
from typing import Any

from bdk_bitbucket.cloud import payloads as cloud
from bdk_bitbucket.datacenter import payloads as datacenter
from bdk_scm import events
from bdk_scm.events import Event, Topic
from bdk_scm.model import Thread

# A topic, its action or state, and the event's name on Cloud and on Data Center.
_EVENTS: list[tuple[Topic, Any, str | None, str | None]] = [
    ("pull_request", "opened", "pullrequest:created", "pr:opened"),
    ("pull_request", "updated", "pullrequest:updated", "pr:from_ref_updated"),
    ("pull_request", "edited", None, "pr:modified"),
    ("pull_request", "merged", "pullrequest:fulfilled", "pr:merged"),
    ("pull_request", "closed", "pullrequest:rejected", "pr:declined"),
    ("pull_request", "closed", None, "pr:deleted"),
    ("comment", "created", "pullrequest:comment_created", "pr:comment:added"),
    ("comment", "edited", "pullrequest:comment_updated", "pr:comment:edited"),
    ("comment", "deleted", "pullrequest:comment_deleted", "pr:comment:deleted"),
    ("review", "approved", "pullrequest:approved", "pr:reviewer:approved"),
    ("review", "dismissed", "pullrequest:unapproved", "pr:reviewer:unapproved"),
    ("review", "changes_requested", "pullrequest:changes_request_created", "pr:reviewer:needs_work"),
    ("review", "dismissed", "pullrequest:changes_request_removed", None),
    ("push", None, "repo:push", "repo:refs_changed"),
    ("check", None, "repo:commit_status_created", None),
    ("check", None, "repo:commit_status_updated", None),
]
_MEANINGS = {name: (topic, word) for topic, word, *names in _EVENTS for name in names if name}
_MEANINGS["pr:reviewer:changes_requested"] = _MEANINGS["pr:reviewer:needs_work"]


def event_names(*, on_cloud: bool) -> dict[Topic, Sequence[str]]:
    named = [(row[0], name) for row in _EVENTS if (name := row[2] if on_cloud else row[3])]
    return {topic: [name for of, name in named if of == topic] for topic, _ in named}


def events_of(name: str, payload: Any) -> list[Event]:
    """Only Data Center's payloads name their event."""
    edition, name = (datacenter, payload["eventKey"]) if "eventKey" in payload else (cloud, name)
    repo, pull = edition.subject_of(payload)
    sender = edition.user_of(payload.get("actor"))
    common: dict[str, Any] = {"name": name, "repo": repo, "sender": sender, "raw": payload}
    match _MEANINGS.get(name):
        case "pull_request", action:
            return [events.PullRequestEvent(**common, **edition.pull_event_fields(payload, action))]
        case "comment", action:
            fields = edition.comment_event_fields(payload)
            fields["reply_to"] = fields["id"] if payload["comment"]["id"] else None  # A replayed one has the id 0.
            return [events.CommentEvent(**common, **fields, action=action, number=int(pull["id"]))]
        case "review", state:
            return [events.ReviewEvent(**common, state=state, number=int(pull["id"]), url=edition.page_of(pull))]
        case "push", _:
            return [events.PushEvent(**common | fields) for fields in edition.pushes(payload)]
        case "check", _:
            return [events.CheckEvent(**common, **cloud.check_fields(payload["commit_status"]))]
    about = Thread(repo, int(pull["id"])) if pull else None
    return [events.OtherEvent(**common, action=name.rpartition(":")[2], about=about)]
