// Components shared by all result types: the header, the passage with its source, and the timings.

import { createHighlight, formatPercent, h, renderBar, renderButton, renderQuote, renderSection } from "./dom.js";
import { createDocumentViewer } from "./viewer.js";

const STAGE_COLORS = { retrieve: 0, read: 1, judge: 1, verify: 2, rerank: 3, encode: 3, ocr: 5, decode: 0 };

/**
 * Render the best candidate `best`, a string or elements, with its confidence. A result that has a `reason` is an
 * abstention: it shows `best` as a guess if `isForced`, and otherwise a button that calls `force`.
 */
export function renderHeader(best, { confidence, calibrated, reason }, { force, isForced }) {
  const isGuess = Boolean(best && reason && isForced);
  const figure = confidence > 0.99 ? ">99%" : confidence < 0.01 ? "<1%" : formatPercent(confidence);
  const meaning = calibrated
    ? "the probability that the best guess is correct and supported by the evidence"
    : "an uncalibrated score for the best guess";
  const bestContent = typeof best === "string" ? h("h2.answer-text", { dir: "auto" }, best) : best;
  return h(
    "header.result-header",
    h(
      "div",
      isGuess && h("p.guess", "A guess, not an answer"),
      reason && !isGuess ? h("h2.answer-text.none", "No answer") : bestContent,
    ),
    best &&
      h(
        "div.confidence",
        h("strong", figure),
        h("span", reason ? "for the best guess" : calibrated ? "confidence" : "uncalibrated"),
        renderBar(confidence),
      ),
    reason && h("p.reason", reason),
    reason && best && h("p.note", `${figure} is ${meaning}.`),
    reason && best && force && !isGuess && renderButton("Answer anyway", force, "secondary"),
  );
}

/** Convert the API's `[start, end]` pairs to spans, and omit null pairs. */
export const toSpans = (pairs) => pairs.filter(Boolean).map(([start, end]) => ({ start, end }));

/** Render `passage` with its source, highlighting `spans` and applying `otherMarks`. Offsets are the document's. */
export function renderPassage(passage, spans, otherMarks = []) {
  const quote = renderQuote(passage.text, [...otherMarks, ...spans.map(createHighlight)], passage.start);
  return h("figure.passage", quote, renderSource(passage, spans));
}

/** Return the caption that names the source of `passage`, and the panel that shows `spans` in its document. */
export function renderSource(passage, spans) {
  const { document_id: id, title, url, page, section } = passage;
  const name = title || id;
  const headings = section.filter((heading) => heading !== name);
  const breadcrumb = headings.length > 0 && h("span.section", { dir: "auto" }, headings.join(" › "));
  if (!id) return [breadcrumb && h("figcaption", breadcrumb)];
  const viewer = createDocumentViewer(id, ["Show in document", "Hide document"], { passage, spans });
  const caption = h(
    "figcaption",
    h("cite", /^https?:\/\//i.test(url) ? h("a", { href: url, rel: "noreferrer" }, name) : name),
    breadcrumb,
    page && h("span", `page ${page}`),
    name !== id && h("code", id),
    viewer.button,
  );
  return [caption, viewer.panel];
}

export const renderScore = (tag, text, probability) =>
  h(`${tag}.scored`, h("span", { dir: "auto" }, text), renderBar(probability), formatPercent(probability));

export function renderTimings({ total, ...timings }) {
  const stages = Object.entries(timings).map(([name, ms]) => ({ name, ms, color: `color-${STAGE_COLORS[name] ?? 4}` }));
  const segments = stages.map(({ ms, color }) => h(`span.${color}`, { "--weight": (100 * ms) / total }));
  const legend = stages.map(({ name, ms, color }) => h(`li.${color}`, `${name} `, h("b", ms.toFixed(1))));
  const title = `Took ${total.toFixed(1)} ms`;
  return renderSection(title, h("div.stages", { "aria-hidden": true }, segments), h("ul.legend", legend));
}
