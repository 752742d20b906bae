"""Content words, each with a normalized key that all of its inflections have in common."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from askspan.text.lexicon import load_table
from askspan.text.question_words import QUESTION_WORDS
from askspan.text.tagger import TOKEN_PATTERN, TaggedToken

type TermKind = Literal["name", "number", "noun", "verb", "quality", "negation"]
"""Modifiers have the kind "quality". These values occur in fitted feature names."""

NEGATION_KEY = "not"

_NEGATIONS = frozenset(["not", "n't", "never", "no", "neither", "nor", "none", "cannot", "without"])
_FUNCTION_WORDS = frozenset(QUESTION_WORDS).union(
    """
    a an the this that these those some any each another such 's 're 've 'll 'd 'm i me my you your he him his she
    her it its we us our they them their itself himself herself themselves there
    many much be am is are was were been being do does did done doing have has had having will would
    shall should can could may might must wo ca of in on at to for from by with as into onto upon about through
    during between among within per via and or but if so than then also because while though although however
    whether someone somebody something anyone anybody anything somewhere
    """.split()  # noqa: SIM905
)
_CARDINALS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth"
_NUMBER_KEYS = {
    word: f"{value}{suffix}"
    for words, suffix in (
        (f"{_CARDINALS} seventeen eighteen nineteen twenty", ""),
        (f"{_ORDINALS} fifteenth sixteenth seventeenth eighteenth nineteenth twentieth", "th"),
    )
    for value, word in enumerate(words.split(), 1)
}
_KIND_BY_TAG: dict[str, TermKind] = {"NN": "noun", "VB": "verb", "CD": "number"}
_DOTS_AND_ACCENTS = re.compile("[.\u0300-\u036f]")
_MAX_EXPANSION_CHARS = 80
_STEMMER = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer("english")).build()


class Term(NamedTuple):
    """A content word, with its index among all tokens of the sentence."""

    key: str
    kind: TermKind
    token: TaggedToken
    token_index: int


def extract_terms(tokens: Sequence[TaggedToken]) -> list[Term]:
    """Return a term for each token that is neither punctuation nor a function word."""
    return [
        Term(key, _classify_term(key, token, index), token, index)
        for index, token in enumerate(tokens)
        if (key := normalize_term(token.text))
    ]


def find_term_offsets(text: str, start: int, end: int) -> dict[str, tuple[int, int]]:
    """Map each term key in `text[start:end]` to the offsets of its last occurrence, without running the tagger."""
    matches = TOKEN_PATTERN.finditer(text, start, end)
    return {key: match.span() for match in matches if (key := normalize_term(match[0]))}


def find_term_keys(text: str) -> set[str]:
    """Return the term keys of `text`, without running the tagger."""
    return set(filter(None, map(normalize_term, TOKEN_PATTERN.findall(text))))


def expand_mention(text: str, start: int, end: int, keys: set[str]) -> tuple[int, int]:
    """Extend the span from `start` to `end` over adjacent words whose key is in `keys`."""
    for match in reversed([*TOKEN_PATTERN.finditer(text, max(0, start - _MAX_EXPANSION_CHARS), start)]):
        if normalize_term(match[0]) not in keys:
            break
        start = match.start()
    for match in TOKEN_PATTERN.finditer(text, end, end + _MAX_EXPANSION_CHARS):
        if normalize_term(match[0]) not in keys:
            break
        end = match.end()
    return start, end


@lru_cache(maxsize=1 << 16)
def normalize_term(word: str) -> str:
    """Return the key of `word`: equal for "sold" and "selling", and empty for punctuation and function words."""
    lower = word.lower().replace("’", "'")
    if lower in _NEGATIONS:
        return NEGATION_KEY
    is_name = word == "May" or (len(word) > 1 and word.isupper() and lower in ("us", "it", "who"))
    if not word[0].isalnum() or (lower in _FUNCTION_WORDS and not is_name):
        return ""
    if word[0].isdigit():
        return re.sub(r"(st|nd|rd)$", "th", lower.replace(",", ""))
    if lower in _NUMBER_KEYS:
        return _NUMBER_KEYS[lower]
    if not (lower.isascii() and lower.isalpha()):
        lower = _DOTS_AND_ACCENTS.sub("", unicodedata.normalize("NFD", lower))
    lemmas = load_table("lemmas")  # The stemmer handles only regular inflections.
    return "".join(_STEMMER.analyze(lemmas["VBD"].get(lower, lemmas["NNS"].get(lower, lower))))


def _classify_term(key: str, token: TaggedToken, token_index: int) -> TermKind:
    if key == NEGATION_KEY:
        return "negation"
    if key[0].isdigit():
        return "number"
    if token.tag.startswith("NNP") or (token_index > 0 and token.text[0].isupper()):
        return "name"
    return _KIND_BY_TAG.get(token.tag[:2], "quality")
