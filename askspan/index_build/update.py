"""Reconciliation of an index with the records of one run: colliding ids, and documents that have left their source."""

import os
import shlex
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain
from pathlib import PurePath

from askspan.errors import InputError
from askspan.index_build import validation
from askspan.index_build.indexer import Indexer
from askspan.index_build.run_log import RunLog
from askspan.index_build.scope import OriginStatus, SourceScope, is_missing_source
from askspan.index_build.sources.discovery import is_within
from askspan.index_build.sources.file_metadata import build_path_metadata
from askspan.index_build.sources.loader import SourceLoader
from askspan.index_build.sources.provenance import get_original_source, list_origins
from askspan.index_build.sources.results import Record, format_location
from askspan.store.protocol import DocumentVersion, IndexWriter
from askspan.types import Document

MAX_LISTED_REJECTIONS = 20
_DEFERRED_BATCH_SIZE = 64
_MOVE_SAMPLE_SIZE = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class UpdatePolicy:
    """How a run treats the stored documents. The fields are the options of `askspan index`."""

    prune: bool = False
    keep_missing: bool = False
    update_by_id: bool = False

    def __post_init__(self) -> None:
        if self.prune and self.keep_missing:
            raise InputError("--prune erases the documents that --keep-missing keeps. Set only one of them.")


class IndexUpdate:
    """Call `add_records`, then `reconcile_unseen`.

    A record whose id is stored from another file is deferred until all files are read, because only then is it known
    whether that file still has the id.
    """

    def __init__(self, writer: IndexWriter, indexer: Indexer, loader: SourceLoader, policy: UpdatePolicy) -> None:
        self._writer, self._indexer, self._loader, self._policy = writer, indexer, loader, policy
        self._scope = SourceScope(loader, writer.manifest.source_roots)
        self._scope.check_sources(writer.iter_sources(), prune=policy.prune)
        writer.manifest = replace(writer.manifest, source_roots=self._scope.merge_roots(is_pruned=False))
        self._log = RunLog()
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []
        self._first_collision: str | None = None

    def add_records(self, records: Iterable[Record]) -> None:
        on_conflict = None if self._policy.update_by_id else self._log.defer
        for record in map(self._rebase_paths, records):
            if record.exported_source and self._scope.contains(record.exported_source):
                self._loader.record_skip("exported from a source of this run", record.origin)
            elif version := self._validate_record(record):
                self._indexer.add(record.document, version, on_conflict)
        self._indexer.flush()
        for batch in batched(self._log.iter_deferred(), _DEFERRED_BATCH_SIZE, strict=False):
            self._resolve_conflicts(batch)

    def reconcile_unseen(self) -> None:
        """Withdraw, erase or restore the stored documents from this run's sources that it did not yield."""
        self._detect_moved_directories()
        withdrawn_ids, erased_ids, restored_ids = [], [], []
        for document_id, source in self._writer.iter_sources():
            status = self._scope.get_status(source)
            if status is OriginStatus.OUT_OF_SCOPE or self._log.has_id(document_id, source):
                continue
            if self._has_regained_id(document_id, source) or (self._policy.prune and status is OriginStatus.REMOVED):
                erased_ids.append(document_id)
            elif not self._policy.keep_missing:
                withdrawn_ids.append(document_id)
            elif is_missing_source(source):
                restored_ids.append(document_id)
        self._indexer.delete(erased_ids)
        if restored_ids:
            self._indexer.restore(restored_ids)
        if withdrawn_ids:
            self.counts["withdrawn"] += self._writer.withdraw(withdrawn_ids)
        source_roots = self._scope.merge_roots(is_pruned=self._policy.prune)
        self._writer.manifest = replace(self._writer.manifest, source_roots=source_roots)

    def list_notices(self) -> list[str]:
        notices = []
        if self._first_collision:
            notices.append(
                f"Records whose id another file has: {self.counts['renamed']:,}. Both are kept. For example, "
                f"{self._first_collision}. To replace records by id, use --update-by-id."
            )
        for directory in sorted(self._scope.empty_directories) if self._policy.prune else ():
            notices.append(
                f"The directory {directory} is empty, as if it were not mounted, so its documents are withdrawn but "
                f"not erased. To erase them, run: askspan delete --source {shlex.quote(str(directory))}"
            )
        return notices

    def close(self) -> None:
        self._log.close()

    def _rebase_paths(self, record: Record) -> Record:
        """Keep `file.path` and `file.directory`, which filters rely on, when a part of a source is indexed again."""
        if record.is_exported or (path := self._scope.find_outer_path(record.origin)) is None:
            return record
        metadata = {**record.document.metadata, **build_path_metadata(path)}
        return replace(record, document=replace(record.document, metadata=metadata))

    def _detect_moved_directories(self) -> None:
        """Add a missing source to the scope if half of a sample of its documents are identical in a new source."""
        old_origins, new_origins = self._scope.find_possible_moves()
        sorted_ids = sorted(document_id for document_id, _ in self._writer.iter_sources()) if old_origins else []
        stored_ids = set(sorted_ids)
        for old_origin in old_origins:
            start = bisect_left(sorted_ids, old_origin + os.sep)
            sample = [
                old_id for old_id in sorted_ids[start : start + _MOVE_SAMPLE_SIZE] if is_within(old_id, old_origin)
            ]
            for new_origin in new_origins:
                pairs = ((old_id, new_origin + old_id.removeprefix(old_origin)) for old_id in sample)
                if 0 < len(sample) <= 2 * self._count_identical([pair for pair in pairs if pair[1] in stored_ids]):
                    self._scope.add_moved_directory(old_origin)
                    break

    def _count_identical(self, id_pairs: Sequence[tuple[str, str]]) -> int:
        versions = self._writer.get_versions([*chain.from_iterable(id_pairs)]) if id_pairs else {}
        return sum(validation.has_same_content(versions[first], versions[second]) for first, second in id_pairs)

    def _validate_record(self, record: Record) -> DocumentVersion | None:
        """Return the version of `record`, or None after reporting why it is rejected."""
        document_id = record.document.id
        try:
            version = validation.validate_and_hash(record.document, record.source)
        except InputError as error:
            self._loader.incomplete.add(record.origin)
            self._reject(record, str(error))
            return None
        if self._log.add_id(document_id, record.source, record.line):
            return version
        location = format_location(record.origin, self._log.get_line(document_id, record.source))
        self._reject(record, f"Duplicate id {document_id!r}. The first, at {location}, is kept.")
        return None

    def _reject(self, record: Record, message: str) -> None:
        self.counts["rejected"] += 1
        if self.counts["rejected"] <= MAX_LISTED_REJECTIONS:
            self.failures.append(f"{record.location}: {message}")

    def _resolve_conflicts(self, batch: Iterable[tuple[Document, DocumentVersion]]) -> None:
        entries = [(document, version, _qualify_id(document.id, version.source)) for document, version in batch]
        ids = [document_id for document, _, qualified_id in entries for document_id in (document.id, qualified_id)]
        stored_versions = dict(self._writer.get_versions(ids))
        for document, version, qualified_id in entries:
            stored = stored_versions[document.id]
            if self._is_exported_copy(stored, version):
                self._indexer.counts["unchanged"] += 1
                continue
            if qualified_id not in stored_versions and not self._is_id_taken(document.id, stored, version):
                if stored.source and validation.has_same_content(stored, version) and is_missing_source(stored.source):
                    self._scope.add_moved_file(list_origins(stored.source)[0])
                stored_versions[document.id] = version
                self._indexer.add(document, version)
                continue
            if qualified_id not in stored_versions:
                self.counts["renamed"] += 1
                owner = PurePath(list_origins(stored.source)[0]).name if stored.source else "an added document"
                self._first_collision = self._first_collision or (
                    f"the id {document.id!r:.80} belongs to {owner}, so the record is stored as {qualified_id}"
                )
            self._log.add_id(qualified_id, version.source)
            self._indexer.add(replace(document, id=qualified_id), version)
        self._indexer.flush()

    def _is_exported_copy(self, stored: DocumentVersion, version: DocumentVersion) -> bool:
        """Return whether `version` is from an export of `stored`, and must leave it under its own source.

        An export that is only found in a directory may be outdated, so it never replaces the document.
        """
        export_origin = list_origins(str(version.source))[0]
        if export_origin == version.source or stored.source != get_original_source(version.source):
            return False
        if not self._loader.files[export_origin].is_explicit:
            return True
        return not stored.is_withdrawn and validation.has_same_content(stored, version)

    def _is_id_taken(self, document_id: str, stored: DocumentVersion, version: DocumentVersion) -> bool:
        """Return whether the source of `stored` may still have `document_id`, so that `version` must not replace it."""
        source, original_source = stored.source, get_original_source(version.source)
        if source is None:  # A document added through the API has no other copy, unless it is an edit of this file's.
            is_same_document = original_source is None or document_id.startswith(original_source)
            return not (is_same_document or validation.has_same_content(stored, version))
        if get_original_source(source) == original_source and (
            original_source or validation.has_same_content(stored, version)
        ):
            return False
        if self._log.has_id(document_id, source):
            return True
        if self._policy.keep_missing and not validation.has_same_content(stored, version):
            return True
        status = self._scope.get_status(source)
        if status is OriginStatus.REMOVED or is_missing_source(source):
            return False
        return status is OriginStatus.UNVERIFIED or not stored.is_withdrawn

    def _has_regained_id(self, document_id: str, source: str) -> bool:
        """Return whether `document_id` is the qualified id of a record that this run stored under its own id."""
        own_id = document_id.removeprefix(_qualify_id("", source))
        return own_id != document_id and self._log.has_id(own_id, source)


def _qualify_id(document_id: str, source: str | None) -> str:
    return f"{get_original_source(source) or 'export'}#id={document_id}"
