import json
import time
from pathlib import Path

from bdk.testing import write_project

AGENT = {"bot/instructions.md": "Be brief."}
TOKEN = "correct-horse-battery"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def pack_env(folder):
    """The environment in which `sample_pack` is installed."""
    files = {
        "sample_pack.py": Path(__file__).with_name("sample_pack.py").read_text(),
        "sample_pack-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: sample-pack\nVersion: 1\n",
        "sample_pack-1.dist-info/entry_points.txt": "[bdk]\nsample = sample_pack\n",
    }
    return {"PYTHONPATH": str(write_project(folder, files))}


def eventually(check, timeout=60):
    deadline = time.monotonic() + timeout
    while not (found := check()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)
    return found


def turn(http, prefix="", message="Hello", **options):
    """Send a message to a new session, and return its events."""
    receipt = http.post(f"{prefix}/v1/session", json={"message": message}, **options)
    assert receipt.status_code == 200, receipt.text
    stream = http.get(f"{prefix}/v1/session/{receipt.json()['sessionId']}/stream?until=idle", **options)
    return [json.loads(line) for line in stream.text.splitlines() if line.strip()]


def answer(events):
    return next(event["data"]["text"] for event in events if event["type"] == "turn.completed")


def failure(response):
    body = response.json()
    assert body.keys() == {"ok", "error", "message"}
    assert body["ok"] is False
    return response.status_code, body["error"]
