"""Split documents into non-overlapping passages that omit only whitespace and parent headings."""

import re
from collections.abc import Iterator
from itertools import islice, zip_longest

from askspan.text.sentences import LIST_MARKER, iter_sentences_and_items
from askspan.types import Document, Heading, Passage

MAX_CHARS = 1_200
"""A page of at most this length is one passage."""
TARGET_CHARS = 700
MIN_CHARS = 350
"""Longer pages split at the first paragraph end after MIN_CHARS, or else at the sentence end nearest TARGET_CHARS."""
NAME = f"sentences-{MIN_CHARS}-{TARGET_CHARS}-{MAX_CHARS}"
"""Part of every document's content hash, so changing it re-indexes all documents."""
MAX_HEADING_CHARS = 300
"""A heading is truncated to this length in a passage's `section`."""

HEADING_RULE = r"(?:={3,}+|-{3,}+|~{3,}+|\*{3,}+|\^{3,}+|\+{3,}+|#{3,}+|─{3,}+|═{3,}+)"
HEADING_MARKER = r"(?:#{1,6}|={1,6})"
"""The markup of a heading in plain text: a line below or above it, or a prefix."""
_HEADING_MARKUP = re.compile(
    rf"\A{HEADING_RULE}\s*\n|\n[^\S\n]*+{HEADING_RULE}\Z|\A{HEADING_MARKER} ++([^a-z].*?)(?: {HEADING_MARKER})?\Z"
)

_ITEM_TEXT = rf"\S[^\n]*+(?:\n {{2,40}}+(?!{LIST_MARKER} +\S)\S[^\n]*+)*+"  # Indented lines continue a wrapped item.
LIST_ITEM = re.compile(rf"(?P<indent> {{0,20}})(?P<marker>{LIST_MARKER}) +(?P<text>{_ITEM_TEXT})")
_LIST = re.compile(rf"(?:^|\n)\f? {{0,20}}{LIST_MARKER} +{_ITEM_TEXT}(?:\n\n?\f? {{0,20}}{LIST_MARKER} +{_ITEM_TEXT})+")
_LIST_CONTINUATION = re.compile(rf"\n\f? {{0,20}}{LIST_MARKER} +\S")  # Its literal prefix makes it a fast precheck.
TABLE_ROW = re.compile(r"^\f?[^\n;:]{1,80}: [^\n;]{1,300}; [^\n;:]{1,80}: [^\n]+", re.MULTILINE)
"""A line that starts with two header-value pairs."""

_OPEN_SENTENCE = re.compile(r"(?:[^\s.!?。] |[a-z,]\r?\n)\f\Z")
_NON_WHITESPACE = re.compile(r"\S")
# Requires terminal punctuation, so that a heading stays with the text below it.
_PARAGRAPH_END = re.compile(r"[.!?。][\"'”’)\]]?(?=[ \t]*\r?\n)")
_BLANK_LINE = re.compile(r"[ \t]*\r?\n\s*\n")
_MAX_WRAPPED_LINE_CHARS = 200
_LOOKAHEAD_CHARS = 40
_MAX_HEADING_LINES = 4


def split_document(document: Document, language: str = "en") -> list[Passage]:
    """Split `document` into passages. None crosses a heading, or a page break that is outside a sentence."""
    text, url = document.text, document.metadata.get("url")
    passages, page, previous_start = [], 1 if "\f" in text else None, 0
    for section, section_start, section_end in _iter_sections(document):
        for offset, page_text in _iter_pages(text, section_start, section_end):
            for start, end in iter_chunks(page_text.rstrip(), language):
                page = advance_page(page, text, previous_start, offset + start)
                previous_start = offset + start
                passages.append(
                    Passage(
                        document_id=document.id,
                        title=document.title,
                        text=page_text[start:end],
                        start=offset + start,
                        url=url if isinstance(url, str) else None,
                        page=page,
                        section=section,
                    )
                )
    return passages


def advance_page(page: int | None, text: str, start: int, end: int) -> int | None:
    """Return the page at offset `end` of `text`, given the `page` at `start`. None means that it has no pages."""
    return page and page + text.count("\f", start, end)


def get_heading_name(text: str, heading: Heading) -> str:
    """Return the text of `heading` on one line, without the markup of plain text."""
    return " ".join(_HEADING_MARKUP.sub(r"\1", text[heading.start : heading.end].rstrip()).split())


def find_heading_end(text: str, name: str) -> int:
    """Return the end of the lines that start `text` and form the heading `name`, with any underline. Else 0."""
    ends = [match.start() for match in islice(re.finditer("\n", text), _MAX_HEADING_LINES)]
    ends = [end for end in ends if get_heading_name(text, Heading(0, end, 1)) == name]
    return len(text[: ends[-1]].rstrip()) if name and ends else 0


def iter_lists(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Yield each run of two or more list items from `start` on."""
    return _LIST.finditer(text, start) if _LIST_CONTINUATION.search(text, start) else iter(())


def find_table_rows(text: str) -> list[tuple[int, int]]:
    """Return the offsets of the lines of `text` that are table rows."""
    return [row.span() for row in TABLE_ROW.finditer(text)] if "; " in text else []  # The precheck is far faster.


def _iter_sections(document: Document) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """Yield each section's heading path and offsets. A heading with only subsections is omitted."""
    text, headings = document.text, document.headings
    yield (), 0, headings[0].start if headings else len(text)
    path: dict[int, str] = {}
    for heading, following in zip_longest(headings, headings[1:]):
        path = {level: name for level, name in path.items() if level < heading.level}
        path[heading.level] = get_heading_name(text, heading)[:MAX_HEADING_CHARS]
        end = following.start if following else len(text)
        is_parent = following and following.level > heading.level and heading.end - heading.start <= MAX_HEADING_CHARS
        if not is_parent or _NON_WHITESPACE.search(text, heading.end, end):
            yield tuple(path.values()), heading.start, end


def _iter_pages(text: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    """Yield the offset and text between page breaks, ignoring those inside a sentence or a list."""
    position = start
    while (position := text.find("\f", position, end) + 1) > 0:
        is_in_sentence = _OPEN_SENTENCE.search(text, max(start, position - 4), position)
        if not is_in_sentence and not LIST_ITEM.match(text, position):
            yield start, text[start : position - 1]
            start = position
    yield start, text[start:end]


def iter_chunks(text: str, language: str = "en") -> Iterator[tuple[int, int]]:
    """Yield the offsets of chunks of at most `MAX_CHARS`. `text` must not end with whitespace."""
    end = 0
    while match := _NON_WHITESPACE.search(text, end):
        start, end = match.start(), len(text)
        if (remaining := end - start) > MAX_CHARS:
            window = text[start : start + MAX_CHARS + _LOOKAHEAD_CHARS]
            target = min(TARGET_CHARS, remaining // 2)
            length = _find_paragraph_end(window, remaining) or _find_boundary(window, target, language)
            end = start + len(window[: _move_out_of_list(window, length, language)].rstrip())
        yield start, end


def _move_out_of_list(window: str, boundary: int, language: str) -> int:
    """Move a boundary that is inside a list or its lead-in: after the list, else before it, else between items."""
    for match in iter_lists(window):
        if match.end() <= boundary:
            continue
        preceding = window[: match.start()].rstrip()
        lead_in_start = max(iter_sentences_and_items(preceding, language))[0] if preceding else 0
        if boundary <= lead_in_start:
            break
        if match.end() <= MAX_CHARS:
            return match.end()
        if lead_in_start > MIN_CHARS // 2:
            return lead_in_start
        last_line_end = window.rfind("\n", match.start(), MAX_CHARS)
        return last_line_end if last_line_end > MIN_CHARS else boundary
    return boundary


def _find_paragraph_end(window: str, remaining: int) -> int | None:
    """Find the first blank line, or the first line break after a line that is too long to be hard-wrapped."""
    for match in _PARAGRAPH_END.finditer(window, MIN_CHARS - 1):
        end = match.end()
        if end > min(MAX_CHARS, remaining - MIN_CHARS // 2):
            break
        if _BLANK_LINE.match(window, end) or end - window.rfind("\n", 0, end) > _MAX_WRAPPED_LINE_CHARS:
            return end
    return None


def _find_boundary(window: str, target: int, language: str) -> int:
    """Find the sentence end nearest `target`, outside table rows. Else a line break, whitespace or MAX_CHARS."""
    for offsets in _iter_boundaries(window, language):
        if candidates := [offset for offset in offsets if 0 < offset <= MAX_CHARS and offset < len(window)]:
            return min(candidates, key=lambda offset: abs(offset - target))
    return MAX_CHARS


def _iter_boundaries(window: str, language: str) -> Iterator[list[int]]:
    rows = find_table_rows(window) if "\n" in window else []
    ends = (end for _, end in iter_sentences_and_items(window, language))
    yield [end for end in ends if not any(row_start < end < row_end for row_start, row_end in rows)]
    for pattern in (r"\n", r"\s"):
        yield [match.start() for match in re.finditer(pattern, window)]
