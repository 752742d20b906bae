"""Find headings and their levels, from bookmarks, structure tags and fonts."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from askspan.index_build.sources.pdf.page import Row, merge_spans
from askspan.index_build.sources.pdf.paragraphs import Paragraph

_LABEL = r"(?:chapter|part|appendix|section|annex|article)"
_LEADING_NUMBER = re.compile(rf"^(?:{_LABEL} )?(?:(?:\d+|[a-z]|[ivx]+)(?:[.-]\d+)*[.:)]? |[\d.]+)", re.IGNORECASE)
_NUMBER_WORD = (
    r"one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}teen|(?:twen|thir|for)ty-?\w{0,5}"
)
_LABEL_LINE = re.compile(rf"{_LABEL}(?: [\w-]{{1,12}})?\.?|\d{{1,2}}|{_NUMBER_WORD}|第.{{1,5}}章", re.IGNORECASE)
_NUMBERING = re.compile(r"(?:\d{1,2}|[A-Z](?=\.\d))((?:\.\d{1,2})*)\.? ")
_SECTION_START = re.compile(rf"(?!\d+ [a-z]){_NUMBERING.pattern}|(?i:{_LABEL})\b")
_LATER_SUBSECTION = re.compile(r"\w{1,2}(?:\.\d{1,2})*\.(?:[2-9]|\d\d)\.? ")
_FIRST_NUMBER = re.compile(r"(?:\w+[ .])*1\.?(?: |$)")
# A caption, the label of an admonition, or an emphasized URL or measurement.
_NOT_A_HEADING = re.compile(
    r"(?i:tab(?:\.|le|leau|la|el+[ae])|fig(?:\.|ur[ae])|abb(?:\.|ildung)|listing|example|algorithm|chart|diagram)"
    r"(?: (?:\d|[A-Z]\b|[IVX]+\b)|:)|(?i:note|warning|caution|tip|important|danger)[:!]?\Z|.*(?:://|: \d+\.\d)"
)
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_LETTER = re.compile(r"[^\W\d_]")
_MAX_LINES = 3
_MAX_CHARS = 200
_MAX_BOLD_CHARS = 100
_MIN_SIZE_RATIO = 1.12
_MAX_WRAP_DISTANCE = 2  # Between baselines, in ems.

type _Style = tuple[float, bool]


def mark_bookmarked_rows(regions: list[list[Row]], outline: list[tuple[str, int]]) -> None:
    """Replace the rows that show a bookmark's title by one span with its level. The largest match is taken."""
    titles = {_normalize_title(title) for title, _ in outline} - {""}
    prefixes = {title[:4] for title in titles}
    max_length = max(len(title) for title, _ in outline) + 20
    matches: dict[str, list[tuple[list[Row], int, int]]] = defaultdict(list)
    for rows in regions:
        for start, row in enumerate(rows):
            text = row[0].text if len(row) == 1 else " ".join([span.text for span in row])
            if len(text) > max_length or _normalize_title(text[:24])[:4] not in prefixes:
                continue
            for end in range(start + 1, min(start + _MAX_LINES, len(rows)) + 1):
                if (key := _normalize_title(text)) in titles:
                    matches[key].append((rows, start, end))
                if end < len(rows):
                    text = " ".join([text, *(span.text for span in rows[end])])
    for candidates in matches.values():
        candidates.sort(key=lambda match: (-round(match[0][match[1]][-1].size), not match[0][match[1]][-1].is_bold))
        candidates.reverse()
    for title, level in outline:
        if candidates := matches.get(_normalize_title(title), []):
            rows, start, end = candidates.pop()
            for index in range(start, end):
                rows[index] = [merge_spans(rows[index])]
                rows[index][0].heading_level = level


def is_first_part(heading: Paragraph, following: Paragraph) -> bool:
    """Return whether `heading` is a label such as "Chapter 3" above its title, or a title that wraps."""
    if _LABEL_LINE.fullmatch(" ".join(line.text for line in heading.lines[:2])):
        return True
    line = following.lines[0]
    is_close = line.baseline - heading.lines[-1].baseline < _MAX_WRAP_DISTANCE * line.size
    is_same_style = _get_style(heading) == _get_style(following)
    return is_close and is_same_style and len(heading.lines) < _MAX_LINES and not _NUMBERING.match(line.text)


def has_heading_style(paragraph: Paragraph, body_size: float, is_above_table: bool) -> bool:
    """Return whether `paragraph` is short, larger than the body text or bold, and not a caption."""
    first = paragraph.lines[0]
    is_large = first.size > _MIN_SIZE_RATIO * body_size
    if not (is_large or first.is_bold) or len(paragraph.lines) > _MAX_LINES or first.is_standalone:
        return False
    text = " ".join(line.text for line in paragraph.lines)
    if len(text) > _MAX_CHARS or paragraph.marker == "-" or _NOT_A_HEADING.match(text) or text[-1] in ",;":
        return False
    if not _LETTER.search(text):
        return is_large and text.isdecimal()
    if len(text) == 1 and text.isascii():  # A letter of an index.
        return False
    is_sentence = text[-1] in ".。" and len(text) > 40
    if is_large:
        return not is_sentence and (first.size > 1.25 * body_size or not paragraph.is_code)
    if not all(line.is_bold for line in paragraph.lines) or paragraph.is_code or first.size < 0.93 * body_size:
        return False
    indent = first.left - paragraph.left_edge
    is_centered = abs(paragraph.right_edge - first.right - indent) < 2 * first.size
    is_aligned = indent < 2 * first.size or (is_centered and not is_above_table)
    is_title = len(text) <= _MAX_BOLD_CHARS and not is_sentence and text[0].isalnum() and not text[0].islower()
    return (
        is_title and (is_aligned or bool(_NUMBERING.match(text))) and (text[-1] not in ".:" or bool(paragraph.marker))
    )


def reduce_title_page(elements: Sequence[object], headings: list[Paragraph]) -> None:
    """On a first page with almost no body text, keep only the largest of `headings`. The rest are authors and dates."""
    body = [element for element in elements if not (isinstance(element, Paragraph) and element.heading_level)]
    lines = [element.lines for element in body if isinstance(element, Paragraph)]
    if (
        headings
        and len(lines) == len(body) <= _MAX_LINES
        and all(len(text) == 1 and text[0].text[-1] != "." for text in lines)
    ):
        title = max(headings, key=_get_style)
        for heading in headings:
            heading.heading_level = int(heading is title)
        headings[:] = [title]


def assign_levels(all_headings: Sequence[Paragraph], inferred: set[Paragraph]) -> None:
    """Set the level of `inferred` headings: that of declared ones in the same style, or else by size and number."""
    counts: dict[_Style, Counter[int]] = defaultdict(Counter)
    by_style = defaultdict(list)
    for heading in all_headings:
        if heading in inferred:
            by_style[_get_style(heading)].append(heading)
        else:
            counts[_get_style(heading)][heading.heading_level] += 1
    level = 0
    for style in sorted({*counts, *by_style}, reverse=True):
        headings = by_style[style]
        if style in counts:
            for heading in headings:
                heading.heading_level = counts[style].most_common(1)[0][0]
            level = max(counts[style])
            continue
        # Numbers such as "2" and "2.1" distinguish levels that share a style.
        depths = [match[1].count(".") if (match := _NUMBERING.match(h.lines[0].text)) else None for h in headings]
        known_depths = sorted({depth for depth in depths if depth is not None})
        for heading, depth in zip(headings, depths, strict=True):
            heading.heading_level = level + 1 + (0 if depth is None else known_depths.index(depth))
        level += max(1, len(known_depths))
    _demote_interruptions(all_headings, inferred)


def _demote_interruptions(all_headings: Sequence[Paragraph], inferred: set[Paragraph]) -> None:
    """Unmark large text, such as a figure's label, that would become the parent of a declared or numbered section."""
    anchors = {h for h in all_headings if h not in inferred or _SECTION_START.match(h.lines[0].text)}
    start = next((index for index, heading in enumerate(all_headings) if heading in anchors), 0)
    heading_styles = {_get_style(heading) for heading in (*all_headings[:start], *anchors)}
    min_level, has_earlier_sibling = 0, False
    for heading in reversed(all_headings[start:]):
        if heading in anchors:
            is_restart = heading in inferred and _FIRST_NUMBER.match(heading.lines[0].text)
            min_level = 0 if is_restart else heading.heading_level
            has_earlier_sibling = bool(_LATER_SUBSECTION.match(heading.lines[0].text))  # 4.7 has the parent of 4.6.
        elif heading.heading_level < min_level and (has_earlier_sibling or _get_style(heading) not in heading_styles):
            heading.heading_level = 0


def _get_style(heading: Paragraph) -> _Style:
    line = heading.lines[-1]
    return round(2 * line.size) / 2, line.is_bold


def _normalize_title(title: str) -> str:
    return _NON_ALPHANUMERIC.sub("", _LEADING_NUMBER.sub("", title.strip())).casefold()
