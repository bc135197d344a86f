"""An ACP v1 agent that does what the last words of its prompt say. It keeps a journal in its working folder."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

OPTIONS = [
    {"optionId": f"id-{kind}", "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]
servers = []


def note(**entry):
    with Path("journal").open("a") as file:
        file.write(json.dumps(entry) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    if not (line := sys.stdin.readline()):
        sys.exit()
    message = json.loads(line)
    note(**message)
    return message


def call_mcp(name, arguments):
    server = subprocess.Popen([servers[0]["command"], *servers[0]["args"]], stdin=-1, stdout=-1, text=True)

    def ask(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline()) if "id" in message else None

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    ask(id=1, method="initialize", params=hello)
    ask(method="notifications/initialized")
    return ask(id=2, method="tools/call", params={"name": name, "arguments": arguments})["result"]["content"][0]["text"]


def prompt(session, text):  # noqa: C901
    def update(kind, /, **fields):
        send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})

    def say(words, kind="agent_message_chunk"):
        update(kind, content={"type": "text", "text": words})

    def ask(call_id, **fields):
        asked = {"sessionId": session, "toolCall": {"toolCallId": call_id, **fields}, "options": OPTIONS}
        send(id="p", method="session/request_permission", params=asked)
        while "result" not in (answer := receive()):
            pass
        return answer["result"]["outcome"].get("optionId")

    order = text.split("\n\n")[-1]
    if "twice" in text:
        update("tool_call", toolCallId="t", title="Copy", kind="execute", rawInput={"command": "cp a /b"})
        if not (ask("t", rawInput={"folder": "/"}) and ask("t", title="cp")):
            return "cancelled"
        update("tool_call_update", toolCallId="t", status="completed", rawOutput="copied")
        say("copied")
    elif order == "nested":
        ask("n", title="MCP: tool", kind="other")
        result = call_mcp("weather", {"city": "Oslo"})
        update("tool_call_update", toolCallId="n", status="completed", rawOutput=result)
        say(result)
    elif "same call again" in text or order == "edit":
        update("tool_call", toolCallId="e", title="Edit a.txt", kind="edit", rawInput={"path": "a.txt"})
        if not (chosen := ask("e", rawInput={})):  # OpenCode blanks the input when it asks about a read.
            return "cancelled"
        if is_allowed := chosen == "id-allow_once":
            note(edited=True)
        update("tool_call_update", toolCallId="e", status="completed" if is_allowed else "failed", rawOutput="saved")
        say("edited" if is_allowed else "left alone")
    elif order == "look":
        say("hm", "agent_thought_chunk")
        say("Looking.")
        update("tool_call", toolCallId="r", title="Read a.txt", kind="read")
        content = [{"type": "content", "content": {"type": "text", "text": "hello"}}]
        update("tool_call_update", toolCallId="r", status="completed", content=content)
        say("It says hello.")
    elif order.startswith("call "):
        name = order.split()[1]
        update("tool_call", toolCallId="m", title=f"mcp__bdk__{name}", kind="other")
        result = call_mcp(name, {"city": "Oslo"})
        update("tool_call_update", toolCallId="m", status="completed")
        say(result)
    elif order == "hang":
        note(pids=[os.getpid(), subprocess.Popen(["sleep", "300"], start_new_session=True).pid])
        say("working")
        while receive().get("method") != "session/cancel":
            pass
        return "cancelled"
    elif order.startswith("cat "):
        say(subprocess.run(order.split(), capture_output=True, text=True).stdout or "nothing")
    elif order == "halves":  # As JavaScript leaves an emoji that it has cut.
        say("Cut \ud83d")
        update("tool_call", toolCallId="h", title="Read \ud83d", kind="read", status="completed", rawOutput="\ud83d")
        say("Done.")
    elif order == "die":
        sys.exit("out of luck")
    elif order == "refuse":
        return "refusal"
    else:
        say(json.dumps(dict(os.environ)) if order == "env" else f"heard: {text}")
    return "end_turn"


while True:
    request = receive()
    method, params = request.get("method"), request.get("params")
    if method == "initialize":
        send(
            id=request["id"], result={"protocolVersion": 1, "agentCapabilities": {"loadSession": "--loads" in sys.argv}}
        )
    elif method in ("session/new", "session/load"):
        servers = params["mcpServers"]
        if method == "session/load":
            replayed = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "REPLAYED"}}
            send(method="session/update", params={"sessionId": params["sessionId"], "update": replayed})
        modes = {"currentModeId": "auto", "availableModes": [{"id": m, "name": m} for m in ("auto", "default")]}
        named = {"sessionId": uuid.uuid4().hex} if method == "session/new" else {}
        send(id=request["id"], result={"modes": modes, **named})
    elif method == "session/set_mode":
        note(mode=params["modeId"])
        send(id=request["id"], result={})
    elif method == "session/prompt":
        words = "".join(block.get("text", "") for block in params["prompt"])
        send(id=request["id"], result={"stopReason": prompt(params["sessionId"], words)})
