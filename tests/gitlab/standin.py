"""A stand-in for GitLab, after its OpenAPI description and its REST and webhook documentation."""

import json
import re
from urllib.parse import quote
from uuid import uuid4

from bdk_scm.diffs import diff_lines
from tests.scm.standin import AGENT, BOT, LISTED_BOT, SECRET, STRANGER, TOKEN, WRITER, WRITERS, Hook, StandIn

MISSING = 404, {"message": "404 Not found"}
PEOPLE = dict(enumerate([AGENT, WRITER, STRANGER, BOT, LISTED_BOT], 1))
STATES = {"running": "pending", "success": "success", "failed": "failure"}


def signed(payload, secret=SECRET):
    name = payload["object_kind"].replace("_", " ").title()
    headers = {"X-Gitlab-Event": f"{name} Hook", "Idempotency-Key": str(uuid4()), "X-Gitlab-Token": secret}
    return Hook(headers, json.dumps(payload).encode())


def user(name):
    if name not in PEOPLE.values():
        PEOPLE[len(PEOPLE) + 1] = name
    number = next(number for number, each in PEOPLE.items() if each == name)
    return {"id": number, "name": name.title(), "username": "project_1_bot_5ba3" if name == BOT else name}


def approvals(pull):
    return {"approved_by": [{"user": user(name)} for name in pull.approvals]}


class GitLabStandIn(StandIn):
    channel_import = "from bdk_gitlab import GitLabChannel as Channel"
    max_chars = 250_000
    group_mention = "@all"
    most_files = 3000
    """An administrator's setting, from 1,000 up."""

    @property
    def env(self):
        return {"GITLAB_API_BASE_URL": f"{self.url}/api/v4", "GITLAB_TOKEN": TOKEN, "GITLAB_WEBHOOK_SECRET": SECRET}

    def project(self):
        facts = {"id": 1, "name": "shop", "path_with_namespace": self.repo, "default_branch": "main"}
        return facts | {"web_url": f"{self.url}/{self.repo}"}

    def _shared(self, pull):
        return {
            "id": pull.number + 100,
            "iid": pull.number,
            "title": pull.title,
            "description": pull.body,
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": pull.draft,
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": 1,
            "target_project_id": 1,
            "merge_commit_sha": pull.head if pull.state == "merged" else None,
        }

    def pull_json(self, pull):
        count = len(self.changed(pull))
        return self._shared(pull) | {
            "web_url": f"{self.url}/{self.repo}/-/merge_requests/{pull.number}",
            "author": user(pull.author),
            "reviewers": [user(name) for name in pull.reviewers],
            "labels": [],
            "sha": pull.head,
            "changes_count": f"{self.most_files}+" if count > self.most_files else str(count),
            "diff_refs": {"base_sha": self.main, "start_sha": self.main, "head_sha": pull.head},
        }

    def _attributes(self, pull):
        facts = {"author_id": user(pull.author)["id"], "url": self.pull_json(pull)["web_url"]}
        return self._shared(pull) | facts | {"source": self.project(), "last_commit": {"id": pull.head}}

    def note_json(self, note):
        facts = {"id": note.id, "body": note.body, "author": user(note.author), "system": False, "type": None}
        position = {"new_path": note.path, "old_path": note.path, "new_line": note.line, "old_line": note.old_line}
        return facts | {"type": "DiffNote", "position": position} if note.path else facts

    def _hook(self, kind, sender, **payload):
        return signed({"object_kind": kind, "user": user(sender), "project": self.project(), **payload})

    def pull_hook(self, pull, action, sender):
        data = {"action": {"opened": "open", "updated": "update", "closed": "close", "merged": "merge"}[action]}
        data |= {"oldrev": pull.before} if action == "updated" else {}
        return self._hook("merge_request", sender, object_attributes=self._attributes(pull) | data, changes={})

    def comment_hook(self, pull, note):
        data = {key: value for key, value in self.note_json(note).items() if key not in ("body", "author")}
        data |= {"note": note.body, "noteable_type": "MergeRequest", "discussion_id": f"d{note.parent or note.id}"}
        return self._hook("note", note.author, object_attributes=data, merge_request=self._attributes(pull))

    def push_hook(self, branch, before, after, sender):
        pusher = {f"user_{key}": value for key, value in user(sender).items()}
        facts = {"ref": f"refs/heads/{branch}", "before": before, "after": after, "checkout_sha": after}
        return signed({"object_kind": "push", "project": self.project(), **pusher, **facts})

    def answer(self, call):
        if call.headers.get("authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "401 Unauthorized"}
        for text in map((call.json or {}).get, ("body", "description")):
            assert not re.search(r"^/\w", text or "", re.MULTILINE), "GitLab would run a quick action."
        path = call.path.removeprefix("/api/v4").replace(f"/projects/{quote(self.repo, safe='')}", "~")
        return self.routed(ROUTES, path.replace("~/merge_requests/", "!/"), call) or MISSING

    def _member(self, call, number):
        name = PEOPLE[int(number)]
        level = 30 if name in WRITERS else 20
        if name == LISTED_BOT:
            return MISSING
        return 200, user(name) | {"state": "active", "membership_state": "active", "access_level": level}

    def _diffs(self, call, pull):
        def shown(file):
            facts = {"new_path": file.path, "old_path": file.old_path or file.path}
            facts |= {"diff": "Binary files differ\n" if file.patch is None else file.patch and f"{file.patch}\n"}
            facts |= {"new_file": file.status == "added", "deleted_file": file.status == "removed"}
            return facts | {"renamed_file": file.status == "renamed"}

        return self.linked_page(call, self.changed(pull)[: self.most_files], shown)

    def _raw(self, call, path):
        return MISSING if (content := self.content(call.query["ref"], path)) is None else (200, content)

    def _discussions(self, call, pull):
        hidden = [{"id": 1, "body": "added 1 commit", "system": True}, {"id": 2, "body": "Hush.", "internal": True}]
        threads = {note["id"]: [note] for note in hidden}
        for note in pull.notes:
            threads.setdefault(note.parent or note.id, []).append(note)

        def shown(first):
            return {"id": f"d{first}", "notes": [n if n in hidden else self.note_json(n) for n in threads[first]]}

        return self.linked_page(call, list(threads), shown)

    def _comment(self, call, pull, discussion=None):
        first = next((note for note in pull.notes if f"d{note.id}" == discussion), None)
        if discussion and not first:
            return MISSING
        place = {"path": first.path, "line": first.line, "parent": first.id} if first else {}
        return 201, self.note_json(self.note(pull, AGENT, call.json["body"], **place))

    def _change_note(self, call, pull, note_id):
        note = next(note for note in pull.notes if note.id == int(note_id))
        if call.method == "DELETE":
            pull.notes.remove(note)
            return 204, b""
        note.body = call.json["body"]
        return 200, self.note_json(note)

    def _discuss(self, call, pull):
        at = call.json["position"]
        assert at.items() >= {**self.pull_json(pull)["diff_refs"], "position_type": "text"}.items()
        (file,) = (file for file in self.changed(pull) if file.path == at["new_path"])
        old, new = at.get("old_line"), at.get("new_line")
        assert (old, new) in [line[:2] for line in diff_lines(file.patch)], "An unchanged line needs both numbers."
        note = self.note(pull, AGENT, call.json["body"], path=file.path, line=new, old_line=None if new else old)
        return 201, {"id": f"d{note.id}", "notes": [self.note_json(note)]}

    def _status(self, call, sha):
        statuses, name, state = self.statuses.setdefault(sha, {}), call.json["name"], STATES[call.json["state"]]
        if statuses.get(name) == state == "pending":
            return 400, {"message": "Cannot transition status via :run from :running"}
        statuses[name] = state
        return 200, {"id": next(self.ids)}

    def _judge(self, call, pull, verb):
        if call.json["sha"] != pull.head:
            return 409, {"message": "SHA does not match HEAD of source branch"}
        if verb == "merge":
            pull.state = "merged"
            return 200, self.pull_json(pull)
        if AGENT in pull.approvals:
            return 401, {"message": "401 Unauthorized"}
        pull.approvals.append(AGENT)
        return 201, approvals(pull)

    def _unapprove(self, call, pull):
        had, pull.approvals = pull.approvals, []
        return (201, approvals(pull)) if had else MISSING

    def _update(self, call, pull):
        pull.reviewers = [PEOPLE[number] for number in call.json["reviewer_ids"]]
        return 200, self.pull_json(pull)

    def _create(self, call):
        head, title = call.json["source_branch"], call.json["title"]
        details = {"base": call.json["target_branch"], "body": call.json["description"], "draft": "Draft:" in title}
        pull = self.add_pull(AGENT, head, self.tip(head), title=title, **details)
        return 201, self.pull_json(pull) | {"diff_refs": None, "changes_count": None}


ROUTES = {
    r"GET /user": lambda self, call: (200, user(AGENT)),
    r"GET /users": lambda self, call: (200, [user(each) for each in PEOPLE.values() if each == call.query["username"]]),
    r"GET /users/(\d+)": lambda self, call, number: (200, user(PEOPLE[int(number)])),
    r"GET ~": lambda self, call: (200, self.project()),
    r"GET ~/members/all/(\d+)": GitLabStandIn._member,
    r"GET ~/repository/files/([^/]+)/raw": GitLabStandIn._raw,
    r"GET ~/repository/commits/([^/]+)": lambda self, call, ref: (200, {"id": self.tip(ref)}),
    r"POST ~/statuses/(\w+)": GitLabStandIn._status,
    r"POST ~/merge_requests": GitLabStandIn._create,
    r"GET !/(\d+)": lambda self, call, pull: (200, self.pull_json(pull)),
    r"PUT !/(\d+)": GitLabStandIn._update,
    r"GET !/(\d+)/diffs": GitLabStandIn._diffs,
    r"GET !/(\d+)/discussions": GitLabStandIn._discussions,
    r"POST !/(\d+)/notes": GitLabStandIn._comment,
    r"POST !/(\d+)/discussions/(\w+)/notes": GitLabStandIn._comment,
    r"(?:PUT|DELETE) !/(\d+)/notes/(\d+)": GitLabStandIn._change_note,
    r"POST !/(\d+)/discussions": GitLabStandIn._discuss,
    r"GET !/(\d+)/approvals": lambda self, call, pull: (200, approvals(pull)),
    r"POST !/(\d+)/(approve)": GitLabStandIn._judge,
    r"POST !/(\d+)/unapprove": GitLabStandIn._unapprove,
    r"PUT !/(\d+)/(merge)": GitLabStandIn._judge,
}
