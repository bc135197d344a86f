"""Makes webhook payloads from what Bitbucket's API says of a pull request. Both hold the same objects."""

from datetime import UTC, datetime
from typing import Any

from bdk_scm.model import PullRequest, User

DATA_CENTER_FORMS = {
    "pullrequest:created": "pr:opened",
    "pullrequest:updated": "pr:from_ref_updated",
    "pullrequest:comment_created": "pr:comment:added",
    "repo:push": "repo:refs_changed",
}


def cloud_payload(event: str, pr: PullRequest, commenter: User, comment: str) -> dict[str, Any]:
    payload = {"actor": pr.raw["author"], "repository": pr.raw["destination"]["repository"]}
    if event == "repo:push":
        ends = {"old": pr.base_sha, "new": pr.head_sha}
        change = {end: {"type": "branch", "name": pr.head_ref, "target": {"hash": sha}} for end, sha in ends.items()}
        return payload | {"push": {"changes": [change | dict.fromkeys(["created", "closed", "forced"], False)]}}
    if event == "pullrequest:comment_created":
        actor = {"type": "user", "uuid": commenter.id, "nickname": commenter.login, "display_name": commenter.login}
        content = {"raw": comment, "markup": "markdown"}
        payload |= {"actor": actor, "comment": {"id": 0, "content": content, "user": actor}}
    return payload | {"pullrequest": pr.raw}


def data_center_payload(event: str, pr: PullRequest, commenter: User, comment: str) -> dict[str, Any]:
    date = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S%z")
    payload = {"eventKey": event, "date": date, "actor": pr.raw["author"]["user"]}
    if event == "repo:refs_changed":
        ref = {"id": pr.raw["fromRef"]["id"], "displayId": pr.head_ref, "type": "BRANCH"}
        change = {"ref": ref, "refId": ref["id"], "fromHash": pr.base_sha, "toHash": pr.head_sha, "type": "UPDATE"}
        return payload | {"repository": pr.raw["toRef"]["repository"], "changes": [change]}
    if event == "pr:comment:added":
        actor = {"type": "NORMAL", "id": int(commenter.id or 0), "name": commenter.login}
        payload |= {"actor": actor, "comment": {"id": 0, "version": 0, "text": comment, "author": actor}}
    if event == "pr:from_ref_updated":
        payload["previousFromHash"] = pr.base_sha
    return payload | {"pullRequest": pr.raw}
