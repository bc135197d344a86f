"""The control plane's routes and the commands that call or run it. Needs git and bubblewrap."""

import json
from contextlib import asynccontextmanager, closing

import aiohttp
from harness import bench
from timing import case

from bdk_hosting.plane.database import Database
from bdk_hosting.plane.identities import Identities
from tests.hosting.git_server import GitServer
from tests.hosting.hooks import release_hook
from tests.hosting.plane import control_plane


@asynccontextmanager
async def signed_in(work, env, *args):
    """A control plane, a client with a member's key, and the member's environment."""
    with control_plane(work, *args, env=env) as plane:
        user = plane.user("acme")
        headers = {"Authorization": f"Bearer {user.key}"}
        connector = aiohttp.TCPConnector(keepalive_timeout=1)
        async with aiohttp.ClientSession(
            plane.url, headers=headers, connector=connector, raise_for_status=True
        ) as http:
            yield plane, http, env | user.env | {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}


@case("deployments, with up to 30 secrets and 100 repositories each", 20, 200)
async def with_deployments(timer, count):
    secrets = {"values": {f"S{number}": "x" * 4096 for number in range(count * 3 // 20)}, "create": True}
    repos = [f"acme/r{number}" for number in range(count // 2)]
    with bench() as (work, env):
        async with signed_in(work, env) as (plane, http, env):
            for number in range(count):
                await timer.route(http, "POST /v1/deployments/{}/secrets", f"d{number}", json=secrets, runs=1)
                await timer.route(
                    http, "PUT /v1/deployments/{}/event-repos", f"d{number}", json={"repos": repos}, runs=1
                )
            await timer.route(http, "GET /v1/deployments")
            for path in ("", "/secrets"):
                await timer.route(http, f"GET /v1/deployments/{{}}{path}", "d0")
            for path in ("rotate-token", "stop"):
                await timer.route(http, f"POST /v1/deployments/{{}}/{path}", "d0")
            await timer.route(http, "DELETE /v1/deployments/{}/secrets/{}", "d0", "S0", runs=1)
            await timer.route(http, "DELETE /v1/deployments/{}", "d0", runs=1)

            remote = {"env": env, "remote": True, "runs": 2}
            timer.command("deployments --all", **remote)
            for label in ("deployment", "secrets list", "rotate-token", "stop"):
                timer.command(label, "d1", **remote)
            timer.command("secrets set", "d1", "S0", input=b"x", **remote)
            timer.command("secrets unset", "d1", "S0", **remote)
            timer.command("event-repos", "d1", *(f"--repo={repo}" for repo in repos), **remote)
            for slug in ("d1", "d2"):
                timer.command("delete --no-wait", slug, **remote | {"runs": 1})
            plane.stop()
            with timer.timing("hosting serve"):
                plane.start()


@case("git credentials, and as many MCP connections", 10, 100)
async def with_account(timer, count):
    credential = {"user": "x", "token": "t" * 4096, "shared": True}
    connection = {"url": "https://mcp.example/mcp", "grant": "g" * 4096, "oauthUrls": ["https://login.example"]}
    with bench() as (work, env):
        async with signed_in(work, env) as (_, http, env):
            for number in range(count):
                await timer.route(http, "PUT /v1/account/git/{}", f"h{number}.example", json=credential, runs=1)
                await timer.route(http, "PUT /v1/account/mcp/{}", f"c{number}", json=connection, runs=1)
            for label in ("GET /v1/account", "POST /v1/account/webhook", "GET /v1/account/webhook"):
                await timer.route(http, label)
            await timer.route(http, "GET /v1/account/git/{}", "h0.example")
            await timer.route(http, "GET /v1/account/mcp/{}", "c0")
            swap = {"expected": connection["grant"], "grant": connection["grant"]}
            await timer.route(http, "POST /v1/account/mcp/{}/grant", "c0", json=swap)
            await timer.route(http, "DELETE /v1/account/{}/{}", "mcp", "c0", runs=1)

            remote = {"env": env, "remote": True, "runs": 2}
            timer.command("account list --all", **remote)
            timer.command("account set-git", "h0.example", input=b"token", **remote)
            timer.command("account set-mcp", "c0", connection["url"], input=b"token", **remote)
            timer.command("account unset", "mcp", "c0", **remote)
            timer.command("account webhook", **remote)


@case("keys", 1_000, 10_000)
async def with_keys(timer, count):
    with bench() as (work, env):
        async with signed_in(work, env) as (plane, http, env):
            with closing(Database(plane.state)) as database, database.transaction():
                keys = [Identities(database).create_key("acme", None, "Key")[1] for _ in range(count)]
            operator = {"env": env | {"BDK_HOSTING_STATE_ROOT": str(plane.state)}, "runs": 1}
            timer.command("hosting keys create", **operator)
            timer.command("hosting keys list --all", **operator)
            timer.command("hosting keys revoke", keys[0].id, **operator)
            provider = ("--issuer=https://login.example", "--client-id=bdk", "--allow=*", "--public-client")
            timer.command("hosting oidc", *provider, **operator)
            invitation = timer.command("hosting invite", "someone", **operator).decode().strip()

            for path in ("health", "me"):
                await timer.route(http, f"GET /v1/{path}")
            login = json.loads(await timer.route(http, "POST /v1/logins", json={"keyName": "Laptop"}))
            await timer.route(http, "GET /login/{}", login["code"])
            await timer.route(http, "GET /login/callback", raise_for_status=False)  # With no provider, a refusal.
            await timer.route(http, "POST /login/{}", login["code"], data={"invitation": invitation}, runs=1)
            await timer.route(http, "POST /v1/logins/{}", login["code"], json={"secret": login["secret"]}, runs=1)
            timer.command("login", input=env["BDK_API_KEY"].encode(), env=env, remote=True, runs=2)
            for label in ("whoami", "logout"):
                timer.command(label, env=env, remote=True, runs=2)


@case("kB in a relayed webhook", 2_500, 25_000)
async def with_webhook(timer, count):
    with bench() as (work, env):
        async with signed_in(work, env) as (_, http, _):
            secret = json.loads(await timer.route(http, "POST /v1/account/webhook"))["secret"]
            for number in range(2):
                hook = release_hook(secret, "acme/shop", f"v{number}", body="x" * 1000 * count)
                sent = {"data": hook["content"], "headers": hook["headers"], "runs": 1}
                await timer.route(http, "POST /v1/hooks/{}/{}", "acme", "github", **sent)
            await timer.route(http, "GET /v1/events")
            await timer.route(http, "POST /v1/events", json={"after": 0, "repos": {"acme/shop": 0}})


@case("files in a deployment, and a tenth as many sessions", 300, 3_000)
async def with_release(timer, count):
    with bench() as (work, env), GitServer(work / "git") as git:
        project = work / "agent"
        for number in range(count):
            (project / f"{number}.txt").write_text(f"{number}\n" * 200)
        git.publish(project, "agent")
        shared = ("--share-env=OPENAI_BASE_URL", "--share-env=OPENAI_API_KEY")
        async with signed_in(work, env | git.env, *shared) as (_, http, env):
            timer.command("deploy", cwd=project, env=env, runs=1)
            await timer.route(
                http, "POST /a/{}/{}/v1/session", "acme", "agent", json={"message": "Hi"}, runs=count // 10
            )
            timer.command("cancel-runs", "agent", env=env, remote=True, runs=2)
            for label in ("sessions --prod", "logs --prod --once"):
                timer.command(label, cwd=project, env=env, remote=True, runs=2)
            for path in ("runs", "logs", "upgrade"):
                await timer.route(http, f"GET /v1/deployments/{{}}/{path}", "agent")
            await timer.route(http, "GET /v1/deployments/{}/rollouts/{}", "agent", 1)
            await timer.route(http, "POST /v1/deployments/{}/cancel-runs", "agent")
            timer.command("upgrade", "agent", env=env, runs=1)
            await timer.route(http, "POST /v1/deployments/{}/upgrade", "agent", runs=1)
            source = {"repo": f"https://{git.host}/agent.git"}
            await timer.route(http, "POST /v1/deployments/{}/releases", "agent", json=source, runs=1)
