import os
import random
import shutil
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from askspan.cli.commands import doctor
from askspan.errors import StoreError, UnavailableError
from askspan.index_build import validation
from askspan.index_build.indexer import add_documents, delete_documents
from askspan.store import create_store, open_store
from askspan.store.directory import DATABASE_FILE
from askspan.store.local import checksums, database, lexical_files, vector_file
from askspan.store.local import store as local_store
from askspan.store.local import writer as writer_module
from askspan.types import Counts, Document
from tests.store import support
from tests.store.support import (
    HashEncoder,
    add_to_store,
    get_document_ids,
    get_documents_by_id,
    list_searchable_passages,
    make_notes,
    search_lexical,
    start_process,
)


@pytest.fixture
def index_directory(tmp_path, monkeypatch):
    """Create an index with every file type: FAISS, a lexical segment and its deletion list."""
    monkeypatch.setattr(vector_file, "MAX_UNINDEXED_VECTORS", 10)
    monkeypatch.setattr(writer_module, "MAX_SEGMENT_SIZE_PURGED_ON_DELETE", 0)
    with closing(create_store(tmp_path / "index")) as store:
        add_to_store(store, *make_notes(30))
        delete_documents(store, ["note-0"])
    return tmp_path / "index"


def run_build(index_directory, kill_at=None):
    """Return the valid index states after the build or its kill, and the number of events that it reported."""
    create_store(index_directory).close()
    child, pipe = start_process(support.index_corpus_versions, index_directory)
    valid_states, event_count = [{}], 0
    with suppress(EOFError, OSError):
        while True:
            event, digests = pipe.recv()
            valid_states = {"begun": [*valid_states, digests], "acknowledged": valid_states[-1:]}.get(
                event, valid_states
            )
            if kill_at is not None and event_count == int(kill_at):
                time.sleep(kill_at % 1 * 0.01)
                child.kill()
            event_count += 1
    child.join()
    return valid_states, event_count


def test_killed_build_keeps_acknowledged_commits_and_resumes(tmpfs_directory):
    _, event_count = run_build(tmpfs_directory / "reference")
    reference, rng = open_store(tmpfs_directory / "reference"), random.Random(0)
    *_, final_corpus = support.generate_corpus_versions()
    unfinished_count = 0
    for attempt in range(30):
        valid_states, _ = run_build(tmpfs_directory / str(attempt), kill_at=rng.uniform(0, event_count - 2))
        with closing(open_store(tmpfs_directory / str(attempt))) as store:
            assert {
                name: validation.validate_and_hash(document).digest
                for name, document in get_documents_by_id(store).items()
            } in valid_states
            info = store.info()
            assert [len(hits) for hits in list_searchable_passages(store)] == [info["passages"], info["vectors"]]
            unfinished_count += not info["finished"]

            support.index_corpus(store, final_corpus)
            assert get_documents_by_id(store) == final_corpus
            assert (store.info(), list_searchable_passages(store)) == (
                reference.info(),
                list_searchable_passages(reference),
            )
    assert unfinished_count > 10


def raise_disk_full(*arguments):
    raise OSError("No space left on device")


def test_keys_of_failed_commit_do_not_match_later_passages(index_directory, monkeypatch):
    store = open_store(index_directory)
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="No space left"):
        patch.setattr(database, "write_settings", raise_disk_full)
        add_to_store(store, *(Document(id=str(number), text="kiln phantom") for number in range(50)))
    assert search_lexical(open_store(index_directory), "phantom") == []
    assert get_document_ids(search_lexical(open_store(index_directory), "kiln phantom", 2)) == ["note-1", "note-2"]
    add_to_store(store, Document(id="later", text="Rain."))
    assert search_lexical(store, "phantom") == []


@pytest.mark.parametrize("limit", [300, 40_000, 200_000])
def test_full_disk_raises_and_keeps_previous_commit(index_directory, limit):
    before = list_searchable_passages(open_store(index_directory))
    child, pipe = start_process(support.add_with_file_size_limit, index_directory, limit)
    outcome = pipe.recv()
    child.join()
    assert isinstance(outcome, StoreError)
    assert "full" in str(outcome)
    store = open_store(index_directory)
    assert list_searchable_passages(store) == before
    assert add_to_store(store, *make_notes(40)) == Counts(added=11, unchanged=29)


def test_second_writer_is_rejected_and_readers_continue(index_directory, monkeypatch):
    monkeypatch.setattr(local_store, "LOCK_TIMEOUT_SECONDS", 0.05)
    child, pipe = start_process(support.hold_writer_lock, index_directory)
    pipe.recv()
    store = open_store(index_directory)
    with pytest.raises(UnavailableError, match="Another process is writing"):
        add_to_store(store, *make_notes(1))
    assert len(search_lexical(store, "kiln", 50)) == 29
    child.kill()
    child.join()
    assert add_to_store(store, *make_notes(1)) == Counts(added=1)


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 9] ^= 1
    path.write_bytes(data)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("corrupt_file", [Path.unlink, truncate, flip_bit])
@pytest.mark.parametrize(
    "pattern", ["*.faiss", "lexical/meta.json", "lexical/*.idx", "lexical/*.fast", "lexical/*.del"]
)
def test_corrupt_derived_file_is_rebuilt(index_directory, pattern, corrupt_file):
    before = list_searchable_passages(open_store(index_directory))
    (path,) = index_directory.glob(pattern)
    corrupt_file(path)
    assert list_searchable_passages(open_store(index_directory)) == before
    assert len(list(index_directory.glob("*.faiss"))) == 1


def test_large_file_is_verified_after_modification(index_directory, monkeypatch):
    monkeypatch.setattr(checksums, "ALWAYS_CHECKED_BYTES", 0)
    before = list_searchable_passages(open_store(index_directory))
    (path,) = index_directory.glob("*.faiss")
    flip_bit(path)
    assert list_searchable_passages(open_store(index_directory)) == before
    assert not path.exists()


def test_stale_lexical_index_is_rebuilt(index_directory, tmp_path):
    shutil.copytree(index_directory / "lexical", tmp_path / "stale")
    add_to_store(open_store(index_directory), Document(id="note-1", text="Rain."))
    shutil.rmtree(index_directory / "lexical")
    (tmp_path / "stale").rename(index_directory / "lexical")
    assert get_document_ids(search_lexical(open_store(index_directory), "rain")) == ["note-1"]


def test_index_opens_from_database_alone_and_after_move(index_directory, tmp_path):
    new_directory = tmp_path / "a ? % # é"
    new_directory.mkdir()
    shutil.copy(index_directory / DATABASE_FILE, new_directory)
    assert list_searchable_passages(open_store(new_directory)) == list_searchable_passages(
        open_store(index_directory.rename(tmp_path / "elsewhere"))
    )


@pytest.mark.parametrize("content", [b"", b"not a database" * 1_000])
def test_corrupt_database_raises(index_directory, content):
    (index_directory / DATABASE_FILE).write_bytes(content)
    with pytest.raises(StoreError, match="is corrupt"):
        open_store(index_directory)


def test_backup_during_write_copies_last_commit(index_directory, tmp_path):
    store = open_store(index_directory)
    with store.view(), store.open_writer() as writer:
        writer.delete(["note-1"])
        store.backup(tmp_path / "copy")
    assert list_searchable_passages(open_store(tmp_path / "copy")) == list_searchable_passages(store)
    with pytest.raises(StoreError, match="already exists"):
        store.backup(tmp_path / "copy")


def test_backup_is_complete_after_commit_between_its_copies(index_directory, tmp_path, monkeypatch):
    """The copied lexical index lists the copied commit and has its size, but holds the passages of the next one."""
    store, copy_files = open_store(index_directory), lexical_files.copy_files
    expected, commit_ids = list_searchable_passages(store), lexical_files.read_commit_ids(index_directory)

    def write_and_copy_files(directory, target_directory):
        add_to_store(store, Document(id="note-1", text="Rain."))
        copy_files(directory, target_directory)
        lexical_files.write_commit_ids(target_directory, *commit_ids)

    monkeypatch.setattr(lexical_files, "copy_files", write_and_copy_files)
    store.backup(tmp_path / "copy")
    assert list_searchable_passages(open_store(tmp_path / "copy")) == expected


def test_open_store_detects_replaced_directory(index_directory, tmp_path):
    store = open_store(index_directory)
    store.backup(tmp_path / "copy")
    delete_documents(store, ["note-1"])
    assert search_lexical(store, "number1") == []
    shutil.rmtree(index_directory)
    with pytest.raises(UnavailableError, match="moved or removed"):
        store.info()
    with pytest.raises(UnavailableError, match="moved or removed"):
        add_documents(store, make_notes(1), None)
    assert not index_directory.exists()
    (tmp_path / "copy").rename(index_directory)
    assert get_document_ids(search_lexical(store, "number1")) == ["note-1"]


def test_different_encoder_with_same_dimension_is_rejected(index_directory):
    with pytest.raises(StoreError, match=r"computed by hash.*other"):
        add_documents(open_store(index_directory), make_notes(1), HashEncoder("other"))


def test_create_store_rejects_occupied_path(index_directory, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    for path, message in [
        (index_directory, "already an index"),
        (tmp_path, "other files"),
        (tmp_path / "thesis.txt", "other files"),
    ]:
        with pytest.raises(StoreError, match=message):
            create_store(path)
    with pytest.raises(StoreError, match="no index at"):
        open_store(tmp_path / "absent")


def test_lexical_index_with_wrong_document_count_is_rebuilt(index_directory):
    meta = index_directory / "lexical/meta.json"
    meta.write_text(meta.read_text().replace('"max_doc": 30', '"max_doc": 10'))
    assert len(search_lexical(open_store(index_directory), "kiln", 50)) == 29


def test_deletion_persists_when_garbage_collection_fails(index_directory, monkeypatch):
    store = open_store(index_directory)
    with monkeypatch.context() as patch:
        patch.setattr("askspan.store.local.lexical_index.LexicalWriter.commit", raise_disk_full)
        assert delete_documents(store, ["note-1"]) == Counts(deleted=1)
    assert get_document_ids(search_lexical(store, "number1 kiln", 1)) == ["note-2"]


def test_read_only_directory_is_searchable_and_unmodified(index_directory, monkeypatch):
    for path in [
        *index_directory.glob("*-shm"),
        *index_directory.glob("*-wal"),
        *index_directory.glob("lexical/.*.lock"),
    ]:
        path.unlink()
    (index_directory / "checked").touch()
    before = sorted(index_directory.rglob("*"))
    support.deny_writes(monkeypatch, index_directory)
    assert [len(hits) for hits in list_searchable_passages(open_store(index_directory))] == [29, 29]
    assert sorted(index_directory.rglob("*")) == before


@pytest.mark.parametrize("is_store_open", [False, True])
@pytest.mark.parametrize("added_count", [0, 1, 40])
def test_restoring_only_the_database_rebuilds_derived_files(index_directory, tmp_path, added_count, is_store_open):
    store = open_store(index_directory)
    store.backup(tmp_path / "copy")
    expected = list_searchable_passages(store)
    delete_documents(store, ["note-5"])
    add_to_store(store, *make_notes(added_count, start=100))
    assert search_lexical(store, "number5") == []
    if not is_store_open:
        store.close()
        store = None
    subprocess.run(["cp", tmp_path / "copy" / DATABASE_FILE, index_directory], check=True)
    store = store or open_store(index_directory)
    assert list_searchable_passages(store) == expected
    assert add_to_store(store, Document(id="later", text="Rain.")) == Counts(added=1)
    assert search_lexical(store, "number100") == []


def test_database_of_another_index_with_equal_keys_rebuilds_lexical_index(tmp_path):
    for name in ("kiln", "weir"):
        with closing(create_store(tmp_path / name)) as store:
            add_to_store(store, Document(id=name, text=f"The {name}."))
    shutil.copy(tmp_path / "weir" / DATABASE_FILE, tmp_path / "kiln")
    store = open_store(tmp_path / "kiln")
    assert [get_document_ids(search_lexical(store, query)) for query in ("kiln", "weir")] == [[], ["weir"]]


def test_doctor_reports_rebuilt_files_and_corrupt_database(index_directory):
    def get_index_checks():
        return {check.name: check for check in doctor._check_index(str(index_directory), None)[0]}

    assert "word stems of 1 removed" in get_index_checks()["index files"].found
    shutil.rmtree(index_directory / "lexical")
    assert get_index_checks()["index files"].found.startswith("rebuilt")
    assert [(name, check.fix) for name, check in get_index_checks().items()] == [("index", None)]
    index_directory.chmod(0o755)
    (index_directory / DATABASE_FILE).chmod(0o644)
    assert "chmod" in get_index_checks()["index access"].fix
    with closing(database.connect(index_directory)) as db:
        db.execute("DELETE FROM passages WHERE key = 3")
    assert "passages has 28 rows, expected 29" in get_index_checks()["index"].fix
