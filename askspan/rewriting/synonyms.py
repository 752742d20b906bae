"""A user's synonyms, in Solr's format: `a, b` lists equivalent phrases, and `a => b` always replaces a by b."""

import re
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Self

from askspan.errors import InputError, LimitError
from askspan.index_build.sources.decoding import decode_bytes
from askspan.rewriting.variants import PhraseKey, get_phrase_key, select_variant, tokenize_phrase
from askspan.store.protocol import IndexReader
from askspan.text.normalization import normalize_unicode
from askspan.types import Filters

MAX_FILE_BYTES = 10_000_000
MAX_PHRASE_TOKENS = 16
MAX_SYNONYMS_PER_PHRASE = 100

_SIDE_SEPARATOR, _PHRASE_SEPARATOR = re.compile(r"(?<!\\)=>"), re.compile(r"(?<!\\),")
_ESCAPE = re.compile(r"\\(.)")
_COMMENT = re.compile(r'^[\s"]*#.*|\s#\s.*')


class Synonyms:
    """Maps the key of a phrase to the lists of phrases that may replace it."""

    def __init__(self) -> None:
        self._replacements: defaultdict[PhraseKey, list[list[str]]] = defaultdict(list)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Parse the file at `path`. Raise InputError, with the line number, for an invalid rule."""
        try:
            with path.expanduser().open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read the synonyms file {path}: {error.strerror}.") from error
        if len(data) > MAX_FILE_BYTES:
            raise LimitError(f"The synonyms file {path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
        synonyms = cls()
        for line_number, line in enumerate(decode_bytes(data).splitlines(), 1):
            try:
                synonyms._add_rule(_COMMENT.sub("", normalize_unicode(line).text))
            except InputError as error:
                raise type(error)(f"{path}, line {line_number}: {error}") from None
        return synonyms

    def _add_rule(self, rule: str) -> None:
        sides = [_parse_phrases(side) for side in _SIDE_SEPARATOR.split(rule)]
        if sides == [[]]:
            return
        if len(sides) > 2 or not all(sides) or sum(map(len, sides)) < 2:
            raise InputError(f'expected "phrase, phrase" or "phrase => phrase", got {rule.strip()[:60]!r}.')
        for key in dict.fromkeys(map(get_phrase_key, sides[0])):
            if len(key) > MAX_PHRASE_TOKENS:
                raise LimitError(f"a phrase has {len(key):,} words, and the limit is {MAX_PHRASE_TOKENS}.")
            groups = self._replacements[key]
            if sides[-1] not in groups:
                groups.append(sides[-1])
            if sum(map(len, groups)) > MAX_SYNONYMS_PER_PHRASE:
                raise LimitError(f"a phrase has more synonyms than the limit of {MAX_SYNONYMS_PER_PHRASE}.")

    def apply(self, index: IndexReader, question: str, filters: Filters | None) -> str:
        """Replace each listed phrase of `question`, longest match first, by the synonym that the index uses."""
        tokens, position, shift = tokenize_phrase(question), 0, 0
        keys = tuple(token.key for token in tokens)
        while position < len(tokens):
            prefixes = (keys[position : position + length] for length in range(MAX_PHRASE_TOKENS, 0, -1))
            key = next(filter(self._replacements.__contains__, prefixes), ())
            if key:
                start, end = tokens[position].start + shift, tokens[position + len(key) - 1].end + shift
                variants = {get_phrase_key(phrase): phrase for phrase in chain(*self._replacements[key])}
                original = [question[start:end]] if variants.pop(key, None) else []
                phrase = select_variant(index, question, (start, end), [*original, *variants.values()], filters)
                question, shift = question[:start] + phrase + question[end:], shift + len(phrase) - (end - start)
            position += len(key) or 1
        return question


def _parse_phrases(side: str) -> list[str]:
    """Split `side` at commas. Drop the quotation marks and empty cells that a spreadsheet adds."""
    phrases = (" ".join(_ESCAPE.sub(r"\1", text).split()).strip('"“” ') for text in _PHRASE_SEPARATOR.split(side))
    return [phrase for phrase in phrases if get_phrase_key(phrase)]
