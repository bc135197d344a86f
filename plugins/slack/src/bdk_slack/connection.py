"""Keeps one Socket Mode connection alive."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

from slack_sdk.socket_mode.aiohttp import SocketModeClient

from bdk.backoff import Backoff
from bdk.errors import UnavailableError, describe
from bdk.serving import Health
from bdk_slack.api import Api, sdk_log

HELLO_SECONDS = 15.0
STEADY_SECONDS = 10.0

Receiver = Callable[[dict[str, Any]], Awaitable[None]]
log = logging.getLogger("bdk.slack")


class Socket(SocketModeClient):
    """One connection. The SDK watches its heartbeat, but would reconnect to a used address, and with no backoff."""

    def __init__(self, api: Api, receive: Receiver | None) -> None:
        super().__init__("", logger=sdk_log, web_client=api.client)
        self._api = api
        self._receive = receive
        self._greeted = asyncio.Event()
        self.lost = asyncio.Event()
        self.hello: dict[str, Any] = {}

    async def open(self) -> None:
        self.wss_uri = (await self._api.call("apps.connections.open"))["url"]
        try:
            async with asyncio.timeout(HELLO_SECONDS):
                await self.connect()  # type: ignore[no-untyped-call]
                await self._greeted.wait()
        except TimeoutError:
            raise UnavailableError("Slack's socket did not answer. Check that WebSockets are let through.") from None

    async def shut(self) -> None:
        await self.close()  # type: ignore[no-untyped-call]

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.lost.set()

    async def run_message_listeners(self, message: dict[str, Any], raw_message: str) -> None:
        if message.get("type") == "hello":
            self.hello = message
            self._greeted.set()
        elif message.get("type") == "disconnect":
            self.lost.set()
        elif "envelope_id" in message and self._receive:
            try:
                await self._receive(message)
                await self.send_socket_mode_response({"envelope_id": message["envelope_id"]})
            except Exception as error:
                log.warning("A Slack event was not acknowledged, so Slack will send it again: %s", describe(error))


class Connection:
    def __init__(self, app_token: str, receive: Receiver) -> None:
        self._api = Api(app_token)
        self._receive = receive
        self._state: dict[str, Any] = {"state": "connecting"}
        self._reconnects = 0
        self._task = asyncio.create_task(self._keep())

    def health(self) -> Health:
        return Health(self._state["state"] == "connected", {**self._state, "reconnects": self._reconnects})

    async def aclose(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        await self._api.aclose()

    async def _keep(self) -> None:
        backoff = Backoff(0.5, 60, at_once=True)
        while True:
            socket, began = Socket(self._api, self._receive), time.monotonic()
            try:
                await socket.open()
                self._state = {"state": "connected", "connections": socket.hello.get("num_connections", 1)}
                await socket.lost.wait()
                self._state = {"state": "reconnecting"}
                if time.monotonic() - began > STEADY_SECONDS:
                    backoff.succeeded()
            except Exception as error:
                self._state = {"state": "reconnecting", "error": describe(error)}
                log.error("Not connected to Slack; trying again: %s", describe(error))
            finally:
                await socket.shut()
            self._reconnects += 1
            await asyncio.sleep(backoff.failed())
