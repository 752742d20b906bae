"""A float16 copy of the vectors on the GPU. A brute-force scan of it replaces the quantized shortlist search."""

import logging
from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from askspan.runtime.batching import DynamicBatcher
from askspan.runtime.session import Feeds

BATCHES_PER_SHARD = 64  # Adding to a GPU index copies it, so each shard is added in one call.
_TEMP_MEMORY_BYTES = 256 << 20

type _Batches = Iterable[tuple[NDArray[np.int64], NDArray[np.float32]]]


class GpuFlatIndex:
    """Sharded flat indexes. FAISS's GPU index supports no ids or filters, and its resources are not thread-safe."""

    def __init__(self, batches: _Batches, create_index: Callable[[int], Any]) -> None:
        self.runner = DynamicBatcher(self._search_batch)
        """Maps each `vector` and `size` to the keys of the `size` nearest vectors, one batch at a time."""
        self._shards: list[tuple[NDArray[np.int64], Any]] = []
        for shard_batches in batched(batches, BATCHES_PER_SHARD, strict=False):
            keys, vectors = (np.concatenate(parts) for parts in zip(*shard_batches, strict=True))
            index = create_index(vectors.shape[1])
            index.add(vectors)
            self._shards.append((keys, index))

    def _search_batch(self, queries: Sequence[Feeds]) -> list[NDArray[np.int64]]:
        vectors, sizes = np.stack([query["vector"] for query in queries]), [int(query["size"]) for query in queries]
        scores, hit_keys = [np.empty((len(queries), 0), np.float32)], [np.empty((len(queries), 0), np.int64)]
        for keys, index in self._shards:
            products, rows = index.search(vectors, min(max(sizes), len(keys)))
            scores.append(products)
            hit_keys.append(keys[rows])
        ranked_keys = np.take_along_axis(np.hstack(hit_keys), np.argsort(-np.hstack(scores)), axis=1)
        return [keys[:size] for keys, size in zip(ranked_keys, sizes, strict=True)]


def is_available() -> bool:
    """Return whether faiss-gpu is installed and a GPU is present."""
    return hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus() > 0


def upload_vectors(batches: _Batches) -> GpuFlatIndex | None:
    """Copy the vectors to the GPU. Return None if no GPU is available or its memory is insufficient."""
    if not is_available():
        return None
    resources, config = faiss.StandardGpuResources(), faiss.GpuIndexFlatConfig()
    resources.setTempMemory(_TEMP_MEMORY_BYTES)
    config.useFloat16 = True
    try:
        # Each index shares the ownership of `resources`.
        return GpuFlatIndex(batches, lambda dimension: faiss.GpuIndexFlatIP(resources, dimension, config))
    except (RuntimeError, MemoryError) as error:
        logging.getLogger(__name__).warning("FAISS GPU upload failed; vector search uses the CPU: %s", error)
        return None


def check_search() -> bool | None:
    """Return whether a search on the GPU finds each of some random vectors, or None if the GPU is not in use."""
    keys, vectors = np.arange(256), np.random.default_rng(0).standard_normal((256, 384), np.float32)
    if (index := upload_vectors([(keys, vectors)])) is None:
        return None
    hits = index.runner([{"vector": vector, "size": np.array(1)} for vector in vectors])
    return np.array_equal(np.concat(hits), keys)
