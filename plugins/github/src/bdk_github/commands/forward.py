import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from uuid import uuid4

import httpx
from attrs import frozen

from bdk.cli.command import Effect
from bdk.cli.options import value_option
from bdk.errors import BdkError, ConflictError, UsageError
from bdk_github import gh
from bdk_github.commands.base import INSTALL, OnGitHub, webhook_headers
from bdk_github.commands.doctor import install_effect
from bdk_github.relay import relay
from bdk_scm.commands.base import CHOICE, PLACE, Destination, ForgeCommand, Posted, deliver, local_client

PAUSES = (1, 2, 4, 8)
"""Between runs of gh that each ended early. One more such run ends the command."""
STEADY_SECONDS = 30


@frozen
class Forwarded:
    event: str
    delivery: str
    posts: list[Posted]


class Forward(OnGitHub, ForgeCommand[None]):
    """Forward a repository's live webhooks to the channels of a running server, until Ctrl-C.

    It runs `gh webhook forward`, which needs admin access, and starts it again when it ends.
    """

    options = [
        value_option("repo", "The repository, as owner/name. The default is the git remote origin."),
        value_option("org", "Forward a whole organisation's events."),
        value_option("events", "The events, with commas between, or '*'. The default is what the channels handle."),
        *PLACE,
        *CHOICE,
        INSTALL,
    ]
    streams = "A line for each delivery: its event, its id and each channel's answer."
    emits = Forwarded

    async def perform(self) -> None:
        from bdk_runtime.loading.dotenv import project_env

        with project_env(self.project_dir()):
            destinations, source, events = await self._plan()
            for check in await gh.examine(repair=self.option("install")):
                if not check.ok:
                    raise BdkError(check.detail, code=f"{check.name}_unready")
            for each in destinations:
                self.console.note(f"Forwarding {events} of {source[1]} to {each.url}")
                if not each.secret:
                    self.console.warn(f"{self.secret_setting.name} is not set, so only `bdk dev` will accept these.")
            # Without --github-host, gh would follow GH_HOST.
            command = ["gh", "webhook", "forward", "=".join(source), f"--events={events}", f"--github-host={gh.host()}"]
            async with local_client() as client:
                take = partial(self._fan_out, client, destinations)
                await self._supervise(partial(relay, command, take, self.console.progress))

    async def effects(self) -> list[Effect]:
        destinations, source, events = await self._plan()
        return [
            *([await install_effect()] if self.option("install") else []),
            Effect(f"Add a temporary webhook for {events} to {source[1]}"),
            *(Effect(f"Post its deliveries to {each.url}") for each in destinations),
        ]

    async def _plan(self) -> tuple[list[Destination], tuple[str, str], str]:
        self.exclusive("repo", "org")
        destinations = await self.destinations()
        handled = {name for each in destinations for name in (["*"] if each.events is None else each.events)}
        if not (events := self.listed_events() or sorted(handled)):
            raise UsageError("The channels have no handlers, so there is nothing to forward. Add one.")
        source = ("--org", self.option("org")) if self.option("org") else ("--repo", await self._repo())
        return destinations, source, ",".join(events)

    async def _repo(self) -> str:
        if (repo := self.option("repo")) is not None:
            if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo):
                raise UsageError(f"--repo takes owner/name, not '{repo}'.")
            return str(repo)
        origin = (await gh.run("git", "-C", str(self.project_dir()), "remote", "get-url", "origin")).output
        if not (found := re.search(rf"[/@]{re.escape(gh.host())}[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", origin)):
            raise UsageError(f"The project has no git remote origin on {gh.host()}. Pass --repo or --org.")
        return found[1]

    async def _fan_out(
        self, client: httpx.AsyncClient, destinations: list[Destination], event: str, body: bytes
    ) -> None:
        delivery = str(uuid4())  # gh does not print GitHub's.

        async def send(to: Destination) -> Posted:
            headers = webhook_headers(event, delivery, body, to.secret) | {"Content-Type": "application/json"}
            return await deliver(client, to.url, headers, body)

        everything = event == "ping" or "events" in self.given
        takers = [each for each in destinations if everything or each.events is None or event in each.events]
        posts = await asyncio.gather(*map(send, takers))
        answers = [f"{event} -> {post.url}: {post.status or 'failed'} {post.message}" for post in posts]
        self.emit(Forwarded(event, delivery, posts), "\n".join(answers) or f"{event}: no channel handles it")

    async def _supervise(self, run: Callable[[], Awaitable[str]]) -> None:
        running, stopped = asyncio.create_task(self._keep_running(run)), asyncio.create_task(self.until_stopped())
        try:
            await asyncio.wait([running, stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopped.cancel()
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running

    async def _keep_running(self, run: Callable[[], Awaitable[str]]) -> None:
        pauses, was_steady = list(PAUSES), False
        while True:
            began = time.monotonic()
            said = await run()
            if time.monotonic() - began > STEADY_SECONDS:
                pauses, was_steady = list(PAUSES), True
            # After a lost connection, the hook in the way may be our own, which GitHub is about to remove.
            if "Hook already exists" in said and not was_steady and len(pauses) == len(PAUSES):
                raise ConflictError("Someone is forwarding from there already. Stop that, or delete the hook 'cli'.")
            if not pauses:
                raise BdkError("gh webhook forward keeps ending. Check that your login is an admin there.")
            self.console.warn(f"gh webhook forward ended. Starting it again in {pauses[0]} s.")
            await asyncio.sleep(pauses.pop(0))
