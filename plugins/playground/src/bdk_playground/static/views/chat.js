import { path, post, useAction } from "../api.js";
import { duration } from "../format.js";
import { html, useRef } from "../lib.js";
import { Markdown } from "../markdown.js";
import { Badge, Empty, Fold, Following, Images, Latest, Loaded, Pending, Problem, Value } from "../parts.js";
import { Link } from "../route.js";
import { Composer } from "./composer.js";

const resultImages = ({ images }) => html`<${Images} images=${images} alt="The tool's image" />`;

export const CallDetails = ({ call, view }) => html`
  <${Value} label="Arguments" value=${call.args} />
  ${call.end && html`<${Value} label="Result" value=${call.output} />`}
  ${call.imagesUrl && html`<${Loaded} url=${call.imagesUrl} show=${resultImages} />`}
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
    return html`<div class="said">${item.text}<${Images} images=${item.images} alt="Attachment" /></div>`;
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
    ${item.images && html`<${Badge} text=${item.images.length > 1 ? `${item.images.length} images` : "image"} />`}
    ${item.end && html`<span class="muted">${duration(item.durationMs)}</span>`}
    <${Badge} text=${item.status} />`;
  return html`<${Fold} summary=${summary}><${CallDetails} call=${item} view="chat" /><//>`;
}

const Turn = ({ id, turn }) => html`
  ${turn.items.map((item) => html`<${Item} key=${item.key} id=${id} item=${item} />`)}
  ${turn.status === "queued" && html`<p class="muted">Waiting to start…</p>`}
  ${turn.status === "cancelled" && html`<p class="muted">Stopped.</p>`}
  ${turn.status === "error" && html`<p class="problem">${turn.message}</p>`}`;

export function Chat({ app, id, session, log }) {
  const answerIn = session?.subagent ? null : id; // A subagent's approvals are answered in its top session.
  const last = log.turns.at(-1);
  const failed = last?.status === "error" && last.items.findLast((item) => item.kind === "user")?.text;
  return html`
    <${Following} progress=${log.events.length} role="log" aria-label="Conversation" aria-busy=${log.busy}>
      <div class="thread">
        ${!id && html`<${Empty} title="Talk to ${app.name}">Its tool calls show here as they happen, and Trace has every step.<//>`}
        ${id && log.loading && html`<${Pending} />`}
        <${Latest} items=${log.turns} step=${100} rows=${(turn) => turn.items.length}
          show=${(turn) => html`<${Turn} key=${turn.id} id=${answerIn} turn=${turn} />`} />
      </div>
    <//>
    ${session?.mode === "task" || session?.subagent
      ? html`<p class="composer muted">This session is a task, and takes no further messages.</p>`
      : html`<${Composer} id=${id} busy=${log.busy} offline=${Boolean(log.error)} failed=${failed}
          postsTo=${session?.replies && session.channel} />`}`;
}
