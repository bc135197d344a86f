"""Browser sign-in. The terminal opens a login and polls it; a browser that proves who it is approves it."""

import secrets
import time
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from attrs import define, frozen
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from bdk.errors import BdkError, ForbiddenError, NotFoundError, UnauthenticatedError
from bdk.text import shorten
from bdk.wire import to_json
from bdk_hosting import rules
from bdk_hosting.plane import pages
from bdk_hosting.plane.bodies import read_bytes, read_json
from bdk_hosting.plane.identities import digest, new_token
from bdk_hosting.plane.oidc import Attempt, find_provider
from bdk_hosting.plane.plane import Plane
from bdk_server.web.errors import status_of
from bdk_server.web.peers import has_foreign_origin

LOGIN_SECONDS = 600
MAX_LOGINS = 10_000

_COOKIE = "bdk_login"
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


@frozen
class _Opening:
    key_name: str


@frozen
class _Claim:
    secret: str


@define
class _Login:
    key_name: str
    digest: str
    expires: float
    attempt: Attempt | None = None
    approved: tuple[str, str] | None = None
    """The team and the user."""


class _Logins:
    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._open: dict[str, _Login] = {}

    async def open(self, request: Request) -> dict[str, Any]:
        key_name = rules.label((await read_json(request, _Opening)).key_name, "key name")
        if len(self._open) >= MAX_LOGINS:
            del self._open[next(iter(self._open))]
        code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(3))
        secret = new_token("login")
        self._open[code] = _Login(key_name, digest(secret), time.monotonic() + LOGIN_SECONDS)
        return {"code": code, "secret": secret, "url": f"{self._plane.url}/login/{code}"}

    async def claim(self, request: Request, code: str) -> dict[str, Any]:
        claim = await read_json(request, _Claim)
        login = self._find(code)
        if digest(claim.secret) != login.digest:
            raise UnauthenticatedError("This sign-in belongs to another terminal.")
        if not login.approved:
            return {"apiKey": None}
        del self._open[code]
        return {"apiKey": self._plane.identities.create_key(*login.approved, login.key_name)[0]}

    async def page(self, request: Request, code: str) -> Response:
        try:
            login = self._find(code)
        except NotFoundError as error:
            return _refusal(error)
        if login.approved:
            return _welcome(login.approved)
        if request.method != "POST":
            return pages.sign_in(code, login.key_name)
        try:
            # A provider asks nothing of a user whom it knows, so another site's form could approve its own terminal.
            if has_foreign_origin(dict(request.scope["headers"]), self._plane.url):
                raise ForbiddenError("Another site sent you here. Close this page, unless you ran bdk login.")
            return await self._submit(code, login, dict(parse_qsl((await read_bytes(request)).decode("latin-1"))))
        except BdkError as error:
            return pages.sign_in(code, login.key_name, error.message, status_of(error))

    async def callback(self, request: Request) -> Response:
        query = request.query_params
        try:
            # The cookie ties the answer to the browser that set out.
            code, _, state = request.cookies.get(_COOKIE, "").partition(".")
            login = self._find(code)
            attempt = login.attempt
            if not attempt or login.approved or not attempt.state == state == query.get("state"):
                raise UnauthenticatedError("This answer belongs to another sign-in. Run bdk login again.")
            login.attempt = None
            if "code" not in query:
                raise UnauthenticatedError(f"The provider refused: {shorten(query.get('error', 'no reason given'))}.")
            login.approved = attempt.team, await attempt.finish(query["code"])
        except BdkError as error:
            return _refusal(error)
        return _welcome(login.approved)

    async def _submit(self, code: str, login: _Login, form: dict[str, str]) -> Response:
        if "team" not in form:
            if not (proven := self._plane.identities.redeem(form.get("invitation", "").strip())):
                raise UnauthenticatedError("That invitation is wrong, used or expired. Ask the operator for another.")
            login.approved = proven
            return _welcome(proven)
        team = form["team"].strip().lower()
        if not (provider := find_provider(self._plane.vault, team)):
            raise UnauthenticatedError("That team has no single sign-on. Ask the operator for an invitation.")
        login.attempt = attempt = Attempt(team, provider, f"{self._plane.url}/login/callback")
        response = RedirectResponse(await attempt.begin(), 303)
        home = urlsplit(self._plane.url)
        scope: dict[str, Any] = {"path": f"{home.path}/login", "secure": home.scheme == "https", "httponly": True}
        response.set_cookie(_COOKIE, f"{code}.{attempt.state}", LOGIN_SECONDS, **scope)
        return response

    def _find(self, code: str) -> _Login:
        if (login := self._open.get(code)) and login.expires > time.monotonic():
            return login
        raise NotFoundError("This sign-in is over. Run bdk login again.", code="login_expired")


def _welcome(proven: tuple[str, str]) -> Response:
    return pages.message("Signed in", f"You are {proven[1]}, of the team {proven[0]}. Go back to your terminal.")


def _refusal(error: BdkError) -> Response:
    return pages.message("Not signed in", error.message, status_of(error))


def router(plane: Plane) -> APIRouter:
    routes, logins = APIRouter(), _Logins(plane)

    @routes.get("/v1/health")
    async def health() -> dict[str, bool]:
        return {"ok": True}

    @routes.get("/v1/me")
    async def me(request: Request) -> Any:
        return to_json(plane.member(request.scope))

    routes.add_api_route("/v1/logins", logins.open, methods=["POST"])
    routes.add_api_route("/v1/logins/{code}", logins.claim, methods=["POST"])
    routes.add_api_route("/login/callback", logins.callback)
    routes.add_api_route("/login/{code}", logins.page, methods=["GET", "POST"])
    return routes
