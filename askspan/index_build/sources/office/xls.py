"""XLS parser, for the binary format of Excel 97 to 2003."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import xlrd

from askspan.errors import InputError
from askspan.index_build.sources.archive import PASSWORD_MESSAGE
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.office.number_formats import BUILT_IN_FORMATS, format_cell_number
from askspan.index_build.sources.office.paragraphs import Paragraph, TextStyle
from askspan.index_build.sources.office.worksheets import Workbook, Worksheet
from askspan.index_build.sources.results import ParseResult


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the rows of each visible worksheet."""
    data, workbook = file.read_bytes(), Workbook()
    try:
        book = xlrd.open_workbook(
            file_contents=data or b"\0", logfile=io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True
        )
        for index in range(book.nsheets):
            if not (source := book.sheet_by_index(index)).visibility:
                _read_sheet(book, source, workbook.add_sheet(source.name))
            book.unload_sheet(index)
    except InputError, MemoryError:
        raise
    except Exception as error:  # xlrd raises many exception types for corrupt data.
        message = "The file is corrupt, or is not in XLS format. If Excel opens it, save it as XLSX."
        raise InputError(PASSWORD_MESSAGE if "encrypted" in str(error) else message) from error
    yield from workbook.iter_results(file)


def _read_sheet(book: Any, source: Any, sheet: Worksheet) -> None:
    hidden_columns, hidden_rows = (
        {index for index, info in info_by_index.items() if info.hidden and not info.outline_level}
        for info_by_index in (source.colinfo_map, source.rowinfo_map)
    )
    for row in range(source.nrows):
        sheet.workbook.add_size(source.row_len(row))
        for column, cell in enumerate(source.row(row)):
            if cell.value == "" or cell.ctype == xlrd.XL_CELL_ERROR or column in hidden_columns:
                continue
            style = book.xf_list[cell.xf_index]
            font, text = book.font_list[style.font_index], str(cell.value)
            if runs := source.rich_text_runlist_map.get((row, column)):
                text = _render_runs(text, [(0, font), *((start, book.font_list[index]) for start, index in runs)])
            elif font.struck_out:
                text = ""
            elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                text = str(bool(cell.value)).upper()
            elif cell.ctype != xlrd.XL_CELL_TEXT:
                format_code = book.format_map[style.format_key].format_str or BUILT_IN_FORMATS.get(style.format_key, "")
                text = format_cell_number(text, format_code, is_1904=bool(book.datemode))
            sheet.rows.setdefault(row + 1, {})
            sheet.set_cell(row + 1, column, text, is_bold=font.weight >= 600)
    sheet.fill_merged_rows((first + 1, end, column) for first, end, column, _ in source.merged_cells)
    if "_filterdatabase" not in book.name_map:  # The rows that a filter hides are still data.
        sheet.rows |= {row + 1: {} for row in hidden_rows}
    for (row, column), note in source.cell_note_map.items():
        sheet.add_comment(row + 1, column, note.text)


def _render_runs(text: str, runs: list[tuple[int, Any]]) -> str:
    """Apply the fonts of `runs`, each of which starts at an offset in `text`."""
    paragraph = Paragraph()
    for (start, font), (end, _) in pairwise([*runs, (len(text), runs[-1][1])]):
        style = TextStyle(is_struck=bool(font.struck_out), is_superscript=font.escapement == 1, font=font.name)
        paragraph.add_text(text[start:end], style)
    return paragraph.render_text()
