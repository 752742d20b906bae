"""Enumerate the candidate links from each question phrase to the passage, with their features."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from askspan.text.question_words import NAME_QUESTION_WORDS, QUANTITY_PHRASES
from askspan.text.shallow_parser import ParsedSentence, Phrase
from askspan.text.terms import Term, normalize_term
from askspan.verification.contradiction import get_synonym_keys, is_spelling_variant
from askspan.verification.sentence_context import CharSpan, SentenceContext
from askspan.verification.span_similarity import SpanSimilarity

MIN_COSINE = 0.25
"""Minimum cosine of the reader's hidden states for a link between phrases with no common term or synonym."""

_NUMERIC_WORDS = "year percent percentage century decade date age number long old far"
_NUMERIC_TERMS = frozenset(map(normalize_term, _NUMERIC_WORDS.split()))


class LinkCandidate(NamedTuple):
    node: int | None
    """Index of a phrase of the sentence. None for a mention outside it, or for no link."""
    span: CharSpan | None
    """Offsets in the passage. None for a mention in the title, or for no link."""
    features: dict[str, float]


class LinkCandidates(NamedTuple):
    """An alignment selects one of `candidates[i]` for question phrase `i`."""

    question: ParsedSentence
    context: SentenceContext
    candidates: list[list[LinkCandidate]]


def build_link_candidates(
    question: ParsedSentence, context: SentenceContext, contradictions: Mapping[Term, float], similarity: SpanSimilarity
) -> LinkCandidates:
    """List the links of each phrase. `contradictions` has the contradiction probability of each mismatched term."""
    cosines = similarity.compute_cosines(
        _get_content_spans(question), _get_content_spans(context.sentence), context.start
    )
    node_keys = [{term.key for term in phrase.terms} for phrase in context.sentence.phrases]
    candidates = []
    for phrase, phrase_cosines in zip(question.phrases, cosines, strict=True):
        if phrase.type == "answer":
            links = [_link_to_answer(phrase, context)]
        else:
            links = [*_link_to_phrases(phrase, context, node_keys, phrase_cosines), _link_to_mention(phrase, context)]
        probability = max([contradictions.get(term, 0.0) for term in phrase.terms], default=0.0)
        for link in links:
            link.features["contradiction"] = probability
        candidates.append(links)
    return LinkCandidates(question, context, candidates)


def _link_to_answer(wh_phrase: Phrase, context: SentenceContext) -> LinkCandidate:
    (start, end), phrases = context.answer_span, context.sentence.phrases
    node = min(bisect_right(phrases, start, key=lambda phrase: phrase.end), len(phrases) - 1)
    features = {"answer": 1.0}
    if phrases:
        adjacent_keys = {term.key for phrase in phrases[max(0, node - 1) : node + 2] for term in phrase.terms}
        features["answer: focus overlap"] = _compute_coverage(wh_phrase, adjacent_keys)
        features["answer: same preposition"] = float(wh_phrase.preposition == phrases[node].preposition != "")
        features["answer: opposite role"] = float(_have_opposite_roles(wh_phrase, phrases[node]))
    kinds = {term.kind for term in context.answer_terms}
    if expected_kind := _get_expected_answer_kind(wh_phrase):
        features["answer: type match" if expected_kind in kinds else "answer: type mismatch"] = 1.0
    return LinkCandidate(node if phrases else None, (context.start + start, context.start + end), features)


def _get_expected_answer_kind(wh_phrase: Phrase) -> str | None:
    if wh_phrase.wh_word in NAME_QUESTION_WORDS:
        return "name"
    has_numeric_term = any(term.key in _NUMERIC_TERMS for term in wh_phrase.terms)
    return "number" if has_numeric_term or wh_phrase.wh_word in ("when", *QUANTITY_PHRASES) else None


def _link_to_phrases(
    phrase: Phrase, context: SentenceContext, node_keys: list[set[str]], cosines: list[float]
) -> Iterator[LinkCandidate]:
    entities = [term for term in phrase.terms if term.kind in ("name", "number")]
    keys = {term.key for term in phrase.terms}
    missing_lemmas = (term.token.lemma for term in phrase.terms if term.key not in context.term_keys)
    synonyms = frozenset[str]().union(*map(get_synonym_keys, missing_lemmas))
    sentence_coverage = _compute_coverage(phrase, context.term_keys)
    related_keys = keys | synonyms
    for node, target in enumerate(context.sentence.phrases):
        if cosines[node] < MIN_COSINE and related_keys.isdisjoint(node_keys[node]):
            continue
        # Entity constraint: a name or a number aligns only with itself.
        if entities and not any(a.key == b.key or is_spelling_variant(a, b) for a in entities for b in target.terms):
            continue
        overlap = len(keys & node_keys[node]) / len(keys)
        features = {
            f"{phrase.type}: linked": 1.0,
            "overlap": overlap,
            "remaining overlap": sentence_coverage - overlap,
            "similarity": cosines[node],
            "synonym": float(not synonyms.isdisjoint(node_keys[node])),
            "same phrase type": float(phrase.type == target.type),
            "same preposition": float(phrase.preposition == target.preposition != ""),
            "opposite role": float(_have_opposite_roles(phrase, target)),
            "inside answer": float(context.answer_span[0] <= target.start + 4 and target.end <= context.answer_span[1]),
        }
        yield LinkCandidate(node, (context.start + target.start, context.start + target.end), features)


def _link_to_mention(phrase: Phrase, context: SentenceContext) -> LinkCandidate:
    """Link to a mention in the title or a nearby sentence, or to nothing. Neither is bound by locality."""
    entities = [term for term in phrase.terms if term.kind in ("name", "number")]
    keys = [term.key for term in entities or phrase.terms if context.is_mentioned(term)]
    if 2 * len(keys) <= len(entities or phrase.terms) - bool(entities):
        return LinkCandidate(None, None, {f"{phrase.type}: unlinked": 1.0, "unlinked entity": float(bool(entities))})
    span = next((context.nearby_mentions[key] for key in reversed(keys) if key in context.nearby_mentions), None)
    overlap = sum(map(context.is_mentioned, phrase.terms)) / len(phrase.terms)
    return LinkCandidate(None, span, {f"{phrase.type}: mentioned": 1.0, "mention overlap": overlap})


def _have_opposite_roles(first: Phrase, second: Phrase) -> bool:
    return {first.semantic_role, second.semantic_role} == {"agent", "patient"}


def _compute_coverage(phrase: Phrase, keys: set[str] | frozenset[str]) -> float:
    return sum(term.key in keys for term in phrase.terms) / max(1, len(phrase.terms))


def compute_max_cosine(
    term: Term, sentence_terms: list[Term], context: SentenceContext, similarity: SpanSimilarity
) -> float:
    """Return the highest cosine between the hidden states of a question term and of any of `sentence_terms`."""
    spans = tuple((other.token.start, other.token.end) for other in sentence_terms)
    return max(similarity.compute_cosines(((term.token.start, term.token.end),), spans, context.start)[0], default=0.0)


def _get_content_spans(parsed: ParsedSentence) -> tuple[CharSpan, ...]:
    return tuple(
        [(phrase.terms[0].token.start if phrase.terms else phrase.start, phrase.end) for phrase in parsed.phrases]
    )
