"""Reads Bitbucket Cloud's JSON into the shared model."""

from collections.abc import Iterator
from typing import Any

from bdk_scm.events import CheckState
from bdk_scm.model import User

_CHECK_STATES: dict[str, CheckState] = {"SUCCESSFUL": "success", "FAILED": "failure", "STOPPED": "cancelled"}
_STATES = {"MERGED": "merged", "DECLINED": "closed", "SUPERSEDED": "closed"}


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


def subject_of(payload: Any) -> tuple[str, Any]:
    """A webhook's repository, and its pull request if it has one."""
    return (payload.get("repository") or {}).get("full_name", ""), payload.get("pullrequest")


def pull_event_fields(payload: Any, action: str) -> dict[str, Any]:
    return pull_fields(payload["pullrequest"]) | {"action": action, "maybe_edit": action == "updated"}


def comment_event_fields(payload: Any) -> dict[str, Any]:
    return comment_fields(payload["comment"])


def pushes(payload: Any) -> Iterator[dict[str, Any]]:
    for change in payload["push"]["changes"]:
        old, new = change.get("old") or {}, change.get("new") or {}
        yield {
            "ref": f"refs/{'tags' if (new or old)['type'].endswith('tag') else 'heads'}/{(new or old)['name']}",
            "before": _hash(old.get("target")),
            "after": _hash(new.get("target")),
            "url": page_of(change),
            "raw": payload | {"push": payload["push"] | {"changes": [change]}},
        }


def check_fields(status: Any) -> dict[str, Any]:
    return {
        "title": status.get("name") or status["key"],
        "state": _CHECK_STATES.get(status["state"], "pending"),
        "head_sha": _hash(status.get("commit")) or status["links"]["commit"]["href"].rpartition("/")[2],
        "branch": status.get("refname"),
        "url": status.get("url") or "",
    }


def _hash(commit: Any) -> str:
    return (commit or {}).get("hash") or ""
