"""Find tables by the alignment of their text."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from askspan.index_build.sources.pdf.page import Row, Rule, Span
from askspan.index_build.sources.pdf.ruled_tables import Table, TableCell

# Distances are in ems.
_MAX_ROW_DISTANCE = 3.6
_MAX_LINE_DISTANCE = 1.45
_MAX_WORD_GAP = 1.5
_MAX_COLUMNS = 200
_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?\d[\d.,]*\)? ?%?")
_OPEN_EQUATION = re.compile(r"^= |(?:^| )=\Z")

type _Column = tuple[float, float]


def iter_tables_and_rows(rows: list[Row], rules: list[Rule]) -> Iterator[Table | Row]:
    """Yield `rows`, with each run that aligns in columns replaced by a table. `rules` are the horizontal rules."""
    start = 0
    while start < len(rows):
        end = _find_run_end(rows, start) if len(rows[start]) > 1 else start + 1
        if end > start + 1 and (table := _build_table(rows[start:end], rules)):
            yield table
        else:
            yield from rows[start:end]
        start = end


def build_continued_row(row: Row, table: Table) -> Table | None:
    """Return `row` as a table of one row if it has a span in each column of `table`, which ends the previous page."""
    if len(row) != len(table.column_lefts) or row[0].heading_level:
        return None
    if any(span.right < left for span, left in zip(row, table.column_lefts, strict=True)):
        return None
    return Table([[TableCell([span]) for span in row]], table.column_lefts, table.right, row[0].baseline)


def _find_run_end(rows: list[Row], start: int) -> int:
    """Return the index after the rows with several spans from `start`, and the wrapped lines of their cells."""
    end, reference = start + 1, rows[start]
    for index in range(start + 1, len(rows)):
        row, previous = rows[index], rows[index - 1]
        span = row[0]
        distance = (span.baseline - previous[0].baseline) / span.size
        if distance > _MAX_ROW_DISTANCE or span.heading_level or not span.text:
            break
        if len(row) < 3 and span.left < reference[0].right and span.size > 1.2 * reference[0].size:
            break
        if len(row) > 1:
            is_new_header = span.is_bold and row[-1].is_bold and not reference[-1].is_bold and index > start + 1
            if distance > 2 * _MAX_LINE_DISTANCE - 0.7 and (is_new_header or _is_crossing(row, reference)):
                break
            end, reference = index + 1, row if len(row) >= len(reference) else reference
            continue
        overlap_count = sum(span.left < other.right and other.left < span.right for other in reference)
        is_in_first_column = span.left < reference[0].right
        if (overlap_count > 1 and is_in_first_column) or span.left < reference[0].left - 4 * span.size:
            break
        row_distance = (
            (previous[0].baseline - rows[index - 2][0].baseline) / span.size if index > start + 1 else distance
        )
        if is_in_first_column and distance > max(1.3 * row_distance, _MAX_LINE_DISTANCE):
            break
        if distance < _MAX_LINE_DISTANCE and end == index and (not is_in_first_column or not span.text[0].isupper()):
            end = index + 1
        elif index > end:  # One line, such as a group's label, may stand between rows.
            break
    return end


def _is_crossing(row: Row, other: Row) -> bool:
    """Return whether a span of either row covers a gap of the other."""
    return any(
        span.left < first.right and second.left < span.right
        for spans, cells in ((row, other), (other, row))
        for span in spans[:_MAX_COLUMNS]
        for first, second in pairwise(cells[:_MAX_COLUMNS])
    )


def _build_table(rows: list[Row], rules: list[Rule]) -> Table | None:
    full_rows = [row for row in rows if len(row) > 1]
    if len(full_rows) < 2 or _is_justified_text(full_rows) or _is_equation(full_rows):
        return None
    columns = _find_columns(full_rows)
    if not 1 < len(columns) <= _MAX_COLUMNS:
        return None
    lefts, rights = [left for left, _ in columns], [right for _, right in columns]

    def find_column_range(span: Span) -> tuple[int, int]:
        first = min(bisect(rights, span.left), len(columns) - 1)
        return first, max(first + 1, bisect(lefts, span.right))

    ranges = {span: find_column_range(span) for row in rows for span in row}
    if sum(end - start > 1 for start, end in ranges.values()) > len(ranges) / 4:
        return None
    table_rows = []
    for lines in _group_lines(
        rows, [rule for rule in rules if rule.start < rights[0] and lefts[-1] < rule.end], ranges
    ):
        cells, column = [], 0
        for span in sorted((span for line in lines for span in line), key=ranges.__getitem__):
            start, end = ranges[span]
            if start >= column:
                cells += [TableCell() for _ in range(start - column)] + [TableCell(column_span=end - start)]
                column = end
            cells[-1].spans.append(span)
        table_rows.append(cells + [TableCell() for _ in range(len(columns) - column)])
    return Table(table_rows, lefts, rights[-1], rows[0][0].baseline)


def _is_equation(rows: list[Row]) -> bool:
    """Return whether `rows` are equations aligned at "=", or one equation with a few cases."""
    return sum(any(_OPEN_EQUATION.search(span.text) for span in row) for row in rows) >= len(rows) / 3


def _is_justified_text(rows: list[Row]) -> bool:
    """Return whether the gaps in `rows` are stretched spaces, which are narrow and do not align."""
    gaps = [max(second.left - first.right for first, second in pairwise(row)) / row[0].size for row in rows]
    if median(gaps) > 2 * _MAX_WORD_GAP:
        return False
    word_gaps = [[second.left - first.right for first, second in pairwise(row)] for row in rows if len(row) > 2]
    if len(word_gaps) > 1 and all(max(row) - min(row) < 1 for row in word_gaps) and rows[1][-1].text.islower():
        return True
    is_flush = abs(rows[0][-1].right - rows[1][-1].right) < 1 and not _NUMBER.fullmatch(rows[1][-1].text)
    if len(rows) == 2 and (is_flush or min(map(len, rows)) == 2) and max(gaps) < _MAX_WORD_GAP:
        return True
    edges = Counter(
        (kind, offset, position // 4 + offset * (position % 4 > 2))  # Two grids, so that no cell edge splits a group.
        for row in rows
        for span, next_span in pairwise(row)
        for kind, position in enumerate((next_span.left, span.right, (next_span.left + next_span.right) / 2))
        for offset in (0, 1)
    )
    return max(edges.values()) <= len(rows) / 2


def _find_columns(rows: list[Row]) -> list[_Column]:
    """Take the columns from the rows with the most spans, then widen or add columns for the other rows."""
    counts = Counter(map(len, rows))
    span_count = max(counts, key=lambda count: (counts[count] * count**2, count))
    columns: list[_Column] = []
    for span in sorted((span for row in rows if len(row) == span_count for span in row), key=lambda span: span.left):
        if columns and span.left < columns[-1][1]:
            columns[-1] = columns[-1][0], max(span.right, columns[-1][1])
        else:
            columns.append((span.left, span.right))
    for span in (span for row in rows if len(row) != span_count for span in row):
        if len(columns) > _MAX_COLUMNS:
            break
        indexes = [index for index, (left, right) in enumerate(columns) if left < span.right and span.left < right]
        if not indexes:
            columns.insert(bisect(columns, (span.left, span.right)), (span.left, span.right))
        elif len(indexes) == 1:
            left, right = columns[indexes[0]]
            columns[indexes[0]] = min(left, span.left), max(right, span.right)
    return _merge_offset_headers(columns, rows)


def _merge_offset_headers(columns: list[_Column], rows: list[Row]) -> list[_Column]:
    """Merge a column that has only a header with an adjacent one that has none, as left and right alignment give."""
    header = rows[0]
    if len(header) >= len(columns) or len(header) != max(map(len, rows)):
        return columns
    merged: list[_Column] = []
    previous_kind = None
    for left, right in columns:
        has_header = any(left <= span.left < right for span in header)
        has_data = any(left <= span.left < right for row in rows[1:] for span in row)
        kind = (has_header, has_data)
        if has_header != has_data and previous_kind == (has_data, has_header):
            merged[-1], previous_kind = (merged[-1][0], right), None
        else:
            merged.append((left, right))
            previous_kind = kind
    return merged


def _group_lines(rows: list[Row], rules: list[Rule], ranges: dict[Span, tuple[int, int]]) -> list[list[Row]]:
    """Group the lines of a table into its rows, by the rules between them or else by their spacing and content."""
    positions = sorted(rule.position for rule in rules)
    bands = [bisect(positions, row[0].baseline - row[0].size / 3) for row in rows]
    is_ruled = len(set(bands)) > 3 and max(Counter(bands).values()) < len(rows) / 2
    distances = [(row[0].baseline - previous[0].baseline) / row[0].size for previous, row in pairwise(rows)]
    row_distance = sorted(distances)[len(distances) * 3 // 4]
    groups = [[rows[0]]]
    for index, (row, distance) in enumerate(zip(rows[1:], distances, strict=True)):
        first_line = groups[-1][0]
        has_number = any(_NUMBER.fullmatch(span.text) for span in row)
        if bands[index] != bands[index + 1]:
            is_continuation = False
        elif distance < 0.8 or (is_ruled and not has_number):
            is_continuation = True
        elif has_number or distance > _MAX_LINE_DISTANCE + 0.2:
            is_continuation = False
        elif ranges[row[0]][0] > ranges[first_line[0]][0]:
            is_continuation = len(row) == 1 or distance < 0.9 * row_distance or not row[0].text[0].isupper()
        else:
            is_continuation = distance < 0.85 * row_distance and len(row) < len(first_line)
            is_continuation |= first_line[0].text[0].isupper() and (row[0].text[0].islower() or row[0].text[0] == "(")
            is_continuation &= distance < 0.9 * row_distance or len(row) < len(first_line)
        if is_continuation:
            groups[-1].append(row)
        else:
            groups.append([row])
    return groups
