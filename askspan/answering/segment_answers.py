"""Answer how-to and list questions with a whole segment, which the cross-encoder selects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from askspan.answering.segments import Segment, split_segments
from askspan.linear.model import Features, LinearModel
from askspan.retriever.overlap_features import compute_overlap_features
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.retriever.reranker import Reranker
from askspan.runtime.inference import InferenceTask
from askspan.text.chunking import iter_lists
from askspan.text.question_words import QUESTION_WORDS, build_word_pattern
from askspan.text.terms import find_term_keys
from askspan.types import Candidate, ListItem

type SegmentKind = Literal["list", "passage"]

PARAMETERS_PATH = Path(__file__).with_name("segment_scorer.json")
MAX_PASSAGES = 4
MAX_SEGMENTS_RERANKED = 6

_OTHER_QUESTION_WORD = build_word_pattern(word for word in QUESTION_WORDS if word != "how")
_HOW_TO_QUESTION = re.compile(
    r"\bhow (?:(?:do|can|should|would|could) (?:i|we)|do you) (?!say|spell|pronounce|know)"
    rf"|^(?:how to|(?!.*{_OTHER_QUESTION_WORD}).*\bhow to) (?!say|spell|pronounce)"
    r"|\bwhat (?:should|do|can|must) (?:i|we) do\b"
    r"|\b(?:the|what) (?:steps|procedure) (?:to|for|do i)\b|^steps (?:to|for)\b",
    re.IGNORECASE,
)
_SINGLE_ANSWER_QUESTION = re.compile(
    r"\b(?:when|where|why|how|whose|first|last)\b|\b(?:what|which|who)(?:'s| is| was)\b"
    r"|\b(?:what|which) \w+[^s\W] (?:is|was|has|does)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class SegmentAnswer:
    segment: Segment
    probability: float

    @property
    def bounds(self) -> tuple[int, int]:
        return self.segment.items[0][0] if self.segment.items else self.segment.start, self.segment.end

    @property
    def text(self) -> str:
        return self.segment.passage.text[slice(*self.bounds)]

    def to_candidate(self, confidence: float) -> Candidate:
        passage = self.segment.passage
        items = tuple(ListItem(*passage.get_original_span(*item)) for item in self.segment.items)
        return passage.build_candidate(self.bounds, (self.segment.start, self.segment.end), confidence, items=items)


def is_how_to_question(question: str) -> bool:
    return bool(_HOW_TO_QUESTION.search(question))


def is_single_answer_question(question: str) -> bool:
    return bool(_SINGLE_ANSWER_QUESTION.search(question))


def select_segments(question: str, passages: Sequence[PreparedPassage], kind: SegmentKind) -> list[Segment]:
    """Return the segments worth reranking, from `passages` in rank order."""
    passages = passages[:MAX_PASSAGES]
    if kind == "list" and (is_single_answer_question(question) or not any(any(iter_lists(p.text)) for p in passages)):
        return []
    ranked = [(rank, s) for rank, passage in enumerate(passages) for s in split_segments(passage)]
    if kind == "list":
        ranked = [(rank, segment) for rank, segment in ranked if _asks_for_all_items(question, segment)]
    overlaps = compute_overlap_features(question, [PreparedPassage(segment.to_passage()) for _, segment in ranked])
    order = sorted(range(len(ranked)), key=lambda index: 0.1 * ranked[index][0] - overlaps[index]["rare words"])
    return [ranked[index][1] for index in order[:MAX_SEGMENTS_RERANKED]]


def extract_segment_features(
    reranker: Reranker, question: str, segments: Sequence[Segment]
) -> InferenceTask[list[Features]]:
    passages = [segment.to_passage() for segment in segments]
    relevances = yield from reranker.score(question, passages)
    overlaps = compute_overlap_features(question, list(map(PreparedPassage, passages)))
    return [
        {"relevance": relevance / 4, **{name: overlap[name] for name in ("words", "words in title", "word pairs")}}
        for relevance, overlap in zip(relevances, overlaps, strict=True)
    ]


def rank_segments(reranker: Reranker, question: str, segments: Sequence[Segment]) -> InferenceTask[list[SegmentAnswer]]:
    """Return the segments with the probability that each answers `question`, best first."""
    rows = yield from extract_segment_features(reranker, question, segments)
    answers = map(SegmentAnswer, segments, map(_load_model().predict_proba, rows), strict=True)
    return sorted(answers, key=lambda answer: -answer.probability)


def _asks_for_all_items(question: str, segment: Segment) -> bool:
    """Return whether `segment` is a list, and `question` has no term that only its items match."""
    if not segment.items:
        return False
    title, text = segment.passage.title, segment.passage.text
    terms = find_term_keys(question) - find_term_keys(f"{title} {text[segment.start : segment.items[0][0]]}")
    return all(terms.isdisjoint(find_term_keys(text[start:end])) for start, end in segment.items)


@cache
def _load_model() -> LinearModel:
    return LinearModel.load(PARAMETERS_PATH)
