"""A stand-in for GitHub. test_schemas.py checks what it answers against GitHub's own description."""

import base64
import json
import re
from uuid import uuid4

from tests.scm.standin import AGENT, SECRET, TOKEN, WRITERS, Hook, StandIn, hub_signature

AT = "2026-01-02T03:04:05Z"
MISSING = 404, {"message": "Not Found"}
USER_LINKS = "avatar events followers following gists html organizations received_events repos starred subscriptions"
REPO_LINKS = """archive assignees blobs branches collaborators comments commits compare contents contributors
deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels
languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams trees
clone git ssh svn"""


def signed(event, payload, secret=SECRET):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    signature = hub_signature(body, secret)
    return Hook({"X-GitHub-Event": event, "X-GitHub-Delivery": str(uuid4()), "X-Hub-Signature-256": signature}, body)


def links(url, names):
    return {"url": url} | {f"{name}_url": f"{url}/{name}" for name in names.split()}


def user(name):
    bot = name.endswith("-bot")
    facts = {"login": name + "[bot]" * bot, "type": "Bot" if bot else "User", "id": sum(name.encode()), "node_id": "U"}
    return links(f"https://github.example/{name}", USER_LINKS) | facts | {"gravatar_id": "", "site_admin": False}


class GitHubStandIn(StandIn):
    channel_import = "from bdk_github import GitHubChannel as Channel"
    max_chars = 65_536
    most_files = 3000

    @property
    def env(self):
        return {"GITHUB_API_BASE_URL": f"{self.url}/api/v3", "GITHUB_TOKEN": TOKEN, "GITHUB_WEBHOOK_SECRET": SECRET}

    def repository(self):
        return {
            **links(f"{self.url}/api/v3/repos/{self.repo}", REPO_LINKS),
            **dict.fromkeys(["description", "homepage", "language", "mirror_url", "license"]),
            **dict.fromkeys(["fork", "private", "archived", "disabled"], False),
            **{f"has_{name}": False for name in ("downloads", "issues", "projects", "wiki", "pages", "discussions")},
            **{name + end: 0 for name in ("forks", "open_issues", "watchers") for end in ("", "_count")},
            **dict.fromkeys(["created_at", "updated_at", "pushed_at"], AT),
            "id": 1,
            "node_id": "R",
            "name": "shop",
            "full_name": self.repo,
            "owner": user("acme"),
            "size": 1,
            "html_url": f"{self.url}/{self.repo}",
            "default_branch": "main",
            "stargazers_count": 0,
            "topics": [],
            "visibility": "public",
        }

    def pull_json(self, pull):
        url, merged = f"{self.url}/api/v3/repos/{self.repo}/pulls/{pull.number}", pull.state == "merged"
        related = "comments commits statuses html issue review_comments review_comment"
        ends = {"head": (pull.branch, pull.head), "base": (pull.base, self.main)}
        return {
            **links(url, f"{related} diff patch"),
            "_links": {name: {"href": url} for name in [*related.split(), "self"]},
            **{
                end: {"label": ref, "ref": ref, "sha": sha, "user": user("acme"), "repo": self.repository()}
                for end, (ref, sha) in ends.items()
            },
            **dict.fromkeys(["assignee", "milestone", "auto_merge", "active_lock_reason", "merged_by", "mergeable"]),
            **{name: [] for name in ("labels", "assignees", "requested_reviewers", "requested_teams")},
            **dict.fromkeys(["additions", "deletions", "comments", "review_comments", "commits"], 1),
            "changed_files": len(self.changed(pull)),
            "id": pull.number,
            "node_id": "P",
            "number": pull.number,
            "title": pull.title,
            "body": pull.body,
            "html_url": f"{self.url}/{self.repo}/pull/{pull.number}",
            "user": user(pull.author),
            "state": "open" if pull.state == "open" else "closed",
            "draft": pull.draft,
            "locked": False,
            "merged": merged,
            "merged_at": AT if merged else None,
            "merge_commit_sha": pull.head,
            "created_at": AT,
            "updated_at": AT,
            "closed_at": None if pull.state == "open" else AT,
            "author_association": "MEMBER",
            "mergeable_state": "unknown",
            "maintainer_can_modify": False,
        }

    def note_json(self, note):
        at = f"2026-01-02T03:{note.id // 60 % 60:02}:{note.id % 60:02}Z"
        facts = {"id": note.id, "node_id": "C", "body": note.body, "user": user(note.author)}
        facts |= links(self.url, "html issue") | {"created_at": at, "updated_at": at, "author_association": "MEMBER"}
        return facts | {"path": note.path, "line": note.line or note.old_line} if note.path else facts

    def _hook(self, event, sender, **payload):
        return signed(event, {**payload, "repository": self.repository(), "sender": user(sender)})

    def pull_hook(self, pull, action, sender):
        action = {"updated": "synchronize", "merged": "closed"}.get(action, action)
        more = {"before": pull.before, "after": pull.head} if action == "synchronize" else {}
        facts = {"action": action, "number": pull.number, "pull_request": self.pull_json(pull)}
        return self._hook("pull_request", sender, **facts, **more)

    def comment_hook(self, pull, note):
        facts = {"action": "created", "comment": self.note_json(note)}
        if note.path:
            return self._hook("pull_request_review_comment", note.author, **facts, pull_request=self.pull_json(pull))
        return self._hook("issue_comment", note.author, **facts, issue={"number": pull.number, "pull_request": {}})

    def push_hook(self, branch, before, after, sender):
        return self._hook("push", sender, ref=f"refs/heads/{branch}", before=before, after=after)

    def answer(self, call):
        if call.headers.get("authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}
        if call.path == "/api/v3/user":
            return 200, user(AGENT) | {"bio": None}
        if len((call.json or {}).get("body", "")) > self.max_chars:
            return 422, {"message": "Validation Failed", "errors": [{"message": "Body is too long"}]}
        path = call.path.removeprefix(f"/api/v3/repos/{self.repo}").replace("/pulls/", "/pulls!/")
        return self.routed(ROUTES, re.sub(r"^/issues/(?=\d)", "/issues!/", path), call) or MISSING

    def _permission(self, call, login):
        level = "write" if login.removesuffix("[bot]") in WRITERS else "read"
        return 200, {"permission": level, "role_name": level, "user": None}

    def _files(self, call, pull):
        def shown(file):
            facts = {"sha": pull.head, "filename": file.path, "status": file.status, "additions": file.additions}
            facts |= {"deletions": file.deletions, "changes": file.additions + file.deletions}
            return facts | links(self.url, "blob raw contents") | ({"patch": file.patch} if file.patch else {})

        return self.linked_page(call, self.changed(pull)[: self.most_files], shown)

    def _contents(self, call, path):
        if (content := self.content(call.query["ref"], path)) is None:
            return MISSING
        return 200, {"type": "file", "encoding": "base64", "content": base64.encodebytes(content).decode()}

    def _commit(self, call, sha):
        person, url = {"name": "W", "email": "w@example.com", "date": AT}, f"{self.url}/commits/{sha}"
        proof = {"verified": False, "reason": "unsigned", "signature": None, "payload": None, "verified_at": None}
        commit = {"author": person, "committer": person, "message": "Change", "tree": {"sha": sha, "url": url}}
        commit |= {"url": url, "comment_count": 0, "verification": proof}
        facts = {"sha": sha, "node_id": "K", "commit": commit, "author": None, "committer": None, "parents": []}
        return 200, links(url, "html comments") | facts | {"files": [], "stats": {}}

    def _notes(self, call, pull):
        inline = "/pulls/" in call.path
        return self.linked_page(call, [note for note in pull.notes if bool(note.path) == inline], self.note_json)

    def _reply(self, call, pull, parent):
        first = next((note for note in pull.notes if note.id == int(parent) and note.path and not note.parent), None)
        if first is None:
            return MISSING
        note = self.note(pull, AGENT, call.json["body"], path=first.path, line=first.line, parent=first.id)
        return 201, self.note_json(note)

    def _change_note(self, call, note_id):
        pull, note = next((p, n) for p in self.pulls.values() for n in p.notes if n.id == int(note_id) and not n.path)
        if call.method == "DELETE":
            pull.notes.remove(note)
            return 204, b""
        note.body = call.json["body"]
        return 200, self.note_json(note)

    def _review(self, call, pull):
        assert call.json["commit_id"] == pull.head
        for each in call.json.get("comments", ()):
            place = {"RIGHT": "line", "LEFT": "old_line"}[each["side"]]
            self.note(pull, AGENT, each["body"], path=each["path"], **{place: each["line"]})
        pull.approvals += {"APPROVE": [AGENT], "COMMENT": []}[call.json["event"]]
        return 200, {"id": next(self.ids)}

    def _reviews(self, call, pull):
        facts = {"node_id": "V", "body": "", "state": "APPROVED", "commit_id": pull.head}
        return self.linked_page(
            call, [facts | {"id": at, "user": user(name)} for at, name in enumerate(pull.approvals)]
        )

    def _dismiss(self, call, pull, review):
        assert call.json["message"]
        del pull.approvals[int(review)]
        return 200, {"id": int(review), "state": "DISMISSED"}

    def _status(self, call, sha):
        self.statuses.setdefault(sha, {})[call.json["context"]] = call.json["state"]
        return 201, {"id": next(self.ids)}

    def _merge(self, call, pull):
        if call.json["sha"] != pull.head:
            return 409, {"message": "Head branch was modified."}
        pull.state = "merged"
        return 200, {"sha": pull.head, "merged": True, "message": "Merged"}

    def _request(self, call, pull):
        pull.reviewers += call.json["reviewers"]
        return 201, self.pull_json(pull)

    def _create(self, call):
        head, details = call.json["head"], {key: call.json[key] for key in ("base", "title", "body", "draft")}
        return 201, self.pull_json(self.add_pull(AGENT, head, self.tip(head), **details))


ROUTES = {
    r"GET ": lambda self, call: (200, self.repository()),
    r"GET /collaborators/([^/]+)/permission": GitHubStandIn._permission,
    r"GET /contents/(.+)": GitHubStandIn._contents,
    r"GET /commits/(\w+)": GitHubStandIn._commit,
    r"POST /statuses/(\w+)": GitHubStandIn._status,
    r"POST /pulls": GitHubStandIn._create,
    r"GET /pulls!/(\d+)": lambda self, call, pull: (200, self.pull_json(pull)),
    r"GET /pulls!/(\d+)/files": GitHubStandIn._files,
    r"POST /pulls!/(\d+)/reviews": GitHubStandIn._review,
    r"GET /pulls!/(\d+)/reviews": GitHubStandIn._reviews,
    r"PUT /pulls!/(\d+)/reviews/(\d+)/dismissals": GitHubStandIn._dismiss,
    r"PUT /pulls!/(\d+)/merge": GitHubStandIn._merge,
    r"POST /pulls!/(\d+)/requested_reviewers": GitHubStandIn._request,
    r"POST /pulls!/(\d+)/comments/(\d+)/replies": GitHubStandIn._reply,
    r"GET /(?:pulls|issues)!/(\d+)/comments": GitHubStandIn._notes,
    r"POST /issues!/(\d+)/comments": lambda self, call, pull: (
        201,
        self.note_json(self.note(pull, AGENT, call.json["body"])),
    ),
    r"(?:PATCH|DELETE) /issues/comments/(\d+)": GitHubStandIn._change_note,
}
