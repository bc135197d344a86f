import contextlib
import json
import socket
import sys
import threading
import time
from pathlib import Path

import uvicorn

from bdk.models import ToolResult
from bdk.testing import call, write_project

SMALL_SERVER = str(Path(__file__).with_name("small_server.py"))


def connection(arguments):
    return f"from bdk_mcp import Connection, OAuth\nconnection = Connection({arguments})\n"


def small(options="", *args):
    return connection(f"command={sys.executable!r}, args={['-S', SMALL_SERVER, *args]!r}, {options}")


def project(folder, files):
    return write_project(folder, {"bot/instructions.md": "Help.", **files})


def obey(request):
    """A model that takes `TOOL JSON` as an order, and then repeats the result. It echoes anything else."""
    last = request.messages[-1]
    if isinstance(last, ToolResult):
        return last.text
    name, _, arguments = last.text.partition(" ")
    return call(name, json.loads(arguments)) if arguments.startswith("{") else f"Heard {last.text}"


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)
    return found


@contextlib.contextmanager
def listening(app, port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0.1, ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def without_pack(name):
    """Code that runs `bdk` without a bundled pack, whose seam a test fills itself."""
    drop = f"r = registry.installed(); r.__init__([pack for pack in r.packs if pack.name != {name!r}])"
    return f"from bdk import registry; {drop}; from bdk.cli.main import main; raise SystemExit(main())"
