"""Reads Bitbucket Data Center's JSON into the shared model."""

from collections.abc import Mapping, Sequence
from typing import Any

from bdk_scm import events
from bdk_scm.events import Event, Topic, commit_or_empty
from bdk_scm.model import Thread, User

_PULL_ACTIONS: dict[str, Any] = {
    "pr:opened": "opened",
    "pr:from_ref_updated": "updated",
    "pr:modified": "edited",
    "pr:merged": "merged",
    "pr:declined": "closed",
    "pr:deleted": "closed",
}
_COMMENT_ACTIONS: dict[str, Any] = {
    "pr:comment:added": "created",
    "pr:comment:edited": "edited",
    "pr:comment:deleted": "deleted",
}
_REVIEWS: dict[str, Any] = {
    "pr:reviewer:approved": "approved",
    "pr:reviewer:unapproved": "dismissed",
    "pr:reviewer:needs_work": "changes_requested",
}
_STATES = {"MERGED": "merged", "DECLINED": "closed"}

EVENT_NAMES: Mapping[Topic, Sequence[str]] = {
    "pull_request": [*_PULL_ACTIONS],
    "comment": [*_COMMENT_ACTIONS],
    "review": [*_REVIEWS],
    "push": ["repo:refs_changed"],
}


def user_of(data: Any) -> User:
    data = data or {}
    return User(data.get("name") or "", str(data.get("id") or ""), bot=data.get("type") == "SERVICE")


def repo_of(data: Any) -> str:
    return f"{data['project']['key']}/{data['slug']}" if data else ""


def page_of(data: Any) -> str:
    return next((link["href"] for link in (data.get("links") or {}).get("self") or () if link), "")


def pull_fields(data: Any) -> dict[str, Any]:
    """For a `PullRequest`, but for `repo` and `raw`."""
    source, target, author = data["fromRef"], data["toRef"], user_of((data.get("author") or {}).get("user"))
    return {
        "number": int(data["id"]),
        "title": data.get("title") or "",
        "body": data.get("description") or "",
        "url": page_of(data),
        "state": _STATES.get(data.get("state"), "open"),
        "draft": bool(data.get("draft")),
        "author": author.login,
        "author_id": author.id,
        "head_sha": source["latestCommit"],
        "head_ref": source["displayId"],
        "head_repo": repo_of(source.get("repository")),
        "base_sha": target.get("latestCommit") or "",
        "base_ref": target["displayId"],
        "merge_sha": ((data.get("properties") or {}).get("mergeCommit") or {}).get("id", ""),
    }


def comment_fields(data: Any, anchor: Any = None) -> dict[str, Any]:
    anchor = anchor or data.get("anchor") or {}
    path = anchor.get("path")
    path = "/".join(path["components"]) if isinstance(path, dict) else path
    return {"id": str(data["id"]), "body": data.get("text") or "", "path": path, "line": anchor.get("line")}


def events_of(name: str, payload: Any) -> list[Event]:
    pull = payload.get("pullRequest")
    repo = repo_of(pull["toRef"]["repository"] if pull else payload.get("repository"))
    common: dict[str, Any] = {"name": name, "repo": repo, "sender": user_of(payload.get("actor")), "raw": payload}
    if action := _PULL_ACTIONS.get(name):
        fields = pull_fields(pull)
        if action == "closed":  # A deleted one is still called open.
            fields["state"] = "closed"
        fields["action"] = "ready" if payload.get("previousDraft") and not fields["draft"] else action
        before = commit_or_empty(payload.get("previousFromHash"))
        return [events.PullRequestEvent(**common, **fields, previous_sha=before)]
    if action := _COMMENT_ACTIONS.get(name):
        fields = comment_fields(payload["comment"])
        fields["reply_to"] = fields["id"] if payload["comment"]["id"] else None  # A replayed one has the id 0.
        fields["url"] = page_of(pull) and f"{page_of(pull)}?commentId={fields['id']}"
        return [events.CommentEvent(**common, **fields, action=action, number=int(pull["id"]))]
    if state := _REVIEWS.get(name.replace("changes_requested", "needs_work")):
        return [events.ReviewEvent(**common, state=state, number=int(pull["id"]), url=page_of(pull))]
    if name == "repo:refs_changed":
        return [_push(change, common) for change in payload["changes"]]
    about = Thread(repo, int(pull["id"])) if pull else None
    return [events.OtherEvent(**common, action=name.rpartition(":")[2], about=about)]


def _push(change: Any, common: dict[str, Any]) -> Event:
    before, after = commit_or_empty(change["fromHash"]), commit_or_empty(change["toHash"])
    return events.PushEvent(**common, ref=change.get("refId") or change["ref"]["id"], before=before, after=after)
