"""A project's `.env` and `.env.local`."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bdk.errors import InvalidError
from bdk_runtime.loading.files import read_text

ENV_FILES = (".env", ".env.local")

# What was put into the environment for each project, which a reload must not take for the real environment.
_applied: dict[Path, dict[str, str]] = {}


def has_env(root: Path) -> bool:
    return any((root / name).is_file() for name in ENV_FILES)


def load_env(root: Path) -> None:
    """Put the files' variables into `os.environ`. `.env.local` wins over `.env`, and the real environment over both.

    Loading again applies what changed in the files. Raises `InvalidError` for a malformed line.
    """
    real = _real_environment(root)
    values = {name: value for name, value in _read(root, real).items() if name not in real}
    _apply(root, values)


@contextmanager
def project_env(root: Path) -> Iterator[None]:
    """`load_env` for the length of a block, to look at one project among several."""
    before = _applied.get(root.resolve(), {})
    load_env(root)
    try:
        yield
    finally:
        _apply(root, before)


def _real_environment(root: Path) -> dict[str, str]:
    ours = _applied.get(root.resolve(), {})
    return {name: value for name, value in os.environ.items() if ours.get(name) != value}


def _apply(root: Path, values: dict[str, str]) -> None:
    for name, value in _applied.get(root.resolve(), {}).items():
        if name not in values and os.environ.get(name) == value:
            del os.environ[name]
    os.environ.update(values)
    _applied[root.resolve()] = values


def variable_places(root: Path) -> dict[str, str]:
    """The `file:line` that sets each variable."""
    return {key: f"{file.name}:{line}" for file, line, key, _ in _assignments(root)}


def _read(root: Path, real: dict[str, str]) -> dict[str, str]:
    if not has_env(root):
        return {}
    from dotenv.variables import parse_variables

    values: dict[str, str] = {}
    known = dict(real)
    for _, _, key, value in _assignments(root):
        # The environment gets the file's bytes, whatever the locale.
        atoms = parse_variables(os.fsdecode(value.encode()))
        values[key] = "".join(atom.resolve(known) for atom in atoms)
        known[key] = real.get(key, values[key])
    return values


def _assignments(root: Path) -> Iterator[tuple[Path, int, str, str]]:
    from dotenv.parser import parse_stream

    for file in (root / name for name in ENV_FILES if (root / name).is_file()):
        for key, value, (source, line), failed in parse_stream(io.StringIO(read_text(file))):
            line += source.removesuffix(source.lstrip()).count("\n")
            if failed or "\0" in source or "=" in (key or ""):
                # The line itself may hold a secret, so it is not shown.
                raise InvalidError(f"{file}:{line} is not NAME=value. Fix the line, or close its quote.")
            if key and value is not None:
                yield file, line, key, value
