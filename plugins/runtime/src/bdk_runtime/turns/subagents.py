"""The `delegate` tool. A subagent works in a session of its own, inside its parent's call."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from bdk.clock import derived_id, new_id, timestamp
from bdk.context import Context
from bdk.errors import InvalidError, ToolError
from bdk.project import Project
from bdk.sessions import Session
from bdk.text import shorten
from bdk.tools import Tool
from bdk_runtime.sessions.ending import account_for_subagent
from bdk_runtime.sessions.log import SessionLog
from bdk_runtime.turns.invoking import Parked
from bdk_runtime.turns.turn import Turn

RunTurn = Callable[[Turn], Awaitable[None]]


def delegation_tool(turn: Turn, run_turn: RunTurn) -> Tool:
    subagents: dict[str, Project] = turn.project.values("subagents")

    def parse(arguments: dict[str, Any]) -> tuple[str, str]:
        name, task = arguments.get("subagent"), arguments.get("task")
        if not isinstance(name, str) or name not in subagents:
            raise InvalidError(f"subagent must be one of {', '.join(subagents)}")
        if not isinstance(task, str) or not task.strip():
            raise InvalidError("task must say what to do")
        return name, task

    async def run(arguments: tuple[str, str], context: Context) -> object:
        name, task = arguments
        call_id, project = context.call_id or "", subagents[name]
        child = turn.log.children.get(call_id) or await _begin(turn, call_id, name, task)
        child.overrides = turn.log.overrides
        _pass_verdicts_down(turn, call_id, child)
        if child.state.has_work:
            await run_turn(Turn(turn.host, child, project, project.agent.model or turn.model_name, (turn, call_id)))
        await child.stored()
        return _conclude(turn, call_id, child)

    listing = "".join(f"\n- {name}: {part.info.description}" for name, part in turn.project.parts["subagents"].items())
    return Tool(
        name="delegate",
        description="Hand a task to a subagent and get its answer. It sees only the task, and shares your workspace. "
        f"Calls made together run in parallel. The subagents:{listing}",
        parameters={
            "type": "object",
            "properties": {"subagent": {"type": "string", "enum": list(subagents)}, "task": {"type": "string"}},
            "required": ["subagent", "task"],
        },
        parse=parse,
        run=run,
        effect="read",  # The subagent's own log guards its writes.
        timeout=None,
    )


async def _begin(turn: Turn, call_id: str, name: str, task: str) -> SessionLog:
    parent, now = turn.log.session, timestamp()
    session = Session(
        session_id=derived_id("ses", parent.session_id, call_id),
        principal=parent.principal,
        channel=parent.channel,
        conversation=parent.conversation,
        attributes=parent.attributes,
        shared=parent.shared,
        mode="task",
        title=shorten(task, 80),
        dry_run=parent.dry_run,
        as_of=parent.as_of,
        purpose=parent.purpose,
        subagent=f"{parent.subagent}/{name}" if parent.subagent else name,
        root_id=parent.root_id or parent.session_id,
        created_at=now,
        updated_at=now,
    )
    if call_id not in turn.state.children:
        turn.append(
            "subagent.called", {"callId": call_id, "subagent": session.subagent, "sessionId": session.session_id}
        )
        await turn.log.stored()
    if turn.is_over:  # A turn's cancellation takes a pass of the loop to get here.
        raise asyncio.CancelledError
    child = turn.log.children[call_id] = turn.host.logs.create(session)
    child.append("session.started", {"channel": session.channel, "mode": session.mode})
    child.append(
        "message.received", {"text": task, "principal": session.principal, "admission": "preempt"}, new_id("turn")
    )
    return child


def _pass_verdicts_down(turn: Turn, call_id: str, child: SessionLog) -> None:
    if waiting := child.state.turn:
        for inner_id in list(waiting.approvals):
            if verdict := turn.state.verdicts.get(f"{call_id}.{inner_id}"):
                child.append("approval.resolved", verdict | {"callId": inner_id}, waiting.id)


def _conclude(turn: Turn, call_id: str, child: SessionLog) -> object:
    if waiting := child.state.turn:
        for inner_id, approval in waiting.approvals.items():
            outer_id = f"{call_id}.{inner_id}"
            if outer_id not in turn.state.approvals and outer_id not in turn.state.verdicts:
                asked = {"toolName": approval.tool_name, "args": approval.args, "subagent": child.session.subagent}
                turn.append("approval.requested", {"callId": outer_id, **asked})
        raise Parked
    if not turn.is_over:
        account_for_subagent(turn.log, turn.state, call_id)
    assert child.state.outcome is not None
    outcome = child.state.outcome
    if outcome.type == "turn.failed":
        raise ToolError(f"The subagent failed: {outcome.data['message']}")
    return outcome.data.get("output", outcome.data["text"])
