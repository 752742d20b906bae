"""Text vectors for the relevance of knowledge graph nodes, from the input embedding table of the default skills model.

QA-GNN runs the language model once for each node. That would take about a hundred times as long as the choice itself.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from askspan.runtime import graph_cache, hub
from askspan.runtime.tokenizer import load_tokenizer

type Array = NDArray[np.float32]

_TABLE_FILE_NAME = "embeddings.npy"


class StaticEmbedder:
    """Embeds a word as the mean of its tokens, and a text as the mean of its words. All vectors have unit length."""

    def __init__(self) -> None:
        directory = graph_cache.get_or_build(hub.SKILLS_MODEL, "embeddings", _export_table)
        self._table = np.asarray(np.load(directory / _TABLE_FILE_NAME, mmap_mode="r"))
        self._tokenizer = load_tokenizer(directory)
        self._embed_word = lru_cache(maxsize=1 << 13)(self._compute_word_vector)

    def embed_texts(self, texts: Sequence[Sequence[str]]) -> Array:
        """Return one row for each sequence of words in `texts`. An empty sequence gives zeros."""
        vectors = np.zeros((len(texts), self._table.shape[1]), np.float32)
        for vector, words in zip(vectors, texts, strict=True):
            for word in words:
                vector += self._embed_word(word)
        return _normalize_rows(vectors)

    def _compute_word_vector(self, word: str) -> Array:
        token_ids = self._tokenizer.encode(word, add_special_tokens=False).ids
        return _normalize_rows(self._table[token_ids].sum(axis=0, dtype=np.float32))


def _normalize_rows(vectors: Array) -> Array:
    norms: Array = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return vectors / np.maximum(norms, np.float32(1e-6))


def _export_table(directory: Path) -> None:
    """Write the tokenizer, and the centred embedding table in int8."""
    from askspan.runtime.checkpoint import Checkpoint

    checkpoint = Checkpoint(hub.SKILLS_MODEL)
    table = checkpoint["shared.weight"]
    table = table - table.mean(axis=0)
    np.save(directory / _TABLE_FILE_NAME, np.rint(table * (32 / table.std())).clip(-127, 127).astype(np.int8))
    load_tokenizer(checkpoint.directory).save(str(directory / "tokenizer.json"), pretty=False)
