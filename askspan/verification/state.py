"""The candidate spans of one question and text, with the outputs of later reader passes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from askspan.reader.output import ReaderOutput, Span
from askspan.reader.reader import Reader
from askspan.runtime.inference import InferenceTask
from askspan.verification.sentence_ablation import (
    MIN_MARGIN,
    AblationOutput,
    SentenceSubset,
    get_margin_at,
    read_subsets,
)
from askspan.verification.span_features import SpanCandidate, SpanFeatureExtractor

MAX_ISOLATED_SENTENCES = 3
MIN_NEW_SPAN_MARGIN = -8.0
"""A later pass adds no candidate with a lower margin."""


@dataclass(frozen=True, slots=True)
class VerificationState:
    output: ReaderOutput
    extractor: SpanFeatureExtractor
    candidates: list[SpanCandidate]
    """The reader's top span comes first."""
    ablation_outputs: Mapping[str, AblationOutput]

    @classmethod
    def from_output(cls, output: ReaderOutput) -> Self:
        """Shortlist the spans of `output`, which must have at least one."""
        extractor = SpanFeatureExtractor(output)
        return cls(output, extractor, extractor.build_shortlist(), {})

    @property
    def can_ablate(self) -> bool:
        return len(self._get_window(self.candidates[0].span).sentences) > 1

    def run_ablation(self, reader: Reader) -> InferenceTask[Self]:
        """Read the text without its contradicted sentences (else the top span's), then the best sentences alone.

        A distractor sentence lowers the margin of the correct span, and removing it restores that margin.
        """
        top_span = self.candidates[0].span
        removed = [candidate.span.sentence for candidate in self.candidates if candidate.is_contradicted]
        remainder = self._get_window(top_span).remove_overlapping(removed or [top_span.sentence])
        rest = yield from read_subsets(reader, self.output, [remainder])
        spans = [top_span, *rest.spans[:1], *(candidate.span for candidate in self.candidates)]
        isolated = dict.fromkeys(self._get_window(span).select_overlapping(span.sentence) for span in spans)
        alone = yield from read_subsets(reader, self.output, [*isolated][:MAX_ISOLATED_SENTENCES])
        return self._merge_outputs({"rest": rest, "alone": alone})

    def _get_window(self, span: Span) -> SentenceSubset:
        return SentenceSubset.from_window(self.output, span.window)

    def _merge_outputs(self, new_outputs: Mapping[str, AblationOutput]) -> Self:
        """Add each subset's top span as a candidate, and add every pass's features to every candidate."""
        candidates, outputs = list(self.candidates), {**self.ablation_outputs, **new_outputs}
        for span in (span for output in new_outputs.values() for span in output.top_spans):
            is_new = all((known.span.start, known.span.end) != (span.start, span.end) for known in candidates)
            if is_new and span.margin > MIN_NEW_SPAN_MARGIN:
                margin, difference = get_margin_at(self.output.spans, span)
                candidate = self.extractor.build_candidate(span, candidates)
                candidates.append(candidate.with_features({"margin": margin, "differs": difference}))
        candidates = [_add_ablation_features(candidate, outputs) for candidate in candidates]
        return replace(self, candidates=candidates, ablation_outputs=outputs)


def _add_ablation_features(candidate: SpanCandidate, outputs: Mapping[str, AblationOutput]) -> SpanCandidate:
    """Add features that are zero where a pass agrees with the first one."""
    features = {}
    for name, output in outputs.items():
        features[f"{name}: unread"] = float(not output.covers_span(candidate.span))
        if output.covers_span(candidate.span):
            margin, features[f"{name}: differs"] = get_margin_at(output.spans, candidate.span)
            features[f"{name}: gain"] = margin - candidate.features["margin"]
            features[f"{name}: lag"] = max([MIN_MARGIN, *(span.margin for span in output.top_spans)]) - margin
    return candidate.with_features(features)
