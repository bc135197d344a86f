"""Makes the webhooks that GitHub would send for a pull request, from what read access shows of it."""

import secrets
from datetime import UTC, datetime
from typing import Any

from attrs import Factory, frozen

from bdk_scm.diffs import diff_lines

PULL_ACTIONS = ("opened", "synchronize", "edited", "ready_for_review", "reopened", "closed", "merged")
COMMENT_ACTIONS = ("created", "edited", "deleted")
CONCLUSIONS = ("success", "failure", "neutral", "cancelled", "skipped", "timed_out", "action_required", "stale")
_REACTIONS = ("total_count", "+1", "-1", "laugh", "confused", "heart", "hooray", "eyes", "rocket")


@frozen(kw_only=True)
class Maker:
    pull: Any
    commenter: Any
    commit: Any = None
    """The head, for `check_suite`, `workflow_run` and `status`."""
    file: Any = None
    """A changed file with a patch, for `pull_request_review_comment`."""
    comment: str
    conclusion: str
    context: str
    id: int = Factory(lambda: 2**40 + secrets.randbelow(2**40))
    """Above GitHub's own ids, so that it names nothing real."""
    now: str = Factory(lambda: datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))

    @property
    def repo(self) -> Any:
        return self.pull["base"]["repo"]

    @property
    def sha(self) -> Any:
        return self.pull["head"]["sha"]

    def make(self, event: str, action: str) -> Any:
        return {"repository": self.repo, "sender": self.pull["user"], **getattr(self, f"_{event}")(action)}

    def _pull_request(self, action: str) -> Any:
        merged, closed = action == "merged", action in ("closed", "merged")
        pull = self.pull | {
            "state": "closed" if closed else "open",
            "closed_at": (self.pull.get("closed_at") or self.now) if closed else None,
            "merged": merged,
            "merged_at": (self.pull.get("merged_at") or self.now) if merged else None,
            "draft": bool(self.pull.get("draft")) and action != "ready_for_review",
        }
        more: dict[str, Any] = {
            "synchronize": {"before": self.pull["base"]["sha"], "after": self.sha},
            "edited": {"changes": {"title": {"from": self.pull["title"]}}},
        }
        payload = {"action": "closed" if closed else action, "number": pull["number"], "pull_request": pull}
        return payload | more.get(action, {})

    def _issue_comment(self, action: str) -> Any:
        pull, url = self.pull, self.pull["issue_url"]
        shared = "id node_id number title body user labels state locked assignee assignees milestone comments html_url"
        shared += " created_at updated_at closed_at author_association active_lock_reason comments_url"
        issue = {key: pull.get(key) for key in shared.split()} | {
            "url": url,
            "repository_url": self.repo["url"],
            "labels_url": f"{url}/labels{{/name}}",
            "events_url": f"{url}/events",
            "reactions": _reactions(url),
            "pull_request": {key: pull.get(key) for key in ("url", "html_url", "diff_url", "patch_url", "merged_at")},
        }
        more = {"issue_url": url, "performed_via_github_app": None}
        return self._comment(action, "issues", "issuecomment-", more) | {"issue": issue}

    def _pull_request_review_comment(self, action: str) -> Any:
        lines = list(diff_lines(self.file["patch"]))
        position, line = next((at, line) for at, line in enumerate(lines) if line.text[:1] in ("+", "-"))
        more = {
            "pull_request_review_id": self.id,
            "pull_request_url": self.pull["url"],
            "path": self.file["filename"],
            "diff_hunk": "\n".join(each.text for each in lines[: position + 1]),
            "side": "RIGHT" if line.new else "LEFT",
            **dict.fromkeys(("position", "original_position"), position),
            **dict.fromkeys(("line", "original_line"), line.new or line.old),
            **dict.fromkeys(("commit_id", "original_commit_id"), self.sha),
            **dict.fromkeys(("start_line", "original_start_line", "start_side")),
        }
        payload = self._comment(action, "pulls", "discussion_r", more) | {"pull_request": self.pull}
        comment = payload["comment"]
        links = {"self": comment["url"], "html": comment["html_url"], "pull_request": self.pull["url"]}
        comment["_links"] = {name: {"href": href} for name, href in links.items()}
        return payload

    def _comment(self, action: str, kind: str, anchor: str, more: dict[str, Any]) -> Any:
        url, login = f"{self.repo['url']}/{kind}/comments/{self.id}", self.commenter["login"]
        comment = self._record() | {
            "url": url,
            "html_url": f"{self.pull['html_url']}#{anchor}{self.id}",
            "body": self.comment,
            "user": self.commenter,
            "author_association": "OWNER" if login == self.repo["owner"]["login"] else "COLLABORATOR",
            "reactions": _reactions(url),
        }
        changes = {"changes": {"body": {"from": self.comment}}} if action == "edited" else {}
        return {"action": action, "comment": comment | more, "sender": self.commenter, **changes}

    def _check_run(self, action: str) -> Any:
        url = f"{self.repo['url']}/check-runs/{self.id}"
        page = f"{self.repo['html_url']}/runs/{self.id}"
        output = {"title": self.context, "summary": None, "text": None, "annotations_count": 0}
        run = self._outcome() | {
            "name": self.context,
            "url": url,
            "html_url": page,
            "details_url": page,
            "external_id": "",
            "started_at": self.now,
            "completed_at": self.now,
            "output": output | {"annotations_url": f"{url}/annotations"},
            "check_suite": self._outcome(),
            "app": None,
        }
        return {"action": action, "check_run": run}

    def _check_suite(self, action: str) -> Any:
        url, page = f"{self.repo['url']}/check-suites/{self.id}", self.repo["html_url"]
        app = {"name": self.context, "owner": self.repo["owner"], "description": None, "external_url": page}
        suite = self._outcome() | {
            "url": url,
            "before": self.pull["base"]["sha"],
            "after": self.sha,
            "app": self._record() | app | {"html_url": page},
            "latest_check_runs_count": 1,
            "check_runs_url": f"{url}/check-runs",
            "head_commit": self._head_commit(),
        }
        return {"action": action, "check_suite": suite}

    def _workflow_run(self, action: str) -> Any:
        api, page, path = self.repo["url"], self.repo["html_url"], ".github/workflows/ci.yml"
        url, workflow_url = f"{api}/actions/runs/{self.id}", f"{api}/actions/workflows/{self.id}"
        named = {"name": self.context, "path": path}
        run = self._outcome() | {
            **named,
            **{f"{name}_url": f"{url}/{name}" for name in ("artifacts", "cancel", "jobs", "logs", "rerun")},
            **dict.fromkeys(("actor", "triggering_actor"), self.pull["user"]),
            **dict.fromkeys(("check_suite_id", "workflow_id"), self.id),
            **dict.fromkeys(("run_attempt", "run_number"), 1),
            "url": url,
            "html_url": f"{page}/actions/runs/{self.id}",
            "workflow_url": workflow_url,
            "check_suite_url": f"{api}/check-suites/{self.id}",
            "check_suite_node_id": f"replay{self.id}",
            "event": "pull_request",
            "head_commit": self._head_commit(),
            "repository": self.repo,
            "head_repository": self.pull["head"]["repo"] or self.repo,
            "previous_attempt_url": None,
            "run_started_at": self.now,
        }
        links = {"url": workflow_url, "html_url": f"{page}/actions", "badge_url": f"{page}/actions/badge.svg"}
        return {"action": action, "workflow_run": run, "workflow": self._record() | named | links | {"state": "active"}}

    def _status(self, action: str) -> Any:
        tip = {"name": self.pull["head"]["ref"], "commit": {"sha": self.sha, "url": self.commit["url"]}}
        return self._record() | {
            "sha": self.sha,
            "name": self.repo["full_name"],
            "context": self.context,
            "state": self.conclusion,
            "description": None,
            "target_url": None,
            "commit": {key: value for key, value in self.commit.items() if key not in ("files", "stats")},
            "branches": [] if self._forked() else [tip | {"protected": False}],
        }

    def _record(self) -> dict[str, Any]:
        return {"id": self.id, "node_id": f"replay{self.id}", "created_at": self.now, "updated_at": self.now}

    def _forked(self) -> bool:
        return bool((self.pull["head"]["repo"] or {}).get("id") != self.repo["id"])

    def _outcome(self) -> dict[str, Any]:
        """As on GitHub, a fork's checks name no pull request."""
        repo = {key: self.repo[key] for key in ("id", "url", "name")}
        ends = {
            end: {"ref": self.pull[end]["ref"], "sha": self.pull[end]["sha"], "repo": repo} for end in ("head", "base")
        }
        pull = {key: self.pull[key] for key in ("id", "number", "url")} | ends
        return self._record() | {
            "status": "completed",
            "conclusion": self.conclusion,
            "head_sha": self.sha,
            "head_branch": None if self._forked() else self.pull["head"]["ref"],
            "pull_requests": [] if self._forked() else [pull],
        }

    def _head_commit(self) -> dict[str, Any]:
        commit = self.commit["commit"]
        people = {role: {key: commit[role][key] for key in ("name", "email")} for role in ("author", "committer")}
        facts = {
            "tree_id": commit["tree"]["sha"],
            "message": commit["message"],
            "timestamp": commit["committer"]["date"],
        }
        return {"id": self.sha, **facts, **people}


def _reactions(url: str) -> dict[str, Any]:
    return {"url": f"{url}/reactions", **dict.fromkeys(_REACTIONS, 0)}
