// The form shared by all views. Its state is a plain object, serialized in the URL fragment,
// which a browser never sends to the server.

import { getElement, h } from "./dom.js";
import { FILTER_FIELDS } from "./filters.js";

export const form = getElement("query");

const FIELDSET_NAMES = { source: "sources", mode: "modes" };
const FIELD_NAMES = [...new Set([...form.querySelectorAll("[name]:not(fieldset)")].map((input) => input.name))];
const PASTED_FIELDS = ["context", "options"];

export const buildHash = (state) => `#${new URLSearchParams(state)}`;

export const readHashState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Return the values of the enabled fields, without empty filters. Fields that the view does not use are disabled. */
export const readFormState = () =>
  Object.fromEntries([...new FormData(form)].filter(([name, value]) => value || !FILTER_FIELDS.includes(name)));

/** Reset every field, except those that hold pasted text. */
export function resetForm() {
  const values = PASTED_FIELDS.map((name) => [name, form.elements[name].value]);
  form.reset();
  for (const [name, value] of values) form.elements[name].value = value;
}

/** Set the fields that `state` has. Return the names of those that do not offer its value. */
export function fillForm(state) {
  const rejectedNames = [];
  for (const name of FIELD_NAMES) {
    const input = form.elements[name];
    if (input.type === "checkbox") input.checked = name in state;
    else if (name in state) input.value = state[name];
    if (input.selectedIndex === -1 || (state[name] && !input.value)) rejectedNames.push(name);
    if (input.selectedIndex === -1) input.selectedIndex = 0;
  }
  if (FILTER_FIELDS.some((name) => form.elements[name].value)) getElement("filters").open = true;
  return rejectedNames.filter((name) => name in state);
}

export function setSelectOptions(name, values, labels = values) {
  const options = values.map((value, index) => h("option", { value }, labels[index]));
  form.elements[name].replaceChildren(...options);
}

/** Show the fields that `view` uses, with only the options that the server supports. */
export function updateControls(view, { index, catalog } = {}) {
  const hasIndex = index !== null;
  const isAvailable = { index: hasIndex, text: true, [view.extraSource]: true };
  const source = form.elements.source;
  for (const radio of source) radio.parentElement.hidden = radio.disabled = !isAvailable[radio.value];
  if (!isAvailable[source.value]) source.value = hasIndex ? "index" : "text";
  const rate = catalog?.attacks.find(({ name }) => name === form.elements.attack.value).rate;
  form.elements.rate.placeholder = rate ?? "";
  const usesSource = (value) => !view.fields.includes("source") || source.value === value;
  const unusedNames = [!usesSource("text") && "context", !rate && "rate", !usesSource("index") && FILTER_FIELDS].flat();
  for (const name of FIELD_NAMES) {
    const control = form.elements[FIELDSET_NAMES[name] ?? name];
    control.disabled = !view.fields.includes(name) || unusedNames.includes(name);
    if (name !== "force") (control.closest("label") ?? control).hidden = control.disabled;
  }
  getElement("image-field").hidden = getElement("image").disabled = source.value !== "image";
  const filterCount = FILTER_FIELDS.filter((name) => form.elements[name].value.trim()).length;
  getElement("filter-count").textContent = filterCount > 0 ? `(${filterCount} set)` : "";
  getElement("filters").hidden = form.elements.file.disabled;
  getElement("question-row").hidden = !view.action;
  getElement("missing-methods").hidden = form.elements.method.disabled || !catalog?.unavailable_methods.length;
  form.elements.q.placeholder = form.elements.q.ariaLabel = view.prompt ?? "";
  form.elements.run.textContent = view.action ?? "";
}
