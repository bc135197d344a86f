"""Says where an author's code failed and what to do about it."""

import sys
from collections.abc import Iterable
from pathlib import Path
from traceback import walk_tb
from typing import NamedTuple

from bdk import bundled
from bdk.errors import BdkError, describe


class Failure(NamedTuple):
    message: str
    remedy: str
    file: Path
    line: int | None


def explain(error: BaseException, root: Path, fallback: Path) -> Failure:
    """`error` at the innermost line under `root` that it passed through, or else in `fallback`."""
    places: list[tuple[Path, int | None]] = [
        (Path(frame.f_code.co_filename), line) for frame, line in walk_tb(error.__traceback__)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((Path(error.filename), error.lineno))
    file, line = next((place for place in reversed(places) if _is_authored(place[0], root)), (fallback, None))
    message, remedy = _diagnose(error, file)
    return Failure(message if message.endswith((".", "?", "!")) else f"{message}.", remedy, file, line)


def suggest(name: str, known: Iterable[str]) -> str | None:
    """A question that offers the known name which `name` is probably a slip for."""
    from difflib import get_close_matches

    matches = get_close_matches(name.lower(), list(known), n=1, cutoff=0.75)
    return f"Did you mean {matches[0]}?" if matches else None


def _is_authored(file: Path, root: Path) -> bool:
    return file.is_relative_to(root) and "site-packages" not in file.relative_to(root).parts


def _diagnose(error: BaseException, file: Path) -> tuple[str, str]:
    match error:
        case SyntaxError():
            return f"{type(error).__name__}: {error.msg}", "Fix the syntax."
        case SystemExit():
            return "The file exits while it is imported", 'Move that code under `if __name__ == "__main__":`.'
        case ModuleNotFoundError(name=str(name)):
            return str(error), _missing_module(name, file)
        case KeyError(args=(str(name),)) if _raised_by_environ(error):
            return f"The environment variable {name} is not set", "Set it in .env, or read it where it is used."
        case RuntimeError(args=(str(message),)) if "running event loop" in message:
            return describe(error), "bdk's own loop is running. Await that work inside an async tool instead."
        case BdkError():
            return error.message, ""
        case TypeError(args=(str(message), _, *_)):  # An attrs validator adds the field and the value to its message.
            return f"TypeError: {message}", "Fix the value."
    return describe(error), "Fix the code that runs when the file is imported."


def _missing_module(name: str, file: Path) -> str:
    top = name.partition(".")[0]
    if top == "lib":
        return "Put shared code in bot/lib/."
    if top in sys.modules:
        return "Check the module's name."
    if top.startswith("bdk_"):
        pack = top.removeprefix("bdk_").replace("_", "-")
        return bundled.pack_hint(pack) if pack in bundled.packs() else f"Install the bdk-{pack} pack beside bdk."
    if file.with_name(f"{top}.py").is_file() and top != file.stem:
        return f"To import the file beside this one, write `from .{top} import ...`."
    return "Add the package that provides it to the project with `uv add`, or install it into the project's .venv."


def _raised_by_environ(error: BaseException) -> bool:
    *_, (frame, _) = walk_tb(error.__traceback__)
    return frame.f_globals.get("__name__") == "os"
