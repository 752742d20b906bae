"""Nearest-neighbour search in FAISS. Quantized codes select a shortlist, and the stored vectors rescore it."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from askspan.runtime.inference import InferenceRequest, InferenceTask
from askspan.system import cpu

if TYPE_CHECKING:
    from askspan.store.vectors.gpu import GpuFlatIndex

type Keys = NDArray[np.int64]
type Vectors = NDArray[np.float32]
type VectorBatch = tuple[Keys, Vectors]

MAX_FLAT_VECTORS = 50_000
"""Up to this many vectors use a flat index, at 8 bits per dimension. More use IVF, at 2 bits per dimension."""

MIN_SCANNED_FRACTION = 0.25
MIN_SCANNED_VECTORS = 100_000
"""An IVF search probes the clusters that hold this fraction of the vectors, or this count if it is larger."""

MAX_BRUTE_FORCE_KEYS = 256  # A filter that matches at most this many keys bypasses FAISS.
MAX_GPU_SHORTLIST = 2_048  # FAISS's GPU limit. Longer or filtered shortlists are computed on the CPU.


def get_training_size(vector_count: int) -> int:
    """Return the training sample size. A flat index trains on every vector, so that quantization clips none."""
    return min(vector_count, 40 * _get_cluster_count(vector_count)) if vector_count > MAX_FLAT_VECTORS else vector_count


def _get_cluster_count(vector_count: int) -> int:
    return min(round(4 * math.sqrt(vector_count)), 4_096)


def _import_faiss(thread_count: int) -> Any:
    """Import FAISS and set its thread count. The import is slow, and a small index never needs it."""
    import faiss

    faiss.omp_set_num_threads(thread_count)  # For the calling thread only.
    return faiss


class DenseIndex:
    """An append-only FAISS index. Keys are stored with the codes, so a key cannot map to another vector."""

    def __init__(self, index: Any) -> None:
        self._index = index
        self._is_ivf = hasattr(index, "nlist")
        self.gpu_index: GpuFlatIndex | None = None

    @classmethod
    def train(cls, vector_count: int, sample: Vectors) -> Self:
        """Return an empty index for `vector_count` vectors, trained on a `sample` of `get_training_size` rows."""
        faiss, dimension = _import_faiss(cpu.get_thread_count()), sample.shape[1]
        if vector_count <= MAX_FLAT_VECTORS:
            index = faiss.index_factory(dimension, "IDMap,SQ8", faiss.METRIC_INNER_PRODUCT)
        else:
            # L2 ranks unit vectors as inner product does, and their common component adds no quantization error.
            factory_string = f"IVF{_get_cluster_count(vector_count)},PQ{dimension // math.gcd(dimension, 2)}x4fs"
            index = faiss.index_factory(dimension, factory_string, faiss.METRIC_L2)
            index.cp.min_points_per_centroid = index.pq.cp.min_points_per_centroid = 1
        index.train(sample)
        return cls(index)

    @classmethod
    def load(cls, path: Path, *, writable: bool = False) -> Self:
        """Load an index from `path`. IVF lists are memory-mapped unless `writable`."""
        faiss = _import_faiss(1)
        with path.open("rb") as file:
            loaded = cls(faiss.read_index(faiss.PyCallbackIOReader(file.read)))
        if loaded._is_ivf:
            from askspan.store.vectors import mmap_inverted_lists

            mmap_inverted_lists.attach_lists(loaded._index, path, copy=writable)
        return loaded

    def add(self, batches: Iterable[VectorBatch]) -> None:
        _import_faiss(cpu.get_thread_count())
        for keys, vectors in batches:
            self._index.add_with_ids(vectors, keys)

    def save(self, path: Path) -> None:
        from askspan.store.vectors import mmap_inverted_lists

        with path.open("wb") as file:  # Python I/O reports a full disk as OSError.
            if self._is_ivf:
                mmap_inverted_lists.write_index(self._index, file)
            else:
                file.write(_import_faiss(1).serialize_index(self._index))

    def __len__(self) -> int:
        return int(self._index.ntotal)

    def request_gpu_shortlist(self, vector: Vectors, k: int) -> InferenceTask[Keys | None]:
        """Return the `shortlist` of an unfiltered `search`, from a batch on the GPU, or None if that does not apply."""
        if not self.gpu_index or (size := k + self._get_oversampling(k)) > MAX_GPU_SHORTLIST:
            return None
        keys: Keys = (yield InferenceRequest(self.gpu_index.runner, [{"vector": vector, "size": np.array(size)}]))[0]
        return keys

    def _get_oversampling(self, k: int) -> int:
        return k + 128 if self._is_ivf else k // 4 + 8

    def search(
        self,
        vector: Vectors,
        k: int,
        load_vectors: Callable[[Keys], VectorBatch],
        allowed_keys: Keys | None = None,
        shortlist: Keys | None = None,
    ) -> dict[int, float]:
        """Return the top `k` scores by key. `load_vectors` returns the vectors of the keys that still exist."""
        if allowed_keys is not None and len(allowed_keys) <= MAX_BRUTE_FORCE_KEYS:
            return rank_exactly(vector, load_vectors(allowed_keys), k)
        oversampling = self._get_oversampling(k)
        size = k + oversampling
        candidate_count = len(self if allowed_keys is None else allowed_keys)
        scan_fraction = max(MIN_SCANNED_FRACTION, MIN_SCANNED_VECTORS / candidate_count)
        while True:
            keys = self._search_shortlist(vector, size, scan_fraction, allowed_keys) if shortlist is None else shortlist
            live_batch = load_vectors(keys)
            if len(live_batch[0]) >= k + oversampling // 2 or (len(keys) < size and scan_fraction >= 1):
                return rank_exactly(vector, live_batch, k)
            size, scan_fraction, shortlist = 4 * size, 4 * scan_fraction, None

    def _search_shortlist(self, vector: Vectors, size: int, scan_fraction: float, allowed_keys: Keys | None) -> Keys:
        if self.gpu_index and allowed_keys is None and size <= MAX_GPU_SHORTLIST:
            return self.gpu_index.runner([{"vector": vector, "size": np.array(size)}])[0]
        faiss = _import_faiss(1)  # More threads would compete with inference.
        selector = None if allowed_keys is None else _build_selector(faiss, allowed_keys)
        if self._is_ivf:
            nprobe = math.ceil(min(scan_fraction, 1) * self._index.nlist)
            parameters = faiss.SearchParametersIVF(sel=selector, nprobe=nprobe)
        else:
            parameters = faiss.SearchParameters(sel=selector)
        keys: Keys = self._index.search(vector[None], size, params=parameters)[1][0]
        return keys[keys >= 0]


def _build_selector(faiss: Any, allowed_keys: Keys) -> Any:
    """Use a bitmap, which is much faster to build than a hash set, unless the keys are sparse."""
    end = int(allowed_keys.max()) + 1
    if end > 256 * len(allowed_keys):
        return faiss.IDSelectorBatch(allowed_keys)
    mask = np.zeros(end, np.bool_)
    mask[allowed_keys] = True
    return faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little"))


def select_top_k(scores: dict[int, float], k: int) -> dict[int, float]:
    """Return the `k` highest scores. Ties are ordered by ascending key."""
    return dict(sorted(scores.items(), key=lambda item: (-item[1], item[0]))[:k])


def rank_exactly(vector: Vectors, batch: VectorBatch, k: int, allowed_keys: Keys | None = None) -> dict[int, float]:
    """Return the top `k` inner products of `batch` with `vector`, by key."""
    keys, vectors = batch
    if allowed_keys is not None:
        mask = np.isin(keys, allowed_keys)
        keys, vectors = keys[mask], vectors[mask]
    if not len(keys):
        return {}
    scores = np.vecdot(vectors, vector)
    order = np.lexsort((keys, -scores))[:k]
    return dict(zip(keys[order].tolist(), scores[order].tolist(), strict=True))
