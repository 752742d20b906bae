from collections.abc import Container
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from askspan.cli import options, progress
from askspan.cli.output import print_error, print_json, print_notice, print_text
from askspan.errors import InputError
from askspan.types import Settings

if TYPE_CHECKING:
    from askspan.index_build.indexer import Embedder
    from askspan.index_build.report import IngestReport
    from askspan.store.protocol import Store

_CLUSTER = "Search cluster"


def command(
    index: options.Index,
    source: Annotated[
        list[str] | None, Argument(description="Files, directories or wikipedia:LANG.", metavar="SOURCE")
    ] = None,
    no_dense: Annotated[bool, Option("--no-dense", description="Skip embedding. A later run can add it.")] = False,
    prune: Annotated[bool, Option("--prune", description="Erase documents that are no longer in the sources.")] = False,
    keep_missing: Annotated[
        bool, Option("--keep-missing", description="Keep searching documents that are no longer in the sources.")
    ] = False,
    update_by_id: Annotated[
        bool, Option("--update-by-id", description="Let a record replace one with the same id from another file.")
    ] = False,
    watch: Annotated[bool, Option("--watch", description="Keep running, and index each change.")] = False,
    exclude: Annotated[list[str] | None, Option(metavar="PATTERN", description="Skip matching paths.")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", description="The encoding of text files that are not Unicode.")
    ] = None,
    stemmer: Annotated[str | None, Option(metavar="LANGUAGE", description="english, german, ... or none.")] = None,
    as_json: options.Json = False,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
    precision: options.Precision = None,
    cluster: Annotated[
        str | None, Option(metavar="URL/NAME", description="Store the index in this cluster.", rich_help_panel=_CLUSTER)
    ] = None,
    shards: Annotated[
        int | None, Option(metavar="N", ge=1, description="The shard count of a new index.", rich_help_panel=_CLUSTER)
    ] = None,
    replicas: Annotated[
        int | None, Option(metavar="N", ge=0, description="The replica count of a new index.", rich_help_panel=_CLUSTER)
    ] = None,
    text_field: Annotated[
        str | None,
        Option(
            metavar="FIELD", description="Search this field of an existing index, read-only.", rich_help_panel=_CLUSTER
        ),
    ] = None,
    title_field: Annotated[
        str | None, Option(metavar="FIELD", description="The title field, with --text-field.", rich_help_panel=_CLUSTER)
    ] = None,
) -> None:
    """Index files and directories. Run it again to resume or to update."""
    from askspan.index_build.ingest import NoDocumentsError, ingest_sources
    from askspan.store.manifest import Manifest

    if not cluster and (shards, replicas, text_field) != (None, None, None):
        raise InputError("--shards, --replicas and --text-field require --cluster.")
    if (text_field and source) or (title_field and not text_field):
        raise InputError("--text-field attaches an existing index and takes no SOURCE; --title-field requires it.")
    if not source and not cluster:
        raise InputError("Missing SOURCE: a file, a directory or wikipedia:LANG.")

    @cache
    def load_encoder(name: str) -> Embedder:
        from askspan.registry import ModelRegistry

        return ModelRegistry(Settings(device=device, precision=precision)).get_encoder(name)

    def connect_cluster(manifest: Manifest) -> Store:
        from askspan.store.cluster_factory import attach_cluster_store, create_cluster_store

        index_directory, url = Path(index).expanduser(), str(cluster)
        if text_field:
            return attach_cluster_store(index_directory, url, text_field, title_field)
        return create_cluster_store(index_directory, url, manifest, shards=shards, replicas=replicas)

    if not source:
        with closing(connect_cluster(Manifest(stemmer=stemmer or "english"))) as store:
            _print_attached(store.info(), as_json)
        return

    def update_index(unchanged: Container[str] = ()) -> IngestReport:
        try:
            with progress.show_progress("passages") as report_progress:
                report = ingest_sources(
                    index,
                    source,
                    None if no_dense else load_encoder,
                    encoder=encoder,
                    stemmer=stemmer,
                    prune=prune,
                    keep_missing=keep_missing,
                    update_by_id=update_by_id,
                    exclude=exclude or (),
                    encoding=encoding,
                    unchanged=unchanged,
                    store_factory=connect_cluster if cluster else None,
                    progress=report_progress,
                )
        except NoDocumentsError as error:
            _print_problems(error.report)
            raise
        _print_problems(report)
        _print_report(report, as_json)
        return report

    if not watch:
        raise Exit(1 if update_index().failures else 0)
    from askspan.index_build.watch import watch_sources

    with suppress(KeyboardInterrupt):
        watch_sources(source, update_index, print_error, index_directory=Path(index), exclude=exclude or ())


def _print_report(report: IngestReport, as_json: bool) -> None:
    counts = {name: getattr(report, name) for name in ("added", "replaced", "unchanged", "withdrawn", "deleted")}
    if as_json:
        totals = {"documents": report.document_count, "passages": report.passage_count}
        problems = {"skipped": report.skipped, "failures": report.failures, "notices": report.notices}
        print_json({**counts, "renamed": report.renamed, "embedded": report.embedded_count, **totals, **problems})
    else:
        summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "added")
        print_text(f"Documents: {summary}. Passages embedded: {report.embedded_count:,}.")
        print_text(f"Documents in the index: {report.document_count:,}. Passages: {report.passage_count:,}.")


def _print_problems(report: IngestReport) -> None:
    for message in (*report.failures, *report.notices):
        print_error(message)
    if report.withdrawn:
        print_notice("Withdrawn documents no longer answer. --prune erases them; --keep-missing keeps them answering.")
    if report.skipped:
        print_notice("Skipped, by reason:")
    for reason, count in sorted(report.skipped.items()):
        location = f", {'the first ' * (count > 1)}at {origin}" if (origin := report.first_skipped.get(reason)) else ""
        print_notice(f"  {reason}: {count:,}{location}")


def _print_attached(info: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(info)
    else:
        print_text(f"Attached the cluster's index, which has {info['passages']:,} passages.")
