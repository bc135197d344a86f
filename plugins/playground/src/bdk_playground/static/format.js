const numbers = new Intl.NumberFormat();
const instants = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export const number = (value) => numbers.format(value);
export const instant = (at) => instants.format(new Date(at));
export const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);
export const dollars = (usd) => (usd == null ? "price unknown" : `$${usd.toFixed(usd && usd < 1 ? 4 : 2)}`);
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

export function spending({ usage, cost }) {
  if (!usage) return "";
  const sent = usage.inputTokens + (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0);
  return `${number(sent)} in · ${number(usage.outputTokens)} out · ${dollars(cost?.totalUsd)}`;
}
