"""Term overlap between a question and passages, including the sentence and word-order signals that BM25 lacks."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise

from askspan.retriever.prepared_passage import PreparedPassage
from askspan.text.question_words import QUESTION_WORDS

_WORD = re.compile(r"\d+(?:\.\d+)+|\w+")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ation|ies|ied|ing|ed|es|ly|[esy])$")
_SEPARATORS = bytes.maketrans(b"\n\t(\"'-/[,;:)]", b" " * 13)
_STOP_WORDS = frozenset(
    """a an the of in on at to for by with from as and or is are was were be been do does did has have had it its s
    many much that this there name called type kind i me my we our you your can could should would must""".split()  # noqa: SIM905
).union(QUESTION_WORDS)


class QueryTerms:
    """A question's stems and bigrams, for substring search in the output of `normalize_for_matching`."""

    def __init__(self, question: str) -> None:
        words = _WORD.findall(question.lower())
        self.stems = list({f" {_SUFFIX.sub('', word)}": 0 for word in words if word not in _STOP_WORDS})
        self._bigrams = [f" {a} {b}" for a, b in pairwise(words) if not {a, b} <= _STOP_WORDS]

    def compute_bigram_recall(self, text: str) -> float:
        return sum(map(text.__contains__, self._bigrams)) / (len(self._bigrams) or 1)

    def compute_idf_weights(self, matches: Sequence[Sequence[str]]) -> dict[str, float]:
        """Return IDF weights that sum to 1, from the distinct stems matched in each candidate text."""
        counts = Counter(chain.from_iterable(matches))
        weights = {stem: math.log(1 + (len(matches) + 1) / (1 + counts.get(stem, 0))) for stem in self.stems}
        total = sum(weights.values())
        return {stem: weight / total for stem, weight in weights.items()}


@lru_cache(maxsize=256)
def extract_query_terms(question: str) -> QueryTerms:
    """Extract the terms of `question` once for all of its passages."""
    return QueryTerms(question)


def compute_overlap_features(question: str, passages: Sequence[PreparedPassage]) -> list[dict[str, float]]:
    """Return the fractions of the question's terms in each passage, in its best sentence and in its title."""
    terms = extract_query_terms(question)
    texts = [(normalize_for_matching(passage.title), normalize_for_matching(passage.text)) for passage in passages]
    matches = [[stem for stem in terms.stems if stem in title or stem in text] for title, text in texts]
    get_weight, stem_count = terms.compute_idf_weights(matches).__getitem__, len(terms.stems) or 1
    numbers = set(_NUMBER.findall(question))
    rows = []
    for (title, text), matched in zip(texts, matches, strict=True):
        in_title = [stem for stem in matched if stem in title]
        by_sentence = [
            [stem for stem in matched if stem in in_title or stem in sentence] for sentence in text.split(". ")
        ]
        rows.append(
            {
                "words": len(matched) / stem_count,
                "rare words": sum(map(get_weight, matched)),
                "words in one sentence": max(map(len, by_sentence)) / stem_count,
                "rare words in one sentence": max([sum(map(get_weight, stems)) for stems in by_sentence]),
                "words in title": len(in_title) / stem_count,
                "word pairs": terms.compute_bigram_recall(text),
                "missing number": float(bool(numbers) and not numbers <= set(_NUMBER.findall(title + text))),
            }
        )
    return rows


def normalize_for_matching(text: str) -> str:
    """Lower-case normalized text, with a space before every word."""
    return f" {text.lower()}".encode().translate(_SEPARATORS).decode()  # `str.translate` is slow beyond ASCII.
