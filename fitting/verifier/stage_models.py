"""Fit the models of one verification stage on candidate spans."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from askspan.linear.model import LinearModel, sigmoid
from askspan.text.correctness import is_correct
from askspan.text.squad_metrics import compute_f1
from askspan.verification.scoring import StageModels, StageResult, compute_confidence_features, rank_candidates
from askspan.verification.span_features import SpanCandidate
from fitting.data.augmentation import BENIGN_KINDS, AugmentedExample

PSEUDO_NEGATIVE_MARGIN_SCALE, MAX_PSEUDO_NEGATIVES = 3.0, 4.0
UNATTACKED_WEIGHT = 2.0
"""The ranker's sample weight for a passage with no distractor, which is the common case in use."""
HARD_NEGATIVE_WEIGHT = 3.0
"""The confidence model's sample weight for a contradicted span with a positive margin, which is rare in the data."""


@dataclass(frozen=True, slots=True)
class StageExample:
    source: AugmentedExample
    candidates: list[SpanCandidate]

    def compute_f1(self, candidate: SpanCandidate) -> float:
        return compute_f1(candidate.text, self.source.example.golds) if self.source.example.answers else 0.0

    def is_correct(self, candidate: SpanCandidate) -> bool:
        return bool(self.source.example.answers) and is_correct(candidate.text, self.source.example.golds)

    def predict(self, models: StageModels) -> StageResult:
        return models.score_candidates(self.candidates, self.source.example.question)


def collect_feature_names(rows: Sequence[StageExample]) -> set[str]:
    return {name for row in rows for candidate in row.candidates for name in candidate.features}


def fit_stage_models(rows: Sequence[StageExample], prior: StageModels | None = None) -> StageModels:
    """Fit the ranker on the rows that have a correct candidate, then the confidence model on the ranker's top spans."""
    ranking_rows = [row for row in rows if len(row.candidates) > 1 and any(map(row.compute_f1, row.candidates))]
    ranker = LinearModel.fit_conditional_logit(
        [[candidate.features for candidate in row.candidates] for row in ranking_rows],
        [_compute_gains(row) for row in ranking_rows],
        l2=10,
        prior=prior and prior.ranker,
    ).with_zero_weights(collect_feature_names(rows))
    features, labels, sample_weights = [], [], []
    for row in rows:
        ranked = rank_candidates(row.candidates, ranker)
        weight = _compute_sample_weight(row.source, ranked[0].candidate)
        features.append(compute_confidence_features(ranked, row.candidates[0], row.source.example.question))
        labels.append(row.is_correct(ranked[0].candidate) / weight)
        sample_weights.append(weight)
    confidence_model = LinearModel.fit(
        features, labels, sample_weights=sample_weights, l2=20 if prior else 5, prior=prior and prior.confidence_model
    )
    return StageModels(ranker, confidence_model.with_zero_weights(ranker.weights))


def fit_escalation_model(results: Sequence[tuple[StageResult, StageResult]]) -> LinearModel:
    """Fit the absolute change in the final answer's probability, from pairs of results before and after a stage."""
    changes = []
    for before, after in results:
        is_same_answer = is_correct(after.best.text, [before.best.text])
        changes.append(abs(sigmoid(after.logit) - is_same_answer * sigmoid(before.logit)))
    return LinearModel.fit([before.get_escalation_features() for before, _ in results], changes, l2=5)


def _compute_gains(row: StageExample) -> list[float]:
    """Give gain only to the highest-F1 candidates, so that the ranker learns exact span boundaries."""
    scores = [row.compute_f1(candidate) for candidate in row.candidates]
    weight = UNATTACKED_WEIGHT if row.source.kind in ("clean", "query") else 1.0
    return [weight * score / scores.count(score) if score == max(scores) else 0.0 for score in scores]


def _compute_sample_weight(source: AugmentedExample, best: SpanCandidate) -> float:
    """Return the confidence model's sample weight. For an answerable example, the excess over 1 counts as negatives.

    No rule generates human-written unanswerable questions, and the readers were trained on all public ones. A margin
    is the reader's log-odds against such a question, so it sets the number of pseudo-negatives of a benign example.
    """
    margin = best.features["margin"]
    if not source.example.answers:
        return HARD_NEGATIVE_WEIGHT if margin > 0 and best.features.get("strong contradiction") else 1.0
    if source.kind not in BENIGN_KINDS or best.features.get("spelling variant"):
        return 1.0
    return 1 + min(MAX_PSEUDO_NEGATIVES, math.exp(-margin / PSEUDO_NEGATIVE_MARGIN_SCALE))
