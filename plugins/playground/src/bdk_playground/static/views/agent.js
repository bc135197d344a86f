import { path, post, useAction, useLoad } from "../api.js";
import { instant } from "../format.js";
import { html } from "../lib.js";
import { Markdown } from "../markdown.js";
import { Badge, Fold, Loaded, Pending, Problem, Value } from "../parts.js";
import { go } from "../route.js";
import { ToolForm } from "./tool.js";

const Group = ({ title, items, show }) =>
  items?.length > 0 && html`<section class="stack"><h3 class="group">${title}</h3>${items.map(show)}</section>`;

const named = ({ name, description }) => html`<code>${name}</code><span class="muted clip grow">${description}</span>`;

const diagnostic = ({ severity, file, line, message, remedy }) => html`<p class="card">
  <${Badge} text=${severity} /> ${file && html`<code>${file}${line && `:${line}`}</code>`} ${message} ${remedy}</p>`;

const tool = (each) => html`<${Fold} key=${each.name} summary=${html`${named(each)}
  ${each.needsApproval && html`<${Badge} text="needs approval" />`}<${Badge} text=${each.effect} />`}><${ToolForm} tool=${each} /><//>`;

const skill = (each) => html`<${Fold} key=${each.name} summary=${named(each)}>
  <${Loaded} url=${path`v1/skills/${each.name}`} show=${({ content }) => html`<${Value} value=${content} />`} /><//>`;

const part = (each) => html`<${Fold} key=${each.name} summary=${named(each)}><${Value} value=${{ file: each.file, ...each.details }} /><//>`;

function Timer({ kind, timer, dev }) {
  const fire = useAction(async () => {
    const { sessionId } = await post(path`v1/dev/${kind}/${timer.id}`);
    if (sessionId) go({ session: sessionId });
    return "Fired. It started no turn.";
  });
  const next = timer.nextAt ?? timer.due;
  return html`<div class="card row wrap">
    <code>${timer.id}</code>
    <span class="muted grow">${[timer.description, timer.prompt, timer.cron, next && `next ${instant(next)}`].filter(Boolean).join(" · ")}</span>
    <span role="status">${fire.data}</span>
    ${dev && html`<button aria-label="Fire ${timer.id}" disabled=${fire.busy} onClick=${fire.run}>Fire</button>`}
    <${Problem} error=${fire.error} />
  </div>`;
}

function Timers({ kind, app }) {
  const { data } = useLoad(`v1/${kind}`, { every: 3000 });
  const show = (timer) => html`<${Timer} key=${timer.id} kind=${kind} timer=${timer} dev=${app.dev} />`;
  return html`<${Group} title=${kind} items=${data?.[kind]} show=${show} />`;
}

export function Agent({ app }) {
  const { data: info, error } = useLoad("v1/info", { every: 3000 });
  const { data: health } = useLoad("v1/health", { every: 3000 });
  if (!info) return html`<main class="page"><${Pending} error=${error} /></main>`;
  const { channels, subagents, connections, extensions, hooks, otherParts } = info;
  const broken = health?.reloadError ? [{ severity: "error", message: health.reloadError }] : [];
  return html`<main class="scroll"><div class="page stack loose">
    <div><h2>${info.name} ${info.model && html`<${Badge} text=${info.model} />`}</h2><p class="muted">${info.description}</p></div>
    <${Problem} error=${error} />
    <${Group} title="diagnostics" items=${[...broken, ...info.diagnostics]} show=${diagnostic} />
    <${Group} title="instructions" items=${[info.instructions]} show=${(text) => html`<div class="card"><${Markdown} text=${text} /></div>`} />
    <${Group} title="tools" items=${info.tools} show=${tool} />
    <${Group} title="skills" items=${info.skills} show=${skill} />
    ${app.operator && ["schedules", "reminders"].map((kind) => html`<${Timers} kind=${kind} app=${app} />`)}
    ${Object.entries({ channels, subagents, connections, extensions, hooks, ...otherParts }).map(
      ([title, items]) => html`<${Group} title=${title} items=${items} show=${part} />`)}
  </div></main>`;
}
