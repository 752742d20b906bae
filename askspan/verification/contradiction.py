"""Features that distinguish a question term that a sentence omits from one that it substitutes.

"Who sold the mill in 1742?" is answered by "Oda parted with it that year", and contradicted by "Oda bought the mill in
1742" or "Oda sold the mill in 1850". A substitution leaves a term of the same kind in the missing term's slot.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

from askspan.text.lexicon import get_antonyms, get_synonyms
from askspan.text.shallow_parser import ParsedSentence, Phrase
from askspan.text.terms import NEGATION_KEY, Term, normalize_term
from askspan.verification.sentence_context import SentenceContext

type Slot = tuple[tuple[str, int], tuple[str, int], str, str]
"""The nearest shared term on each side with its distance, then the lemmas of the two adjacent tokens."""

_GENERIC_NOUNS = "type kind sort name year date time example term number one person people thing"
_GENERIC_VERBS = "call know use stand mean refer define describe happen occur locate"
GENERIC_TERMS = frozenset(map(normalize_term, f"{_GENERIC_NOUNS} {_GENERIC_VERBS}".split()))
"""Keys of question terms that the answer sentence seldom repeats."""
_PREPOSITION_PAIRS = {"before": "after", "above": "below", "over": "under", "inside": "outside", "until": "since"}
"""Antonyms that the lexicon does not cover."""
_SYMMETRIC_VERBS = "marry wed meet border join face play fight resemble equal adjoin divorce"
_SYMMETRIC_TERMS = frozenset(map(normalize_term, _SYMMETRIC_VERBS.split()))
_NAME_SUFFIXES = ("an", "ese", "ish", "ic", "i", "ism", "ist", "s")
_NAME_BEFORE, _NAME_AFTER = re.compile(r"\b([A-Z\d]\w+) $"), re.compile(r" ([A-Z\d]\w*)")
_NEGATIVE_PREFIXES = ("un", "non", "dis", "anti")


class TermMismatch(NamedTuple):
    """A question term that the sentence omits, negates or uses with swapped arguments."""

    term: Term
    kind: str
    """The term's kind, "negated" or "swapped": the model's key in contradiction.json."""
    features: dict[str, float]

    @property
    def category(self) -> str:
        """The suffix of the span feature. Only a "lexical" mismatch can be a paraphrase."""
        if self.features.get("antonym"):
            return "antonym"
        return "lexical" if self.kind in ("noun", "verb", "quality") else self.kind


class TermComparison(NamedTuple):
    mismatches: list[TermMismatch]
    overlap_features: dict[str, float]
    unmatched_terms: list[Term]
    """Sentence terms that are in neither the question nor the answer."""


def compare_terms(question: ParsedSentence, context: SentenceContext) -> TermComparison:
    """Find the question terms that the sentence does not match, with the features of each mismatch."""
    question_keys, sentence = {term.key for term in question.terms}, context.sentence
    shared_keys = question_keys & context.term_keys
    unmatched = [term for term in sentence.terms if term.key not in question_keys and not context.is_in_answer(term)]
    in_title = [term for term in question.terms if term.key in context.title_keys]
    implied = _find_converse_verbs(question, context) + [term for term in in_title if not _is_entity(term)]
    missing = [term for term in question.terms if term.key not in shared_keys and term not in implied]
    overlap = _compute_overlap_features(question, context, missing, unmatched)
    mismatches = []
    if missing:
        question_slots, sentence_slots = _compute_slots(question, shared_keys), _compute_slots(sentence, shared_keys)
        substitutes = [(term, sentence_slots[term.token_index]) for term in unmatched]
        focus = _find_question_focus(question)
        for term in missing:
            features = {"focus": float(term in focus), "generic": float(term.key in GENERIC_TERMS)}
            features["name substituted"] = float(_is_name_substituted(term, question, context))
            features |= _compute_support_features(term, context, unmatched)
            features |= _compute_substitute_features(term, question_slots[term.token_index], substitutes, context)
            mismatches.append(TermMismatch(term, term.kind, features | overlap))
    if NEGATION_KEY not in question_keys:
        mismatches += _find_negated_terms(question, context, overlap)
    mismatches += [TermMismatch(term, "swapped", overlap) for term in _find_swapped_verbs(question, context)]
    return TermComparison(mismatches, overlap, unmatched)


def _is_entity(term: Term) -> bool:
    return term.kind in ("name", "number")


def _find_converse_verbs(question: ParsedSentence, context: SentenceContext) -> list[Term]:
    """Return the question verbs that the sentence expresses by their converse, such as "bought" by "sold to"."""
    if not any(phrase.type == "answer" and phrase.semantic_role == "agent" for phrase in question.phrases):
        return []
    answer_phrases = (phrase for phrase in context.sentence.phrases if any(map(context.is_in_answer, phrase.terms)))
    if not any(phrase.preposition in ("to", "from") for phrase in answer_phrases):
        return []
    verbs = (term for term in question.terms if term.kind == "verb")
    return [verb for verb in verbs if _get_antonym_keys(verb.token.lemma) & context.term_keys]


def _find_question_focus(question: ParsedSentence) -> tuple[Term, ...]:
    """Return the terms that name the answer type, as in "which city" or "what is Oda's trade"."""
    for phrase, following in pairwise([*question.phrases, None]):
        if phrase and phrase.type == "answer":
            if phrase.terms or not following or following.type != "argument" or following.preposition:
                return phrase.terms
            is_copular = any(t.lemma == "be" and phrase.end < t.start < following.start for t in question.tokens)
            is_last = all(other.type != "predicate" for other in question.phrases)
            return tuple(term for term in following.terms[-1:] if term.kind == "noun" and is_copular and is_last)
    return ()


def _compute_overlap_features(
    question: ParsedSentence, context: SentenceContext, missing: list[Term], unmatched: list[Term]
) -> dict[str, float]:
    bigrams, answer_terms = set(pairwise(question.lemmas)), context.answer_terms
    shared_bigrams = bigrams.intersection(pairwise(context.sentence.lemmas))
    question_keys = {term.key for term in question.terms}
    absent = [term for term in missing if not context.is_mentioned(term)]
    return {
        "term coverage": 1 - len(missing) / max(1, len(question.terms)),
        "context coverage": sum(map(context.is_mentioned, question.terms)) / max(1, len(question.terms)),
        "bigram overlap": len(shared_bigrams) / max(1, len(bigrams)),
        "missing terms": math.log1p(len(missing)),
        "absent terms": math.log1p(len(absent)),
        "absent names": math.log1p(sum(term.kind == "name" for term in absent)),
        "absent numbers": math.log1p(sum(term.kind == "number" for term in absent)),
        "unmatched terms": math.log1p(len(unmatched)),
        "excess unmatched terms": math.log1p(max(0, len(unmatched) - len(missing))),
        "excess missing terms": math.log1p(max(0, len(missing) - len(unmatched))),
        "unmatched terms in context": math.log1p(sum(term.key in context.nearby_mentions for term in unmatched)),
        "answer in context": float(any(term.key in context.nearby_mentions for term in answer_terms)),
        "answer in question": sum(term.key in question_keys for term in answer_terms) / max(1, len(answer_terms)),
        "no context": float(not context.nearby_mentions),
    }


def _compute_slots(parsed: ParsedSentence, shared_keys: set[str]) -> dict[int, Slot]:
    """Return each term's slot by token index."""
    lefts, rights = _find_anchors(parsed.terms, shared_keys), _find_anchors(parsed.terms[::-1], shared_keys)[::-1]
    lemmas = ["", *parsed.lemmas, ""]
    return {
        term.token_index: (left, right, lemmas[term.token_index], lemmas[term.token_index + 2])
        for term, left, right in zip(parsed.terms, lefts, rights, strict=True)
    }


def _find_anchors(terms: list[Term], shared_keys: set[str]) -> list[tuple[str, int]]:
    anchors, anchor, distance = [], "", 0
    for term in terms:
        anchors.append((anchor, distance))
        anchor, distance = (term.key, 0) if term.key in shared_keys else (anchor, distance + 1)
    return anchors


def _compute_support_features(term: Term, context: SentenceContext, unmatched: list[Term]) -> dict[str, float]:
    initials = "".join([other.token.text[0] for other in context.sentence.terms if other.kind == "name"])
    is_acronym = len(term.token.text) > 1 and term.token.text in initials
    return {
        "in context": float(context.is_mentioned(term)),
        "synonym": float(not get_synonym_keys(term.token.lemma).isdisjoint(context.term_keys)),
        "spelling variant": float(is_acronym or any(is_spelling_variant(term, other) for other in unmatched)),
    }


def _is_name_substituted(term: Term, question: ParsedSentence, context: SentenceContext) -> bool:
    """Return whether a nearby sentence has the rest of a multiword name, with another word instead of `term`."""
    if not _is_entity(term) or context.is_mentioned(term):
        return False
    for other in question.terms:
        if abs(other.token_index - term.token_index) == 1 and other.key in context.nearby_mentions:
            start, end = context.nearby_mentions[other.key]
            if other.token_index > term.token_index:
                match = _NAME_BEFORE.search(context.text, max(0, start - 30), start)
            else:
                match = _NAME_AFTER.match(context.text, end)
            if match and normalize_term(match[1]) and match[1][0].isdigit() == (term.kind == "number"):
                return True
    return False


def _compute_substitute_features(
    term: Term, slot: Slot, substitutes: list[tuple[Term, Slot]], context: SentenceContext
) -> dict[str, float]:
    """Describe the unmatched sentence term whose slot is most similar to that of the missing `term`."""
    antonyms = _get_antonym_keys(term.token.lemma)
    best, best_scores = None, (0.0, 0, 0, 0)
    for other, (left, right, before, after) in substitutes:
        anchors = (left == slot[0] and left[0] != "") + (right == slot[1] and right[0] != "")
        boundaries = (left == slot[0]) + (right == slot[1]) - anchors
        neighbours = (before == slot[2]) + (after == slot[3])
        is_same_kind = other.kind == term.kind
        score = anchors + boundaries / 2 + neighbours * 0.7 + is_same_kind * 1.2 + (other.key in antonyms) * 2.5
        if score > best_scores[0]:
            best, best_scores = other, (score, anchors, boundaries, neighbours)
    if best is None:
        return {"no substitute": 1.0}
    is_same_shape = (len(best.key), best.key.isdigit()) == (len(term.key), term.key.isdigit())
    return {
        "shared anchors": best_scores[1],
        "shared boundaries": best_scores[2],
        "shared neighbours": best_scores[3],
        "same kind": float(best.kind == term.kind),
        "same tag": float(best.token.tag == term.token.tag),
        "same shape": float(term.kind == "number" and is_same_shape),
        "antonym": float(best.key in antonyms),
        "substitute is synonym": float(best.key in get_synonym_keys(term.token.lemma)),
        "substitute in context": float(context.is_mentioned(best)),
    }


def _find_negated_terms(
    question: ParsedSentence, context: SentenceContext, overlap: dict[str, float]
) -> Iterator[TermMismatch]:
    for negation, term in pairwise(context.sentence.terms):
        is_negated = negation.key == NEGATION_KEY and not context.is_in_answer(negation)
        if is_negated and (question_term := next((other for other in question.terms if other.key == term.key), None)):
            is_adjacent = term.token_index == negation.token_index + 1
            yield TermMismatch(question_term, "negated", overlap | {"shared neighbours": float(is_adjacent)})


def _find_swapped_verbs(question: ParsedSentence, context: SentenceContext) -> set[Term]:
    """Return the question verbs that the sentence repeats with the roles of two arguments exchanged."""
    swapped = set()
    for verb, arguments in _iter_frames(question):
        for sentence_verb, sentence_arguments in _iter_frames(context.sentence):
            if verb.key == sentence_verb.key and verb.key not in _SYMMETRIC_TERMS:
                roles = [(_get_role(phrase), _match_role(phrase, sentence_arguments, context)) for phrase in arguments]
                if any(a != b and (a, b) == (d, c) for (a, b), (c, d) in combinations(roles, 2)):
                    swapped.add(verb)
    return swapped


def _iter_frames(parsed: ParsedSentence) -> Iterator[tuple[Term, list[Phrase]]]:
    """Yield each verb with its arguments that have a known role."""
    for predicate in parsed.phrases:
        if predicate.type == "predicate" and (verbs := [term for term in predicate.terms if term.kind == "verb"]):
            clause = (phrase for phrase in parsed.phrases if phrase.clause_index == predicate.clause_index)
            yield verbs[-1], [phrase for phrase in clause if phrase.type != "predicate" and _get_role(phrase)]


def _get_role(phrase: Phrase) -> str:
    return phrase.semantic_role or (phrase.preposition if phrase.preposition in ("to", "from") else "")


def _match_role(phrase: Phrase, arguments: list[Phrase], context: SentenceContext) -> str:
    """Return the role of the sentence argument that best matches the question `phrase`, or "" if none does."""
    keys, is_answer = {term.key for term in phrase.terms}, phrase.type == "answer"

    def count_matches(argument: Phrase) -> int:
        return sum(context.is_in_answer(term) if is_answer else term.key in keys for term in argument.terms)

    best = max(arguments, key=lambda other: (count_matches(other), _get_role(other) == _get_role(phrase)), default=None)
    return _get_role(best) if best and count_matches(best) else ""


def is_spelling_variant(first: Term, second: Term) -> bool:
    """Return whether two terms differ by one typo or a derivational suffix, as Europe and European do.

    The rules are stricter for names, so that Iceland does not match Ireland, nor Niger match Nigeria.
    """
    a, b = first.token.text.lower(), second.token.text.lower()
    if a[0] != b[0] or "number" in (first.kind, second.kind):
        return False
    prefix_length = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    are_names = first.kind == second.kind == "name"
    if prefix_length >= max(4, min(len(first.key), len(second.key))):
        return not are_names or max(a, b, key=len).endswith(_NAME_SUFFIXES)
    a, b = a[prefix_length:], b[prefix_length:]
    is_typo = a[1:] == b or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:]) or (a[1:] == b[1:] and not are_names)
    return is_typo and prefix_length + max(len(a), len(b)) >= 5


@lru_cache(maxsize=1 << 14)
def get_synonym_keys(lemma: str) -> frozenset[str]:
    return frozenset(map(normalize_term, get_synonyms(lemma)))


@lru_cache(maxsize=1 << 14)
def _get_antonym_keys(lemma: str) -> frozenset[str]:
    prepositions = [word for pair in _PREPOSITION_PAIRS.items() if lemma in pair for word in pair if word != lemma]
    prefixed = [prefix + lemma for prefix in _NEGATIVE_PREFIXES if len(lemma) > 3]
    stems = [lemma.removeprefix(prefix) for prefix in _NEGATIVE_PREFIXES if lemma.startswith(prefix) and len(lemma) > 7]
    return frozenset(map(normalize_term, [*get_antonyms(lemma), *prefixed, *stems, *prepositions]))
