"""Run a reader again on subsets of a text's sentences. Offsets stay those of the first pass."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from askspan.reader.output import ReaderOutput, Span
from askspan.reader.reader import DEFAULT_PRUNING_RATIO, Reader
from askspan.runtime.inference import InferenceTask
from askspan.verification.sentence_context import CharSpan

MIN_MARGIN = -22.0
"""The margin imputed for a span that a reader did not predict."""


@dataclass(frozen=True, slots=True)
class SentenceSubset:
    """Sentences of one window, in order."""

    window: int
    sentences: tuple[CharSpan, ...]

    @classmethod
    def from_window(cls, output: ReaderOutput, window: int) -> Self:
        """Return all the sentences that the first pass read in `window`."""
        offsets = output.windows[window].text.offsets
        window_start, window_end = int(offsets[0, 0]), int(offsets[-1, 1])
        firsts, stops = np.searchsorted(offsets[:, 1], np.array(output.sentences).T, side="right")
        sentences = (output.sentences[index] for index in np.flatnonzero(firsts < stops))
        return cls(window, tuple((max(start, window_start), min(end, window_end)) for start, end in sentences))

    def select_overlapping(self, span: CharSpan) -> Self:
        return replace(self, sentences=tuple(s for s in self.sentences if compute_overlap_length(s, span)))

    def remove_overlapping(self, spans: Iterable[CharSpan]) -> Self:
        removed = {sentence for span in spans for sentence in self.select_overlapping(span).sentences}
        return replace(self, sentences=tuple(sentence for sentence in self.sentences if sentence not in removed))


@dataclass(frozen=True, slots=True)
class AblationOutput:
    """The spans predicted in some subsets, each read separately."""

    subsets: list[SentenceSubset]
    spans: list[Span]
    """Best first."""
    top_spans: list[Span]
    """The best span of each subset."""

    def covers_span(self, span: Span) -> bool:
        return any(start <= span.start < end for subset in self.subsets for start, end in subset.sentences)


def read_subsets(reader: Reader, output: ReaderOutput, subsets: list[SentenceSubset]) -> InferenceTask[AblationOutput]:
    """Run `reader` on each subset of `output`'s sentences."""
    results = []
    for subset in subsets:
        if subset.sentences and (spans := (yield from _read_subset(reader, output, subset))):
            results.append(spans)
    merged = sorted((span for spans in results for span in spans), key=lambda span: -span.margin)
    return AblationOutput(subsets, merged, [spans[0] for spans in results])


def get_margin_at(spans: list[Span], span: Span) -> tuple[float, float]:
    """Return the margin of the first of `spans` that overlaps `span`, and 1 minus their Dice coefficient."""
    for match in spans:
        if overlap := compute_span_overlap(span, match):
            return max(match.margin, MIN_MARGIN), 1 - 2 * overlap / (span.end - span.start + match.end - match.start)
    return MIN_MARGIN, 1.0


def compute_overlap_length(first: CharSpan, second: CharSpan) -> int:
    return max(0, min(first[1], second[1]) - max(first[0], second[0]))


def compute_span_overlap(first: Span, second: Span) -> int:
    return compute_overlap_length((first.start, first.end), (second.start, second.end))


def _read_subset(reader: Reader, output: ReaderOutput, subset: SentenceSubset) -> InferenceTask[list[Span]]:
    """Replace the omitted sentences with spaces, which preserve offsets and produce no tokens."""
    offset, text, spans = subset.sentences[0][0], "", []
    for start, end in subset.sentences:
        gap = output.text[offset + len(text) : start]
        text += (gap if gap.isspace() else " " * len(gap)) + output.text[start:end]
    subset_output = yield from reader.read(
        output.question, text, title=output.title, pruning_ratio=DEFAULT_PRUNING_RATIO
    )
    for span in subset_output.spans:
        start, end = offset + span.start, offset + span.end
        if text[span.start : span.end] == output.text[start:end]:
            bounds = [(start, end), *(s for s in output.sentences if compute_overlap_length(s, (start, end)))]
            sentence = min(first for first, _ in bounds), max(last for _, last in bounds)
            spans.append(Span(start, end, span.margin, sentence, subset.window))
    return spans
