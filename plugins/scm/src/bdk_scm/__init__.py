"""What the forges share. Names load on first use, so that a command that needs none pays nothing."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bdk_scm.binding import Bound as Bound
    from bdk_scm.binding import bound as bound
    from bdk_scm.channel import ForgeChannel as ForgeChannel
    from bdk_scm.events import CheckEvent as CheckEvent
    from bdk_scm.events import CommentEvent as CommentEvent
    from bdk_scm.events import IssueEvent as IssueEvent
    from bdk_scm.events import OtherEvent as OtherEvent
    from bdk_scm.events import PullRequestEvent as PullRequestEvent
    from bdk_scm.events import PushEvent as PushEvent
    from bdk_scm.events import ReviewEvent as ReviewEvent
    from bdk_scm.findings import Finding as Finding
    from bdk_scm.forge import Forge as Forge

_NAMES = {
    "binding": "Bound bound",
    "channel": "ForgeChannel",
    "events": "CheckEvent CommentEvent IssueEvent OtherEvent PullRequestEvent PushEvent ReviewEvent",
    "findings": "Finding",
    "forge": "Forge",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'bdk_scm' has no attribute {name!r}")
        return getattr(import_module(f"bdk_scm.{_HOMES[name]}"), name)
