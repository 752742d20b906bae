"""Collect the values for a superlative over a table's column, such as "Which ferry has the most seats?"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from askspan.answering.comparison.entities import CELL_CONFIDENCE, NAME_HEADER_KEYS, Value
from askspan.answering.comparison.question import SUPERLATIVE, Criterion, get_keys
from askspan.answering.comparison.tables import (
    MAX_ROWS,
    Cell,
    Row,
    is_unrequested_identifier,
    load_table,
    parse_cells,
    parse_rows,
    select_column,
    select_table,
)
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.store.protocol import Store
from askspan.text.chunking import find_table_rows
from askspan.text.shallow_parser import parse_question
from askspan.types import Candidate, Filters, Passage
from askspan.verification.contradiction import get_synonym_keys

MAX_TABLES_TRIED = 3
"""If none of this many tables accounts for a question, it is not a superlative over a table."""
MAX_TABLES_COMPARED = 50
TABLE_SEARCH_DEPTH = 1_000

_ORDINALS = ("second", "third", "fourth", "fifth")
_IGNORED_KEYS = get_keys(
    "one item thing product option entry row person name number amount table list listed all overall available "
    f"sell offer get make take come {' '.join(_ORDINALS)}"
)
_CONDITION = re.compile(r"(?i)\b(?:not|than|except|without|under|over|below|above|between|before|after|since|until)\b")
_RELATION = re.compile(rf"(?P<superlative>{SUPERLATIVE}|\baverage\b)|\b(?:than|difference|as \w+ as)\b")
_BOOLEANS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_SUMMARY_LABEL = re.compile(r"(?i)(?:grand |sub-?)?totals?\b.{0,20}|sum|average|mean|overall|all")


@dataclass(frozen=True, slots=True)
class TableValues:
    values: Sequence[Value]
    missing: Sequence[str] = ()
    """The names of the rows that have no value."""
    rank: int = 0
    """1 for "second largest"."""
    reason: str | None = None
    match_count: int = 0
    """The number of the question's terms that the table's caption, headers and cells have."""


def rank_table_rows(
    store: Store | None,
    passages: Sequence[PreparedPassage],
    question: str,
    criterion: Criterion,
    filters: Filters | None,
) -> TableValues | None:
    """Return the values of the tables that account for every word of `question`, if `passages` have such a table."""
    if _CONDITION.search(question):
        return None
    keys = get_keys(re.sub(rf"(?i)\b{criterion.word}\b", "", question))
    phrase = re.search(rf"(?i)\b{criterion.word}(?: \w+)?", question)
    comparator = re.compile(rf"\b{re.escape(phrase[0] if phrase else criterion.word)}\b", re.IGNORECASE)
    rows = parse_rows(passages)
    # In "What is the maximum load?" and "Where is the first aid kit?", the comparator is part of a name.
    if any(comparator.search(next(iter(row.values())).line_text) for row in rows):
        return None
    tables, seen = list[TableValues](), set[tuple[str, ...]]()
    for row in rows:
        passage = next(iter(row.values())).passage.original
        table_key = (*_get_section_key(passage), next(iter(row)))
        if table_key in seen or not (column := select_column([row], criterion, keys)):
            continue
        seen.add(table_key)
        if len(seen) > (MAX_TABLES_COMPARED if tables else MAX_TABLES_TRIED):
            return TableValues((), reason=f"more than {MAX_TABLES_COMPARED} tables have the column") if tables else None
        table = load_table(store, row, filters) if store else select_table(rows, row)
        if table is None or len(table) + sum(len(other.values) for other in tables) >= MAX_ROWS:
            return TableValues((), reason=f"the table has {MAX_ROWS:,} rows or more, which is too many to compare")
        if values := _collect_values(table, question, keys, criterion):
            tables.append(values)
            if store and len(tables) == 1:  # One table's rows can fill all top hits. The loop also visits these.
                rows.extend(parse_rows(_search_sections(store, f"{column} {criterion.header_words}", filters)))
    return _merge_tables(tables) if tables else None


def needs_other_rows(question: str, candidate: Candidate) -> bool:
    """Return whether `question` relates several rows, as "Which is the fastest?" does, but `candidate` is from one."""
    if not (relation := _RELATION.search(question)):
        return False
    offset = candidate.start - candidate.evidence_start
    for start, end in find_table_rows(candidate.evidence):
        if start <= offset < end:
            line = candidate.evidence[start:end]
            is_row_named = get_keys(line.partition("; ")[0].partition(": ")[2]) <= get_keys(question)
            is_lookup = relation["superlative"] and is_row_named and candidate.text not in ("yes", "no")
            return not is_lookup and relation[0] not in " ".join([candidate.title, *candidate.section, line]).lower()
    return False


def _get_section_key(passage: Passage) -> tuple[str, str]:
    return passage.document_id.rpartition("#")[0] or passage.document_id, passage.full_title


def _search_sections(store: Store, query: str, filters: Filters | None) -> Iterator[PreparedPassage]:
    """Return one passage of each section or file that matches `query`."""
    with store.view() as index:
        passages = index.passages(list(index.lexical(query, TABLE_SEARCH_DEPTH, filters)))
    return map(PreparedPassage, {_get_section_key(row): row for row in passages[::-1] if "; " in row.text}.values())


def _merge_tables(tables: Sequence[TableValues]) -> TableValues:
    """Join the tables that match the question best. A row that two of them have counts once."""
    match_count = max(table.match_count for table in tables)
    first, *others = (table for table in tables if table.match_count == match_count)
    for table in others:
        known = {(value.name, value.cell.text) for value in first.values}
        values = [*first.values, *(value for value in table.values if (value.name, value.cell.text) not in known)]
        missing = [*first.missing, *table.missing]
        first = replace(first, values=values, missing=missing, reason=first.reason or table.reason)
    return first


def _collect_values(table: list[Row], question: str, keys: frozenset[str], criterion: Criterion) -> TableValues | None:
    """Keep the rows whose cells have the question's remaining words, as "red" in "the cheapest red paddle"."""
    if not (column := select_column(table, criterion, keys)):
        return None
    headers = {header: get_keys(header) for header in dict.fromkeys(header for row in table for header in row)}
    passage = next(iter(table[0].values())).passage
    caption = get_keys(f"{passage.title} {passage.text[: next(iter(table[0].values())).line[0]]}")
    explained = _IGNORED_KEYS.union(criterion.headers, *headers.values())
    if len(criterion.qualifiers) == 1 and not criterion.headers:  # The column matched it, perhaps by a synonym.
        explained |= criterion.qualifiers
    rows = [row for row in table if not _SUMMARY_LABEL.fullmatch(next(iter(row.values())).text)]
    named_headers = [header for header in headers if headers[header] and headers[header] <= keys and header != column]
    matched_keys, filtered_headers = keys & caption.union(*headers.values()), set[str]()
    for term in parse_question(question).terms:
        is_linking_verb = criterion.qualifiers - {term.key} and f"{term.token.text} the {criterion.word}" in question
        if term.key in keys - explained and not is_linking_verb:
            # A small number is a count, as in "the 2 cheapest", unless its column is named, as in "on floor 2".
            searched = named_headers if term.key.isdigit() and len(term.key) < 3 else headers.keys() - {column}
            hits = [[header for header in searched if _has_term(row.get(header), term.key)] for row in rows]
            if any(hits):
                rows = list(compress(rows, hits))
                matched_keys, filtered_headers = matched_keys | {term.key}, filtered_headers.union(*hits)
            elif (caption | explained).isdisjoint({term.key, *get_synonym_keys(term.token.lemma)} - _IGNORED_KEYS):
                return None
    if len(table) < 2 or not rows:
        return None
    name_header = _select_name_header(rows, headers, column, keys)
    headers = {header: headers[header] for header in headers if not is_unrequested_identifier(header, keys)}
    if (answer_header := _select_answer_header(question, headers, column, name_header, criterion)) is None:
        return None
    for header in (header for header in named_headers if header not in {name_header, answer_header, *filtered_headers}):
        flags = [_BOOLEANS.get(row[header].text.lower()) if header in row else False for row in rows]
        if None not in flags:  # As in "the cheapest oar in stock".
            rows = list(compress(rows, flags))
        elif not headers[header] <= _IGNORED_KEYS | headers[column] | caption:
            return None
    filled = [row for row in rows if column in row]
    quantities = dict(
        zip(map(id, filled), parse_cells([row[column] for row in filled], is_date=criterion.is_date), strict=True)
    )
    values, missing = [], []
    for index, row in enumerate(rows):
        name = row.get(name_header) or next(iter(row.values()))
        if (quantity := quantities.get(id(row))) and (answer_header in row):
            values.append(Value(index, name.text, row[answer_header], row[column], quantity, CELL_CONFIDENCE))
        else:
            missing.append(name.text)
    rank = next((rank for rank, word in enumerate(_ORDINALS, 1) if f"{word} {criterion.word}" in question.lower()), 0)
    names = [row[answer_header].text for row in rows if answer_header in row]
    is_amount = criterion.word in ("most", "least", "fewest") and "price" not in criterion.header_words
    is_sum = is_amount and re.match(r"(?i)wh(?:ich|o)", question) and len(set(names)) < len(names)
    reason = "a name has several rows, which would have to be summed" if is_sum else None
    return TableValues(values, missing, rank, reason, len(matched_keys)) if rank < len(rows) else None


def _has_term(cell: Cell | None, key: str) -> bool:
    """Return whether `cell` has the term `key` and no negation, unlike "Not started"."""
    return cell is not None and key in cell.keys and not re.match(r"(?i)(?:not|no|non)\b", cell.text)


def _select_name_header(rows: list[Row], headers: dict[str, frozenset[str]], column: str, keys: frozenset[str]) -> str:
    """Return the header of the column that names the rows: by its words, or else the first one that holds text."""
    others = [header for header in headers if header != column]
    if any(headers[header] & NAME_HEADER_KEYS for header in others if not is_unrequested_identifier(header, keys)):
        others = [header for header in others if not is_unrequested_identifier(header, keys)]
    texts = [header for header in others if header in rows[0] and not re.search(r"\d", rows[0][header].text)]
    named = [header for header in others if headers[header] & NAME_HEADER_KEYS]
    first = [header for header in others[:1] if headers[header] & keys or header in texts]
    return next(iter([*first, *named, *texts, *others]), column)


def _select_answer_header(
    question: str, headers: dict[str, frozenset[str]], column: str, name_header: str, criterion: Criterion
) -> str | None:
    """Return the header that `question` asks for, as in "What colour is the cheapest oar?", or None if it has none."""
    before, _, after = question.lower().partition(criterion.word)
    before_keys, after_keys = get_keys(before) - _IGNORED_KEYS, get_keys(after)
    wh_word = before.split()[0]
    asked = [header for header, keys in headers.items() if keys & before_keys]
    if wh_word in ("when", "where", "how"):
        asked += [header for header, keys in headers.items() if keys & after_keys and header != name_header]
    if others := [header for header in asked if header != column]:
        return others[0]
    if asked and (wh_word in ("when", "how") or re.search(r"\b(?:of|does|did|do|is|was) the (?:\w+ )?$", before)):
        return column
    if wh_word in ("when", "where", "how", "why"):
        is_price = before.startswith("how much") and "price" in criterion.header_words
        return column if is_price or (wh_word == "when" and criterion.is_date) else None
    return column if wh_word.startswith("what") and not before_keys and headers[column] & after_keys else name_header
