// The entry point. Every action updates the URL fragment, and the page is rendered from the fragment.
// A fragment with `draft` fills the form without submitting it.

import { clientEvents, requestJson, RequestError, storeApiKey } from "./client.js";
import { getElement, h, renderError } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { FILTER_FIELDS, loadFilterSuggestions } from "./filters.js";
import { buildHash, fillForm, form, readFormState, readHashState, resetForm, updateControls } from "./form.js";
import { enableImageInput } from "./image.js";
import { loadServerInfo, refreshIndex, serverInfo } from "./server-info.js";
import { enableUploads } from "./uploads.js";
import { VIEWS } from "./views.js";

const SLOW_NOTICE_DELAY_MS = 4000;
const COPIED_NOTICE_MS = 3000;
const AUTO_SUBMIT_FIELDS = ["mode", "retriever", "rerank", "attack", "method"];

const [result, status, keyForm, copyButton] = ["result", "status", "key-form", "copy"].map(getElement);

let viewName = "ask";
let submittedHash = null; // The form state of the displayed result, or null if there is none.
let abortController = new AbortController();

const buildFormHash = (extraFields) => buildHash({ view: viewName, ...readFormState(), ...extraFields });

/** Select the view of `state` and fill the form. Return the fields whose values the form does not offer. */
function applyState(state) {
  viewName = Object.hasOwn(VIEWS, state.view) ? state.view : "ask";
  const view = VIEWS[viewName];
  for (const link of getElement("views").children) {
    link.ariaCurrent = link.dataset.view === viewName ? "page" : null;
    link.hidden = Boolean(VIEWS[link.dataset.view].needsIndex) && !serverInfo.index;
  }
  getElement("headline").textContent = view.headline;
  getElement("uploads").hidden = viewName !== "documents" || !serverInfo.index;
  document.title = `${state.q || view.name} · askspan`;
  const rejectedNames = fillForm(state);
  updateControls(view, serverInfo);
  return rejectedNames;
}

function renderExamples() {
  const links = (EXAMPLES[viewName] ?? []).map(({ note, state }) =>
    h("a", { href: buildHash({ view: viewName, ...state }) }, h("b", state.q), h("span", note)),
  );
  return h("div.examples", links.length > 0 && h("h2.label", "Or try an example, on a short text"), links);
}

/** Show a link to the Documents view if the current view reads an empty index. */
function updateEmptyNotice() {
  const readsIndex = viewName !== "documents" && !getElement("filters").hidden;
  getElement("empty-index").hidden = !readsIndex || serverInfo.index?.documents !== 0;
}

async function renderPage() {
  abortController.abort();
  const { signal } = (abortController = new AbortController());
  const state = readHashState();
  const slowTimer = setTimeout(() => {
    if (!signal.aborted) status.textContent = "Still working. A model that is used for the first time must load.";
  }, SLOW_NOTICE_DELAY_MS);
  status.textContent = "";
  result.ariaBusy = true;
  submittedHash = null;
  try {
    if (!serverInfo.catalog) {
      applyState(state);
      await loadServerInfo(signal);
    }
    const [rejectedName] = applyState(state);
    updateEmptyNotice();
    if (rejectedName) {
      throw new RequestError(`The link has ${rejectedName}=${state[rejectedName]}, which is not available.`, "invalid");
    }
    const view = VIEWS[viewName];
    const isSubmitted = view.fields[0] in state && !("draft" in state) && form.checkValidity();
    if (isSubmitted || view.runsWithoutSubmit) await runView(view, signal, slowTimer);
    else result.replaceChildren(renderExamples());
  } catch (error) {
    if (signal.aborted) return;
    status.textContent = "";
    replaceResult(renderError(error, renderPage));
    if (!(error instanceof RequestError)) throw error;
  } finally {
    clearTimeout(slowTimer);
    if (!signal.aborted) result.ariaBusy = false;
  }
}

async function runView(view, signal, slowTimer) {
  const state = readFormState();
  submittedHash = buildFormHash();
  const actions = {
    catalog: serverInfo.catalog,
    post: (path, body) => requestJson("POST", path, { body, signal }),
    force: () => navigate(buildHash({ view: viewName, ...state, force: "on" })),
    refreshIndex,
  };
  for await (const content of view.run(state, actions)) {
    signal.throwIfAborted();
    clearTimeout(slowTimer);
    if (result.firstChild !== content) replaceResult(content);
    result.ariaBusy = false;
    status.textContent = "More to come…";
  }
  // Announce the result to screen readers.
  status.replaceChildren(h("span.sr-only", result.querySelector("h2")?.textContent));
}

/** Replace the result, keeping focus in it if the focused button is removed, and scroll it into view. */
function replaceResult(content) {
  if (result.contains(document.activeElement)) result.focus({ preventScroll: true });
  result.replaceChildren(...[content].flat());
  const isBelowViewport = result.getBoundingClientRect().top > 0.8 * innerHeight;
  const isEditingFilters = document.activeElement.matches("#filters input, #filters textarea");
  if (isBelowViewport && !isEditingFilters && !VIEWS[viewName].runsWithoutSubmit) result.scrollIntoView();
}

function navigate(hash) {
  if (hash !== location.hash) history.pushState(null, "", hash);
  renderPage();
}

/** Write unsubmitted input to the current history entry, so that Back restores it. */
function saveDraft() {
  if (buildFormHash() !== submittedHash) history.replaceState(null, "", buildFormHash({ draft: "on" }));
}

/** Show another view, keeping the values of the fields that it shares with this one. */
function switchView(view) {
  saveDraft();
  applyState({ view });
  navigate(buildFormHash(VIEWS[view].runsWithoutSubmit ? {} : { draft: "on" }));
}

/** Update the controls after a change to the field `name`, and update or remove a result that it invalidates. */
function handleChange(name) {
  updateControls(VIEWS[viewName], serverInfo);
  updateEmptyNotice();
  const isFilter = FILTER_FIELDS.includes(name);
  if (AUTO_SUBMIT_FIELDS.includes(name) && form.checkValidity()) form.requestSubmit();
  else if (submittedHash && (isFilter || name === "source")) {
    form.elements.force.checked = false;
    navigate(buildFormHash(isFilter ? {} : { draft: "on" }));
  }
}

form.onsubmit = (event) => {
  event.preventDefault();
  form.elements.force.checked = false;
  navigate(buildFormHash());
};
form.onchange = ({ target }) => {
  // A date input fires `change` for each typed digit of the year, from 0002 to 2026.
  if (target.type !== "date" || !target.value.startsWith("0")) handleChange(target.name);
};
form.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
};
getElement("filters").ontoggle = ({ newState }) => newState === "open" && loadFilterSuggestions();
getElement("clear-filters").onclick = () => {
  for (const name of FILTER_FIELDS) form.elements[name].value = "";
  handleChange(FILTER_FIELDS[0]);
};

clientEvents.addEventListener("unauthorized", ({ detail }) => {
  getElement("key-message").textContent = detail;
  if (!keyForm.hidden) return;
  keyForm.hidden = false;
  getElement("key").focus();
  getElement("key").select();
});
keyForm.onsubmit = (event) => {
  event.preventDefault();
  storeApiKey(getElement("key").value.trim());
  keyForm.hidden = true;
  form.elements.q.focus({ preventScroll: true });
  for (const retryButton of document.querySelectorAll(".unauthorized > button")) retryButton.click();
};

// The Clipboard API requires a secure context: HTTPS or localhost. Elsewhere the address bar has the link.
const copyLabel = copyButton.textContent;
copyButton.onclick = async () => {
  const link = new URL(buildFormHash(), location.href).href;
  saveDraft();
  try {
    await navigator.clipboard.writeText(link);
    copyButton.textContent = "The link is copied";
  } catch {
    copyButton.textContent = "Copy the link from the address bar";
  }
  setTimeout(() => (copyButton.textContent = copyLabel), COPIED_NOTICE_MS);
};

enableImageInput(() => handleChange("source"));
enableUploads({
  canUpload: () => Boolean(serverInfo.index) && getElement("image-field").hidden,
  onStart: () => viewName !== "documents" && switchView("documents"),
  async onFinish() {
    await refreshIndex();
    updateEmptyNotice();
    if (getElement("filters").open) loadFilterSuggestions();
    if (viewName === "documents") renderPage();
  },
});

getElement("views").append(
  ...Object.entries(VIEWS).map(([view, { name }]) => h("a", { href: buildHash({ view }), "data-view": view }, name)),
);
addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (!link.dataset.view) return saveDraft();
  event.preventDefault();
  switchView(link.dataset.view);
});
addEventListener("hashchange", () => {
  resetForm();
  renderPage();
});
if (!location.hash) form.elements.q.focus();
renderPage();
