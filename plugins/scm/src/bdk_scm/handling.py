"""Decides what one event does: who is ignored, whose turn waits, and which commit a turn is about."""

import logging
import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from attrs import asdict, evolve, frozen

from bdk.channels import Action, Answer, Message
from bdk.context import Context
from bdk.errors import BdkError, InvalidError, describe
from bdk.store import Put
from bdk.threads import call
from bdk_scm.binding import Subject
from bdk_scm.events import CheckEvent, CommentEvent, Event, IssueEvent, PullRequestEvent, PushEvent, ReviewEvent
from bdk_scm.forge import Forge
from bdk_scm.model import BRANCH_PREFIX, User, same_commit
from bdk_scm.text import untag

if TYPE_CHECKING:
    from bdk_scm.channel import Handler

THREADS = "scm-threads"
"""For each pull request and issue: the `head` and `draft` seen last, and the turn that is `held` for a maintainer."""
KEPT_SECONDS = 180 * 86_400

_ENDINGS = ("closed", "merged")
_VERDICT = re.compile(
    r"(?:@\S+\s+)?/?(?:(approve)(?:[.!]|\s+(\S+))?|deny(?:[.!:,]?\s+(.*))?)", re.IGNORECASE | re.DOTALL
)

log = logging.getLogger("bdk.channels")


@frozen
class Access:
    users: frozenset[str]
    bots: frozenset[str]
    anyone: bool
    shared_account: bool

    def lists_bot(self, user: User) -> bool:
        return not self.bots.isdisjoint(user.names | {name.removesuffix("[bot]") for name in user.names})


class Handling:
    def __init__(self, forge: Forge, access: Access, ctx: Context, key: str, replayed: bool) -> None:
        self._forge = forge
        self._access = access
        self._ctx = ctx
        self._key = key
        self._replayed = replayed
        self._state: dict[str, Any] = {}

    async def run(self, event: Event, handlers: Sequence["Handler"]) -> list[Action]:
        record = await self._ctx.host.store.get(THREADS, self._key) if event.thread else None
        before = record.value if record else {}
        self._state = dict(before)
        event = self._remember(event)
        matters = handlers or "held" in self._state or (self._ctx.session and self._ctx.session.approvals)
        actions = await self._decide(event, handlers) if matters and not await self._ignores(event) else []
        if self._state != before:
            actions.append(Put(THREADS, self._key, self._state, expires=time.time() + KEPT_SECONDS))
        return actions

    def _remember(self, event: Event) -> Event:
        if isinstance(event, PullRequestEvent | IssueEvent) and event.action in _ENDINGS:
            self._state.pop("held", None)
        if isinstance(event, PullRequestEvent):
            if event.maybe_edit and not self._replayed and same_commit(self._state.get("head", ""), event.head_sha):
                event = evolve(event, action="ready" if self._state["draft"] and not event.draft else "edited")
            self._state |= {"head": event.head_sha, "draft": event.draft}
        return event

    async def _ignores(self, event: Event) -> bool:
        if isinstance(event, CommentEvent | ReviewEvent) and untag(event.body, self._forge)[1]:
            return True
        # Checks come from bots as a rule.
        if event.sender.bot and not isinstance(event, CheckEvent) and not self._access.lists_bot(event.sender):
            return True
        # The agent acts only on repositories, and an event without one may be from a host that the token is not for.
        if not event.repo or self._replayed:
            return False
        if not self._forge.authenticated or not event.sender.is_same(await self._forge.me()):
            return False
        if self._access.shared_account:
            return _is_agents_work(event)
        log.info("Ignoring %s on %s: it comes from the agent's own account.", event.name, event.conversation)
        return True

    async def _decide(self, event: Event, handlers: Sequence["Handler"]) -> list[Action]:
        commented = isinstance(event, CommentEvent) and event.action == "created"
        if isinstance(event, CommentEvent) and commented and (answers := await self._answers(event)):
            return answers
        prompts = [prompt for handler in handlers if (prompt := await self._ask(handler, event))]
        subject = _subject(event)
        if commented and "held" in self._state and await self._is_maintainer(event):
            held = self._state.pop("held")
            prompts.insert(0, held["prompt"])
            subject = evolve(subject, summary=held["summary"], reply_to=None)
        elif not prompts:
            return []
        elif not await self._may_start(event):
            self._hold(event, "\n\n".join(prompts), subject)
            return []
        elif subject.summary:
            self._state.pop("held", None)
        return await self._turn(event, prompts, subject)

    async def _ask(self, handler: "Handler", event: Event) -> str | None:
        name = getattr(handler.function, "__name__", "handler")
        try:
            prompt = await call(handler.function, event, **({"ctx": self._ctx} if handler.takes_context else {}))
        except (BdkError, OSError):
            raise
        except Exception as error:
            # Retrying a bug would hold up the pull request's other events.
            log.exception("The handler %s failed.", name)
            raise BdkError(f"The handler {name} failed: {describe(error)}") from error
        if not isinstance(prompt, str | None):
            raise InvalidError(f"The handler {name} must return a prompt or None, not {type(prompt).__name__}.")
        return prompt if prompt and prompt.strip() else None

    async def _answers(self, event: CommentEvent) -> list[Action]:
        waiting = [each.call_id for each in self._ctx.session.approvals] if self._ctx.session else []
        verdict = _VERDICT.fullmatch(event.body.strip()) if waiting else None
        if not verdict:
            return []
        approved, named, reason = verdict.groups()
        first, _, rest = (reason or "").partition(" ")
        if first in waiting:
            named, reason = first, rest
        if (named and named not in waiting) or not await self._is_maintainer(event):
            return []
        return [
            Answer(call_id=call_id, approved=bool(approved), principal=event.sender.login, reason=reason or None)
            for call_id in ([named] if named else waiting)
        ]

    async def _is_maintainer(self, event: Event) -> bool:
        return not event.sender.bot and await self._writes(event.repo, event.sender)

    async def _writes(self, repo: str, user: User) -> bool:
        return user.writer or (bool(repo and (user.login or user.id)) and await self._forge.can_write(repo, user))

    async def _may_start(self, event: Event) -> bool:
        if self._access.anyone or isinstance(event, PushEvent):
            return True
        user = event.sender
        if isinstance(event, CheckEvent) and event.number:
            # Whoever wrote the code set the check off, whichever account reports it.
            pr = await self._forge.pull_request(event.repo, event.number)
            user = User(pr.author, pr.author_id)
        if self._access.lists_bot(user) or not self._access.users.isdisjoint(user.names):
            return True
        return await self._writes(event.repo, user)

    def _hold(self, event: Event, prompt: str, subject: Subject) -> None:
        if isinstance(event, PullRequestEvent | IssueEvent) and event.action not in _ENDINGS:
            self._state["held"] = {"prompt": prompt, "summary": subject.summary}
            log.info("The turn for %s waits for a comment by someone with write access.", event.conversation)
        else:
            log.info("No turn for %s: %s has no write access.", event.conversation, event.sender.login)

    async def _turn(self, event: Event, prompts: list[str], subject: Subject) -> list[Action]:
        pushed = isinstance(event, PullRequestEvent) and event.action == "updated"
        if subject.kind == "pull" and subject.number and self._forge.authenticated:
            head = (await self._forge.pull_request(subject.repo, subject.number)).head_sha
            # Deliveries come in any order, and the API can lag behind them by one push.
            lagging = isinstance(event, PullRequestEvent) and same_commit(head, event.previous_sha)
            if subject.head_sha and not lagging and not same_commit(head, subject.head_sha):
                current = Subject.of(self._ctx.session.attributes) if self._ctx.session else None
                if pushed and current and current.summary and same_commit(current.head_sha, head):
                    return []
                prompts.append(f"The pull request's head has since moved to {head}.")
            subject = subject if lagging else evolve(subject, head_sha=head)
        title = f"{event.conversation} {event.title if isinstance(event, PullRequestEvent | IssueEvent) else ''}"
        message = Message(
            "\n\n".join(prompts),
            admission="preempt" if pushed else "coalesce",
            principal=event.sender.login or None,
            title=title.strip(),
            attributes={"scm": asdict(subject)},
        )
        return [message]


def _is_agents_work(event: Event) -> bool:
    """Of what a shared account does, the agent's statuses, and the commits on its branches."""
    match event:
        case CheckEvent():
            return event.title.startswith("bdk/")
        case PushEvent():
            return (event.branch or "").startswith(BRANCH_PREFIX)
        case PullRequestEvent(action="opened" | "updated"):
            return event.head_ref.startswith(BRANCH_PREFIX)
    return False


def _subject(event: Event) -> Subject:
    thread = event.thread
    subject = Subject(repo=event.repo, number=thread.number, kind=thread.kind) if thread else Subject(repo=event.repo)
    match event:
        case PullRequestEvent():
            return evolve(subject, head_sha=event.head_sha, summary=event.action not in _ENDINGS)
        case CommentEvent():
            return evolve(subject, reply_to=event.reply_to)
        case PushEvent():
            return evolve(subject, head_sha=event.after, branch=event.branch or "")
        case CheckEvent():
            return evolve(subject, head_sha=event.head_sha, branch=event.branch or "")
    return subject
