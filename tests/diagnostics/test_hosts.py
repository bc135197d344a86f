import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from bdk.errors import BdkError
from bdk.testing import serve, write_project
from bdk_diagnostics import descriptors
from bdk_diagnostics.discovery import Workspace
from tests import manual
from tests.diagnostics.support import FILES


def copy_descriptor(shop, machine, name, **changes):
    [file] = shop.runtimes.glob("*.json")
    own = {"runtimeId": name, "workspacePath": str(machine.repo)}
    write_project(machine.runtimes, {f"{name}.json": json.dumps(json.loads(file.read_text()) | own | changes)})


def test_the_manuals_commands(shop):
    lines = "".join(manual.blocks("diagnostics.md", "sh")).splitlines()
    listed, status, errors, seeded, stock = (shop.bdk(*shlex.split(line)[1:]) for line in lines)
    assert re.search(rf"{shop.id} +Ready +{shop.server.process.pid} ", listed.stdout)
    assert f"pid: {shop.server.process.pid}" in status.stdout
    assert errors.stdout.startswith("errors:")
    assert (seeded.stdout, stock.stdout) == ("Seeded 50 products.\n", "products: 50\n")


def test_the_descriptor_and_the_socket_are_private(shop):
    [file] = shop.runtimes.glob("*.json")
    feature = json.loads(file.read_text())["features"]["mcp"]
    assert {Path(path).stat().st_mode & 0o777 for path in (file, feature["endpoint"])} == {0o600}
    assert feature["nonce"] not in shop.bdk("hosts", "list", "--output", "json").stdout


async def test_each_status_and_its_exit_code(shop, machine, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", machine.env["XDG_RUNTIME_DIR"])
    workspace = Workspace.resolve(None, str(write_project(machine.repo / "deep", {})))
    feature = json.loads(next(shop.runtimes.glob("*.json")).read_text())["features"]["mcp"]

    async def exit_code(name=None):
        with pytest.raises(BdkError) as caught:
            await workspace.choose(name, "mcp")
        return caught.value.exit_code

    assert await exit_code() == 3
    cases = {
        "stale": ({"processStart": "another"}, "Stale", 5),
        "invalid": ({"url": 3}, "Invalid", 5),
        "newer": ({"schemaVersion": 2, "url": 3}, "VersionMismatch", 6),
        "protocol": ({"features": {"mcp": feature | {"protocolVersion": 2}}}, "VersionMismatch", 6),
        "bare": ({"features": {}}, "FeatureUnavailable", 5),
        "nonce": ({"features": {"mcp": feature | {"nonce": "wrong"}}}, "Unreachable", 5),
        "deaf": ({"features": {"mcp": feature | {"endpoint": str(machine.repo / "none")}}}, "Unreachable", 5),
    }
    for name, (changes, status, code) in cases.items():
        copy_descriptor(shop, machine, name, **changes)
        assert ((await workspace.named(name, "mcp")).info.status, await exit_code(name)) == (status, code)
    copy_descriptor(shop, machine, "elsewhere", workspacePath="/elsewhere")
    copy_descriptor(shop, machine, "one")
    assert (await workspace.choose(None, "mcp")).info.runtime_id == "one"
    copy_descriptor(shop, machine, "two")
    assert await exit_code() == 4
    workspace.select("two")
    assert (await workspace.choose()).info.runtime_id == "two"
    (machine.runtimes / "two.json").unlink()
    assert await exit_code() == 5


def test_a_registry_that_others_can_write_is_refused(machine, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", machine.env["XDG_RUNTIME_DIR"])
    descriptors.folder("runtimes", create=True).chmod(0o777)
    with pytest.raises(BdkError, match="Other users can change"):
        descriptors.folder("runtimes")


def test_kill_spares_a_process_that_has_a_dead_servers_id(shop, machine):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        copy_descriptor(shop, machine, "dead", processId=bystander.pid, features={})
        assert machine.bdk("hosts", "kill", "dead", "--yes").returncode == 5
        assert machine.bdk("hosts", "kill", "--all", "--yes", "--json").json["hosts"] == []
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


@pytest.mark.heavy
def test_select_kill_and_clean(machine):
    def outcomes(*args):
        return [each["outcome"] for each in machine.bdk("hosts", *args, "--json").json["hosts"]]

    a, b, c = (write_project(machine.repo / name, FILES) for name in "abc")
    with (
        serve(a, "--dev", env=machine.env) as first,
        serve(b, "--diagnostics", env=machine.env) as second,
        serve(c, env=machine.env) as plain,
    ):
        one, two = (each["runtimeId"] for each in machine.bdk("hosts", "versions", "--json").json["hosts"])
        assert machine.bdk("host", "run", "pid").returncode == 4
        machine.bdk("hosts", "select", two)
        assert machine.bdk("host", "run", "pid", "--json").json["output"] == second.process.pid
        assert machine.bdk("host", "run", "--host", one, "--", "pid", "--nope").returncode == 2
        assert machine.bdk("host", "run", "wipe", "shop").returncode == 2
        assert machine.bdk("host", "run", "wipe", "shop", "--confirmation", "wipe shop").stdout == "wiped\n"
        assert outcomes("kill", "--all") == ["confirmation-required"] * 2
        assert outcomes("kill", two, "--yes", "--force") == ["terminated"]
        assert machine.bdk("hosts", "current").returncode == 5
        assert (outcomes("clean"), outcomes("clean", "--yes")) == (["confirmation-required"], ["removed"])
        assert one in machine.bdk("hosts", "current", "--output", "text").stdout
        assert outcomes("kill", "--all", "--yes") == ["terminated"]
        assert (first.process.wait(), plain.process.poll()) == (0, None)
    assert not list(machine.runtimes.iterdir())
