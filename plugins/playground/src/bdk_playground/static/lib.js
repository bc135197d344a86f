import { h } from "preact";
import htm from "./vendor/htm/htm.module.js";

export { render } from "preact";
export * from "./vendor/preact/hooks.mjs";
export const html = htm.bind(h);
