// Requests, relative to the page. The token lives in this tab alone, and travels only in a header.
import { useEffect, useState } from "./lib.js";

export const TOKEN = "bdk.token";
export const RETRY_MS = 1000;
export const isRefusal = (error) => error.status < 500 && error.status !== 429;
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A template tag that escapes each value for a URL. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export async function request(url, { body, headers, signal } = {}) {
  const token = sessionStorage.getItem(TOKEN);
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }), ...headers },
    signal,
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const { message = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  if (response.status === 401) dispatchEvent(new CustomEvent("unauthenticated", { detail: message }));
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = async (url) => (await request(url)).json();
export const post = async (url, body = {}, headers = {}) => (await request(url, { body, headers })).json();

/** Loads when `key` changes, when `refresh` does, and then `every` so many milliseconds. It waits out a server that is down. */
export function useLoad(key, { load = get, every, refresh } = {}) {
  const [state, setState] = useState({});
  useEffect(() => {
    let live = Boolean(key);
    (async () => {
      for (let due = true; live && (due || every); ) {
        if (due || !document.hidden) {
          const outcome = await load(key).then((data) => ({ data, error: null }), (error) => ({ error }));
          if (live) setState((old) => ({ ...(old.key === key && old), key, ...outcome }));
          due = !every && outcome.error && !isRefusal(outcome.error);
        }
        await sleep(every ?? RETRY_MS);
      }
    })();
    return () => (live = false);
  }, [key, every, refresh]);
  return state.key === key ? state : {};
}

/** Runs what a control does, and keeps its outcome. */
export function useAction(action) {
  const [state, setState] = useState({});
  const run = async (...args) => {
    setState({ busy: true });
    try {
      setState({ data: await action(...args) });
    } catch (error) {
      setState({ error });
    }
  };
  return { ...state, run, forget: () => setState((old) => (old.error ? {} : old)) };
}
