"""English part-of-speech tagger: a small dilated CNN over hashed word features, which predicts Penn Treebank tags."""

import re
from array import array
from dataclasses import dataclass
from functools import cache, lru_cache
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from askspan.system.blas import multiply_matrices
from askspan.text.lexicon import DATA_DIRECTORY, lemmatize

WEIGHTS_PATH = DATA_DIRECTORY / "tagger.npz"
HASH_BUCKET_COUNT = 1 << 15
DILATIONS = (1, 2, 4)
"""Dilation of each layer. The receptive field is seven tokens on each side."""
TOKEN_PATTERN = re.compile(
    r"(?=\S)(?:[A-Za-z]++(?![\w.'’\u0300-\u036f])"  # Spaces and plain words skip the slower alternatives.
    r"|(?:[A-Za-z]\.){2,}"  # U.S.
    r"|(?:Mrs?|Ms|Dr|St|Jr|Mt|vs|[A-HJ-Z])\.(?= )"
    r"|\d+(?:[.,:]\d+)+"
    r"|\w+(?=n['’]t\b)|n['’]t\b|(?<=[\w.])['’](?:s|re|ve|ll|d|m)\b"  # did n't, Oda 's
    r"|(?:[OD]['’])?\w[\w\u0300-\u036f]*|\S)"
)
_ASCII_SHAPES = str.maketrans(ascii_uppercase + ascii_lowercase + digits, "X" * 26 + "x" * 26 + "9" * 10)


class TaggedToken(NamedTuple):
    """A word or punctuation mark with its character offsets, tag and lowercase lemma."""

    text: str
    start: int
    end: int
    tag: str
    lemma: str


def tag_text(text: str) -> list[TaggedToken]:
    """Tokenize and tag a sentence, a question or a lowercase search query."""
    matches = list(TOKEN_PATTERN.finditer(text))
    words = [match[0] for match in matches]
    tags = _load_network().predict_tags(words) if words else []
    return [
        TaggedToken(word, *match.span(), tag, lemmatize(word, tag))
        for word, match, tag in zip(words, matches, tags, strict=True)
    ]


def hash_features(word: str) -> list[int]:
    """Return the embedding rows that are summed for `word`. The full word is hashed twice, to tolerate a collision."""
    lower, shape = word.lower().replace("’", "'"), _compute_shape(word[:12].translate(_ASCII_SHAPES))
    features = "0" + lower, "1" + lower[::-1], "2" + shape, "3" + lower[-2:], "4" + lower[-3:], "5" + lower[-4:]
    return [crc32(text.encode("utf-8", "replace")) % HASH_BUCKET_COUNT for text in (*features, "6" + lower[:3])]


@lru_cache(maxsize=1 << 15)
def _pack_features(word: str) -> bytes:
    return array("H", hash_features(word)).tobytes()


@lru_cache(maxsize=1 << 10)
def _compute_shape(word: str) -> str:
    return re.sub(r"(.)\1{2,}", r"\1\1", "".join(map(_get_character_shape, word)))


def _get_character_shape(character: str) -> str:
    if character.isalpha():
        return "X" if character.isupper() else "x"
    return "9" if character.isdigit() else character


@dataclass(frozen=True, slots=True)
class _Network:
    embeddings: NDArray[np.int8]
    projection: NDArray[np.float32]
    kernels: NDArray[np.float32]
    biases: NDArray[np.float32]
    output: NDArray[np.float32]
    tags: list[str]

    def predict_tags(self, words: list[str]) -> list[str]:
        start, end = DILATIONS[-1], DILATIONS[-1] + len(words)
        padded = np.zeros((end + start, len(self.output)), np.float32)
        states = padded[start:end]
        rows = np.frombuffer(b"".join(map(_pack_features, words)), np.uint16).reshape(len(words), -1)
        embeddings = self.embeddings.take(rows.T, axis=0).astype(np.float32).sum(axis=0)
        states[:] = multiply_matrices(embeddings, self.projection)
        for dilation, kernel, bias in zip(DILATIONS, self.kernels, self.biases, strict=True):
            left, right = padded[start - dilation : end - dilation], padded[start + dilation : end + dilation]
            states += np.maximum(multiply_matrices(np.concatenate((left, states, right), 1), kernel) + bias, 0)
        return [self.tags[index] for index in multiply_matrices(states, self.output).argmax(1).tolist()]


@cache
def _load_network() -> _Network:
    with np.load(WEIGHTS_PATH) as file:
        return _Network(
            file["table"], file["projection"], file["kernels"], file["biases"], file["output"], file["names"].tolist()
        )
