// Renders the result of a yes/no question, a multiple-choice question or a claim check.

import { renderHeader, renderPassage, renderScore, renderTimings, toSpans } from "./components.js";
import { h, renderSection } from "./dom.js";

export function renderClassification(result, { force, isForced, label }) {
  const text = result.verdict === "unknown" ? null : (result.verdict ?? result.answer);
  const scores = Object.entries(result.scores).toSorted(([, a], [, b]) => b - a);
  const rows = scores.map(([option, score]) => renderScore("p", option, score));
  return h(
    text ? "article.card" : "article.card.abstained",
    label && h("p.label", label),
    renderHeader(text ?? scores[0]?.[0], result, { force, isForced }),
    !text && !isForced && result.evidence.length > 0 && h("p.note", "The nearest that it found:"),
    result.evidence.map((evidence, index) => [
      index > 0 && h("p.note", evidence.is_hop ? "Read together with:" : "This passage disagrees:"),
      renderPassage(evidence, toSpans([evidence.key_sentence])),
    ]),
    result.paths?.length > 0 && renderPaths(result.paths),
    h(
      "div.parts",
      rows.length > 0 && renderSection(text ? "Scores" : "Scores, if it had to answer", rows),
      renderTimings(result.timings_ms),
    ),
  );
}

/** Render the knowledge graph's paths by option. Only the top option's are expanded. */
function renderPaths(paths) {
  const renderEdge = ({ head, relation, tail }) =>
    h("span.edge", h("bdi.pill", head), h("span.relation", h("bdi", relation), " → "), h("bdi.pill", tail));
  const groups = [...Map.groupBy(paths, (path) => path.option)].map(([option, optionPaths], index) =>
    h(
      "details.paths",
      index === 0 && { open: "" },
      h("summary", { dir: "auto" }, option),
      optionPaths.map(({ edges }) => h("p.path", edges.map(renderEdge))),
    ),
  );
  return renderSection("Paths in the knowledge graph", groups);
}
