"""The models of one verification stage: a ranker over candidate spans, and a confidence model for the top span."""

from statistics import fmean
from typing import Literal, NamedTuple, Self

from askspan.linear.model import LinearModel, log_odds, sigmoid
from askspan.text.squad_metrics import compute_f1
from askspan.verification.parameters.loader import load_parameters
from askspan.verification.span_features import SpanCandidate

type Stage = Literal["first_pass", "ablation_pass"]

_MAX_EXPECTED_F1_LOGIT = 5.0


class RankedSpan(NamedTuple):
    candidate: SpanCandidate
    expected_f1: float
    """Conditional on one of the candidates being correct."""


class StageResult(NamedTuple):
    ranked: list[RankedSpan]
    confidence_features: dict[str, float]
    logit: float
    """Log-odds that `ranked[0]` is correct."""

    @property
    def best(self) -> SpanCandidate:
        return self.ranked[0].candidate

    def get_escalation_features(self) -> dict[str, float]:
        """Return the features that predict how much the ablation pass would change the probability."""
        probability = sigmoid(self.logit)
        uncertainty = 4 * probability * (1 - probability)
        return self.confidence_features | {"probability": probability, "uncertainty": uncertainty}


class StageModels(NamedTuple):
    """The field names are part of the keys in verifier.json."""

    ranker: LinearModel
    confidence_model: LinearModel

    @classmethod
    def load(cls, variant: str, stage: Stage) -> Self:
        return cls(*(load_parameters("verifier")[f"{variant} {stage} {field}"] for field in cls._fields))

    def score_candidates(self, candidates: list[SpanCandidate], question: str) -> StageResult:
        """Rank `candidates`, whose first element is the reader's top span, and score the best one."""
        ranked = rank_candidates(candidates, self.ranker)
        features = compute_confidence_features(ranked, candidates[0], question)
        return StageResult(ranked, features, self.confidence_model.predict_logit(features))


def load_escalation_model(variant: str) -> LinearModel:
    """Return the model that predicts the absolute change in probability from the ablation pass."""
    return load_parameters("verifier")[f"{variant} escalation_model"]


def rank_candidates(candidates: list[SpanCandidate], ranker: LinearModel) -> list[RankedSpan]:
    """Sort by expected F1 under the ranker's softmax, so that overlapping answers pool their probability."""
    pairs = [*zip(candidates, ranker.predict_softmax([candidate.features for candidate in candidates]), strict=True)]
    ranked = [
        RankedSpan(
            span, sum(weight * (other is span or compute_f1(span.text, [other.text])) for other, weight in pairs)
        )
        for span in candidates
    ]
    return sorted(ranked, key=lambda ranked_span: -ranked_span.expected_f1)


def compute_confidence_features(ranked: list[RankedSpan], top_span: SpanCandidate, question: str) -> dict[str, float]:
    """Return the confidence model's features for `ranked[0]`. `top_span` is the reader's highest-margin span."""
    best, expected_f1 = ranked[0]
    gains = [value for name, value in best.features.items() if name.endswith(": gain")]
    margin = best.features["margin"] + fmean(gains or [0])
    competing = [candidate for candidate, _ in ranked if candidate.span.sentence != best.span.sentence]
    scores = [other.contradiction_probability * other.features.get("term coverage", 0) for other in competing]
    distractor_score = max(scores, default=0.0)
    return {
        **best.features,
        "expected f1 logit": min(log_odds(expected_f1), _MAX_EXPECTED_F1_LOGIT),
        "high margin": max(0.0, margin - 5),
        "low margin": min(0.0, margin + 5),
        "margin * lexical contradiction": margin * best.features.get("contradiction: lexical", 0),
        "top span overridden": float(top_span in competing),
        "competing span": float(bool(competing)),
        "distractor": distractor_score,
        "margin * distractor": margin * distractor_score,
        "search query": float(question.islower() and not question.endswith("?")),
    }
