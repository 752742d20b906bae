"""Exact match and token F1, as SQuAD defines them."""

import re
import string
from collections import Counter
from collections.abc import Sequence

CORRECT_F1_THRESHOLD = 0.5
"""Minimum F1 of a correct answer. `confidence` is the probability of reaching it."""

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def normalize_answer(answer: str) -> str:
    """Lowercase `answer` and remove punctuation, articles and extra whitespace."""
    return " ".join(_ARTICLES.sub(" ", answer.lower().translate(_PUNCTUATION)).split())


def compute_exact_match(answer: str | None, golds: Sequence[str]) -> float:
    """Return 1.0 if `answer` matches a gold answer. None is an abstention, which matches only empty `golds`."""
    return float(normalize_answer(answer or "") in _normalize_golds(golds))


def compute_f1(answer: str | None, golds: Sequence[str]) -> float:
    """Return the maximum token F1 of `answer` over `golds`."""
    tokens = normalize_answer(answer or "").split()
    return max(_compute_token_f1(tokens, gold.split()) for gold in _normalize_golds(golds))


def _compute_token_f1(tokens: list[str], gold: list[str]) -> float:
    if set(tokens).isdisjoint(gold):
        return float(tokens == gold)
    return 2 * (Counter(tokens) & Counter(gold)).total() / (len(tokens) + len(gold))


def _normalize_golds(golds: Sequence[str]) -> list[str]:
    return [gold for gold in map(normalize_answer, golds) if gold] or [""]
