// The list of sessions, beside the chosen one's chat or trace.
import { get, path, useLoad } from "../api.js";
import { instant, spending } from "../format.js";
import { html, useEffect, useState } from "../lib.js";
import { useLog } from "../log.js";
import { Badge, Pending, Problem, Search } from "../parts.js";
import { Link } from "../route.js";
import { Chat } from "./chat.js";
import { Trace } from "./trace.js";

async function listSessions(search, pages) {
  const sessions = new Map();
  let cursor = "";
  do {
    const page = await get(path`v1/sessions?limit=50&search=${search}` + (cursor && path`&cursor=${cursor}`));
    for (const session of page.sessions) sessions.set(session.sessionId, session);
    cursor = page.nextCursor;
  } while (cursor && --pages);
  return { sessions: [...sessions.values()], more: Boolean(cursor) };
}

function SessionList({ route, progress }) {
  const [search, setSearch] = useState("");
  const [pages, setPages] = useState(1);
  const load = () => listSessions(search, pages);
  const { data, error } = useLoad("sessions", { load, every: 4000, refresh: `${search} ${pages} ${progress}` });
  return html`
    <${Link} class="button primary" to=${{}}>New chat<//>
    <${Search} label="Search sessions" onText=${setSearch} />
    <button class="skip" onClick=${() => document.querySelector("main .scroll")?.focus()}>Skip the list</button>
    <div class="list">
      ${!data && html`<${Pending} error=${error} />`}
      ${data?.sessions.map(({ sessionId, title, channel, purpose, status, updatedAt }) => html`
        <${Link} key=${sessionId} to=${{ session: sessionId, view: route.view }} active=${sessionId === route.session}>
          <span class="clip">${title || sessionId}</span>
          <span class="muted">${purpose ?? channel} · ${instant(updatedAt)} ${status !== "waiting" && html`<${Badge} text=${status} />`}</span>
        <//>`)}
      ${data?.sessions.length === 0 && html`<p class="muted">${search ? "No session matches." : "No sessions yet."}</p>`}
      ${data?.more && html`<button class="more" onClick=${() => setPages(pages + 1)}>Show more</button>`}
    </div>`;
}

export function Sessions({ app, route }) {
  const id = route.session;
  const log = useLog(id);
  const progress = `${id} ${log.turns.length} ${log.busy}`;
  const { data: session } = useLoad(id && path`v1/session/${id}`, { refresh: progress });
  const [listed, setListed] = useState(false);
  useEffect(() => setListed(false), [id]);
  const View = route.view === "trace" ? Trace : Chat;
  return html`<div class="split">
    <nav class="side ${listed ? "open" : ""}" aria-label="Sessions"><${SessionList} route=${route} progress=${progress} /></nav>
    <main class="session">
      <div class="heading row">
        <button class="narrow" aria-expanded=${listed} onClick=${() => setListed(!listed)}>Sessions</button>
        <h2 class="clip grow">${session?.title || id || "New chat"}</h2>
        ${session?.rootId && html`<${Link} to=${{ session: session.rootId, view: route.view }}>Top session<//>`}
        ${session && html`<span class="muted wide">${spending(session)}</span>`}
      </div>
      <${Problem} error=${log.error} />
      ${!log.refused && html`<${View} key=${id} app=${app} id=${id} session=${session} log=${log} />`}
    </main>
  </div>`;
}
