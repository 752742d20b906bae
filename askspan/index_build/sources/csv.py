"""CSV and TSV parser: one document per row."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Final

from askspan.index_build.sources import limits
from askspan.index_build.sources.file import HEAD_CHARS, SourceFile
from askspan.index_build.sources.results import ParseFailure, ParseResult
from askspan.index_build.sources.sheets import SAMPLE_ROW_COUNT, SheetRow, map_sheet_rows

_IGNORED_LINE = re.compile(r"sep=.?|```\w*")  # Excel's delimiter hint, or a Markdown code fence.
_QUOTING_ERROR = "The row that starts here has an unclosed or unescaped quotation mark ({})."

type _Row = tuple[int, list[str] | csv.Error]


@dataclass(frozen=True, slots=True)
class _Dialect:
    delimiter: str
    is_quoted: bool = True

    def iter_rows(self, lines: Iterable[str]) -> Iterator[_Row]:
        """Yield the first line number and the cells of each non-empty row."""
        quoting: Final = csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True, strict=True)
        while True:
            line_number = reader.line_num + 1
            try:
                cells = [cell.strip() for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                yield line_number, error
                continue
            if any(islice(cells, 1, None)) or (cells and cells[0] and not _IGNORED_LINE.fullmatch(cells[0])):
                yield line_number, cells


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Detect the dialect of `file`, and yield a result for each data row."""
    csv.field_size_limit(limits.MAX_DOCUMENT_CHARS)
    yield from map_sheet_rows(file.origin, file.uncompressed_name.stem, iter_rows(file))


def iter_rows(file: SourceFile) -> Iterator[SheetRow | ParseFailure]:
    for line_number, cells in _detect_dialect(file).iter_rows(file.iter_lines()):
        if isinstance(cells, csv.Error):
            yield ParseFailure(file.origin, _QUOTING_ERROR.format(cells), line_number)
        else:
            yield line_number, cells


def _detect_dialect(file: SourceFile) -> _Dialect:
    """Select the delimiter that splits the most rows consistently, if any. The file extension breaks ties."""
    lines = [f"{line}\n" for line in file.read_head().split("\n")]

    def sample_rows(dialect: _Dialect) -> list[list[str] | csv.Error]:
        return [cells for _, cells in islice(dialect.iter_rows(lines), SAMPLE_ROW_COUNT)]

    def score_dialect(dialect: _Dialect) -> tuple[int, int]:
        widths = [len(cells) for cells in sample_rows(dialect) if isinstance(cells, list)]
        start = next((index for index, width in enumerate(widths) if width > 1), None)
        if start is None:
            return 0, 0
        column_count = max(widths[start], mode(widths[start:]))
        row_count = sum(1 < width <= column_count for width in widths[start:])
        return (row_count, column_count) if start == 0 or row_count >= max(2, 0.8 * len(widths[start:])) else (0, 0)

    # Many programs write TSV without quoting, so a cell may start with a literal quotation mark.
    # The last row of a truncated sample is ignored, because it may end inside a quoted cell.
    tsv_rows = sample_rows(_Dialect("\t"))[: -1 if sum(map(len, lines)) > HEAD_CHARS else None]
    tsv = _Dialect("\t", is_quoted=not any(isinstance(cells, csv.Error) for cells in tsv_rows))
    csv_dialects = [*map(_Dialect, ",;|")]
    dialects = [tsv, *csv_dialects] if file.uncompressed_name.suffix.lower() == ".tsv" else [*csv_dialects, tsv]
    return max([_Dialect("\0"), *dialects], key=score_dialect)
