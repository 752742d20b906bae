"""The store for an index that askspan owns in a cluster."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from askspan.errors import InputError, StoreError
from askspan.store.cluster import filters as cluster_filters
from askspan.store.cluster import schema, state
from askspan.store.cluster.client import MAX_RESULT_WINDOW, WRITE_RETRY_SECONDS, ClusterClient, Json, get_error_reason
from askspan.store.cluster.reader import ClusterIndexReader
from askspan.store.cluster.state import CommitState, Lease
from askspan.store.cluster.vector_cache import VectorCache
from askspan.store.cluster.writer import ClusterIndexWriter
from askspan.store.manifest import Manifest
from askspan.store.protocol import DocumentPage, DocumentSummary
from askspan.types import Document, Filters

DEFAULT_SHARD_COUNT = 3
_SUMMARY_FIELDS = ("id", "title", "metadata", "passages")
_DOCUMENT_FIELDS = (*_SUMMARY_FIELDS, "gaps", "headings", "source")


def create_index(client: ClusterClient, manifest: Manifest, shards: int | None, replicas: int | None) -> None:
    """Create the index unless askspan already has. Raise, without writing, if another program owns it."""
    if state.has_state(client):
        return
    if "error" in (mappings := client.request("GET", "/_mapping", accept=[404])):
        response = _put_index(client, manifest, shards, replicas)
        if "error" in response and "resource_already_exists" not in get_error_reason(response):
            raise StoreError(f"The cluster cannot create {client.url}: {get_error_reason(response)}.")
        mappings = client.request("GET", "/_mapping")
    if [index["mappings"].get("_meta") for index in mappings.values()] != [schema.MAPPINGS["_meta"]]:
        raise StoreError(
            f"{client.url} exists, and askspan did not create it. Choose another name, "
            "or search it read-only by giving --text-field and no source."
        )
    state.create_state(client, manifest)


def _put_index(client: ClusterClient, manifest: Manifest, shards: int | None, replicas: int | None) -> Json:
    """Send the index definition. If Elastic Serverless rejects the default settings, send it without them."""
    settings: Json = {"refresh_interval": "-1", "analysis": schema.build_analysis_settings(manifest.stemmer)}
    defaults: Json = {"number_of_shards": DEFAULT_SHARD_COUNT, "translog.durability": "request"}
    if shards:
        settings["number_of_shards"] = shards
    if replicas is None:
        defaults["auto_expand_replicas"] = "0-1"
    else:
        settings["number_of_replicas"] = replicas

    def put_index(index_settings: Json) -> Json:
        body = {"settings": index_settings, "mappings": schema.MAPPINGS}
        return client.request("PUT", "", body, accept=[400], timeout=WRITE_RETRY_SECONDS)

    response = put_index(defaults | settings)
    return put_index(settings) if "serverless" in get_error_reason(response).lower() else response


class ClusterStore:
    """A `WritableStore`. Opening it sends no request, so a server can start while its cluster is down."""

    def __init__(self, client: ClusterClient, directory: Path) -> None:
        self._client = client
        self._vector_cache = VectorCache(client, directory)
        self._write_lock = threading.Lock()

    @contextmanager
    def view(self) -> Iterator[ClusterIndexReader]:
        previous = self._vector_cache.latest
        yield ClusterIndexReader(self._client, self._read_searchable_state(), self._vector_cache, previous)

    def get(self, document_id: str) -> Document | None:
        condition = {"term": {"name": schema.hash_document_id(document_id)}}
        return next((document for document, _ in self._iter_documents(self._read_searchable_state(), condition)), None)

    def iter_documents(self) -> Iterator[Document]:
        return (document for document, _ in self.iter_documents_with_sources())

    def iter_documents_with_sources(self) -> Iterator[tuple[Document, str | None]]:
        """Yield the documents of one commit. Raise UnavailableError if a writer erased some before they were read."""
        commit, document_count = self._read_searchable_state(), 0
        for entry in self._iter_documents(commit, schema.DOCUMENT_FILTER):
            document_count += 1
            yield entry
        if document_count < commit.documents:
            reason = f"only {document_count:,} of {commit.documents:,} documents were read, as after concurrent writes"
            raise self._client.make_unavailable_error(reason)

    def list_documents(self, limit: int, cursor: str | None = None, filters: Filters | None = None) -> DocumentPage:
        """List in the order of the ids' hashes, which a replacement does not change."""
        if limit < 1:
            raise InputError(f"`limit` must be at least 1, got {limit}.")
        if cursor is not None and not re.fullmatch("[0-9a-f]{32}", cursor):
            raise InputError(f"`cursor` must be the `next_cursor` of an earlier page, got {cursor!r:.80}.")
        commit, limit = self._read_searchable_state(), min(limit, MAX_RESULT_WINDOW - 1)
        if filters and commit.manifest.format_version == 1 and commit.documents > cluster_filters.MAX_SCANNED_DOCUMENTS:
            raise cluster_filters.make_format_1_error()
        query = cluster_filters.build_filter_query(self._client, commit, filters)
        query = schema.build_bool_filter(query, schema.DOCUMENT_FILTER)
        body = {"query": query, "size": limit + 1, "sort": [{"name": "asc"}], "_source": _SUMMARY_FIELDS}
        hits = self._client.search(body | {"search_after": [cursor]} if cursor else body)
        rows = (hit["_source"] for hit in hits[:limit])
        return DocumentPage(
            [DocumentSummary(**row | {"metadata": json.loads(row["metadata"])}) for row in rows],
            self._client.count(query) if filters else commit.documents,
            hits[limit - 1]["sort"][0] if len(hits) > limit else None,
        )

    def info(self) -> dict[str, Any]:
        commit, _ = state.read_state(self._client)
        info = commit.manifest.to_info(commit.documents, commit.passages, commit.vectors, commit.withdrawn)
        return info | {"cluster": str(self._client.url)}

    @contextmanager
    def open_writer(self) -> Iterator[ClusterIndexWriter]:
        with self._write_lock, closing(ClusterIndexWriter(self._client, Lease(self._client))) as writer:
            writer.record_index_uuid()
            writer.collect_garbage()
            writer.migrate()
            yield writer

    def close(self) -> None:
        self._vector_cache.close()
        self._client.close()

    def _read_searchable_state(self) -> CommitState:
        """Return the last commit. Only an unfinished build in format 1 can have left it without a refresh."""
        commit, _ = state.read_state(self._client)
        if not commit.refreshed and "error" in self._client.request("POST", "/_refresh", accept=[403]):
            raise self._client.make_unavailable_error("its build is unfinished; run it again to resume")
        return commit

    def _iter_documents(self, commit: CommitState, condition: Json) -> Iterator[tuple[Document, str | None]]:
        query = schema.build_visibility_filter(commit, condition)
        for page in schema.scan_rows(self._client, query, _DOCUMENT_FIELDS):
            yield from zip(schema.fetch_documents(self._client, page), (row["source"] for row in page), strict=True)
