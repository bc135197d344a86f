import { get, useLoad } from "../api.js";
import { html, useRef, useState } from "../lib.js";
import { Badge, Empty, Problem, Search } from "../parts.js";
import { Link } from "../route.js";

const KEPT = 1000;

export function Logs() {
  const seen = useRef({ entries: [], next: 0 }).current;
  const load = async (url) => {
    const { entries, next } = await get(`${url}?after=${seen.next}`);
    Object.assign(seen, { next, entries: [...entries.reverse(), ...seen.entries].slice(0, KEPT) });
  };
  const { error } = useLoad("v1/logs", { load, every: 1000 });
  const [filter, setFilter] = useState("");
  const shown = seen.entries.filter((entry) => Object.values(entry).join(" ").toLowerCase().includes(filter.toLowerCase()));
  return html`<main class="scroll"><div class="page stack">
    <div class="row wrap"><h2>Logs</h2><span class="muted grow">Live, newest first</span><${Search} label="Filter logs" onText=${setFilter} /></div>
    <${Problem} error=${error} />
    ${shown.length === 0 && html`<${Empty} title="No entries">They appear here as the agent works.<//>`}
    <div>${shown.map(({ seq, at, level, logger, message, sessionId, ...rest }) => html`<div class="entry" key=${at + seq}>
      <span class="muted">${new Date(at).toLocaleTimeString()}</span><${Badge} text=${level.toLowerCase()} />
      <span class="text">${message} <span class="muted">${[logger, ...Object.values(rest)].join(" · ")}
        ${sessionId && html` · <${Link} to=${{ session: sessionId, view: "trace" }}>${sessionId}<//>`}</span></span>
    </div>`)}</div>
  </div></main>`;
}
