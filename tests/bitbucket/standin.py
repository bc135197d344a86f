"""What the stand-ins for Cloud and Data Center share. Both follow Atlassian's OpenAPI descriptions."""

import json
import subprocess
from contextlib import suppress
from uuid import uuid4

from tests.scm.standin import AGENT, BOT, LISTED_BOT, SECRET, STRANGER, TOKEN, WRITER, Hook, StandIn, hub_signature

PEOPLE = [AGENT, WRITER, STRANGER, BOT, LISTED_BOT]
STATES = {"open": "OPEN", "closed": "DECLINED", "merged": "MERGED"}
BUILD_STATES = {"INPROGRESS": "pending", "SUCCESSFUL": "success", "FAILED": "failure"}
PREFIXES = {"branches": "refs/heads/", "tags": "refs/tags/"}


def signed(event, payload, id_header="X-Request-UUID"):
    body = json.dumps(payload).encode()
    signature = hub_signature(body)
    return Hook({"X-Event-Key": event, id_header: str(uuid4()), "X-Hub-Signature": signature}, body)


class BitbucketStandIn(StandIn):
    channel_import = "from bdk_bitbucket import BitbucketChannel as Channel"
    max_chars = 32_768
    api_path = ""
    routes = {}
    """By method and path, where `~` is the repository and `!` its pull requests."""

    @property
    def env(self):
        base = self.url + self.api_path
        return {"BITBUCKET_API_BASE_URL": base, "BITBUCKET_TOKEN": TOKEN, "BITBUCKET_WEBHOOK_SECRET": SECRET}

    def error(self, status, message):
        raise NotImplementedError

    def shortened(self, path):
        raise NotImplementedError

    def admits(self, authorization):
        return authorization == f"Bearer {TOKEN}"

    def answer(self, call):
        if not self.admits(call.headers.get("authorization")):
            return self.error(401, "Authentication failed.")
        with suppress(subprocess.CalledProcessError):
            if answer := self.routed(self.routes, self.shortened(call.path), call):
                return answer
        return self.error(404, "It does not exist.")

    def refs(self, kind):
        rows = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", PREFIXES[kind]).decode()
        return dict(row.split() for row in rows.splitlines())

    def log(self, ref):
        """Each commit's hash, followed by its parents'."""
        return [row.split() for row in self.git("rev-list", "--parents", ref, "--").decode().splitlines()]

    def builds(self, sha):
        words = {ours: theirs for theirs, ours in BUILD_STATES.items()}
        found = self.statuses.get(sha, {}).items()
        return [{"key": key, "name": key, "state": words[state], "url": self.url} for key, state in found]

    def set_build(self, sha, status):
        assert (len(sha), status["url"][:4]) == (40, "http")
        self.statuses.setdefault(sha, {})[status["key"]] = BUILD_STATES[status["state"]]

    def add_comment(self, pull, text, parent, **place):
        """`None` if there is no such parent."""
        assert len(text) <= self.max_chars
        if parent:
            if not (first := self.note_at(pull, parent["id"])):
                return None
            place = {"path": first.path, "line": first.line, "parent": first.id}
        return self.note(pull, AGENT, text, **place)

    def note_at(self, pull, number):
        return next((note for note in pull.notes if note.id == int(number)), None)
