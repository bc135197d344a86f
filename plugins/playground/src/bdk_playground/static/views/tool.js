// A form made from a tool's JSON Schema. What has no plain control is typed as JSON.
import { path, post, useAction } from "../api.js";
import { duration } from "../format.js";
import { html } from "../lib.js";
import { Problem, Value } from "../parts.js";

function fieldsOf({ properties = {}, required = [], $defs = {} }) {
  return Object.entries(properties).map(([name, outer]) => {
    const branches = (outer.anyOf ?? [outer]).filter((branch) => branch.type !== "null");
    const only = branches.length === 1 ? branches[0] : {};
    const schema = { ...$defs[only.$ref?.split("/").pop()], ...only, ...outer };
    const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
    return { ...schema, name, choices, required: required.includes(name) };
  });
}

function Control({ field: { name, type, choices, required, default: preset } }) {
  const hint = type === "string" ? preset : preset == null ? "JSON" : JSON.stringify(preset);
  if (choices) {
    return html`<select name=${name} required=${required}>
      <option value="">${required ? "Choose…" : "Default"}</option>
      ${choices.map((choice) => html`<option value=${JSON.stringify(choice)}>${String(choice)}</option>`)}
    </select>`;
  }
  if (type === "integer" || type === "number") {
    return html`<input type="number" step=${type === "number" ? "any" : 1} placeholder=${preset} name=${name} required=${required} />`;
  }
  return html`<textarea rows="1" placeholder=${hint} name=${name} required=${required} />`;
}

function valueOf(field, text) {
  if (field.type === "string" && !field.choices) return text;
  try {
    return field.type === "number" || field.type === "integer" ? Number(text) : JSON.parse(text);
  } catch (error) {
    throw new Error(`${field.name} is not JSON: ${error.message}`);
  }
}

export function ToolForm({ tool }) {
  const fields = fieldsOf(tool.inputSchema);
  const call = useAction((form) => {
    const filled = fields.filter(({ name }) => form.get(name) !== "");
    const input = Object.fromEntries(filled.map((field) => [field.name, valueOf(field, form.get(field.name))]));
    return post(path`v1/tools/${tool.name}`, { input, approved: tool.needsApproval });
  });
  return html`<form class="stack" onSubmit=${(event) => (event.preventDefault(), call.run(new FormData(event.target)))}>
    <p>${tool.description}</p>
    ${fields.map((field) => html`<label class="field">
      <span>${field.name} <span class="muted">${[field.type, !field.required && "optional", field.description].filter(Boolean).join(" · ")}</span></span>
      <${Control} field=${field} />
    </label>`)}
    <div><button class="primary" disabled=${call.busy}>${tool.needsApproval ? "Approve and call" : "Call"}</button></div>
    <${Problem} error=${call.error} />
    <div role="status">${call.data && html`
      <${Value} label="${call.data.isError ? "Failed" : "Result"} in ${duration(call.data.durationMs)}" value=${call.data.result} />`}</div>
  </form>`;
}
