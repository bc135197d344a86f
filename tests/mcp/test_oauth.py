import base64
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from bdk.testing import ScriptedModel
from bdk_mcp.serving import ServedTool, ToolServer
from bdk_runtime.host import open_agent
from tests.core.packs import install
from tests.mcp.support import connection, listening, project, without_pack


class Protected:
    """An MCP server with its authorization server: RFC 9728, 8414, 7591 and 7636, and rotating refresh tokens."""

    def __init__(self):
        self.issued, self.valid, self.seen = 0, None, []
        self.tools = ToolServer("p", [ServedTool(name="whoami", description="Who.", run=self.whoami)])
        paths = {
            "/.well-known/oauth-protected-resource/{path}": self.resource,
            "/.well-known/oauth-authorization-server": self.metadata,
            **{f"/{each.__name__}": each for each in (self.register, self.authorize, self.token)},
            "/{path}": self,
        }
        self.app = Starlette(routes=[Route(path, each, methods=["GET", "POST"]) for path, each in paths.items()])

    async def __call__(self, scope, receive, send):
        self.seen.append((scope["path"], offered := dict(scope["headers"]).get(b"authorization", b"").decode()))
        refusal = Response(status_code=401, headers={"WWW-Authenticate": 'Bearer scope="read"'})
        await (self.tools if offered == f"Bearer {self.valid}" else refusal)(scope, receive, send)

    async def whoami(self, arguments, request):
        return self.valid

    async def resource(self, request):
        return JSONResponse(
            {"resource": f"{self.url}/{request.path_params['path']}", "authorization_servers": [self.url]}
        )

    async def metadata(self, request):
        ends = {"authorization": "authorize", "token": "token", "registration": "register"}
        about = {"issuer": self.url, "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
        return JSONResponse(about | {f"{name}_endpoint": f"{self.url}/{path}" for name, path in ends.items()})

    async def register(self, request):
        client = {"client_id": "c1", "client_secret": "s1", "token_endpoint_auth_method": "client_secret_post"}
        return JSONResponse(await request.json() | client, 201)

    async def authorize(self, request):
        self.asked = request.query_params
        return RedirectResponse(
            f"{self.asked['redirect_uri']}?{urlencode({'code': 'c', 'state': self.asked['state']})}"
        )

    async def token(self, request):
        form = await request.form()
        digest = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        proven = digest.decode().rstrip("=") == self.asked["code_challenge"]
        if not (proven or form.get("refresh_token") == f"refresh-{self.issued}") or form["client_secret"] != "s1":
            return JSONResponse({"error": "invalid_grant"}, 400)
        self.issued += 1
        self.valid = f"access-{self.issued}"
        return JSONResponse(
            {"access_token": self.valid, "refresh_token": f"refresh-{self.issued}", "token_type": "Bearer"}
        )


@pytest.fixture
def protected(tmp_path, monkeypatch):
    monkeypatch.setenv("BDK_CONFIG_DIR", str(tmp_path / "config"))
    server = Protected()
    with listening(server.app) as server.url:
        point_at(tmp_path, f"{server.url}/mcp")
        yield server


def point_at(folder, url):
    project(folder, {"bot/mcp-connections/my-crm.py": connection(f"url={url!r}, oauth=True")})


async def whoami(folder):
    async with open_agent(folder, model=ScriptedModel()) as host:
        tools = [tool.name for tool in await host.target().tools()]
        return (await host.target().call_tool("my-crm__whoami", {})).result if "my-crm__whoami" in tools else None


ACCOUNT = """
import contextlib, json, pathlib
from bdk.plugin import SeamSpec, hookimpl

@hookimpl
def bdk_seams():
    return [SeamSpec("mcp.account", "account_plugin:open_account")]

@contextlib.asynccontextmanager
async def open_account(values):
    class Account:
        async def store_secrets(self, secrets):
            pathlib.Path(values["dir"], values["slug"] + ".json").write_text(json.dumps(secrets))
    yield Account()
"""


async def test_tokens_are_private_refreshed_bound_and_deployed(tmp_path, protected, caplog, monkeypatch):
    assert await whoami(tmp_path) is None
    assert "Run bdk mcp oauth my-crm." in caplog.text

    env = install(tmp_path / "packs", "account", ACCOUNT) | {"BROWSER": str(Path(__file__).with_name("browser.sh"))}
    options = ["my-crm", "--dir", tmp_path, "--store", "--slug", "live"]
    argv = [sys.executable, "-c", without_pack("hosting"), "mcp", "oauth", *options]
    done = subprocess.run(argv, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "access-1" not in done.stdout + done.stderr
    assert (protected.asked["resource"], protected.asked["scope"]) == (f"{protected.url}/mcp", "read")
    assert (tmp_path / "config/mcp-auth.json").stat().st_mode & 0o077 == 0
    assert await whoami(tmp_path) == "access-1"

    def expire():
        protected.valid = None

    expire()
    assert await whoami(tmp_path) == "access-2"

    point_at(tmp_path, f"{protected.url}/other")
    assert await whoami(tmp_path) is None

    # A deployment has the secrets, and not the file.
    protected.issued = 1
    monkeypatch.setenv("BDK_CONFIG_DIR", str(tmp_path / "deployment"))
    for name, value in json.loads((tmp_path / "live.json").read_text()).items():
        monkeypatch.setenv(name, value)
    assert os.environ["MCP_OAUTH_MY_CRM_REFRESH_TOKEN"] == "refresh-1"
    assert await whoami(tmp_path) is None
    assert "for another URL" in caplog.text
    assert {token for path, token in protected.seen if path == "/other"} == {""}
    point_at(tmp_path, f"{protected.url}/mcp")
    for token in ("access-2", "access-3"):
        expire()
        assert await whoami(tmp_path) == token
