import sqlite3
from dataclasses import replace

import pytest

from askspan.errors import InputError, StoreError
from askspan.index_build import indexer
from askspan.index_build.indexer import add_documents, delete_documents, embed_pending, reembed_passages
from askspan.index_build.validation import validate_and_hash
from askspan.retriever.encoder import Encoder
from askspan.store import create_store
from askspan.types import Counts, Document, Heading, Settings
from tests.store.support import (
    HashEncoder,
    add_to_store,
    get_documents_by_id,
    list_searchable_passages,
    make_notes,
    search_lexical,
)


@pytest.fixture
def store(tmp_path):
    return create_store(tmp_path)


class InterruptingEncoder(HashEncoder):
    def __init__(self, batch_count, name="hash"):
        super().__init__(name)
        self.max_passages = batch_count * indexer.EMBED_BATCH_SIZE

    def embed_passages(self, passages):
        if len(self.embedded) >= self.max_passages:
            raise KeyboardInterrupt
        return super().embed_passages(passages)


def test_document_round_trips_exactly(store):
    documents = [
        Document(
            id="a\0/é", title="\0T", text="\ufeff \r\n🦉\0 Log.\f\f" + "Rain fell.  " * 300, metadata={"n": [1, None]}
        ),
        Document(id="blank", text=" \n"),
        Document(id="1e3", text="007"),
    ]
    add_to_store(store, *documents)
    assert [store.get(document.id) for document in documents] == documents


def test_unchanged_text_is_not_reembedded(store):
    document = Document(id="a", text="One.\fTwo.\fThree.")
    add_to_store(store, document)
    encoder = HashEncoder()
    assert add_documents(store, [document], encoder) == Counts(unchanged=1)
    assert add_documents(store, [replace(document, metadata={"site": "n"})], encoder) == Counts(replaced=1)
    assert add_documents(store, [replace(document, id="renamed")], encoder) == Counts(added=1)
    add_documents(store, [replace(document, text="New.\fOne.\fThree.")], encoder)
    assert encoder.embedded == ["New."]
    add_documents(store, [replace(document, title="A title is embedded too")], encoder)
    assert len(encoder.embedded) == 4
    assert len(list_searchable_passages(store)[1]) == 6


def test_text_moved_to_later_id_keeps_vector(store):
    def make_rows(texts):
        return [Document(id=f"row-{row_index}", text=text) for row_index, text in enumerate(texts)]

    texts = [note.text for note in make_notes(600)]
    add_to_store(store, *make_rows(texts))
    add_documents(store, make_rows(["A new first kiln.", *texts]), encoder := HashEncoder())
    assert encoder.embedded == ["A new first kiln."]
    assert len(list_searchable_passages(store)[1]) == 601


def test_reembedding_does_not_finish_build_interrupted_while_reading(store, monkeypatch):
    def iter_until_interrupt():
        yield from make_notes(600)
        raise KeyboardInterrupt

    monkeypatch.setattr(indexer, "COMMIT_INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        add_documents(store, iter_until_interrupt(), HashEncoder())
    assert reembed_passages(store, HashEncoder()) == indexer.MAX_BATCH_DOCUMENTS
    assert not store.info()["finished"]


def test_interrupted_build_is_unfinished_and_resumes(store, monkeypatch):
    monkeypatch.setattr(indexer, "COMMIT_INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        add_documents(store, make_notes(200), InterruptingEncoder(batch_count=2))
    assert len(search_lexical(store, "kiln", 500)) == 200

    encoder = HashEncoder()
    add_documents(store, [Document(id="small", text="A small kiln.")], encoder)
    assert encoder.embedded == ["A small kiln."]
    assert not store.info()["finished"]

    add_documents(store, make_notes(200), encoder)
    assert len(encoder.embedded) == 1 + 200 - 2 * indexer.EMBED_BATCH_SIZE
    assert store.info()["finished"]


def test_interrupted_streaming_encoder_resumes_with_correct_vector_for_each_passage(store, monkeypatch):
    class ReadAheadEncoder(InterruptingEncoder):
        batch_size = indexer.EMBED_BATCH_SIZE

        def embed_batches(self, batches):
            return map(self.embed_passages, list(batches))

    monkeypatch.setattr(indexer, "COMMIT_INTERVAL_SECONDS", 0)
    add_documents(store, make_notes(200), None)
    with pytest.raises(KeyboardInterrupt):
        reembed_passages(store, ReadAheadEncoder(batch_count=1))
    assert reembed_passages(store, ReadAheadEncoder(batch_count=9)) == 200 - indexer.EMBED_BATCH_SIZE
    assert len(list_searchable_passages(store)[1]) == 200


@pytest.mark.model
def test_packed_encoder_embeds_batches_in_threads(store, monkeypatch):
    monkeypatch.setattr(indexer, "PACKED_BATCH_SIZE", 2)
    encoder = Encoder(None, Settings(precision="fp16"))
    add_documents(store, make_notes(9), encoder)
    with store.view() as view:
        for key in (keys := list(view.lexical("kiln", 20, None))):
            assert list(view.dense(encoder.embed_passages(view.passages([key]))[0], 1, None)) == [key]
    assert len(keys) == 9


def test_reembedding_replaces_every_vector_and_resumes(store, monkeypatch):
    monkeypatch.setattr(indexer, "COMMIT_INTERVAL_SECONDS", 0)
    add_documents(store, make_notes(100), HashEncoder("old"))
    with pytest.raises(KeyboardInterrupt):
        reembed_passages(store, InterruptingEncoder(batch_count=0))
    assert (store.info()["encoder"], store.info()["vectors"]) == ("old", 100)
    with pytest.raises(KeyboardInterrupt):
        reembed_passages(store, InterruptingEncoder(batch_count=1))
    assert reembed_passages(store, HashEncoder()) == 100 - indexer.EMBED_BATCH_SIZE
    assert len(list_searchable_passages(store)[1]) == 100
    assert store.info()["finished"]


@pytest.mark.parametrize(
    ("invalid_document", "expected_message"),
    [
        (Document(id="note-0", text="Again."), "Duplicate id 'note-0'"),
        (Document(id=" ", text="Rain."), "`id` must not be blank"),
        (Document(id=7, text="Rain."), "`id` must be a string"),
        (Document(id="a", text=None), "`text` must be a string"),
        (Document(id="a", text="\ud83e"), "surrogate"),
        (Document(id="a", text="Rain.", title="t" * 10_001), "limit is 10,000"),
        (Document(id="a", text="Rain.", metadata={"n": float("nan")}), "JSON"),
        (Document(id="a", text="Rain.", metadata={"n": {1, 2}}), "JSON"),
        (Document(id="a", text="Rain.", metadata={"n": list(range(10_001))}), "10,001 values"),
        (Document(id="a", text="Rain.", format="pdf"), "Document 'a': `format` must be"),
        (Document(id="a", text=None, format="html"), "`text` must be a string"),
        (Document(id="a", text="Rain.", format="html", headings=(Heading(0, 4, 1),)), "requires the format"),
        (Document(id="a", text="Rain.", headings=None), "`headings` must be a tuple"),
        (Document(id="a", text="Rain.", headings=((0, 4, 1),)), "expected a Heading"),
        (Document(id="a", text="Rain.", headings=(Heading(0, 6, 1),)), "end <= 5"),
        (Document(id="a", text="Rain.", headings=(Heading(0, 4, 0),)), "1 <= level"),
        (Document(id="a", text="Rain.", headings=(Heading(0, 3, 1), Heading(2, 4, 1))), "3 <= start"),
        (Document(id="a", text="A.\f" * 10_000, title="t" * 5_000), "repeated for each passage"),
        (Document(id="a", text="A.\f" * 10_000, headings=(Heading(0, 300, 1),)), "repeated for each passage"),
        (Document(id="a", text="A.\f" * 10_000, metadata={"n": [0] * 5_000}), "repeated for each passage"),
        ({"id": "a", "text": "Rain."}, "Expected an askspan.Document"),
    ],
)
def test_invalid_document_rejects_entire_call(store, invalid_document, expected_message):
    with pytest.raises(InputError, match=expected_message):
        add_to_store(store, *make_notes(2), invalid_document)
    assert get_documents_by_id(store) == {}


def test_invalid_document_rejects_list_that_spans_several_commits(store, monkeypatch):
    monkeypatch.setattr(indexer, "COMMIT_INTERVAL_SECONDS", 0)
    with pytest.raises(InputError):
        add_to_store(store, *make_notes(indexer.MAX_BATCH_DOCUMENTS + 1), Document(id=" ", text="Rain."))
    assert get_documents_by_id(store) == {}


def test_delete_treats_string_as_single_id(store):
    add_to_store(store, *(Document(id=name, text="Rain.") for name in ("a", "b", "ab")))
    delete_documents(store, "ab")
    assert list(get_documents_by_id(store)) == ["a", "b"]


def test_store_without_writer_is_read_only():
    with pytest.raises(StoreError, match="read-only"):
        delete_documents(object(), ["a"])


@pytest.mark.parametrize("error", [FileNotFoundError("mine.txt"), sqlite3.OperationalError("no such table: mine")])
def test_exception_from_document_iterable_propagates_unchanged(store, error):
    def documents():
        yield from make_notes(2)
        raise error

    with pytest.raises(type(error)):
        add_documents(store, documents(), None)


def test_plain_document_keeps_digest_of_format_1():
    document = Document(id="a", title="Kiln", text="Rain.", metadata={"site": "é"})
    assert validate_and_hash(document).digest == "dcf25a26b465579c9cca511eeceed64e"


def test_markup_and_headings_give_sections(store):
    plain = Document(id="a", text="North\n\nThe kiln is cold.")
    add_to_store(store, plain)
    assert add_to_store(store, replace(plain, headings=[Heading(0, 5, 2)])) == Counts(replaced=1)
    html = Document(id="a", text="<h2>North</h2><p>The kiln is cold.</p>", format="html")
    add_to_store(store, html)
    assert (store.get("a").text, store.get("a").format) == (plain.text, "text")
    assert search_lexical(store, "kiln")[0].section == ("North",)


def test_embed_pending_finishes_backlog_in_short_commits(store):
    assert embed_pending(store, HashEncoder) == 0
    add_to_store(store, *make_notes(1))
    add_documents(store, make_notes(2 * indexer.BACKGROUND_BATCH_SIZE + 1, start=1), None)
    remaining_counts = [embed_pending(store, HashEncoder, max_seconds=0) for _ in range(4)]
    assert remaining_counts == [indexer.BACKGROUND_BATCH_SIZE + 1, 1, 0, 0]
    assert store.info()["finished"]
