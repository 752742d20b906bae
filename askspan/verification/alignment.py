"""Align the phrases of a question with those of a sentence, by beam search (Chen and Durrett 2021)."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from askspan.linear.model import LinearModel
from askspan.text.terms import expand_mention
from askspan.types import Alignment, Link
from askspan.verification.contradiction import GENERIC_TERMS
from askspan.verification.link_features import LinkCandidate, LinkCandidates

BEAM_WIDTH = 4
MAX_EDGE_DISTANCE = 4
"""Locality constraint: adjacent question phrases must link to sentence phrases at most this many edges apart."""
DISTANCE_FEATURE = "distance"
"""Counts those edges, minus one."""
MAX_CONTRADICTION_PROBABILITY = 0.5
"""A link at or above this probability is unsupported, whatever its target."""


class BeamHypothesis(NamedTuple):
    score: float
    selected: dict[int, int]
    """Link candidate index by question phrase index."""
    distance: int


def score_links(links: LinkCandidates, scorer: LinearModel) -> list[list[float]]:
    return [[scorer.predict_logit(link.features) for link in candidates] for candidates in links.candidates]


def search_alignment(links: LinkCandidates, scores: Sequence[list[float]], distance_weight: float) -> BeamHypothesis:
    """Return the best alignment under the locality constraint, expanding outward from the wh-phrase."""
    question, compute_distance = links.question, links.context.sentence.compute_distance
    root = next((index for index, phrase in enumerate(question.phrases) if phrase.type == "answer"), 0)
    beam = [BeamHypothesis(0.0, {}, 0)]
    for phrase_index in sorted(range(len(question.phrases)), key=lambda index: question.compute_distance(root, index)):
        neighbours = [index for index in beam[0].selected if question.compute_distance(phrase_index, index) == 1]
        expanded = []
        for hypothesis in beam:
            linked = [links.candidates[index][hypothesis.selected[index]].node for index in neighbours]
            nodes = [node for node in linked if node is not None]
            for link_index, link in enumerate(links.candidates[phrase_index]):
                edges = min([compute_distance(link.node, n) for n in nodes]) if nodes and link.node is not None else 0
                if edges <= MAX_EDGE_DISTANCE:
                    distance = max(0, edges - 1)
                    score = hypothesis.score + scores[phrase_index][link_index] + distance_weight * distance
                    expanded.append((score, hypothesis, link_index, distance))
        beam = [
            BeamHypothesis(score, {**base.selected, phrase_index: link_index}, base.distance + distance)
            for score, base, link_index, distance in sorted(expanded, key=itemgetter(0), reverse=True)[:BEAM_WIDTH]
        ]
    return beam[0]


def align_phrases(candidates: LinkCandidates, scorer: LinearModel) -> tuple[Alignment, dict[str, float]]:
    """Return the best alignment and its summary features."""
    scores = score_links(candidates, scorer)
    best = search_alignment(candidates, scores, scorer.weights[DISTANCE_FEATURE])
    links = tuple(
        _build_link(candidates, index, candidates.candidates[index][link_index], scores[index][link_index])
        for index, link_index in sorted(best.selected.items())
    )
    # Worst link gap: the highest link score of any alignment minus the lowest link score of this one.
    gap = max(map(max, scores)) - min(link.score for link in links) if links else 0.0
    features = {
        "alignment score": best.score,
        "mean link score": best.score / max(1, len(links)),
        "worst link gap": gap,
        "unsupported phrases": float(sum(not link.supported for link in links)),
    }
    return Alignment(links=links, gap=gap), features


def _build_link(candidates: LinkCandidates, phrase_index: int, link: LinkCandidate, score: float) -> Link:
    phrase, text = candidates.question.phrases[phrase_index], candidates.context.text
    start, end = link.span or (None, None)
    if link.span and f"{phrase.type}: mentioned" in link.features:
        start, end = expand_mention(text, *link.span, {term.key for term in phrase.terms})
    is_unlinked = f"{phrase.type}: unlinked" in link.features
    is_missing = is_unlinked and any(term.key not in GENERIC_TERMS for term in phrase.terms)
    return Link(
        part=candidates.question.text[phrase.start : phrase.end],
        role=phrase.type,
        support=text[start:end] if link.span else None,
        start=start,
        end=end,
        score=score,
        supported=not is_missing and link.features["contradiction"] < MAX_CONTRADICTION_PROBABILITY,
    )
