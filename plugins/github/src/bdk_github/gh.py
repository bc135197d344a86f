"""Runs the GitHub CLI with its own stored login."""

import asyncio
import os
import re
import shutil
from typing import NamedTuple
from urllib.parse import urlsplit

from attrs import frozen

from bdk.errors import BdkError
from bdk.processes import capture
from bdk.text import shorten
from bdk_github.plugin import APP_KEY, BASE_URL, TOKEN, WEBHOOK_SECRET
from bdk_github.sites import web_origin

EXTENSION = "cli/gh-webhook"
VERSION = "v0.2.0"
TIMEOUT = 120

# gh would prefer a token to its login, and GitHub's forwarding service takes only the login.
_WITHHELD = (TOKEN.name, *TOKEN.aliases, WEBHOOK_SECRET.name, APP_KEY.name)


class Ran(NamedTuple):
    ok: bool
    output: str
    problem: str


@frozen
class Check:
    name: str
    ok: bool
    detail: str


def host() -> str:
    return urlsplit(web_origin(BASE_URL.get() or "")).netloc


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _WITHHELD}


async def run(*command: str) -> Ran:
    if not shutil.which(command[0]):
        return Ran(False, "", f"{command[0]} is not installed.")
    try:
        status, output, problem = await asyncio.wait_for(capture(command, env=environment()), TIMEOUT)
    except TimeoutError:
        return Ran(False, "", f"{command[0]} did not finish in {TIMEOUT} s.")
    return Ran(status == 0, output.strip(), problem)


async def extension_version() -> str | None:
    """`None` if it is not installed."""
    rows = (await run("gh", "extension", "list")).output.splitlines()
    row = next((row for row in rows if EXTENSION in row), None)
    return row and next(iter(re.findall(r"\bv\d\S*", row)), "an unknown version")


async def install() -> None:
    """Install the pinned extension, in place of any other version or a broken copy."""
    if await extension_version():
        await run("gh", "extension", "remove", "webhook")
    done = await run("gh", "extension", "install", EXTENSION, "--pin", VERSION)
    if not done.ok:
        raise BdkError(f"gh could not install {EXTENSION}: {shorten(done.problem, 300)}")


async def examine(*, repair: bool = False) -> list[Check]:
    version = await run("gh", "--version")
    if not version.ok:
        return [Check("gh", False, "The GitHub CLI is not installed. Get it from https://cli.github.com.")]
    logged_in = (await run("gh", "auth", "status", "--hostname", host())).ok
    login = f"Logged in to {host()}." if logged_in else f"Not logged in. Run: gh auth login --hostname {host()}"
    extension = await _examine_extension()
    if repair and not extension.ok:
        await install()
        extension = await _examine_extension()
    return [Check("gh", True, version.output.partition("\n")[0]), Check("login", logged_in, login), extension]


async def _examine_extension() -> Check:
    found = await extension_version()
    if found == VERSION and (await run("gh", "webhook", "forward", "--help")).ok:
        return Check("extension", True, f"{EXTENSION} {VERSION}")
    fault = (
        "is not installed" if found is None else "does not run" if found == VERSION else f"is {found}, not {VERSION}"
    )
    return Check("extension", False, f"{EXTENSION} {fault}. Run: bdk github doctor --install")
