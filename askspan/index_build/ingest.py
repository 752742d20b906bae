"""The indexing use cases: ingest sources or uploads into an index, and embed an existing index."""

import logging
import shutil
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from askspan.errors import InputError
from askspan.index_build.indexer import Embedder, EncoderLoader, Indexer, reembed_passages
from askspan.index_build.languages import check_language
from askspan.index_build.report import IngestReport
from askspan.index_build.sources.loader import SourceLoader
from askspan.index_build.sources.results import ParseFailure, Record
from askspan.index_build.update import IndexUpdate, UpdatePolicy
from askspan.runtime import hub
from askspan.store import factory
from askspan.store.directory import index_exists
from askspan.store.manifest import Manifest
from askspan.store.protocol import Store
from askspan.text.surrogates import replace_surrogates
from askspan.types import Progress

MAX_UPLOAD_NAME_CHARS = 1_000

_DEFAULT_POLICY = UpdatePolicy()
_logger = logging.getLogger(__name__)


class NoDocumentsError(InputError):
    """The sources contain no documents. `report` lists the skips and failures."""

    def __init__(self, sources: Sequence[str | Path], report: IngestReport) -> None:
        super().__init__(f"Found no documents in {', '.join(map(str, sources))}.")
        self.report = report


def ingest_sources(
    location: str | Path,
    sources: Sequence[str | Path],
    load_encoder: EncoderLoader | None,
    *,
    encoder: str | None = None,
    stemmer: str | None = None,
    prune: bool = False,
    keep_missing: bool = False,
    update_by_id: bool = False,
    exclude: Sequence[str] = (),
    encoding: str | None = None,
    unchanged: Container[str] = (),
    store_factory: Callable[[Manifest], Store] | None = None,
    progress: Progress | None = None,
) -> IngestReport:
    """Index `sources` at `location`, creating the index if needed. If `load_encoder` is None, skip embedding.

    The files in `unchanged` are not read, except with `update_by_id`, where any file may supply an id. The store is
    opened or created last, by `store_factory` if given, so invalid input leaves no empty index behind.
    """
    policy = UpdatePolicy(prune=prune, keep_missing=keep_missing, update_by_id=update_by_id)
    info: dict[str, Any] = {}
    if index_exists(location):
        with closing(factory.open_store(location)) as store:
            info = factory.require_writable(store).info()
    if stemmer and stemmer != info.get("stemmer", stemmer):
        raise InputError(f"The index uses the {info['stemmer']} stemmer. To use {stemmer}, create a new index.")
    loader = SourceLoader(
        sources,
        exclude=exclude,
        encoding=encoding,
        index_directory=Path(location),
        unchanged=() if update_by_id else unchanged,
        missing_ok=bool(info),
        oldest_first=update_by_id,
        progress=progress,
    )
    dense = load_encoder is not None
    language = check_language(loader.detect_languages(), info, stemmer=stemmer, encoder=encoder, dense=dense)
    with closing(iter(loader)) as records:
        first_record = list(islice(records, 1))
        if not first_record and not info:
            raise NoDocumentsError(sources, _add_source_problems(IngestReport(), loader))
        embedder = None
        if load_encoder and first_record:
            embedder = load_encoder(encoder or info.get("encoder") or hub.ENCODER)
        manifest = Manifest(stemmer=stemmer or "english", finished=False)
        if store_factory:
            store = store_factory(manifest)
        else:
            store = factory.open_store(location) if info else factory.create_store(location, manifest)
        with closing(store):
            all_records = chain(first_record, records)
            report = index_records(store, all_records, embedder, loader, policy, language=language, progress=progress)
    if not (first_record or report.withdrawn or report.added or unchanged or prune or keep_missing):
        raise NoDocumentsError(sources, report)
    return report


def add_files(
    store: Store,
    paths: str | Path | Iterable[str | Path],
    encoder: Embedder | None,
    *,
    prune: bool = False,
    keep_missing: bool = False,
    update_by_id: bool = False,
    exclude: Sequence[str] = (),
    encoding: str | None = None,
) -> IngestReport:
    """Index files and directories into an open store. Failures and notices are also logged as warnings."""
    policy = UpdatePolicy(prune=prune, keep_missing=keep_missing, update_by_id=update_by_id)
    loader = SourceLoader(
        [paths] if isinstance(paths, str | Path) else list(paths),
        exclude=[exclude] if isinstance(exclude, str) else exclude,
        encoding=encoding,
        index_directory=getattr(store, "directory", None),
        missing_ok=True,
        oldest_first=update_by_id,
    )
    report = _index_loader(store, loader, encoder, policy)
    for message in (*report.failures, *report.notices):
        _logger.warning("%s", message)
    return report


def add_uploads(store: Store, uploads: Iterable[tuple[str, BinaryIO]], encoder: Embedder | None) -> IngestReport:
    """Index each (name, content) under the source `upload:NAME`, replacing an earlier upload of that name."""
    loader, names = SourceLoader([], isolate=True), set()
    with TemporaryDirectory(prefix="askspan-") as directory:
        for number, (client_name, content) in enumerate(uploads):
            name = _normalize_upload_name(client_name)
            try:
                if not name or len(name) > MAX_UPLOAD_NAME_CHARS:
                    raise InputError(f"The file name must have 1 to {MAX_UPLOAD_NAME_CHARS:,} characters.")
                if name in names:
                    raise InputError("Two files have this name. The first is kept.")
                names.add(name)
                (path := Path(directory, str(number), name.rpartition("/")[2])).parent.mkdir()
                with path.open("xb") as file:
                    shutil.copyfileobj(content, file)
                loader.add_upload(path, name)
            except (InputError, OSError) as error:
                message = f"{error.strerror}." if isinstance(error, OSError) else str(error)
                loader.failures.append(ParseFailure(f"upload:{name:.200}", message))
        # An upload cannot be read again from disk, so what a new version lacks is erased, as by a replacement.
        return _index_loader(store, loader, encoder, UpdatePolicy(prune=True))


def index_records(
    store: Store,
    records: Iterable[Record],
    encoder: Embedder | None,
    loader: SourceLoader | None = None,
    policy: UpdatePolicy = _DEFAULT_POLICY,
    *,
    language: str | None = None,
    embed_backlog: bool = True,
    progress: Progress | None = None,
) -> IngestReport:
    """Store the valid `records`, reconcile the other documents of the sources of `loader`, commit, and then embed."""
    loader = loader or SourceLoader([])
    with factory.require_writable(store).open_writer() as writer:
        indexer = Indexer(writer, encoder)
        writer.manifest = replace(writer.manifest, language=language or writer.manifest.language)
        with closing(IndexUpdate(writer, indexer, loader, policy)) as update:
            update.add_records(records)
            update.reconcile_unseen()
        # Lexical search works from this commit on.
        counts = indexer.finish(resumed=embed_backlog or indexer.counts["unchanged"] > 0)
        embedded_count = indexer.embed(progress) if embed_backlog else indexer.embed_added(progress)
        if embedded_count:
            indexer.finish()
    info, rejected_count = store.info(), update.counts["rejected"]
    report = IngestReport(
        **asdict(counts),
        withdrawn=update.counts["withdrawn"],
        renamed=update.counts["renamed"],
        embedded_count=embedded_count,
        document_count=info["documents"],
        passage_count=info["passages"],
        failures=update.failures,
        notices=update.list_notices(),
        skipped={"refused record": rejected_count} if rejected_count else {},
    )
    return _add_source_problems(report, loader)


def embed_index(
    store: Store, load_encoder: EncoderLoader, encoder: str | None = None, progress: Progress | None = None
) -> tuple[str, int]:
    """Embed with `encoder`, by default the index's own. Return its name and the number of passages embedded."""
    info = store.info()
    encoder = encoder or info.get("encoder")
    if not encoder and info.get("language", "en") != "en":
        raise InputError(f"The index's language is {info['language']!r}. Set --encoder to a model for that language.")
    embedder = load_encoder(encoder or hub.ENCODER)
    return embedder.name, reembed_passages(store, embedder, progress)


def _index_loader(store: Store, loader: SourceLoader, encoder: Embedder | None, policy: UpdatePolicy) -> IngestReport:
    info = factory.require_writable(store).info()
    language = check_language(loader.detect_languages(), info, stemmer=None, encoder=None, dense=encoder is not None)
    with closing(iter(loader)) as records:
        return index_records(store, records, encoder, loader, policy, language=language, embed_backlog=False)


def _normalize_upload_name(name: str) -> str:
    """Return `name` as a relative POSIX path with no dot segments and no control characters."""
    printable_name = "".join(char for char in replace_surrogates(name) if char >= " ")
    return "/".join(part for part in printable_name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def _add_source_problems(report: IngestReport, loader: SourceLoader) -> IngestReport:
    missing_sources = [f"No such file or directory: {name!r}." for name in loader.missing_roots.values()]
    failures = [*missing_sources, *map(str, loader.failures), *report.failures]
    skipped = {**loader.skipped, **report.skipped}
    return replace(report, failures=failures, skipped=skipped, first_skipped=loader.first_skipped)
