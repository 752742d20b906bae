"""Answer a request for an explanation with the sentences that the reader tags as evidence."""

import re
from collections.abc import Sequence

import numpy as np

from askspan.answering.passage_reading import PassageSpan
from askspan.answering.segment_answers import SegmentAnswer
from askspan.answering.segments import Segment
from askspan.linear.model import sigmoid

MAX_EVIDENCE_SENTENCES = 3

_EXPLANATION_QUESTION = re.compile(
    r"\bwhy\b|\bhow (?:do|does|did|is|are|was|were|can|could|would|has|have|come)\b|\bhow\b.*\bworks?\b"
    r"|\bwhat happens\b|\bdifferences? between\b|^(?:explain|describe)\b",
    re.IGNORECASE,
)


def is_explanation_question(question: str) -> bool:
    return bool(_EXPLANATION_QUESTION.search(question))


def rank_evidence(spans: Sequence[PassageSpan]) -> list[SegmentAnswer]:
    """Return, best first, each passage's most probable evidence sentence with the probable ones next to it."""
    answers = []
    for passage, all_tags in {span.passage: span.tags for span in spans if span.tags}.items():
        logits: dict[int, float] = {}
        for tags in all_tags:
            indices, starts, sizes = np.unique(tags.sentence_indices, return_index=True, return_counts=True)
            logits |= zip(
                indices.tolist(), (np.add.reduceat(tags.evidence_logits, starts) / sizes).tolist(), strict=True
            )
        logits = {index: logit for index, logit in logits.items() if passage.sentences[index][0] >= passage.heading_end}
        if logits:
            first = last = best = max(logits, key=logits.__getitem__)
            for _ in range(MAX_EVIDENCE_SENTENCES - 1):
                if logits.get(last + 1, -1) > 0:
                    last += 1
                elif logits.get(first - 1, -1) > 0:
                    first -= 1
            segment = Segment(passage, passage.sentences[first][0], passage.sentences[last][1])
            answers.append(SegmentAnswer(segment, sigmoid(logits[best])))
    return sorted(answers, key=lambda answer: -answer.probability)
