"""`bdk login`, `whoami` and `logout`."""

import asyncio
import os
import socket
import stat
import sys
from typing import Any

from attrs import asdict, frozen

from bdk.accounts import Account, Member, require_account
from bdk.cli.browser import open_in_browser
from bdk.cli.command import Command, Effect
from bdk.cli.options import flag_option, value_option
from bdk.errors import BdkError, UsageError
from bdk.text import table
from bdk.wire import from_json
from bdk_hosting import credentials, rules
from bdk_hosting.api import API_KEY, TEAM, connect
from bdk_hosting.settings import BASE_URL

_URL = value_option("url", f"The control plane. The default is {BASE_URL.name}, then that of the last login.")
_POLL_SECONDS = 0.5


@frozen(kw_only=True)
class Identity(Member):
    base_url: str
    source: str
    """Where the key is kept."""


async def identify(account: Account) -> Member:
    async with connect(account.url, account) as api:
        return from_json(await api.request("GET", "/v1/me"), Member)


async def sign_in(command: Command[Any], url: str, key: str | None, key_name: str | None, browse: bool) -> Identity:
    source = "the command line or stdin"
    key = key or await _key_from_browser(command, url, key_name or f"bdk on {socket.gethostname()}", browse)
    member = await identify(Account(url=url, api_key=key, source=source))
    place = credentials.store(url, key)
    if overriding := credentials.from_environment(url):
        command.console.warn(f"{overriding[1]} is set, and is used in place of this login.")
    if credentials.chosen_url() != url:
        command.console.warn(f"{BASE_URL.source()} names another control plane, which commands will use.")
    return Identity(**asdict(member), base_url=url, source=place)


async def offer(command: Command[Any]) -> None:
    """For another command, such as `bdk init`. A failure here must not spoil what that has done."""
    try:
        if not credentials.find_account({}) and await command.confirm("Sign in to a control plane now?"):
            url = await command.ask("Its URL:", default=credentials.chosen_url() or credentials.DEFAULT_URL)
            identity = await sign_in(command, credentials.base_url(url, "That"), None, None, browse=True)
            command.console.note(_welcome(identity))
    except BdkError as error:
        command.console.warn(f"You are not signed in; bdk login tries again. {error}")


async def _key_from_browser(command: Command[Any], url: str, key_name: str, browse: bool) -> str:
    async with connect(url) as api:
        login = await api.request("POST", "/v1/logins", json={"keyName": rules.label(key_name, "key name")})
        page = rules.web_url(login["url"], "The sign-in page")
        command.console.log("info", f"Open {page}\nand check that it shows the code {login['code']}.")
        if browse and command.console.interactive:
            open_in_browser(page)
        claim = {"secret": login["secret"]}
        while not (answer := await api.request("POST", f"/v1/logins/{login['code']}", json=claim))["apiKey"]:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        return str(answer["apiKey"])


def _welcome(identity: Identity) -> str:
    return f"Signed in to {identity.base_url} as {identity.user} of the team {identity.team}."


def _url(command: Command[Any]) -> str:
    if (given := command.option("url")) is not None:
        return credentials.base_url(given, "--url")
    return credentials.chosen_url() or credentials.DEFAULT_URL


class Login(Command[Identity]):
    """Signs in with a browser, with --api-key, or with a key piped to stdin, and stores the key."""

    options = [
        _URL,
        value_option("api-key", "Store this key. Piping it to stdin keeps it out of the process list."),
        value_option("key-name", "A label for the key that a browser sign-in makes."),
        flag_option("no-browser", "Print the sign-in page's address, and open no browser."),
    ]

    async def perform(self) -> Identity:
        key = self.option("api-key")
        if key is not None and not key.strip():
            raise UsageError("--api-key is empty. Check the variable that was to fill it.")
        if key is None and not self.option("no-browser") and stat.S_IFMT(os.fstat(0).st_mode) != stat.S_IFCHR:
            key = sys.stdin.buffer.read(4096).decode("utf-8-sig", "replace")
        if key := key and key.strip():
            for flag in sorted(self.given & {"key-name", "no-browser"}):
                self.console.warn(f"--{flag} has no effect on a key that exists already.")
        return await sign_in(self, _url(self), key, self.option("key-name"), not self.option("no-browser"))

    async def effects(self) -> list[Effect]:
        return [Effect(f"Store a key for {_url(self)}")]

    def render(self, result: Identity) -> str:
        return f"{_welcome(result)}\nThe key is in {result.source}."


class Whoami(Command[Identity]):
    """Shows whom the active key belongs to, and where it comes from."""

    options = [TEAM, API_KEY]

    async def perform(self) -> Identity:
        account = require_account(self.values)
        return Identity(**asdict(await identify(account)), base_url=account.url, source=account.source)

    def render(self, result: Identity) -> str:
        key = f"{result.key_name} ({result.key_id}), from {result.source}"
        return table([("User", result.user), ("Team", result.team), ("Control plane", result.base_url), ("Key", key)])


@frozen
class SignedOut:
    base_url: str
    removed: bool


class Logout(Command[SignedOut]):
    """Removes the stored key. The key itself works until the operator revokes it."""

    options = [_URL]

    async def perform(self) -> SignedOut:
        url = _url(self)
        removed = credentials.forget(url)
        if remaining := credentials.from_environment(url):
            self.console.warn(f"{remaining[1]} is still set.")
        return SignedOut(url, removed)

    async def effects(self) -> list[Effect]:
        url = _url(self)
        return [Effect(f"Remove the key for {url}", "would-apply" if credentials.is_stored(url) else "no-op")]

    def render(self, result: SignedOut) -> str:
        return f"{'Removed the' if result.removed else 'There is no stored'} key for {result.base_url}."
