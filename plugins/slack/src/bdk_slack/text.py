"""Text on its way to and from Slack."""

import re

MAX_CHARS = 3800
"""Under the 4,000 that an edit takes, so that a part fits however it is sent."""

_GROUP_TOKEN = re.compile(r"<(?=!(?:channel|here|everyone|group|subteam)|@S)", re.IGNORECASE)
# `@group.command` is another name, and as code it must survive being copied.
_GROUP_WORD = re.compile(r"(?<![A-Za-z0-9])@(?=(?:channel|here|everyone|group)(?![._-]?[A-Za-z0-9]))", re.IGNORECASE)


def defuse(markdown: str) -> str:
    """Leaves nothing that notifies a channel or a user group. No pattern spans a space, which streaming relies on."""
    return _GROUP_WORD.sub("@\N{WORD JOINER}", _GROUP_TOKEN.sub("&lt;", markdown))


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_typed(text: str, bot_user: str) -> str:
    """A message without the mention of the bot, or the three escapes that Slack adds."""
    text = re.sub(rf"<@{bot_user}(\|[^>]*)?>", "", text).strip()
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def is_stop(text: str) -> bool:
    return text.strip(" .!,:").lower() == "stop"
