"""Split a page into regions of one column each, in reading order."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median

from askspan.index_build.sources.pdf.page import Row, Span, group_rows

_MAX_DEPTH = 5
_MAX_CANDIDATES = 4
_MIN_COLUMN_WIDTH = 8  # In ems.
_MIN_PROSE_CHARS = 20
_MIN_LIST_ROWS = 15


def split_columns(rows: list[Row], depth: int = 0) -> Iterator[list[Row]]:
    """Yield the regions of `rows`. Text above, between and below a band of columns is a region of its own."""
    if depth < _MAX_DEPTH and any(len(row) > 1 for row in rows):
        for gutter in _find_gutter_candidates(rows):
            if len(regions := _split_at_gutter(rows, gutter)) > 1:
                for region in filter(None, regions):
                    yield from split_columns(region, depth + 1)
                return
    yield rows


def _find_gutter_candidates(rows: list[Row]) -> list[float]:
    """Return the x positions just before which many long spans start."""
    left = min(row[0].left for row in rows)
    weights: Counter[int] = Counter()
    for row in rows:
        for span in row:
            if span.left - left > _MIN_COLUMN_WIDTH * span.size:
                weights[int(span.left // 2)] += min(len(span.text), 60)
    return [2 * position - 2 for position, weight in weights.most_common(_MAX_CANDIDATES) if weight > 40]


def _split_at_gutter(rows: list[Row], gutter: float) -> list[list[Row]]:
    regions: list[list[Row]] = [[]]
    for is_crossed, group in groupby(rows, lambda row: any(span.left < gutter < span.right for span in row)):
        band = list(group)
        start = len(band) if is_crossed else _find_band_start(band, gutter)
        left = [span for row in band[start:] for span in row if span.left < gutter]
        right = [span for row in band[start:] for span in row if span.left >= gutter]
        if len(left) > 1 and len(right) > 1 and _are_columns(left, right):
            regions[-1] += band[:start]
            regions += group_rows(left), group_rows(right), []
        else:
            regions[-1] += band
    return regions


def _find_band_start(band: list[Row], gutter: float) -> int:
    """Return the index after the few rows above the second column, such as a short title or a paragraph's end."""
    start = next((index for index, row in enumerate(band) if row[-1].left >= gutter), 0)
    return start if start <= 2 else 0


def _are_columns(left: list[Span], right: list[Span]) -> bool:
    """Distinguish two columns of text from the two sides of a table."""
    prose_count = _is_prose(left) + _is_prose(right)
    # A column is drawn whole before the next, but a table is drawn row by row.
    sides = [is_right for _, is_right in sorted([(s.order, False) for s in left] + [(s.order, True) for s in right])]
    is_ordered = any(span.order for span in right) and sum(a != b for a, b in pairwise(sides)) <= 1 + len(sides) // 20
    if not is_ordered:
        is_code = all(span.is_monospace for span in left + right)  # With comments at the ends of its lines.
        return not is_code and prose_count == 2 and _has_running_text(left) and _has_running_text(right)
    left_baselines = {round(span.baseline) for span in left}
    aligned_count = sum(round(span.baseline) in left_baselines for span in right)
    is_long = min(len(left), len(right)) > _MIN_LIST_ROWS
    return prose_count > 0 or is_long or (aligned_count < len(right) / 2 and min(len(left), len(right)) > 2)


def _is_prose(spans: list[Span]) -> bool:
    """Return whether most text is in long lines of about equal width."""
    long_spans = [
        span for span in spans if len(span.text) >= _MIN_PROSE_CHARS or span.right - span.left > 12 * span.size
    ]
    if len(long_spans) < max(1, len(spans) / 2):
        return False
    width = median(span.right - span.left for span in long_spans)
    return sum(0.75 < (span.right - span.left) / width < 1.33 for span in long_spans) >= 0.6 * len(long_spans)


def _has_running_text(spans: list[Span]) -> bool:
    """Return whether sentences continue from line to line, which the cells of a table do not."""
    continued_count = sum(not span.text[:1].isupper() and not span.text[:1].isdigit() for span in spans[1:])
    return continued_count >= 0.4 * (len(spans) - 1)
