"""The contract of every writable store. Each test runs on a local index and on a real OpenSearch."""

import random
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest

from askspan.errors import InputError, StoreError
from askspan.index_build.indexer import Indexer, add_documents, delete_documents, reembed_passages
from askspan.index_build.validation import validate_and_hash
from askspan.store import create_store, open_store
from askspan.store.manifest import Manifest
from askspan.store.vectors import dense_index
from askspan.text.chunking import split_document
from askspan.types import Counts, Document
from tests.store.support import (
    WORDS,
    HashEncoder,
    add_to_store,
    get_document_ids,
    get_documents_by_id,
    list_searchable_passages,
    make_harbour_guide,
    make_notes,
    make_random_document,
    search_dense,
    search_lexical,
    write_and_commit,
)


def stage_document(indexer, document):
    indexer.add(document, validate_and_hash(document))


@pytest.fixture
def tmp_path(tmpfs_directory):
    return tmpfs_directory


@pytest.fixture(params=["local", "cluster"])
def backend(request):
    return request.param


@pytest.fixture
def store_factory(backend, request, tmp_path):
    url = request.getfixturevalue("cluster_url") if backend == "cluster" else None
    # FAISS runs on the client, so its layouts repeat a test on one shard, which is faster than the default three.
    shards = 1 if request.node.callspec.params.get("layout") in ("flat", "ivf") else None

    def create(**fields):
        if url is None:
            return stack.enter_context(closing(create_store(tmp_path, Manifest(**fields))))
        from askspan.store.cluster_factory import create_cluster_store

        return stack.enter_context(closing(create_cluster_store(tmp_path, url, Manifest(**fields), shards=shards)))

    with ExitStack() as stack:
        yield create


@pytest.fixture
def store(store_factory):
    return store_factory()


@pytest.fixture(params=["brute_force", "flat", "ivf"])
def layout(request, monkeypatch, backend, store_factory):
    """Select a vector index layout by lowering its size thresholds."""
    if request.param != "brute_force":
        module = "local.vector_file" if backend == "local" else "cluster.vector_cache"
        monkeypatch.setattr(f"askspan.store.{module}.MAX_UNINDEXED_VECTORS", 3)
    if request.param == "ivf":
        monkeypatch.setattr(dense_index, "MAX_FLAT_VECTORS", 64)


def test_query_syntax_characters_are_literal(store):
    add_to_store(
        store, Document(id="salt", text="Salt was written by Ida Voss."), Document(id="other", text="Rain fell.")
    )
    for query in [
        'Who wrote "Salt: a {short} history (vol. 2) AND -why?',
        "title:salt^",
        "NOT salt",
        "-salt",
        "salt*\\",
    ]:
        assert get_document_ids(search_lexical(store, query)) == ["salt"], query


def test_query_without_matching_terms_has_no_hits(store):
    add_to_store(store, Document(id="a", text="Rain fell."))
    for query in ["Is it?", "???", "qzxv", "", "\u200b", "\ud83e", "\0"]:
        assert search_lexical(store, query, 50) == [], query


def test_empty_index_has_no_hits(store):
    assert (
        search_lexical(store, "rain")
        == search_dense(store, "rain")
        == search_dense(store, "rain", filters={"site": "n"})
        == []
    )


def test_bm25_score_is_positive_with_one_document(store):
    add_to_store(store, Document(id="a", text="Who is it? It is the rain."))
    with store.view() as view:
        assert all(
            0 < score < 5 for query in ("rain", "Is it?", "who") for score in view.lexical(query, 5, None).values()
        )
        assert len(view.lexical("who", 5, None)) == 1


def test_single_character_terms_are_indexed(store):
    add_to_store(
        store,
        *(
            Document(id=document_id, text=f"{document_id} mattered.")
            for document_id in ["vitamin A", "vitamin C", "Apollo 9", "Apollo 8"]
        ),
    )
    for query in ["vitamin C", "vitamin A", "Apollo 8", "Apollo 9"]:
        assert get_document_ids(search_lexical(store, query, 1)) == [query], query


def test_question_word_matches_only_when_capitalized_mid_query(store):
    add_to_store(store, Document(id="band", text="The Who formed."), Document(id="other", text="The Kinks formed."))
    assert get_document_ids(search_lexical(store, "When was The Who formed?", 1)) == ["band"]
    assert get_document_ids(search_lexical(store, "Who are Kinks?")) == ["other"]


def test_query_matches_unicode_variants_and_title(store):
    add_to_store(store, Document(id="a", title="Aarau", text="The Cafe\u0301 has a kі\u200bln."))
    for query in ["café", "cafe\u0301s", "CAFE", "kilns", "Aarau", "kі\u200bln"]:
        assert get_document_ids(search_lexical(store, query)) == ["a"], query


def test_stemmer_follows_manifest(store_factory):
    with pytest.raises(InputError, match="no stemmer for 'klingon'"):
        store_factory(stemmer="klingon")
    store = store_factory(stemmer="german")
    add_to_store(store, Document(id="a", text="Die Häuser stehen am Fluss."))
    assert get_document_ids(search_lexical(store, "Haus")) == ["a"]


@pytest.mark.parametrize("count", [1, 40, 255])
def test_k_above_passage_count_returns_all_passages(store, layout, count):
    add_to_store(store, *make_notes(count))
    assert sorted(get_document_ids(search_dense(store, "anything", 1_000))) == sorted(
        note.id for note in make_notes(count)
    )
    assert len(search_lexical(store, "kiln", 1_000)) == count


def test_delete_matches_exact_id(store, layout):
    document_ids = ["Memo-7", "memo", "Memo", "memo-7", "memo\0x"]
    add_to_store(store, *(Document(id=document_id, text="The kiln memo.") for document_id in document_ids))
    assert delete_documents(store, ["memo", "memo", "absent", "\ud83e"]) == Counts(deleted=1)
    document_ids.remove("memo")
    assert (
        get_document_ids(search_lexical(store, "memo"))
        == get_document_ids(search_dense(store, "The kiln memo."))
        == document_ids
    )
    assert store.get("memo") is store.get("\ud83e") is None


@pytest.mark.parametrize("extra_count", [0, 300])
def test_vectors_map_to_their_passages_after_updates(store, layout, extra_count, tmp_path):
    add_to_store(store, *make_notes(4 + extra_count))
    delete_documents(store, ["note-0", "note-2"])
    add_to_store(store, *make_notes(1, start=1_000))
    store.close()
    reopened = open_store(tmp_path)
    for note in [*make_notes(1, 1), *make_notes(1, 3), *make_notes(1, 1_000)]:
        assert get_document_ids(search_dense(reopened, note.text, 1)) == [note.id]
    lexical_hits, dense_hits = list_searchable_passages(reopened)
    assert lexical_hits == dense_hits
    assert len(lexical_hits) == 3 + extra_count


def test_dense_search_returns_k_hits_when_nearest_are_deleted(store, layout):
    add_to_store(store, *make_notes(1_000), *(Document(id=f"copy-{n}", text="Same.") for n in range(150)))
    delete_documents(store, [f"copy-{n}" for n in range(150)])
    assert len(search_dense(store, "Same.", 3)) == 3


@pytest.mark.parametrize("match_count", [1, 300])
def test_filters_apply_before_top_k(store, layout, match_count):
    north = [Document(id=f"n{n}", text="kiln kiln", metadata={"site": "north"}) for n in range(500)]
    south = [
        Document(id=f"s{n}", text=f"Far off, {n} saw a kiln.", metadata={"site": "south"}) for n in range(match_count)
    ]
    add_to_store(store, *north, *south)
    for search in (search_lexical, search_dense):
        assert [
            document_id[0] for document_id in get_document_ids(search(store, "kiln kiln", 1, {"site": "south"}))
        ] == ["s"]
        assert len(search(store, "kiln kiln", 1_000, {"site": "south"})) == match_count


def test_filter_matching_rules(store):
    add_to_store(
        store,
        Document(id="a", text="kiln", metadata={"year": 1999, "draft": True, "tags": ["ash"]}),
        Document(id="b", text="kiln", metadata={"year": 2004, "tags": ["ash", "clay"], "by": {"name": "Ida Voss"}}),
        Document(id="c", text="kiln", metadata={"year": None}),
    )
    for filters, expected in [
        ({"year": 1999}, "a"),
        ({"year": "1999"}, "a"),
        ({"year": [1999.0, 2004]}, "ab"),
        ({"year": [1999, 2004], "tags": "clay"}, "b"),
        ({"draft": "true"}, "a"),
        ({"by.name": "Ida Voss"}, "b"),
        ({"by.name": "ida"}, ""),
        ({"year": []}, ""),
        ({"year": {"not": 1999}}, "bc"),
        ({"tags": {"not": ["clay", "sand"]}}, "ac"),
        ({"tags": {"not": []}}, "abc"),
        ({"year": {"gte": 1999, "not": "2004"}}, "a"),
        ({}, "abc"),
    ]:
        assert (
            get_document_ids(search_lexical(store, "kiln", filters=filters))
            == get_document_ids(search_dense(store, "kiln", filters=filters))
            == list(expected)
        ), filters


def test_range_filters(store):
    values = {
        "a": {"size": -2.5, "file.modified": "2025-12-31T23:59:59Z", "name": "ash"},
        "b": {"size": "9", "file.modified": "2026-01-01T10:00:00Z", "name": "ashes"},
        "c": {"size": 10, "file.modified": "2026-01-01T23:30:00-05:00", "name": "clay"},
        "d": {"size": [1, 100], "file.modified": "2026-02-01", "name": "\u00e9mail"},
        "e": {"size": "unknown"},
    }
    add_to_store(store, *(Document(id=name, text="kiln", metadata=fields) for name, fields in values.items()))
    for filters, expected in [
        ({"size": {"gte": 9}}, "bcd"),
        ({"size": {"gt": "9", "lt": 100}}, "c"),
        ({"size": {"lte": 0}}, "a"),
        ({"size": {"gte": 11, "lte": 10}}, ""),
        ({"size": {"gte": 11, "lte": 99}}, ""),
        ({"file.modified": {"lte": "2026-01-01"}}, "ab"),
        ({"file.modified": {"lt": "2026-01-01"}}, "a"),
        ({"file.modified": {"gt": "2026-01-01"}}, "cd"),
        ({"file.modified": {"gte": "2026-01-01", "lte": "2026-01"}}, "bc"),
        ({"file.modified": {"gte": "2026-01-01T11:00:00+01:00", "lte": 2026}}, "bcd"),
        ({"name": {"gt": "ash", "lte": "clay"}}, "bc"),
        ({"name": {"gt": "z"}, "size": {"lt": 2}}, "d"),
    ]:
        for passages in (search_lexical(store, "kiln", filters=filters), search_dense(store, "kiln", filters=filters)):
            assert get_document_ids(passages) == list(expected), filters
        assert sorted(summary.id for summary in store.list_documents(10, filters=filters).documents) == list(expected)


def test_unsupported_filter_value_raises(store):
    with pytest.raises(InputError, match="filter on 'year'"):
        search_lexical(store, "kiln", filters={"year": {"above": 3}})


def test_unknown_filter_key_error_lists_known_keys(store):
    add_to_store(store, Document(id="a", text="kiln", metadata={"site": "n", "file.type": "pdf", "by": {"name": "x"}}))
    message = r"Unknown filter key 'file'.*: by\.name, file\.type, site\.$"
    for filters in ({"file": "pdf"}, {"file": {"not": "pdf"}}, {"site": "n", "file": {"gte": 1}}):
        for search in (search_lexical, search_dense):
            with pytest.raises(InputError, match=message):
                search(store, "kiln", filters=filters)
        with pytest.raises(InputError, match=message):
            store.list_documents(1, filters=filters)


def test_key_of_replaced_document_stays_a_valid_filter(store):
    add_to_store(store, Document(id="a", text="kiln", metadata={"by": {"name": "x"}}))
    add_to_store(store, Document(id="a", text="kiln"))
    assert search_lexical(store, "kiln", filters={"by.name": "x"}) == []
    assert store.list_documents(1, filters={"by.name": "x"}).total == 0


def test_list_documents_pages_through_matching_documents(store):
    notes = [replace(note, title="Note", metadata={"number": n}) for n, note in enumerate(make_notes(9))]
    add_to_store(store, *notes)
    write_and_commit(store, "withdraw", "note-4")
    for filters, numbers in [(None, [0, 1, 2, 3, 5, 6, 7, 8]), ({"number": {"gt": 1}}, [2, 3, 5, 6, 7, 8])]:
        pages = [store.list_documents(3, filters=filters)]
        while pages[-1].next_cursor is not None:
            pages.append(store.list_documents(3, pages[-1].next_cursor, filters))
        summaries = [summary for page in pages for summary in page.documents]
        assert sorted((s.id, s.title, s.metadata["number"], s.passages) for s in summaries) == [
            (f"note-{number}", "Note", number, 1) for number in numbers
        ]
        assert [page.total for page in pages] == [len(numbers)] * -(-len(numbers) // 3)
    with pytest.raises(InputError, match="cursor"):
        store.list_documents(3, "not a cursor")


def test_sections_are_stored_searched_and_embedded(store):
    guide = make_harbour_guide()
    add_to_store(store, guide)
    north, south = split_document(guide)
    assert store.get("guide") == guide
    assert search_lexical(store, "basins") == [north, south]
    assert search_dense(store, south.text, 1, title="Harbour > Basins > South") == [south]

    encoder = HashEncoder()
    add_documents(store, [replace(guide, text=guide.text.replace("Basins", "Berths"))], encoder)
    assert len(encoder.embedded) == 2


def test_lexical_search_finds_cjk_words(store):
    texts = {
        "zh": "故宫博物院位于北京市中心。猫在院子里。",
        "ja": "東京タワーは1958年に完成しました。",
        "ko": "서울은 대한민국의 수도이다.",
        "en": "The kiln is in Beijing.",
    }
    add_to_store(store, *(Document(id=name, text=text) for name, text in texts.items()))
    for query, expected in [
        ("北京", "zh"),
        ("博物院在哪里？", "zh"),
        ("猫", "zh"),
        ("東京", "ja"),
        ("ﾀﾜｰ", "ja"),
        ("1958", "ja"),
        ("대한민국 수도는 어디인가?", "ko"),
        (unicodedata.normalize("NFD", "서울"), "ko"),
    ]:
        assert get_document_ids(search_lexical(store, query, 1)) == [expected], query


def test_withdrawn_document_is_invisible_until_restored(store, layout):
    guide = make_harbour_guide()
    add_to_store(store, *make_notes(70))
    without_guide = get_documents_by_id(store), list_searchable_passages(store)
    with store.open_writer() as writer:
        indexer = Indexer(writer, HashEncoder())
        indexer.add(guide, validate_and_hash(guide, "guide.md"))
        indexer.embed()
        indexer.finish()
    with_guide = get_documents_by_id(store), list_searchable_passages(store), store.info()

    assert write_and_commit(store, "withdraw", "guide", "absent") == 1
    assert write_and_commit(store, "withdraw", "guide") == 0
    assert (get_documents_by_id(store), list_searchable_passages(store)) == without_guide
    assert store.get("guide") is None
    assert search_lexical(store, "boats") == []
    assert [store.info()[name] for name in ("documents", "passages", "vectors", "withdrawn")] == [70, 70, 70, 1]
    with store.open_writer() as writer:
        assert list(writer.iter_sources()) == [("guide", "guide.md")]
        assert writer.get_versions(["guide"])["guide"].is_withdrawn

    assert write_and_commit(store, "restore", "guide", "note-0", "absent") == 1
    assert (get_documents_by_id(store), list_searchable_passages(store), store.info()) == with_guide
    assert search_lexical(store, "boats", filters={"year": 2026}) == split_document(guide)
    assert {document.id: source for document, source in store.iter_documents_with_sources() if source} == {
        "guide": "guide.md"
    }


def test_replacing_withdrawn_document_reuses_its_vectors(store):
    add_to_store(store, Document(id="a", text="The kiln.\fThe old kiln."))
    write_and_commit(store, "withdraw", "a")
    encoder = HashEncoder()
    add_documents(store, [Document(id="a", text="The new kiln.\fThe kiln.")], encoder)
    assert encoder.embedded == ["The new kiln."]
    assert list_searchable_passages(store) == ([("a", 0, "The new kiln."), ("a", 14, "The kiln.")],) * 2
    assert store.info()["withdrawn"] == 0


def test_deleted_withdrawn_document_cannot_be_restored(store):
    add_to_store(store, *make_notes(2))
    write_and_commit(store, "withdraw", "note-0")
    assert delete_documents(store, ["note-0", "note-1"]) == Counts(deleted=2)
    assert write_and_commit(store, "restore", "note-0") == 0
    assert [store.info()[name] for name in ("documents", "passages", "vectors", "withdrawn")] == [0, 0, 0, 0]


def test_restored_document_does_not_keep_vectors_of_previous_encoder(store):
    add_documents(store, make_notes(2), HashEncoder("other"))
    write_and_commit(store, "withdraw", "note-0")
    reembed_passages(store, HashEncoder())
    write_and_commit(store, "restore", "note-0")
    assert reembed_passages(store, HashEncoder()) == 1
    assert [len(hits) for hits in list_searchable_passages(store)] == [2, 2]


def test_replacing_document_removes_old_passages(store):
    add_to_store(store, Document(id="a", text="The weir holds. " * 400, metadata={"site": "n"}))
    assert add_to_store(store, Document(id="a", text="The kiln.", metadata={"site": "s"})) == Counts(replaced=1)
    assert search_lexical(store, "weir") == search_dense(store, "The kiln.", filters={"site": "n"}) == []
    assert list_searchable_passages(store) == ([("a", 0, "The kiln.")],) * 2


def test_passages_have_page_and_url(store):
    add_to_store(store, Document(id="a", text="Rain.\f\f The kiln.", metadata={"url": "https://example.org/a"}))
    (passage,) = search_lexical(store, "kiln")
    assert (passage.page, passage.start, passage.url) == (3, 8, "https://example.org/a")


def test_query_vector_dimension_mismatch_raises(store):
    add_to_store(store, *make_notes(2))
    with store.view() as view, pytest.raises(StoreError, match="dimension 32"):
        view.dense(np.ones(8, np.float32), 1, None)


def test_existing_vectors_serve_while_most_passages_are_unembedded(store):
    add_to_store(store, *make_notes(2))
    add_documents(store, make_notes(40, 2), None)
    assert not store.info()["finished"]
    assert get_document_ids(search_dense(store, make_notes(2)[1].text)) == ["note-1", "note-0"]
    with store.view() as view:
        assert view.encoder == "hash"
        unembedded_keys = view.select_unembedded(view.lexical("number1 number7", 10, None))
        assert get_document_ids(view.passages(list(unembedded_keys))) == ["note-7"]


def test_index_reader_has_snapshot_isolation(store, tmp_path):
    add_to_store(store, Document(id="a", text="The old kiln."))
    with store.view() as before:
        add_to_store(open_store(tmp_path), Document(id="a", text="The new kiln."))
        assert [passage.text for passage in search_lexical(store, "kiln")] == ["The new kiln."]
        assert [passage.text for passage in before.passages(list(before.lexical("kiln", 5, None)))] == ["The old kiln."]


def test_concurrent_readers_see_consistent_versions(store, backend):
    def make_version(number):
        return Document(id="a", text="\f".join(f"kiln v{number} page{page}" for page in range(1 + number % 3)))

    def read_version(delay):
        time.sleep(delay)
        with store.view() as view:
            lexical_hits, dense_hits = view.lexical("kiln", 10, None), view.dense(query_vector, 10, None)
            texts = sorted(passage.text for passage in view.passages(list(lexical_hits)))
        number = int(texts[0].split()[1][1:])
        assert "\f".join(texts) == make_version(number).text
        assert lexical_hits.keys() == dense_hits.keys()
        return number

    add_to_store(store, make_version(0))
    query_vector = HashEncoder().embed_passages(search_lexical(store, "kiln", 1))[0]
    rng, reads, write_seconds = random.Random(0), [], 0.0
    with ThreadPoolExecutor(8) as pool:
        for number in range(1, 201 if backend == "local" else 25):
            # Reads start at random times during each write. Readers that poll would starve the writer of the GIL.
            reads += [(number - 1, pool.submit(read_version, rng.uniform(0, write_seconds))) for _ in range(8)]
            start_time = time.monotonic()
            add_to_store(store, make_version(number))
            write_seconds = time.monotonic() - start_time
    assert all(read.result() >= acknowledged_number for acknowledged_number, read in reads)


def test_document_round_trip(store):
    metadata = {"huge": 10**30, "a.b": {"": None}, "a": 1.5, "_id": ["🦉"]}
    documents = [
        Document(id="é/?#" * 1_000, title="🦉\0", text=" \r\nCafe\u0301 kі\u200bln.\f\f x \n", metadata=metadata),
        Document(id="long", text="x" * 200_000),
        Document(id="blank", text=" \n"),
    ]
    add_to_store(store, *documents)
    assert [store.get(document.id) for document in documents] == documents
    assert search_lexical(store, "kiln") == split_document(documents[0])[:1]


def test_iter_documents_exceeds_max_result_window(store):
    add_documents(store, make_notes(10_050), None)
    assert get_documents_by_id(store) == {note.id: note for note in make_notes(10_050)}


def test_uncommitted_writes_are_invisible(store):
    add_to_store(store, *make_notes(3))
    before = get_documents_by_id(store), list_searchable_passages(store), store.info()
    with store.open_writer() as writer:
        indexer = Indexer(writer, HashEncoder())
        stage_document(indexer, replace(make_notes(1)[0], text="The kiln is cold."))
        stage_document(indexer, Document(id="new", text="The kiln is new."))
        indexer.delete(["note-1"])
        assert indexer.embed() == 2
        assert writer.get_versions(["new", "note-1", "note-2"]).keys() == {"new", "note-2"}
        assert (get_documents_by_id(store), list_searchable_passages(store), store.info()) == before
    assert add_to_store(store, *make_notes(3)) == Counts(unchanged=3)
    assert (get_documents_by_id(store), list_searchable_passages(store), store.info()) == before


def test_intermediate_commit_is_visible(store):
    with store.open_writer() as writer:
        indexer = Indexer(writer, None)
        for count, note in enumerate(make_notes(3), start=1):
            stage_document(indexer, note)
            indexer.commit()
            assert len(search_lexical(store, "kiln")) == count
    assert not store.info()["finished"]


def test_unchanged_passage_keeps_vector(store):
    add_to_store(store, Document(id="a", text="The kiln.\fThe old kiln."))
    encoder = HashEncoder()
    add_documents(store, [Document(id="a", text="The new kiln.\fThe kiln.")], encoder)
    assert encoder.embedded == ["The new kiln."]
    assert list_searchable_passages(store) == ([("a", 0, "The new kiln."), ("a", 14, "The kiln.")],) * 2


def test_reembedding_replaces_every_vector(store, layout):
    add_documents(store, make_notes(70), HashEncoder("other"))
    assert len(search_dense(store, "anything")) == 10
    assert reembed_passages(store, HashEncoder()) == 70
    lexical_hits, dense_hits = list_searchable_passages(store)
    assert lexical_hits == dense_hits


def test_random_operations_match_dict_model(store, layout, tmp_path, request):
    rng, expected_documents = random.Random(request.node.callspec.params["layout"]), {}
    for _ in range(25):
        document_ids = [f"doc-{number}" for number in rng.sample(range(40), rng.randint(1, 8))]
        stored_ids = [document_id for document_id in document_ids if document_id in expected_documents]
        match rng.choice(["add", "add", "add", "add_unchanged", "delete", "reopen"]):
            case "add":
                documents = {document_id: make_random_document(rng, document_id) for document_id in document_ids}
                assert add_to_store(store, *documents.values()) == Counts(
                    added=len(document_ids) - len(stored_ids), replaced=len(stored_ids)
                )
                expected_documents |= documents
            case "add_unchanged":
                assert add_to_store(store, *map(expected_documents.get, stored_ids)) == Counts(
                    unchanged=len(stored_ids)
                )
            case "delete":
                assert delete_documents(store, document_ids) == Counts(deleted=len(stored_ids))
                expected_documents = {
                    document_id: document
                    for document_id, document in expected_documents.items()
                    if document_id not in document_ids
                }
            case "reopen":
                store.close()
                store = open_store(tmp_path)

        passages = [passage for document in expected_documents.values() for passage in split_document(document)]
        assert get_documents_by_id(store) == expected_documents
        assert list_searchable_passages(store) == (sorted((p.document_id, p.start, p.text) for p in passages),) * 2
        info = store.info()
        assert (info["documents"], info["passages"], info["vectors"]) == (
            len(expected_documents),
            len(passages),
            len(passages),
        )
        word = rng.choice(WORDS)
        expected_passages = [
            p
            for p in passages
            if word in f"{p.title} {p.text}" and expected_documents[p.document_id].metadata["site"] == "s"
        ]
        assert sorted(get_document_ids(search_lexical(store, word, 1_000, {"site": "s"}))) == sorted(
            get_document_ids(expected_passages)
        )
