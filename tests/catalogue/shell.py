"""Runs `bdk` in a process of its own, forked from one that has imported the libraries: the walk needs hundreds."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from bdk.cli.main import main
from bdk.testing import Finished

PRELOADED = ["bdk.cli.invocation", "bdk.cli.describe", "bdk_runtime.host", "aiohttp", "httpx", "jsonschema", "yaml"]


def bdk(*args, cwd, env=None, stdin=""):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "pytest", *PRELOADED])
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for stream, text in zip(streams, (stdin, "", ""), strict=True):
            stream.write_text(text)
        process = context.Process(target=_become_bdk, args=(args, cwd, {**os.environ, **(env or {})}, streams))
        process.start()
        try:
            process.join(100)
        finally:
            process.kill()
            process.join()
        return Finished(process.exitcode, streams[1].read_text(), streams[2].read_text())


def _become_bdk(args, cwd, env, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path += filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR), number)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["bdk", *args]
    main()
