"""Brings a team's relayed webhooks into an agent's inbox.

The cursor moves only once an event is in the inbox, which drops a repeat. So none is lost or handled twice.
"""

import asyncio
import base64
import logging
from typing import Any

from bdk.accounts import Account
from bdk.backoff import Backoff
from bdk.channels.web import Request
from bdk.errors import BdkError, ForbiddenError, InvalidError, UnauthenticatedError, UsageError, describe
from bdk.serving import Health, Mount
from bdk.store import Put
from bdk.threads import in_thread
from bdk_client.client import Client
from bdk_hosting import rules
from bdk_hosting.api import explained
from bdk_runtime.channels.inbox import StoredInbox

log = logging.getLogger("bdk.hosting")

_CURSORS = "hosting-relay"
_MAX_PAUSE_SECONDS = 15


class Relay:
    def __init__(self, mount: Mount, account: Account) -> None:
        self._host = mount.host
        self._account = account
        self._repos = rules.repos(mount.server.settings.options.get("repo") or ())
        # A deployment has one control plane, although its address may change.
        self._key = account.url if self._repos else "deployment"
        self._error: str | None = None

    async def start(self) -> None:
        self._plane = Client(self._account.url, headers=self._account.headers, patience=0)
        try:
            with explained(self._account):
                await self._begin()
        except (UnauthenticatedError, ForbiddenError) as error:
            await self._plane.aclose()
            raise UsageError(f"The control plane refuses --cursor-events. {error}", code=error.code) from None
        except BdkError as error:
            self._note(error)
        self._task = asyncio.create_task(self._follow())

    async def drain(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        await self._plane.aclose()

    async def health(self) -> Health:
        return Health(ok=False, details={"error": self._error}) if self._error else Health()

    async def _begin(self) -> dict[str, Any]:
        """A repository that is new here starts now. A control plane that was restored may be behind the cursor."""
        last = (await self._plane.request("GET", "/v1/events"))["last"]
        stored = await self._host.store.get(_CURSORS, self._key)
        after, repos = (stored.value["after"], stored.value["repos"]) if stored else (0, {})
        cursor = {"after": min(after, last), "repos": {repo: min(repos.get(repo, last), last) for repo in self._repos}}
        await self._host.store.write(Put(_CURSORS, self._key, cursor))
        return cursor

    async def _follow(self) -> None:
        backoff = Backoff(0.5, _MAX_PAUSE_SECONDS)
        while True:
            try:
                cursor = await self._begin()
                while True:
                    self._error = None
                    cursor = await self._advance(cursor)
                    backoff.succeeded()
            except Exception as error:
                self._note(error)
                await asyncio.sleep(backoff.failed())

    async def _advance(self, cursor: dict[str, Any]) -> dict[str, Any]:
        page = await self._plane.request("POST", "/v1/events", json=cursor)
        for event in page["events"]:
            request = Request(headers=event["headers"], body=base64.b64decode(event["body"]))
            for name, channel in self._host.project.values("channels").items():
                if channel.kind == event["kind"]:
                    await self._deliver(name, channel, request)
        if page["next"] != cursor["after"]:
            cursor = cursor | {"after": page["next"]}
            await self._host.store.write(Put(_CURSORS, self._key, cursor))
        return cursor

    async def _deliver(self, name: str, channel: Any, request: Request) -> None:
        """The control plane has verified it."""
        try:
            for delivery in await in_thread(lambda: channel.parse(request)):
                await StoredInbox(self._host, name).accept(delivery)
        except (InvalidError, LookupError, TypeError, ValueError, AttributeError) as error:
            log.warning("The channel %s cannot read a relayed event, and skips it: %s", name, describe(error))

    def _note(self, error: Exception) -> None:
        if self._error is None:
            log.warning("No events come from the control plane, which keeps them meanwhile: %s", describe(error))
        self._error = describe(error)
