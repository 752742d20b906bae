"""Adjust the confidence of an answer by rules, for the cases that the passage scorer is not fitted on."""

from askspan.answering.answer_types import has_expected_type
from askspan.answering.passage_reading import PassageSpan
from askspan.answering.structure import answers_same_question, find_table_row, is_keyed_value
from askspan.linear.model import log_odds, sigmoid
from askspan.store.protocol import Store
from askspan.text.shallow_parser import parse_question
from askspan.text.terms import Term, find_term_keys
from askspan.verification.contradiction import GENERIC_TERMS, get_synonym_keys

LOGIT_ADJUSTMENT = 3.0
WEAK_LOGIT_ADJUSTMENT = 1.0


def adjust_confidence(store: Store, question: str, span: PassageSpan, confidence: float, *, is_small: bool) -> float:
    """Raise the confidence if an FAQ asks `question`, and lower it if `span` cannot answer it.

    The passage scorer cannot do this itself: it is fitted on Wikipedia, where a passage that far outscores all others
    usually contains the answer. `is_small` is whether the index is a small one, which lacks many common words.
    """
    passage, adjustment = span.passage, 0.0
    if answers_same_question(question, passage, span.verified.span):
        adjustment = LOGIT_ADJUSTMENT
    elif _compares_rows(question, span) or (is_small and not has_expected_type(question, span.text)):
        adjustment = -LOGIT_ADJUSTMENT
    elif terms := _find_missing_terms(question, span):
        if is_keyed_value(passage, span.verified.span):
            adjustment = -LOGIT_ADJUSTMENT
        else:
            with store.view() as index:
                kinds = {term.kind for term in terms if not index.lexical(term.token.text, 1, None)}
            if kinds:
                adjustment = -WEAK_LOGIT_ADJUSTMENT if is_small and kinds == {"noun"} else -LOGIT_ADJUSTMENT
    return sigmoid(log_odds(confidence) + adjustment) if adjustment else confidence


def _compares_rows(question: str, span: PassageSpan) -> bool:
    """Return whether a table cell answers a comparative or superlative that the passage does not state."""
    if not find_table_row(span.passage, span.verified.span):
        return False
    text = span.passage.text.lower()
    tokens = parse_question(question).tokens
    return any(token.tag in ("JJR", "JJS", "RBR", "RBS") and token.text.lower() not in text for token in tokens)


def _find_missing_terms(question: str, span: PassageSpan) -> list[Term]:
    """Return the unsupported nouns, names and numbers of `question` that the passage lacks, also as synonyms."""
    alignment, passage = span.verified.alignment, span.passage
    if alignment is None or span.verified.unsupported is None:
        return []
    phrases = [link.part for link in alignment.links if not link.supported]
    known = find_term_keys(f"{passage.title} {passage.text}") | GENERIC_TERMS
    return [
        term
        for term in parse_question(question).terms
        if term.kind in ("noun", "name", "number")
        and any(term.token.text in phrase for phrase in phrases)
        and known.isdisjoint({term.key, *get_synonym_keys(term.token.lemma)})
    ]
