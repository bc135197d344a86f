"""A stand-in for Bitbucket Data Center, under a context path."""

from bdk_scm.diffs import diff_lines
from tests.bitbucket.standin import PEOPLE, PREFIXES, STATES, BitbucketStandIn, signed
from tests.scm.standin import AGENT, WRITERS

EVENTS = {"opened": "opened", "updated": "from_ref_updated", "closed": "declined", "merged": "merged"}


def user(name):
    kind = "SERVICE" if name.endswith("-bot") else "NORMAL"
    return {"id": sum(name.encode()), "name": name, "slug": f"{name}_", "displayName": name.title(), "type": kind}


class DataCenterStandIn(BitbucketStandIn):
    api_path = "/git/rest/api/1.0"

    def error(self, status, message):
        return status, {"errors": [{"message": message}]}

    def shortened(self, path):
        path = path.removeprefix("/git/rest").replace("/latest/projects/acme/repos/shop", "~")
        return path.replace("/api~", "~").replace("~/pull-requests", "!")

    def _page(self, path):
        return {"self": [{"href": f"{self.url}/git/projects/acme/repos/shop/{path}"}]}

    def repository(self):
        return {"slug": "shop", "project": {"key": "acme"}, "public": False, "links": self._page("browse")}

    def pull_json(self, pull):
        ends = {"fromRef": (pull.branch, pull.head), "toRef": (pull.base, self.main)}
        return {
            **{
                end: {"id": f"refs/heads/{ref}", "displayId": ref, "latestCommit": sha, "repository": self.repository()}
                for end, (ref, sha) in ends.items()
            },
            **({"properties": {"mergeCommit": {"id": pull.head}}} if pull.state == "merged" else {}),
            "id": pull.number,
            "version": int(pull.head[:6], 16),
            "title": pull.title,
            "description": pull.body,
            "state": STATES[pull.state],
            "draft": pull.draft,
            "author": {"user": user(pull.author), "role": "AUTHOR"},
            "reviewers": [{"user": user(name), "role": "REVIEWER"} for name in pull.reviewers],
            "participants": [{"user": user(name), "approved": True} for name in pull.approvals],
            "links": self._page(f"pull-requests/{pull.number}"),
        }

    def note_json(self, pull, note):
        replies = [self.note_json(pull, each) for each in pull.notes if each.parent == note.id]
        facts = {"id": note.id, "version": note.version, "text": note.body}
        return facts | {"author": user(note.author), "comments": replies}

    def _hook(self, event, sender, **payload):
        facts = {"eventKey": event, "date": "2026-01-02T03:04:05+0000", "actor": user(sender)}
        return signed(event, facts | payload, "X-Request-Id")

    def pull_hook(self, pull, action, sender):
        more = {"previousFromHash": pull.before} if action == "updated" else {}
        return self._hook(f"pr:{EVENTS[action]}", sender, pullRequest=self.pull_json(pull), **more)

    def comment_hook(self, pull, note):
        facts = {"pullRequest": self.pull_json(pull), "comment": self.note_json(pull, note)}
        return self._hook("pr:comment:added", note.author, **facts)

    def push_hook(self, branch, before, after, sender):
        change = {"refId": f"refs/heads/{branch}", "fromHash": before, "toHash": after, "type": "UPDATE"}
        return self._hook("repo:refs_changed", sender, repository=self.repository(), changes=[change])

    def paged(self, call, items):
        start = int(call.query.get("start", 0))
        end = start + min(int(call.query.get("limit", 25)), self.page_size)
        page = {"start": start, "values": items[start:end], "isLastPage": end >= len(items)}
        return 200, page if page["isLastPage"] else page | {"nextPageStart": end}

    def _users(self, call):
        asked = [call.query.get(f"permission{part}") for part in ("", ".projectKey", ".repositorySlug")]
        names = WRITERS if asked == ["REPO_WRITE", "acme", "shop"] else PEOPLE
        # Someone who may write has a name that holds every other's.
        return self.paged(
            call, [user(f"{call.query['filter']}ley"), *(user(n) for n in names if call.query["filter"] in n)]
        )

    def _pulls(self, call):
        found = [pull for pull in self.pulls.values() if call.query["state"] in (STATES[pull.state], "ALL")]
        return self.paged(call, [self.pull_json(pull) for pull in reversed(found)])

    def _diff(self, call, pull):
        assert call.headers["accept"] == "text/plain"
        return 200, self.git("diff", "-M", "--src-prefix=src://", "--dst-prefix=dst://", self.main, pull.head)

    def _activities(self, call, pull):
        def activity(note):
            anchor = {"commentAnchor": {"path": note.path, "line": note.line or note.old_line}} if note.path else {}
            return {"action": "COMMENTED", "commentAction": "ADDED", "comment": self.note_json(pull, note), **anchor}

        status, page = self.paged(call, [*(note for note in reversed(pull.notes) if not note.parent), None])
        return status, page | {"values": [activity(note) if note else {"action": "OPENED"} for note in page["values"]]}

    def _comment(self, call, pull):
        place = {}
        if at := call.json.get("anchor"):
            (file,) = (file for file in self.changed(pull) if file.path == at["path"])
            side = {"TO": "new", "FROM": "old"}[at["fileType"]]
            (line,) = (line for line in diff_lines(file.patch) if getattr(line, side) == at["line"])
            assert at["lineType"] == {"+": "ADDED", "-": "REMOVED", " ": "CONTEXT"}[line.text[0]]
            place = {"path": at["path"], "line" if side == "new" else "old_line": at["line"]}
        note = self.add_comment(pull, call.json["text"], call.json.get("parent"), **place)
        return note and (201, self.note_json(pull, note))

    def _change_note(self, call, pull, number):
        note = self.note_at(pull, number)
        if int((call.json or call.query)["version"]) != note.version:
            return self.error(409, "The comment is out of date.")
        if call.method == "PUT":
            note.body, note.version = call.json["text"], note.version + 1
            return 200, self.note_json(pull, note)
        if any(each.parent == note.id for each in pull.notes):
            return self.error(409, "The comment has replies.")
        pull.notes.remove(note)
        return 204, b""

    def _judge(self, call, pull):
        if call.json["lastReviewedCommit"] != pull.head:
            return self.error(409, "The pull request is out of date.")
        pull.approvals = [AGENT] if call.json["status"] == "APPROVED" else []
        return 200, {"user": user(AGENT), "status": call.json["status"]}

    def _request(self, call, pull):
        pull.reviewers.append(call.json["user"]["name"])
        return 200, {"user": user(pull.reviewers[-1]), "role": call.json["role"]}

    def _end(self, call, pull, verb):
        if pull.state != "open" or int(call.query["version"]) != self.pull_json(pull)["version"]:
            return self.error(409, "The pull request is closed or out of date.")
        pull.state = "merged" if verb == "merge" else "closed"
        return 200, self.pull_json(pull)

    def _update(self, call, pull):
        assert call.json["version"] == self.pull_json(pull)["version"]
        pull.title, pull.body = call.json["title"], call.json["description"]
        pull.reviewers = [each["user"]["name"] for each in call.json.get("reviewers", ())]
        return 200, self.pull_json(pull)

    def _create(self, call):
        head, base = (call.json[end]["id"].removeprefix("refs/heads/") for end in ("fromRef", "toRef"))
        details = {"title": call.json["title"], "body": call.json["description"], "draft": call.json["draft"]}
        return 201, self.pull_json(self.add_pull(AGENT, head, self.tip(head), base=base, **details))

    def _commits(self, call):
        facts = {"message": "Change", "author": {"name": "W"}, "authorTimestamp": 1767323045000}
        found = self.log(call.query["until"])
        return self.paged(call, [facts | {"id": sha, "parents": [{"id": p} for p in rest]} for sha, *rest in found])

    def _refs(self, call, kind):
        if call.method == "POST":
            self.git("update-ref", PREFIXES[kind] + call.json["name"], call.json["startPoint"])
            return 200, {"displayId": call.json["name"], "latestCommit": call.json["startPoint"]}
        found = [(name, sha) for name, sha in self.refs(kind).items() if call.query.get("filterText", "") in name]
        return self.paged(call, [{"displayId": name, "latestCommit": sha} for name, sha in found])

    routes = {
        r"GET /api/latest/application-properties": lambda self, call: (
            200,
            {"version": "9.4.0"},
            {"X-AUSERNAME": AGENT, "X-AUSERID": user(AGENT)["id"]},
        ),
        r"GET /api/latest/users": _users,
        r"GET /api/latest(?:/projects/acme)?/repos": lambda self, call: self.paged(call, [self.repository()]),
        r"GET /build-status/latest/commits/(\w+)": lambda self, call, sha: self.paged(call, self.builds(sha)),
        r"DELETE /git~/tags/(.+)": lambda self, call, name: (204, self.git("tag", "-d", name)[:0]),
        r"DELETE /branch-utils~/branches": lambda self, call: (
            204,
            self.git("update-ref", "-d", call.json["name"], call.json["endPoint"]),
        ),
        r"GET ~": lambda self, call: (200, self.repository()),
        r"GET ~/default-branch": lambda self, call: (200, {"id": "refs/heads/main", "displayId": "main"}),
        r"GET ~/raw/(.+)": lambda self, call, path: (200, self.git("cat-file", "blob", f"{call.query['at']}:{path}")),
        r"GET ~/commits": _commits,
        r"POST ~/commits/(\w+)/builds": lambda self, call, sha: self.set_build(sha, call.json) or (204, b""),
        r"(?:GET|POST) ~/(branches|tags)": _refs,
        r"GET !": _pulls,
        r"POST !": _create,
        r"GET !/(\d+)": lambda self, call, pull: (200, self.pull_json(pull)),
        r"PUT !/(\d+)": _update,
        r"GET !/(\d+)\.diff": _diff,
        r"GET !/(\d+)/activities": _activities,
        r"POST !/(\d+)/comments": _comment,
        r"(?:PUT|DELETE) !/(\d+)/comments/(\d+)": _change_note,
        r"PUT !/(\d+)/participants/agent_": _judge,
        r"POST !/(\d+)/participants": _request,
        r"POST !/(\d+)/(merge|decline)": _end,
    }
