"""Loads `bot/channels/`."""

import re
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from bdk.channels.base import Channel
from bdk.errors import describe
from bdk.project import ProjectBuilder
from bdk.sessions import Session
from bdk.tools import Tool
from bdk.wire import to_json

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_RESERVED = ("http", "mcp", "schedule")
"""What sessions that come by other ways have as their channel."""


@frozen
class ChannelTools:
    channel: Channel

    async def tools(self, session: Session | None) -> Sequence[Tool]:
        if session is not None and session.channel == self.channel.name and session.conversation is not None:
            return await self.channel.tools(session)
        return await self.channel.other_tools(session)

    async def aclose(self) -> None:
        await self.channel.aclose()


def load_channels(folder: Path, builder: ProjectBuilder) -> None:
    for file, module in builder.modules(folder, parts=True):
        channel, name = getattr(module, "channel", None), builder.prefix + file.stem
        if not isinstance(channel, Channel):
            remedy = "Write `channel = CustomChannel()`, or start the file's name with _ if it is a helper."
            builder.error(f"{file.name} defines no channel.", remedy, file)
        elif not _NAME.fullmatch(name) or name in _RESERVED:
            remedy = f"Name the file with up to 64 ASCII letters, digits, _ and -, and not {', '.join(_RESERVED)}."
            builder.error(f"'{name}' cannot be a channel's id.", remedy, file)
        elif channel.name not in ("", name):
            builder.error(f"This channel is already in use as '{channel.name}'.", "Make a new one here.", file)
        else:
            channel.name = name
            channel.project_root = builder.project.root
            _add(channel, file, builder)


def _add(channel: Channel, file: Path, builder: ProjectBuilder) -> None:
    try:
        details = {"kind": channel.kind, "webhook": channel.webhook, "caps": to_json(channel.caps), **channel.details()}
        findings = list(channel.check())
    except Exception as error:
        builder.error(f"The channel cannot be used: {describe(error)}.", "", file)
        return
    for finding in findings:
        report = builder.error if finding.severity == "error" else builder.warn
        report(finding.message, finding.remedy, file, finding.line)
    builder.add_part("channels", file.stem, channel, file, channel.description, **details)
    builder.project.toolsets.append(ChannelTools(channel))
