"""Behaviour specific to the cluster store. The server is real, and a proxy injects failures."""

import json
import logging
import shutil
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from askspan.errors import InputError, StoreError, UnavailableError
from askspan.index_build.indexer import Indexer, add_documents, delete_documents, reembed_passages
from askspan.index_build.validation import validate_and_hash
from askspan.store import open_store
from askspan.store.manifest import Manifest
from askspan.types import Counts, Document
from tests.store.proxy import start_proxy
from tests.store.support import (
    HashEncoder,
    add_to_store,
    get_document_ids,
    get_documents_by_id,
    list_searchable_passages,
    make_notes,
    search_dense,
    search_lexical,
)


@pytest.fixture
def store(open_replica):
    return open_replica("first")


def index_with_commits(store, documents):
    """Index `documents` and commit after every ten, as a long build commits periodically."""
    with store.open_writer() as writer:
        indexer = Indexer(writer, None)
        for number, document in enumerate(documents, start=1):
            indexer.add(document, validate_and_hash(document))
            if number % 10 == 0:
                indexer.commit()
        return indexer.finish(resumed=True)


def test_vector_cache_follows_writes_of_another_store(cluster, open_replica, proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster.vector_cache, "MAX_UNINDEXED_VECTORS", 4)
    writer, reader = open_replica("first"), open_replica("second")
    for start in range(0, 36, 6):
        add_to_store(writer, *make_notes(6, start))
        delete_documents(writer, [f"note-{start // 2}"])
        assert (
            list_searchable_passages(reader)
            == (sorted((d.id, 0, d.text) for d in get_documents_by_id(writer).values()),) * 2
        )
    assert len(list((tmp_path / "second/vectors").iterdir())) <= 3

    proxy.requests.clear()
    assert get_document_ids(search_dense(open_store(tmp_path / "second"), make_notes(1, 35)[0].text, 1)) == ["note-35"]
    assert not [request for request in proxy.requests if b'"vector"' in request.body]


@pytest.mark.parametrize("name", ["keys", "vectors", "index.faiss"])
def test_corrupt_vector_segment_is_rebuilt(cluster, store, tmp_path, monkeypatch, name):
    monkeypatch.setattr(cluster.vector_cache, "MAX_UNINDEXED_VECTORS", 4)
    add_to_store(store, *make_notes(20))
    expected = list_searchable_passages(store)
    store.close()
    (file,) = tmp_path.glob(f"first/vectors/*/{name}")
    file.write_bytes(file.read_bytes()[:40])
    assert list_searchable_passages(open_store(tmp_path / "first")) == expected


def test_broad_filter_does_not_list_matching_keys(cluster, store, proxy, monkeypatch):
    monkeypatch.setattr(cluster.reader, "MAX_RESULT_WINDOW", 50)
    add_to_store(store, *(Document(id=str(n), text=f"Kiln {n}.", metadata={"site": "ns"[n % 2]}) for n in range(200)))
    expected = [name for name in get_document_ids(search_dense(store, "probe", 200)) if int(name) % 2]
    proxy.requests.clear()
    assert get_document_ids(search_dense(store, "probe", 1, {"site": "s"})) == expected[:1]
    assert not [request for request in proxy.requests if b'"sort"' in request.body]
    assert get_document_ids(search_dense(store, "probe", 60, {"site": "s"})) == expected[:60]


def test_scores_are_independent_of_shard(store):
    add_to_store(store, *(Document(id=str(n), text="The kiln." if n % 7 == 0 else "The weir.") for n in range(50)))
    with store.view() as view:
        scores = view.lexical("kiln", 50, None)
    assert (len(scores), len(set(scores.values()))) == (8, 1)


def test_bulk_load_refreshes_once_per_commit(store, proxy):
    assert index_with_commits(store, make_notes(45)) == Counts(added=45)
    assert len(search_lexical(store, "kiln", 100)) == 45
    assert len(proxy.get_requests("_refresh")) == 5


def test_embedding_continues_across_commits(store, proxy, monkeypatch):
    monkeypatch.setattr("askspan.index_build.indexer.COMMIT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr("askspan.index_build.indexer.EMBED_BATCH_SIZE", 4)
    index_with_commits(store, make_notes(18))
    proxy.requests.clear()
    assert reembed_passages(store, HashEncoder()) == 18
    assert [len(hits) for hits in list_searchable_passages(store)] == [18, 18]
    assert (len(proxy.get_requests("_bulk")), len(proxy.get_requests("_refresh"))) == (5, 5)


def test_read_privilege_suffices_during_build(cluster, store, open_replica, server, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster.vector_cache, "MAX_UNINDEXED_VECTORS", 4)
    add_to_store(store, *make_notes(9))
    with store.open_writer() as writer, start_proxy(server) as read_only_proxy:
        indexer, note = Indexer(writer, None), Document(id="new", text="A kiln.", metadata={"site": "n"})
        indexer.add(note, validate_and_hash(note))
        indexer.commit()
        read_only_proxy.handler = read_only_proxy.forward_if_read_only
        replica = open_replica("second", read_only_proxy.url)
        assert [len(hits) for hits in list_searchable_passages(replica)] == [10, 9]
        assert replica.list_documents(5, filters={"site": "n"}).total == 1
    assert not read_only_proxy.get_requests("_refresh")
    paths = [tmp_path / "second", *tmp_path.glob("second/**/*")]
    assert (len(paths), [path for path in paths if path.stat().st_mode & 0o077]) == (7, [])


def test_vector_cache_is_discarded_after_snapshot_restore(cluster, store, server, index_name, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster.vector_cache, "MAX_UNINDEXED_VECTORS", 4)
    add_to_store(store, *make_notes(1))
    server.post(f"/{index_name}/_refresh")
    hits = server.get(f"/{index_name}/_search").json()["hits"]["hits"]
    add_to_store(store, *make_notes(8, 10))
    list_searchable_passages(store)

    server.delete(f"/{index_name}")
    settings = {"analysis": cluster.schema.build_analysis_settings("english")}
    server.put(f"/{index_name}", json={"settings": settings, "mappings": cluster.schema.MAPPINGS})
    for hit in hits:
        server.put(f"/{index_name}/_doc/{hit['_id']}?refresh=true", json=hit["_source"])
    add_to_store(store, *make_notes(8, 20))  # Reuses the generation number and the keys.
    for replica in (store, open_store(tmp_path / "first")):
        assert [len(hits) for hits in list_searchable_passages(replica)] == [9, 9]


def test_serverless_index_is_created_without_shard_settings(factory, open_replica, proxy, index_name, tmp_path):
    def restrict_settings(request):
        if "_settings" in request.path:
            return 200, {index_name: {"settings": {}}}
        is_creation = (request.method, request.path) == ("PUT", f"/{index_name}")
        if is_creation and (names := json.loads(request.body)["settings"].keys() - {"refresh_interval", "analysis"}):
            reason = f"Settings [{','.join(names)}] are not available when running in serverless mode"
            return 400, {"error": {"type": "illegal_argument_exception", "reason": reason}}
        return proxy.forward(request)

    proxy.handler = restrict_settings
    with pytest.raises(StoreError, match=r"\[number_of_shards\] are not available"):
        factory.create_cluster_store(tmp_path, f"{proxy.url}/{index_name}", Manifest(), shards=2)
    add_to_store(store := open_replica("first"), *make_notes(2))
    assert [len(hits) for hits in list_searchable_passages(store)] == [2, 2]


def test_bulk_retries_only_rejected_items(store, proxy):
    def reject_last_item(request):
        lines = request.body.splitlines(keepends=True)
        if len(lines) == 2:
            return proxy.forward(request)
        request.body = b"".join(lines[:-2])
        status, response = proxy.forward(request)
        rejected_item = {"create": {"status": 429, "error": {"type": "rejected_execution_exception", "reason": "full"}}}
        return status, {"errors": True, "items": [*response["items"], rejected_item]}

    proxy.intercept("_bulk", reject_last_item)
    add_documents(store, make_notes(5), None)
    assert len(proxy.get_requests("_bulk")) == 2
    assert len(get_documents_by_id(store)) == len(search_lexical(store, "kiln")) == 5


def test_writes_survive_one_lost_response_per_request(cluster, store, proxy, monkeypatch):
    monkeypatch.setattr(cluster.state, "HEARTBEAT_INTERVAL_SECONDS", 0.05)

    def drop_first_response(request):
        response = proxy.forward(request)
        return response if proxy.requests.count(request) > 1 else None

    proxy.handler = drop_first_response
    add_to_store(store, *make_notes(5))
    assert add_to_store(store, Document(id="note-0", text="A new kiln.")) == Counts(replaced=1)
    proxy.handler = proxy.forward
    assert [len(hits) for hits in list_searchable_passages(store)] == [5, 5]


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ({"errors": False}, "acknowledged 2 rows but stores 0"),
        ({"errors": True, "items": [{"create": {"status": 403, "error": {"reason": "disk full"}}}] * 2}, "disk full"),
    ],
)
def test_missing_rows_prevent_commit(store, proxy, response, message):
    proxy.intercept("_bulk", lambda request: (200, response))
    with pytest.raises(StoreError, match=message):
        add_documents(store, make_notes(1), None)
    assert store.info()["documents"] == 0


def test_interrupted_load_resumes(cluster, store, proxy, server, index_name, monkeypatch):
    monkeypatch.setattr(cluster.state, "LEASE_TIMEOUT_SECONDS", 0.2)

    def disconnect_at_third_bulk(request):
        if len(proxy.get_requests("_bulk")) < 3:
            return proxy.forward(request)
        for module in (cluster.bulk, cluster.state):
            monkeypatch.setattr(module, "WRITE_RETRY_SECONDS", 0.1)
        return proxy.forward(request) and None if "_bulk" in request.path else None

    proxy.handler = disconnect_at_third_bulk
    with pytest.raises(UnavailableError, match="does not respond"):
        index_with_commits(store, make_notes(45))
    proxy.handler = proxy.forward
    assert sorted(get_document_ids(search_lexical(store, "kiln", 100))) == sorted(note.id for note in make_notes(20))
    assert index_with_commits(store, make_notes(45)) == Counts(added=25, unchanged=20)
    assert len(search_lexical(store, "kiln", 100)) == 45
    assert server.get(f"/{index_name}/_count").json()["count"] == 2 * 45 + 1


def test_interrupted_encoder_change_is_recoverable(store):
    add_to_store(store, *make_notes(5))
    with store.open_writer() as writer:
        writer.drop_vectors()
        passages = writer.get_unembedded(2)
        writer.put_vectors(list(passages), HashEncoder("other").embed_passages(passages.values()))
        list(writer.iter_sources())  # Flushes the pending bulk actions.
    assert reembed_passages(store, HashEncoder()) == 2
    assert [len(hits) for hits in list_searchable_passages(store)] == [5, 5]


def test_deleted_rows_are_erased_by_later_writer(cluster, store, server, index_name, monkeypatch):
    monkeypatch.setattr(cluster.writer, "DELETED_ROW_RETENTION_SECONDS", 0)
    add_to_store(store, Document(id="a", text="A secret."))
    delete_documents(store, ["a"])
    add_to_store(store, *make_notes(1))
    assert "secret" not in server.get(f"/{index_name}/_search").text


def test_iter_documents_raises_if_unread_document_is_erased(cluster, store, monkeypatch):
    monkeypatch.setattr(cluster.writer, "DELETED_ROW_RETENTION_SECONDS", 0)
    add_documents(store, make_notes(3), None)
    monkeypatch.setattr(cluster.schema.scan_rows, "__defaults__", (1, 1.0))  # One row per page.
    documents = store.iter_documents()
    assert next(documents).id == "note-2"
    for text in ("Replaces the row.", "Erases the replaced row."):
        add_documents(store, [Document(id="note-0", text=text)], None)
    with pytest.raises(UnavailableError, match="only 2 of 3 documents"):
        list(documents)


def test_concurrent_writers_are_serialized(open_replica):
    stores = [open_replica(name) for name in "abc"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: add_to_store(stores[n % 3], *make_notes(1, n)), range(6)))
    assert [len(hits) for hits in list_searchable_passages(stores[0])] == [6, 6]


def test_held_lease_rejects_second_writer(cluster, open_replica, monkeypatch):
    monkeypatch.setattr(cluster.state, "HEARTBEAT_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(cluster.state, "LEASE_TIMEOUT_SECONDS", 1.5)
    with open_replica("first").open_writer(), pytest.raises(UnavailableError, match="Another process is writing"):
        add_to_store(open_replica("second"), *make_notes(1))


def test_writer_with_expired_lease_cannot_commit(cluster, open_replica, monkeypatch):
    monkeypatch.setattr(cluster.state, "HEARTBEAT_INTERVAL_SECONDS", 60)
    monkeypatch.setattr(cluster.state, "LEASE_TIMEOUT_SECONDS", 0.1)
    first, second = open_replica("first"), open_replica("second")
    add_to_store(first, *make_notes(1))
    with first.open_writer() as writer:
        writer.delete(["note-0"])
        add_to_store(second, Document(id="note-0", text="A new kiln."))
        with pytest.raises(UnavailableError, match="another writer took the lease"):
            writer.commit()
    assert list_searchable_passages(first) == ([("note-0", 0, "A new kiln.")],) * 2


@pytest.mark.parametrize(
    ("path_part", "change", "message"),
    [
        ("_search", {"timed_out": True}, "timed out"),
        ("_search", {"_shards": {"total": 3, "successful": 2, "failed": 1}}, "1 of its shards failed"),
        ("_search", {"_shards": {"total": 3, "successful": 1, "failed": 0}}, "2 of its shards failed"),
        ("_mget", {"docs": [{"error": {"type": "no_shard_available_action_exception"}}]}, "no_shard_available"),
    ],
)
def test_partial_response_raises(store, proxy, path_part, change, message):
    add_to_store(store, *make_notes(3))
    proxy.intercept(path_part, lambda request: (200, proxy.forward(request)[1] | change))
    with pytest.raises(UnavailableError, match=message):
        search_lexical(store, "kiln")


def test_request_fails_over_to_next_node(open_replica, server, proxy):
    with start_proxy(server) as second_proxy:
        store = open_replica("first", f"{proxy.url},{second_proxy.url}")
        add_to_store(store, *make_notes(3))
        second_proxy.handler = lambda request: None
        assert [len(search_lexical(store, "kiln")) for _ in range(5)] == [3] * 5


def test_external_index_is_not_modified(open_replica, server, proxy, index_name, tmp_path):
    server.put(f"/{index_name}/_doc/1", json={"body": "Theirs."})
    with pytest.raises(StoreError, match="askspan did not create it"):
        open_replica("first")
    assert {request.method for request in proxy.requests} == {"GET"}
    assert not (tmp_path / "first").exists()


def test_index_replaced_by_external_index_is_not_modified(store, server, proxy, index_name):
    server.delete(f"/{index_name}")
    server.put(f"/{index_name}/_doc/1", json={"body": "Theirs."})
    proxy.requests.clear()
    with pytest.raises(StoreError, match="no longer holds an askspan index"):
        add_to_store(store, *make_notes(1))
    assert {request.method for request in proxy.requests} == {"GET"}


def test_directory_is_bound_to_one_index(factory, store, proxy, tmp_path):
    with pytest.raises(StoreError, match="already configured for"):
        factory.create_cluster_store(tmp_path / "first", f"{proxy.url}/other", Manifest())
    (tmp_path / "notes.txt").touch()
    with pytest.raises(StoreError, match="contains other files"):
        factory.create_cluster_store(tmp_path, f"{proxy.url}/other", Manifest())


def test_unrecognized_server_raises(open_replica, proxy):
    proxy.handler = lambda request: (200, "<html>Welcome</html>")
    with pytest.raises(StoreError, match="is not an Elasticsearch or OpenSearch server"):
        open_replica("first")


@pytest.mark.parametrize(
    "suffix", ["", "/", "/Wiki", "/*", "/_all", "/a,b", "/..", "/a?token=hunter2", "x/a", "/a b", ",/a", "@127.0.0.1/a"]
)
def test_url_must_name_exactly_one_index(cluster, suffix):
    with pytest.raises(InputError) as error:
        cluster.url.ClusterUrl.parse(f"http://127.0.0.1:9200{suffix}")
    assert "hunter2" not in str(error.value)


def test_credentials_require_https(cluster, monkeypatch):
    monkeypatch.setenv("ASKSPAN_CLUSTER_API_KEY", "hunter2")
    with pytest.raises(InputError, match="unencrypted"):
        cluster.url.build_auth_headers(cluster.url.ClusterUrl.parse("http://search.invalid/a"))


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_tls_is_verified_and_credentials_are_not_logged_or_saved(open_replica, server, tmp_path, monkeypatch, caplog):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("ASKSPAN_CLUSTER_USER", "ida")
    monkeypatch.setenv("ASKSPAN_CLUSTER_PASSWORD", "hunter2")
    caplog.set_level(logging.DEBUG)
    with start_proxy(server, tls) as proxy:
        with pytest.raises(StoreError, match=r"not trusted.*ASKSPAN_CLUSTER_CA"):
            open_replica("first", proxy.url)
        assert proxy.requests == []

        monkeypatch.setenv("ASKSPAN_CLUSTER_CA", str(certificate))
        store = open_replica("first", proxy.url)
        add_to_store(store, *make_notes(1))
        assert {request.headers["authorization"] for request in proxy.requests} == {"Basic aWRhOmh1bnRlcjI="}
        output = caplog.text + json.dumps(store.info()) + (tmp_path / "first/cluster.json").read_text()

        proxy.handler = lambda request: (401, {"error": f"not {request.headers['authorization']}"})
        with pytest.raises(StoreError, match="rejected the credentials") as error:
            store.info()
    assert not any(secret in output + str(error.value) for secret in ("hunter2", "aWRhOmh1bnRlcjI"))
