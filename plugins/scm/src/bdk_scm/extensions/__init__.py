"""Extensions for pull-request agents, to mount as `Extension("bdk_scm.extensions.NAME")`."""

from bdk.context import Context
from bdk_scm.binding import Bound, Subject, bound


def bound_if_any(ctx: Context) -> Bound | None:
    """`None` in an eval or a chat, where a tool does its checks and sends nothing."""
    return bound(ctx) if ctx.session and Subject.of(ctx.session.attributes) and not ctx.session.purpose else None
