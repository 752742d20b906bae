"""Read the characters of a page, and repair those that PDFium reports as glyphs rather than as text."""

import ctypes
import re
import unicodedata

import numpy as np

from askspan.index_build.sources.pdf import native

UNKNOWN_GAP = "\n"
"""Takes the index of a removed character. As with PDFium's line breaks, the gap decides whether a space results."""

_COMBINING_ACCENTS = {
    **{accent: unicodedata.normalize("NFKD", accent)[-1] for accent in "´˜¯˘˙¨˚˝¸˛"},
    **dict(zip("`ˆ^~ˇ", "\u0300\u0302\u0302\u0303\u030c", strict=True)),
}
_ACCENT = re.compile(f"[{''.join(_COMBINING_ACCENTS)}]")
_MAX_LINE_CHARS = 120
_DOTTED_LETTERS = {"ı": "i", "ȷ": "j"}
# TeX's bitmap fonts have no Unicode map, so PDFium reports their OT1 or T1 character codes.
_TEX_CODES = {
    **dict(zip("\x0b\x0c\x0e\x0f", "ﬀﬁﬃﬄ", strict=True)),
    **dict(zip("\x10\x11\x15\x16\x1b\x1c\x1d\x1e\x1f", "“”–—ﬀﬁﬂﬃﬄ", strict=True)),
}
# Includes the pieces from which tall brackets are assembled.
_CONTROL_CHARACTER = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u200b\ufeff\ufffe\uffff\u239b-\u23ad\uf8eb-\uf8fe]"
)
_HYPHEN_CODES = "\x02\xad\ufffe"  # PDFium reports a hyphen at the end of a line as U+0002 or U+FFFE.
_LIGATURE = re.compile("[\ufb00-\ufb06\ufb1d-\ufdff\ufe70-\ufefc\u2f00-\u2fdf]")  # With the Kangxi radicals.
_SURROGATE = re.compile("[\ud800-\udfff]")
# Dot leaders in a table of contents are shortened, because each dot is a model token.
_DOT_LEADER = re.compile(r"\.(?: ?\.){5,}")


def read_characters(text_page: int, count: int) -> str:
    """Return one character for each of PDFium's `count` character indexes."""
    buffer = np.zeros(2 * count + 1, np.uint16)
    if native.bind_function("FPDFText_GetText", 4)(text_page, 0, count, buffer.ctypes.data) == count + 1:
        codes = buffer[:count].astype(np.uint32)
    else:  # The page text omits some control characters, which would shift the indexes.
        codes = native.get_values("FPDFText_GetUnicode", text_page, range(count), ctypes.c_uint32)
    text = np.minimum(codes, 0x10FFFF).tobytes().decode("utf-32-le", "surrogatepass")
    text = _CONTROL_CHARACTER.sub(_replace_control_character, text)
    return _compose_accents(text, text_page)


def read_boxes(text_page: int, indexes: np.ndarray) -> np.ndarray:
    """Return the left, top, right and bottom of the characters at `indexes`, from their font's metrics."""
    return native.get_floats("FPDFText_GetLooseCharBox", text_page, indexes, 4)


def normalize_text(text: str) -> str:
    """Expand ligatures, compose accents and shorten dot leaders. Unlike NFKC, this keeps "µ", "¾" and "⁶"."""
    if ". . " in text or "...." in text:
        text = _DOT_LEADER.sub(" ... ", text).replace("  ", " ").strip()
    if text.isascii():
        return text
    if _SURROGATE.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return unicodedata.normalize("NFC", _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text))


def _replace_control_character(match: re.Match[str]) -> str:
    if match[0] in _HYPHEN_CODES:
        return "-"
    # Mathematical fonts use the same codes for other glyphs.
    is_in_word = re.search("[a-z]", match.string[max(0, match.start() - 1) : match.end() + 1])
    return _TEX_CODES.get(match[0], UNKNOWN_GAP) if is_in_word else UNKNOWN_GAP


def _compose_accents(text: str, text_page: int) -> str:
    """Combine each spacing accent with the letter that it is drawn over, as TeX draws "ü"."""
    accent_indexes = [match.start() for match in _ACCENT.finditer(text)]
    if not accent_indexes:
        return text
    characters = list(text)
    for accent_index in accent_indexes:
        # PDFium sorts text objects by position, so a raised accent may come after the rest of its line.
        offsets = (1, 2, *range(-1, -3 if text[accent_index].isascii() else -_MAX_LINE_CHARS, -1))
        neighbours = [index for offset in offsets if 0 <= (index := accent_index + offset) < len(text)]
        letter_indexes = [index for index in neighbours if unicodedata.category(text[index]) in ("Ll", "Lu")]
        boxes = read_boxes(text_page, np.array([accent_index, *letter_indexes]))
        x, y = (boxes[0, :2] + boxes[0, 2:]) / 2
        for index, (left, top, right, bottom) in zip(letter_indexes, boxes[1:].tolist(), strict=True):
            if not (left < x < right and bottom < y < top + (top - bottom) / 3):
                continue
            letter = _DOTTED_LETTERS.get(characters[index], characters[index])
            composed = unicodedata.normalize("NFC", letter + _COMBINING_ACCENTS[text[accent_index]])
            if len(composed) == 1:
                characters[index], characters[accent_index] = composed, UNKNOWN_GAP
                break
    return "".join(characters)
