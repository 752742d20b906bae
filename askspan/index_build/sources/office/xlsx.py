"""XLSX parser. It reads the visible cells as Excel displays them, with the stored results of formulas."""

import re
from collections.abc import Iterator
from functools import reduce
from xml.etree.ElementTree import Element

from askspan.index_build.sources.archive import open_archive
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.office.drawing import read_text_body
from askspan.index_build.sources.office.number_formats import BUILT_IN_FORMATS, format_cell_number
from askspan.index_build.sources.office.package import Part, get_value, is_true, open_main_part
from askspan.index_build.sources.office.paragraphs import PLAIN, Paragraph, TextStyle, parse_integer
from askspan.index_build.sources.office.worksheets import Workbook, Worksheet
from askspan.index_build.sources.results import ParseResult, Skip

_REFERENCE = re.compile(r"([A-Z]{1,3})(\d{1,7})")
_ESCAPE = re.compile(r"_x([\dA-C][\dA-F]{3})_")
_COLUMN_COUNT = 16_384


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the rows of each visible worksheet."""
    workbook = Workbook()
    with open_archive(file, "XLSX") as archive:
        part, root = open_main_part(archive, "xl/workbook.xml", "workbook")
        reader = _Reader(part, root)
        for entry in root.iterfind("sheets/sheet"):
            if entry.get("state", "visible") == "visible" and (target := part.targets.get(entry.get("r:id", ""))):
                reader.read_sheet(target, workbook.add_sheet(entry.get("name", "")))
    yield from (Skip("formula with no saved result") for _ in range(reader.uncalculated_count))
    yield from workbook.iter_results(file)


class _Reader:
    def __init__(self, workbook: Part, root: Element) -> None:
        styles = workbook.read_target("styles")
        formats = {
            parse_integer(node.get("numFmtId")): node.get("formatCode", "") for node in styles.iterfind("numFmts/*")
        }
        formats = BUILT_IN_FORMATS | formats
        fonts = dict(enumerate(map(_read_font, styles.iterfind("fonts/font"))))
        self._styles = {
            str(index): (
                formats.get(parse_integer(node.get("numFmtId")), ""),
                fonts.get(parse_integer(node.get("fontId")), PLAIN),
            )
            for index, node in enumerate(styles.iterfind("cellXfs/xf"))
        }
        self._is_1904 = any(is_true(node.get("date1904")) for node in root.iterfind("workbookPr"))
        # A library that writes formulas stores no result, or 0, and requests a calculation when the file is opened.
        needs_calculation = any(is_true(node.get("fullCalcOnLoad")) for node in root.iterfind("calcPr"))
        self._placeholder_results = ("", "0") if needs_calculation else ("",)
        self.uncalculated_count = 0
        self._strings: dict[str, tuple[str, bool]] = {}
        if part := workbook.get_optional_target("sharedStrings"):
            part.read_xml(si=lambda element: self._strings.update({str(len(self._strings)): _read_string(element)}))

    def read_sheet(self, part: Part, sheet: Worksheet) -> None:
        hidden_columns, hidden_rows, number = bytearray(_COLUMN_COUNT), [], 0

        def read_column(element: Element) -> None:
            if _is_hidden(element):
                first, last = (min(max(parse_integer(element.get(key)), 1), _COLUMN_COUNT) for key in ("min", "max"))
                hidden_columns[first - 1 : last] = b"\1" * (last - first + 1)

        def read_row(element: Element) -> None:
            nonlocal number
            number, column = parse_integer(element.get("r"), number + 1), -1
            if _is_hidden(element):
                hidden_rows.append(number)
            for cell in element.iterfind("c"):
                column = _parse_reference(cell.get("r", ""))[1] if "r" in cell.attrib else column + 1
                if len(cell) and not hidden_columns[column % _COLUMN_COUNT]:
                    self._read_cell(cell, sheet, number, column)

        root = part.read_xml(col=read_column, row=read_row)
        ranges = (node.get("ref", "").partition(":") for node in root.iterfind("mergeCells/mergeCell"))
        corners = ((_parse_reference(first), _parse_reference(last)) for first, _, last in ranges)
        sheet.fill_merged_rows((row, last_row, column) for (row, column), (last_row, _) in corners)
        # The rows that a filter hides are still data.
        if root.find("autoFilter/filterColumn") is None and not any(map(_has_filter, part.iter_targets("table"))):
            sheet.rows |= {row: {} for row in hidden_rows}
        _read_notes(part, sheet)

    def _read_cell(self, cell: Element, sheet: Worksheet, row: int, column: int) -> None:
        format_code, style = self._styles.get(cell.get("s", "0"), ("", PLAIN))
        text, has_runs = cell.findtext("v", ""), False
        match cell.get("t", "n"):
            case "s":
                text, has_runs = self._strings.get(text, ("", False))
            case "inlineStr":
                text, has_runs = _read_string(next(cell.iterfind("is"), cell))
            case "n" if text in self._placeholder_results and cell.find("f") is not None:
                text = ""
                self.uncalculated_count += 1
            case "n":
                text = format_cell_number(text, format_code, is_1904=self._is_1904)
            case "b":
                text = text and str(is_true(text)).upper()
            case "e":
                text = ""
        if style.is_struck and not has_runs:
            sheet.rows.setdefault(row, {})
        else:
            sheet.set_cell(row, column, text, is_bold=style.is_bold)


def _read_font(font: Element) -> TextStyle:
    return TextStyle(
        is_struck=is_true(get_value(font, "strike")),
        is_superscript=get_value(font, "vertAlign") == "superscript",
        is_bold=is_true(get_value(font, "b")),
        font=get_value(font, "rFont"),
    )


def _read_string(element: Element) -> tuple[str, bool]:
    """Return the text of a string, and whether all of it has formatting of its own that overrides the cell's."""
    text, paragraph = element.findtext("t", ""), Paragraph()
    runs = [(run.findtext("t", ""), run.find("rPr")) for run in element.iterfind("r")]
    for run_text, font in runs:
        paragraph.add_text(run_text, PLAIN if font is None else _read_font(font))
    text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text + paragraph.render_text() if runs else text)
    return text.replace("\r", ""), bool(runs) and all(font is not None for _, font in runs)


def _read_notes(part: Part, sheet: Worksheet) -> None:
    """Read the comments and text boxes. A threaded comment also has a legacy copy, with a notice to older programs."""
    threaded = [node for target in part.iter_targets("threadedComment") for node in target.read_xml()]
    for comment in threaded:
        sheet.add_comment(*_parse_reference(comment.get("ref", "")), comment.findtext("text", ""))
    threaded_references = {comment.get("ref") for comment in threaded}
    for comment in (node for target in part.iter_targets("comments") for node in target.read_xml().iter("comment")):
        if comment.get("ref") not in threaded_references:
            sheet.add_comment(*_parse_reference(comment.get("ref", "")), _read_string(next(iter(comment), comment))[0])
    for body in (node for target in part.iter_targets("drawing") for node in target.read_xml().iter("txBody")):
        sheet.notes += read_text_body(body)


def _is_hidden(element: Element) -> bool:
    """Return whether a row or column is hidden, other than by collapsing its group."""
    return is_true(element.get("hidden")) and not parse_integer(element.get("outlineLevel"))


def _has_filter(table: Part) -> bool:
    return table.read_xml().find("autoFilter/filterColumn") is not None


def _parse_reference(reference: str) -> tuple[int, int]:
    """Return the row number and the column index of a reference such as "B7"."""
    if not (match := _REFERENCE.match(reference)):
        return 0, 0
    return int(match[2]), reduce(lambda total, letter: total * 26 + ord(letter) - ord("@"), match[1], 0) - 1
