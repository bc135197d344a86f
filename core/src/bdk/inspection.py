# mypy: disable-error-code="empty-body"
"""The hooks through which packs inform `bdk doctor`. Importing this loads nothing heavy."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from bdk.hookspecs import hookspec
from bdk.settings import Setting

if TYPE_CHECKING:
    from bdk.info import Diagnostic


class InspectorSpec(NamedTuple):
    """`load` takes a folder and a slug or `None`, and returns a context manager of an `Inspection`.

    Inside the block, the environment is as the project would see it. With no project, it raises `NotFoundError`.
    """

    name: str
    load: str


class Inspection(NamedTuple):
    root: str
    diagnostics: "list[Diagnostic]"
    variables: Mapping[str, str]
    """The `file:line` of each variable that the project's files put into the environment."""
    choices: Mapping[str, tuple[str, str]]
    """What was decided for the project, such as its model: the value, and where it comes from."""


@hookspec
def bdk_settings() -> Iterable[Setting]:
    """The environment variables that a pack reads."""


@hookspec
def bdk_inspectors() -> Iterable[InspectorSpec]:
    """What loads a project in order to check it."""
