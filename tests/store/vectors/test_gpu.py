import faiss
import numpy as np
import pytest

from askspan.answering.executor import run_tasks
from askspan.index_build.indexer import delete_documents
from askspan.store import create_store, open_store
from askspan.store.local import vector_file
from askspan.store.protocol import search_dense as request_dense
from askspan.store.vectors import gpu
from askspan.types import Document
from tests.store.support import add_to_store, get_document_ids, list_searchable_passages, make_notes, search_dense


@pytest.fixture
def index_directory(tmp_path, monkeypatch):
    """Create an index with three shards of vectors in its file, some deleted, and some unindexed vectors."""
    monkeypatch.setattr(vector_file, "MAX_UNINDEXED_VECTORS", 50)
    monkeypatch.setattr(vector_file, "_BATCH_SIZE", 70)
    monkeypatch.setattr(gpu, "BATCHES_PER_SHARD", 2)
    store = create_store(tmp_path)
    add_to_store(store, *make_notes(300))
    delete_documents(store, ["note-3", "note-200"])
    add_to_store(store, Document(id="south", text="The kiln is in the south.", metadata={"site": "south"}))
    return tmp_path


def assert_matches_cpu(index_directory):
    cpu, cuda = open_store(index_directory), open_store(index_directory, "cuda")
    for note in make_notes(300)[::20]:
        assert search_dense(cuda, note.text) == search_dense(cpu, note.text)
    assert get_document_ids(search_dense(cuda, "anything", filters={"site": "south"})) == ["south"]
    assert list_searchable_passages(cuda) == list_searchable_passages(cpu)  # k is above MAX_GPU_SHORTLIST.
    return cuda._snapshot.dense.gpu_index


def test_sharded_search_matches_cpu(index_directory, monkeypatch):
    monkeypatch.setattr(gpu, "upload_vectors", lambda batches: gpu.GpuFlatIndex(batches, faiss.IndexFlatIP))
    sizes = [len(keys) for keys, _ in assert_matches_cpu(index_directory)._shards]
    assert (len(sizes), sum(sizes)) == (3, 298)


def test_searches_of_one_executor_batch_share_a_scan(index_directory, monkeypatch):
    query_counts = []

    class CountingIndex(faiss.IndexFlatIP):
        def search(self, vectors, size):
            query_counts.append(len(vectors))
            return super().search(vectors, size)

    monkeypatch.setattr(gpu, "upload_vectors", lambda batches: gpu.GpuFlatIndex(batches, CountingIndex))
    queries = list(enumerate(np.random.default_rng(0).standard_normal((8, 32), np.float32), start=1))
    with open_store(index_directory).view() as cpu, open_store(index_directory, "cuda").view() as cuda:
        results = run_tasks((request_dense(cuda, vector, k, None) for k, vector in queries), "cuda")
        assert results == [cpu.dense(vector, k, None) for k, vector in queries]
    assert query_counts == [4] * 6  # Two alternating batches, in three shards.


@pytest.mark.parametrize("expected", [True, False])
def test_check_search_detects_wrong_results(monkeypatch, expected):
    def upload_vectors(batches):
        batches = [(keys, vectors if expected else -vectors) for keys, vectors in batches]
        return gpu.GpuFlatIndex(batches, faiss.IndexFlatIP)

    monkeypatch.setattr(gpu, "upload_vectors", upload_vectors)
    assert gpu.check_search() is expected


def test_cuda_falls_back_to_cpu_without_faiss_gpu(index_directory):
    assert (assert_matches_cpu(index_directory) is not None) == gpu.is_available()


@pytest.mark.skipif(not gpu.is_available(), reason="needs faiss-gpu and a GPU")
def test_vector_deleted_after_upload_is_not_returned(index_directory):
    store, (note,) = open_store(index_directory, "cuda"), make_notes(1, start=7)
    assert get_document_ids(search_dense(store, note.text, 1)) == [note.id]
    delete_documents(store, [note.id])
    assert note.id not in get_document_ids(search_dense(store, note.text))
