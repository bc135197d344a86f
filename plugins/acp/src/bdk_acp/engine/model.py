"""The `acp/` models. A coding agent's process lasts for one turn."""

import asyncio
import logging
from contextlib import ExitStack
from weakref import WeakValueDictionary

from bdk.context import Context
from bdk.engines import Engine
from bdk.errors import describe
from bdk.events import TURN_ENDS, Event
from bdk.sessions import Session
from bdk_acp.anonymous import check_caller
from bdk_acp.engine.turn import ACTIONS, REQUESTS, CodingTurn

PARKED_SECONDS = 45
"""How long a process waits for an approval. MCP clients commonly give up on a call after 60 s."""

logger = logging.getLogger("bdk.acp")


class CodingAgent(Engine):
    tool_names = (*ACTIONS, *REQUESTS)

    def __init__(self, name: str) -> None:
        self._name = name
        self._turns: dict[str, tuple[CodingTurn, ExitStack]] = {}
        self._latest: WeakValueDictionary[str, CodingTurn] = WeakValueDictionary()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def join(self, turn_id: str, context: Context) -> CodingTurn:
        check_caller(context)
        assert context.session
        session_id = context.session.session_id
        self._disarm(turn_id)
        loop = asyncio.get_running_loop()

        def notice(_: Session, event: Event) -> None:
            if event.type in TURN_ENDS and event.turn_id == turn_id:
                loop.call_soon(self._end, turn_id)
            elif event.type == "session.waiting" and event.session_id == session_id and turn_id in self._turns:
                self._disarm(turn_id)
                self._timers[turn_id] = loop.call_later(PARKED_SECONDS, self._end, turn_id)
            elif event.turn_id == turn_id:
                self._disarm(turn_id)

        if turn_id not in self._turns:
            watching = ExitStack()
            watching.enter_context(context.host.watch(notice))
            turn = self._latest[session_id] = CodingTurn(self._name, context, self._latest.get(session_id))
            self._turns[turn_id] = turn, watching
        return self._turns[turn_id][0]

    async def aclose(self) -> None:
        for turn_id in list(self._turns):
            self._end(turn_id)
        await asyncio.gather(*self._closing)

    def _disarm(self, turn_id: str) -> None:
        if timer := self._timers.pop(turn_id, None):
            timer.cancel()

    def _end(self, turn_id: str) -> None:
        self._disarm(turn_id)
        if held := self._turns.pop(turn_id, None):
            held[1].close()
            task = asyncio.create_task(_close(held[0]))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)


async def _close(turn: CodingTurn) -> None:
    try:
        await turn.aclose()
    except Exception as error:
        logger.warning("A coding agent did not close in order: %s", describe(error))
