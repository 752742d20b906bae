"""Heading detection in plain text.

Chunking omits a heading that has only subsections. So a line without a number or markup is a heading only if text
follows it, and a false positive stays in a passage.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from askspan.text.chunking import HEADING_MARKER, HEADING_RULE, TARGET_CHARS
from askspan.types import Heading

_MAX_TITLE_CHARS = 80
_MAX_QUESTION_CHARS = 200
_MAX_SENTENCE_CASE_WORDS = 6
_MAX_ITEM_CHARS = 200  # The mean length of the items of a list.
_HEAD_CHARS = 600  # Only the start of a paragraph is examined.

# A heading closes each open one of a higher rank. A dotted number adds its depth to `_NUMBER`.
_DOCUMENT_TITLE, _MARKUP, _NUMBER, _UPPER_CASE, _TITLE_CASE, _QUESTION = 0, 1, 2, 10, 11, 12
_MIN_COUNTS = {_UPPER_CASE: 2, _TITLE_CASE: 2, _QUESTION: 3}

_PARAGRAPH = re.compile(r"\S.*+(?:\n[^\S\n]*+\S.*+)*+")
_UNSEPARATED_PARAGRAPH = re.compile(r"\S.*+(?:(?<![.!])\n.*+)*+")
_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n[^\S\n]*+\S")
_UNDERLINED = re.compile(rf"(?:({HEADING_RULE})\s*\n\s*)?(\S.*+)\n\s*+({HEADING_RULE})[^\S\n]*(?:\n|\Z)")
_MARKED = re.compile(rf"({HEADING_MARKER}) ++(.{{1,{_MAX_TITLE_CHARS}}}?)(?: \1)?")
_NUMBERED = re.compile(
    r"(?:(?P<label>(?i:chapter|part|appendix|annex|schedule|section|article)|§)\s?(?:\d{1,3}|[IVX]{1,6}|[A-Z])\b[.:]?"
    r"(?!\d)(?:\s[-–—])?|(?:(?i:section)\s|§\s?)?(?P<number>(?:\d{1,2}|[A-Z](?=\.\d))(?:\.\d{1,2}){0,5})\.?"
    r"|(?P<roman>[IVX]{1,6})\.)(?:[^\S\n]+|(?=\n)|\Z)"
)
_RUN_IN_TITLE = re.compile(r"([^.:\n]{3,80})[.:](?=\s+\S)")
_QUESTION_LINES = re.compile(r"(?:Q\d{0,3}[:.]\s+)?(?P<question>(?:.*[^?\n]\n(?! *\d+\.)){0,3}?.*\?)(?= *\n|\Z)")
_ITEM_MARKER = re.compile(r"(?:[-*•+]|\(?\w{1,3}(?:\.\d{1,2})*[.)]|\d+(?:\.\d+)+|A:)\s+")
_SENTENCE_END = re.compile(r"""[^\s\d][.!?:。]["'”’)]?(?:\s|\Z)|\d\.\s*\Z""")
_FIELD = re.compile(r"[\w -]{1,30}: ")
# Columns, dot leaders, code, addresses and a sentence boundary.
_NON_TITLE = re.compile(r"\s{3}|\t|\. ?\. ?\.|[=<>{}|@\\$;]|://|\w\(|[a-z]{3}[.!] |[,:;!\-]\Z")
_LETTER_PHRASE = re.compile(
    r"(?i)(?:dear|hi|hello|hey)\b.*|(?:\w+ )?(?:regards|wishes|sincerely|thanks|cheers|best|yours.*|thank you)\W?"
)
_CAPTION = re.compile(r"(?i)(?:table|figure|listing|example) \d.*|note|warning|caution|tip|important|copyright .*\d.*")


@dataclass(frozen=True, slots=True)
class _Paragraph:
    start: int = 0
    end: int = 0
    head: str = ""


@dataclass(frozen=True, slots=True)
class _Candidate:
    start: int
    end: int
    rank: int
    style: str = ""
    """Tells apart the headings of one rank. Styles nest in the order of their first use."""


@dataclass(frozen=True, slots=True)
class _Clause:
    """A numbered paragraph. Its siblings decide whether it is a heading or a list item."""

    candidate: _Candidate
    number: str
    """Such as "2" or "2.1". It is empty for "Article 2" and "II."."""
    has_title: bool
    may_be_item: bool
    """It follows a colon, or its text continues on the line of its title."""


def find_headings(text: str) -> tuple[Heading, ...]:
    """Return the underlined, marked, numbered and stand-alone headings of `text`. Their offsets include any markup."""
    candidates, clauses = [], []
    for previous, paragraph, following in _iter_paragraph_windows(text):
        if candidate := _match_markup(paragraph, following):
            candidates.append(candidate)
        elif match := _NUMBERED.match(paragraph.head):
            clauses.append(_parse_clause(match, previous, paragraph, following))
        elif candidate := _match_unmarked(previous, paragraph, following):
            candidates.append(candidate)
    candidates += _select_subsections([clause for clause in clauses if not clause.number.isdecimal()])
    has_sections = any(candidate.rank < _UPPER_CASE for candidate in candidates)
    candidates += _select_sections([clause for clause in clauses if clause.number.isdecimal()], has_sections)
    counts = Counter(candidate.rank for candidate in candidates)
    candidates = [candidate for candidate in candidates if counts[candidate.rank] >= _MIN_COUNTS.get(candidate.rank, 1)]
    candidates.sort(key=lambda candidate: candidate.start)
    return tuple(_assign_levels(_add_document_title(text, candidates))) if candidates else ()


def _iter_paragraph_windows(text: str) -> Iterator[tuple[str, _Paragraph, _Paragraph]]:
    """Yield the previous paragraph's end, each paragraph and the next. Without blank lines, full stops end them."""
    pattern = _PARAGRAPH if _BLANK_LINE.search(text) else _UNSEPARATED_PARAGRAPH
    paragraphs = (_Paragraph(*match.span(), match[0][:_HEAD_CHARS].rstrip()) for match in pattern.finditer(text))
    for (previous, paragraph), (_, following) in pairwise(pairwise(chain([_Paragraph()], paragraphs, [_Paragraph()]))):
        yield text[max(previous.start, previous.end - _MAX_TITLE_CHARS) : previous.end].strip(), paragraph, following


def _match_markup(paragraph: _Paragraph, following: _Paragraph) -> _Candidate | None:
    """Match an underlined title, or one after "#" or "="."""
    if match := _UNDERLINED.match(paragraph.head):
        overline, title, underline = match[1], match[2].rstrip(), match[3]
        is_aligned = abs(len(underline) - len(title)) <= 2 and title[0].isalnum() and "   " not in title
        if is_aligned or (len(underline) > len(title) and _is_title(_strip_number(title))):
            style = f"{(overline or '')[:1]}\n{underline[0]}"
            return _Candidate(paragraph.start, paragraph.start + match.end(3), _MARKUP, style)
    elif match := _MARKED.fullmatch(paragraph.head):
        is_comment = not _is_body(following.head) and not following.head.startswith(match[1] + match[1][0])
        if not is_comment and _is_title(_strip_number(match[2])):
            return _Candidate(paragraph.start, paragraph.start + match.end(), _MARKUP, match[1])
    return None


def _parse_clause(match: re.Match[str], previous: str, paragraph: _Paragraph, following: _Paragraph) -> _Clause:
    number, rest = match["number"] or "", paragraph.head[match.end() :]
    title, body = _split_title(rest, following.head, is_numbered=True)
    has_title = bool(title) and (_is_body(body) or _starts_subsection(body, number))
    if not number.isdecimal() and title == rest and body:  # Not a list marker, so code or a table may follow.
        has_title |= not _NUMBERED.match(body) and bool(title or match["label"])
    run_in = None if title else _RUN_IN_TITLE.match(rest)
    if run_in and _is_title(run_in[1]) and _is_title_case(run_in[1]):
        title, has_title = run_in[0], True
    end = paragraph.start + (match.end() + len(title) if title else len(match[0].rstrip()))
    rank = _NUMBER + 1 + number.count(".") if number else _NUMBER
    candidate = _Candidate(paragraph.start, end, rank, (match["label"] or "").lower())
    return _Clause(candidate, number, has_title, may_be_item=previous.endswith(":") or bool(run_in))


def _match_unmarked(previous: str, paragraph: _Paragraph, following: _Paragraph) -> _Candidate | None:
    """Match a question or a title that is set apart only by its case and position."""
    title, body = _split_title(paragraph.head, following.head, is_numbered=False)
    if not title or not _is_body(body) or previous.endswith((",", ":")):
        return None
    if _LETTER_PHRASE.fullmatch(title) or _LETTER_PHRASE.fullmatch(previous) or _CAPTION.fullmatch(title):
        return None
    rank = _QUESTION if title.endswith("?") else _UPPER_CASE if title.isupper() else _TITLE_CASE
    return _Candidate(paragraph.start, paragraph.start + len(title), rank)


def _split_title(head: str, following: str, is_numbered: bool) -> tuple[str, str]:
    """Return the title that starts the paragraph `head`, or "", and the text after it."""
    if head[:1].isupper() and (match := _QUESTION_LINES.match(head, 0, _MAX_QUESTION_CHARS)):
        is_one_sentence = not _SENTENCE_END.search(match["question"][:-1])
        if (is_numbered or is_one_sentence) and (rest := head[match.end() :]).partition("\n")[0].strip() == "":
            return match[0], rest.lstrip() or following
    line, _, rest = head.partition("\n")
    line, rest = line.rstrip(), rest.lstrip()
    if not _is_title(line.removesuffix(".") if is_numbered else line):
        return "", following
    word_count = len(line.split())
    if is_numbered:
        is_title = not line.endswith(".") or _is_title_case(line)
    else:
        is_short = word_count <= (_MAX_SENTENCE_CASE_WORDS // 2 if rest else _MAX_SENTENCE_CASE_WORDS)
        is_title = not any(map(line.__contains__, ":,_*")) and (is_short or _is_title_case(line))
    if rest:  # A line that was wrapped is about as long as the next one.
        is_title &= len(line) < 0.7 * len(rest.partition("\n")[0]) and not rest[0].islower()
    return line if is_title else "", rest or following


def _is_title(line: str) -> bool:
    is_capitalized = line[:1].isupper() and 3 <= len(line) <= _MAX_TITLE_CHARS
    return is_capitalized and not line.endswith(".") and not _NON_TITLE.search(line)


def _is_title_case(line: str) -> bool:
    long_words = [word for word in line.split() if len(word) > 4]
    return 4 * sum(word[0].islower() for word in long_words) <= len(long_words) and not line.split()[-1].islower()


def _strip_number(line: str) -> str:
    return line[match.end() :] if (match := _NUMBERED.match(line)) else line


def _is_body(head: str) -> bool:
    """Return whether `head` starts with a sentence or a bullet, unlike an address, a table, code or another title."""
    if head.startswith(("- ", "* ", "• ")):
        return True
    text = head[match.end() :] if (match := _ITEM_MARKER.match(head)) else head
    line = text.partition("\n")[0].rstrip()
    if not line.lstrip("\"'“‘(")[:1].isalnum() or line[0].islower() or (len(line) < 50 and _FIELD.match(line)):
        return False
    is_full_line = len(line) >= 45 or (line.endswith((".", "!", ":")) and line.count(" ") >= 2)
    return is_full_line and bool(len(head) > _HEAD_CHARS // 2 or _SENTENCE_END.search(text)) and " . . " not in line


def _starts_subsection(head: str, number: str) -> bool:
    """Return whether `head` is numbered as the first subsection, and is not a table of contents."""
    match = _NUMBERED.match(head)
    if not match or (number and match["number"] != f"{number}.1"):
        return False
    return not _NUMBERED.match(rest := head.partition("\n")[2].lstrip()) or _is_body(head) or _is_body(rest)


def _select_subsections(clauses: list[_Clause]) -> Iterator[_Candidate]:
    """Yield each clause such as "2.1" or "Article 2" that has a title, or that ends a sibling with one."""
    next_numbers: set[str] = set()
    for clause in clauses:
        if clause.has_title or clause.number in next_numbers:
            yield clause.candidate
            parent, _, last = clause.number.rpartition(".")
            if parent:
                next_numbers.add(f"{parent}.{int(last) + 1}")


def _select_sections(clauses: list[_Clause], has_sections: bool) -> Iterator[_Candidate]:
    """Yield the clauses of each sequence "1.", "2.", ... that is not a list. An untitled one is named by its number."""
    sequences: list[list[_Clause]] = []
    open_sequences: dict[tuple[int, bool], list[_Clause]] = {}  # By the next number, and whether the last has a title.
    for clause in clauses:
        number = int(clause.number)
        # A list inside a section may have reached the same number.
        sequence = open_sequences.pop((number, clause.has_title), [])
        sequence = sequence or open_sequences.pop((number, not clause.has_title), [])
        if not sequence:
            sequences.append(sequence)
        sequence.append(clause)
        open_sequences[number + 1, clause.has_title] = sequence
    for sequence in sequences:
        mean_length = (sequence[-1].candidate.start - sequence[0].candidate.start) / max(len(sequence) - 1, 1)
        if sum(clause.has_title for clause in sequence) >= max(2, 0.6 * len(sequence)):
            is_section = mean_length > _MAX_ITEM_CHARS or not any(clause.may_be_item for clause in sequence)
        else:
            is_section = len(sequences) == 1 and not has_sections and len(sequence) > 3 and mean_length > TARGET_CHARS
        if is_section:
            yield from (clause.candidate for clause in sequence)


def _add_document_title(text: str, candidates: list[_Candidate]) -> list[_Candidate]:
    """Make a title on the first line the parent of all `candidates`, so that each section keeps its subject."""
    first = next(_iter_paragraph_windows(text))[1]
    title = first.head.partition("\n")[0].rstrip()
    is_title = _is_title(title) and ":" not in title and (title == first.head or title.isupper())
    if not is_title or _LETTER_PHRASE.fullmatch(title) or _NUMBERED.match(title) or candidates[0].start == first.start:
        return candidates
    end = first.start + len(title)
    if candidates[0].rank >= _UPPER_CASE and text[end : candidates[0].start].isspace():
        candidates = candidates[1:]  # Either line may be part of a letterhead, so both stay in a passage.
    return [_Candidate(first.start, end, _DOCUMENT_TITLE), *candidates]


def _assign_levels(candidates: list[_Candidate]) -> Iterator[Heading]:
    last_number_start = max((c.start for c in candidates if _NUMBER <= c.rank < _UPPER_CASE), default=-1)
    path: list[tuple[int, str]] = []
    for candidate in candidates:
        key = candidate.rank, candidate.style
        is_appendix = 0 <= last_number_start < candidate.start and _NUMBER <= path[-1][0] < _UPPER_CASE
        max_rank = _MARKUP if is_appendix else candidate.rank
        path = [entry for entry in path[: path.index(key) if key in path else None] if entry[0] <= max_rank] + [key]
        yield Heading(candidate.start, candidate.end, len(path))
