import { get, path, post, useAction } from "../api.js";
import { html, useLayoutEffect, useRef, useState } from "../lib.js";
import { Problem } from "../parts.js";
import { go } from "../route.js";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_FILE_MIB = 32;
const MAX_DRAFT_CHARS = 500_000; // Browsers give a tab about 5 MB, and a write past that throws.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

async function readFile(file) {
  if (file.size > MAX_FILE_MIB * 2 ** 20) throw new Error(`${file.name} is over ${MAX_FILE_MIB} MiB.`);
  if (IMAGE_TYPES.includes(file.type)) {
    const reader = new FileReader();
    await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }).readAsDataURL(file));
    return { name: file.name, image: { mediaType: file.type, data: reader.result.split(",")[1] } };
  }
  try {
    return { name: file.name, text: new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer()) };
  } catch {
    throw new Error(`${file.name} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.`);
  }
}

function messageOf(text, files) {
  const texts = files.filter((file) => !file.image);
  const names = texts.map((file) => file.name).join(", ");
  return {
    message: names ? `${text}\n\nAttached to the workspace: ${names}`.trimStart() : text,
    images: files.flatMap((file) => file.image ?? []),
    workspaceFiles: Object.fromEntries(texts.map((file) => [file.name, file.text])),
  };
}

/** A draft outlives a reload. Its key changes with it, so sending it again after a lost answer sends it once. */
function useDraft(id) {
  const name = `bdk.draft ${location.pathname} ${id}`;
  const [draft, setDraft] = useState(() => JSON.parse(sessionStorage.getItem(name)) ?? { text: "" });
  const write = (text) => {
    const next = { text, key: newKey() };
    setDraft(next);
    sessionStorage.removeItem(name);
    if (text && text.length < MAX_DRAFT_CHARS) sessionStorage.setItem(name, JSON.stringify(next));
  };
  return [draft, write];
}

export function Composer({ id, busy, offline, failed, postsTo }) {
  const [draft, write] = useDraft(id);
  const [files, setFiles] = useState([]);
  const box = useRef();
  const picker = useRef();
  useLayoutEffect(() => box.current.focus(), []);
  // Approve and Stop go away once used, and would leave the keyboard at the top of the page.
  useLayoutEffect(() => {
    const isAdrift = document.activeElement === document.body && getSelection().isCollapsed;
    if (isAdrift && !matchMedia("(pointer: coarse)").matches) box.current.focus();
  }, [busy]);
  const changeFiles = (change) => (setFiles(change), write(box.current.value));
  const attach = useAction(async (chosen) => {
    const added = await Promise.all([...chosen].map(readFile));
    changeFiles((old) => [...old.filter((file) => file.image || !added.some(({ name }) => name === file.name)), ...added]);
  });
  const stop = useAction(() => post(path`v1/session/${id}/stop`, { dropWaiting: true }));
  const send = useAction(async () => {
    const url = id ? path`v1/session/${id}` : "v1/session";
    const body = { ...messageOf(draft.text, files), continuationToken: id && (await get(url)).continuationToken };
    const { sessionId } = await post(url, body, { "idempotency-key": draft.key });
    write("");
    setFiles([]);
    if (!id) go({ session: sessionId });
  });
  useLayoutEffect(() => void (offline || (send.forget(), stop.forget())), [offline]);
  const ready = (draft.text.trim() || files.length > 0) && !send.busy && !attach.busy;
  const submit = (event) => {
    event.preventDefault();
    if (ready) send.run();
  };
  const take = (event, source) => source.files.length && (event.preventDefault(), attach.run(source.files));
  return html`<form class="composer stack" onSubmit=${submit} onDrop=${(event) => take(event, event.dataTransfer)}>
    <${Problem} error=${send.error ?? attach.error ?? stop.error} />
    ${postsTo && html`<p class="muted">The agent's answer is also posted to this conversation in ${postsTo}.</p>`}
    <textarea ref=${box} aria-label="Message" placeholder="Send a message. Shift+Enter starts a new line."
      value=${draft.text} readonly=${send.busy} onInput=${(event) => write(event.target.value)}
      onPaste=${(event) => take(event, event.clipboardData)}
      onKeyDown=${(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)} />
    <div class="row wrap">
      <input type="file" multiple hidden ref=${picker} onChange=${({ target }) => (attach.run(target.files), (target.value = ""))} />
      <button type="button" onClick=${() => picker.current.click()}>Attach</button>
      ${files.map((file) => html`<button type="button" class="badge" aria-label="Remove ${file.name}"
        onClick=${() => changeFiles(files.filter((other) => other !== file))}>${file.name} ×</button>`)}
      <span class="grow" />
      ${failed && !draft.text && html`<button type="button" onClick=${() => (write(failed), box.current.focus())}>Try again</button>`}
      ${busy && html`<button type="button" onClick=${stop.run}>Stop</button>`}
      <button class="primary" disabled=${!ready}>Send</button>
    </div>
  </form>`;
}
