// Small components that the views share.
import { TOKEN, useLoad } from "./api.js";
import { asText, number } from "./format.js";
import { html, useLayoutEffect, useRef, useState } from "./lib.js";

const TONES = {
  good: ["passed", "completed", "done", "approved"],
  bad: ["failed", "error", "critical", "denied"],
  warn: ["parked", "needs approval", "warning", "cancelled", "scored", "abandoned", "stubbed"],
  busy: ["running", "queued"],
};

export function Badge({ text }) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(text)) ?? "";
  return html`<span class="badge ${tone}">${text}</span>`;
}

export const Problem = ({ error }) => error && html`<p class="problem" role="alert">${error.message}</p>`;
export const Pending = ({ error }) => (error ? html`<${Problem} error=${error} />` : html`<p class="muted">Loading…</p>`);
export const Empty = ({ title, children }) => html`<div class="empty"><h2>${title}</h2><p>${children}</p></div>`;

export const Value = ({ label, value }) => html`
  ${label && html`<div class="label">${label}</div>`}
  <pre class="value" tabindex="0">${asText(value)}</pre>`;

export const Images = ({ images, alt }) =>
  images?.map(({ mediaType, data }) => html`<img class="picture" alt=${alt} src="data:${mediaType};base64,${data}" />`);

/** A disclosure whose content is built only while it is open. */
export function Fold({ summary, children, open: initially = false, kind = "" }) {
  const [open, setOpen] = useState(initially);
  return html`<details class="fold ${kind}" open=${open} onToggle=${(event) => setOpen(event.target.open)}>
    <summary>${summary}</summary>
    ${open && html`<div class="inside">${children}</div>`}
  </details>`;
}

export function Loaded({ url, show }) {
  const { data, error } = useLoad(url);
  return data ? show(data) : html`<${Pending} error=${error} />`;
}

/** The end of a long list, about `step` rows of it, with a button for what came before. */
export function Latest({ items, step, show, rows = () => 1 }) {
  const [count, setCount] = useState(step);
  let hidden = items.length;
  for (let room = count; hidden > 0 && (room > 0 || items.length - hidden < 2); ) room -= rows(items[--hidden]);
  return html`
    ${hidden > 0 && html`<button class="more" onClick=${() => setCount(count * 2)}>Show earlier (${number(hidden)})</button>`}
    ${items.slice(hidden).map(show)}`;
}

/** The start of a long list, with a button for more. */
export function First({ items, show, step = 100 }) {
  const [count, setCount] = useState(step);
  return html`${items.slice(0, count).map(show)}
    ${items.length > count && html`<button type="button" class="more" onClick=${() => setCount(count * 2)}>
      Show more (${number(items.length - count)})</button>`}`;
}

/** Keeps its end in view as it grows, until the reader scrolls up. A click holds it still until `progress` changes. */
export function Following({ children, progress, ...rest }) {
  const box = useRef();
  const at = useRef({ end: true, top: 0, held: false }).current;
  // Only scrolling up lets go of the end: content can grow between a scroll and its event.
  const track = ({ target: { scrollHeight, scrollTop, clientHeight } }) => {
    at.end = scrollHeight - scrollTop - clientHeight < 80 || (at.end && scrollTop >= at.top);
    at.top = scrollTop;
  };
  useLayoutEffect(() => {
    const outer = box.current;
    const sizes = new ResizeObserver(() => at.end && !at.held && (outer.scrollTop = outer.scrollHeight));
    for (const element of [outer, outer.firstElementChild]) sizes.observe(element);
    return () => sizes.disconnect();
  }, []);
  useLayoutEffect(() => void (at.held = false), [progress]);
  const hold = () => (at.held = true);
  return html`<div class="scroll" ref=${box} onScroll=${track} onClick=${hold} tabindex="0" ...${rest}>${children}</div>`;
}

export const Search = ({ label, onText }) =>
  html`<input type="search" aria-label=${label} placeholder=${label} onInput=${(event) => onText(event.target.value)} />`;

/** Shows its children until the server asks for a token. */
export function TokenGate({ children }) {
  const [refusal, setRefusal] = useState(null);
  useLayoutEffect(() => addEventListener("unauthenticated", (event) => setRefusal(event.detail)), []);
  const submit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(TOKEN, event.target.querySelector("input").value.trim());
    setRefusal(null);
  };
  if (!refusal) return children;
  return html`<main class="gate"><form class="card stack" onSubmit=${submit}>
    <h1>Sign in</h1>
    <p role="alert">${refusal}</p>
    <label class="field">Bearer token <input type="password" required pattern="[ -~]+" autofocus autocomplete="off" /></label>
    <button class="primary">Continue</button>
    <p class="muted">It is kept in this tab until you close it.</p>
  </form></main>`;
}
