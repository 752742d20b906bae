"""Detect text that is not English, the only language that the shipped confidence parameters were fitted on."""

import re
from functools import lru_cache

from askspan.text.lexicon import lemmatize, load_lemmas
from askspan.text.terms import normalize_term

_SAMPLE_CHARS = 300
_MIN_WORD_COUNT = 3
_MIN_ENGLISH_FRACTION = 0.4
_MIN_LEXICON_WORD_CHARS = 4  # Shorter words, such as "die", "hat" and "pas", are often also words of other languages.
_WORD = re.compile(r"[^\W\d_]+")


def is_english(text: str) -> bool:
    """Return False if most letters are not Latin, or if few of the words other than names are English."""
    words = _WORD.findall(text, 0, _SAMPLE_CHARS)
    letters = "".join(words)
    if not letters.isascii() and 2 * sum(letter > "\u024f" for letter in letters) > len(letters):
        return False
    english_count, vote_count = 0, len(words)  # A word counts as a foreign one until it is classified.
    for vote in map(_classify_word, sorted(words, key=len)):  # Short words are the most likely to be cached.
        english_count, vote_count = english_count + bool(vote), vote_count - (vote is None)
        if english_count >= _MIN_ENGLISH_FRACTION * vote_count:
            return True
    return vote_count < _MIN_WORD_COUNT


def is_common_word(word: str) -> bool:
    """Return whether `word` is a form of a word in the English lexicon."""
    return any(lemmatize(word, tag) in load_lemmas() for tag in ("NN", "NNS", "VBD", "VBG"))


@lru_cache(maxsize=1 << 14)
def _classify_word(word: str) -> bool | None:
    """Return whether `word` is English, or None if it is a name or too short to tell."""
    if not normalize_term(word):
        return True if len(word) > 1 else None
    if is_common_word(word):
        return True if len(word) >= _MIN_LEXICON_WORD_CHARS else None
    return False if word.islower() else None
