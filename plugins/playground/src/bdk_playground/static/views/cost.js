import { useLoad } from "../api.js";
import { dollars, number } from "../format.js";
import { html, useState } from "../lib.js";
import { Pending } from "../parts.js";

const RANGES = { "Last 14 days": "unit=day&count=14", "Last 24 hours": "unit=hour&count=24", "Last 90 days": "unit=day&count=90" };
const label = ({ start }) => start.replace(/T(\d+)/, " $1:00");

const price = ({ usd, unpriced }) => (unpriced ? (usd ? `over ${dollars(usd)}` : "unknown") : dollars(usd));

function Chart({ title, periods, measure, format }) {
  const most = Math.max(...periods.map((period) => period[measure]));
  return html`<section class="card stack">
    <div class="row"><h3 class="grow">${title}</h3><span class="muted">peak ${format(most)}</span></div>
    <div class="chart" role="img" aria-label="${title} over time. The table below has the figures.">
      ${periods.map((period) => html`<span title="${label(period)}: ${format(period[measure])}"
        style=${{ height: `${(100 * period[measure]) / (most || 1)}%` }} />`)}
    </div>
    <div class="row muted"><span class="grow">${label(periods[0])}</span>${label(periods.at(-1))}</div>
  </section>`;
}

function Report({ periods }) {
  const total = (measure) => periods.reduce((sum, period) => sum + period[measure], 0);
  const unpriced = periods.some((period) => period.unpriced);
  const figures = { Cost: price({ usd: total("usd"), unpriced }), Tokens: number(total("tokens")), Turns: number(total("turns")) };
  return html`
    <div class="figures">${Object.entries(figures).map(([name, value]) => html`
      <div class="card"><div class="label">${name}</div><strong>${value}</strong></div>`)}</div>
    ${unpriced && html`<p class="muted">Turns whose price is unknown count as tokens, but not as cost.</p>`}
    <div class="cards">
      <${Chart} title="Cost" periods=${periods} measure="usd" format=${dollars} />
      <${Chart} title="Tokens" periods=${periods} measure="tokens" format=${number} />
    </div>
    <table>
      <thead><tr><th>Period (UTC)</th><th>Turns</th><th>Tokens</th><th>Cost</th></tr></thead>
      <tbody>${periods.filter((period) => period.turns).reverse().map((period) => html`<tr>
        <td>${label(period)}</td><td>${number(period.turns)}</td><td>${number(period.tokens)}</td><td>${price(period)}</td>
      </tr>`)}</tbody>
    </table>`;
}

export function Cost() {
  const [range, setRange] = useState(Object.values(RANGES)[0]);
  const { data, error } = useLoad(`v1/playground/cost?${range}`);
  return html`<main class="scroll"><div class="page stack">
    <div class="row"><h2 class="grow">Estimated cost</h2>
      <select aria-label="Period" onChange=${(event) => setRange(event.target.value)}>
        ${Object.entries(RANGES).map(([name, query]) => html`<option value=${query}>${name}</option>`)}
      </select></div>
    ${data ? html`<${Report} periods=${data.periods} />` : html`<${Pending} error=${error} />`}
  </div></main>`;
}
