"""Exchange an acronym and its long form, where the corpus defines it. Matching follows Schwartz and Hearst (2003)."""

import re
from collections.abc import Iterable, Iterator

from askspan.rewriting.variants import find_phrase, get_phrase_key, select_variant
from askspan.rewriting.vocabulary import is_known_name, is_known_word
from askspan.store.protocol import IndexReader
from askspan.text.normalization import normalize_unicode
from askspan.text.terms import normalize_term
from askspan.types import Filters

MAX_ACRONYMS = 3
DEFINITION_SEARCH_DEPTH = 50
_LONG_FORM_SEARCH_DEPTH = 10
_MAX_LONG_FORMS = 4
_WINDOW_CHARS = 120

_ACRONYM = r"[A-Z][A-Za-z&]{0,5}[A-Z]"
_WRITTEN_ACRONYM = re.compile(rf"\b(?P<acronym>{_ACRONYM})s?\b")
_TYPED_ACRONYM = re.compile(rf"(?<![\w./@-])(?:(?P<acronym>{_ACRONYM})s?|[a-z]{{2,5}})(?![\w/@&-]|\.\w)")
_ASKS_FOR_DEFINITION = re.compile(
    r"\b(?:stands? for|short for|mean(?:s|ing)?|abbreviat\w+|acronym|full (?:form|name))\b"
)
_WORD = re.compile(r"[^\W_]+(?:['’]s)?")
_PHRASE = r"(?P<phrase>[^\W_][\w\s'’&,/-]*)"
_LONG_FORM_AFTER = re.compile(
    r"""["'”]?\s*(?:[,(]\s*)?(?:which |is )*"""
    r"(?:(?<=\()|stands? for|short for|means|refers to|an? \w+ (?:for|of)|(?<=is )|(?<=\t)|[:=–—|-]|;[\w ]{1,30}:)"
    rf"""\s*["'“]?(?:(?:the|an?) )?{_PHRASE}"""
)
_LONG_FORM_BEFORE = re.compile(
    r"""["'”]?\s*(?:\(|, (?=or|abbrev)|;[\w ]{1,30}: )(?:(?:or|the|abbreviated|as|also|known|called) )*["'“]?$"""
)


def find_acronyms(question: str) -> list[str]:
    """Return the words of `question` that may be acronyms: those in capitals, and short unknown ones in lower case."""
    words = [
        match[0]
        for match in _TYPED_ACRONYM.finditer(question)
        if normalize_term(match[0])
        and ((match["acronym"] and not question.isupper()) or not (is_known_word(match[0]) or is_known_name(match[0])))
    ]
    return [] if words and _ASKS_FOR_DEFINITION.search(question.lower()) else list(dict.fromkeys(words))[:MAX_ACRONYMS]


def expand_acronyms(index: IndexReader, question: str, filters: Filters | None) -> str:
    """Replace each acronym of `question` by its long form, if the best matching sentence of the index uses that."""
    for word in find_acronyms(question):
        acronym = word.removesuffix("s") if word[0].isupper() else word.upper()
        pattern = re.compile(rf"(?P<acronym>{acronym})(?<!\w{acronym})s?\b", re.IGNORECASE if word.islower() else 0)
        texts = _search_texts(index, f"{acronym} {word}", DEFINITION_SEARCH_DEPTH, filters)
        long_forms = {get_phrase_key(phrase): phrase for _, phrase in find_definitions(texts, pattern)}
        if long_forms and not any(find_phrase(question, phrase) for phrase in long_forms.values()):
            question = _replace_phrase(index, question, word, list(long_forms.values())[:_MAX_LONG_FORMS], filters)
    return question


def abbreviate_long_forms(index: IndexReader, question: str, filters: Filters | None) -> str:
    """Replace each long form in `question` by its acronym, if the best matching sentence of the index uses that."""
    if _ASKS_FOR_DEFINITION.search(question.lower()):
        return question
    texts = _search_texts(index, question, _LONG_FORM_SEARCH_DEPTH, filters)
    for acronym, phrase in dict.fromkeys(find_definitions(texts, _WRITTEN_ACRONYM)):
        if not find_phrase(question, acronym):
            question = _replace_phrase(index, question, phrase, [acronym], filters)
    return question


def find_definitions(texts: Iterable[str], pattern: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """Yield each match of the group "acronym" of `pattern` that has its long form beside it, with that long form."""
    for text in texts:
        for match in pattern.finditer(text):
            phrases = []
            if after := _LONG_FORM_AFTER.match(text, match.end(), match.end() + _WINDOW_CHARS):
                phrases += [after["phrase"][: word.end()] for word in _WORD.finditer(after["phrase"])][::-1]
            start = max(0, match.start() - _WINDOW_CHARS)
            if before := _LONG_FORM_BEFORE.search(text, start, match.start()):
                words = list(_WORD.finditer(text, start, before.start()))
                phrases += [text[word.start() : before.start()] for word in reversed(words)]
            if phrase := next((phrase for phrase in phrases if _is_long_form(phrase, match["acronym"])), None):
                yield match["acronym"], " ".join(phrase.split())


def _is_long_form(phrase: str, acronym: str) -> bool:
    """Return whether `phrase` has the letters of `acronym` in order, and `acronym` has each content word's initial."""
    letters, text = acronym.lower().replace("&", ""), phrase.lower()
    if not text.startswith(letters[0]) or letters in (words := _WORD.findall(text)):
        return False
    initials = [word[0] for word in words[:-1] if normalize_term(word)] + [words[-1][0]]
    is_complete = len(initials) >= len(letters) / 2 and (len(words) > 1 or len(text) > 3 * len(letters))
    return is_complete and _is_subsequence(initials, letters) and _is_subsequence(letters, text)


def _is_subsequence(items: Iterable[str], text: str) -> bool:
    remaining = iter(text)
    return all(item in remaining for item in items)


def _search_texts(index: IndexReader, query: str, depth: int, filters: Filters | None) -> list[str]:
    passages = index.passages(list(index.lexical(query, depth, filters)))
    return [normalize_unicode(f"{passage.full_title}\n{passage.text}").text for passage in passages]


def _replace_phrase(
    index: IndexReader, question: str, phrase: str, variants: list[str], filters: Filters | None
) -> str:
    if not (span := find_phrase(question, phrase)):
        return question
    replacement = select_variant(index, question, span, [question[slice(*span)], *variants], filters)
    return question[: span[0]] + replacement + question[span[1] :]
