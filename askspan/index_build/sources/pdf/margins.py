"""Remove running headers, running footers and page numbers."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from askspan.index_build.sources.pdf.page import Page, Row

_MAX_ROWS = 3
_MARGIN_RATIO = 0.18
_MIN_BODY_GAP = 1.7  # Between baselines, in ems.
_MIN_PAGE_NUMBER_GAP = 1.5
_MIN_TABLE_GAP = 3  # A closer row with cells is part of a table, whose header may repeat on each page.
_MAX_SIZE_RATIO = 1.15
_POSITION_TOLERANCE = 4
_NUMBER = re.compile(r"(?<!\d)\d{1,5}(?!\d)")
_PAGE_NUMBER = re.compile(
    r"(?:page |p\. |[-–—] ?)?(?P<number>\d{1,4}|[ivx]{1,6})(?: ?(?:/|of) ?\d{1,4}| ?[-–—])?", re.I
)


@dataclass(slots=True, eq=False)
class _Candidate:
    """A row in a page's top or bottom margin."""

    page_index: int
    row: Row
    position: int
    """The rounded baseline, which is negative if measured from the bottom."""
    is_large: bool
    is_running: bool = False


def remove_running_rows(pages: Sequence[Page], page_rows: list[list[Row]], body_size: float) -> None:
    """Delete from `page_rows` the margin rows that repeat on other pages or hold the page number."""
    candidates = [
        _Candidate(index, row, round(distance / _POSITION_TOLERANCE), row[0].size > _MAX_SIZE_RATIO * body_size)
        for index, (page, rows) in enumerate(zip(pages, page_rows, strict=True))
        for row, distance in _iter_margin_rows(rows, page.height)
    ]
    groups: dict[tuple[int, Hashable], list[_Candidate]] = defaultdict(list)
    for candidate in candidates:
        for key in _iter_keys(candidate):
            groups[candidate.position, key].append(candidate)
    for (position, key), group in groups.items():
        nearby = {other.page_index for offset in (-1, 0, 1) for other in groups.get((position + offset, key), ())}
        for candidate in group:
            if candidate.is_large:  # The first of a repeated title stays.
                candidate.is_running |= len(nearby) > max(1, len(pages) / 2) and candidate.page_index > min(nearby)
            else:
                candidate.is_running |= _is_repeated(candidate.page_index, nearby, len(pages))
    titles = {_get_letters(row) for rows in page_rows for row in rows if row[0].size > _MAX_SIZE_RATIO * body_size}
    _mark_varying_rows(candidates, len(pages), titles - {""})
    running_spans = {row[0] for row in _find_numbered_rows(page_rows, body_size)}
    for _, margin in groupby(candidates, lambda item: (item.page_index, item.position < 0)):
        is_in_body = False  # A repeated row below a title, such as "Synopsis" in each manual page, is content.
        for candidate in margin:
            if (candidate.is_running and not is_in_body) or _is_page_number(candidate, len(pages)):
                running_spans.add(candidate.row[0])
            is_in_body |= candidate.position > 0 and candidate.row[0] not in running_spans
    for rows in page_rows:
        rows[:] = [row for row in rows if row[0] not in running_spans]


def _find_numbered_rows(page_rows: list[list[Row]], body_size: float) -> list[Row]:
    """Return the first and last rows with the page number at its usual height, however close they are to the body."""
    groups = defaultdict(list)
    for page_index, rows in enumerate(page_rows):
        for row in rows[:1] + rows[1:][-1:]:
            for offset in _get_page_offsets(row, page_index):
                if len(row) == 1 or row[0].size <= _MAX_SIZE_RATIO * body_size:
                    groups[round(row[0].baseline), offset].append(row)
    return [row for rows in groups.values() if len(rows) > max(4, len(page_rows) / 2) for row in rows]


def _get_page_offsets(row: Row, page_index: int) -> set[int]:
    """Return the difference from `page_index` of a page number at either end of `row`."""
    matches = (_PAGE_NUMBER.fullmatch(span.text) for span in (row[0], row[-1]))
    return {int(match["number"]) - page_index for match in matches if match and match["number"].isdecimal()}


def _iter_margin_rows(rows: list[Row], height: float) -> Iterator[tuple[Row, float]]:
    """Yield the outer rows that a gap separates from the body, with their distance from the top or the bottom."""
    for outer_rows, origin in ((rows[: _MAX_ROWS + 1], 0), (rows[: -_MAX_ROWS - 2 : -1], height)):
        count = 0
        for index, row in enumerate(outer_rows[:_MAX_ROWS]):
            if abs(row[0].baseline - origin) > _MARGIN_RATIO * height or row[0].is_standalone:
                break
            if index + 1 == len(rows):
                count = count or int(len(row) == 1 and len(row[0].text) < 80 and row[0].text[-1] not in ".!?。")
                break
            inner_row = outer_rows[index + 1]
            min_gap = _MIN_TABLE_GAP if len(row) > 1 and len(inner_row) > 1 else _MIN_BODY_GAP
            if (len(row) == 1 or len(row) != len(inner_row) or row[0].size < inner_row[0].size) and any(
                _PAGE_NUMBER.fullmatch(span.text) for span in (row[0], row[-1])
            ):
                min_gap = _MIN_PAGE_NUMBER_GAP
            if abs(inner_row[0].baseline - row[0].baseline) > min_gap * row[0].size:
                count = index + 1
        yield from ((row, row[0].baseline - origin) for row in outer_rows[:count])


def _iter_keys(candidate: _Candidate) -> Iterator[Hashable]:
    """Yield values that are equal for rows with the same text, or with numbers that count the pages."""
    text = " ".join(sorted(span.text for span in candidate.row))
    yield text
    if candidate.is_large:
        return
    for match in list(_NUMBER.finditer(text))[-4:]:
        yield text[: match.start()], int(match[0]) - candidate.page_index, text[match.end() :]
    yield from _get_page_offsets(candidate.row, candidate.page_index)


def _is_repeated(page_index: int, page_indexes: set[int], page_count: int) -> bool:
    """Return whether `page_indexes` has nearby pages. A distant repeat is a coincidence, such as a common heading."""
    count = sum(page_index + offset in page_indexes for offset in (-4, -3, -2, -1, 1, 2, 3, 4))
    return count >= (1 if page_count <= 4 else 2)


def _mark_varying_rows(candidates: list[_Candidate], page_count: int, titles: set[str]) -> None:
    """Mark all rows at a position where most pages have a running row, or a small copy of one of `titles`."""
    by_position = defaultdict(list)
    for candidate in candidates:
        by_position[candidate.position, round(candidate.row[0].size)].append(candidate)
    for group in by_position.values():
        running_count = sum(item.is_running or _get_letters(item.row) in titles for item in group)
        if running_count > max(2, page_count / 3, len(group) / 2):
            for candidate in group:
                candidate.is_running |= not candidate.is_large


def _get_letters(row: Row) -> str:
    return "".join(char for span in row for char in span.text.casefold() if char.isalpha())


def _is_page_number(candidate: _Candidate, page_count: int) -> bool:
    if candidate.row[-1].text.removeprefix("Page ").replace(" of ", "/") == f"{candidate.page_index + 1}/{page_count}":
        return True
    match = len(candidate.row) == 1 and not candidate.is_large and _PAGE_NUMBER.fullmatch(candidate.row[0].text)
    if not match:
        return False
    return int(match["number"]) <= page_count if match[0].isdecimal() else not match[0].isupper()
