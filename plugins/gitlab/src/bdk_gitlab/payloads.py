"""Reads GitLab's JSON into the shared model."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from bdk_scm import events
from bdk_scm.events import CheckState, Event, PullAction, Topic, commit_or_empty
from bdk_scm.model import Thread, User

EVENT_NAMES: Mapping[Topic, Sequence[str]] = {
    "pull_request": ["merge_request"],
    "comment": ["note"],
    "review": ["merge_request"],
    "push": ["push", "tag_push"],
    "check": ["pipeline", "build"],
    "issue": ["issue"],
}

_BOT = re.compile(r"(project|group)_\d+_bot(\d*|_\w+)|service_account_\w+|(support|alert|gitlab-\w+)-bot|GitLabDuo")
_DRAFT = re.compile(r"\s*(draft:|\[draft]|\(draft\))", re.IGNORECASE)
_ACTIONS: dict[str, Any] = {"open": "opened", "reopen": "reopened", "close": "closed", "merge": "merged"}
_REVIEWS: dict[str, Any] = {
    **dict.fromkeys(["approved", "approval"], "approved"),
    **dict.fromkeys(["unapproved", "unapproval"], "dismissed"),
}
_CHECK_STATES: dict[str, CheckState] = {
    "success": "success",
    "failed": "failure",
    "canceled": "cancelled",
    "skipped": "skipped",
}


def user_of(data: Any) -> User:
    """Webhooks do not mark bots, but GitLab gives the accounts of access tokens telling names."""
    login = (data or {}).get("username") or ""
    return User(login, str((data or {}).get("id") or ""), bot=bool(_BOT.fullmatch(login)))


def pull_fields(data: Any) -> dict[str, Any]:
    """The part of a `PullRequest` that webhooks and the API spell alike."""
    merged = data.get("state") == "merged"
    return {
        "number": int(data["iid"]),
        "title": data.get("title") or "",
        "body": data.get("description") or "",
        "state": data["state"] if data.get("state") in ("closed", "merged") else "open",
        "draft": bool(data.get("draft") or data.get("work_in_progress")),
        "head_ref": data.get("source_branch") or "",
        "base_ref": data.get("target_branch") or "",
        "merge_sha": (merged and (data.get("merge_commit_sha") or data.get("squash_commit_sha"))) or "",
    }


def place_of(note: Any) -> dict[str, Any]:
    position = note.get("position") or {}
    return {"path": position.get("new_path"), "line": position.get("new_line") or position.get("old_line")}


def project_url(payload: Any) -> str:
    return (payload.get("project") or {}).get("web_url") or (payload.get("repository") or {}).get("homepage") or ""


def event_of(name: str, payload: Any) -> Event:
    # An older job's payload has no project, and a push has no user.
    repo = (payload.get("project") or {}).get("path_with_namespace") or urlsplit(project_url(payload)).path.strip("/")
    sender = user_of(payload.get("user") or {"username": payload.get("user_username"), "id": payload.get("user_id")})
    common = {"name": name, "repo": repo, "sender": sender, "raw": payload}
    typed = _READERS[name](payload, common) if name in _READERS else None
    own = payload.get("object_attributes") or {}
    # With no thread, an internal note cannot be answered in public.
    about = None if name == "note" else _thread(repo, {**payload, name: own})
    return typed or events.OtherEvent(**common, action=own.get("action") or "", about=about)


def _thread(repo: str, payload: Any) -> Thread | None:
    if request := payload.get("merge_request"):
        return Thread(repo, int(request["iid"]))
    return Thread(repo, int(payload["issue"]["iid"]), "issue") if payload.get("issue") else None


def _author(data: Any, sender: User) -> str:
    return sender.login if str(data.get("author_id")) == sender.id else ""


def _update(data: Any, changes: Any) -> PullAction | None:
    if data.get("oldrev"):
        return "updated"
    if "draft" in changes:
        was_draft = changes["draft"].get("previous")
    else:
        was_draft = _DRAFT.match(changes.get("title", {}).get("previous") or "")
    if was_draft and not pull_fields(data)["draft"]:
        return "ready"
    return "edited" if changes.keys() & {"title", "description", "target_branch"} else None


def _merge_request(payload: Any, common: dict[str, Any]) -> Event | None:
    data = payload["object_attributes"]
    said, url = data.get("action"), data.get("url") or ""
    if said in _REVIEWS:
        return events.ReviewEvent(**common, state=_REVIEWS[said], number=int(data["iid"]), url=url)
    action = _update(data, payload.get("changes") or {}) if said == "update" else _ACTIONS.get(said)
    if action is None:
        return None
    return events.PullRequestEvent(
        **common,
        **pull_fields(data),
        action=action,
        url=url,
        author=_author(data, common["sender"]),
        author_id=str(data.get("author_id") or ""),
        head_sha=(data.get("last_commit") or {}).get("id") or "",
        head_repo=(data.get("source") or {}).get("path_with_namespace") or "",
        previous_sha=data.get("oldrev") or "",
        labels=[label["title"] for label in payload.get("labels") or ()],
    )


def _note(payload: Any, common: dict[str, Any]) -> Event | None:
    note, thread = payload["object_attributes"], _thread(common["repo"], payload)
    if thread is None or note.get("system") or note.get("internal") or note.get("confidential"):
        return None
    return events.CommentEvent(
        **common,
        **place_of(note),
        action="edited" if note.get("action") == "update" else "created",
        number=thread.number,
        on_pull_request=thread.kind == "pull",
        id=str(note["id"]),
        body=note.get("note") or "",
        url=note.get("url") or "",
        reply_to=note.get("discussion_id") if note.get("type") else None,
    )


def _push(payload: Any, common: dict[str, Any]) -> Event:
    before, after = commit_or_empty(payload.get("before")), commit_or_empty(payload["after"])
    # For an annotated tag, `after` is the tag's own object.
    after = after and (payload.get("checkout_sha") or after)
    url = f"{project_url(payload)}/-/commit/{after}" if after else ""
    return events.PushEvent(**common, ref=payload["ref"], before=before, after=after, url=url)


def _pipeline(payload: Any, common: dict[str, Any]) -> Event:
    data, thread = payload["object_attributes"], _thread(common["repo"], payload)
    return events.CheckEvent(
        **common,
        title=data.get("name") or "pipeline",
        state=_CHECK_STATES.get(data["status"], "pending"),
        head_sha=data["sha"],
        branch=_branch(data, payload.get("merge_request") or {}),
        number=thread.number if thread else None,
        url=data.get("url") or f"{project_url(payload)}/-/pipelines/{data['id']}",
    )


def _job(payload: Any, common: dict[str, Any]) -> Event:
    return events.CheckEvent(
        **common,
        title=payload["build_name"],
        state=_CHECK_STATES.get(payload["build_status"], "pending"),
        head_sha=payload["sha"],
        branch=_branch(payload, {}),
        url=f"{project_url(payload)}/-/jobs/{payload['build_id']}",
    )


def _branch(run: Any, request: Any) -> str | None:
    """A fork's `main` is not this project's."""
    forked = request.get("source_project_id") != request.get("target_project_id")
    return None if forked or run.get("tag") or run["ref"].startswith("refs/") else run["ref"]


def _issue(payload: Any, common: dict[str, Any]) -> Event | None:
    data = payload["object_attributes"]
    edited = data.get("action") == "update" and (payload.get("changes") or {}).keys() & {"title", "description"}
    if (action := "edited" if edited else _ACTIONS.get(data.get("action"))) is None:
        return None
    return events.IssueEvent(
        **common,
        action=action,
        number=int(data["iid"]),
        title=data.get("title") or "",
        body=data.get("description") or "",
        url=data.get("url") or "",
        author=_author(data, common["sender"]),
    )


_READERS: dict[str, Callable[[Any, dict[str, Any]], Event | None]] = {
    "merge_request": _merge_request,
    "note": _note,
    "push": _push,
    "tag_push": _push,
    "pipeline": _pipeline,
    "build": _job,
    "issue": _issue,
}
