// Renders a span answer: its hops and evidence, its alignment with the question, and the other candidates.

import { renderHeader, renderPassage, renderScore, renderSource, renderTimings } from "./components.js";
import { countCodePoints, formatCount, h, renderSection } from "./dom.js";

const MAX_HEADLINE_CHARACTERS = 80;

/** Render `answer`. With `isForced`, an abstention shows its best candidate as a guess. `image` is an element. */
export function renderAnswer(answer, { force, isForced, label, image } = {}) {
  const { conflicts, compared } = answer;
  const [best, ...otherCandidates] = answer.candidates;
  const showsEvidence = Boolean(best?.evidence) && conflicts.length === 0; // Each side of a conflict shows its own.
  return h(
    answer.answer === null ? "article.card.abstained" : "article.card",
    label && h("p.label", label),
    answer.corrected_question && h("p.correction", "Searched for ", h("q", { dir: "auto" }, answer.corrected_question)),
    renderHeader(best && renderAnswerText(best, answer.kind), answer, { force, isForced }),
    image,
    answer.kind === "visual" && h("p.note", "Generated from the photograph, so there is no text to quote."),
    conflicts.length > 0 && renderConflicts(conflicts),
    compared.length > 0 && renderComparison(compared),
    showsEvidence && answer.answer === null && !isForced && h("p.note", "The nearest that it found:"),
    showsEvidence && renderEvidence(best),
    h(
      "div.parts",
      best?.alignment && renderAlignment(best.alignment),
      h(
        "div",
        otherCandidates.length > 0 && renderSection("Other candidates", otherCandidates.map(renderCandidate)),
        renderTimings(answer.timings_ms),
      ),
    ),
  );
}

/** Return a phrase as a string, and a list, steps or sentences as a heading and a body. */
function renderAnswerText({ text, items }, kind) {
  if (items.length > 0) {
    const [tag, noun] = kind === "passage" ? ["ol", "step"] : ["ul", "item"];
    const rows = items.map((item) => h("li", { dir: "auto" }, item.text));
    return [h("h2.label", formatCount(items.length, noun)), h(`${tag}.answer-text.long`, rows)];
  }
  const isLong = kind === "passage" || text.length > MAX_HEADLINE_CHARACTERS;
  return isLong ? h("h2.answer-text.long", { dir: "auto" }, text) : text;
}

const getColorClass = ({ supported, role }, index) =>
  !supported ? "unsupported" : role === "answer" ? "color-answer" : `color-${index % 6}`;

/** Render the passage of `candidate`, after the hops that led to it. */
function renderEvidence(candidate) {
  if (!candidate.evidence) return null;
  const marks = (candidate.alignment?.links ?? []).flatMap((link, index) =>
    link.start === null || link.role === "answer"
      ? []
      : { ...link, wrap: (node) => h(`span.support.${getColorClass(link, index)}`, { title: link.part }, node) },
  );
  const spans = candidate.items.length > 0 ? candidate.items : [candidate];
  const passage = { ...candidate, text: candidate.evidence, start: candidate.evidence_start };
  const figure = renderPassage(passage, spans, marks);
  if (candidate.hops.length === 0) return figure;
  const figures = [...candidate.hops.map(renderHop), figure];
  return h("ol.hops", { "aria-label": "Hops" }, figures.map((item) => h("li", item)));
}

function renderHop(hop) {
  const index = hop.bridge ? hop.text.indexOf(hop.bridge) : -1;
  if (index === -1) return renderPassage(hop, []);
  const start = hop.start + countCodePoints(hop.text.slice(0, index));
  return renderPassage(hop, [{ start, end: start + countCodePoints(hop.bridge) }]);
}

function renderComparison(values) {
  const rows = values.map((value) => {
    const line = h("p", h("span", { dir: "auto" }, value.name), " ", h("b", { dir: "auto" }, value.text));
    return h("figure.passage.compared", line, renderSource(value, [value]));
  });
  return renderSection("Values compared", rows);
}

function renderConflicts(conflicts) {
  const sides = conflicts.map(({ candidate, file, date }) =>
    h(
      "div.conflict",
      h(
        "p",
        h("b", { dir: "auto" }, candidate.text),
        h("span.note", [file, date?.replace(/(?<=^\d{4}-\d\d-\d\d)T.*/, "")].filter(Boolean).join(", ")),
      ),
      renderEvidence(candidate),
    ),
  );
  return renderSection("The documents disagree", h("div.side-by-side", sides));
}

function renderAlignment({ links }) {
  const rows = links.map(({ part, support, supported }, index) =>
    h(
      `tr.${getColorClass(links[index], index)}`,
      h("th", { scope: "row" }, h("span.pill", part)),
      h("td.connector", h("span", supported ? "✓" : "✕", h("span.sr-only", supported ? " found" : " not found"))),
      h("td", h("span.pill", support ?? "no support")),
    ),
  );
  const headers = [h("th", "In the question"), h("th", h("span.sr-only", "Support")), h("th", "In the evidence")];
  return renderSection("Alignment", h("table.alignment", h("thead", h("tr", headers)), h("tbody", rows)));
}

function renderCandidate(candidate) {
  const { items, confidence, alignment } = candidate;
  const text = items.map((item) => item.text).join(" · ") || candidate.text;
  if (!candidate.evidence) return renderScore("p", text, confidence);
  return h(
    "details.candidate",
    renderScore("summary", text, confidence),
    renderEvidence(candidate),
    alignment && renderAlignment(alignment),
  );
}
