"""Slack for bdk. The channel loads on first use, so that other commands pay nothing."""

from typing import TYPE_CHECKING

from bdk.lazy import exports

if TYPE_CHECKING:
    from bdk_slack.channel import SlackChannel as SlackChannel

if not TYPE_CHECKING:
    __all__, __getattr__ = exports(__name__, {".channel": "SlackChannel"})
