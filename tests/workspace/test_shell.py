import asyncio
import socket
import subprocess
import uuid
from pathlib import Path

import psutil
import pytest

from bdk.testing import call, run, serve, write_project
from bdk_runtime.loading.loader import load_project, run_checks
from bdk_runtime.workspace.checks import exposed_hosts
from bdk_runtime.workspace.sandbox import Confinement, confine, seatbelt_options
from tests.workspace.bench import AGENT

pytestmark = pytest.mark.heavy  # They need bubblewrap, and are never skipped.


def sandbox(arguments):
    return {"bot/sandbox/sandbox.py": f"from bdk_runtime.workspace import Sandbox\nsandbox = Sandbox({arguments})\n"}


def running(marker):
    return [found for found in psutil.process_iter(["cmdline"]) if marker in " ".join(found.info["cmdline"] or [])]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def test_the_shell_shares_the_workspace_with_the_file_tools(bench):
    session_id = await bench.start(
        call("write", path="in.txt", content="b\na\n"),
        call("shell", command="sort in.txt > out.txt; pwd; echo oops >&2; echo x > /tmp/x; cat; exit 3"),
        call("read", path="out.txt"),
        call("shell", command="ls /tmp"),
    )
    assert (await bench.outputs(session_id))[1:] == ["/workspace\noops\n[Exit code 3.]", "1\ta\n2\tb", "[No output.]"]


async def test_it_sees_no_secret_and_changes_nothing_else(bench, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hush")
    assert "hush" not in await bench.ok("shell", command="env; cat /proc/[0-9]*/environ")
    for path in (bench.host.project.root, bench.host.state_dir, Path.home(), "/etc/shadow", "/run", "../.env"):
        assert await bench.ok("shell", command=f"test -e {path} || echo unseen") == "unseen\n"
    assert (await bench.ok("shell", command="touch /usr/bin/bdk-test /x")).count("Read-only file system") == 2
    assert await bench.ok("shell", command="grep CapEff /proc/self/status") == f"CapEff:\t{0:016}\n"


@pytest.mark.parametrize(("files", "reached"), [({}, False), (sandbox("network=True"), True)])
async def test_the_network_is_off_unless_allowed(bench, reached):
    with socket.create_server(("127.0.0.1", 0)) as server:
        output = await bench.ok("shell", command=f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]} && echo in")
    assert (output == "in\n") is reached


@pytest.mark.parametrize("files", [sandbox("env={'A': 'b'}, read_only=['data']") | {"data/x": "shown"}])
async def test_an_author_can_show_more(bench):
    data = bench.host.project.root / "data"
    assert await bench.ok("shell", command=f"echo $A; cat {data}/x; echo; ls -A {data}/..") == "b\nshown\ndata\n"
    assert "Read-only" in await bench.ok("shell", command=f"touch {data}/x")


def test_what_is_hidden_stays_so_within_what_is_shown(tmp_path):
    write_project(tmp_path, {"open": "a", "key": "hush", "app/.env": "hush", "app/data/x": "b"})
    confinement = Confinement(
        cwd=tmp_path, read_only=[tmp_path / "app/data", tmp_path], hidden=[tmp_path / "app", tmp_path / "key"]
    )
    command = confine(["/bin/cat", "open", "key", "app/.env", "app/data/x"], confinement)
    assert subprocess.run(command, capture_output=True, env={}, start_new_session=True).stdout == b"ab"


@pytest.mark.parametrize("files", [sandbox("timeout=0.3")])
async def test_time_is_limited(bench):
    marker = uuid.uuid4().hex
    assert "limit of 0.3 seconds" in await bench.error("shell", command=f"trap '' TERM; sleep 999; : {marker}")
    await until(lambda: not running(marker))


async def test_output_is_limited(bench):
    output = await bench.ok("shell", command="seq 100000")
    assert (output[:4], output[-7:], len(output) < 31_000) == ("1\n2\n", "100000\n", True)
    assert "bytes left out" in output
    assert (await bench.error("shell", command="yes")).endswith("[Killed for printing more than 16 MiB.]")
    assert "size limit exceeded" in await bench.ok("shell", command="truncate -s 2G big; true")
    assert "at most 100,000 bytes" in await bench.error("shell", command=":" * 100_001)


async def test_nothing_outlives_its_command(bench):
    marker = uuid.uuid4().hex
    assert await bench.ok("shell", command=f"setsid bash -c 'sleep 999; : {marker}' & echo left") == "left\n"
    await until(lambda: not running(marker))


async def test_stopping_the_turn_kills_the_command(bench):
    marker = uuid.uuid4().hex
    command = f"setsid bash -c 'touch started; sleep 999; : {marker}' & wait"
    turn = asyncio.create_task(bench.start(call("shell", command=command)))
    await until(lambda: list(bench.host.state_dir.glob("workspaces/*/started")))
    assert running(marker)
    await bench.host.target().stop(next(bench.host.state_dir.glob("workspaces/*/started")).parent.name)
    await turn
    await until(lambda: not running(marker))


async def test_it_refuses_without_a_working_sandbox(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "bwrap is missing. On Linux, install bubblewrap" in await bench.error("shell", command="touch ran")
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    refusal = await bench.error("shell", command="touch ran")
    assert "did not start: bwrap: setting up uid map" in refusal
    assert "user namespaces" in refusal
    assert not (bench.folder / "ran").exists()
    run_checks(bench.host.project)
    assert ["setting up uid map" in found.remedy for found in bench.host.project.diagnostics] == [True]


async def test_a_working_sandbox_gets_no_warning(bench):
    run_checks(bench.host.project)
    assert bench.host.project.diagnostics == []


@pytest.mark.parametrize(("files", "refused"), [({}, False), (sandbox("network=True"), True)])
async def test_after_a_reload_only_a_shell_with_the_network_is_refused(bench, refused):
    exposed_hosts.add(bench.host)
    assert ("--bearer-token" in (await bench.call("shell", command=":")).result) is refused


def test_a_shell_with_the_network_needs_a_server_with_a_token(tmp_path):
    project = write_project(tmp_path, AGENT | sandbox("network=True"))
    env = {"BDK_MODEL": "openai/unused", "OPENAI_API_KEY": "unused"}
    refused = run("serve", "--port=0", cwd=project, env=env)
    assert (refused.returncode, "--bearer-token" in refused.stderr) == (2, True), refused.stderr
    with serve(project, "--bearer-token", "operator-token-for-tests", env=env) as server:
        assert "network=True" not in server.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("network='no'", "network"), ("read_only=['gone']", "does not exist"), ("read_only=['.']", "may hold secrets")],
)
def test_bad_settings_are_diagnosed(tmp_path, arguments, message):
    (error,) = load_project(write_project(tmp_path, AGENT | sandbox(arguments))).errors
    assert message in error.message
    assert error.file == "bot/sandbox/sandbox.py"


def test_the_macos_profile_takes_paths_as_parameters():
    odd = Path('/Users/a") (allow default')
    *parameters, _, profile = seatbelt_options(Confinement(cwd=odd, writable={odd: odd}))
    assert any(parameter.endswith(f"={odd}") for parameter in parameters)
    assert "(deny default)" in profile
    assert "allow default" not in profile
    assert "network" not in profile
