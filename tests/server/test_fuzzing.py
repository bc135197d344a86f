import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from bdk.testing import serve, write_project
from tests.server.support import AGENT, BEARER, TOKEN

TOOL = "from bdk import tool\n\n@tool\ndef double(n: int) -> int:\n    'Twice n.'\n    return n * 2\n"
# A real session and tool get the requests past the 404s. `until` keeps a stream from following for ever.
CONFIG = """
[parameters]
"query.until" = "idle"
"path.sessionId" = "{session}"
"path.name" = "double"

[[operations]]
include-method = "DELETE"
parameters = {{ "path.sessionId" = "gone" }}
"""


@pytest.mark.heavy
@pytest.mark.timeout(600)
def test_schemathesis_finds_no_server_error(tmp_path, env):
    project = write_project(tmp_path / "helper", {**AGENT, "bot/tools/double.py": TOOL})
    # Without the sample pack, whose routes fail on purpose.
    with serve(project, "--dev", "--bearer-token", TOKEN, env={**env, "PYTHONPATH": None}) as server:
        receipt = httpx.post(f"{server.url}/v1/session", json={"message": "Hello"}, headers=BEARER).json()
        write_project(tmp_path, {"schemathesis.toml": CONFIG.format(session=receipt["sessionId"])})
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/v1/openapi.json"),
            *("--url", server.url, "--header", f"Authorization: Bearer {TOKEN}", "--checks", "not_a_server_error"),
            *("--seed", "1", "--max-examples", "15", "--generation-database", "none", "--max-redirects", "0"),
            *("--suppress-health-check", "all", "--request-timeout", "60"),
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr + server.stderr[-4000:]
        assert "Traceback" not in server.stderr
