"""Counts an agent's work, and keeps its latest failures, from its events."""

from collections import Counter, defaultdict, deque
from typing import Any

from bdk.events import DELTAS, TURN_ENDS, Event
from bdk.redaction import redactor
from bdk.serving import Mount
from bdk.sessions import Session
from bdk_diagnostics.bounds import MAX_FIELD_CHARS, bounded

KEPT_FAILURES = 200
MAX_TOOLS = 500


class Activity:
    def __init__(self, mount: Mount) -> None:
        self.turns: Counter[str] = Counter(completed=0, failed=0, cancelled=0)
        self.usage: Counter[str] = Counter()
        self.tools: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.failures: deque[dict[str, Any]] = deque(maxlen=KEPT_FAILURES)
        self._mount = mount
        self._arguments: dict[str, dict[str, Any]] = {}
        """Of open calls, by session and call."""

    def see(self, _: Session, event: Event) -> None:
        if event.type in DELTAS:
            return
        if event.type == "actions.requested":
            calls = {call["callId"]: call["args"] for call in event.data["calls"]}
            self._arguments.setdefault(event.session_id, {}).update(calls)
        elif event.type == "action.result":
            self._see_result(event)
        elif event.type == "step.completed":
            self.usage.update(event.data.get("usage") or {})
        elif event.type in TURN_ENDS:
            self._arguments.pop(event.session_id, None)
            if event.type == "turn.completed" or event.data["status"] == "cancelled":
                self.turns[event.data.get("status", "completed")] += 1
            else:
                self.turns["failed"] += 1
                self._fail(event, kind="turn", message=event.data["message"])

    def _see_result(self, event: Event) -> None:
        data, name = event.data, event.data["toolName"]
        open_calls = self._arguments.get(event.session_id, {})
        arguments = open_calls.pop(data["callId"], None)
        if not open_calls:
            self._arguments.pop(event.session_id, None)
        if name in self.tools or len(self.tools) < MAX_TOOLS:  # A model can invent names without end.
            counts, took = self.tools[name], data.get("durationMs", 0)
            counts.update(calls=1, errors=int(data["isError"]), totalMs=took)
            counts["slowestMs"] = max(counts["slowestMs"], took)
        if data["isError"]:
            logged = redactor.text(f"The tool {name} failed: {data['output']}")
            entries = reversed(self._mount.logs().entries)
            trace = next((each.get("exception") for each in entries if each["message"] == logged), None)
            call = {"toolName": name, "callId": data["callId"], "args": arguments}
            self._fail(event, kind="tool", message=data["output"], **call, exception=trace)

    def _fail(self, event: Event, **fields: Any) -> None:
        place = {"at": event.at, "sessionId": event.session_id, "index": event.index}
        self.failures.append(place | bounded(redactor.value(fields), 3 * MAX_FIELD_CHARS)[0])
