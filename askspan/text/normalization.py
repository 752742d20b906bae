"""Unicode normalization (invisible characters, NFC, homoglyphs) with an offset map back to the original text."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from askspan.text.confusables import EXACT_HOMOGLYPHS, HOMOGLYPHS

MAX_HOMOGLYPH_DISTANCE = 300
"""An ambiguous word is converted to Latin if a mixed-script word starts within this many characters."""

_INVISIBLE = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f]")
_PLAIN_ASCII = bytes(code for code in range(128) if not _CONTROL.match(chr(code)))
_WORD = re.compile(r"[^\W\d_]+")
_CAPITAL_I_AFTER_LOWERCASE = re.compile("(?<=[a-z])I+")
_TO_LATIN = str.maketrans(HOMOGLYPHS)


@dataclass(frozen=True, slots=True)
class NormalizedText:
    """Normalized text and its offset map."""

    text: str
    edits: tuple[tuple[int, int, int, int], ...] = ()
    """Length-changing replacements in order: start and end in `text`, then start and end in the original."""

    def to_original_offsets(self, start: int, end: int) -> tuple[int, int]:
        """Map `text[start:end]` to offsets in the original, excluding invisible characters at both ends."""
        original_start, original_end = start, end
        if edit_count := bisect_right(self.edits, start, key=lambda edit: edit[0]):
            _, new_end, old_start, old_end = self.edits[edit_count - 1]
            original_start = old_start if start < new_end else old_end + start - new_end
        if edit_count := bisect_left(self.edits, end, key=lambda edit: edit[0]):
            _, new_end, _, old_end = self.edits[edit_count - 1]
            original_end = old_end + max(0, end - new_end)
        return original_start, max(original_start, original_end)


def normalize_unicode(text: str) -> NormalizedText:
    """Remove invisible characters, compose accents, and convert styled letters and homoglyphs to Latin letters.

    Genuine Greek and Cyrillic words are unchanged.
    """
    # Deleting bytes is several times as fast as a regular expression, or as `str.translate`.
    characters = set(text.encode(errors="surrogatepass").translate(None, _PLAIN_ASCII).decode(errors="surrogatepass"))
    if not characters:
        return NormalizedText(text)
    replaceable = {character for character in characters if _normalize_character(character) != character}
    marks = {character for character in characters - replaceable if unicodedata.combining(character)}
    normalized = _replace_characters(text, replaceable, marks) if replaceable or marks else NormalizedText(text)
    if HOMOGLYPHS.keys().isdisjoint(set(normalized.text) if replaceable else characters):
        return normalized
    return NormalizedText(_replace_homoglyphs(normalized.text), normalized.edits)


@lru_cache(maxsize=16_384)
def _normalize_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or _INVISIBLE.match(character) or _CONTROL.match(character):
        return ""
    if category == "Cs":  # Tokenizers reject lone surrogates.
        return "\ufffd"
    if category == "Zs":
        return " "
    # Letters and digits only: NFKC would change the meaning of ², ½ and ™.
    if category in ("Lu", "Ll", "Nd", "Nl") or "\u24b6" <= character <= "\u24e9":
        normalized = unicodedata.normalize("NFKC", character)
        if normalized.isascii() or (character > "\uffff" and len(normalized) == 1):
            return normalized
    return character


def _replace_characters(text: str, replaceable: set[str], marks: set[str]) -> NormalizedText:
    pattern = f"[{re.escape(''.join(sorted(replaceable)))}]" if replaceable else "(?!)"
    if marks:  # The repetition limit keeps NFC linear on long runs of combining marks.
        pattern = f".[{''.join(sorted(marks))}]{{1,4}}|{pattern}"
    edits = []
    length_delta = 0

    def replace_match(match: re.Match[str]) -> str:
        nonlocal length_delta
        replacement = unicodedata.normalize("NFC", _normalize_character(match[0][0]) + match[0][1:])
        if len(replacement) != len(match[0]):
            start = match.start() + length_delta
            edits.append((start, start + len(replacement), *match.span()))
            length_delta += len(replacement) - len(match[0])
        return replacement

    return NormalizedText(re.sub(pattern, replace_match, text), tuple(edits))


class _WordScript(Enum):
    LATIN = auto()
    NON_LATIN = auto()
    MIXED = auto()
    AMBIGUOUS = auto()  # Resolved from the adjacent words: Cyrillic "а", Greek "το", the "κB" of NF-κB.


def _replace_homoglyphs(text: str) -> str:
    """Convert mixed-script words, and ambiguous words near them, to Latin. Offsets are unchanged."""
    words = [(word, _classify_word(word[0])) for word in _WORD.finditer(text)]
    mixed_starts = [word.start() for word, script in words if script is _WordScript.MIXED]
    if not mixed_starts:
        return text
    pieces: list[str] = []
    offset = 0
    for (word, script), is_non_latin in zip(words, _propagate_non_latin([script for _, script in words]), strict=True):
        start = word.start()
        if script is _WordScript.MIXED or (
            script is _WordScript.AMBIGUOUS
            and not is_non_latin
            and bisect_left(mixed_starts, start - MAX_HOMOGLYPH_DISTANCE)
            < bisect_right(mixed_starts, start + MAX_HOMOGLYPH_DISTANCE)
        ):
            pieces += text[offset:start], _convert_to_latin(word[0])
            offset = word.end()
    return "".join(pieces) + text[offset:]


def _classify_word(word: str) -> _WordScript:
    if word.isascii():
        return _WordScript.LATIN
    homoglyphs = [letter for letter in word if letter in HOMOGLYPHS]
    regular_letters = [letter for letter in word if letter not in HOMOGLYPHS]
    if any(_get_script(letter) != "LATIN" for letter in regular_letters):
        return _WordScript.NON_LATIN
    if not homoglyphs:
        return _WordScript.LATIN
    is_exact = [letter in EXACT_HOMOGLYPHS for letter in homoglyphs]
    if regular_letters:
        is_mixed = any(is_exact) or sum(map(str.islower, regular_letters)) >= 2
        return _WordScript.MIXED if is_mixed else _WordScript.AMBIGUOUS
    if len(set(map(_get_script, homoglyphs))) > 1:
        return _WordScript.MIXED
    return _WordScript.AMBIGUOUS if len(word) <= 3 or all(is_exact) else _WordScript.NON_LATIN


@lru_cache(maxsize=16_384)
def _get_script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def _propagate_non_latin(scripts: list[_WordScript]) -> list[bool]:
    """Flag the non-Latin words, and the runs of ambiguous words adjacent to them."""
    flags = [script is _WordScript.NON_LATIN for script in scripts]
    for step, indices in ((-1, range(1, len(scripts))), (1, range(len(scripts) - 2, -1, -1))):
        for index in indices:
            flags[index] |= scripts[index] is _WordScript.AMBIGUOUS and flags[index + step]
    return flags


def _convert_to_latin(word: str) -> str:
    """Replace the homoglyphs in `word`. After a lowercase letter, a homoglyph of "I" becomes "l"."""
    latin = word.translate(_TO_LATIN)
    return _CAPITAL_I_AFTER_LOWERCASE.sub(lambda run: run[0] if word[run.start()] == "I" else "l" * len(run[0]), latin)
