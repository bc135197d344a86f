"""Takes deliveries from the inbox, asks their channel what they mean, and does that."""

import asyncio
import logging
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import get_args

import msgspec

from bdk.channels.base import Channel
from bdk.channels.inbound import Action, Answer, Delivery, Message, Notice, Stop, check_message
from bdk.channels.outbound import outbox_entry
from bdk.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from bdk.host import Host, Origin
from bdk.sessions import Caller, Send, Session
from bdk.store import Change, Delete, Dequeue, Put, QueueItem
from bdk.text import shorten
from bdk_runtime.channels.caps import DAY, Meter
from bdk_runtime.channels.inbox import PAYLOADS
from bdk_runtime.channels.lookup import channel_named, session_with
from bdk_runtime.channels.sending import send_when_admitted

HANDLE_SECONDS = 300.0
MAX_MERGED = 100
MAX_DELAYS = 5
"""However many more arrive, a delivery waits no longer than this many times its delay."""

CAPPED = "channel-capped"
ANSWERED = "inbox-answered"
CAP_NOTICES = {
    "conversation": "I have reached today's limit for this conversation, and will answer again after midnight UTC.",
    "day": "I have reached today's limit, and will answer again after midnight UTC.",
}

log = logging.getLogger("bdk.channels")


async def handle_next(host: Host, meter: Meter, items: list[QueueItem]) -> float | None:
    first = items[0].value
    channel = channel_named(host, first["channel"])
    batch = items[:1]
    if first["group"] is not None:
        batch = list(takewhile(lambda item: item.value["group"] == first["group"], items))
        quiet = min(batch[-1].due, first["at"] + MAX_DELAYS * first["delay"])
        if len(batch) == len(items) < MAX_MERGED and quiet > time.time():
            return quiet
    delivery = await _read(host, batch[0])
    for item in batch[1:]:
        delivery = channel.merge(delivery, await _read(host, item))
    job = _Job(host, channel, first["conversation"], first["id"])
    await job.run(delivery, meter, [change for item in batch for change in discarded(item)])
    return None


def discarded(item: QueueItem) -> list[Change]:
    return [Dequeue(item.id), Delete(PAYLOADS, item.value["id"])]


async def _read(host: Host, item: QueueItem) -> Delivery:
    blob = await host.store.blob(PAYLOADS, item.value["id"])
    if blob is None:
        raise NotFoundError("The delivery's payload is gone.")
    value = item.value
    return Delivery(value["conversation"], msgspec.msgpack.decode(blob), group=value["group"], delay=value["delay"])


class _Job:
    def __init__(self, host: Host, channel: Channel, conversation: str, delivery_id: str) -> None:
        self._host = host
        self._channel = channel
        self._conversation = conversation
        self._id = delivery_id
        self._session_id = host.session_id(channel.name, conversation)
        self._session: Session | None = None

    async def run(self, delivery: Delivery, meter: Meter, finish: list[Change]) -> None:
        self._session = await session_with(self._host, self._session_id)
        actions = await self._ask(delivery)
        await self._answer([action for action in actions if isinstance(action, Answer)])
        for action in actions:
            if isinstance(action, Stop) and self._session:
                await self._host.target().stop(self._session_id, drop_waiting=True)
            elif isinstance(action, Notice):
                finish += self._notice(action)
            elif isinstance(action, Put | Delete):
                finish.append(action)
        message = next((action for action in actions if isinstance(action, Message)), None)
        if message is None:
            await self._host.store.write(*finish)
            return
        async with meter.turn(self._channel.name, self._conversation) as counted:
            if counted is not None:
                await self._send(message, *finish, *counted)
                return
        cap = await meter.reached(self._channel.name, self._conversation) or "day"
        # What the handler meant to store or say assumed a turn, so only the delivery's own removal goes ahead.
        removal = [c for c in finish if isinstance(c, Dequeue) or (isinstance(c, Delete) and c.namespace == PAYLOADS)]
        await self._host.store.write(*removal, *await self._capped(message, cap))

    async def _ask(self, delivery: Delivery) -> Sequence[Action]:
        try:
            async with asyncio.timeout(HANDLE_SECONDS) as deadline:
                result = await self._channel.handle(delivery, self._host.context(self._session))
        except TimeoutError:
            if deadline.expired():
                raise UnavailableError(f"The channel's handler took over {HANDLE_SECONDS:.0f} s.") from None
            raise
        actions = [] if result is None else result if isinstance(result, Sequence) else [result]
        if not all(isinstance(action, get_args(Action)) for action in actions):
            raise InvalidError(f"The handler of '{self._channel.name}' returned something that is not an action.")
        if sum(isinstance(action, Message) for action in actions) > 1:
            raise InvalidError(f"The handler of '{self._channel.name}' returned more than one Message.")
        return actions

    async def _answer(self, answers: list[Answer]) -> None:
        if not answers:
            return
        # After a crash the handler runs again, and may see a newer request than the one that the person answered.
        record = await self._host.store.get(ANSWERED, self._id)
        meant = record.value if record else [answer.call_id for answer in answers]
        if record is None:
            await self._host.store.write(Put(ANSWERED, self._id, meant, expires=time.time() + 30 * DAY))
        for answer in answers:
            if answer.call_id not in meant:
                continue
            target = self._host.target(Caller(self._caller(answer.principal).principal, is_operator=True))
            try:
                await target.answer(self._session_id, answer.call_id, approved=answer.approved, reason=answer.reason)
            except (NotFoundError, ConflictError) as error:
                log.info("An answer on %s came too late: %s", self._channel.name, error)

    async def _send(self, message: Message, *also: Change) -> None:
        check_message(message)
        await self._host.add_files(self._session_id, message.files)
        request = Send(
            message=message.text,
            admission=message.admission,
            images=list(message.images),
            title=shorten(message.title, 200) if message.title and not self._session else None,
        )
        origin = Origin(
            caller=self._caller(message.principal),
            channel=self._channel.name,
            conversation=self._conversation,
            attributes=message.attributes,
            shared=message.shared,
            replies=self._channel.replies,
        )
        await send_when_admitted(self._host, request, origin, *also)

    def _caller(self, principal: str | Caller | None) -> Caller:
        # The prefix keeps a person called "operator" on some service from being taken for ours.
        if isinstance(principal, Caller):
            return principal
        return Caller(f"{self._channel.name}:{principal or self._conversation}")

    def _notice(self, notice: Notice) -> list[Change]:
        if not self._channel.replies:
            return []
        attributes = {**(self._session.attributes if self._session else {}), **notice.attributes}
        name = self._channel.name
        return [outbox_entry("notice", notice.text, name, self._session_id, self._conversation, attributes)]

    async def _capped(self, message: Message, cap: str) -> list[Change]:
        """The first refusal of the day is told to the conversation, and no later one, so bots cannot loop on it."""
        day = int(time.time() // DAY)
        key = f"{day}/{self._channel.name}/{self._conversation}"
        if await self._host.store.get(CAPPED, key):
            return []
        log.warning("The channel %s is at its cap per %s, and ignores %r.", self._channel.name, cap, self._conversation)
        told = Put(CAPPED, key, cap, expires=(day + 2) * DAY)
        return [told, *self._notice(Notice(CAP_NOTICES[cap], message.attributes))]
