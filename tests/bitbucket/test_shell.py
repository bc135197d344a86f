import asyncio
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters, types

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
            assert await call("repo_cat", path="OWNERS") == {"text": "wanda\n"}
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
        assert "takes approved or" in shell("pr", "review", "1", "--verdict", "yes").stderr
        assert ("would-apply" in shell("pr", "merge", "1", "--dry-run").stdout, pull.state) == (True, "open")
        args = ["-m", "bdk", "bitbucket", "mcp", "--repo", forge.repo, "--allow-writes", "--elicitation-opt-in"]
        args += ["--audit-file", str(tmp_path / "audit")]
        asyncio.run(use(StdioServerParameters(command=sys.executable, args=args, env=os.environ | forge.env)))
    assert (pull.state, answers) == ("merged", [])
    assert json.loads((tmp_path / "audit").read_text().splitlines()[-1])["outcome"] == "ok"


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    with DataCenterStandIn(tmp_path_factory.mktemp("forge")) as forge:
        yield forge


def client_of(forge, *options):
    args = ["-m", "bdk", "bitbucket", "mcp", *options]
    return Client(StdioServerParameters(command=sys.executable, args=args, env=os.environ | forge.env))


async def offered(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


async def test_by_default_it_only_reads_and_a_project_confines_it(forge):
    async with client_of(forge, "--project", "acme", "--exclude", "repo_cat") as client:
        tools = await offered(client)
        assert all(tool.annotations.read_only_hint and tool.output_schema for tool in tools.values())
        assert {"pr_get", "repo_cat"} & tools.keys() == {"pr_get"}
        with pytest.raises(MCPError, match="no tool"):
            await client.call_tool("pr_merge", {"repo": forge.repo, "number": 1})
        assert (await client.call_tool("repo_list", {})).structured_content["items"][0]["repo"] == forge.repo
        forge.calls.clear()
        for tool, given in [("repo_list", {"project": "other"}), ("repo_get", {"repo": "other/shop"})]:
            assert "confined to acme" in (await client.call_tool(tool, given)).content[0].text
    assert forge.calls == []


async def test_a_merge_needs_confirming_and_a_disclosure_is_not_doubled(forge):
    pull = forge.open()
    async with client_of(forge, "--repo", forge.repo, "--allow-writes") as client:
        with pytest.raises(MCPError) as raised:
            await client.call_tool("pr_merge", {"number": pull.number})
        for _ in range(2):
            await client.call_tool("pr_update", {"number": pull.number, "body": pull.body or "New."})
        assert (await client.call_tool("pr_update", {"number": pull.number, "title": "New", "body": ""})).is_error
    assert (raised.value.code, pull.state, pull.body) == (-32021, "open", "New.\n\n_An AI agent wrote this._")


async def test_chosen_tools_without_disclosure_or_confirmation(forge):
    pull = forge.open()
    options = "--allow-writes --allow-unconfirmed-merge --ai-disclosure=false --tools pr_merge,pr_comment"
    async with client_of(forge, *options.split()) as client:
        assert list(await offered(client)) == ["pr_merge"]
        await client.call_tool("pr_merge", {"repo": forge.repo, "number": pull.number})
    assert pull.state == "merged"


def test_a_piped_file_or_diff_is_exact(forge):
    text = "one\r\n\x1b[0mtwo"
    pull = forge.open(files={"dos.txt": text})
    cat = ["bitbucket", "repo", "cat", "dos.txt", "--ref", pull.branch, "--repo", forge.repo]
    assert (run(*cat, env=forge.env).stdout, run(*cat, "--json", env=forge.env).json) == (text, {"text": text})
    assert "+one\r\n" in run("bitbucket", "pr", "diff", str(pull.number), "--repo", forge.repo, env=forge.env).stdout


def test_a_mistaken_merge_is_refused(forge):
    pull = forge.open()
    mistakes = {("--head", ""): "is empty", ("--head", pull.head[0]): "at least 7", ("--method", "ff"): "or squash"}
    for options, message in mistakes.items():
        done = run("bitbucket", "pr", "merge", str(pull.number), "--repo", forge.repo, *options, env=forge.env)
        assert (message in done.stderr, pull.state) == (True, "open"), done


def test_only_an_empty_body_clears_a_description_and_one_that_is_not_utf8_is_refused(forge):
    pull = forge.open(body="Words.")
    update = ["bitbucket", "pr", "update", str(pull.number), "--repo", forge.repo]
    assert "The body is not UTF-8." in run(*update, "--body", "caf\udce9", env=forge.env).stderr
    assert (run(*update, "--title", "New", env=forge.env).returncode, pull.body) == (0, "Words.")
    assert (run(*update, "--body", "", env=forge.env).returncode, pull.body) == (0, "")


def test_a_tool_that_is_asked_for_and_withheld_is_named(forge):
    done = run("bitbucket", "mcp", "--tools", "pr_get,pr_merge", env=forge.env)
    assert "Not offered without --allow-writes: pr_merge." in done.stderr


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
