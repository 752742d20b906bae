"""Convert a yes/no question to the statement that it asks about, as the hypothesis of an entailment prompt."""

import re
from typing import NamedTuple

from askspan.text.tagger import tag_text

_INVERSION = re.compile(
    r"(?P<auxiliary>is|are|was|were|am|do|does|did|has|have|had|can|could|may|might|must|shall|should|will|would)"
    r"\s+(?P<rest>\S+\s.+)",
    re.IGNORECASE,
)
_PRONOUNS = frozenset(["i", "you", "he", "she", "it", "we", "they", "there"])
_COPULAS = frozenset(["is", "are", "was", "were", "am"])


class Hypothesis(NamedTuple):
    text: str
    subject_end: int
    """The offset in `text` after the subject, or 0 if the question is not inverted."""


def build_hypothesis(question: str) -> Hypothesis:
    """Undo the subject-auxiliary inversion of `question`: "Is the pass blue?" gives "The pass is blue."."""
    text, subject = " ".join(question.split()).rstrip("?.! "), ""
    if match := _INVERSION.fullmatch(text):
        offset = _find_predicate_start(text)
        subject, text = text[match.start("rest") : offset], f"{match['auxiliary'].lower()} {text[offset:]}"
    statement = f"{subject}{text}."
    return Hypothesis(statement[0].upper() + statement[1:], len(subject))


def _find_predicate_start(question: str) -> int:
    """Return the offset of the first word after the subject of an inverted `question` of three or more words."""
    auxiliary, *tokens = tag_text(question)
    words = [token for token in tokens if question[token.start - 1].isspace()]
    if words[0].text.lower() in _PRONOUNS:
        return words[1].start
    first = min(2 if words[0].tag in ("DT", "PRP$") else 1, len(words) - 1)
    is_copula = auxiliary.text.lower() in _COPULAS
    tags = ("VB", "RB", "JJ", "IN", "TO", "DT", "CD", "$") if is_copula else ("VB", "RB")
    for previous, word in zip(words[first - 1 :], words[first:], strict=False):
        if word.tag.startswith(tags) and previous.tag not in ("JJ", "DT", "IN") and word.text != "of":
            return word.start
    return words[-1 if is_copula else first].start
