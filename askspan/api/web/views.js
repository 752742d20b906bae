// The page's views. Each lists the form fields that it uses, and its `run` generator yields partial results.
// `run` receives the form state and `actions`: `post` calls the API, and `force` shows the best guess of an abstention.

import { renderAnswer } from "./answer.js";
import { renderClassification } from "./classification.js";
import { RequestError } from "./client.js";
import { renderPassage, toSpans } from "./components.js";
import { loadDocumentList } from "./documents.js";
import { formatCount, h, renderError } from "./dom.js";
import { buildFilters, FILTER_FIELDS } from "./filters.js";
import { renderImage, selectedImage } from "./image.js";
import { renderAttack, renderSaliency, renderTestResult } from "./lab.js";

const MODES = ["fast", "balanced", "accurate"];
const QUESTION_FIELDS = ["q", "source", "context", "mode", "force", ...FILTER_FIELDS];

/** Return the element from `load`. If that fails, return an error labelled `name`, whose retry replaces it in place. */
async function loadPart(name, selector, load) {
  try {
    return await load();
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    const retry = async () => failure.replaceWith(await loadPart(name, selector, load));
    const failure = h(selector, h("p.label", `${name} failed`), renderError(error, retry));
    return failure;
  }
}

/**
 * Call `loadResult(mode, options)` for the selected mode, or sequentially for every mode in "compare". No request sets
 * `force`, which would discard the reason for an abstention: the best candidate is in the response either way.
 */
async function* runModes(state, actions, loadResult) {
  const loadCard = (mode, label) => loadResult(mode, { force: actions.force, isForced: "force" in state, label });
  if (state.mode !== "compare") {
    yield await loadCard(state.mode);
    return;
  }
  const cards = h("div.side-by-side");
  for (const mode of MODES) {
    cards.append(await loadPart(mode, "article.card", () => loadCard(mode, mode)));
    yield cards;
  }
}

/** Post `fields` with the form's context and filters, and render each mode's response with `render`. */
function runTextQuestion(state, actions, path, fields, render) {
  const body = { ...fields, context: { text: state.context, memory: "" }[state.source], filters: buildFilters(state) };
  return runModes(state, actions, async (mode, options) => render(await actions.post(path, { ...body, mode }), options));
}

function runImageQuestion(state, actions, image) {
  return runModes(state, actions, async (mode, options) => {
    const body = new FormData();
    for (const entry of Object.entries({ question: state.q, mode, image: image.file })) body.append(...entry);
    const answer = await actions.post("v1/ask-image", body);
    return renderAnswer(answer, { ...options, image: await renderImage(image, answer.candidates[0]?.box) });
  });
}

export const VIEWS = {
  ask: {
    name: "Ask",
    headline: "Exact answers, with the evidence. Or none, with the reason.",
    prompt: "Ask a question",
    action: "Ask",
    fields: QUESTION_FIELDS,
    extraSource: "image",
    run(state, actions) {
      if (state.source === "image") return runImageQuestion(state, actions, selectedImage);
      const path = state.source === "index" ? "v1/ask" : "v1/read";
      return runTextQuestion(state, actions, path, { question: state.q }, renderAnswer);
    },
  },
  search: {
    name: "Search",
    headline: "Find the passages that the reader would be given.",
    prompt: "Search the index",
    action: "Search",
    fields: ["q", "retriever", "rerank", ...FILTER_FIELDS],
    needsIndex: true,
    async *run(state, actions) {
      const body = { query: state.q, retriever: state.retriever || null, rerank: "rerank" in state };
      const { passages } = await actions.post("v1/search", { ...body, filters: buildFilters(state), highlight: true });
      const figures = passages.map((hit) => renderPassage(hit, toSpans(hit.matches)));
      yield h("article.card", h("h2.label", formatCount(passages.length, "passage")), figures);
    },
  },
  documents: {
    name: "Documents",
    headline: "Add your files, then ask about them.",
    fields: FILTER_FIELDS,
    needsIndex: true,
    runsWithoutSubmit: true,
    async *run(state, actions) {
      yield await loadDocumentList(buildFilters(state), actions.refreshIndex);
    },
  },
  "yes-no": {
    name: "Yes or no",
    headline: "Yes or no, where the evidence decides it.",
    prompt: "Ask a yes/no question",
    action: "Ask",
    fields: QUESTION_FIELDS,
    extraSource: "memory",
    run: (state, actions) => runTextQuestion(state, actions, "v1/yes-no", { question: state.q }, renderClassification),
  },
  choose: {
    name: "Choose",
    headline: "Pick one of your options.",
    prompt: "Ask a question",
    action: "Choose",
    fields: [...QUESTION_FIELDS, "options"],
    extraSource: "memory",
    run(state, actions) {
      const options = state.options.split("\n").flatMap((line) => line.trim() || []);
      return runTextQuestion(state, actions, "v1/choose", { question: state.q, options }, renderClassification);
    },
  },
  check: {
    name: "Check",
    headline: "Is a claim supported, or refuted?",
    prompt: "State a claim",
    action: "Check",
    fields: QUESTION_FIELDS,
    extraSource: "memory",
    run: (state, actions) => runTextQuestion(state, actions, "v1/check", { claim: state.q }, renderClassification),
  },
  attack: {
    name: "Attack",
    headline: "Try to fool the reader, and see whether its answer holds.",
    prompt: "Ask a question",
    action: "Attack",
    fields: ["q", "context", "attack", "rate", "gold", "seed"],
    async *run({ q, context, attack, rate, gold, seed }, actions) {
      const body = { question: q, context, attack, answers: gold ? [gold] : [], seed: Number(seed) };
      const result = await actions.post("v1/attack", { ...body, rate: rate ? Number(rate) : null });
      yield renderAttack(result, body, actions.catalog.attacks.find(({ name }) => name === attack).description);
    },
  },
  explain: {
    name: "Explain",
    headline: "See which words the answer rests on.",
    prompt: "Ask a question",
    action: "Explain",
    fields: ["q", "context", "method"],
    async *run({ q, context, method }, actions) {
      const explanation = await actions.post("v1/explain", { question: q, context, method });
      yield renderSaliency(explanation, await actions.post("v1/read", { question: q, context, kind: "span" }));
    },
  },
  test: {
    name: "Test",
    headline: "Behavioural tests: which kinds of question go wrong?",
    action: "Run",
    fields: ["test", "cases", "seed"],
    async *run({ test, cases, seed }, actions) {
      const names = test === "all" ? actions.catalog.tests.map(({ name }) => name) : [test];
      const card = h("article.card.tests", h("h2.label", "Failure rates"));
      for (const name of names) {
        const body = { test: name, cases: Number(cases), seed: Number(seed) };
        const loadRow = async () => renderTestResult(await actions.post("v1/checklist", body), names.length === 1);
        card.append(await loadPart(name, "div.failed-test", loadRow));
        yield card;
      }
    },
  },
};
