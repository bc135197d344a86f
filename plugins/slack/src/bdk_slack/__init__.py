"""Slack for bdk. The channel loads on first use, so that other commands pay nothing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bdk_slack.channel import SlackChannel

__all__ = ["SlackChannel"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "SlackChannel":
            raise AttributeError(f"module 'bdk_slack' has no attribute {name!r}")
        from bdk_slack.channel import SlackChannel

        return SlackChannel
