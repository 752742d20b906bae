"""Choose among equivalent phrases the one that the index uses for the topic of a question."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from askspan.retriever.overlap_features import compute_overlap_features
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.store.protocol import IndexReader
from askspan.text.tagger import TOKEN_PATTERN
from askspan.text.terms import normalize_term
from askspan.types import Filters

_SEARCH_DEPTH = 5
_FIRST_VARIANT_MARGIN = 0.2
"""A score is the IDF-weighted fraction of question terms in a sentence, plus that in its passage."""

type PhraseKey = tuple[str, ...]


class Token(NamedTuple):
    key: str
    """Equal for all inflections and letter cases of a word, except that the acronym "IT" is not the pronoun."""
    start: int
    end: int


def tokenize_phrase(text: str) -> list[Token]:
    """Return the tokens of `text`, without hyphens."""
    matches = (match for match in TOKEN_PATTERN.finditer(text) if match[0] != "-")
    return [Token(normalize_term(match[0]) or f" {match[0].lower()}", *match.span()) for match in matches]


def get_phrase_key(text: str) -> PhraseKey:
    return tuple(token.key for token in tokenize_phrase(text))


def find_phrase(text: str, phrase: str) -> tuple[int, int] | None:
    """Return the offsets of the first occurrence of `phrase` in `text`, in any inflection."""
    tokens, expected = tokenize_phrase(text), list(get_phrase_key(phrase))
    keys = [token.key for token in tokens]
    starts = (start for start in range(len(keys)) if keys[start : start + len(expected)] == expected)
    return next(((tokens[start].start, tokens[start + len(expected) - 1].end) for start in starts), None)


def select_variant(
    index: IndexReader, question: str, span: tuple[int, int], variants: Sequence[str], filters: Filters | None
) -> str:
    """Return the variant of `question[span]` whose sentence in the index best matches the rest of `question`.

    The reader needs the passage's own words, so the phrase is replaced and not extended. A near tie goes to the first.
    """
    before, after = question[: span[0]], question[span[1] :]
    mentions = [
        (variant, mention)
        for variant in variants
        for passage in index.passages(list(index.lexical(f"{before}{variant}{after}", _SEARCH_DEPTH, filters)))
        for mention in _find_mentions(PreparedPassage(passage), variant)
    ]
    if not mentions:
        return variants[0]
    rows = compute_overlap_features(before + after, [part for _, mention in mentions for part in mention[1:]])
    scores = [sum(row["rare words"] for row in pair) for pair in zip(rows[::2], rows[1::2], strict=True)]
    scores = [
        score + _FIRST_VARIANT_MARGIN * (row[0] == variants[0]) for score, row in zip(scores, mentions, strict=True)
    ]
    variant, mention = mentions[scores.index(max(scores))]
    if variant == question[slice(*span)] or variant.casefold() == mention.text.casefold():
        return variant
    return mention.text.lower() if variant.islower() else mention.text


class _Mention(NamedTuple):
    text: str
    sentence: PreparedPassage
    passage: PreparedPassage


def _find_mentions(passage: PreparedPassage, phrase: str) -> Iterator[_Mention]:
    """Yield each sentence of `passage` that contains `phrase`, or all of them if the title does."""
    in_title = find_phrase(passage.title, phrase)
    for start, end in passage.sentences:
        sentence = passage.text[start:end]
        if (span := find_phrase(sentence, phrase)) or in_title:
            text = " ".join(sentence[slice(*span)].split()) if span else phrase
            yield _Mention(text, PreparedPassage(replace(passage.original, text=sentence)), passage)
