"""Makes GitLab's webhook payloads from what its API says of a merge request."""

from typing import Any

from attrs import frozen

from bdk_scm.model import PullRequest

ACTIONS = ("open", "update", "edit", "ready", "reopen", "close", "merge", "approved", "unapproved")
STATUSES = ("success", "failed", "canceled", "skipped", "running", "pending")

_STATES = {"close": "closed", "merge": "merged"}
_COPIED = """id iid title description state draft work_in_progress source_branch target_branch source_project_id
target_project_id merge_status detailed_merge_status merge_commit_sha created_at updated_at"""


@frozen
class Maker:
    pull: PullRequest
    project: Any

    def merge_request(self, action: str) -> dict[str, Any]:
        """`update`, `edit` and `ready` are all an update to GitLab, which differ in what has changed."""
        data, title = self._request() | {"action": action, "state": _STATES.get(action, "opened")}, self.pull.title
        changes: dict[str, Any] = {}
        if action == "update":
            data["oldrev"] = self.pull.base_sha
        elif action == "edit":
            data["action"], changes["description"] = "update", {"previous": "", "current": self.pull.body}
        elif action == "ready":
            data |= {"action": "update", "draft": False, "work_in_progress": False}
            data["title"], changes["draft"] = title.removeprefix("Draft: "), {"previous": True, "current": False}
        labels = [{"title": label} for label in self.pull.labels]
        return self._payload("merge_request", object_attributes=data, changes=changes, labels=labels)

    def note(self, text: str, commenter: Any) -> dict[str, Any]:
        note = {"id": 1, "note": text, "action": "create", "author_id": commenter["id"], "system": False, "type": None}
        note |= {"noteable_type": "MergeRequest", "noteable_id": self.pull.raw["id"], "url": self.pull.url}
        return self._payload("note", object_attributes=note, merge_request=self._request(), user=_user(commenter))

    def pipeline(self, status: str) -> dict[str, Any]:
        run = {"id": (self.pull.raw.get("head_pipeline") or {}).get("id", 1), "status": status, "tag": False}
        run |= {"ref": self.pull.head_ref, "sha": self.pull.head_sha, "source": "merge_request_event", "stages": []}
        run["url"] = f"{self.project['web_url']}/-/pipelines/{run['id']}"
        commit = self._commit()
        return self._payload("pipeline", object_attributes=run, merge_request=self._request(), commit=commit, builds=[])

    def push(self) -> dict[str, Any]:
        pull = self.pull
        payload = self._payload("push", event_name="push", ref=f"refs/heads/{pull.head_ref}", before=pull.base_sha)
        payload |= {"after": pull.head_sha, "checkout_sha": pull.head_sha, "project_id": self.project["id"]}
        user = {f"user_{key}": value for key, value in payload.pop("user").items() if key != "avatar_url"}
        return payload | user | {"commits": [self._commit()], "total_commits_count": 1}

    def _payload(self, kind: str, **fields: Any) -> dict[str, Any]:
        return {"object_kind": kind, "user": _user(self.pull.raw["author"]), "project": self._project(), **fields}

    def _project(self) -> dict[str, Any]:
        return {
            key: self.project.get(key) for key in ("id", "name", "web_url", "path_with_namespace", "default_branch")
        }

    def _commit(self) -> dict[str, Any]:
        return {"id": self.pull.head_sha, "url": f"{self.project['web_url']}/-/commit/{self.pull.head_sha}"}

    def _request(self) -> dict[str, Any]:
        pull, target = self.pull, self._project()
        source = target if pull.head_repo == pull.repo else {"path_with_namespace": pull.head_repo}
        return {
            **{key: pull.raw.get(key) for key in _COPIED.split()},
            "author_id": pull.raw["author"]["id"],
            "url": pull.url,
            "source": source,
            "target": target,
            "last_commit": self._commit(),
        }


def _user(data: Any) -> dict[str, Any]:
    return {key: data.get(key) for key in ("id", "name", "username", "avatar_url")}
