"""A stdio MCP server of the older era that starts at once. With `stubborn`, it ignores EOF and SIGTERM."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

READS = {"readOnlyHint": True}
TOOLS = {"env.get": READS, "pid": READS, "fail": {}, "crash": {}, "touch": {"idempotentHint": True}, "report": READS}
for count in (int(word[6:]) for word in sys.argv if word.startswith("tools=")):
    TOOLS |= {f"more_{number}": READS for number in range(count)}


def call(name, arguments):
    if name == "crash":
        with Path("crashes").open("a") as file:
            file.write("x")
        sys.exit(f"out of luck with {os.environ.get('KEY')}")
    if name == "touch":
        Path("touched").touch()
    if name == "pid" and "stubborn" in sys.argv:  # As a browser is started: in a session of its own.
        helper = subprocess.Popen(["sleep", "120"], start_new_session=True, stdout=subprocess.DEVNULL)
        return {"content": [{"type": "text", "text": f"{os.getpid()} {helper.pid}"}]}
    if "rows" in arguments:
        rows = {"rows": [{"id": number, "name": "x" * 30} for number in range(arguments["rows"])]}
        return {"content": [{"type": "text", "text": json.dumps(rows)}], "structuredContent": rows}
    text = {"env.get": os.environ.get(arguments.get("name", ""), "unset"), "pid": str(os.getpid())}.get(name, name)
    result = {"content": [{"type": "text", "text": text}], "isError": name == "fail"}
    return result | ({"structuredContent": {"rows": 3}} if name == "report" else {})


def answer(method, params):
    if method == "initialize":
        about = {"name": "small", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        tools = [{"name": n, "inputSchema": {"type": "object"}, "annotations": a} for n, a in TOOLS.items()]
        return {"result": {"tools": tools[2:]} if params.get("cursor") else {"tools": tools[:2], "nextCursor": "2"}}
    if method == "tools/call":
        return {"result": call(params["name"], params.get("arguments") or {})}
    return {"error": {"code": -32601, "message": "Method not found"}}


if "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
print("Starting up", flush=True)
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        reply = answer(message["method"], message.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
if "stubborn" in sys.argv:
    time.sleep(120)
