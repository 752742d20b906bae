"""Tests of how a run reconciles the index with its sources: colliding ids, and text that has left a source."""

import io
import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from askspan.errors import InputError
from askspan.index_build.export import export_documents
from askspan.index_build.indexer import add_documents, delete_by_source
from askspan.index_build.ingest import NoDocumentsError, ingest_sources
from askspan.store import open_store
from askspan.store.local.writer import LocalIndexWriter
from askspan.types import Document
from tests.store.support import HashEncoder, search_lexical


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def write_records(name, **texts):
    write_file(name, "".join(json.dumps({"id": key, "text": f"kiln {text}"}) + "\n" for key, text in texts.items()))


def ingest(*sources, index="index", **options):
    return ingest_sources(index, sources, HashEncoder, encoder="hash", **options)


def search_texts(index="index"):
    """Return the searchable texts by id, without the search term and the working directory."""
    with closing(open_store(index)) as store:
        passages = search_lexical(store, "kiln", 100)
    return {p.document_id.removeprefix(f"{Path.cwd()}/"): p.text.removeprefix("kiln ") for p in passages}


@pytest.mark.parametrize("runs", [[["faq.jsonl"], ["tickets.jsonl"]], [["faq.jsonl", "tickets.jsonl"]]])
def test_colliding_ids_keep_both_records(runs):
    write_records("faq.jsonl", a="question")
    write_records("tickets.jsonl", a="ticket", b="other")
    *_, report = (ingest(*sources) for sources in runs)
    assert (report.renamed, report.replaced, report.failures) == (1, 0, [])
    assert "--update-by-id" in report.notices[0]
    expected = {"a": "question", "tickets.jsonl#id=a": "ticket", "b": "other"}
    assert search_texts() == expected

    report = ingest("tickets.jsonl", "faq.jsonl", prune=True)
    assert (report.unchanged, report.renamed, report.notices, search_texts()) == (3, 0, [], expected)


def test_qualified_record_leaves_withdrawn_owner_until_it_is_pruned():
    write_records("docs/faq.jsonl", a="question")
    write_records("docs/tickets.jsonl", a="ticket")
    ingest("docs")
    Path("docs/faq.jsonl").rename("faq.jsonl")
    ingest("docs")
    assert search_texts() == {"docs/tickets.jsonl#id=a": "ticket"}
    assert ingest("docs", prune=True).deleted == 1
    assert ingest("docs", keep_missing=True).embedded_count == 0
    assert search_texts() == {"a": "ticket"}


def test_update_by_id_prefers_newest_file_of_directory():
    write_records("docs/base.jsonl", a="old", b="kept")
    ingest("docs")
    write_records("docs/amendment.jsonl", a="new")
    os.utime("docs/base.jsonl", (0, 0))
    ingest("docs/amendment.jsonl", update_by_id=True)
    assert search_texts() == {"a": "new", "b": "kept"}
    ingest("docs", update_by_id=True)
    assert search_texts() == {"a": "new", "b": "kept"}


def test_update_by_id_applies_unchanged_files():
    """`--watch` passes the files that have not changed as `unchanged`."""
    write_records("base.jsonl", a="old")
    write_records("amendment.jsonl", a="new")
    options = {"update_by_id": True}
    ingest("base.jsonl", "amendment.jsonl", **options)
    write_records("base.jsonl", a="old", b="added")
    ingest("base.jsonl", "amendment.jsonl", unchanged={str(Path("amendment.jsonl").resolve())}, **options)
    assert search_texts() == {"a": "new", "b": "added"}
    write_records("amendment.jsonl", c="other")
    ingest("base.jsonl", "amendment.jsonl", unchanged={str(Path("base.jsonl").resolve())}, **options)
    assert search_texts() == {"a": "old", "b": "added", "c": "other"}


def test_renamed_file_keeps_ids_and_vectors_and_drops_removed_records():
    write_records("old/a.jsonl", a="same", b="before", c="removed")
    ingest("old/a.jsonl")
    Path("old/a.jsonl").unlink()
    write_records("new/b.jsonl", a="same", b="after")
    report = ingest("new/b.jsonl")
    assert (report.unchanged, report.replaced, report.withdrawn, report.embedded_count) == (1, 1, 1, 1)
    assert search_texts() == {"a": "same", "b": "after"}


@pytest.mark.parametrize(("origin", "target"), [("a", "b"), ("b", "a")])
def test_record_moved_between_files_keeps_id(origin, target):
    write_records(f"docs/{origin}.jsonl", moved="row", x="stays")
    ingest("docs")
    write_records(f"docs/{origin}.jsonl", x="stays")
    write_records(f"docs/{target}.jsonl", moved="edited")
    assert ingest("docs").renamed == 0
    assert search_texts() == {"moved": "edited", "x": "stays"}


def test_removed_text_is_withdrawn_then_restored_without_embedding():
    write_records("docs/a.jsonl", a="kept", b="row")
    write_file("docs/b.txt", "kiln file")
    ingest("docs")
    expected = search_texts()
    write_records("docs/a.jsonl", a="kept")
    Path("docs/b.txt").rename("b.txt")
    report = ingest("docs")
    assert (report.withdrawn, report.deleted, search_texts()) == (2, 0, {"a": "kept"})
    assert ingest("docs").withdrawn == 0

    write_records("docs/a.jsonl", a="kept", b="row")
    Path("b.txt").rename("docs/b.txt")
    report = ingest("docs")
    assert (report.added, report.embedded_count, search_texts()) == (2, 0, expected)


def test_unchanged_file_is_replaced_after_its_parser_changes(monkeypatch):
    write_file("docs/a.txt", "North\n=====\n\nThe kiln is cold.\n\nSouth\n=====\n\nThe kiln is lit.\n")
    write_file("docs/b.txt", "The weir is wide.")
    with monkeypatch.context() as patch:
        patch.setattr("askspan.index_build.sources.text.find_headings", lambda text: ())
        assert ingest("docs").passage_count == 2
    report = ingest("docs")
    assert (report.replaced, report.unchanged, report.embedded_count) == (1, 1, 2)
    with closing(open_store("index")) as store:
        assert {passage.section for passage in search_lexical(store, "kiln")} == {("North",), ("South",)}


def test_missing_named_file_is_withdrawn_and_reported():
    write_file("a.txt", "kiln file")
    ingest("a.txt")
    Path("a.txt").unlink()
    report = ingest("a.txt")
    assert (report.withdrawn, report.failures, search_texts()) == (1, ["No such file or directory: 'a.txt'."], {})
    assert ingest("a.txt", prune=True).deleted == 1
    with pytest.raises(InputError, match="No such file"):
        ingest("a.txt")


def test_keep_missing_keeps_and_restores_inbox_documents():
    write_records("inbox/monday.jsonl", a="first")
    ingest("inbox")
    Path("inbox/monday.jsonl").unlink()
    assert ingest("inbox").withdrawn == 1
    write_records("inbox/tuesday.jsonl", a="second")
    ingest("inbox", keep_missing=True)
    assert search_texts() == {"a": "first", "inbox/tuesday.jsonl#id=a": "second"}
    with pytest.raises(InputError, match="only one"):
        ingest("inbox", keep_missing=True, prune=True)


@pytest.mark.parametrize("remaining_file", [None, ".mounted", "Thumbs.db", "missing"])
def test_prune_refuses_empty_or_missing_directory(remaining_file):
    write_file("share/a.txt", "kiln file")
    ingest("share")
    Path("share").rename("unmounted")
    if remaining_file != "missing":
        Path("share").mkdir()
        if remaining_file:
            write_file(f"share/{remaining_file}", "")
    with pytest.raises(InputError, match=r"Refusing to prune: the directory .*share (is empty|does not exist)"):
        ingest("share", prune=True)
    assert search_texts() == {"share/a.txt": "file"}


def test_prune_only_withdraws_from_empty_subdirectory():
    write_file("docs/share/a.txt", "kiln file")
    write_file("docs/b.txt", "kiln other")
    ingest("docs")
    Path("docs/share/a.txt").rename("a.txt")
    report = ingest("docs", prune=True)
    assert (report.withdrawn, report.deleted, "share is empty" in report.notices[0]) == (1, 0, True)
    Path("docs/share").rmdir()
    assert ingest("docs", prune=True).deleted == 1


@pytest.mark.parametrize("source", ["current", "current/docs", "current/docs/a.txt"])
def test_repointed_link_withdraws_former_target(source):
    write_file("v1/docs/a.txt", "kiln old")
    write_file("v2/docs/a.txt", "kiln new")
    Path("current").symlink_to("v1")
    ingest(source)
    Path("current").unlink()
    Path("current").symlink_to("v2")
    assert ingest(source).withdrawn == 1
    assert search_texts() == {"v2/docs/a.txt": "new"}
    assert ingest(source, prune=True).deleted == 1


def test_repointed_link_keeps_former_target_that_is_another_source():
    write_file("v1/a.txt", "kiln old")
    write_file("v2/a.txt", "kiln new")
    Path("current").symlink_to("v1")
    ingest("v1", "current")
    Path("current").unlink()
    Path("current").symlink_to("v2")
    ingest("current", prune=True)
    assert search_texts() == {"v1/a.txt": "old", "v2/a.txt": "new"}


@pytest.mark.parametrize("prune", [False, True])
def test_excluded_linked_and_unreadable_text_stops_answering(prune):
    for name in ("excluded", "linked", "kept"):
        write_file(f"docs/{name}.txt", f"kiln {name}")
    write_records("docs/rows.jsonl", good="row", malformed="row", invalid="row")
    ingest("docs")
    Path("docs/linked.txt").rename("target.txt")
    Path("docs/linked.txt").symlink_to("../target.txt")
    invalid_record = json.dumps({"id": "invalid", "text": "kiln", "title": "t" * 10_001})
    write_file("docs/rows.jsonl", f'{{"id": "good", "text": "kiln row"}}\n{{"id": "malformed",\n{invalid_record}\n')
    report = ingest("docs", exclude=["excluded.*"], prune=prune)
    assert (report.withdrawn, report.deleted) == ((2, 2) if prune else (4, 0))
    assert search_texts() == {"docs/kept.txt": "kept", "good": "row"}


def test_documents_outside_named_sources_are_untouched():
    for name in ("docs/a.txt", "docs/.hidden.txt", "docs-2/b.txt", "target.txt"):
        write_file(name, "kiln file")
    Path("docs/link.txt").symlink_to("../target.txt")
    ingest("docs", "docs-2", "docs/.hidden.txt", "docs/link.txt")
    with closing(open_store("index")) as store:
        add_documents(store, [Document(id="python", text="kiln")], HashEncoder())
    shutil.rmtree("docs-2")
    report = ingest("docs", prune=True)
    assert (report.withdrawn, report.deleted, report.document_count) == (0, 0, 5)


def test_empty_source_of_existing_index_is_error():
    write_file("a.txt", "kiln file")
    ingest("a.txt")
    Path("empty").mkdir()
    with pytest.raises(NoDocumentsError):
        ingest("empty")


def export_index(name):
    with closing(open_store("index")) as store, Path(name).open("wb") as stream:
        export_documents(store, stream)


def test_sources_and_headings_survive_export():
    write_file("docs/a.md", "# Site\n\n## North\n\nkiln one")
    write_file("docs/b.txt", "kiln two")
    write_records("other/c.jsonl", c="three")
    ingest("docs", "other")
    with closing(open_store("index")) as store:
        add_documents(store, [Document(id="python", text=" ")], HashEncoder())
    export_index("export.jsonl")
    ingest("export.jsonl", index="copy")
    with closing(open_store("index")) as store, closing(open_store("copy")) as copy:
        export_documents(copy, stream := io.BytesIO())
        assert stream.getvalue() == Path("export.jsonl").read_bytes()
        assert list(copy.iter_documents()) == list(store.iter_documents())
        assert delete_by_source(copy, "other").deleted == 1
    Path("docs/b.txt").unlink()
    report = ingest("docs", index="copy", prune=True)
    assert (report.unchanged, report.deleted, report.embedded_count) == (1, 1, 0)


def test_export_inside_source_does_not_restore_removed_file():
    write_file("docs/a.txt", "kiln one")
    write_file("docs/b.txt", "kiln two")
    ingest("docs")
    export_index("docs/export.jsonl")
    Path("docs/b.txt").unlink()
    assert ingest("docs").failures == []
    assert search_texts() == {"docs/a.txt": "one"}


def test_document_removed_from_export_stops_answering():
    write_records("faq.jsonl", a="one", b="two")
    ingest("faq.jsonl")
    export_index("export.jsonl")
    ingest("export.jsonl", index="copy")
    write_records("faq.jsonl", a="one")
    ingest("faq.jsonl")
    export_index("export.jsonl")
    assert (ingest("export.jsonl", index="copy").withdrawn, search_texts("copy")) == (1, {"a": "one"})
    with closing(open_store("copy")) as copy:
        assert delete_by_source(copy, "export.jsonl").deleted == 2


def test_restored_record_keeps_id_when_original_file_is_missing():
    write_records("faq.jsonl", a="question")
    ingest("faq.jsonl")
    export_index("export.jsonl")
    Path("faq.jsonl").unlink()
    ingest("export.jsonl", index="copy")
    write_records("tickets.jsonl", a="ticket")
    ingest("tickets.jsonl", index="copy")
    assert search_texts("copy") == {"a": "question", "tickets.jsonl#id=a": "ticket"}


def test_export_replaces_original_document_only_if_named():
    write_file("docs/a.txt", "kiln old")
    write_file("other/b.txt", "kiln other")
    ingest("docs")
    export_index("other/export.jsonl")
    assert ingest("other/export.jsonl").unchanged == 1
    write_file("docs/a.txt", "kiln new")
    ingest("docs")
    ingest("other")
    assert search_texts() == {"docs/a.txt": "new", "other/b.txt": "other"}
    ingest("other/export.jsonl")
    assert search_texts()["docs/a.txt"] == "old"


def test_record_does_not_replace_added_document():
    write_file("a.txt", "kiln file")
    ingest("a.txt")
    texts = {"a": "kiln added", "b": "kiln same", str(Path("a.txt").absolute()): "kiln edited"}
    with closing(open_store("index")) as store:
        add_documents(store, [Document(id=key, text=text) for key, text in texts.items()], HashEncoder())
    write_records("faq.jsonl", a="record", b="same")
    assert ingest("faq.jsonl", "a.txt").renamed == 1
    assert search_texts() == {"a": "added", "faq.jsonl#id=a": "record", "b": "same", "a.txt": "file"}


@pytest.mark.parametrize("part", ["docs/hr", "docs/hr/2026/a.txt"])
def test_indexing_part_of_source_keeps_path_metadata(part):
    def get_paths():
        with closing(open_store("index")) as store:
            return [(d.metadata["file.path"], d.metadata["file.directory"]) for d in store.iter_documents()]

    write_file("docs/hr/2026/a.txt", "kiln one")
    ingest("docs")
    ingest(part)
    assert get_paths() == [("hr/2026/a.txt", "hr/2026")]
    with closing(open_store("index")) as store:
        delete_by_source(store, "docs")
    ingest("docs/hr")
    assert get_paths() == [("2026/a.txt", "2026")]


def test_moved_source_is_withdrawn_and_unrelated_missing_source_is_kept():
    for name in ("docs/a.txt", "docs/b.txt", "share/a.txt"):
        write_file(name, f"kiln {name}")
    ingest("docs", "share")
    shutil.rmtree("share")
    Path("docs").rename("moved")
    write_file("moved/b.txt", "kiln edited")
    report = ingest("moved", prune=True)
    assert (report.withdrawn, report.deleted) == (2, 0)
    assert search_texts() == {"moved/a.txt": "docs/a.txt", "moved/b.txt": "edited", "share/a.txt": "share/a.txt"}


def test_many_moved_sources_are_detected_without_one_scan_for_each_pair(monkeypatch):
    names = ["a", "a-2", "a/nested", *map(str, range(7))]
    for name in names:
        write_file(f"docs/{name}/README.txt", f"kiln {name}")
    ingest(*(f"docs/{name}" for name in names))
    Path("docs").rename("moved")
    scans, iter_sources = [], LocalIndexWriter.iter_sources
    monkeypatch.setattr(LocalIndexWriter, "iter_sources", lambda writer: scans.append(writer) or iter_sources(writer))
    assert ingest(*(f"moved/{name}" for name in names)).withdrawn == len(names)
    assert search_texts() == {f"moved/{name}/README.txt": name for name in names}
    assert len(scans) <= 3


def test_added_documents_in_two_exports_keep_colliding_ids():
    for name in ("first", "second"):
        record = {"id": "a", "text": f"kiln {name}", "_askspan": {"source": None, "headings": []}}
        write_file(f"{name}.jsonl", json.dumps(record))
        ingest(f"{name}.jsonl")
    assert search_texts() == {"a": "first", "export#id=a": "second"}


def test_backup_inside_source_is_not_indexed():
    write_file("docs/a.txt", "kiln one")
    ingest("docs")
    with closing(open_store("index")) as store:
        store.backup(Path("docs/backup"))
    assert ingest("docs").document_count == 1
