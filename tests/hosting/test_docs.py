import re
import shlex

import httpx
import pytest

from bdk import registry
from bdk.testing import write_project
from bdk_hosting import plugin, settings
from tests.core.packs import install
from tests.hosting.plane import control_plane
from tests.manual import block, blocks, page

PAGES = ("hosting.md", "control-plane.md")
TEXT = "".join(map(page, PAGES))
COMMANDS = {spec.name: registry.load(spec.load) for spec in plugin.bdk_commands()}
PACK = """
from bdk.plugin import RouterSpec, hookimpl

@hookimpl
def bdk_routers():
    return [RouterSpec("greeting", "greeting_routes:router", "control-plane")]
"""


def test_everything_is_documented():
    flags = {f"--{option.name}" for command in COMMANDS.values() for option in command.options}
    assert [name for name in (*COMMANDS, *flags, *(each.name for each in settings.ALL)) if name not in TEXT] == []


def test_the_examples_name_real_options():
    lines = re.findall(r"^bdk ([^|#\n]*)", "".join(each for name in PAGES for each in blocks(name, "sh")), re.MULTILINE)
    ours = [(line, name) for line in lines for name in COMMANDS if f"{line} ".startswith(f"{name} ")]
    assert len(ours) >= 5
    for line, name in ours:
        flags = {word[2:] for word in shlex.split(line) if word.startswith("--")}
        assert flags <= {option.name for option in COMMANDS[name].options}, line


@pytest.mark.heavy
def test_another_pack_adds_a_route(tmp_path):
    env = install(tmp_path / "packs", "greeting", PACK)
    write_project(tmp_path / "packs", {"greeting_routes.py": block("hooks.md", "python", "ControlPlane")})
    with control_plane(tmp_path, env=env) as plane:
        assert plane.user("acme").http.get("/v1/greeting").json().endswith(" of acme.")
        assert httpx.get(f"{plane.url}/v1/greeting").status_code == 401
