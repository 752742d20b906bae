"""Score retrieved passages and their spans with one softmax that includes a "no answer" class.

Its features start from retrieval, and each reranking or read adds more. `fitting/passage_scorer/` fits it.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from askspan.answering.passage_reading import PassageSpan
from askspan.linear.model import Features, LinearModel, log_odds, sigmoid, softmax
from askspan.retriever.hybrid import FusedHit
from askspan.retriever.overlap_features import compute_overlap_features
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.text.squad_metrics import normalize_answer
from askspan.types import Hit, RetrieverName
from askspan.verification.verifier import REJECTION_MARGIN

PARAMETERS_PATH = Path(__file__).with_name("passage_scorer.json")
REJECTION_CONTRADICTION_PROBABILITY = 0.9
UNSUPPORTED_REJECTION_MARGIN = -1.0
"""Below this margin, an adapted reader's span is rejected if part of the question is also unsupported."""

type RankedSpan = tuple[PassageSpan, float]


@dataclass(frozen=True, slots=True)
class PassageScorer:
    ranker: LinearModel
    """Gives the logit of a passage, or of one of its spans, against "no answer"."""
    confidence_model: LinearModel

    def score_spans(self, states: Sequence[PassageState]) -> Iterator[RankedSpan]:
        """Yield every span of `states`, best first, with the probability that it is correct."""
        for span, features in rank_spans(states, self.ranker):
            yield span, _cap_rejected_span(span, self.confidence_model.predict_proba(features))


def _cap_rejected_span(span: PassageSpan, probability: float) -> float:
    """Cap `probability` at the verifier's if `span` is rejected, since hard negatives also score high in retrieval."""
    verified = span.verified
    is_contradicted = verified.contradiction_probability >= REJECTION_CONTRADICTION_PROBABILITY
    is_rejected = is_contradicted or verified.span.margin < (
        UNSUPPORTED_REJECTION_MARGIN if span.tags and verified.unsupported else REJECTION_MARGIN
    )
    return min(probability, sigmoid(verified.logit)) if is_rejected else probability


@dataclass(frozen=True, slots=True)
class PassageState:
    """A retrieved passage, with its reranker score and its spans once they are computed."""

    hit: Hit
    passage: PreparedPassage
    features: Features
    relevance: float | None = None
    spans: Sequence[PassageSpan] | None = None

    def with_relevance(self, relevance: float) -> Self:
        scores = {"reranked": 1.0, "relevance": relevance / 4, "relevance above 4": max(relevance - 4, 0) / 4}
        interactions = {f"reranked: {name}": value for name, value in self.features.items()}
        return replace(self, features={**self.features, **interactions, **scores}, relevance=relevance)

    def with_spans(self, spans: Sequence[PassageSpan]) -> Self:
        return replace(self, spans=spans)

    def get_features(self, rank: int = 0) -> Features:
        """Return the features of the span at `rank`, or of the passage if it is unread."""
        if not self.spans:
            return self.features
        verified = self.spans[rank].verified
        margin = verified.span.margin / 4
        return {
            **self.features,
            **{f"read: {name}": value for name, value in self.features.items() if ":" not in name},
            "read": 1.0,
            "verified": verified.logit,
            "verified below 0": min(verified.logit, 0),
            "unsupported": float(verified.unsupported is not None),
            "contradiction": verified.contradiction_probability,
            "ablated": float(verified.is_ablated),
            "verified, ablated": verified.logit * verified.is_ablated,
            "margin": margin,
            "margin below 0": min(margin, 0),
            "not top span": float(rank > 0),
            **self.spans[rank].get_tag_features(),
        }

    def compute_logit(self, ranker: LinearModel) -> float:
        return -math.inf if self.spans == [] else ranker.predict_logit(self.get_features())


@cache
def load_passage_scorer(variant: str, retriever: RetrieverName) -> PassageScorer:
    weights = json.loads(PARAMETERS_PATH.read_bytes())[f"{variant}, {retriever}"]
    return PassageScorer(LinearModel(weights["ranker"]), LinearModel(weights["confidence"]))


def select_passage_scorer(variant: str, hits: Sequence[FusedHit]) -> PassageScorer:
    """Return the scorer for a reader's `variant` and the retrieval scores that `hits` have. All modes share it."""
    return load_passage_scorer(variant, "hybrid" if any(hit.cosine is not None for hit in hits) else "lexical")


def create_passage_states(question: str, hits: Sequence[FusedHit], language: str = "en") -> list[PassageState]:
    states, passages = [], [PreparedPassage(hit.hit, language) for hit in hits]
    for hit, passage, overlap in zip(hits, passages, compute_overlap_features(question, passages), strict=True):
        if hit.cosine is None:
            scores = {"lexical": hit.fused}
        else:
            scores = {"lexical": hit.lexical, "dense": hit.dense, "cosine": (hit.cosine - 0.85) * 20}
        states.append(PassageState(hit.hit, passage, {**scores, **overlap}))
    return states


def compute_probabilities(logits: Sequence[float]) -> list[float]:
    """Return a softmax that includes "no answer" at logit 0, without that class."""
    return softmax([0.0, *logits])[1:]


def rank_spans(states: Sequence[PassageState], ranker: LinearModel) -> list[tuple[PassageSpan, Features]]:
    """Return every span, best first, with the features for its confidence.

    Agreement between passages raises the confidence but not the rank, since an attacker can add several passages.
    """
    rows = [(span, state.get_features(rank)) for state in states for rank, span in enumerate(state.spans or ())]
    unread_logits = [state.compute_logit(ranker) for state in states if state.spans is None]
    probabilities = compute_probabilities([ranker.predict_logit(features) for _, features in rows] + unread_logits)
    answers = [normalize_answer(span.text) for span, _ in rows]
    totals = dict.fromkeys(answers, 0.0)
    for answer, probability in zip(answers, probabilities, strict=False):
        totals[answer] += probability
    order = sorted(range(len(rows)), key=probabilities.__getitem__, reverse=True)
    return [(rows[index][0], {**rows[index][1], "answer logit": log_odds(totals[answers[index]])}) for index in order]
