// Follows a session's events, and arranges them as turns for the chat and the trace.
import { isRefusal, path, request, RETRY_MS, sleep } from "./api.js";
import { useLayoutEffect, useMemo, useState } from "./lib.js";

class Log {
  events = [];
  turns = [];
  #turns = new Map();
  #calls = new Map();

  get loading() {
    return !this.events.length && !this.error;
  }

  get busy() {
    return this.turns.slice(-2).some((turn) => !turn.end);
  }

  add(event) {
    this.events.push(event);
    const { type, data, index, turnId } = event;
    if (!turnId && !type.startsWith("action")) return;
    const at = Date.parse(event.at);
    const turn = this.#turn(turnId ?? data.callId ?? data.calls?.[0].callId, at, !turnId);
    const call = this.#calls.get(data.callId) ?? {};
    const push = (item) => turn.items.push({ key: index, start: at, ...item }) && turn.items.at(-1);
    turn.last = at;
    switch (type) {
      case "message.received":
        return push({ kind: "user", ...data });
      case "turn.started":
        return Object.assign(turn, { status: "running", model: data.model });
      case "turn.completed":
      case "turn.failed":
        return Object.assign(turn, { status: "completed", ...data, end: at });
      case "step.started":
        return (turn.step = push({ kind: "step", ...data, index, message: "", reasoning: "" }));
      case "message.appended":
      case "reasoning.appended":
        return (turn.step[type.split(".")[0]] += data.text);
      case "message.completed":
      case "reasoning.completed":
        return (turn.step[type.split(".")[0]] = data.text);
      case "step.completed":
        return Object.assign(turn.step, data, { end: at });
      case "step.abandoned":
        return Object.assign(turn.step, data, { end: at, abandoned: true, message: "", reasoning: "" });
      case "actions.requested":
        for (const each of data.calls) {
          this.#calls.set(each.callId, push({ kind: "call", ...each, key: each.callId, status: "running" }));
        }
        return;
      case "approval.requested":
        if (!data.subagent) return (call.status = "needs approval");
        // A subagent's call is in its own log, but is answered here.
        return this.#calls.set(data.callId, push({ kind: "request", ...data, status: "needs approval" }));
      case "approval.resolved": {
        const approved = call.kind === "request" ? "approved" : "running";
        return Object.assign(call, { status: data.approved ? approved : "denied", start: at });
      }
      case "action.result": {
        const status = call.status === "denied" ? "denied" : data.isError ? "error" : data.stubbed ? "stubbed" : "done";
        const imagesUrl = data.images && path`v1/playground/sessions/${event.sessionId}/images/${index}`;
        return Object.assign(call, data, { status, end: at, imagesUrl });
      }
      case "subagent.called":
      case "subagent.completed":
        return Object.assign(call, data);
      case "artifact.tagged":
        return push({ kind: "note", text: `Saved an artifact: ${data.title}` });
      case "context.compacted":
        return push({ kind: "note", text: `Summarised ${data.dropped} older messages.` });
      case "nudge.delivered":
        return data.cause && push({ kind: "note", text: `bdk told the model: ${data.text}` });
    }
  }

  #turn(id, at, direct) {
    if (!this.#turns.has(id)) {
      const number = (this.turns.findLast((turn) => turn.number)?.number ?? 0) + 1;
      const turn = { id, start: at, items: [], ...(direct ? { status: "done", end: at } : { status: "queued", number }) };
      this.#turns.set(id, turn);
      this.turns.push(turn);
    }
    return this.#turns.get(id);
  }
}

async function follow(sessionId, log, signal, changed) {
  while (!signal.aborted) {
    try {
      if (!log.events.length) {
        // The past comes in one piece, so that it is drawn once.
        const past = await request(path`v1/session/${sessionId}/events?format=json`, { signal });
        for (const event of (await past.json()).events) log.add(event);
        changed();
      }
      const next = (log.events.at(-1)?.index ?? -1) + 1;
      const response = await request(path`v1/session/${sessionId}/stream?startIndex=${next}`, { signal });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      if (log.error) changed();
      log.error = null;
      for (let rest = "", chunk; !(chunk = await reader.read()).done; changed()) {
        const lines = chunk.value.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop();
        for (const line of lines) log.add(JSON.parse(line));
      }
    } catch (error) {
      log.refused = isRefusal(error);
      log.error = log.refused ? error : new Error("The connection dropped. Reconnecting…");
      changed();
      if (log.refused) return;
    }
    await sleep(RETRY_MS);
  }
}

export function useLog(sessionId) {
  const log = useMemo(() => new Log(), [sessionId]);
  const [, redraw] = useState();
  useLayoutEffect(() => {
    if (!sessionId) return;
    const stop = new AbortController();
    let frame = null;
    const changed = () => (frame ??= requestAnimationFrame(() => ((frame = null), redraw({}))));
    follow(sessionId, log, stop.signal, changed);
    return () => stop.abort();
  }, [log]);
  return log;
}
