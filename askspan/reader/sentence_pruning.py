"""Predict from the lower layers which sentences may contain the answer, so that the upper layers skip the rest."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from askspan.runtime import hub
from askspan.system.blas import multiply_matrices

type Array = NDArray[np.float32]

MAX_UNPRUNED_TOKENS = 48
"""Pruning a text of at most this many tokens would save too little."""


class SentencePruner:
    """A small network that `fitting/sentence_pruning/` fits for one reader."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as archive:
            self._weights = {name: archive[name].T.astype(np.float32, order="C") for name in archive}

    def predict_proba(self, question: Array, text: Array, sentence_starts: NDArray[np.intp]) -> Array:
        """Return each sentence's probability of containing the answer. `sentence_starts` are token indices."""
        gate = _sigmoid(self._apply_linear("gate", pool_question(question)[None]))
        tokens = self._apply_linear("token", text).clip(0) * gate
        sizes = np.add.reduceat(np.ones(len(text), np.float32), sentence_starts)
        pooled = np.add.reduceat(tokens, sentence_starts) / np.sqrt(sizes)[:, None]
        return _sigmoid(self._apply_linear("out", self._apply_linear("hidden", pooled).clip(0)))[:, 0]

    def _apply_linear(self, name: str, x: Array) -> Array:
        return np.asarray(multiply_matrices(x, self._weights[f"{name}.weight"]) + self._weights[f"{name}.bias"])


def pool_question(question: Array) -> Array:
    """Concatenate the mean state of the question and that of its first tokens, which indicate the answer type."""
    return np.concat([question.mean(axis=0), question[:3].mean(axis=0)])


def get_weights_path(reader: str) -> Path:
    return Path(__file__).with_name(f"pruning-{Path(reader).name}.npz")


@cache
def load_pruner(reader: str) -> SentencePruner | None:
    """Load the pruner of `reader`, or return None if none was fitted for it."""
    return (
        SentencePruner(get_weights_path(reader))
        if reader in hub.REVISIONS and get_weights_path(reader).is_file()
        else None
    )


def _sigmoid(x: Array) -> Array:
    return (0.5 + 0.5 * np.tanh(x / 2)).astype(np.float32)
