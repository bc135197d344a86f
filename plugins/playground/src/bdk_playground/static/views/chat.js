import { path, post, useAction } from "../api.js";
import { duration } from "../format.js";
import { html, useLayoutEffect, useRef } from "../lib.js";
import { Markdown } from "../markdown.js";
import { Badge, Empty, Fold, Latest, Problem, Value } from "../parts.js";
import { Link } from "../route.js";
import { Composer } from "./composer.js";

export const CallDetails = ({ call, view }) => html`
  <${Value} label="Arguments" value=${call.args} />
  ${call.end && html`<${Value} label="Result" value=${call.output} />`}
  ${call.sessionId && html`<${Link} to=${{ session: call.sessionId, view }}>Open the session of ${call.subagent}<//>`}`;

function Approval({ id, call }) {
  const reason = useRef();
  const answer = useAction((approved) =>
    post(path`v1/session/${id}/approvals/${call.callId}`, { approved, reason: reason.current.value || null }),
  );
  return html`<section class="card approval stack" aria-label="Approval of ${call.toolName}">
    <div><code>${call.toolName}</code> needs your approval${call.subagent && `, for the subagent ${call.subagent}`}</div>
    <${Value} value=${call.args} />
    <div class="row">
      <button class="primary" disabled=${answer.busy} onClick=${() => answer.run(true)}>Approve</button>
      <button disabled=${answer.busy} onClick=${() => answer.run(false)}>Deny</button>
      <input class="grow" ref=${reason} aria-label="Reason" placeholder="Reason" />
    </div>
    <${Problem} error=${answer.error} />
  </section>`;
}

function Item({ id, item }) {
  if (item.kind === "note") return html`<p class="muted">${item.text}</p>`;
  if (item.kind === "user") {
    return html`<div class="said">${item.text}
      ${item.images?.map((image) => html`<img alt="Attachment" src="data:${image.mediaType};base64,${image.data}" />`)}
    </div>`;
  }
  if (item.kind === "step") {
    return html`
      ${item.reasoning && html`<${Fold} kind="quiet" summary="Reasoning" open=${!item.end}><${Markdown} text=${item.reasoning} /><//>`}
      ${item.message && html`<${Markdown} text=${item.message} />`}
      ${!item.end && !item.message && html`<p class="muted">Thinking…</p>`}`;
  }
  if (item.status === "needs approval" && id) return html`<${Approval} id=${id} call=${item} />`;
  const summary = html`<code>${item.toolName}</code>
    <span class="muted clip grow">${JSON.stringify(item.args).slice(0, 200)}</span>
    ${item.end && html`<span class="muted">${duration(item.durationMs)}</span>`}
    <${Badge} text=${item.status} />`;
  return html`<${Fold} summary=${summary}><${CallDetails} call=${item} view="chat" /><//>`;
}

const Turn = ({ id, turn }) => html`
  ${turn.items.map((item) => html`<${Item} key=${item.key} id=${id} item=${item} />`)}
  ${turn.status === "cancelled" && html`<p class="muted">Stopped.</p>`}
  ${turn.status === "error" && html`<p class="problem">${turn.message}</p>`}`;

export function Chat({ app, id, session, log }) {
  const scroller = useRef();
  const atEnd = useRef(true);
  const lastTop = useRef(0);
  const answerIn = session?.subagent ? null : id; // A subagent's approvals are answered in its top session.
  // Only scrolling up lets go of the end: content can grow between a scroll and its event.
  const track = ({ target: { scrollHeight, scrollTop, clientHeight } }) => {
    atEnd.current = scrollHeight - scrollTop - clientHeight < 80 || (atEnd.current && scrollTop >= lastTop.current);
    lastTop.current = scrollTop;
  };
  useLayoutEffect(() => {
    const box = scroller.current;
    const sizes = new ResizeObserver(() => atEnd.current && (box.scrollTop = box.scrollHeight));
    for (const element of [box, box.firstElementChild]) sizes.observe(element);
    return () => sizes.disconnect();
  }, []);
  return html`
    <div class="scroll" ref=${scroller} onScroll=${track} role="log" aria-label="Conversation" aria-busy=${log.busy} tabindex="0">
      <div class="thread">
        ${!id && html`<${Empty} title="Talk to ${app.name}">Its tool calls show here as they happen, and Trace has every step.<//>`}
        <${Latest} items=${log.turns} step=${100} rows=${(turn) => turn.items.length}
          show=${(turn) => html`<${Turn} key=${turn.id} id=${answerIn} turn=${turn} />`} />
      </div>
    </div>
    ${session?.mode === "task" || session?.subagent
      ? html`<p class="composer muted">This session is a task, and takes no further messages.</p>`
      : html`<${Composer} id=${id} busy=${log.busy} postsTo=${session?.replies && session.channel} />`}`;
}
