"""The reader's output for one question and one text."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    end: int
    margin: float
    """The start and end logits minus those of the null answer. Comparable across windows and passages."""
    sentence: tuple[int, int]
    """Offsets of the sentence that contains the span, or of the sentences if it crosses a boundary."""
    window: int
    """Index into `ReaderOutput.windows`."""


@dataclass(frozen=True, slots=True)
class TokenStates:
    offsets: NDArray[np.int64]
    """Start and end of each token: shape (tokens, 2)."""
    states: NDArray[np.float32]
    """Hidden states after the lower layers, before any pruning: shape (tokens, hidden size)."""


@dataclass(frozen=True, slots=True)
class WindowStates:
    question: TokenStates
    text: TokenStates


@dataclass(frozen=True, slots=True)
class TokenTags:
    """The adapter's two tagging heads, with one row for each token of a window that reached the upper layers."""

    offsets: NDArray[np.int64]
    sentence_indices: NDArray[np.intp]
    evidence_logits: NDArray[np.float32]
    """That the token's sentence answers the question."""
    item_logits: NDArray[np.float32]
    """That the token is in the answer, or in one item of a list answer."""


@dataclass(frozen=True, slots=True)
class ReaderOutput:
    """Offsets are into `question` and `text`, the normalized strings given to the reader."""

    question: str
    title: str
    text: str
    sentences: list[tuple[int, int]]
    spans: list[Span]
    """Best first, without overlaps. Includes the best span of each sentence that was not pruned."""
    windows: list[WindowStates]
    tags: list[TokenTags]
    """Empty for a reader with no adapter."""
