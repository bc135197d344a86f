"""Reads Bitbucket Cloud's JSON into the shared model."""

from collections.abc import Mapping, Sequence
from typing import Any

from bdk_scm import events
from bdk_scm.events import CheckState, Event, Topic
from bdk_scm.model import Thread, User

_PULL_ACTIONS: dict[str, Any] = {
    "pullrequest:created": "opened",
    "pullrequest:updated": "updated",
    "pullrequest:fulfilled": "merged",
    "pullrequest:rejected": "closed",
}
_COMMENT_ACTIONS: dict[str, Any] = {
    "pullrequest:comment_created": "created",
    "pullrequest:comment_updated": "edited",
    "pullrequest:comment_deleted": "deleted",
}
_REVIEWS: dict[str, Any] = {
    "pullrequest:approved": "approved",
    "pullrequest:unapproved": "dismissed",
    "pullrequest:changes_request_created": "changes_requested",
    "pullrequest:changes_request_removed": "dismissed",
}
_CHECK_STATES: dict[str, CheckState] = {"SUCCESSFUL": "success", "FAILED": "failure", "STOPPED": "cancelled"}
_STATES = {"MERGED": "merged", "DECLINED": "closed", "SUPERSEDED": "closed"}

EVENT_NAMES: Mapping[Topic, Sequence[str]] = {
    "pull_request": [*_PULL_ACTIONS],
    "comment": [*_COMMENT_ACTIONS],
    "review": [*_REVIEWS],
    "push": ["repo:push"],
    "check": ["repo:commit_status_created", "repo:commit_status_updated"],
}


def user_of(data: Any) -> User:
    data = data or {}
    bot = data.get("type") == "app_user"
    return User(data.get("nickname") or data.get("display_name") or "", data.get("uuid") or "", bot, unique=bot)


def page_of(data: Any) -> str:
    return ((data.get("links") or {}).get("html") or {}).get("href") or ""


def pull_fields(data: Any) -> dict[str, Any]:
    """For a `PullRequest`, but for `repo` and `raw`."""
    source, target, author = data["source"], data["destination"], user_of(data.get("author"))
    return {
        "number": int(data["id"]),
        "title": data.get("title") or "",
        "body": data.get("description") or "",
        "url": page_of(data),
        "state": _STATES.get(data.get("state"), "open"),
        "draft": bool(data.get("draft")),
        "author": author.login,
        "author_id": author.id,
        "head_sha": _hash(source.get("commit")),
        "head_ref": source["branch"]["name"],
        "head_repo": (source.get("repository") or {}).get("full_name", ""),
        "base_sha": _hash(target.get("commit")),
        "base_ref": target["branch"]["name"],
        "merge_sha": _hash(data.get("merge_commit")) if data.get("state") == "MERGED" else "",
    }


def comment_fields(data: Any) -> dict[str, Any]:
    inline = data.get("inline") or {}
    place = {"path": inline.get("path"), "line": inline.get("to") or inline.get("from")}
    return {"id": str(data["id"]), "body": data["content"].get("raw") or "", "url": page_of(data), **place}


def events_of(name: str, payload: Any) -> list[Event]:
    repo, pull = (payload.get("repository") or {}).get("full_name", ""), payload.get("pullrequest")
    common: dict[str, Any] = {"name": name, "repo": repo, "sender": user_of(payload.get("actor")), "raw": payload}
    if action := _PULL_ACTIONS.get(name):
        return [events.PullRequestEvent(**common, **pull_fields(pull), action=action, maybe_edit=action == "updated")]
    if action := _COMMENT_ACTIONS.get(name):
        fields = comment_fields(payload["comment"])
        fields["reply_to"] = fields["id"] if payload["comment"]["id"] else None  # A replayed one has the id 0.
        return [events.CommentEvent(**common, **fields, action=action, number=int(pull["id"]))]
    if state := _REVIEWS.get(name):
        return [events.ReviewEvent(**common, state=state, number=int(pull["id"]), url=page_of(pull))]
    if name == "repo:push":
        return [_push(change, common) for change in payload["push"]["changes"]]
    if name in EVENT_NAMES["check"]:
        return [_check(payload["commit_status"], common)]
    about = Thread(repo, int(pull["id"])) if pull else None
    return [events.OtherEvent(**common, action=name.partition(":")[2], about=about)]


def _hash(commit: Any) -> str:
    return (commit or {}).get("hash") or ""


def _push(change: Any, common: dict[str, Any]) -> Event:
    old, new = change.get("old") or {}, change.get("new") or {}
    ref = f"refs/{'tags' if (new or old)['type'].endswith('tag') else 'heads'}/{(new or old)['name']}"
    before, after = _hash(old.get("target")), _hash(new.get("target"))
    return events.PushEvent(**common, ref=ref, before=before, after=after, url=page_of(change))


def _check(status: Any, common: dict[str, Any]) -> Event:
    return events.CheckEvent(
        **common,
        title=status.get("name") or status["key"],
        state=_CHECK_STATES.get(status["state"], "pending"),
        head_sha=_hash(status.get("commit")) or status["links"]["commit"]["href"].rpartition("/")[2],
        branch=status.get("refname"),
        url=status.get("url") or "",
    )
