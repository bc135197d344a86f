"""The `bdk` command. Help and the version import no command, and neither cleo nor asyncio."""

import gc
import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import NoReturn

from bdk import registry
from bdk.cli import imports, overview, routing
from bdk.cli.console import Console, OutputClosedError
from bdk.plugin import CommandSpec, SeamSpec

_EXIT_SECONDS = 3.0


def main() -> NoReturn:
    gc.disable()  # Imports make little garbage, and looking for it is a good part of starting.
    imports.skip_unused()
    _open_standard_streams()
    console = Console(sys.stdout.buffer)
    try:
        status = _run(sys.argv[1:], console)
    except KeyboardInterrupt:
        status = 130
    except OutputClosedError:
        _discard(console.stdout.fileno())
        status = 141
    try:
        sys.stdout.flush()  # While a command runs, it too leads to stderr.
        sys.stderr.flush()
    except OSError:
        _discard(1, 2)
    gc.freeze()
    _limit_wait_for_threads(status)
    sys.exit(status)


def _discard(*descriptors: int) -> None:
    """Python flushes again on its way out, and makes the status 120 if that fails."""
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _limit_wait_for_threads(status: int) -> None:
    """Python's exit waits for every thread, even that of a tool which timed out in `asyncio.to_thread`."""
    if (threading := sys.modules.get("threading")) and sum(not each.daemon for each in threading.enumerate()) > 1:
        timer = threading.Timer(_EXIT_SECONDS, os._exit, [status])
        timer.daemon = True
        timer.start()


def _open_standard_streams() -> None:
    """A service manager may start us with one closed, whose descriptor the next file to be opened would get."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r" if name == "stdin" else "w"))


def _run(tokens: list[str], console: Console) -> int:
    try:
        return _route(tokens, console)
    except Exception as error:
        from bdk.cli.invocation import report

        console.jsonl = _mentions(tokens, "--log-format", "jsonl")
        if _mentions(tokens, "--output", "yaml"):
            return report(error, console, "yaml")
        return report(error, console, "json" if _mentions(tokens, "--output", "json") else None)


def _route(tokens: list[str], console: Console) -> int:
    if tokens in (["-V"], ["--version"], ["version"]):
        console.line(registry.version())
        return 0
    if tokens[:1] == ["__complete"]:
        from bdk.cli.completion import complete

        complete(tokens[1:], console)
        return 0
    name, rest = routing.route(_spelled_out(tokens))
    failed = [pack for pack in registry.installed().packs if pack.error and name not in ("plugins", "doctor")]
    warnings = [f"The pack {pack.name} failed to load ({pack.error}). See bdk plugins." for pack in failed]
    if name in (commands := routing.commands()):
        from bdk.cli.invocation import Invocation

        status = Invocation(commands[name], rest, console).run(warnings)
        if status == 0 and os.isatty(2) and not (console.quiet or console.jsonl or "--dry-run" in rest):
            _show_notice(console)
        return status
    for warning in warnings:
        console.warn(warning)
    return _route_group(name, rest, console)


def _show_notice(console: Console) -> None:
    """The seam `shell.notice` returns a line for the person at the terminal, or `None`. It cannot fail a command."""
    try:
        seam = registry.installed().declared(SeamSpec).get("shell.notice")
        if seam and (notice := registry.load(seam.load)()):
            console.note(notice)
    except Exception as error:
        console.debug(f"The seam shell.notice failed: {error!r}")


def _route_group(name: str, rest: list[str], console: Console) -> int:
    """`name` is empty, or only the start of commands' names."""
    if rest and rest[0] == "--describe":
        from bdk.cli.invocation import Invocation

        spec = CommandSpec("--describe", "List the commands.", "bdk.cli.commands.catalogue:ShowCatalogue")
        return Invocation(spec, [*rest[1:], "--", name], console).run([])
    if rest and rest[0] not in ("help", "--help", "-h"):
        raise routing.unknown_command(name, rest[0])
    if rest[1:] and rest[0] == "help":
        return _route(["help", *name.split(), *rest[1:]], console)
    console.line(overview.group_help(name) if name else overview.overview())
    return 0 if rest or name else 1


def _spelled_out(tokens: list[str]) -> list[str]:
    if tokens[:1] in (["-V"], ["--version"]):
        return ["version", *tokens[1:]]
    if tokens[:1] == ["help"] and not any(token.startswith("-") for token in tokens):
        return [*tokens[1:], "--help"]
    return tokens


def _mentions(tokens: Sequence[str], option: str, value: str) -> bool:
    """For failures so early that no command has said what its options are."""
    return f"{option}={value}" in tokens or (option, value) in pairwise(tokens)
