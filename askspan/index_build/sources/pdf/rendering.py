"""Convert the paragraphs, tables and notes of a document to blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from askspan.index_build.sources.blocks import Block
from askspan.index_build.sources.pdf.hyphenation import LineJoiner
from askspan.index_build.sources.pdf.page import group_rows, merge_spans
from askspan.index_build.sources.pdf.paragraphs import Paragraph
from askspan.index_build.sources.pdf.ruled_tables import Table, TableCell
from askspan.index_build.sources.tables import Cell, iter_row_blocks

_HEADER_SAMPLE_ROWS = 4  # A continued table is rendered below this many of its first rows, which give its headers.
_MAX_COLUMN_SHIFT = 25  # In points. Facing pages may have different margins.


@dataclass(frozen=True, slots=True)
class Note:
    text: str


class PageBreak:
    """A page break that is outside a paragraph."""


type Element = Paragraph | Table | Note | PageBreak


def render_elements(elements: Iterable[Element], joiner: LineJoiner) -> Iterator[Block]:
    """Yield the blocks of `elements`. A table that continues on the next page keeps its headers."""
    item_lefts: list[float] = []
    open_table: Table | None = None
    first_rows: list[list[Cell]] = []
    is_page_start = False
    for element in elements:
        match element:
            case PageBreak():
                is_page_start = True
                yield Block("page_break")
            case Note():
                yield Block("note", element.text)
            case Paragraph():
                open_table, is_page_start = None, False
                yield _render_paragraph(element, joiner, item_lefts)
            case Table():
                rows = [[_render_cell(cell, joiner) for cell in row] for row in element.rows]
                if element.has_header:
                    rows[0] = [replace(cell, is_bold=True) for cell in rows[0]]
                if open_table and is_page_start and _has_same_columns(open_table, element):
                    yield from _iter_continued_rows(first_rows, rows)
                else:
                    open_table, first_rows = element, rows[:_HEADER_SAMPLE_ROWS]
                    yield from iter_row_blocks(rows)
                is_page_start = False


def _render_paragraph(paragraph: Paragraph, joiner: LineJoiner, item_lefts: list[float]) -> Block:
    """Return the block for `paragraph`. `item_lefts` holds the positions of the open list levels, and is updated."""
    texts = [line.text for line in paragraph.lines]
    for index in paragraph.page_starts:
        texts[index] = f"\f{texts[index]}"
    if paragraph.is_code and not (paragraph.heading_level or paragraph.marker):
        return Block("paragraph", "\n".join(texts).replace("\n\f", " \f"))
    text, first = joiner.join_lines(texts), paragraph.lines[0]
    while item_lefts and first.left < item_lefts[-1] + first.size / 2:
        item_lefts.pop()
    if paragraph.heading_level:
        item_lefts.clear()
        return Block("heading", text, paragraph.heading_level)
    if not paragraph.marker:
        return Block("paragraph", text)
    item_lefts.append(first.left)
    return Block("item", paragraph.remove_marker(text), len(item_lefts) - 1, paragraph.marker)


def _render_cell(cell: TableCell, joiner: LineJoiner) -> Cell:
    spans = cell.spans
    text = spans[0].text if len(spans) == 1 else joiner.join_lines(merge_spans(row).text for row in group_rows(spans))
    is_bold = bool(spans) and all(span.is_bold for span in spans)
    return Cell(text, column_span=cell.column_span, row_span=cell.row_span, is_bold=is_bold)


def _has_same_columns(table: Table, following: Table) -> bool:
    return len(table.column_lefts) == len(following.column_lefts) and all(
        abs(left - table.column_lefts[0] - other + following.column_lefts[0]) < _MAX_COLUMN_SHIFT
        for left, other in zip(table.column_lefts, following.column_lefts, strict=True)
    )


def _iter_continued_rows(first_rows: list[list[Cell]], rows: list[list[Cell]]) -> Iterator[Block]:
    """Yield `rows` under the headers of `first_rows`, unless they have headers of their own."""
    is_repeated = [cell.text for cell in rows[0]] == [cell.text for cell in first_rows[0]]
    if is_repeated or all(cell.is_bold for cell in rows[0] if cell.text):
        return iter_row_blocks(rows)
    sample = [
        [replace(cell, row_span=min(cell.row_span, len(first_rows) - index)) for cell in row]
        for index, row in enumerate(first_rows)
    ]
    return islice(iter_row_blocks([*sample, *rows]), len(list(iter_row_blocks(sample))), None)
