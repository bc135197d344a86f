"""A stand-in for the GitHub CLI and its webhook extension. Its state is in the folder that GH_STATE names."""

import json
import os
import signal
import sys
from pathlib import Path

state, args = Path(os.environ["GH_STATE"]), sys.argv[1:]
extension = state / "extension"
with (state / "calls").open("a") as calls:
    seen = [name for name in os.environ if name.startswith("GITHUB_")]
    print(json.dumps({"args": args, "variables": seen, "pid": os.getpid()}), file=calls)

match args:
    case ["--version"]:
        print("gh version 2.92.0")
    case ["extension", "list"] if extension.exists():
        print(f"gh webhook\tcli/gh-webhook\t{extension.read_text()}")
    case ["extension", "remove", "webhook"]:
        extension.unlink()
    case ["extension", "install", "cli/gh-webhook", "--pin", version]:
        extension.write_text(version)
    case ["webhook", "forward", *flags] if flags != ["--help"]:
        if "--repo=acme/taken" in flags:
            sys.exit(
                "Error: error creating webhook: HTTP 422: Validation Failed\nHook already exists on this repository"
            )
        if not (state / "dropped").exists():
            (state / "dropped").touch()
            sys.exit("Error: unable to connect to webhooks server, forwarding stopped")
        print("notice: no `--url` specified; printing webhook payloads to stdout", file=sys.stderr)
        for event, body in [("star", "{}"), ("pull_request", json.dumps({"body": "x" * 1_000_000}))]:
            print(f'[LOG] received event "{event}"', file=sys.stderr, flush=True)
            print(body, flush=True)
        signal.pause()
