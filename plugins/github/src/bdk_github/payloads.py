"""Reads GitHub's JSON into the shared model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bdk_scm import events
from bdk_scm.events import CheckState, Event, PullAction, Topic, commit_or_empty
from bdk_scm.model import Thread, User

EVENT_NAMES: Mapping[Topic, Sequence[str]] = {
    "pull_request": ["pull_request"],
    "comment": ["issue_comment", "pull_request_review_comment"],
    "review": ["pull_request_review"],
    "push": ["push"],
    "check": ["check_run", "check_suite", "workflow_run", "status"],
    "issue": ["issues"],
}

_PULL_ACTIONS: dict[str, PullAction] = {
    "opened": "opened",
    "synchronize": "updated",
    "edited": "edited",
    "ready_for_review": "ready",
    "reopened": "reopened",
    "closed": "closed",
}
_CHECK_STATES: dict[str | None, CheckState] = {
    None: "pending",
    "pending": "pending",
    "waiting": "pending",
    "success": "success",
    "neutral": "skipped",
    "skipped": "skipped",
    "cancelled": "cancelled",
    "stale": "cancelled",
}


def user_of(data: Any, *, writer: bool = False) -> User:
    """A deleted account is null. An App's user id is not known from its key, so users are told apart by login."""
    login = (data or {}).get("login") or ""
    return User(login, bot=(data or {}).get("type") == "Bot" or login.endswith("[bot]"), writer=writer)


def pull_fields(data: Any) -> dict[str, Any]:
    """For a `PullRequest`, but for `repo` and `raw`."""
    merged = bool(data.get("merged") or data.get("merged_at"))
    return {
        "number": int(data["number"]),
        "title": data.get("title") or "",
        "body": data.get("body") or "",
        "url": data.get("html_url") or "",
        "state": "merged" if merged else data.get("state", "open"),
        "draft": bool(data.get("draft")),
        "author": user_of(data.get("user")).login,
        "head_sha": data["head"]["sha"],
        "head_ref": data["head"].get("ref") or "",
        "head_repo": (data["head"].get("repo") or {}).get("full_name", ""),
        "base_sha": data.get("base", {}).get("sha") or "",
        "base_ref": data.get("base", {}).get("ref") or "",
        # Until the merge, this is the hash of a trial merge.
        "merge_sha": (merged and data.get("merge_commit_sha")) or "",
        "labels": [label["name"] for label in data.get("labels") or ()],
    }


def event_of(name: str, payload: Any) -> Event:
    repo = (payload.get("repository") or {}).get("full_name", "")
    # Only an owner is sure to have write access: a MEMBER or COLLABORATOR may have just read.
    owns = user_of(payload.get("sender")).login == repo.partition("/")[0] != ""
    common = {"name": name, "repo": repo, "sender": user_of(payload.get("sender"), writer=owns), "raw": payload}
    typed = _READERS[name](payload, common) if name in _READERS else None
    return typed or events.OtherEvent(**common, action=payload.get("action") or "", about=_thread(repo, payload))


def _thread(repo: str, payload: Any) -> Thread | None:
    if pull := payload.get("pull_request"):
        return Thread(repo, int(pull["number"]))
    if issue := payload.get("issue"):
        return Thread(repo, int(issue["number"]), "pull" if "pull_request" in issue else "issue")
    return None


def _pull_request(payload: Any, common: dict[str, Any]) -> Event | None:
    if (action := _PULL_ACTIONS.get(payload["action"])) is None:
        return None
    fields = pull_fields(payload["pull_request"])
    action = "merged" if action == "closed" and fields["state"] == "merged" else action
    return events.PullRequestEvent(**common, **fields, action=action, previous_sha=payload.get("before") or "")


def _comment(payload: Any, common: dict[str, Any]) -> Event | None:
    comment, thread = payload["comment"], _thread(common["repo"], payload)
    if thread is None or payload["action"] not in ("created", "edited", "deleted"):
        return None
    return events.CommentEvent(
        **common,
        action=payload["action"],
        number=thread.number,
        on_pull_request=thread.kind == "pull",
        id=str(comment["id"]),
        body=comment.get("body") or "",
        url=comment.get("html_url") or "",
        path=comment.get("path"),
        line=comment.get("line"),
        # A reply must name the first comment of its thread.
        reply_to=str(comment.get("in_reply_to_id") or comment["id"]) if comment.get("path") else None,
    )


def _review(payload: Any, common: dict[str, Any]) -> Event | None:
    review = payload["review"]
    state: Any = "dismissed" if payload["action"] == "dismissed" else review["state"].lower()
    if payload["action"] == "edited" or state not in ("approved", "changes_requested", "commented", "dismissed"):
        return None
    number, body, url = int(payload["pull_request"]["number"]), review.get("body") or "", review.get("html_url") or ""
    return events.ReviewEvent(**common, state=state, number=number, body=body, url=url)


def _push(payload: Any, common: dict[str, Any]) -> Event:
    before, after = commit_or_empty(payload.get("before")), commit_or_empty(payload["after"])
    if after and payload["ref"].startswith("refs/tags/"):
        # For an annotated tag, `after` is the tag's own object.
        after = (payload.get("head_commit") or {}).get("id") or after
    return events.PushEvent(**common, ref=payload["ref"], before=before, after=after, url=payload.get("compare") or "")


def _check(payload: Any, common: dict[str, Any]) -> Event | None:
    if payload.get("action") in ("rerequested", "requested_action"):
        return None  # These carry the conclusion of the run before.
    check, ours = payload[common["name"]], payload["repository"].get("id")
    # The list also has other repositories' pull requests that come from this branch.
    pulls = [pull for pull in check.get("pull_requests") or () if pull and pull["base"]["repo"]["id"] == ours]
    forked = (check.get("head_repository") or {}).get("id", ours) != ours
    return events.CheckEvent(
        **common,
        title=check.get("name") or (check.get("app") or {}).get("name") or "",
        state=_CHECK_STATES.get(check.get("conclusion"), "failure"),
        head_sha=check["head_sha"],
        branch=None if forked else check.get("check_suite", check).get("head_branch"),
        number=int(pulls[0]["number"]) if pulls else None,
        url=check.get("html_url") or "",
    )


def _status(payload: Any, common: dict[str, Any]) -> Event:
    tips = [branch["name"] for branch in payload.get("branches") or () if branch["commit"]["sha"] == payload["sha"]]
    return events.CheckEvent(
        **common,
        title=payload["context"],
        state=_CHECK_STATES.get(payload["state"], "failure"),
        head_sha=payload["sha"],
        branch=tips[0] if tips else None,
        url=payload.get("target_url") or "",
    )


def _issue(payload: Any, common: dict[str, Any]) -> Event | None:
    if payload["action"] not in ("opened", "edited", "reopened", "closed"):
        return None
    issue = payload["issue"]
    return events.IssueEvent(
        **common,
        action=payload["action"],
        number=int(issue["number"]),
        title=issue.get("title") or "",
        body=issue.get("body") or "",
        url=issue.get("html_url") or "",
        author=user_of(issue.get("user")).login,
    )


_READERS: dict[str, Callable[[Any, dict[str, Any]], Event | None]] = {
    "pull_request": _pull_request,
    "issue_comment": _comment,
    "pull_request_review_comment": _comment,
    "pull_request_review": _review,
    "push": _push,
    "check_run": _check,
    "check_suite": _check,
    "workflow_run": _check,
    "status": _status,
    "issues": _issue,
}
