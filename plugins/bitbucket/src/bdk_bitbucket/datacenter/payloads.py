"""Reads Bitbucket Data Center's JSON into the shared model."""

from collections.abc import Iterator
from typing import Any

from bdk_scm.events import commit_or_empty
from bdk_scm.model import User

_STATES = {"MERGED": "merged", "DECLINED": "closed"}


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


def subject_of(payload: Any) -> tuple[str, Any]:
    """A webhook's repository, and its pull request if it has one."""
    pull = payload.get("pullRequest")
    return repo_of(pull["toRef"]["repository"] if pull else payload.get("repository")), pull


def pull_event_fields(payload: Any, action: str) -> dict[str, Any]:
    fields = pull_fields(payload["pullRequest"])
    return fields | {
        "action": "ready" if payload.get("previousDraft") and not fields["draft"] else action,
        "state": "closed" if action == "closed" else fields["state"],  # A deleted one is still called open.
        "previous_sha": commit_or_empty(payload.get("previousFromHash")),
    }


def comment_event_fields(payload: Any) -> dict[str, Any]:
    fields, page = comment_fields(payload["comment"]), page_of(payload["pullRequest"])
    return fields | {"url": page and f"{page}?commentId={fields['id']}"}


def pushes(payload: Any) -> Iterator[dict[str, Any]]:
    for change in payload["changes"]:
        yield {
            "ref": change.get("refId") or change["ref"]["id"],
            "before": commit_or_empty(change["fromHash"]),
            "after": commit_or_empty(change["toHash"]),
            "raw": payload | {"changes": [change]},
        }
