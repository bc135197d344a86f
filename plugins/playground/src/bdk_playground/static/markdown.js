// The one place where text becomes markup. HTML in the text stays text, and an image becomes a link.
import { html, useErrorBoundary, useLayoutEffect, useMemo, useRef } from "./lib.js";
import purify from "./vendor/dompurify/purify.es.mjs";
import { Marked } from "./vendor/marked/marked.esm.js";

const MAX_HIGHLIGHTED_CHARS = 50_000;
const RUN_CHARS = 2000;
const ALLOWED = {
  ALLOWED_TAGS: "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["href", "class", "start", "align"],
  ALLOWED_URI_REGEXP: /^(https?:|mailto:|[\w-]+$)/i,
};

const marked = new Marked({
  tokenizer: { html() {}, tag() {} },
  renderer: {
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    image(token) {
      return this.link({ ...token, tokens: [{ type: "text", text: `Image: ${token.text || token.href}` }] });
    },
  },
});

purify.addHook("afterSanitizeAttributes", (node) => {
  if (node.tagName === "A") Object.assign(node, { target: "_blank", rel: "noopener noreferrer" });
  if (node.tagName === "PRE" || node.tagName === "TABLE") node.tabIndex = 0;
});

async function highlight(code) {
  const { default: highlighter } = await import("./vendor/highlight/highlight.min.js");
  const known = highlighter.getLanguage(code.className.replace("language-", ""));
  if (known && code.isConnected && code.textContent.length < MAX_HIGHLIGHTED_CHARS) highlighter.highlightElement(code);
}

/** Runs of whole blocks, so that a streaming reply redraws only its last run. */
function runsOf(text) {
  const tokens = marked.lexer(text);
  const links = JSON.stringify(tokens.links); // A later definition changes an earlier link.
  const runs = [];
  for (const token of tokens) {
    if (!runs.length || runs.at(-1).source.length > RUN_CHARS) runs.push({ source: "", links, tokens: [] });
    runs.at(-1).source += token.raw;
    runs.at(-1).tokens.push(token);
  }
  return runs;
}

function Run({ source, links, tokens }) {
  const element = useRef();
  const markup = useMemo(() => purify.sanitize(marked.parser(tokens), ALLOWED), [source, links]);
  useLayoutEffect(() => element.current.querySelectorAll("pre code[class]").forEach(highlight), [markup]);
  return html`<div class="prose" ref=${element} dangerouslySetInnerHTML=${{ __html: markup }} />`;
}

function Runs({ text }) {
  return useMemo(() => html`<div class="stack">${runsOf(text).map((run) => html`<${Run} ...${run} />`)}</div>`, [text]);
}

/** Text that is nested too deeply for the parser is shown as it is. */
export function Markdown({ text }) {
  const [error] = useErrorBoundary();
  return error ? html`<pre class="value" tabindex="0">${text}</pre>` : html`<${Runs} text=${text} />`;
}
