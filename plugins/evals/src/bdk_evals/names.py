"""Refuses names that nothing has: an assertion that forbids a mistyped one would always hold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from bdk import registry
from bdk.errors import InvalidError
from bdk.events import EVENT_TYPES
from bdk.plugin import ModelSpec
from bdk.project import Project
from bdk.text import shorten
from bdk.tools import Tool
from bdk_runtime.loading.explain import suggest

EVENT_FIELDS = dict.fromkeys(EVENT_TYPES, "") | {
    "session.started": "channel mode",
    "message.received": "text principal admission images attributes",
    "message.appended": "text",
    "message.completed": "text",
    "reasoning.appended": "text",
    "reasoning.completed": "text",
    "nudge.delivered": "text cause",
    "turn.started": "model",
    "turn.completed": "text usage cost output stopReason",
    "turn.failed": "message status usage cost",
    "step.started": "step model promptId",
    "step.completed": "step usage cost durationMs native",
    "step.abandoned": "reason usage cost imagesRefused",
    "actions.requested": "calls",
    "action.started": "callId toolName",
    "action.result": "callId toolName output isError durationMs stubbed images",
    "approval.requested": "callId toolName args subagent",
    "approval.resolved": "callId approved principal reason",
    "subagent.called": "callId subagent sessionId",
    "subagent.event": "callId subagent event",
    "subagent.completed": "callId subagent sessionId usage cost",
    "artifact.tagged": "id kind title",
    "context.compacted": "summary dropped usage cost",
}


def unknown(what: str, name: object, known: Collection[str]) -> str:
    hint = suggest(str(name)[:200], known) or f"There are: {shorten(', '.join(sorted(known)), 300) or 'none'}."
    return f"There is no {what} {shorten(repr(name))}. {hint}"


def check_event(kind: str, data: Any, seen: Collection[str] = ()) -> None:
    """`seen` are the fields that such events really had."""
    if kind not in EVENT_FIELDS:
        raise ValueError(unknown("type of event", kind, EVENT_FIELDS))
    fields = {*EVENT_FIELDS[kind].split(), *seen}
    for field in data if isinstance(data, Mapping) else ():
        if field not in fields:
            raise ValueError(unknown(f"{kind} field", field, fields))


def check_call(project: Project, tools: Sequence[Tool], name: str, args: Any) -> None:
    """Could the model have made such a call? Subagents may have different tools of one name."""
    wanted = args if isinstance(args, Mapping) else {}
    if name == "delegate":
        subagents = {each for member in project.family() for each in member.parts.get("subagents", ())}
        if not subagents or (isinstance(wanted.get("subagent"), str) and wanted["subagent"] not in subagents):
            raise InvalidError(unknown("subagent", wanted.get("subagent", "to delegate to"), subagents))
        return
    schemas = [tool.parameters for tool in tools if tool.name == name]
    if not schemas and name not in _engines_tools():
        advice = " The model is offered a channel's own tool only if it is stubbed." * ("channels" in project.parts)
        raise InvalidError(unknown("tool", name, {tool.name for tool in tools}) + advice)
    if schemas and all("properties" in each and not each.get("additionalProperties") for each in schemas):
        arguments = {argument for each in schemas for argument in each["properties"]}
        for argument in wanted:
            if argument not in arguments:
                raise InvalidError(unknown(f"{name} argument", argument, arguments))


def _engines_tools() -> Iterator[str]:
    for spec in registry.installed().declared(ModelSpec).values():
        yield from getattr(registry.load(spec.load), "tool_names", ())
