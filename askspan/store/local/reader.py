"""Search of one commit of a local index."""

import json
import sqlite3
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from askspan.runtime.inference import InferenceTask
from askspan.store.filters import FilterClause, compile_filters
from askspan.store.local import checksums, database, tags, vector_file
from askspan.store.local.database import CommitState
from askspan.store.local.lexical_index import LexicalIndex
from askspan.store.manifest import Manifest
from askspan.store.protocol import Scores
from askspan.store.vectors import dense_index
from askspan.store.vectors.dense_index import DenseIndex, Keys, VectorBatch
from askspan.types import Filters, Passage

_JSON_LIST = "(SELECT value FROM json_each(?))"
_FILTER_CACHE_SIZE = 16

MAX_RANGE_TERMS = 2_000  # A range with more distinct values is applied to BM25's hits, not inside its query.


@dataclass(slots=True)
class _ResolvedFilter:
    """The clauses of a filter, with what has been computed for them on one commit."""

    clauses: Sequence[FilterClause] = ()
    term_clauses: Sequence[FilterClause] = ()  # Those that tantivy can evaluate, with ranges expanded.
    allowed_keys: Keys | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The derived indexes of one commit, shared by all of its readers."""

    manifest: Manifest
    state: CommitState
    lexical: LexicalIndex
    dense: DenseIndex | None
    unindexed_vectors: VectorBatch
    filter_cache: dict[Hashable, _ResolvedFilter] = field(default_factory=dict)

    @classmethod
    def load(
        cls, directory: Path, db: sqlite3.Connection, lexical: LexicalIndex, previous: Snapshot | None, device: str
    ) -> Self:
        """Load the commit that `db` sees, reusing the dense index of `previous` if its file is unchanged."""
        manifest, state = database.read_settings(db)
        file = state.vector_file
        if previous and previous.state.vector_file == file:
            index = previous.dense
        else:
            index = vector_file.load_index(directory, db, file, device) if file else None
        if previous is None:
            checksums.mark_verified(directory)
        return cls(manifest, state, lexical, index, vector_file.read_unindexed_vectors(db, file))


class LocalIndexReader:
    """An `IndexReader` that validates the derived indexes' keys against an open database transaction."""

    def __init__(self, snapshot: Snapshot, db: sqlite3.Connection) -> None:
        self._snapshot = snapshot
        self._db = db

    @property
    def encoder(self) -> str | None:
        state = self._snapshot.state
        return self._snapshot.manifest.get_searchable_encoder(state.passages, state.vectors)

    def lexical(self, query: str, k: int, filters: Filters | None) -> Scores:
        index, resolved = self._snapshot.lexical, self._resolve_filters(filters) if filters else _ResolvedFilter()
        size, passage_count = k, self._snapshot.state.passages
        while True:
            scores = index.search(query, size, resolved.term_clauses)
            live_keys: Collection[int] = scores
            if len(resolved.term_clauses) < len(resolved.clauses):
                keys = np.fromiter(scores, np.int64)
                live_keys = set(keys[np.isin(keys, self._get_allowed_keys(resolved))].tolist())
            elif index.size != passage_count:
                live_keys = self._select_keys("passages", scores)
            if len(live_keys) >= k or len(scores) < size:
                return dict([(key, score) for key, score in scores.items() if key in live_keys][:k])
            size *= 4

    def dense(
        self, vector: NDArray[np.float32], k: int, filters: Filters | None, shortlist: Keys | None = None
    ) -> Scores:
        snapshot = self._snapshot
        snapshot.manifest.check_query_shape(vector.shape)
        allowed_keys = self._get_allowed_keys(self._resolve_filters(filters)) if filters else None
        scores = snapshot.dense.search(vector, k, self._load_vectors, allowed_keys, shortlist) if snapshot.dense else {}
        scores |= dense_index.rank_exactly(vector, snapshot.unindexed_vectors, k, allowed_keys)
        return dict(dense_index.select_top_k(scores, k).items())

    def search_dense(self, vector: NDArray[np.float32], k: int, filters: Filters | None) -> InferenceTask[Scores]:
        self._snapshot.manifest.check_query_shape(vector.shape)
        index = self._snapshot.dense
        shortlist = (yield from index.request_gpu_shortlist(vector, k)) if index and not filters else None
        return self.dense(vector, k, filters, shortlist)

    def passages(self, keys: Sequence[Hashable]) -> list[Passage]:
        rows = self._db.execute(f"{database.SELECT_PASSAGES} WHERE key IN {_JSON_LIST}", [json.dumps(list(keys))])
        passages_by_key = database.parse_passages(rows)
        return [passages_by_key[key] for key in keys]

    def select_unembedded(self, keys: Collection[Hashable]) -> Collection[Hashable]:
        state = self._snapshot.state
        return () if state.vectors == state.passages else set(keys) - self._select_keys("vectors", keys)

    def _select_keys(self, table: str, keys: Collection[Hashable]) -> set[int]:
        rows = self._db.execute(f"SELECT key FROM {table} WHERE key IN {_JSON_LIST}", [json.dumps(list(keys))])
        return {key for (key,) in rows}

    def _load_vectors(self, keys: Keys) -> VectorBatch:
        return database.read_vectors(self._db, f"key IN {_JSON_LIST}", json.dumps(keys.tolist()))

    def _resolve_filters(self, filters: Filters) -> _ResolvedFilter:
        clauses = compile_filters(filters)
        cache, cache_key = self._snapshot.filter_cache, (*filters, *clauses)
        resolved = cache.get(cache_key)
        if resolved is None:
            tags.check_keys(self._db, self._snapshot.manifest.select_unrecorded_keys(filters))
            if len(cache) >= _FILTER_CACHE_SIZE:
                cache.clear()
            expanded = (tags.expand_ranges(self._db, clause, MAX_RANGE_TERMS) for clause in clauses)
            resolved = cache[cache_key] = _ResolvedFilter(clauses, [clause for clause in expanded if clause])
        return resolved

    def _get_allowed_keys(self, resolved: _ResolvedFilter) -> Keys:
        if resolved.allowed_keys is None:
            condition, parameters = tags.build_condition("document", resolved.clauses)
            row = self._db.execute(f"SELECT group_concat(key) FROM passages WHERE {condition}", parameters).fetchone()
            resolved.allowed_keys = database.parse_keys(row[0])
        return resolved.allowed_keys
