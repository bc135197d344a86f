"""Decides, without the network, which of Slack's envelopes to store."""

from typing import Any

from attrs import frozen

from bdk.channels.inbound import Delivery
from bdk_slack.text import as_typed, is_stop

APPROVE, DENY = "bdk_approve", "bdk_deny"
_SAID = (None, "file_share", "thread_broadcast", "me_message", "bot_message")


@frozen
class Identity:
    user: str
    bot: str
    team: str

    def wrote(self, message: dict[str, Any]) -> bool:
        return message.get("user") == self.user or message.get("bot_id") == self.bot

    def is_outsider(self, message: dict[str, Any], *, shared: bool) -> bool:
        """In a channel shared with another organisation, a person of no known team counts as one."""
        team = message.get("user_team") or message.get("team")
        return team != self.team if team else shared


@frozen(kw_only=True)
class Policy:
    channel_posts: frozenset[str]
    debounce: float
    images: bool
    allow_bots: bool
    allow_external: bool
    approvers: frozenset[str] | None


def author(message: dict[str, Any]) -> str:
    return str(message.get("user") or message.get("bot_id") or "unknown")


def read_envelope(envelope: dict[str, Any], me: Identity, policy: Policy) -> Delivery | None:
    payload = envelope.get("payload") or {}
    if payload.get("type") == "block_actions":
        return _click(payload)
    event = payload.get("event") or {}
    if event.get("type") not in ("message", "app_mention") or event.get("subtype") not in _SAID or me.wrote(event):
        return None
    shared = bool(payload.get("is_ext_shared_channel"))
    from_bot = bool(event.get("bot_id")) or event.get("user") == "USLACKBOT"
    if (from_bot and not policy.allow_bots) or (me.is_outsider(event, shared=shared) and not policy.allow_external):
        return None
    channel, text = event["channel"], event.get("text") or ""
    direct = event.get("channel_type") == "im" or channel.startswith("D")
    addressed = direct or event["type"] == "app_mention" or f"<@{me.user}>" in text
    if not addressed and channel not in policy.channel_posts:
        return None
    stop = is_stop(as_typed(text, me.user)) and not from_bot
    waits = not addressed and not stop
    return Delivery(
        f"{channel}/{event.get('thread_ts') or event['ts']}",
        {"messages": [event], "direct": direct, "addressed": addressed, "stop": stop, "shared": shared},
        key=f"{channel}/{event['ts']}",  # One message can come as several events, each with its own id.
        group="posts" if waits else None,
        delay=policy.debounce if waits else 0,
    )


def _click(payload: dict[str, Any]) -> Delivery | None:
    action, message = payload["actions"][0], payload.get("message") or {}
    if action.get("action_id") not in (APPROVE, DENY):
        return None
    user, channel = payload["user"]["id"], payload["channel"]["id"]
    return Delivery(
        f"{channel}/{message.get('thread_ts') or message['ts']}",
        {"call": action["value"], "approved": action["action_id"] == APPROVE, "user": user},
        key=f"click/{user}/{action['action_ts']}",
    )
