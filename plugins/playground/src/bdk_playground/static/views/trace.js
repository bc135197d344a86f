import { path } from "../api.js";
import { duration, number, spending } from "../format.js";
import { html, useState } from "../lib.js";
import { Badge, Empty, Fold, Following, Images, Latest, Loaded, Pending, Search, Value } from "../parts.js";
import { CallDetails } from "./chat.js";

function Message({ message: { role, text, images, ...rest } }) {
  const extras = Object.entries(rest).filter(([, value]) => value && value.length !== 0);
  return html`<div class="label">${role}</div>
    ${text && html`<${Value} value=${text} />`}
    <${Images} images=${images} alt="An image that the model was sent" />
    ${extras.length > 0 && html`<${Value} value=${Object.fromEntries(extras)} />`}`;
}

const modelRequest = ({ model, instructions, tools, messages }) => html`
  <h4>Sent to ${model}</h4>
  <${Value} label="Instructions" value=${instructions} />
  <${Fold} summary="Tools (${tools.length})"><${Value} value=${tools} /><//>
  <${Latest} items=${messages} step=${20} show=${(message) => html`<${Message} message=${message} />`} />`;

function Span({ id, turn, item }) {
  const isStep = item.kind === "step";
  const length = item.durationMs ?? (item.end ?? turn.last) - item.start;
  const share = (ms) => `${Math.min(Math.max((100 * ms) / (turn.last - turn.start || 1), 0), 100)}%`;
  const kind = item.isError || item.abandoned ? "bad" : item.subagent ? "subagent" : item.kind;
  const status = isStep ? (item.abandoned ? "abandoned" : !item.end && "running") : item.status !== "done" && item.status;
  const summary = html`
    <span class="name clip">${isStep ? `Step ${item.step}` : html`<code>${item.subagent ?? item.toolName}</code>`}</span>
    <span class="track"><span class="span ${kind}" style=${{ left: share(item.start - turn.start), width: share(length) }} /></span>
    <span class="time">${duration(length)}</span>
    <span class="spent muted">${status && html`<${Badge} text=${status} />`} ${spending(item)}</span>`;
  if (!isStep) return html`<${Fold} kind="quiet" summary=${summary}><${CallDetails} call=${item} view="trace" /><//>`;
  return html`<${Fold} kind="quiet" summary=${summary}>
    ${item.reason && html`<${Value} label="Abandoned" value=${item.reason} />`}
    <${Loaded} url=${path`v1/playground/sessions/${id}/steps/${item.index}`} show=${modelRequest} />
    ${item.message && html`<h4>Reply</h4><${Value} value=${item.message} />`}
  <//>`;
}

const Turn = ({ id, turn }) => html`<section class="card timeline">
  <div class="row wrap">
    <h3>${turn.number ? `Turn ${turn.number}` : "Direct call"}</h3>
    <${Badge} text=${turn.status} />
    <span class="clip grow">${turn.items.find((item) => item.kind === "user")?.text.slice(0, 200)}</span>
    <span class="muted">${[duration(turn.last - turn.start), spending(turn)].filter(Boolean).join(" · ")}</span>
  </div>
  ${turn.status === "error" && html`<p class="problem">${turn.message}</p>`}
  ${turn.items
    .filter((item) => item.kind === "step" || item.kind === "call")
    .map((item) => html`<${Span} key=${item.key} id=${id} turn=${turn} item=${item} />`)}
</section>`;

function RawEvents({ events }) {
  const [type, setType] = useState("");
  const show = (event) => html`<${Fold} key=${event.index} kind="quiet" summary=${html`
    <span class="muted">${event.index}</span><code>${event.type}</code>
    <span class="muted clip grow">${JSON.stringify(event.data).slice(0, 200)}</span>`}><${Value} value=${event} /><//>`;
  return html`<${Search} label="Filter by type" onText=${setType} />
    <div><${Latest} items=${events.filter((event) => event.type.includes(type.trim().toLowerCase()))} step=${200} show=${show} /></div>`;
}

export function Trace({ id, log }) {
  if (!id) return html`<${Empty} title="Choose a session">Its steps, tools and subagents show here on a timeline.<//>`;
  return html`<${Following} role="region" aria-label="Trace"><div class="page stack">
    ${log.loading && html`<${Pending} />`}
    <${Latest} items=${log.turns} step=${100} rows=${(turn) => turn.items.length}
      show=${(turn) => html`<${Turn} key=${turn.id} id=${id} turn=${turn} />`} />
    <${Fold} summary="Raw events (${number(log.events.length)})"><${RawEvents} events=${log.events} /><//>
  </div><//>`;
}
