"""What the forges share. Names load on first use, so that a command that needs none pays nothing."""

from typing import TYPE_CHECKING

from bdk.lazy import exports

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
else:
    __all__, __getattr__ = exports(
        __name__,
        {
            ".binding": "Bound bound",
            ".channel": "ForgeChannel",
            ".events": "CheckEvent CommentEvent IssueEvent OtherEvent PullRequestEvent PushEvent ReviewEvent",
            ".findings": "Finding",
            ".forge": "Forge",
        },
    )
