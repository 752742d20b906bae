"""The `tags` table, which maps filter terms to documents, and the SQL that evaluates filters on it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from askspan.store import filters
from askspan.store.filters import FilterClause


def insert_terms(db: sqlite3.Connection, document_number: int, terms: Iterable[str]) -> None:
    db.executemany("INSERT OR IGNORE INTO tags VALUES (?, ?)", [(term, document_number) for term in terms])


def delete_terms(db: sqlite3.Connection, document_number: int, terms: Iterable[str]) -> None:
    db.executemany("DELETE FROM tags WHERE tag = ? AND document = ?", [(term, document_number) for term in terms])


def check_keys(db: sqlite3.Connection, keys: Iterable[str]) -> None:
    """Raise InputError if the index has documents and none of them has one of the metadata `keys`."""
    for key in keys:
        is_known = db.execute("SELECT 1 FROM tags WHERE tag >= ? AND tag < ?", filters.get_key_range(key))
        if not is_known.fetchone() and db.execute("SELECT 1 FROM documents").fetchone():
            raise filters.make_unknown_key_error(key, _iter_keys(db))


def build_condition(column: str, clauses: Sequence[FilterClause]) -> tuple[str, list[str]]:
    """Return a SQL condition, and its parameters, that holds if the document number in `column` matches `clauses`."""
    conditions, parameters = ["TRUE"], []
    for clause in clauses:
        selects = ["SELECT document FROM tags WHERE tag IN (SELECT value FROM json_each(?))"]
        selects += ["SELECT document FROM tags WHERE tag >= ? AND tag < ?"] * len(clause.ranges)
        conditions.append(f"{column} {'NOT IN' if clause.is_negated else 'IN'} ({' UNION ALL '.join(selects)})")
        parameters += [json.dumps(clause.terms), *(bound for term_range in clause.ranges for bound in term_range)]
    return " AND ".join(conditions), parameters


def expand_ranges(db: sqlite3.Connection, clause: FilterClause, max_term_count: int) -> FilterClause | None:
    """Replace the ranges of `clause` by the stored terms in them. Return None if there are too many."""
    query = "SELECT DISTINCT tag FROM tags WHERE tag >= ? AND tag < ? LIMIT ?"
    terms = [term for bounds in clause.ranges for (term,) in db.execute(query, [*bounds, max_term_count + 1])]
    return FilterClause((*clause.terms, *terms), is_negated=clause.is_negated) if len(terms) <= max_term_count else None


def _iter_keys(db: sqlite3.Connection) -> Iterator[str]:
    """Yield the metadata keys in order, with one index lookup for each."""
    lower = ""
    while row := db.execute("SELECT tag FROM tags WHERE tag >= ? ORDER BY tag LIMIT 1", [lower]).fetchone():
        yield (key := filters.get_term_key(row[0]))
        lower = filters.get_key_range(key)[1]
