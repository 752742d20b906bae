"""Deleted text leaves the index's files, and other users cannot read them."""

import random
import re
import stat
from contextlib import closing

import pytest
import tantivy

from askspan.index_build.indexer import add_documents, delete_documents
from askspan.store import create_store, open_store
from askspan.store.local import lexical_index, vector_file, writer
from askspan.types import Document
from tests.store.support import add_to_store, list_searchable_passages, make_notes, write_and_commit

SECRET = "zqxjkvbw"


def make_secret_document(name="secret", word=SECRET, length=1):
    return Document(id=name, title=word, text=f"The code is {word}. " * length, metadata={"owner": word})


def read_all_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file() and "-shm" not in path.name)


def count_lexical_entries(directory, word):
    """Count deleted entries too. The term dictionary is compressed, so a search of the bytes would miss them."""
    return tantivy.Index.open(str(directory / "lexical")).searcher().doc_freq("words", word)


@pytest.fixture
def store(tmp_path):
    with closing(create_store(tmp_path / "index")) as store:
        add_to_store(store, *make_notes(20), make_secret_document(), *make_notes(20, start=20))
        assert count_lexical_entries(store.directory, SECRET) == 1
        yield store


@pytest.mark.parametrize("operation", ["delete", "replace", "withdraw_then_delete"])
def test_removed_text_is_in_no_file_or_backup(store, tmp_path, operation):
    if operation == "withdraw_then_delete":
        write_and_commit(store, "withdraw", "secret")
    if operation == "replace":
        add_to_store(store, Document(id="secret", text="The kiln."))
    else:
        delete_documents(store, ["secret"])
    store.backup(tmp_path / "backup")
    assert SECRET.encode() not in read_all_bytes(tmp_path)
    assert count_lexical_entries(store.directory, SECRET) == count_lexical_entries(tmp_path / "backup", SECRET) == 0
    assert [len(hits) for hits in list_searchable_passages(store)] == [store.info()["passages"]] * 2


def test_text_is_overwritten_after_its_last_reader_finishes(store):
    with store.view() as view:
        delete_documents(store, ["secret"])
        assert SECRET in view.passages(list(view.lexical(SECRET, 1, None)))[0].text
    assert SECRET.encode() not in read_all_bytes(store.directory)


def test_closing_store_overwrites_text_that_another_store_was_reading(store):
    with closing(open_store(store.directory)) as other, other.view():
        delete_documents(store, ["secret"])
    store.close()
    assert SECRET.encode() not in read_all_bytes(store.directory)


def test_large_segment_is_rewritten_when_a_tenth_is_deleted(store, monkeypatch):
    monkeypatch.setattr(writer, "MAX_SEGMENT_SIZE_PURGED_ON_DELETE", 10)
    delete_documents(store, ["secret"])
    assert count_lexical_entries(store.directory, SECRET) == 1
    delete_documents(store, [note.id for note in make_notes(4)])
    assert count_lexical_entries(store.directory, SECRET) == 0


def test_backup_omits_stems_that_a_large_segment_keeps(store, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_SEGMENT_SIZE_PURGED_ON_DELETE", 10)
    monkeypatch.delattr(lexical_index, "rebuild_index")
    delete_documents(store, ["secret"])
    store.backup(backup := tmp_path / "backup")
    assert [count_lexical_entries(directory, SECRET) for directory in (store.directory, backup)] == [1, 0]
    assert len(list(backup.glob("lexical/*.term"))) == 1
    assert list_searchable_passages(open_store(backup)) == list_searchable_passages(store)


def test_random_writes_leave_no_removed_text(store):
    rng, words_by_id, all_words = random.Random(0), {}, set()
    for _ in range(8):
        added_words = {f"doc-{number}": f"w{rng.getrandbits(48):012x}" for number in rng.sample(range(300), 100)}
        deleted_ids = [f"doc-{number}" for number in rng.sample(range(300), 60)]
        add_documents(store, [make_secret_document(*item, rng.randint(1, 40)) for item in added_words.items()], None)
        delete_documents(store, deleted_ids)
        words_by_id = {name: word for name, word in (words_by_id | added_words).items() if name not in deleted_ids}
        all_words |= set(added_words.values())
        data = read_all_bytes(store.directory)
        assert {word.decode() for word in re.findall(rb"w[0-9a-f]{12}", data)} & all_words == {*words_by_id.values()}


def get_modes(directory):
    paths = [directory, *directory.rglob("*")]
    return {stat.S_IMODE(path.stat().st_mode) for path in paths}


def test_index_and_backup_are_private(store, tmp_path, monkeypatch):
    monkeypatch.setattr(vector_file, "MAX_UNINDEXED_VECTORS", 10)
    add_to_store(store, *make_notes(1, start=100))
    list_searchable_passages(store)
    store.backup(tmp_path / "backup")
    assert get_modes(store.directory) == get_modes(tmp_path / "backup") == {0o700, 0o600}


def test_new_files_follow_the_mode_of_a_shared_database(store, monkeypatch):
    monkeypatch.setattr(vector_file, "MAX_UNINDEXED_VECTORS", 10)
    store.close()
    for path in [store.directory, *store.directory.rglob("*")]:
        path.chmod(0o750 if path.is_dir() else 0o640)
    add_to_store(open_store(store.directory), *make_notes(1, start=100))
    assert get_modes(store.directory) == {0o750, 0o640}
