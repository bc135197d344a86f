"""What `bdk doctor` learns of a project from the pack that loads it."""

from collections.abc import Mapping
from typing import NamedTuple

from bdk.info import Diagnostic


class Inspection(NamedTuple):
    root: str
    diagnostics: list[Diagnostic]
    variables: Mapping[str, str]
    """The `file:line` of each variable that the project's files put into the environment."""
    choices: Mapping[str, tuple[str, str]]
    """What was decided for the project, such as its model: the value, and where it comes from."""
