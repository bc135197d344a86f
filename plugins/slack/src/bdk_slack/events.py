"""Decides, without the network, which of Slack's envelopes to store."""

from typing import Any

from attrs import frozen

from bdk.channels.inbound import Delivery
from bdk.errors import InvalidError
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
    """Raises `InvalidError` for a message or a click that is not as Slack documents it."""
    payload: Any = envelope.get("payload")
    match payload:
        case {"type": "block_actions", "actions": [{"action_id": action_id}, *_]} if action_id in (APPROVE, DENY):
            return _click(payload)
        case {"event": {"type": "message" | "app_mention"} as event} if event.get("subtype") in _SAID:
            return None if me.wrote(event) else _message(event, bool(payload.get("is_ext_shared_channel")), me, policy)
    return None


def _message(event: dict[str, Any], shared: bool, me: Identity, policy: Policy) -> Delivery | None:
    from_bot = bool(event.get("bot_id")) or event.get("user") == "USLACKBOT"
    if (from_bot and not policy.allow_bots) or (me.is_outsider(event, shared=shared) and not policy.allow_external):
        return None
    channel, text = _field(event, "channel"), _field(event, "text") if event.get("text") else ""
    direct = event.get("channel_type") == "im" or channel.startswith("D")
    addressed = direct or event["type"] == "app_mention" or f"<@{me.user}>" in text
    if not addressed and channel not in policy.channel_posts:
        return None
    stop = is_stop(as_typed(text, me.user)) and not from_bot
    waits = not addressed and not stop
    return Delivery(
        f"{channel}/{_thread(event)}",
        {"messages": [event], "direct": direct, "addressed": addressed, "stop": stop, "shared": shared},
        key=f"{channel}/{_field(event, 'ts')}",  # One message can come as several events, each with its own id.
        group="posts" if waits else None,
        delay=policy.debounce if waits else 0,
    )


def _click(payload: dict[str, Any]) -> Delivery:
    action, user = payload["actions"][0], _field(payload.get("user"), "id")
    return Delivery(
        f"{_field(payload.get('channel'), 'id')}/{_thread(payload.get('message'))}",
        {"call": _field(action, "value"), "approved": action["action_id"] == APPROVE, "user": user},
        key=f"click/{user}/{_field(action, 'action_ts')}",
    )


def _thread(message: object) -> str:
    return _field(message, "thread_ts" if isinstance(message, dict) and message.get("thread_ts") else "ts")


def _field(holder: object, name: str) -> str:
    if not (isinstance(holder, dict) and isinstance(value := holder.get(name), str) and value):
        raise InvalidError(f"The event has no text in its {name}.")
    return value
