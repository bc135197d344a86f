"""The Slack app's manifest."""

import re
from typing import Any

SCOPES = {
    "app_mentions:read": "to hear mentions",
    "channels:history": "to read a public channel's threads",
    "channels:read": "to find public channels by name",
    "chat:write": "to reply",
    "files:read": "to fetch attached files",
    "groups:history": "to read a private channel's threads",
    "groups:read": "to find private channels by name",
    "im:history": "to hear direct messages",
    "mpim:history": "to read a group message's threads",
    "users:read": "to tell the model people's names",
}
MAX_NAME_CHARS = 35


def manifest(name: str, env: str, *, channel_posts: bool) -> dict[str, Any]:
    suffix = " (dev)" if env == "dev" else ""
    shown = name[: MAX_NAME_CHARS - len(suffix)] + suffix
    handle = re.sub(r"[^a-z0-9._-]+", "-", shown.lower()).strip("-") or "agent"
    events = ["app_mention", "message.im", *(["message.channels", "message.groups"] if channel_posts else [])]
    return {
        "display_information": {"name": shown},
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": handle, "always_online": True},
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": events},
            "interactivity": {"is_enabled": True},
            "socket_mode_enabled": True,
            "token_rotation_enabled": False,
        },
    }
