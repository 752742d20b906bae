"""Cosine similarity between spans of a question and of a text, from the reader's hidden states."""

from bisect import bisect_left, bisect_right

import numpy as np
from numpy.typing import NDArray

from askspan.reader.output import TokenStates, WindowStates
from askspan.system.blas import multiply_matrices
from askspan.verification.sentence_context import CharSpan

type Spans = tuple[CharSpan, ...]
"""In ascending order."""


class SpanSimilarity:
    """Compares spans of one window. Candidates share phrases, so each sequence of spans is pooled once."""

    def __init__(self, window: WindowStates) -> None:
        # Hidden states are anisotropic, so every cosine would be high without centring.
        sample = window.text.states[:: max(1, len(window.text.states) // 16)]
        mean = np.add.reduce(sample) / len(sample)
        self._question, self._text = _SpanEmbedder(window.question, mean), _SpanEmbedder(window.text, mean)

    def compute_cosines(self, question_spans: Spans, text_spans: Spans, offset: int) -> list[list[float]]:
        """Return a row for each question span. `text_spans` are relative to `offset`."""
        rows, columns = self._question.embed_spans(question_spans, 0), self._text.embed_spans(text_spans, offset)
        cosines: list[list[float]] = multiply_matrices(rows, columns.T).tolist()
        return cosines


class _SpanEmbedder:
    def __init__(self, tokens: TokenStates, mean: NDArray[np.float32]) -> None:
        self._states, self._mean = tokens.states, mean
        self._starts, self._ends = tokens.offsets.T.tolist()
        self._cache: dict[tuple[Spans, int], NDArray[np.float32]] = {}

    def embed_spans(self, spans: Spans, offset: int) -> NDArray[np.float32]:
        """Return the normalized mean of each span's centred states. A span with no tokens gets a zero vector."""
        if (vectors := self._cache.get((spans, offset))) is not None:
            return vectors
        ranges = [(bisect_right(self._ends, offset + a), bisect_left(self._starts, offset + b)) for a, b in spans]
        low, high = (ranges[0][0], ranges[-1][1]) if ranges else (0, 0)
        weights = np.zeros((len(spans), max(0, high - low)), np.float32)
        for row, (first, stop) in enumerate(ranges):
            if stop > first:
                weights[row, first - low : stop - low] = 1
        vectors = self._cache[spans, offset] = multiply_matrices(weights, self._states[low:high] - self._mean)
        vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None] + 1e-12
        return vectors
