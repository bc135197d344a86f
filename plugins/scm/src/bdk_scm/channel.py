"""The channel that every forge's pack extends with its verification, payloads and REST client."""

import hashlib
import inspect
import logging
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec
from attrs import fields

from bdk.channels import Action, Caps, Delivery, Outgoing, Part, Request, WebhookChannel
from bdk.context import Context
from bdk.errors import InvalidError, describe
from bdk.info import Diagnostic
from bdk.sessions import Session
from bdk.settings import Setting
from bdk.tools import Tool
from bdk_scm import posting, tools
from bdk_scm.answers import MISREAD
from bdk_scm.binding import Subject
from bdk_scm.events import Event, OtherEvent, PullRequestEvent, Topic
from bdk_scm.forge import Forge
from bdk_scm.handling import Access, Handling
from bdk_scm.model import User
from bdk_scm.signing import REPLAY_HEADER

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("bdk.channels")


class Handler(NamedTuple):
    topic: Topic
    function: Callable[..., Any]
    takes_context: bool
    names: tuple[str, ...] = ()


class ForgeChannel(WebhookChannel):
    secret_setting: ClassVar[Setting]

    def __init__(
        self,
        *,
        enable: Collection[str] = (),
        disable: Collection[str] = (),
        needs_approval: Collection[str] = (),
        users: Collection[str] = (),
        bots: Collection[str] = (),
        anyone: bool = False,
        shared_account: bool = False,
        repos: Collection[str] | None = None,
        push_delay: float = 3,
        caps: Caps | None = None,
        description: str = "",
    ) -> None:
        """docs/pull-requests.md explains each option."""
        super().__init__(caps=caps, description=description)
        self.secret_name = self.secret_setting.name
        self._enabled = {*tools.NAMES} - {*tools.OPT_IN} | _tool_names("enable", enable)
        self._enabled -= _tool_names("disable", disable)
        self._needs_approval = _tool_names("needs_approval", needs_approval)
        self._access = Access(_names("users", users), _names("bots", bots), anyone, shared_account)
        self._repos = None if repos is None else _names("repos", repos)
        if not 0 <= push_delay <= 600:
            raise ValueError("push_delay must be from 0 to 600 seconds")
        self._push_delay = push_delay
        self._handlers: list[Handler] = []
        self._forge: Forge | None = None

    # What a forge supplies, beside `verify`.

    @property
    @abstractmethod
    def event_names(self) -> Mapping[Topic, Sequence[str]]:
        """The forge's events behind each topic, which its webhook must subscribe to."""

    @abstractmethod
    def open_forge(self) -> Forge:
        """The REST client, configured from the environment. It must not connect yet."""

    @abstractmethod
    def hosts(self) -> Iterable[str]:
        """The addresses of the API and of git, which a deployment must be let through to."""

    @abstractmethod
    def event_name(self, request: Request) -> str:
        """What the headers call the event."""

    @abstractmethod
    def delivery_keys(self, request: Request) -> Sequence[str]:
        """What a repeat of this delivery would share with it. If all are empty, the body's hash is used."""

    @abstractmethod
    def events(self, name: str, payload: Any) -> Sequence[Event]:
        """What a payload says: nothing for a ping. If it raises, the payload becomes an `OtherEvent`.

        Where there are several, each one's `raw` is a payload that tells of that event alone.
        """

    async def complete(self, event: Event) -> Event:
        """Before handlers see it: add what the payload lacks, or refuse it."""
        return event

    def json_body(self, request: Request) -> bytes:
        return request.body

    # What an author uses. A handler takes the event and, if it likes, `ctx`. It returns a prompt or `None`.

    def on_pull_request(self, function: Function) -> Function:
        return self._add("pull_request", function)

    def on_comment(self, function: Function) -> Function:
        return self._add("comment", function)

    def on_review(self, function: Function) -> Function:
        return self._add("review", function)

    def on_push(self, function: Function) -> Function:
        return self._add("push", function)

    def on_check(self, function: Function) -> Function:
        return self._add("check", function)

    def on_issue(self, function: Function) -> Function:
        return self._add("issue", function)

    def on_other(self, *names: str) -> Callable[[Function], Function]:
        """For the forge's events of these names, or of any name, that have no type of their own."""
        if not all(isinstance(name, str) for name in names):
            raise TypeError('on_other takes the names of events, as in @channel.on_other("release")')
        return lambda function: self._add("other", function, names)

    @property
    def forge(self) -> Forge:
        self._forge = self._forge or self.open_forge()
        return self._forge

    def _add(self, topic: Topic, function: Function, names: tuple[str, ...] = ()) -> Function:
        signature = inspect.signature(function)
        takes_context = "ctx" in signature.parameters
        try:
            signature.bind(None, **({"ctx": None} if takes_context else {}))
        except TypeError:
            raise TypeError(f"a handler for on_{topic} takes the event and, if it likes, ctx") from None
        self._handlers.append(Handler(topic, function, takes_context, names))
        return function

    def _handlers_of(self, event: Event) -> list[Handler]:
        return [
            each for each in self._handlers if each.topic == event.topic and event.name in (each.names or [event.name])
        ]

    # The channel.

    def details(self) -> dict[str, Any]:
        topics: set[Topic] = {handler.topic for handler in self._handlers}
        if topics - {"push"}:
            topics.add("comment")  # Comments answer approvals, and let a stranger's turn start.
        names = {name for topic in topics for name in self.event_names.get(topic, ())}
        return {
            "events": sorted(names.union(*(handler.names for handler in self._handlers))),
            "egressDomains": sorted({urlsplit(url).netloc.rpartition("@")[2] for url in self.hosts()}),
        }

    def check(self) -> list[Diagnostic]:
        if not self._handlers:
            return [Diagnostic("warning", "The channel has no handler.", "Add one with @channel.on_pull_request.")]
        if not self.secret():
            problem = f"{self.secret_setting.name} is not set, so the forge's webhooks are admitted only under --dev."
            return [Diagnostic("warning", problem, "Set it in .env.local, unless a control plane relays the events.")]
        return []

    def secret(self) -> str | None:
        return self.secret_setting.get()

    def repo_of(self, request: Request) -> str:
        """For a relay, which sorts deliveries by repository. Empty if it is about none."""
        return next((event.repo for event in self._read_events(*self._content(request))), "")

    def parse(self, request: Request) -> list[Delivery]:
        name, body = self._content(request)
        events = self._read_events(name, body)
        keys = [key for key in self.delivery_keys(request) if key] or [name + hashlib.sha256(body).hexdigest()]
        replayed = bool(request.header(REPLAY_HEADER))
        deliveries = []
        for index, event in enumerate(events):
            if self._wants(event):
                pushed = isinstance(event, PullRequestEvent) and event.action == "updated"
                own = body if len(events) == 1 else msgspec.json.encode(event.raw)
                delivery = Delivery(
                    event.conversation[:1000],
                    {"name": name, "body": own, "replayed": replayed},
                    key=[f"{key}/{index}" for key in keys],
                    # A push by a bot or a stranger starts no turn, so it must not swallow a writer's.
                    group=f"push/{event.sender.login}/{event.sender.id}" if pushed else None,
                    delay=self._push_delay if pushed else 0,
                )
                deliveries.append(delivery)
        return deliveries

    def _content(self, request: Request) -> tuple[str, bytes]:
        return self.event_name(request), self.json_body(request).removeprefix(b"\xef\xbb\xbf")

    def _wants(self, event: Event) -> bool:
        if self._repos is not None and event.repo.casefold() not in self._repos:
            return False
        return event.topic in ("comment", "pull_request") or bool(self._handlers_of(event))

    def _read_events(self, name: str, body: bytes) -> Sequence[Event]:
        """A forge disables a webhook that fails, so no authentic payload may be an error."""
        try:
            payload = msgspec.json.decode(body)
        except (ValueError, RecursionError):
            log.warning("The channel %s ignores a %r delivery that is not JSON.", self.name, name)
            return []
        try:
            events = self.events(name, payload)
            for each in events:
                _require_text(each)
                _require_text(each.sender)
        except (*MISREAD, ValueError) as error:
            log.warning("The channel %s does not understand a %r delivery: %s", self.name, name, describe(error))
            return [OtherEvent(name=name, repo="", sender=User(""), raw=payload)]
        return events

    async def handle(self, delivery: Delivery, ctx: Context) -> Sequence[Action]:
        stored = delivery.payload
        (event,) = self._read_events(stored["name"], stored["body"])
        event = await self.complete(event)
        handling = Handling(self.forge, self._access, ctx, f"{self.name}/{delivery.conversation}", stored["replayed"])
        return await handling.run(event, self._handlers_of(event))

    def check_address(self, to: str) -> None:
        posting.thread_at(to)

    async def render(self, item: Outgoing, ctx: Context) -> Sequence[str]:
        return await posting.render(self.forge, item, ctx.host.store)

    async def post(self, part: Part, ctx: Context) -> str:
        return await posting.post(self.forge, part, owner=f"{ctx.host.project.name}/{self.name}")

    async def find(self, part: Part, ctx: Context) -> str | None:
        return await posting.find(self.forge, part)

    async def tools(self, session: Session) -> Sequence[Tool]:
        subject = Subject.of(session.attributes)
        return self._tools(subject.kind) if subject and subject.repo else ()

    async def other_tools(self, session: Session | None) -> Sequence[Tool]:
        """An eval sees the tools so that it can stub them. Unstubbed, they have nothing to act on."""
        return self._tools("pull") if session is None or session.purpose == "eval" else ()

    def _tools(self, kind: str) -> list[Tool]:
        return tools.tools_for(kind, self._enabled, self._needs_approval)

    async def aclose(self) -> None:
        if self._forge:
            await self._forge.aclose()


def require_host(page: str, base_url: Setting, public_host: str, api_path: str) -> None:
    """Keeps a self-managed forge's token from going to the public one, which is the default."""
    if not base_url.source() and (host := urlsplit(page).hostname) not in (None, public_host):
        raise InvalidError(
            f"This delivery is from {host}. Set {base_url.name} to its API, as in https://{host}{api_path}."
        )


def _require_text(value: Event | User) -> None:
    for field in fields(type(value)):
        if field.type in (str, str | None) and not isinstance(getattr(value, field.name), field.type):
            raise TypeError(f"the {field.name} is not text")


def _names(option: str, values: Collection[str]) -> frozenset[str]:
    if isinstance(values, str) or not all(isinstance(value, str) for value in values):
        raise TypeError(f'{option} must be a list of names, as in {option}=["name"]')
    return frozenset(value.removeprefix("@").casefold() for value in values)


def _tool_names(option: str, values: Collection[str]) -> frozenset[str]:
    names = _names(option, values)
    if unknown := sorted(names - {*tools.NAMES}):
        raise ValueError(f"{option} names '{unknown[0]}', which is none of {', '.join(tools.NAMES)}")
    return names
