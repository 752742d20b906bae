"""ODS parser. The file stores the displayed text of each cell."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate, product
from xml.etree.ElementTree import Element

from askspan.index_build.sources.archive import open_archive
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.office.odf import OpenDocument, get_repeat_count, iter_rows
from askspan.index_build.sources.office.paragraphs import PLAIN, is_bold_block, join_lines, parse_integer
from askspan.index_build.sources.office.worksheets import Workbook, Worksheet
from askspan.index_build.sources.results import ParseResult

_REPEAT_CHARS = 50  # Cost of a cell toward the size limit, charged before its repeats are expanded.
_NUMERIC_DATE = re.compile(r"^\d{1,4}([./-])\d\d?\1\d{1,4}")


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the rows of each visible worksheet."""
    workbook = Workbook()
    with open_archive(file, "ODS") as archive:
        document = OpenDocument(archive, "spreadsheet")
        for table in document.body.iterfind("table"):
            if document.styles.resolve("table", table.get("style-name", "")).get("display") != "false":
                _read_sheet(document, table, workbook.add_sheet(table.get("name", "")))
    yield from workbook.iter_results(file)


def _read_sheet(document: OpenDocument, table: Element, sheet: Worksheet) -> None:
    columns = list(table.iter("table-column"))
    column_ends = list(accumulate(get_repeat_count(column, "columns") for column in columns))
    grouped = {node for tag in ("table-row-group", "table-column-group") for group in table.iter(tag) for node in group}
    hidden = {node for node in table.iter() if node.get("visibility") == "collapse"} - grouped
    merged_ranges, number = [], 1
    for row, _ in iter_rows(table):
        row_count, index = get_repeat_count(row, "rows"), 0
        for cell in row:
            column_count = get_repeat_count(cell, "columns")
            if len(cell) and cell.tag == "table-cell":
                sheet.workbook.add_size(_REPEAT_CHARS * row_count * column_count)
                read_cell = cache(partial(_read_cell, document, cell))
                slots = product(range(number, number + row_count), range(index, index + column_count))
                for row_number, column_index in slots:
                    position = bisect_right(column_ends, column_index)
                    column = columns[position] if position < len(columns) else cell
                    sheet.rows.setdefault(row_number, {})
                    if row not in hidden and column not in hidden:
                        text, is_bold = read_cell(cell.get("style-name", column.get("default-cell-style-name", "")))
                        sheet.set_cell(row_number, column_index, text, is_bold=is_bold)
                merged_ranges.append((number, number + parse_integer(cell.get("number-rows-spanned"), 1) - 1, index))
                for comment in cell.iterfind("annotation"):
                    sheet.add_comment(number, index, join_lines(document.iter_blocks(comment)))
            index += column_count
        number += row_count
    sheet.fill_merged_rows(merged_ranges)
    for shapes in table.iterfind("shapes"):
        sheet.notes += document.iter_blocks(shapes)


def _read_cell(document: OpenDocument, cell: Element, style_name: str) -> tuple[str, bool]:
    """Return the text of `cell` and whether it is bold. A date of only digits is written as ISO 8601."""
    style = document.styles.apply(document.styles.resolve("table-cell", style_name), PLAIN)
    blocks = list(document.iter_blocks(cell, style))
    text = "" if cell.get("value-type") == "error" else join_lines(blocks)
    if date := cell.get("date-value"):
        text = _NUMERIC_DATE.sub(lambda _: date.partition("T")[0], text)
    return text, all(map(is_bold_block, blocks))
