import asyncio
from typing import Any, TypedDict

from bdk.cli.options import flag_option
from bdk.cli.targets import TargetCommand
from bdk_sessions.summaries import brief

_POLL_SECONDS = 0.5


class Entry(TypedDict):
    """An entry may have further fields, such as the session's id."""

    seq: int
    at: str
    level: str
    logger: str
    message: str


class FollowLogs(TargetCommand[None]):
    """Prints the server's recent log entries, then new ones until Ctrl-C."""

    default_target = "url"
    streams = "It prints a line for each log entry."
    emits = Entry
    options = [flag_option("once", "Print what is there, and exit.")]

    async def perform(self) -> None:
        after = 0
        async with self.target() as target:
            while True:
                page = await target.logs(after)
                for entry in page.entries:
                    self.emit(entry, _line(**entry))
                if self.option("once"):
                    return
                after = page.next
                await asyncio.sleep(_POLL_SECONDS)


def _line(*, seq: int = 0, at: str = "", level: str = "", logger: str = "", message: str = "", **fields: Any) -> str:
    blocks = {name: value for name, value in fields.items() if isinstance(value, str) and "\n" in value}
    pairs = [f"{name}={brief(value)}" for name, value in fields.items() if name not in blocks]
    text = "\n".join([" ".join([at, f"{level.upper():7}", f"{logger}:", message, *pairs]), *blocks.values()])
    return text.rstrip().replace("\n", "\n    ")  # So that a message cannot pass for another entry.
