import sys
from subprocess import run

import pytest

BROKEN = """
from bdk_diagnostics.discovery import Workspace
Workspace.resolve = lambda given: 1 / 0
from bdk.cli.main import main
main()
"""


@pytest.mark.parametrize("words", [["hosts", "list"], ["hosts", "select", "--clear", "--dry-run"]])
def test_a_fault_in_bdk_exits_7_without_a_traceback(words, tmp_path):
    done = run([sys.executable, "-c", BROKEN, *words], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "ZeroDivisionError" in done.stderr, "Traceback" in done.stderr) == (7, True, False), done
