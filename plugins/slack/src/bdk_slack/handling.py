"""What a stored message or button press does."""

from typing import Any

from attrs import frozen

from bdk.channels.inbound import Action, Answer, Delivery, Message, Notice, Stop
from bdk.context import Context
from bdk.sessions import Session
from bdk.store import Put
from bdk_slack.api import Api
from bdk_slack.attachments import Attachments
from bdk_slack.events import Identity, Policy, author
from bdk_slack.people import People
from bdk_slack.prompts import Prompt
from bdk_slack.text import as_typed

READ_UP_TO = "slack-read"
LATEST_DIRECT = "slack-direct"


@frozen
class Handler:
    api: Api
    me: Identity
    policy: Policy
    ctx: Context

    async def handle(self, delivery: Delivery) -> list[Action]:
        payload, session = delivery.payload, self.ctx.session
        if "call" in payload:
            return await self._press(payload)
        last = payload["messages"][-1]
        opens = delivery.conversation.split("/")[1] == payload["messages"][0]["ts"] and not payload["stop"]
        if not (payload["addressed"] or session or opens):
            return []  # People are talking in a thread that the agent is no part of.
        withdraws, waiting = False, None
        if session and session.approvals:
            asker = await self._asker(session)
            withdraws = author(last) in {asker, *(self.policy.approvers or ())}
            waiting = None if withdraws else f"I am waiting for {_names(self._approvers(asker))} to answer a request."
        if payload["stop"]:
            if waiting:
                return [Notice(f"{waiting} You cannot withdraw it.")]
            busy = session and (session.running or session.approvals)
            return [Stop(), Notice("Stopped." if busy else "There is nothing to stop.")]
        actions = await self._message(delivery, withdraws=withdraws)
        if waiting and not last.get("bot_id"):
            actions.append(Notice(f"{waiting} I will read your message after that."))
        return actions

    async def _message(self, delivery: Delivery, *, withdraws: bool) -> list[Action]:
        payload, conversation, session = delivery.payload, delivery.conversation, self.ctx.session
        first, last = payload["messages"][0], payload["messages"][-1]
        channel, thread = conversation.split("/")
        attachments = Attachments(self.api, show_images=self.policy.images)
        prompt = Prompt(self.api, self.me, People(self.api, self.ctx.host.store), attachments)
        text = "\n".join([await prompt.said(each) for each in payload["messages"]])
        session_id = self.ctx.host.session_id(payload["channel"], conversation)
        read = await self.ctx.host.store.get(READ_UP_TO, session_id) if session else None
        if first["ts"] != thread and not (payload["direct"] and session):
            since, outsiders = read.value if read else None, self.policy.allow_external
            earlier = prompt.earlier(conversation, since, first["ts"], shared=payload["shared"], outsiders=outsiders)
            text = await earlier + text
        message = Message(
            text,
            admission="preempt" if withdraws else "coalesce",
            principal=author(last),
            shared=not payload["direct"],
            title=as_typed(first.get("text") or "", self.me.user) or None,
            files=attachments.files,
            images=attachments.images,
            attributes={
                "user": author(last),
                "team": last.get("user_team") or self.me.team,
                "addressed": payload["addressed"] and not last.get("bot_id"),
            },
        )
        newest = max(last["ts"], read.value if read else "")
        actions: list[Action] = [message, Put(READ_UP_TO, session_id, newest, session_id=session_id)]
        if payload["direct"]:
            actions.append(Put(LATEST_DIRECT, channel, conversation))
        return actions

    async def _press(self, press: dict[str, Any]) -> list[Action]:
        session = self.ctx.session
        if session is None or all(each.call_id != press["call"] for each in session.approvals):
            return [Notice("That request is no longer open.", {"onlyFor": press["user"]})]
        approvers = self._approvers(await self._asker(session))
        if press["user"] not in approvers:
            return [Notice(f"Only {_names(approvers)} can answer this request.", {"onlyFor": press["user"]})]
        return [Answer(call_id=press["call"], approved=press["approved"], principal=press["user"])]

    def _approvers(self, asker: str) -> frozenset[str]:
        return self.policy.approvers or frozenset([asker])

    async def _asker(self, session: Session) -> str:
        """Who wrote the open turn's first message. For a turn that no Slack message began, who asked before it."""
        firsts: dict[str | None, str] = {}
        asker, index, ours = "", 0, f"{session.channel}:"
        while page := await self.ctx.host.store.events(session.session_id, index):
            index = page[-1].index + 1
            for event in page:
                if event.type == "message.received" and (event.data.get("attributes") or {}).get("user"):
                    firsts.setdefault(event.turn_id, event.data["principal"].removeprefix(ours))
                elif event.type == "turn.started":
                    asker = firsts.get(event.turn_id, asker)
        return asker


def _names(users: frozenset[str]) -> str:
    return " or ".join(f"<@{user}>" for user in sorted(users))
