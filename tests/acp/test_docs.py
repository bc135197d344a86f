import re
from pathlib import Path

from bdk.testing import run
from bdk_acp.engine.launch import read_launch

DOCS = Path(__file__).parents[2] / "docs"


def test_the_example_agent_is_valid():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "acp.md").read_text(), re.DOTALL)[1], names)
    launch = read_launch(names["agent"].model, names["agent"].model_options)
    assert (launch.command, launch.allow) == (["opencode", "acp"], ["edit"])


def test_the_bridges_documented_options_exist():
    documented = set(re.findall(r"^\| .*?`(--[a-z-]+)", (DOCS / "bridge.md").read_text(), re.MULTILINE))
    assert {"--agent"} <= documented <= set(re.findall(r"--[a-z-]+", run("bridge", "--help").stdout))
