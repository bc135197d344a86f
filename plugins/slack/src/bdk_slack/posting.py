"""Puts the outbox's items into Slack."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Any

from bdk.channels.markdown import split_markdown
from bdk.channels.outbound import Outgoing, Part
from bdk.errors import NotFoundError
from bdk.store import Store
from bdk_slack.api import Api, RefusedError
from bdk_slack.drafts import Draft
from bdk_slack.events import APPROVE, DENY, Identity
from bdk_slack.text import MAX_CHARS, defuse, escape

CLOCK_SKEW_SECONDS = 300
MAX_SECTION_CHARS = 3000
_UNRENDERABLE = ("invalid_blocks", "msg_blocks_too_long", "msg_too_long")


class Poster:
    def __init__(self, api: Api, me: Identity) -> None:
        self.api = api
        self.me = me
        self._ids: dict[str, str] = {}
        # Posts are limited by channel. One at a time, they do not all run into the same limit.
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def render(self, item: Outgoing, store: Store) -> list[str]:
        text = item.text
        if item.kind == "resolved" and item.event:
            return [_verdict(item.event.data)] if item.request_refs else []
        if item.kind == "reply" and not text.strip() and item.attributes.get("addressed"):
            text = "I have finished, and have nothing to add."
        if item.kind in ("failure", "stopped") and (draft := self._draft(item, store)):
            await draft.discard()
        return split_markdown(defuse(text), MAX_CHARS)

    async def post(self, part: Part, store: Store) -> str | None:
        item = part.item
        channel, thread = await self._place(part)
        metadata = {"event_type": "bdk_message", "event_payload": {"marker": part.marker}}
        content: dict[str, Any] = {"markdown_text": part.text, "metadata": metadata}
        if item.kind == "resolved":
            return await self._settle(channel, thread, item.request_refs[-1], part.text)
        if user := item.attributes.get("onlyFor"):
            await self.api.call("chat.postEphemeral", channel=channel, thread_ts=thread, user=user, text=part.text)
            return None
        draft = self._draft(item, store) if item.kind == "reply" and part.index == 0 else None
        if draft and (ts := await draft.finish(content)):
            return ts
        plain: dict[str, Any] = {"text": escape(part.text), "metadata": metadata}
        if item.kind == "approval" and item.event and item.conversation and part.index == part.count - 1:
            request, buttons = (
                {"text": "I need an approval.", "metadata": metadata},
                _buttons(item.event.data["callId"]),
            )
            content = request | {"blocks": [{"type": "markdown", "text": part.text}, buttons]}
            plain = request | {"blocks": [*map(_section, split_markdown(part.text, MAX_SECTION_CHARS)), buttons]}
        # A preview would make Slack fetch whatever address a model wrote.
        where: dict[str, Any] = {"channel": channel, "thread_ts": thread, "unfurl_links": False, "unfurl_media": False}
        async with self._turns[channel]:
            try:
                return str((await self.api.call("chat.postMessage", **where, **content))["ts"])
            except RefusedError as error:
                if error.code not in _UNRENDERABLE:
                    raise
            return str((await self.api.call("chat.postMessage", **where, **plain))["ts"])

    async def find(self, part: Part) -> str | None:
        channel, thread = await self._place(part)
        method = "conversations.replies" if thread else "conversations.history"
        oldest = f"{part.since - CLOCK_SKEW_SECONDS:.6f}"
        with suppress(RefusedError):  # Posting then says what is wrong.
            async for each in self.api.items(
                method, "messages", channel=channel, ts=thread, oldest=oldest, include_all_metadata="1"
            ):
                if self.me.wrote(each) and each.get("metadata", {}).get("event_payload") == {"marker": part.marker}:
                    return str(each["ts"])
        return None

    async def _settle(self, channel: str, thread: str | None, ts: str, verdict: str) -> str:
        """Swaps a request's buttons for the verdict, and keeps what was asked."""
        blocks = []
        with suppress(RefusedError):
            where = {"channel": channel, "ts": thread or ts, "oldest": ts, "latest": ts, "inclusive": "1"}
            async for each in self.api.items("conversations.replies", "messages", **where):
                if each["ts"] == ts:
                    blocks = [block for block in each.get("blocks", ()) if block.get("block_id") != "bdk_answer"]
        blocks.append({"type": "context", "block_id": "bdk_answer", "elements": [{"type": "mrkdwn", "text": verdict}]})
        try:
            await self.api.call("chat.update", channel=channel, ts=ts, text=verdict, blocks=blocks)
        except RefusedError as error:
            if error.code != "message_not_found":
                raise
        return ts

    def _draft(self, item: Outgoing, store: Store) -> Draft | None:
        if item.event is None or item.conversation is None:
            return None
        return Draft(self.api, self.me, store, item.conversation, item.event)

    async def _place(self, part: Part) -> tuple[str, str | None]:
        """The channel's id and the thread. The rest of a long post goes into the thread of its first part."""
        if part.item.conversation:
            channel, thread = part.item.conversation.split("/")
            return channel, thread
        to = part.item.to or ""
        if not to or to.startswith("#"):
            if to.lower() not in self._ids:
                self._ids = await self.api.joined()
            if to.lower() not in self._ids:
                raise NotFoundError(f"The bot is in no channel called '{to}'. Invite it there.")
            to = self._ids[to.lower()]
        return to, part.refs[0] if part.refs else None


def _section(text: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}


def _buttons(call_id: str) -> dict[str, Any]:
    choices = (APPROVE, "Approve", "primary"), (DENY, "Deny", "danger")
    elements = [
        {"type": "button", "action_id": name, "value": call_id, "style": style}
        | {"text": {"type": "plain_text", "text": label}}
        for name, label, style in choices
    ]
    return {"type": "actions", "block_id": "bdk_answer", "elements": elements}


def _verdict(data: Any) -> str:
    if not data.get("principal"):
        return "Withdrawn."
    _, colon, user = data["principal"].partition(":")
    who = f"<@{user}>" if colon and user.isalnum() and user.isupper() else "the agent's operator"
    return f"{'Approved' if data['approved'] else 'Denied'} by {who}."
