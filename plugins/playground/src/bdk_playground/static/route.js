// What is on screen is in the query, so every view has a link and survives a reload.
import { html, useEffect, useState } from "./lib.js";

const current = () => Object.fromEntries(new URLSearchParams(location.search));
const href = (to) => `?${new URLSearchParams(Object.entries(to).filter(([, value]) => value))}`;

export function go(to) {
  history.pushState(null, "", href(to));
  dispatchEvent(new Event("popstate"));
}

export function useRoute() {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const update = () => setRoute(current());
    addEventListener("popstate", update);
    return () => removeEventListener("popstate", update);
  }, []);
  return route;
}

export function Link({ to, active, ...rest }) {
  const follow = (event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    go(to);
  };
  return html`<a href=${href(to)} onClick=${follow} aria-current=${active ? "page" : null} ...${rest} />`;
}
