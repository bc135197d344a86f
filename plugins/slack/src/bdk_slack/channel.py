"""The Slack channel. slack_sdk is imported on first use, since every command loads an agent's channels."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from attrs import evolve

from bdk.channels.base import Caps, Channel
from bdk.channels.inbound import Action, Delivery, Inbox
from bdk.channels.outbound import Outgoing, Part
from bdk.context import Context
from bdk.errors import ConflictError, InvalidError
from bdk.events import Event
from bdk.info import Diagnostic
from bdk.serving import Health
from bdk_slack.events import Identity, Policy, read_envelope
from bdk_slack.text import MAX_CHARS
from bdk_slack.tokens import Tokens, checked_prefix, tokens_for

if TYPE_CHECKING:
    from bdk_slack.connection import Connection
    from bdk_slack.posting import Poster

HOSTS = ("slack.com", "files.slack.com", "wss-primary.slack.com", "wss-backup.slack.com")

_listeners: dict[str, "SlackChannel"] = {}
"""By app token. Slack gives each event to any one connection, so two agents on an app would each get half."""


class SlackChannel(Channel):
    """Answers mentions and direct messages, with one session for each thread. docs/slack.md has the options."""

    kind = "slack"
    max_chars = MAX_CHARS

    def __init__(
        self,
        *,
        token_prefix: str | None = None,
        channel_posts: Iterable[str] = (),
        debounce: float = 3,
        streaming: bool = True,
        images: bool = True,
        approvers: Iterable[str] | None = None,
        allow_bots: bool = False,
        allow_external: bool = False,
        caps: Caps | None = None,
        description: str = "",
    ) -> None:
        super().__init__(caps=caps, description=description)
        if not 0 <= debounce <= 3600:
            raise InvalidError("debounce is in seconds, from 0 to 3,600.")
        self.token_prefix = None if token_prefix is None else checked_prefix(token_prefix)
        self.policy = Policy(
            channel_posts=_ids("channel_posts", channel_posts, "CG"),
            debounce=debounce,
            images=images,
            allow_bots=allow_bots,
            allow_external=allow_external,
            approvers=None if approvers is None else _ids("approvers", approvers, "UW"),
        )
        if self.policy.approvers == frozenset():
            raise InvalidError("approvers is empty. Name someone, or leave it out so that whoever asked approves.")
        self._streaming = streaming
        self._poster: Poster | None = None
        self._connection: Connection | None = None
        self._signing_in = asyncio.Lock()

    @property
    def tokens(self) -> Tokens:
        return tokens_for(self.token_prefix, self.project_root.name)

    def details(self) -> dict[str, Any]:
        return {
            "channelPosts": sorted(self.policy.channel_posts),
            "egressDomains": list(HOSTS),
            "secretNames": [self.tokens.bot.variable, self.tokens.app.variable],
        }

    def check(self) -> Iterable[Diagnostic]:
        if unset := [token.variable for token in (self.tokens.bot, self.tokens.app) if not token.is_set()]:
            message = f"Slack cannot connect without {' and '.join(unset)}."
            yield Diagnostic("warning", message, "Run `bdk slack setup`.")

    async def _signed_in(self) -> "Poster":
        from bdk_slack.api import Api
        from bdk_slack.posting import Poster

        async with self._signing_in:
            if self._poster is None:
                api = Api(self.tokens.bot.read())
                try:
                    who = await api.call("auth.test")
                except BaseException:
                    await api.aclose()
                    raise
                self._poster = Poster(api, Identity(who["user_id"], who["bot_id"], who["team_id"]))
            return self._poster

    async def start(self, inbox: Inbox) -> None:
        from bdk_slack.connection import Connection

        me, token = (await self._signed_in()).me, self.tokens.app.read()
        if _listeners.setdefault(token, self) is not self:
            raise ConflictError(f"Another channel uses the app in {self.tokens.app.variable}. Give each its own app.")
        self._connection = Connection(token, partial(self._receive, inbox, me))

    async def _receive(self, inbox: Inbox, me: Identity, envelope: dict[str, Any]) -> None:
        from bdk_slack.handling import LATEST_DIRECT

        if delivery := read_envelope(envelope, me, self.policy):
            payload = delivery.payload
            payload["channel"] = self.name
            # Outside a thread, a direct "stop" means the latest conversation.
            if payload.get("stop") and payload["direct"] and not payload["messages"][0].get("thread_ts"):
                latest = await inbox.host.store.get(LATEST_DIRECT, payload["messages"][0]["channel"])
                delivery = evolve(delivery, conversation=latest.value) if latest else delivery
            await inbox.accept(delivery)

    async def health(self) -> Health:
        return self._connection.health() if self._connection else Health(False, {"state": "stopped"})

    async def drain(self) -> None:
        for token in [token for token, channel in _listeners.items() if channel is self]:
            del _listeners[token]
        connection, self._connection = self._connection, None
        if connection:
            await connection.aclose()

    async def aclose(self) -> None:
        await self.drain()
        poster, self._poster = self._poster, None
        if poster:
            await poster.api.aclose()

    def merge(self, earlier: Delivery, later: Delivery) -> Delivery:
        messages = earlier.payload["messages"] + later.payload["messages"]
        return evolve(later, payload={**later.payload, "messages": messages})

    async def handle(self, delivery: Delivery, ctx: Context) -> Sequence[Action]:
        from bdk_slack.handling import Handler

        poster = await self._signed_in()
        return await Handler(poster.api, poster.me, self.policy, ctx).handle(delivery)

    def check_address(self, to: str) -> None:
        if not re.fullmatch(r"#[\w.-]{1,80}|[CGD][A-Z0-9]+", to):
            raise InvalidError("A Slack address is a channel's #name, or its id, such as C0123456789.")

    async def render(self, item: Outgoing, ctx: Context) -> Sequence[str]:
        return await (await self._signed_in()).render(item, ctx.host.store)

    async def post(self, part: Part, ctx: Context) -> str | None:
        return await (await self._signed_in()).post(part, ctx.host.store)

    async def find(self, part: Part, ctx: Context) -> str | None:
        return await (await self._signed_in()).find(part)

    async def stream(self, batches: AsyncIterator[list[Event]], ctx: Context) -> None:
        from bdk_slack.drafts import Draft, follow

        session = ctx.session
        if not (self._streaming and session and session.conversation and session.attributes.get("addressed")):
            return
        if first := await anext(batches, None):
            poster = await self._signed_in()
            draft = Draft(poster.api, poster.me, ctx.host.store, session.conversation, first[0])
            await follow(first, batches, draft, session.attributes)


def _ids(option: str, given: Iterable[str], initials: str) -> frozenset[str]:
    ids = frozenset([given] if isinstance(given, str) else given) if isinstance(given, Iterable) else None
    if ids is None or not all(re.fullmatch(rf"[{initials}][A-Z0-9]+", str(each)) for each in ids):
        raise InvalidError(f'{option} takes a list of Slack ids, such as ["{initials[0]}0123456789"], not names.')
    return ids
