import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.core.terminal import terminal

CASES = [
    ("bdk chirp au", "bdk chirp auth"),
    ("bdk chirp auth l", "bdk chirp auth login"),
    ("bdk echo --mes", "bdk echo --message"),
    ("bdk touch unus", "bdk touch unusual.txt"),
]
SHELLS = {
    "bash": (["bash", "--norc", "-i"], 'eval "$(bdk completions bash)"'),
    "zsh": (["zsh", "-f", "-i"], 'autoload compinit; compinit -u -D; eval "$(bdk completions zsh)"'),
}


@pytest.fixture
def env(sample_env, tmp_path):
    (tmp_path / "unusual.txt").touch()
    return sample_env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "TERM": "dumb"}


def need(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")


@pytest.mark.parametrize("shell", ["bash", pytest.param("zsh", marks=pytest.mark.heavy)])
def test_the_tab_key(shell, env, tmp_path):
    need(shell)
    argv, load = SHELLS[shell]
    with terminal(argv, env, tmp_path) as screen:
        screen.type(f"bindkey -e; {load}; PS1=$(echo PROMPT | tr A-Z a-z)\n")
        for typed, completed in CASES:
            screen.expect("prompt")
            # Ctrl-A goes to the start of the line, so that the shell prints the line and does not run it.
            screen.type(f"{typed}\t\x01printf '%s/' \n")
            screen.expect(completed.replace(" ", "/") + "/")


@pytest.mark.heavy
def test_fish(env, tmp_path):
    need("fish")
    script = "bdk completions fish | source; " + "; ".join(f"complete -C '{typed}'" for typed, _ in CASES)
    argv = ["fish", "--no-config", "-c", script]
    lines = subprocess.check_output(argv, env=os.environ | env, cwd=tmp_path, text=True).splitlines()
    assert [line.split("\t")[0] for line in lines] == [completed.split()[-1] for _, completed in CASES]
