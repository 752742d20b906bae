"""Shortlist the reader's spans and extract the features that verification ranks them by."""

import math
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import itemgetter
from typing import Self

from askspan.linear.model import Features, sigmoid
from askspan.reader.output import ReaderOutput, Span
from askspan.text.shallow_parser import parse_question
from askspan.types import Alignment
from askspan.verification.alignment import align_phrases
from askspan.verification.contradiction import compare_terms
from askspan.verification.link_features import LinkCandidates, build_link_candidates, compute_max_cosine
from askspan.verification.parameters.loader import load_parameters
from askspan.verification.sentence_ablation import MIN_MARGIN, compute_span_overlap
from askspan.verification.sentence_context import PassageParser, clip_to_max_distance
from askspan.verification.span_similarity import SpanSimilarity

CONTRADICTION_THRESHOLD = 0.3
"""A sentence at or above this contradiction probability is treated as a possible distractor."""
MAX_SHORTLIST_SIZE = 4
MAX_MARGIN_GAP = 8.0
"""Largest gap between a shortlisted span's margin and that of the best uncontradicted span."""
CONFIDENT_MARGIN = 5.0
"""Below this top margin, a distractor may have affected the reader even if no top span lies in it."""
_MIN_SIMILARITY_LOGIT = -2.5
"""Hidden states are compared only for a lexical mismatch above this logit."""


@dataclass(frozen=True, slots=True)
class SpanCandidate:
    span: Span
    text: str
    alignment: Alignment
    contradiction_probability: float
    """Probability that the span's sentence contradicts the question."""
    features: Features

    @property
    def is_contradicted(self) -> bool:
        return self.contradiction_probability >= CONTRADICTION_THRESHOLD

    def with_features(self, features: Features) -> Self:
        return replace(self, features={**self.features, **features})


class SpanFeatureExtractor:
    """Compares the spans of one reader output with its question."""

    def __init__(self, output: ReaderOutput) -> None:
        self._output = output
        self._question = parse_question(output.question)
        self._parser = PassageParser(output.text, output.sentences, output.title)
        self._similarities = list(map(SpanSimilarity, output.windows))

    def build_shortlist(self) -> list[SpanCandidate]:
        """Return the top spans. A contradicted span sets no margin cutoff, as a distractor lowers all other margins."""
        shortlist: list[SpanCandidate] = []
        for span in self._output.spans:
            best_margin = next((other.span.margin for other in shortlist if not other.is_contradicted), span.margin)
            if len(shortlist) == MAX_SHORTLIST_SIZE or span.margin < best_margin - MAX_MARGIN_GAP:
                break
            if not any(other.is_contradicted and other.span.sentence == span.sentence for other in shortlist):
                shortlist.append(self.build_candidate(span, shortlist))
        if shortlist[0].span.margin < CONFIDENT_MARGIN:
            span = self._find_max_overlap_span()
            if all(other.span.sentence != span.sentence for other in shortlist):
                shortlist.append(self.build_candidate(span, shortlist))
        return shortlist

    def _find_max_overlap_span(self) -> Span:
        """Return the best span of the sentence with the most question terms, which is the likeliest distractor."""
        question_keys = {term.key for term in self._question.terms}

        def count_matches(span: Span) -> int:
            sentence = clip_to_max_distance((span.start, span.end), span.sentence)
            return len(question_keys & self._parser.get_term_offsets(sentence).keys())

        return max(self._output.spans, key=count_matches)

    def build_candidate(self, span: Span, previous: list[SpanCandidate]) -> SpanCandidate:
        """Align `span` and extract its features. `previous` lists the candidates that precede it."""
        links, probability, features = self.compare_with_question(span)
        alignment, alignment_features = align_phrases(links, load_parameters("alignment")["links"])
        text = self._output.text[span.start : span.end]
        ahead = [*takewhile(lambda other: other.span.sentence != span.sentence, previous)]
        is_first = len(ahead) == len(previous) or compute_span_overlap(previous[len(ahead)].span, span) > 0
        features |= alignment_features | {
            "margin": max(span.margin, MIN_MARGIN),
            "answer length": math.log(len(text.split())),
            "first in sentence": is_first,
            "first uncontradicted": all(other.is_contradicted for other in ahead),
            "across sentences": span.sentence not in self._output.sentences,
            "top span": not previous,
            "top sentence": not ahead,
            "top sentence, no contradiction": not ahead and probability < CONTRADICTION_THRESHOLD / 2,
        }
        return SpanCandidate(span, text, alignment, probability, features)

    def compare_with_question(self, span: Span) -> tuple[LinkCandidates, float, dict[str, float]]:
        """Return the link candidates, the contradiction probability and the contradiction features of `span`."""
        context = self._parser.get_context((span.start, span.end), span.sentence)
        mismatches, overlap, unmatched_terms = compare_terms(self._question, context)
        models = load_parameters("contradiction")
        scored = sorted(((models[m.kind].predict_logit(m.features), m) for m in mismatches), key=itemgetter(0))
        probabilities = {mismatch.term: sigmoid(logit) for logit, mismatch in scored}
        by_category = {f"contradiction: {mismatch.category}": sigmoid(logit) for logit, mismatch in scored}
        # A lexical mismatch may be a paraphrase, so it is kept out of the summary features.
        logits = [logit for logit, mismatch in scored if mismatch.category != "lexical"]
        max_probability = sigmoid(logits[-1]) if logits else 0.0
        brevity = math.exp(-overlap["excess unmatched terms"])  # A distractor adds few terms to the question's.
        features = {
            **overlap,
            **by_category,
            "contradiction": max_probability,
            "contradiction logit": max([-6.0, *logits]),
            "strong contradiction": max([0.0, *(logit - 1 for logit in logits)]),
            "expected contradictions": sum(map(sigmoid, logits)),
            "spelling variant": float(any(mismatch.features.get("spelling variant") for mismatch in mismatches)),
            "brevity * bigram overlap": brevity * overlap["bigram overlap"],
            "brevity * contradiction": brevity * max_probability,
            "brevity * lexical contradiction": brevity * by_category.get("contradiction: lexical", 0.0),
        }
        similarity = self._similarities[span.window]
        if terms := [m.term for logit, m in scored if m.category == "lexical" and logit > _MIN_SIMILARITY_LOGIT]:
            cosine = compute_max_cosine(terms[-1], unmatched_terms, context, similarity)
            features["similarity * lexical contradiction"] = cosine * features["contradiction: lexical"]
        links = build_link_candidates(self._question, context, probabilities, similarity)
        return links, max(probabilities.values(), default=0.0), features
