import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import manual


def examples(page, language):
    return "\n".join(manual.blocks(page, language))


def execute(argv, agent, url):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {name: value for name, value in {**os.environ, **agent.env, "PATH": path, "AGENT": url}.items() if value}
    done = subprocess.run(argv, cwd=agent.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("sessions.md", ["Sunny in Oslo", "Echo: And tomorrow?", "refunded 7", "Look at the sky.", "Total"]),
        ("http-api.md", ["session.waiting", '"result":"Sunny in Oslo"']),
    ],
)
def test_the_shell_examples_run(local, served, page, expected):
    script = examples(page, "sh")
    for line in re.findall(r"bdk (?:chat|resume|logs|sessions?|cost)\b.*", script):
        assert "--url" in line or "--local" in line, "This would reach whatever listens on the default port."
    output = execute(["bash", "-euo", "pipefail", "-c", script], local, served.url)
    assert [text for text in expected if text not in output] == []


def test_the_python_example_runs(served):
    script = examples("http-api.md", "python").replace("http://127.0.0.1:3000/weather", served.url)
    assert served.url in script
    assert execute([sys.executable, "-c", script], served, served.url) == "Result: Sunny in Oslo\nTool calls: 1\n"
