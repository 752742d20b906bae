"""Rank the reader's spans, and estimate the probability that the best is correct.

The first pass needs no inference. The ablation pass runs only if it is predicted to change that probability enough.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from askspan.linear.model import log_odds, sigmoid
from askspan.reader.output import ReaderOutput, Span
from askspan.reader.reader import Reader
from askspan.runtime import hub
from askspan.runtime.inference import InferenceTask
from askspan.types import Alignment
from askspan.verification.scoring import Stage, StageModels, StageResult, load_escalation_model
from askspan.verification.sentence_ablation import compute_span_overlap
from askspan.verification.state import VerificationState

REJECTION_MARGIN = -17.0
"""Below this margin, the reader is certain that a span is not the answer."""
MARGIN_WEIGHT = 0.5
"""The logit per unit of margin, for a span outside the shortlist."""


@dataclass(frozen=True, slots=True)
class VerifiedSpan:
    span: Span
    logit: float
    """The logit that the span is correct, in a passage that may contain no answer."""
    alignment: Alignment | None
    unsupported: str | None
    """The unsupported phrase of the question with the lowest score, if there is one."""
    contradiction_probability: float = 0.0
    is_ablated: bool = False


class Verifier:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.is_calibrated = reader.name == hub.READER
        """The parameters are the default reader's. They rank another's spans, but give uncalibrated probabilities."""

    def verify(self, output: ReaderOutput, escalation_threshold: float) -> InferenceTask[list[VerifiedSpan]]:
        """Return the verified spans of `output`, best first."""
        if not output.spans:
            return []
        state = VerificationState.from_output(output)
        result = self._score_stage("first_pass", state)
        # The first pass alone may not give a high probability to a span that the reader rejects.
        overrides_reader = result.best.span.margin < REJECTION_MARGIN and result.logit > -1
        predicted_change = load_escalation_model(self.reader.variant).predict_proba(result.get_escalation_features())
        is_uncertain = overrides_reader or predicted_change >= escalation_threshold
        if is_ablated := is_uncertain and state.can_ablate:
            state = yield from state.run_ablation(self.reader)
            result = self._score_stage("ablation_pass", state)
        return list(_rank_all_spans(result, output.spans, is_ablated))

    def _score_stage(self, stage: Stage, state: VerificationState) -> StageResult:
        return StageModels.load(self.reader.variant, stage).score_candidates(state.candidates, state.output.question)


def _rank_all_spans(result: StageResult, spans: list[Span], is_ablated: bool) -> Iterator[VerifiedSpan]:
    """Yield the candidates, then the spans outside the shortlist. None overlaps an earlier one."""
    emitted: list[Span] = []
    top_f1, logit = result.ranked[0].expected_f1, result.logit
    for candidate, expected_f1 in result.ranked:
        if not any(compute_span_overlap(candidate.span, span) for span in emitted):
            if emitted:
                logit = min(logit, log_odds(sigmoid(result.logit) * expected_f1 / top_f1), -result.logit)
            emitted.append(candidate.span)
            links = [link for link in candidate.alignment.links if not link.supported]
            unsupported = min(links, key=lambda link: link.score).part if links else None
            yield VerifiedSpan(
                candidate.span, logit, candidate.alignment, unsupported, candidate.contradiction_probability, is_ablated
            )
    min_margin = min(span.margin for span in emitted)
    for span in spans:
        if not any(compute_span_overlap(span, previous) for previous in emitted):
            penalty = MARGIN_WEIGHT * max(0, min_margin - span.margin)
            yield VerifiedSpan(span, min(logit, -abs(result.logit)) - 1 - penalty, None, None)
