"""A channel that an author writes as routes and a reply function."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from attrs import asdict, evolve

from bdk.channels.base import Caps, Channel
from bdk.channels.inbound import Action, Answer, Delivery, Inbox, Message, Stop, check_message
from bdk.channels.markdown import split_markdown
from bdk.channels.outbound import Outgoing, Part
from bdk.channels.web import Request, Response
from bdk.clock import new_id
from bdk.context import Context
from bdk.errors import NotFoundError, OverloadedError
from bdk.info import Diagnostic
from bdk.sessions import Caller, Image
from bdk.threads import call
from bdk_channels.auth import Auth, Secret, ServerAuth
from bdk_channels.routes import Route

Function = TypeVar("Function", bound=Callable[..., Any])
Decorator = Callable[[Function], Function]

_SESSION_WAIT = 2.0


class CustomChannel(Channel):
    def __init__(
        self,
        *,
        auth: Auth | None = None,
        id_header: str = "Idempotency-Key",
        max_chars: int | None = None,
        caps: Caps | None = None,
        description: str = "",
    ) -> None:
        """A request that repeats an earlier one's `id_header` is a duplicate. Replies are split at `max_chars`."""
        super().__init__(caps=caps, description=description)
        split_markdown("", max_chars)
        self.max_chars = max_chars
        self._auth = ServerAuth() if auth is None else _policy(auth)
        self._id_header = id_header
        self._routes: list[Route] = []
        self._reply: Callable[..., Any] | None = None
        self._find: Callable[..., Any] | None = None

    def route(self, method: str, path: str = "/", *, auth: Auth | None = None) -> Decorator[Function]:
        """Serve a function at `/v1/channels/<id>` + `path`.

        If it returns a prompt, a `Message`, a `Stop` or an `Answer`, that is stored and then acknowledged.
        """

        def add(function: Function) -> Function:
            route = Route(method.upper(), path, function, self._auth if auth is None else _policy(auth))
            if any((other.method, other.path) == (route.method, route.path) for other in self._routes):
                raise ValueError(f"the channel already has {route.method} {route.path}")
            self._routes.append(route)
            return function

        if callable(path):
            raise TypeError('a route needs a path, as in @channel.on_post("/")')
        return add

    def on_get(self, path: str = "/", *, auth: Auth | None = None) -> Decorator[Function]:
        return self.route("GET", path, auth=auth)

    def on_post(self, path: str = "/", *, auth: Auth | None = None) -> Decorator[Function]:
        return self.route("POST", path, auth=auth)

    def on_reply(self, function: Function) -> Function:
        """Call a function with `(part, ctx)` for all that the agent says on this channel, until it returns."""
        self._reply = _callback(function)
        return function

    def on_find(self, function: Function) -> Function:
        """Ask a function, with `(part, ctx)`, whether an attempt that failed or was cut short did arrive."""
        self._find = _callback(function)
        return function

    @property
    def webhook(self) -> bool:
        return any(not isinstance(route.auth, ServerAuth) for route in self._routes)

    @property
    def replies(self) -> bool:
        return self._reply is not None

    def details(self) -> dict[str, Any]:
        return {"routes": [route.describe() for route in self._routes], "secretNames": self._secret_names()}

    def check(self) -> Iterable[Diagnostic]:
        if not self._routes and not self._reply:
            yield Diagnostic("warning", "The channel does nothing.", 'Add a route with @channel.on_post("/").')
        for name in sorted({r.auth.env for r in self._routes if isinstance(r.auth, Secret) and not r.auth.secrets()}):
            yield Diagnostic(
                "warning", f"{name} is not set, so the channel works only under --dev.", "Set it in .env.local."
            )

    async def respond(self, request: Request, inbox: Inbox) -> Response:
        route, segments = self._choose(request)
        caller = route.auth.admit(request, self.name)
        scope = f"{caller.principal} {request.method} {request.path}"
        keys = [f"{scope} {given}"] if (given := request.header(self._id_header)) else []
        if keys and (conversation := await inbox.seen(keys[0])):
            return self._accepted(inbox, conversation, duplicate=True)
        result = await route.run(request, segments, caller, inbox.host.context(caller=caller))
        if isinstance(result, str):
            result = Message(result)
        if isinstance(result, Message) and result.principal is None and not isinstance(route.auth, ServerAuth):
            result = evolve(result, shared=True)  # The caller is a service, whose memory all its users would share.
        if isinstance(result, Message | Stop | Answer):
            # Only the server's own callers can read a session, so only they need it to exist when they get its id.
            return await self._accept(result, keys, caller, inbox, isinstance(route.auth, ServerAuth) * _SESSION_WAIT)
        return result if isinstance(result, Response) else Response({"ok": True} if result is None else result)

    async def handle(self, delivery: Delivery, ctx: Context) -> Action | Sequence[Action] | None:
        kind, fields = delivery.payload
        if isinstance(fields.get("principal"), dict):
            fields["principal"] = Caller(**fields["principal"])
        if kind == "Message":
            return Message(**fields | {"images": [Image(**image) for image in fields["images"]]})
        return Stop() if kind == "Stop" else Answer(**fields)

    async def render(self, item: Outgoing, ctx: Context) -> Sequence[str]:
        return await super().render(item, ctx) if self._reply else []

    async def post(self, part: Part, ctx: Context) -> str | None:
        return _ref(self._reply and await call(self._reply, part, ctx))

    async def find(self, part: Part, ctx: Context) -> str | None:
        found = self._find and await call(self._find, part, ctx)
        return (_ref(found) or "") if found else None

    def _secret_names(self) -> list[str]:
        return sorted({route.auth.env for route in self._routes if isinstance(route.auth, Secret)})

    def _choose(self, request: Request) -> tuple[Route, dict[str, str]]:
        matches = [
            (route, segments)
            for route in self._routes
            if route.method == request.method and (segments := route.match(request.path)) is not None
        ]
        if not matches:
            raise NotFoundError(f"The channel '{self.name}' has no such route. `bdk info --json` lists its routes.")
        return min(matches, key=lambda match: len(match[1]))

    async def _accept(
        self, action: Message | Stop | Answer, keys: list[str], caller: Caller, inbox: Inbox, wait: float
    ) -> Response:
        if action.conversation is None and not isinstance(action, Message):
            raise TypeError(f"{type(action).__name__} needs the conversation that it is for")
        conversation = new_id("con") if action.conversation is None else action.conversation
        if not isinstance(action, Stop) and action.principal is None:
            action = evolve(action, principal=caller)
        if isinstance(action, Message):
            check_message(action)
            keys = keys if action.key is None else [*keys, f"key {action.key}"]
            if cap := await inbox.cap_reached(conversation):
                message = f"The channel '{self.name}' has reached its cap per {cap}. Try again after midnight UTC."
                raise OverloadedError(message, code="cap_reached")
        delivery = Delivery(conversation, [type(action).__name__, asdict(action)], key=keys)
        if await inbox.accept(delivery, wait=wait):
            return self._accepted(inbox, conversation, duplicate=False)
        earlier = [found for key in keys if (found := await inbox.seen(key))]
        return self._accepted(inbox, earlier[0] if earlier else conversation, duplicate=True)

    def _accepted(self, inbox: Inbox, conversation: str, *, duplicate: bool) -> Response:
        session_id = inbox.host.session_id(self.name, conversation)
        body = {"ok": True, "sessionId": session_id, "conversation": conversation, "duplicate": duplicate}
        return Response(body)  # Not 202: Linear, for one, takes anything but 200 for a failure.


def _policy(auth: object) -> Auth:
    if not isinstance(auth, Auth):
        raise TypeError('auth must be ServerAuth(), Bearer("NAME"), Hmac("NAME", header=...) or Public()')
    return auth


def _callback(function: Function) -> Function:
    try:
        inspect.signature(function).bind("part", "ctx")
    except TypeError:
        raise TypeError("the function must take (part, ctx)") from None
    return function


def _ref(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) and not isinstance(value, bool) else None
