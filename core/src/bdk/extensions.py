"""What mounts an extension in `bot/extensions/`, and what an extension reads its settings with."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from attrs import field, frozen
from attrs.validators import instance_of, optional

from bdk.agent import as_names
from bdk.errors import InvalidError
from bdk.schema import parse

Settings = TypeVar("Settings")

_mounting: ContextVar[tuple[dict[str, Any], str]] = ContextVar("extension_mount")
"""The settings that are not yet read, and the prefix."""


@frozen
class Extension:
    """An installed `package`, or a folder at `path` from the project's root, to mount under the file's name."""

    package: str | None = field(default=None, validator=optional(instance_of(str)))
    path: str | Path | None = field(default=None, kw_only=True, validator=optional(instance_of((str, Path))))
    config: Mapping[str, Any] = field(factory=dict, kw_only=True, validator=instance_of(dict))
    disable: tuple[str, ...] = field(default=(), kw_only=True, converter=as_names)
    """Tools and other parts to leave out, by their names within the extension."""

    def __attrs_post_init__(self) -> None:
        if (self.package is None) == (self.path is None):
            raise TypeError("an Extension takes either a package's name or path=")


class ConfigError(InvalidError):
    """A mount's `config` does not suit the extension."""


def configured(kind: type[Settings]) -> Settings:
    """The mount's `config` as a dataclass, attrs or pydantic class. Call it once, at the top of `extension.py`."""
    unread, _ = _mount()
    known = inspect.signature(kind).parameters
    if unknown := sorted(unread.keys() - known.keys()):
        raise ConfigError(f"there is no setting {unknown[0]!r}, only {', '.join(known)}")
    try:
        settings: Settings = parse(unread, kind)
    except InvalidError as error:
        raise ConfigError(error.message) from None
    unread.clear()
    return settings


def mount_prefix() -> str:
    """What the agent puts before the extension's names, such as `ci__`. Call it at the top of `extension.py`."""
    return _mount()[1]


def _mount() -> tuple[dict[str, Any], str]:
    if (mount := _mounting.get(None)) is None:
        raise InvalidError("Only a mounted extension.py has settings. Import it as `from ..extension import ...`.")
    return mount


@contextmanager
def supplying(config: Mapping[str, Any], prefix: str) -> Iterator[None]:
    """For the loader: let `configured` read `config` during the block, and insist that it does."""
    unread = dict(config)
    token = _mounting.set((unread, prefix))
    try:
        yield
    finally:
        _mounting.reset(token)
    if unread:
        raise ConfigError("the extension takes no settings")
