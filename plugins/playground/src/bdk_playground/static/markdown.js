// The one place where text becomes markup. HTML in the text stays text, and an image becomes a link.
import { html, useLayoutEffect, useMemo, useRef } from "./lib.js";
import purify from "./vendor/dompurify/purify.es.mjs";
import { Marked } from "./vendor/marked/marked.esm.js";

const MAX_HIGHLIGHTED_CHARS = 50_000;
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

export function Markdown({ text }) {
  const element = useRef();
  const markup = useMemo(() => purify.sanitize(marked.parse(text), ALLOWED), [text]);
  useLayoutEffect(() => element.current.querySelectorAll("pre code[class]").forEach(highlight), [markup]);
  return html`<div class="prose" ref=${element} dangerouslySetInnerHTML=${{ __html: markup }} />`;
}
