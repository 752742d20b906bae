"""Read triples from TSV, CSV, JSON Lines and ConceptNet's assertions, plain or compressed."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from askspan.errors import InputError, LimitError
from askspan.index_build.sources import csv
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.results import LineError, ParseFailure
from askspan.skills.graph.names import split_relation

type Triple = tuple[str, str, str, float]
"""Head, relation, tail and weight."""
type _Row = tuple[int, Sequence[object]]

MAX_NAME_CHARACTERS = 1_000

_FIELDS = ("head", "relation", "tail", "weight")
_COLUMN_NAMES = (
    ("head", "subject", "source", "start", "from", "src", "entity", "entity1", "node1", "headentity", "h", "s"),
    (
        "relation",
        "predicate",
        "relationship",
        "relationtype",
        "rel",
        "edge",
        "type",
        "label",
        "property",
        "attribute",
        "r",
        "p",
    ),
    ("tail", "object", "target", "end", "to", "dst", "value", "entity2", "node2", "tailentity", "t", "o"),
    ("weight", "score", "confidence"),
)
"""The accepted names of each of `_FIELDS`, in order of precedence."""
_UNAMBIGUOUS_COLUMN_NAMES = {"relation", "predicate", "relationship", "relationtype"}
_ASSERTION_START = re.compile(r"^/a/\[", re.MULTILINE)
_JSON_COMMENT = re.compile(r"\s*(#|//|```)")
_JSON_START = re.compile(r'(\s*(#|//|```).*\n)*+\s*(\{\s*"|\[\s*(["\[{]|-?[\d.]+\s*,))')
_JSON_DOCUMENT_START = re.compile(r"\s*\[\s*[\[{]")
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)  # Keeps the name 2.50 distinct from 2.5.


def read_triples(path: Path, encoding: str | None = None) -> Iterator[Triple]:
    """Yield the triples of `path`, whose content determines its format. Raise InputError at the first invalid row."""
    try:
        file = SourceFile(path, str(path), path.stat().st_size, is_explicit=True, encoding=encoding)
        for line_number, cells in _select_reader(file):
            yield _parse_triple(cells, line_number)
    except LineError as error:
        raise InputError(f"{path}, line {error.line}: {error}") from None
    except InputError as error:
        raise (LimitError if isinstance(error, LimitError) else InputError)(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def _select_reader(file: SourceFile) -> Iterator[_Row]:
    head = file.read_head()
    if _ASSERTION_START.search(head):
        return _read_assertions(file)
    if _JSON_DOCUMENT_START.match(head):
        return _read_json_document(file)
    return _read_json_lines(file) if _JSON_START.match(head) else _read_table(file)


def _read_assertions(file: SourceFile) -> Iterator[_Row]:
    """Yield the assertions between two English concepts, without their parts of speech and senses."""
    for line_number, line in enumerate(file.iter_lines(), 1):
        match line.split("\t"):
            case [_, relation, head, tail, details, *_]:
                if head.startswith("/c/en/") and tail.startswith("/c/en/"):
                    if details.startswith('"'):  # Quoted by a CSV writer.
                        details = details.strip()[1:-1].replace('""', '"')
                    metadata = _decode_json(details, line_number)
                    weight = metadata.get("weight") if isinstance(metadata, dict) else metadata
                    head, tail = (concept.split("/")[3].replace("_", " ") for concept in (head, tail))
                    yield line_number, (head, relation.removeprefix("/r/"), tail, weight)
            case cells if line.strip():
                raise LineError(f"A ConceptNet assertion has 5 tab-separated fields, got {len(cells)}.", line_number)


def _read_json_lines(file: SourceFile) -> Iterator[_Row]:
    for line_number, line in enumerate(file.iter_lines(), 1):
        if line.strip() and not _JSON_COMMENT.match(line):
            yield line_number, _get_json_cells(_decode_json(line, line_number), line_number)


def _read_json_document(file: SourceFile) -> Iterator[_Row]:
    """Yield the items of one JSON array. Each is numbered as if it were a line of JSON Lines."""
    items = _decode_json(file.read_text(), 1)
    assert isinstance(items, list)
    for item_number, item in enumerate(items, 1):
        yield item_number, _get_json_cells(item, item_number)


def _decode_json(text: str, line_number: int) -> object:
    try:
        return _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        raise LineError(f"Invalid JSON: {error.msg}.", line_number + error.lineno - 1) from None
    except RecursionError:
        raise LineError("The JSON is nested too deeply.", line_number) from None


def _get_json_cells(value: object, line_number: int) -> Sequence[object]:
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and None not in (columns := _match_columns(list(value)))[:3]:
        return _select_cells(list(value.values()), columns)
    raise LineError('Expected ["head", "relation", "tail"], or an object with those three keys.', line_number)


def _read_table(file: SourceFile) -> Iterator[_Row]:
    """Yield the data rows of a TSV or CSV file. A header may reorder the columns, and title rows may precede it."""
    header: list[str] | None = None
    columns: list[int | None] = []
    short_row: _Row | None = None
    has_data = False
    for row in csv.iter_rows(file):
        if isinstance(row, ParseFailure):
            raise LineError(row.message, row.line or 1)
        line_number, cells = row[0], list(row[1])
        while cells and not cells[-1]:
            cells.pop()
        if cells == header or (cells[0].startswith("#") and len(cells) < 3):
            continue
        if not has_data and header is None:
            if (cell_count := sum(map(bool, cells))) < 3:  # A title, unless it has two cells and no header follows.
                short_row = short_row or ((line_number, cells) if cell_count == 2 else None)
                continue
            if columns := _parse_header(cells, line_number):
                header, short_row = cells, None
                continue
            if short_row:
                break
        if header and len(cells) > len(header):
            raise LineError(f"The row has {len(cells)} fields, and the header has {len(header)}.", line_number)
        has_data = True
        yield line_number, _select_cells(cells, columns) if header else cells
    if short_row:
        yield short_row


def _match_columns(names: Sequence[str]) -> list[int | None]:
    """Return the index in `names` of each of `_FIELDS`, or None if no name matches it."""
    keys = list(map(_normalize_column_name, names))
    return [next((keys.index(name) for name in aliases if name in keys), None) for aliases in _COLUMN_NAMES]


def _parse_header(cells: list[str], line_number: int) -> list[int | None]:
    """Return the column of each of `_FIELDS`, or [] if `cells` is data. Unrecognized columns apply in order."""
    columns = _match_columns(cells)
    has_relation_name = not _UNAMBIGUOUS_COLUMN_NAMES.isdisjoint(map(_normalize_column_name, cells))
    is_data = columns.count(None) > 2 or columns == [0, None, 2, None]  # As in "Start, leads to, End".
    if is_data and not has_relation_name:
        return []
    unused = [index for index, cell in enumerate(cells) if cell and index not in columns]
    if (missing_count := columns[:3].count(None)) and missing_count != len(unused):
        field = _FIELDS[columns.index(None)]
        raise LineError(f"The header has no column named {field}. Expected {', '.join(_FIELDS[:3])}.", line_number)
    return [*(unused.pop(0) if index is None else index for index in columns[:3]), columns[3]]


def _normalize_column_name(name: str) -> str:
    return "".join(split_relation(name))


def _select_cells(cells: Sequence[object], columns: Sequence[int | None]) -> list[object]:
    return [None if index is None or index >= len(cells) else cells[index] for index in columns]


def _parse_triple(cells: Sequence[object], line_number: int) -> Triple:
    if len(cells) not in (3, 4):
        raise LineError(f"Expected head, relation, tail and an optional weight, got {len(cells)} fields.", line_number)
    names = []
    for field, cell in zip(_FIELDS[:3], cells, strict=False):
        if not isinstance(cell, str) or not (name := cell.strip()):
            raise LineError(
                f"The {field} must be non-empty text, got {json.dumps(cell, ensure_ascii=False)[:60]}.", line_number
            )
        if len(name) > MAX_NAME_CHARACTERS:
            raise LineError(f"The {field} exceeds the limit of {MAX_NAME_CHARACTERS:,} characters.", line_number)
        names.append(name)
    return names[0], names[1], names[2], _parse_weight(cells[3] if len(cells) == 4 else None, line_number)


def _parse_weight(cell: object, line_number: int) -> float:
    if cell is None or cell == "":
        return 1.0
    try:
        weight = float(str(cell).replace(",", "."))  # A decimal comma.
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise LineError(
            f"The weight must be a number of at least 0, got {json.dumps(cell, ensure_ascii=False)[:60]}.", line_number
        )
    return weight
