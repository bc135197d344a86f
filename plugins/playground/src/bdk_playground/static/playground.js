import { useLoad } from "./api.js";
import { html, render, useEffect } from "./lib.js";
import { Empty, Pending, TokenGate } from "./parts.js";
import { Link, useRoute } from "./route.js";
import { Agent } from "./views/agent.js";
import { Cost } from "./views/cost.js";
import { Evals } from "./views/evals.js";
import { Logs } from "./views/logs.js";
import { Sessions } from "./views/sessions.js";

const VIEWS = {
  chat: ["Chat", Sessions],
  trace: ["Trace", Sessions],
  agent: ["Agent", Agent],
  evals: ["Evals", Evals],
  logs: ["Logs", Logs],
  cost: ["Cost", Cost],
};

function Playground() {
  const route = useRoute();
  const { data: app, error } = useLoad("v1/playground");
  const views = Object.keys(VIEWS).filter((name) => app?.views.includes(name));
  const view = views.includes(route.view) ? route.view : views[0];
  const [title, View] = VIEWS[view] ?? [];
  useEffect(() => void (document.title = [title, app?.name, "bdk"].filter(Boolean).join(" · ")), [title, app]);
  if (!app) return html`<main class="page"><${Pending} error=${error} /></main>`;
  // Behind `bdk playground`'s proxy, only the agent itself is in reach.
  const direct = location.pathname === `${app.prefix}/playground`;
  return html`
    <header class="bar">
      <h1 class="brand"><img src="playground/assets/icon.svg" alt="" /> ${app.name}</h1>
      <nav class="tabs" aria-label="Views">
        ${views.map((name) => html`
          <${Link} to=${{ session: route.session, view: name }} active=${name === view}>${VIEWS[name][0]}<//>`)}
      </nav>
      <div class="row">
        ${direct && app.prefix && html`<a href="/">All agents</a>`}
        ${direct && app.docs && html`<a href="/docs/">Docs</a>`}
      </div>
    </header>
    ${View
      ? html`<${View} app=${app} route=${{ ...route, view }} />`
      : html`<main><${Empty} title="Nothing to show">Install bdk-sessions on the server to chat here.<//></main>`}`;
}

render(html`<${TokenGate}><${Playground} /><//>`, document.body);
