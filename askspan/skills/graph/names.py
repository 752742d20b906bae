"""Normalize node and relation names. A stored graph holds `hash_words` values, so a change needs a new format."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

ARTICLES = ("a", "an", "the")

_WORD = re.compile(r"(?:(?<!\w)-(?=\d))?[^\W_]+[+#]*")  # Keeps "-5", "C++" and "C#" distinct from "5" and "C".
_ACCENTS = re.compile("[\u0300-\u036f]")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_STEMMER = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer("english")).build()


def split_words(text: str) -> list[str]:
    """Return the words of `text`, case-folded and without accents. An underscore separates words."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(text.casefold())


def split_name(name: str) -> list[str]:
    """Return the words of a node's `name`, without a leading article."""
    words = split_words(name)
    return words[1:] if len(words) > 1 and words[0] in ARTICLES else words


def split_relation(relation: str) -> list[str]:
    """Return the words of `relation`, which may be in camel case or snake case."""
    return split_words(_CAMEL_CASE_BOUNDARY.sub(" ", relation))


def hash_words(words: Sequence[str]) -> int:
    """Return a 64-bit hash that is equal for all regular inflections of `words`."""
    return int.from_bytes(blake2b(" ".join(map(_stem_word, words)).encode(), digest_size=8).digest())


@lru_cache(maxsize=1 << 16)
def _stem_word(word: str) -> str:
    return "".join(_STEMMER.analyze(word))
