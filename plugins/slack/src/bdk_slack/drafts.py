"""A reply while it is being written: a streamed message, which the finished reply then replaces."""

import logging
import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from bdk.errors import BdkError
from bdk.events import Event
from bdk.store import Delete, Put, Store
from bdk_slack.api import Api, RefusedError
from bdk_slack.events import Identity
from bdk_slack.text import MAX_CHARS, defuse

DRAFTS = "slack-drafts"
PACE_SECONDS = 1.0

log = logging.getLogger("bdk.slack")


class Draft:
    """A turn's streamed message. It is recorded before it is started, so that a crash strands none."""

    def __init__(self, api: Api, me: Identity, store: Store, conversation: str, event: Event) -> None:
        self._api = api
        self._me = me
        self._store = store
        self._channel, self._thread = conversation.split("/")
        self._session_id = event.session_id
        self._key = f"{event.session_id}/{event.turn_id}"
        self._ts: str | None = None

    async def append(self, text: str, attributes: dict[str, Any]) -> None:
        where: dict[str, Any] = {"channel": self._channel, "markdown_text": text, "patience": 0}
        if self._ts:
            await self._api.call("chat.appendStream", ts=self._ts, **where)
            return
        await self.discard()
        await self._store.write(Put(DRAFTS, self._key, {"since": time.time()}, session_id=self._session_id))
        recipient = {"recipient_user_id": attributes["user"], "recipient_team_id": attributes["team"]}
        self._ts = (await self._api.call("chat.startStream", thread_ts=self._thread, **where, **recipient))["ts"]
        await self._store.write(Put(DRAFTS, self._key, {"ts": self._ts}, session_id=self._session_id))

    async def finish(self, content: dict[str, Any]) -> str | None:
        """Replaces the draft's content. `None` if there is no draft to use."""
        if ts := await self._stopped():
            try:
                await self._api.call("chat.update", channel=self._channel, ts=ts, **content)
            except RefusedError:
                await self.discard()
                return None
            await self._store.write(Delete(DRAFTS, self._key))
        return ts

    async def discard(self) -> None:
        self._ts = None
        if ts := await self._stopped():
            with suppress(RefusedError):
                await self._api.call("chat.delete", channel=self._channel, ts=ts)
            await self._store.write(Delete(DRAFTS, self._key))

    async def _stopped(self) -> str | None:
        record = await self._store.get(DRAFTS, self._key)
        if record is None:
            return None
        ts: str | None = record.value.get("ts") or await self._stranded(record.value["since"])
        if ts:
            with suppress(RefusedError):  # Slack or a reader may have stopped it already.
                await self._api.call("chat.stopStream", channel=self._channel, ts=ts)
        return ts

    async def _stranded(self, since: float) -> str | None:
        """Every finished message of ours has metadata, so one without is a draft."""
        where = {"channel": self._channel, "ts": self._thread, "oldest": f"{since - 5:.6f}"}
        with suppress(RefusedError):
            async for each in self._api.items("conversations.replies", "messages", include_all_metadata="1", **where):
                if self._me.wrote(each) and "metadata" not in each and each["ts"] != self._thread:
                    return str(each["ts"])
        return None


async def follow(
    batch: list[Event], later: AsyncIterator[list[Event]], draft: Draft, attributes: dict[str, Any]
) -> None:
    """A reply that is done within the pace is never streamed, which spares Slack's tight limit on streams."""
    text, shown, due, completed = "", 0, None, False
    try:
        while batch:
            for event in batch:
                if event.type == "message.appended" and len(text) < MAX_CHARS:
                    text += event.data["text"]
                    due = due or time.monotonic() + PACE_SECONDS
                elif event.type == "message.completed":
                    text += "\n\n"
                elif event.type == "step.abandoned":
                    text, shown = "", 0
                    await draft.discard()
                completed |= event.type == "turn.completed"
            # Whole words only, or a mention could be put together from two harmless halves.
            words = re.match(r".*\s", defuse(text)[:MAX_CHARS], re.DOTALL)
            if not completed and due and time.monotonic() >= due and words and words[0][shown:].strip():
                await draft.append(words[0][shown:], attributes)
                shown, due = len(words[0]), time.monotonic() + PACE_SECONDS
            batch = await anext(later, [])
    except BdkError as error:
        log.info("A reply will be posted whole: %s", error)
        return
    if not completed:
        await draft.discard()
