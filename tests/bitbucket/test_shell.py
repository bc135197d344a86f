import asyncio
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters, types

from bdk.testing import run
from tests.bitbucket.cloud import CloudStandIn
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.scm.standin import AGENT, TOKEN

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize(("stand_in", "mode"), [(CloudStandIn, "legacy"), (DataCenterStandIn, "auto")])
def test_the_shell_and_the_mcp_server(stand_in, mode, tmp_path):
    answers = ["accept", "accept", "decline", "accept"]

    async def confirm(context, params):
        return types.ElicitResult(action=answers.pop(0))

    async def use(server):
        async with Client(server, mode=mode, elicitation_callback=confirm) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            assert "confined" in await call("repo_get", repo="acme/other")
            assert (await call("branch_list", limit=1))["limitReached"]
            assert (await call("tag_create", name="v1"))["changed"]
            assert (await call("build_set", commit="main", name="ci", state="success"))["changed"]
            assert (await call("build_list", commit="main"))["items"][0]["state"] == "success"
            assert (await call("branch_create", name="a/b"))["changed"]
            assert (await call("branch_delete", name="a/b"))["changed"]
            await call("pr_comment", number=1, body="Hi.")
            assert (await call("pr_comments", number=1))["items"][0]["body"].endswith("An AI agent wrote this._")
            assert "did not confirm" in await call("pr_merge", number=1)
            assert (await call("pr_merge", number=1))["changed"]

    with stand_in(tmp_path) as forge:
        pull = forge.open()

        def shell(*args):
            return run("bitbucket", *args, "--repo", forge.repo, env=forge.env)

        assert shell("pr", "list", "--json").json[0]["title"] == pull.title
        assert ("would-apply" in shell("pr", "merge", "1", "--dry-run").stdout, pull.state) == (True, "open")
        args = ["-m", "bdk", "bitbucket", "mcp", "--repo", forge.repo, "--allow-writes", "--elicitation-opt-in"]
        args += ["--audit-file", str(tmp_path / "audit")]
        asyncio.run(use(StdioServerParameters(command=sys.executable, args=args, env=os.environ | forge.env)))
    assert (pull.state, answers) == ("merged", [])
    assert json.loads((tmp_path / "audit").read_text().splitlines()[-1])["outcome"] == "ok"


def test_a_login_needs_consent_for_a_file_and_then_serves_commands(tmp_path):
    env = {"BDK_CONFIG_DIR": str(tmp_path / "config"), "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
    with DataCenterStandIn(tmp_path) as forge:
        command = [sys.executable, "-m", "bdk", "bitbucket", "auth", "login", f"{forge.url}/git", "--token-stdin"]

        def login(*more):
            return subprocess.run([*command, *more], input=TOKEN, env=os.environ | env, text=True, capture_output=True)

        assert "--allow-insecure-storage" in login().stderr
        assert login("--allow-insecure-storage").returncode == 0
        # This token is for Cloud, so it must not replace the login's.
        status = run("bitbucket", "auth", "status", "--check", "--json", env=env | {"BITBUCKET_TOKEN": "other"})
    assert (status.returncode, status.json["user"]) == (0, AGENT)
