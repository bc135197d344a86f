"""git's own smart HTTP back end, behind TLS on loopback. Repositories under /private/ need a token."""

import base64
import os
import ssl
import subprocess

import trustme

from tests.loopback import Handler, Loopback

TOKEN = "the-git-token"


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True, text=True).stdout


class GitServer(Loopback):
    def __init__(self, folder):
        folder.mkdir()
        authority, self.context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("localhost", "allowed.localhost").configure_cert(self.context)
        self.pem = authority.cert_pem.bytes().decode()
        (folder / "ca.pem").write_text(self.pem)
        super().__init__(_Git, self.context)
        self.folder, self.host = folder, f"localhost:{self.server_port}"
        self.env = {"GIT_SSL_CAINFO": str(folder / "ca.pem")}

    def publish(self, checkout, name=None):
        """Commit all that is in `checkout`, and push it. The first time, `name` is the repository's."""
        if name:
            git(self.folder, "init", "-q", "--bare", "-b", "main", f"{name}.git")
            git(checkout, "init", "-q", "-b", "main")
            git(checkout, "remote", "add", "origin", f"https://{self.host}/{name}.git")
            git(checkout, "remote", "set-url", "--push", "origin", str(self.folder / f"{name}.git"))
        git(checkout, "add", "-A")
        git(checkout, "commit", "-q", "-m", "Change")
        git(checkout, "push", "-q", "-u", "origin", "main")
        return git(checkout, "rev-parse", "HEAD").strip()


class _Git(Handler):
    def do_GET(self):  # noqa: N802
        body, login = self.body(), base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        if self.path.startswith("/private/") and self.headers.get("Authorization") != f"Basic {login}":
            return self.answer(401, headers=[("WWW-Authenticate", 'Basic realm="git"')])
        path, _, query = self.path.partition("?")
        env = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in self.headers.items()}
        env |= {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(self.server.folder), "GIT_HTTP_EXPORT_ALL": "1"}
        env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        env |= {"CONTENT_TYPE": self.headers.get("Content-Type", "")}
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(int(headers.pop("Status", "200")[:3]), content, headers.items())

    do_POST = do_GET  # noqa: N815
