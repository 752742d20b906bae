"""Correct misspelled words of a question against the index's own vocabulary."""

import re
from collections import defaultdict
from string import ascii_lowercase

from askspan.rewriting.vocabulary import is_known_name, is_known_word
from askspan.store.protocol import IndexReader
from askspan.text.normalization import normalize_unicode
from askspan.text.terms import normalize_term
from askspan.types import Filters

MIN_WORD_CHARS, MAX_WORD_CHARS = 4, 16
MIN_NAME_CHARS = 6
"""A shorter name is not corrected for a dropped or doubled letter."""
MAX_CORRECTIONS = 3
_SEARCH_DEPTH = 10
# Words of code, paths, options and addresses are never corrected.
_WORD = re.compile(
    rf"(?<![\w./@\\])(?<!\W-)(?<!^-)[A-Za-z][a-z]{{{MIN_WORD_CHARS - 1},{MAX_WORD_CHARS - 1}}}(?![\w/@(]|\.\w|-\d)"
)
_INDEXED_WORD = re.compile(r"[^\W\d_]+")
_KEYBOARD_ROWS = "qwertyuiop asdfghjkl zxcvbnm"
_VOWELS = frozenset("aeiouy")


def find_unknown_words(question: str) -> list[str]:
    """Return the words of `question` that are neither English words nor capitalized known names."""
    words = dict.fromkeys(_WORD.findall(question))
    return [word for word in words if not is_known_word(word) and (word.islower() or not is_known_name(word))]


def correct_spelling(index: IndexReader, question: str, filters: Filters | None) -> str:
    """Replace each unknown word that the index lacks by an indexed word one edit away."""
    words = [word for word in find_unknown_words(question) if not index.lexical(word, 1, filters)]
    corrections = {
        word: correction.capitalize() if word[0].isupper() else correction
        for word in words[:MAX_CORRECTIONS]
        if (correction := _find_correction(index, question, word, filters))
    }
    return _WORD.sub(lambda match: corrections.get(match[0], match[0]), question)


def _find_correction(index: IndexReader, question: str, word: str, filters: Filters | None) -> str | None:
    """Search for the question with all edits of `word`, and return the edit that the top passages support most."""
    is_name, word = is_known_name(word), word.lower()
    is_capitalized = word.capitalize() in question[1:] and not question.istitle()
    common_edits, other_edits = _generate_edits(word)
    searches = [(question, common_edits), ("", common_edits), (question, other_edits)]
    for query, edits in searches if len(word) > MIN_WORD_CHARS else searches[:1]:
        # The index may have only another inflection of an English word: "contains" for "contian".
        by_stem = {normalize_term(edit): edit for edit in sorted(edits) if is_known_word(edit) and normalize_term(edit)}
        scores = index.lexical(" ".join([query, *sorted(edits)]), _SEARCH_DEPTH, filters)
        votes: defaultdict[str, float] = defaultdict(float)
        for rank, passage in enumerate(index.passages(list(scores)), 1):
            text = normalize_unicode(f"{passage.full_title}\n{passage.text}").text
            for token in dict.fromkeys(_INDEXED_WORD.findall(text)):
                if (edit := token.lower()) in edits:
                    is_word = token.islower() or (is_known_word(edit) and not is_known_name(edit))
                    if (is_word and not is_capitalized) or (not is_name and _is_keying_error(word, edit)):
                        votes[edit] += 1 / rank**2
                elif token.islower() and not is_capitalized and (inflection := by_stem.get(normalize_term(token))):
                    votes[inflection] += 0.5 / rank**2
        if votes:
            return max(votes, key=votes.__getitem__)
    return None


def _generate_edits(word: str) -> tuple[set[str], set[str]]:
    """Return the corrections of the common errors, and those of all other errors of one letter."""
    splits = [(word[:offset], word[offset:]) for offset in range(len(word) + 1)]
    transpositions = {head + tail[1] + tail[0] + tail[2:] for head, tail in splits if len(tail) > 1}
    insertions = {head + letter + tail for head, tail in splits[1:] for letter in ascii_lowercase}
    replacements = {head + letter + tail[1:] for head, tail in splits[1:-1] for letter in ("", *ascii_lowercase)}
    common = transpositions | insertions | {edit for edit in replacements if _is_adjacent_or_repeated_key(word, edit)}
    return common - {word}, replacements - common - {word}


def _split_at_difference(word: str, edit: str) -> tuple[str, str, str]:
    """Return the common prefix of `word` and `edit`, and the remainder of each."""
    length = next((i for i, (a, b) in enumerate(zip(word, edit, strict=False)) if a != b), min(len(word), len(edit)))
    return word[:length], word[length:], edit[length:]


def _is_adjacent_or_repeated_key(word: str, edit: str) -> bool:
    prefix, typed, intended = _split_at_difference(word, edit)
    if len(typed) != len(intended):
        return typed[:1] == prefix[-1:]
    return bool(typed) and (typed[0] + intended[0] in _KEYBOARD_ROWS or intended[0] + typed[0] in _KEYBOARD_ROWS)


def _is_keying_error(word: str, name: str) -> bool:
    """Return whether `word` differs from `name` by a keying error. Real names differ in a vowel or an ending."""
    prefix, typed, intended = _split_at_difference(word, name)
    if len(typed) == len(intended) > 1 and typed[:2] == intended[1::-1]:
        return bool(prefix)
    if max(len(typed), len(intended)) < 2 or (len(typed) != len(intended) and len(name) < MIN_NAME_CHARS):
        return False
    is_vowel_change = len(typed) == len(intended) and {typed[0], intended[0]} <= _VOWELS
    return len(typed) < len(intended) or (_is_adjacent_or_repeated_key(word, name) and not is_vowel_change)
