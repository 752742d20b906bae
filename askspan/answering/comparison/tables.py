"""Read linearized tables: parse their rows, select a column for a criterion, and load all rows of a table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from askspan.answering.comparison.question import Criterion, get_keys
from askspan.answering.comparison.values import (
    Quantity,
    find_header_unit,
    find_rate,
    is_known_unit,
    normalize_unit,
    parse_column,
)
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.store.protocol import Store
from askspan.text.chunking import split_document
from askspan.types import Candidate, Filters, Passage
from askspan.verification.contradiction import get_synonym_keys

MAX_ROWS = 10_000
"""The search cluster returns no more hits than this."""

_LINE = re.compile(r"^\f?(?=[^\n]*: )(?=[^\n]*; )([^\n]+?)\.?$", re.MULTILINE)
_CELL = re.compile(
    r"(?:(?P<label>^[^;:]{1,80}): (?=[^;:]{1,80}: ))?(?:(?P<header>[^;]{1,80}?): )?(?P<value>.+?)(?:; |$)"
)
_UNIT_CELL = re.compile(
    r"(?i)(?:^|; )(?:(?:currency|ccy): (?P<currency>[^;.]+)|(?:units?|uom|unit of measure): (?P<unit>[^;.\d]+)"
    r"|(?:per|billed|billing[\w ]*|(?:pay )?frequency): (?P<period>[a-z ]+))(?=;|\.?$)"
)
_MONEY_KEYS = get_keys("price cost fee rate fare rent charge amount total value salary pay wage revenue sales balance")
_AMOUNT_KEYS = get_keys("quantity qty stock size weight mass volume capacity length width height duration")
_IDENTIFIER = re.compile(r"(?i)(?:\b|_)(?P<word>id|code|sku|ref|no|nr|number)\.?$|#$")
_REVERSED_KEYS = get_keys("rank ranking priority position place tier")
"""In these columns the highest value may be 1."""
_PERIOD_KEYS = get_keys("hour hourly day daily night nightly week weekly month monthly annual")


@dataclass(frozen=True)
class Cell:
    """A table cell or a span of prose, by its offsets in the normalized text of `passage`."""

    passage: PreparedPassage
    header: str
    start: int
    end: int
    line: tuple[int, int]

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]

    @property
    def line_text(self) -> str:
        return self.passage.text[slice(*self.line)]

    @property
    def is_first(self) -> bool:
        return self.passage.text[self.line[0] : self.start].strip() in ("", f"{self.header}:")

    @cached_property
    def keys(self) -> frozenset[str]:
        return get_keys(self.text)

    def build_candidate(self, confidence: float) -> Candidate:
        return self.passage.build_candidate((self.start, self.end), self.line, confidence)


type Row = dict[str, Cell]
"""Cells by header. A row label has the header ""."""


def parse_rows(passages: Iterable[PreparedPassage]) -> list[Row]:
    """Return the lines of `passages` that have the form "Header: value; Header: value."."""
    rows = []
    for passage in passages:
        for line in _LINE.finditer(passage.text) if "; " in passage.text else ():
            row: Row = {}
            offset = line.start(1)
            for match in _CELL.finditer(line[1]):
                for header, group in (("", "label"), (match["header"] or "", "value")):
                    if match[group] and (header or not row):
                        start, end = match.span(group)
                        row.setdefault(header, Cell(passage, header, offset + start, offset + end, line.span()))
            if len(row) > 1:
                rows.append(row)
    return rows


def parse_cells(cells: Sequence[Cell], *, is_date: bool) -> list[Quantity | None]:
    """Parse the cells of one column, with the units that their headers and rows add. "Free" has any unit."""
    quantities = parse_column([cell.text for cell in cells], is_date=is_date)
    if is_date:
        return quantities
    quantities = [
        quantity and quantity._replace(unit=_complete_unit(cell, quantity.unit))
        for cell, quantity in zip(cells, quantities, strict=True)
    ]
    unit = next((quantity.unit for quantity in quantities if quantity and quantity.high), "")
    return [
        quantity._replace(unit=unit) if quantity and not quantity.high and "°" not in quantity.unit else quantity
        for quantity in quantities
    ]


def _complete_unit(cell: Cell, unit: str) -> str:
    """Add to `unit` what the header of `cell` states, and the columns such as "Currency" in its row."""
    units = [unit or find_header_unit(cell.header), "" if "per " in unit else find_rate(cell.header)]
    keys = get_keys(cell.header)
    is_money = keys & _MONEY_KEYS
    for match in _UNIT_CELL.finditer(cell.line_text):
        stated = normalize_unit(match[match.lastgroup or 0])
        if (is_known_unit(stated) and (is_money or keys & _AMOUNT_KEYS)) if match["unit"] else is_money:
            units.append(stated)
    return " ".join(dict.fromkeys(filter(None, units)))


def select_column(rows: Sequence[Row], criterion: Criterion, keys: frozenset[str]) -> str | None:
    """Return the one header of `rows` that best matches `criterion` and the question's term `keys`, if any does."""
    scores = {}
    for header in dict.fromkeys(header for row in rows for header in row if header):
        header_keys = get_keys(header)
        is_default = _is_default_header(header, criterion, keys | get_keys(next(iter(rows[0]))))
        is_named = bool(header_keys & (criterion.qualifiers or keys)) or bool(
            criterion.qualifiers & {key for word in header.lower().split() for key in get_synonym_keys(word)}
        )
        accepts_named = not criterion.headers or criterion.word.startswith(("high", "low", "larg", "big", "small"))
        if is_default or (is_named and accepts_named):
            cells = [row[header] for row in rows[:50] if header in row]
            if cells and _is_measure(cells, criterion, keys, is_default=is_default):
                unmatched = header_keys - keys - criterion.headers
                scores[header] = len(header_keys & keys), is_default, not unmatched
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return ranked[0] if ranked and (len(ranked) == 1 or scores[ranked[0]] > scores[ranked[1]]) else None


def is_unrequested_identifier(header: str, keys: frozenset[str]) -> bool:
    """Return whether `header` is one such as "Employee ID", and the question's term `keys` lack its last word."""
    match = _IDENTIFIER.search(header)
    return match is not None and keys.isdisjoint(get_keys(match["word"] or ""))


def _is_default_header(header: str, criterion: Criterion, keys: frozenset[str]) -> bool:
    """Return whether `header` has a word of `criterion`. "Defect rate" is no price, and "Due date" gives no age."""
    header_keys = get_keys(header.partition("(")[0])
    generic = get_keys("date year" if criterion.word.startswith(("old", "eld", "young")) else "rate")
    is_explained = header_keys <= criterion.headers | keys | _PERIOD_KEYS
    return bool(header_keys & (criterion.headers if is_explained else criterion.headers - generic))


def _is_measure(cells: Sequence[Cell], criterion: Criterion, keys: frozenset[str], *, is_default: bool) -> bool:
    """Return whether the `cells` of a column hold values for `criterion`, and not identifiers or ranks."""
    header, is_level = cells[0].header, criterion.word.startswith(("high", "low"))
    if is_unrequested_identifier(header, keys) or (is_level and get_keys(header) & _REVERSED_KEYS):
        return False
    if cells[0].is_first and not (is_default or is_level or criterion.is_date or _IDENTIFIER.search(header)):
        return False  # The largest room is not the one with the largest number.
    units = [quantity.unit for quantity in parse_cells(cells, is_date=criterion.is_date) if quantity]
    rate_keys = get_keys(criterion.rate.removeprefix("per "))
    is_period = criterion.rate in ("per h", "per yr") or rate_keys <= _PERIOD_KEYS
    return bool(units) and (is_period or criterion.rate in units[0] or rate_keys <= get_keys(header))


def load_table(store: Store, row: Row, filters: Filters | None) -> list[Row] | None:
    """Return all rows of the table that has `row`, or None if there are more than `MAX_ROWS`.

    A table in a document spans passages. Each row of a CSV file or worksheet is a document, with the file's title.
    """
    passage = next(iter(row.values())).passage.original
    document = store.get(passage.document_id)
    passages: Sequence[Passage]
    if document and document.text.strip() != passage.text:
        passages = split_document(document)
    elif "\n" in passage.text:
        passages = [passage]
    else:
        if document and "file.path" in document.metadata:
            filters = {**(filters or {}), "file.path": document.metadata["file.path"]}
        with store.view() as index:
            keys = index.lexical(" ".join([passage.title, *row]), MAX_ROWS, filters)
            if len(keys) == MAX_ROWS:
                return None
            file_id = passage.document_id.rpartition("#")[0]
            passages = [other for other in index.passages(list(keys)) if other.document_id.startswith(file_id)]
    same_section = (PreparedPassage(other) for other in passages if other.full_title == passage.full_title)
    return select_table(parse_rows(same_section), row)


def select_table(rows: Iterable[Row], row: Row) -> list[Row]:
    """Return those of `rows` that belong to the table of `row`, in which an empty cell has no header."""
    first = next(iter(row))
    return [
        other
        for other in rows
        if other.keys() <= row.keys() or (first in other and (len(other.keys() & row.keys()) > 1 or len(row) == 2))
    ]
