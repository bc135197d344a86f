"""What every forge's stand-in shares: pull requests over a real git repository, and an HTTP server on loopback.

A forge subclasses `StandIn` to speak its own REST API and webhooks about that state, and runs `suite.ForgeSuite` on it.
"""

import base64
import hmac
import json
import os
import re
import subprocess
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from bdk.channels import Request
from bdk_scm.diffs import split_diff

SECRET = "webhook-secret"
TOKEN = "token-of-the-agent"
AGENT, WRITER, STRANGER, BOT, LISTED_BOT = "agent", "wanda", "stan", "spam-bot", "deps-bot"
"""The token is `AGENT`'s. `STRANGER` may only read. The bots are bot accounts, and only `BOT` may write."""
WRITERS = (AGENT, WRITER, BOT)
BASE_FILES = {"app.py": "one = 1\ntwo = 2\n", "OWNERS": "wanda\n"}
HEAD_FILES = {"app.py": "one = 1\ntwo = 22\nthree = 3\n", "OWNERS": "stan\n"}


@dataclass
class Note:
    id: int
    author: str
    body: str
    path: str | None = None
    line: int | None = None
    old_line: int | None = None
    """Only for a comment on a removed line."""
    parent: int | None = None
    version: int = 0


@dataclass
class Pull:
    number: int
    author: str
    branch: str
    head: str
    before: str = ""
    base: str = "main"
    title: str = "Count to three"
    body: str = ""
    state: str = "open"
    """Or `closed` or `merged`."""
    draft: bool = False
    notes: list[Note] = field(default_factory=list)
    approvals: list[str] = field(default_factory=list)
    reviewers: list[str] = field(default_factory=list)

    @property
    def said(self):
        """The agent's comments that are not on the diff."""
        return [note for note in self.notes if note.author == AGENT and not note.path]

    @property
    def findings(self):
        return [note for note in self.notes if note.author == AGENT and note.path]


@dataclass
class Call:
    method: str
    path: str
    """As it was sent, still percent-encoded."""
    query: dict[str, str]
    headers: dict[str, str]
    """With names in lower case."""
    body: bytes
    answer: tuple = ()
    """The stand-in's status and body."""

    @property
    def json(self):
        return json.loads(self.body) if self.body else None


@dataclass
class Hook:
    headers: dict[str, str]
    body: bytes

    @property
    def request(self):
        return Request(headers={name.lower(): value for name, value in self.headers.items()}, body=self.body)


def hub_signature(body, secret=SECRET):
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


class StandIn:
    repo = "acme/shop"
    channel_import = ""
    """As in `from bdk_github import GitHubChannel as Channel`."""
    max_chars = 0
    group_mention = "@acme/everyone"
    marks_bots = True
    """Whether webhooks tell bots from people."""
    page_size = 2
    """A forge may send fewer than were asked for. So few put paging into every test."""

    # What a forge supplies.

    @property
    def env(self):
        """The variables that point the agent at `self.url`, with `TOKEN` and `SECRET`."""
        raise NotImplementedError

    def answer(self, call):
        """`(status, body)` or `(status, body, headers)`. A body that is not bytes is sent as JSON."""
        raise NotImplementedError

    def pull_hook(self, pull, action, sender):
        """A `Hook`, signed with `SECRET` and with a new id. `action` is opened, updated, closed or merged."""
        raise NotImplementedError

    def comment_hook(self, pull, note):
        raise NotImplementedError

    def push_hook(self, branch, before, after, sender):
        raise NotImplementedError

    # For `answer`.

    def routed(self, routes, path, call):
        """`None` if nothing is there. Routes are by method and path, in which `!/` leads a pull request's number."""
        for pattern, function in routes.items():
            if found := re.fullmatch(pattern, f"{call.method} {path}"):
                given = list(map(unquote, found.groups()))
                if "!/" in pattern:
                    given[0] = self.pulls.get(int(given[0]))
                return None if None in given else function(self, call, *given)
        return None

    def numbered_page(self, call, items, size_name, default_size):
        """The items of the page that was asked for, and the next page's URL if there is one."""
        page, size = int(call.query.get("page", 1)), min(int(call.query.get(size_name, default_size)), self.page_size)
        following = f"{self.url}{call.path}?{urlencode(call.query | {'page': page + 1})}"
        return items[(page - 1) * size : page * size], following if page * size < len(items) else None

    def linked_page(self, call, items, shown=lambda item: item):
        page, following = self.numbered_page(call, items, "per_page", 20)
        return 200, [*map(shown, page)], {"Link": f'<{following}>; rel="next"'} if following else {}

    # The shared state.

    def __init__(self, folder):
        self.pulls, self.calls, self.faults = {}, [], []
        self.statuses = {}
        """By commit, then by name: pending, success or failure."""
        self.after_answer = None
        """Given each `Call` once it has had its effect. If it returns an answer, that is sent instead."""
        self.ids, self._numbers, self._lock = count(1000), count(1), threading.RLock()
        self._changed = {}
        self._git_dir = folder / "repo.git"
        self._git_dir.mkdir(parents=True)
        self.git("init", "--bare", "--initial-branch=main")
        self.main = self.commit("main", BASE_FILES, None)

    def git(self, *args, stdin=b""):
        env = {"PATH": os.environ["PATH"], "GIT_DIR": str(self._git_dir)}
        return subprocess.run(["git", *args], input=stdin, env=env, capture_output=True, check=True).stdout

    def tip(self, ref):
        return self.git("rev-parse", ref).decode().strip()

    def commit(self, branch, files, parent):
        script = f"commit refs/heads/{branch}\ncommitter W <w@example.com> {next(self.ids)} +0000\ndata 6\nChange\n"
        script += f"from {parent}\n" if parent else ""
        for path, text in files.items():
            script += f"M 644 inline {path}\ndata {len(text.encode())}\n{text}\n"
        return self.git("fast-import", "--quiet", stdin=f"{script}\n".encode()) or self.tip(branch)

    def open(self, author=WRITER, files=HEAD_FILES, **details):
        branch = f"topic-{next(self.ids)}"
        return self.add_pull(author, branch, self.commit(branch, files, self.main), **details)

    def add_pull(self, author, branch, head, **details):
        pull = Pull(next(self._numbers), author, branch, head, **details)
        self.pulls[pull.number] = pull
        return pull

    def push(self, pull, files=None):
        pull.before, pull.head = pull.head, self.commit(pull.branch, files or {}, pull.head)

    def note(self, pull, author, body, **place):
        pull.notes.append(Note(next(self.ids), author, body, **place))
        return pull.notes[-1]

    def diff(self, pull):
        return self.git("diff", "-M", self.main, pull.head).decode()

    def changed(self, pull):
        if pull.head not in self._changed:
            self._changed[pull.head] = split_diff(self.diff(pull))
        return self._changed[pull.head]

    def content(self, ref, path):
        """`None` if there is no such file."""
        try:
            return self.git("cat-file", "blob", f"{ref}:{path}")
        except subprocess.CalledProcessError:
            return None

    # The server.

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.faults, self.faults

    def serve(self, call):
        if ".git/" in call.path:
            return self._serve_git(call)
        with self._lock:
            self.calls.append(call)
            try:
                answer = call.answer = self.answer(call)
            except Exception as error:
                self.faults.append(f"{call.method} {call.path}: {error!r}")
                return 400, {"message": repr(error)}
        return (self.after_answer and self.after_answer(call)) or answer

    def _serve_git(self, call):
        scheme, _, given = call.headers.get("authorization", "").partition(" ")
        if TOKEN not in (base64.b64decode(given).decode() if scheme == "Basic" else given):
            return 401, b""
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self._git_dir),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": call.headers.get("git-protocol", ""),
            "REMOTE_USER": AGENT,
            "REQUEST_METHOD": call.method,
            "PATH_INFO": "/" + call.path.partition(".git/")[2],
            "QUERY_STRING": "&".join(f"{name}={value}" for name, value in call.query.items()),
            "CONTENT_TYPE": call.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": call.headers.get("content-encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=call.body, env=env, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), body, headers


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A client that was cancelled or killed hangs up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.command, url.path, dict(parse_qsl(url.query)), headers, body)
        status, content, *more = self.server.stand_in.serve(call)
        sent = {} if isinstance(content, bytes) else {"Content-Type": "application/json"}
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (sent | dict(*more) | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, *_):
        pass


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)
    return result
