"""People's names, which events do not carry."""

import logging
import re
import time

from bdk.errors import BdkError
from bdk.store import Put, Store
from bdk.text import shorten
from bdk_slack.api import Api

NAMES = "slack-names"
KEPT_SECONDS = 24 * 3600
MAX_PEOPLE = 50

_MENTION = re.compile(r"<@([UW][A-Z0-9]+)>")

log = logging.getLogger("bdk.slack")


class People:
    """For one message. A name is never worth a wait, so after a failure the rest go by id alone."""

    def __init__(self, api: Api, store: Store) -> None:
        self._api = api
        self._store = store
        self._names: dict[str, str] = {}
        self._failed = False

    async def named(self, text: str) -> str:
        """Puts the name after each `<@ID>`. The id stays, since anyone can take any name."""
        for user in _MENTION.findall(text):
            if user not in self._names and len(self._names) < MAX_PEOPLE:
                self._names[user] = await self._name(user)
        return _MENTION.sub(lambda at: f"{at[0]} ({name})" if (name := self._names.get(at[1])) else at[0], text)

    async def _name(self, user: str) -> str:
        if known := await self._store.get(NAMES, user):
            return str(known.value)
        if self._failed:
            return ""
        try:
            profile = (await self._api.call("users.info", user=user, patience=0))["user"].get("profile") or {}
        except BdkError as error:
            log.info("%s goes without a name: %s", user, error)
            self._failed = error.code != "user_not_found"
            return ""
        chosen = profile.get("display_name") or profile.get("real_name") or ""
        name = shorten(" ".join(re.sub(r"[()<>:]", " ", chosen).split()), 80)
        await self._store.write(Put(NAMES, user, name, expires=time.time() + KEPT_SECONDS))
        return name
