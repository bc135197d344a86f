import { html, render } from "./lib.js";
import { Loaded, TokenGate } from "./parts.js";

const cards = ({ agents }) => html`<div class="cards">
  ${agents.map((agent) => html`<a class="card stack" href=".${agent.prefix}/playground">
    <h2>${agent.name}</h2>
    ${agent.description && html`<p>${agent.description}</p>`}
    <p class="muted">${agent.prefix} · ${agent.model}</p>
  </a>`)}
</div>`;

render(
  html`<${TokenGate}>
    <header class="bar"><h1 class="brand"><img src="playground/assets/icon.svg" alt="" /> Agents</h1></header>
    <main class="page"><${Loaded} url="v1/agents" show=${cards} /></main>
  <//>`,
  document.body,
);
