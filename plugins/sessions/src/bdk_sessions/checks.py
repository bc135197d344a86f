"""Checks on what callers send, shared by the commands and the routes."""

from datetime import UTC, datetime

from bdk.errors import InvalidError
from bdk.sessions import Send
from bdk.target import Target


def check_instant(moment: datetime, name: str) -> None:
    if moment.tzinfo is None:
        raise InvalidError(f"{name} needs a time zone, as in 2027-01-03T09:00:00Z.")
    try:
        moment.astimezone(UTC)
    except OverflowError:
        raise InvalidError(f"{name} is out of range.") from None


async def check_send(target: Target, request: Send) -> None:
    """Refuse a follow-up that counts on a dry run or a frozen clock which its session does not have."""
    if request.as_of:
        check_instant(request.as_of, "asOf")
    if request.session_id and (request.dry_run or request.as_of):
        session = await target.session(request.session_id)
        if request.dry_run and not session.dry_run:
            raise InvalidError("This session is not a dry run, and cannot become one. Start a new session.")
        if request.as_of and request.as_of != session.as_of:
            raise InvalidError("A session's clock is set when it starts. Start a new session.")
