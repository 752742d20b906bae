"""Writes to a cluster index. Rows are sent as they arrive, and become visible when their generation commits."""

import time
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched, chain, islice

import numpy as np
from numpy.typing import NDArray

from askspan.store.cluster import migration, schema
from askspan.store.cluster.bulk import BulkIndexer
from askspan.store.cluster.client import MAX_RESULT_WINDOW, WRITE_RETRY_SECONDS, ClusterClient, Json
from askspan.store.cluster.schema import build_vector_filter, build_visibility_filter
from askspan.store.cluster.state import CommitState, Lease, generate_token
from askspan.store.manifest import FORMAT_VERSION
from askspan.store.protocol import ChunkedDocument, DocumentVersion
from askspan.types import Passage

DELETED_ROW_RETENTION_SECONDS = 300  # Deleted rows outlive open readers by this long; then the next writer erases them.
MAX_CACHED_HEADERS = 500_000  # Written documents are cached up to this count, to avoid a refresh per lookup.
_HEADER_FIELDS = ("key", "id", "digest", "source", "passages", "withdrawn")
_VERSION_FIELDS = ("died", "died_at", "withdrawn", "vector", "lineage", "embedded")  # Not copied with a row.
_COPY_BATCH_SIZE = 500

type VectorsByText = dict[tuple[str, ...], str]


class ClusterIndexWriter:
    """An `IndexWriter` that holds `lease` until it is closed."""

    _state: CommitState  # The state that the next commit saves.

    def __init__(self, client: ClusterClient, lease: Lease) -> None:
        self._client = client
        self._lease = lease
        self._bulk = BulkIndexer(client, lease.confirm)
        self._retry_timeout = WRITE_RETRY_SECONDS
        self.manifest = lease.state.manifest
        self._begin_generation(lease.state)
        self._is_searchable = lease.state.refreshed
        self._written_headers: dict[str, Json | None] = {}  # Written since the last refresh; None if deleted.
        self._fetched_headers: dict[str, Json | None] = {}
        self._backlog: Iterator[Json] | None = None

    def record_index_uuid(self) -> None:
        """Add the UUID to the next commit, unless the server hides it from this key."""
        response = self._client.request("GET", "/_settings/index.uuid", accept=[403], timeout=self._retry_timeout)
        match list(response.values()):
            case [{"settings": {"index": {"uuid": str(uuid)}}}]:
                self._state = replace(self._state, index_uuid=uuid)

    def collect_garbage(self) -> None:
        """Make the last commit searchable, and erase the rows that no reader can see."""
        state = self._lease.state
        was_interrupted = state.next_generation > state.generation + 1
        if was_interrupted or not self._is_searchable:
            self._refresh()
        if was_interrupted:  # An aborted encoder change may have overwritten vectors.
            self._adjust_counts(vectors=self._count_rows(build_vector_filter(state)) - state.vectors)
        expired = {"range": {"died_at": {"lte": int(time.time() - DELETED_ROW_RETENTION_SECONDS)}}}
        deleted = schema.build_bool_filter(schema.build_generation_filter("died", state), expired)
        garbage = {"bool": {"should": [{"terms": {"born": state.aborted_generations}}, deleted]}}
        if count := self._count_rows(garbage):
            path = f"/_delete_by_query?conflicts=proceed&wait_for_completion={str(count <= MAX_RESULT_WINDOW).lower()}"
            self._client.request("POST", path, {"query": garbage}, accept=[409], timeout=self._retry_timeout)

    def migrate(self) -> None:
        """Upgrade an index of an older format, and commit."""
        if self.manifest.format_version < FORMAT_VERSION:
            for key, fields in migration.iter_row_updates(self._client, self._state):
                self._update_row(key, fields)
            self.manifest = replace(self.manifest, format_version=FORMAT_VERSION)
            self.commit()

    def get_versions(self, ids: Sequence[str]) -> Mapping[str, DocumentVersion]:
        headers = self._fetch_headers(ids)
        return {row["id"]: DocumentVersion(row["digest"], row["source"], "withdrawn" in row) for row in headers}

    def iter_sources(self) -> Iterator[tuple[str, str]]:
        self._refresh_if_needed()
        query = build_visibility_filter(self._state, schema.DOCUMENT_FILTER, include_withdrawn=True)
        for row in self._scan_rows(query, ("id", "source")):
            if row["source"] is not None:
                yield row["id"], row["source"]

    def put(self, documents: Sequence[ChunkedDocument]) -> None:
        documents = list({chunked.document.id: chunked for chunked in documents}.values())
        old_vectors = self._mark_deleted(self._fetch_headers([chunked.document.id for chunked in documents]))
        for chunked in documents:
            self._create_document(schema.build_rows(chunked), old_vectors)

    def delete(self, ids: Sequence[str]) -> int:
        headers = self._fetch_headers(ids)
        self._mark_deleted(headers)
        return len(headers)

    def withdraw(self, ids: Sequence[str]) -> int:
        return self._copy_documents(ids, is_withdrawn=True)

    def restore(self, ids: Sequence[str]) -> int:
        return self._copy_documents(ids, is_withdrawn=False)

    def count_unembedded(self) -> int:
        return self._state.passages - self._state.vectors

    def get_unembedded(self, limit: int) -> Mapping[Hashable, Passage]:
        if self._backlog is None:
            self._refresh_if_needed()
            passages = build_visibility_filter(self._state, schema.PASSAGE_FILTER)
            query = schema.build_bool_filter(passages, must_not=[build_vector_filter(self._state)])
            self._backlog = self._scan_rows(query, schema.PASSAGE_FIELDS, max(limit, 256))
        return {row["key"]: schema.parse_passage(row) for row in islice(self._backlog, limit)}

    def put_vectors(self, keys: Sequence[Hashable], vectors: NDArray[np.float32]) -> None:
        for key, vector in zip(keys, vectors, strict=True):
            self._update_row(key, self._build_vector_fields(schema.encode_vector(vector)))
        self._adjust_counts(vectors=len(keys))

    def drop_vectors(self) -> None:
        self._state = replace(self._state, vector_epoch=generate_token(), vectors=0)
        self._backlog = None

    def commit(self) -> None:
        """Refresh, so that readers need no write privilege, then check the row count and commit the generation."""
        self._refresh_if_needed()
        first_key = schema.get_first_key(self._state.generation)
        if written_count := self._next_key - first_key:
            stored_count = self._count_rows({"range": {"key": {"gte": first_key, "lt": self._next_key}}})
            if stored_count != written_count:
                reason = f"it acknowledged {written_count:,} rows but stores {stored_count:,}"
                raise self._client.make_unavailable_error(reason)
        state = replace(self._state, manifest=self.manifest, refreshed=True)
        self._lease.save(state)
        self._begin_generation(state)

    def close(self) -> None:
        self._bulk.close()
        self._lease.release(abort=self._uncommitted)

    def _begin_generation(self, committed: CommitState) -> None:
        self._state = replace(committed, generation=committed.next_generation)
        self._next_key: int = schema.get_first_key(self._state.generation)
        self._uncommitted = False

    def _fetch_headers(self, ids: Sequence[str]) -> list[Json]:
        """Return the headers of the stored `ids`. The result is cached, because `put` follows `get_versions`."""
        cache = ChainMap(self._written_headers, self._fetched_headers)
        headers = {document_id: cache.get(document_id) for document_id in ids}
        uncached_ids = [document_id for document_id in headers if document_id not in cache]
        for batch in batched(uncached_ids, 1_000, strict=False):
            names = {"terms": {"name": list(map(schema.hash_document_id, batch))}}
            query = build_visibility_filter(self._state, names, include_withdrawn=True)
            headers |= {header["id"]: header for header in self._scan_rows(query, _HEADER_FIELDS)}
        self._fetched_headers = headers
        return [header for header in headers.values() if header]

    def _mark_deleted(self, headers: Sequence[Json]) -> VectorsByText:
        """Mark documents deleted and return their vectors."""
        if not headers:
            return {}
        self._bulk.flush()
        keys = [key for header in headers for key in schema.get_passage_keys(header)]
        state, old_vectors = self._state, {}
        has_vectors = state.vectors or (state.withdrawn and self.manifest.encoder)
        for row in schema.fetch_rows(self._client, keys, "tags", self._retry_timeout) if has_vectors else ():
            if row.get("lineage") == state.vector_epoch and row["embedded"] not in state.aborted_generations:
                old_vectors[schema.get_embedded_text(row)] = row["vector"]
                self._adjust_counts(vectors=-("withdrawn" not in row))
        for key in [*keys, *(header["key"] for header in headers)]:
            self._update_row(key, {"died": state.generation, "died_at": int(time.time())})
        for header in headers:
            self._written_headers[header["id"]] = None
            self._count_document(header, -1)
        self._backlog = None
        return old_vectors

    def _copy_documents(self, ids: Sequence[str], *, is_withdrawn: bool) -> int:
        """Replace the documents whose state differs from `is_withdrawn` with copies, and return their count."""
        headers = [header for header in self._fetch_headers(ids) if ("withdrawn" in header) != is_withdrawn]
        for batch in batched(headers, _COPY_BATCH_SIZE, strict=False):
            old_vectors = self._mark_deleted(batch)
            keys = (key for header in batch for key in (header["key"], *schema.get_passage_keys(header)))
            rows = (
                {field: value for field, value in row.items() if field not in _VERSION_FIELDS}
                | ({"withdrawn": True} if is_withdrawn else {})
                for row in schema.fetch_rows(self._client, keys, "vector", self._retry_timeout)
            )
            for header in batch:
                self._create_document(list(islice(rows, 1 + header["passages"])), old_vectors)
        return len(headers)

    def _create_document(self, rows: Sequence[Json], old_vectors: VectorsByText) -> None:
        """Create a document's row and its passages' rows, each with its vector from `old_vectors` if it has one."""
        document_row, *passage_rows = rows
        document_row = self._create_row(document_row)
        header = {field: document_row[field] for field in _HEADER_FIELDS if field in document_row}
        self._written_headers[header["id"]] = header
        self._count_document(header, 1)
        for row in passage_rows:
            if old_vectors and (vector := old_vectors.get(schema.get_embedded_text(row))):
                row |= self._build_vector_fields(vector)
                self._adjust_counts(vectors="withdrawn" not in row)
            self._create_row(row)
        if len(self._written_headers) > MAX_CACHED_HEADERS:
            self._refresh()

    def _build_vector_fields(self, vector: str) -> Json:
        return {"vector": vector, "lineage": self._state.vector_epoch, "embedded": self._state.generation}

    def _create_row(self, row: Json) -> Json:
        row |= {"key": self._next_key, "born": self._state.generation}
        self._uncommitted, self._is_searchable, self._backlog = True, False, None
        self._next_key += 1
        self._bulk.create(row["key"], row)
        return row

    def _update_row(self, key: Hashable, fields: Json) -> None:
        self._uncommitted, self._is_searchable = True, False
        self._bulk.update(key, fields)

    def _count_document(self, header: Json, sign: int) -> None:
        if "withdrawn" in header:
            self._adjust_counts(withdrawn=sign)
        else:
            self._adjust_counts(documents=sign, passages=sign * header["passages"])

    def _adjust_counts(self, documents: int = 0, passages: int = 0, vectors: int = 0, withdrawn: int = 0) -> None:
        state = self._state
        self._state = replace(
            state,
            documents=state.documents + documents,
            passages=state.passages + passages,
            vectors=state.vectors + vectors,
            withdrawn=state.withdrawn + withdrawn,
        )

    def _refresh_if_needed(self) -> None:
        if not self._is_searchable:
            self._refresh()

    def _refresh(self) -> None:
        self._bulk.flush()
        self._client.refresh(self._retry_timeout)
        self._is_searchable, self._written_headers, self._fetched_headers = True, {}, {}

    def _scan_rows(self, query: Json, fields: Sequence[str], size: int = 2_000) -> Iterator[Json]:
        return chain.from_iterable(schema.scan_rows(self._client, query, fields, size, self._retry_timeout))

    def _count_rows(self, query: Json) -> int:
        return self._client.count(query, self._retry_timeout)
