"""Find tables whose cells are enclosed by rules."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from askspan.index_build.sources.pdf.graphics import RULE_TOLERANCE
from askspan.index_build.sources.pdf.page import Page, Rule, Span, group_rows

_MAX_RULES = 500  # In each direction. A page with more is a drawing.
_MAX_SLOTS = 20_000
_TERM = re.compile(r"(?![a-z]+\Z)[\w.]*[^\W_]")  # One token, other than a lowercase word.
_NUMBER = re.compile(r"[-+−<>=≤≥]? ?[$€£¥]? ?\d[\d.,]* ?[^\d\s]{0,3}")


@dataclass(slots=True, eq=False)
class TableCell:
    spans: list[Span] = field(default_factory=list)
    column_span: int = 1
    row_span: int = 1


@dataclass(slots=True)
class Table:
    rows: list[list[TableCell]]
    """A merged cell is listed only in its first row."""
    column_lefts: list[float]
    right: float
    top: float
    has_header: bool = False
    """Whether the only rule between rows is below the first."""


def extract_ruled_tables(page: Page, spans: list[Span]) -> tuple[list[Table], list[Span]]:
    """Return the ruled tables of `page`, and those of `spans` that are outside them."""
    tables = []
    for horizontal, vertical in _iter_grids(page.horizontal_rules, page.vertical_rules):
        xs, ys = _find_edges(vertical, horizontal), _find_edges(horizontal, vertical)
        if len(xs) < 3 or len(ys) < 2 or len(xs) * len(ys) > _MAX_SLOTS:
            continue
        inside = [span for span in spans + page.rotated_spans if _is_inside(span, xs, ys)]
        slots = _fill_slots(xs, ys, horizontal, vertical, inside)
        row_rules = [rule for row in slots for rule in _infer_row_rules(row, xs)]
        has_header = len(slots) == 2 and bool(row_rules) and row_rules[0].position > ys[1]
        if row_rules:
            ys = sorted({*ys, *(rule.position for rule in row_rules)})
            if len(xs) * len(ys) > _MAX_SLOTS:
                continue
            slots = _fill_slots(xs, ys, horizontal + row_rules, vertical, inside)
        if len(slots) > 1 and _is_table(slots):
            seen: set[TableCell] = set()
            rows = []
            for row in slots:
                rows.append([cell for cell in dict.fromkeys(row) if cell not in seen])
                seen.update(row)
            tables.append(Table(rows, xs[:-1], xs[-1], ys[0], has_header))
            used = set(inside)
            spans = [span for span in spans if span not in used]
            page.rotated_spans = [span for span in page.rotated_spans if span not in used]
    return tables, spans


def _iter_grids(horizontal: list[Rule], vertical: list[Rule]) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """Yield each set of connected rules."""
    if not (0 < len(horizontal) <= _MAX_RULES and 0 < len(vertical) <= _MAX_RULES):
        return
    ys, lefts, rights = np.array(horizontal).T[:, :, None]
    xs, tops, bottoms = np.array(vertical).T
    touches = (lefts - RULE_TOLERANCE < xs) & (xs < rights + RULE_TOLERANCE)
    touches &= (tops - RULE_TOLERANCE < ys) & (ys < bottoms + RULE_TOLERANCE)
    remaining = touches.any(axis=1)
    while remaining.any():
        rows, pending = np.zeros(len(horizontal), bool), np.arange(len(horizontal)) == remaining.argmax()
        columns = np.zeros(len(vertical), bool)
        while pending.any():
            rows |= pending
            new_columns = touches[pending].any(axis=0) & ~columns
            columns |= new_columns
            pending = touches[:, new_columns].any(axis=1) & ~rows
        remaining &= ~rows
        yield [horizontal[i] for i in np.flatnonzero(rows)], [vertical[i] for i in np.flatnonzero(columns)]


def _find_edges(rules: list[Rule], crossing_rules: list[Rule]) -> list[float]:
    """Return the positions of `rules`, with the ends of `crossing_rules` where the table has no outer border."""
    edges = sorted({rule.position for rule in rules})
    start, end = min(rule.start for rule in crossing_rules), max(rule.end for rule in crossing_rules)
    return [start] * (start < edges[0] - 2 * RULE_TOLERANCE) + edges + [end] * (end > edges[-1] + 2 * RULE_TOLERANCE)


def _is_inside(span: Span, xs: list[float], ys: list[float]) -> bool:
    return ys[0] < span.baseline - span.size / 3 < ys[-1] and xs[0] < span.left + 1 < xs[-1]


def _fill_slots(
    xs: list[float], ys: list[float], horizontal: list[Rule], vertical: list[Rule], spans: list[Span]
) -> list[list[TableCell]]:
    """Return the cell in each slot of the grid, with its `spans`. Slots with no rule between them share a cell."""
    has_top, has_left = _find_borders(horizontal, ys, xs), _find_borders(vertical, xs, ys).T
    slots: list[list[TableCell]] = []
    for tops, lefts in zip(has_top.tolist(), has_left.tolist(), strict=True):
        starts = [0, *(column for column in range(1, len(lefts)) if lefts[column])]
        row: list[TableCell] = []
        for start, end in zip(starts, [*starts[1:], len(lefts)], strict=True):
            above = slots[-1][start] if slots and not any(tops[start:end]) else None
            if above and above.column_span == end - start and above is slots[-1][end - 1]:
                above.row_span += 1
                row += [above] * (end - start)
            else:
                row += [TableCell(column_span=end - start)] * (end - start)
        slots.append(row)
    for span in spans:
        slots[bisect(ys, span.baseline - span.size / 3) - 1][bisect(xs, span.left + 1) - 1].spans.append(span)
    return slots


def _infer_row_rules(row: list[TableCell], xs: list[float]) -> list[Rule]:
    """Return the rules that would separate the data rows in one ruled `row`, if it has several.

    The evidence is a cell with one value on each line. A data row starts where the first cell with several lines and a
    later cell both start an entry. A cell to the left of those labels the whole group.
    """
    lines_by_cell = {cell: group_rows(cell.spans) for cell in row if cell.row_span == 1 and len(cell.spans) > 1}
    stacks = {cell: [line[0] for line in lines] for cell, lines in lines_by_cell.items() if len(lines) > 1}
    if len(stacks) < 2 or any(len(spans) < len(cell.spans) for cell, spans in stacks.items()):
        return []  # A line with several spans has columns that the rules do not separate.
    labels, *others = stacks.values()
    label_baselines = _find_entry_baselines(labels)
    columns = [(spans, _find_entry_baselines(spans) & label_baselines) for spans in others]
    if not any(
        (len(shared) == len(spans) and _has_values(spans)) or (len(shared) == len(labels) > 2 and _has_values(labels))
        for spans, shared in columns
    ):
        return []
    starts = [span for span in labels[1:] if any(round(span.baseline) in shared for _, shared in columns)]
    return [Rule(span.baseline - 0.85 * span.size, xs[row.index(next(iter(stacks)))], xs[-1]) for span in starts]


def _find_entry_baselines(lines: list[Span]) -> set[int]:
    """Return the rounded baselines of `lines`, except lowercase lines that continue a capitalized entry."""
    return {round(line.baseline) for line in lines if not (lines[0].text[0].isupper() and line.text[0].islower())}


def _has_values(lines: list[Span]) -> bool:
    """Return whether `lines` are numbers, repeats or a list of single terms, rather than one wrapped text."""
    texts = [line.text for line in lines]
    are_terms = len(texts) > 2 and all(map(_TERM.fullmatch, texts))
    return are_terms or len(set(texts)) < len(texts) or all(map(_NUMBER.fullmatch, texts))


def _find_borders(rules: list[Rule], edges: list[float], crossing_edges: list[float]) -> np.ndarray:
    """Return whether a rule at each of `edges` but the last covers each interval of `crossing_edges`."""
    middles = np.convolve(crossing_edges, [0.5, 0.5], "valid")
    borders = np.zeros((len(edges), len(middles)), bool)
    for rule in rules:
        borders[bisect(edges, rule.position) - 1] |= (rule.start < middles) & (middles < rule.end)
    return borders[:-1]


def _is_table(slots: list[list[TableCell]]) -> bool:
    """Reject charts, page frames, and tables whose rules do not separate the data rows."""
    rows = [[cell for cell in dict.fromkeys(row) if cell.spans] for row in slots]
    full_rows = [row for row in rows if len(row) > 1]
    if len(full_rows) < max(1 + (len(rows) > 2), len(rows) / 3):
        return False
    line_counts = [[len({round(span.baseline) for span in cell.spans}) for cell in row] for row in full_rows]
    has_unruled_rows = any(min(counts) > 1 or counts[0] > 3 for counts in line_counts[1:])
    return not (has_unruled_rows and len(rows) <= 3 and _has_short_cells(full_rows))


def _has_short_cells(rows: list[list[TableCell]]) -> bool:
    """Return whether few lines of the first column continue the line above them."""
    spans = [span for row in rows for span in row[0].spans[1:]]
    return sum(span.text[0].islower() for span in spans) <= len(spans) / 3
