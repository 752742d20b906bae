"""Select the sentences of a passage that may contain the answer, from lexical features alone."""

import math
import re
from bisect import bisect_left
from dataclasses import replace
from functools import cache
from itertools import accumulate
from pathlib import Path

from askspan.linear.model import LinearModel
from askspan.retriever.overlap_features import extract_query_terms, normalize_for_matching
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.text.question_words import NAME_QUESTION_WORDS, build_word_pattern
from askspan.text.sentences import INITIAL_PRONOUN
from askspan.types import Passage

PARAMETERS_PATH = Path(__file__).with_name("sentence_selector.json")
SNIPPET_CHARACTERS = 300

_QUESTION_PATTERNS = {
    "date": re.compile(r"\bwhen\b|\b(?:what|which) (?:year|date|day|month|century|decade)", re.IGNORECASE),
    "number": re.compile(
        r"\bhow (?:many|much|long|old|far|large|big|tall|high)|\bwhat percent|\bnumber of", re.IGNORECASE
    ),
    "name": re.compile(build_word_pattern(NAME_QUESTION_WORDS), re.IGNORECASE),
}
_ANSWER_PATTERNS = {
    "date": re.compile(r"\b[12]\d{3}|centur|\b(?:BC|AD)\b"),
    "number": re.compile(r"\b\d{1,3}\b|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|half)\b"),
    "name": re.compile(r"[a-z,] [A-Z][a-z]+"),
}


def select_sentences(question: str, passage: PreparedPassage, min_ratio: float) -> list[int]:
    """Return the indices of the sentences whose probability is at least `min_ratio` of the highest.

    The top two are always kept, since the first may be a distractor that repeats the question's words.
    """
    if len(passage.sentences) <= 2:
        return list(range(len(passage.sentences)))
    probabilities = _load_model().predict_softmax(extract_sentence_features(question, passage))
    *_, second, first = sorted(probabilities)
    return [index for index, probability in enumerate(probabilities) if probability >= min(second, min_ratio * first)]


def build_snippet(question: str, passage: PreparedPassage) -> Passage:
    """Cut a passage to its most probable sentences, in order. The reranker is as accurate on that as on the whole."""
    if len(passage.text) <= SNIPPET_CHARACTERS or not passage.sentences:
        return passage.original
    texts = [passage.text[start:end] for start, end in passage.sentences]
    probabilities = _load_model().predict_softmax(extract_sentence_features(question, passage))
    order = sorted(range(len(texts)), key=probabilities.__getitem__, reverse=True)
    count = 1 + bisect_left(list(accumulate(len(texts[index]) for index in order)), SNIPPET_CHARACTERS)
    return replace(passage.original, text=" ".join(texts[index] for index in sorted(order[:count])))


def extract_sentence_features(question: str, passage: PreparedPassage) -> list[dict[str, float]]:
    """Return the lexical features of each sentence of `passage`."""
    terms, title = extract_query_terms(question), normalize_for_matching(passage.title)
    texts = [passage.text[start:end] for start, end in passage.sentences]
    normalized_texts = list(map(normalize_for_matching, texts))
    matched_stems = [[stem for stem in terms.stems if stem in text] for text in normalized_texts]
    weights = terms.compute_idf_weights(matched_stems)
    # The title applies to every sentence, so its terms do not discriminate between them.
    coverage = [sum([weights[stem] for stem in stems if stem not in title]) for stems in matched_stems]
    max_coverage, title_coverage = max(coverage), sum([weight for stem, weight in weights.items() if stem in title])
    answer_type = next((kind for kind, pattern in _QUESTION_PATTERNS.items() if pattern.search(question)), None)
    rows = []
    for index, text in enumerate(texts):
        previous_coverage = coverage[index - 1] if index else 0.0
        features = {
            "coverage": coverage[index],
            "relative coverage": coverage[index] / (max_coverage + 0.1),
            "words": math.log(1 + len(matched_stems[index])),
            "word pairs": math.sqrt(terms.compute_bigram_recall(normalized_texts[index])),
            "previous coverage": previous_coverage,
            "previous coverage, pronoun": previous_coverage if INITIAL_PRONOUN.match(text) else 0.0,
            "next coverage": coverage[index + 1] if index + 1 < len(texts) else 0.0,
            "length": math.log(len(text)),
            "first": float(not index),
            "first, title coverage": 0.0 if index else title_coverage,
        }
        if answer_type:
            features[f"contains a {answer_type}"] = float(bool(_ANSWER_PATTERNS[answer_type].search(text)))
        rows.append(features)
    return rows


@cache
def _load_model() -> LinearModel:
    return LinearModel.load(PARAMETERS_PATH)
