"""English words and names from Wikipedia, stored as sorted hashes. `fitting/vocabulary/` builds the file."""

from bisect import bisect_left
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np

from askspan.text.language import is_common_word

VOCABULARY_PATH = Path(__file__).with_name("vocabulary.npz")


def is_known_word(word: str) -> bool:
    """Return whether `word`, in any letter case, is an English word that is written in lower case."""
    return _is_in_vocabulary(word.lower()) or is_common_word(word.lower())


def is_known_name(word: str) -> bool:
    """Return whether `word`, in any letter case, is a name."""
    return _is_in_vocabulary(word.capitalize())


def hash_word(word: str) -> int:
    return crc32(word.encode(errors="replace"))


def _is_in_vocabulary(word: str) -> bool:
    hashes, value = _load_hashes(), hash_word(word)
    return hashes[bisect_left(hashes, value, hi=len(hashes) - 1)] == value


@cache
def _load_hashes() -> memoryview:
    with np.load(VOCABULARY_PATH) as arrays:
        return np.cumsum(arrays["deltas"], dtype=np.uint32).data
