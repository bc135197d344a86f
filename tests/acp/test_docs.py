import re

from bdk.testing import run
from bdk_acp.engine.launch import read_launch
from tests import manual


def test_the_example_agent_is_valid():
    names = {}
    exec(manual.blocks("acp.md", "python")[0], names)
    launch = read_launch(names["agent"].model, names["agent"].model_options)
    assert (launch.command, launch.allow) == (["opencode", "acp"], ["edit"])


def test_the_bridges_documented_options_exist():
    documented = set(re.findall(r"^\| .*?`(--[a-z-]+)", manual.page("bridge.md"), re.MULTILINE))
    assert {"--agent"} <= documented <= set(re.findall(r"--[a-z-]+", run("bridge", "--help").stdout))
