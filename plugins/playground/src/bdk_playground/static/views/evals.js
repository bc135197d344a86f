import { get, path, post, useAction, useLoad } from "../api.js";
import { duration, instant, number } from "../format.js";
import { html, useRef, useState } from "../lib.js";
import { Badge, Empty, First, Fold, Pending, Problem, Search, Value } from "../parts.js";
import { go, Link } from "../route.js";

const RUNS = "v1/dev/evals/runs";
const WORST_FIRST = ["failed", "scored", "passed", "skipped"];
const verdict = (run) => (run.status === "completed" ? (run.ok ? "passed" : "failed") : run.status);

function Result({ result }) {
  const trace = { session: result.sessionId, view: "trace" };
  const summary = html`<code class="clip grow">${result.id}</code>
    <span class="muted">${duration(result.durationMs)}</span><${Badge} text=${result.verdict} />`;
  return html`<${Fold} summary=${summary} open=${result.verdict === "failed"}>
    ${result.error && html`<p class="problem">${result.error}</p>`}
    ${result.skipReason && html`<p>${result.skipReason}</p>`}
    ${result.assertions.map(({ name, passed, message }) => html`<p>
      <${Badge} text=${passed ? "passed" : "failed"} /> <code>${name}</code> ${message}</p>`)}
    ${result.finalText && html`<${Value} label="Answer" value=${result.finalText} />`}
    ${result.sessionId && html`<${Link} to=${trace}>Open its trace<//>`}
  <//>`;
}

function Batch({ id }) {
  const seen = useRef({ results: [], next: 0 }).current;
  const load = async (url) => {
    if (seen.run && seen.run.status !== "running" && seen.next >= seen.run.done) return seen;
    const page = await get(`${url}?after=${seen.next}`);
    return Object.assign(seen, page, { results: [...seen.results, ...page.results] });
  };
  const url = RUNS + path`/${id}`;
  const { error } = useLoad(url, { load, every: 700 });
  const cancel = useAction(() => post(`${url}/cancel`));
  const { run, results } = seen;
  if (!run) return html`<${Pending} error=${error} />`;
  return html`<section class="stack" aria-label="Batch">
    <div class="row wrap">
      <h2>Batch of ${instant(run.createdAt)}</h2><${Badge} text=${verdict(run)} />
      <span class="muted grow" role="status">${run.done} of ${run.total} done · ${run.passed} passed · ${run.failed} failed</span>
      ${run.status === "running" && html`<button onClick=${cancel.run}>Cancel</button>`}
    </div>
    ${run.status === "running" && html`<progress aria-label="Cases done" value=${run.done} max=${run.total} />`}
    <${Problem} error=${error ?? cancel.error ?? (run.error && { message: run.error })} />
    <${First} items=${WORST_FIRST.flatMap((each) => results.filter((result) => result.verdict === each))}
      show=${(result) => html`<${Result} key=${result.id} result=${result} />`} />
  </section>`;
}

function Cases() {
  const { data, error } = useLoad("v1/dev/evals");
  const [filter, setFilter] = useState("");
  const [ticked, setTicked] = useState([]);
  const matches = ({ id, tags }) => [id, ...tags].some((text) => text.toLowerCase().includes(filter.trim().toLowerCase()));
  const shown = data?.evals.filter(matches);
  const chosen = ticked.length ? ticked : shown?.map(({ id }) => id);
  const tick = ({ target: { checked, value } }) => setTicked(checked ? [...ticked, value] : ticked.filter((id) => id !== value));
  const start = useAction(async () => {
    const { evalId } = await post(RUNS, { ids: chosen.length < data.evals.length ? chosen : [] });
    go({ view: "evals", batch: evalId });
  });
  if (!data) return html`<${Pending} error=${error} />`;
  if (!data.evals.length) return html`<${Empty} title="No evals yet">Put a case in evals/NAME.eval.py, and it shows here.<//>`;
  const row = ({ id, description, tags }) => html`<label class="row" key=${id}>
    <input type="checkbox" value=${id} checked=${ticked.includes(id)} onChange=${tick} /><code>${id}</code>
    <span class="muted clip grow">${description}</span>${tags.map((tag) => html`<${Badge} text=${tag} />`)}
  </label>`;
  return html`<section class="card stack">
    <div class="row wrap"><h2>Cases</h2>
      <span class="muted grow">${number(chosen.length)} of ${number(data.evals.length)} will run. Tick or filter to choose.</span>
      <${Search} label="Filter by id or tag" onText=${setFilter} />
      <button class="primary" disabled=${start.busy || !chosen.length} onClick=${start.run}>Run</button></div>
    <div class="cases"><${First} items=${shown} show=${row} /></div>
    <${Problem} error=${start.error} />
  </section>`;
}

export function Evals({ route }) {
  const { data } = useLoad(RUNS, { every: 1500, refresh: route.batch });
  const shown = route.batch ?? data?.runs[0]?.evalId;
  return html`<main class="scroll"><div class="page stack loose">
    <${Cases} />
    ${shown && html`<${Batch} key=${shown} id=${shown} />`}
    ${data?.runs.length > 0 && html`<nav class="list" aria-label="Batches"><h2>Recent batches</h2>
      ${data.runs.map((run) => html`<${Link} to=${{ view: "evals", batch: run.evalId }} active=${run.evalId === shown}>
        <span>${instant(run.createdAt)} · ${run.passed} of ${run.total} passed <${Badge} text=${verdict(run)} /></span><//>`)}
    </nav>`}
  </div></main>`;
}
