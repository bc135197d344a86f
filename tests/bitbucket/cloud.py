"""A stand-in for Bitbucket Cloud."""

import base64
from uuid import NAMESPACE_DNS, uuid5

from tests.bitbucket.standin import PEOPLE, PREFIXES, STATES, BitbucketStandIn, signed
from tests.scm.standin import AGENT, TOKEN, WRITERS

EMAIL = "agent@example.com"
EVENTS = {"opened": "created", "updated": "updated", "closed": "rejected", "merged": "fulfilled"}


def user(name):
    facts = {"type": "app_user"} if name.endswith("-bot") else {"type": "user", "nickname": name}
    return facts | {"uuid": f"{{{uuid5(NAMESPACE_DNS, name)}}}", "display_name": name}


class CloudStandIn(BitbucketStandIn):
    api_path = "/2.0"

    def error(self, status, message):
        return status, {"type": "error", "error": {"message": message}}

    def admits(self, authorization):
        personal = "Basic " + base64.b64encode(f"{EMAIL}:{TOKEN}".encode()).decode()
        return super().admits(authorization) or authorization == personal

    def shortened(self, path):
        return path.removeprefix("/2.0").replace(f"/repositories/{self.repo}", "~").replace("~/pullrequests", "!")

    def _page(self, path=""):
        return {"html": {"href": f"{self.url}/{self.repo}{path}"}}

    def repository(self):
        facts = {"type": "repository", "full_name": self.repo, "is_private": True, "links": self._page()}
        return facts | {"mainbranch": {"type": "branch", "name": "main"}}

    def pull_json(self, pull):
        ends = {"source": (pull.branch, pull.head), "destination": (pull.base, self.main)}
        return {
            **{
                end: {"branch": {"name": ref}, "commit": {"hash": sha[:12]}, "repository": self.repository()}
                for end, (ref, sha) in ends.items()
            },
            **({"merge_commit": {"hash": pull.head[:12]}} if pull.state == "merged" else {}),
            "type": "pullrequest",
            "id": pull.number,
            "title": pull.title,
            "description": pull.body,
            "state": STATES[pull.state],
            "draft": pull.draft,
            "author": user(pull.author),
            "reviewers": [user(name) for name in pull.reviewers],
            "participants": [
                {"type": "participant", "user": user(n), "state": "approved", "approved": True} for n in pull.approvals
            ],
            "links": self._page(f"/pull-requests/{pull.number}"),
        }

    def note_json(self, note):
        facts = {"type": "pullrequest_comment", "id": note.id, "content": {"raw": note.body}, "user": user(note.author)}
        line = {"to": note.line} if note.line else {"from": note.old_line}
        return facts | {"inline": {"path": note.path, **line}} if note.path else facts

    def _hook(self, event, sender, **payload):
        return signed(event, {"actor": user(sender), "repository": self.repository(), **payload})

    def pull_hook(self, pull, action, sender):
        return self._hook(f"pullrequest:{EVENTS[action]}", sender, pullrequest=self.pull_json(pull))

    def comment_hook(self, pull, note):
        facts = {"pullrequest": self.pull_json(pull), "comment": self.note_json(note)}
        return self._hook("pullrequest:comment_created", note.author, **facts)

    def push_hook(self, branch, before, after, sender):
        ends = ({"type": "branch", "name": branch, "target": {"hash": sha}} for sha in (before, after))
        old, new = (end if end["target"]["hash"].strip("0") else None for end in ends)
        return self._hook("repo:push", sender, push={"changes": [{"old": old, "new": new}]})

    def paged(self, call, items, shown=lambda item: item):
        page, following = self.numbered_page(call, items, "pagelen", 10)
        return 200, {"values": [*map(shown, page)], **({"next": following} if following else {})}

    def _permissions(self, call):
        found = [name for name in PEOPLE if call.query["q"] == f'user.uuid="{user(name)["uuid"]}"']
        level = {name: "write" if name in WRITERS else "read" for name in found}
        return self.paged(call, [{"type": "permission", "user": user(n), "permission": level[n]} for n in found])

    def _pulls(self, call):
        # Of several states, the query keeps only the last, which for "all" is SUPERSEDED.
        found = [pull for pull in self.pulls.values() if call.query["state"] in (STATES[pull.state], "SUPERSEDED")]
        return self.paged(call, [self.pull_json(pull) for pull in reversed(found)])

    def _diffstat(self, call, number):
        def stat(file):
            old, new = ({"type": "commit_file", "path": path} for path in (file.old_path or file.path, file.path))
            ends = {"added": {"new": new}, "removed": {"old": old}}.get(file.status, {"old": old, "new": new})
            counts = {"lines_added": file.additions, "lines_removed": file.deletions}
            return {"type": "diffstat", "status": file.status, **counts, **ends}

        page, following = self.numbered_page(call, self.changed(self.pulls[int(number)]), "pagelen", 500)
        return 200, {"values": [*map(stat, page)], **({"next": following} if following else {})}

    def _comments(self, call, pull):
        gone = {"type": "pullrequest_comment", "id": 1, "content": {"raw": ""}, "deleted": True}
        return self.paged(call, [None, *pull.notes], lambda note: self.note_json(note) if note else gone)

    def _comment(self, call, pull):
        at = call.json.get("inline", {})
        place = {"path": at.get("path"), "line": at.get("to"), "old_line": at.get("from")}
        note = self.add_comment(pull, call.json["content"]["raw"], call.json.get("parent"), **place)
        return note and (201, self.note_json(note))

    def _change_note(self, call, pull, number):
        note = self.note_at(pull, number)
        if call.method == "DELETE":
            pull.notes.remove(note)
            return 204, b""
        note.body = call.json["content"]["raw"]
        return 200, self.note_json(note)

    def _status(self, call, sha):
        assert len(call.json["key"]) <= 40
        self.set_build(sha, call.json)
        return 201, {"type": "build", **call.json}

    def _judge(self, call, pull, verb):
        pull.approvals = [AGENT] if (call.method, verb) == ("POST", "approve") else []
        return (200, {"type": "participant", "user": user(AGENT)}) if call.method == "POST" else (204, b"")

    def _end(self, call, pull, verb):
        if pull.state != "open":
            return self.error(409, "This pull request is already closed.")
        pull.state = "merged" if verb == "merge" else "closed"
        return 200, self.pull_json(pull)

    def _update(self, call, pull):
        names = {user(name)["uuid"]: name for name in PEOPLE}
        pull.title, pull.body = call.json["title"], call.json["description"]
        pull.reviewers = [names[each["uuid"]] for each in call.json.get("reviewers", ())]
        return 200, self.pull_json(pull)

    def _create(self, call):
        head, base = (call.json[end]["branch"]["name"] for end in ("source", "destination"))
        details = {"title": call.json["title"], "body": call.json["description"], "draft": call.json["draft"]}
        return 201, self.pull_json(self.add_pull(AGENT, head, self.tip(head), base=base, **details))

    def _commits(self, call):
        facts = {"type": "commit", "message": "Change\n", "date": "2026-01-02T03:04:05+00:00"}
        facts["author"] = {"type": "author", "raw": "W <w@example.com>"}
        found = self.log(call.query["include"])
        return self.paged(
            call,
            [facts | {"hash": sha, "parents": [{"type": "commit", "hash": p} for p in rest]} for sha, *rest in found],
        )

    def _ref_json(self, name, sha):
        return {"type": "ref", "name": name, "target": {"type": "commit", "hash": sha}}

    def _refs(self, call, kind):
        if call.method == "GET":
            return self.paged(call, [self._ref_json(*each) for each in self.refs(kind).items()])
        self.git("update-ref", PREFIXES[kind] + call.json["name"], call.json["target"]["hash"])
        return 201, self._ref_json(call.json["name"], call.json["target"]["hash"])

    def _ref(self, call, kind, name):
        if name not in self.refs(kind):
            return None
        if call.method == "DELETE":
            return 204, self.git("update-ref", "-d", PREFIXES[kind] + name)
        return 200, self._ref_json(name, self.refs(kind)[name])

    routes = {
        r"GET /user": lambda self, call: (200, user(AGENT)),
        r"GET /workspaces/acme/permissions/repositories/shop": _permissions,
        r"GET /workspaces/acme/members": lambda self, call: self.paged(
            call, [{"type": "workspace_membership", "user": user(name)} for name in PEOPLE]
        ),
        r"GET /repositories/acme": lambda self, call: self.paged(call, [self.repository()]),
        r"GET ~": lambda self, call: (200, self.repository()),
        r"GET ~/commit/(\w+)": lambda self, call, sha: (200, {"type": "commit", "hash": self.tip(sha)}),
        r"GET ~/commits": _commits,
        r"GET ~/commit/(\w+)/statuses": lambda self, call, sha: self.paged(
            call, [{"type": "build", **each} for each in self.builds(sha)]
        ),
        r"POST ~/commit/(\w+)/statuses/build": _status,
        r"GET ~/src/(\w+)/(.+)": lambda self, call, sha, path: (200, self.git("cat-file", "blob", f"{sha}:{path}")),
        r"GET ~/diff/(\d+)": lambda self, call, number: (200, self.diff(self.pulls[int(number)]).encode()),
        r"GET ~/diffstat/(\d+)": _diffstat,
        r"(?:GET|POST) ~/refs/(branches|tags)": _refs,
        r"(?:GET|DELETE) ~/refs/(branches|tags)/(.+)": _ref,
        r"GET !": _pulls,
        r"POST !": _create,
        r"GET !/(\d+)": lambda self, call, pull: (200, self.pull_json(pull)),
        r"PUT !/(\d+)": _update,
        r"GET !/(\d+)/(diff|diffstat)": lambda self, call, pull, kind: (
            302,
            b"",
            {"Location": f"{self.url}/2.0/repositories/{self.repo}/{kind}/{pull.number}"},
        ),
        r"GET !/(\d+)/comments": _comments,
        r"POST !/(\d+)/comments": _comment,
        r"(?:PUT|DELETE) !/(\d+)/comments/(\d+)": _change_note,
        r"(?:POST|DELETE) !/(\d+)/(approve|request-changes)": _judge,
        r"POST !/(\d+)/(merge|decline)": _end,
    }
