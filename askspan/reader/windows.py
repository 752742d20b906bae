"""Tokenize text, and split long text into overlapping windows."""

import re

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

MAX_SEQUENCE_LENGTH = 384
WINDOW_OVERLAP = 64
MAX_TITLE_TOKENS = 24
_MAX_CHARS_HOLDING_GIL = 10_000

# Readers were trained on text with plain spaces, so single line breaks become spaces. Blank lines are kept.
_SOFT_SPACE = re.compile(r"[^\S\n ]|\n(?<!\n\n)(?<!\n\r\n)(?!\r?\n)")


def tokenize(tokenizer: Tokenizer, text: str) -> tuple[list[int], NDArray[np.int64]]:
    """Return token ids and offsets, without the tokens that contain only spaces."""
    cleaned = text if text.isprintable() else _SOFT_SPACE.sub(" ", text)
    if len(cleaned) > _MAX_CHARS_HOLDING_GIL:  # Only `encode_batch` releases the GIL.
        (encoding,) = tokenizer.encode_batch([cleaned], add_special_tokens=False)
    else:
        encoding = tokenizer.encode(cleaned, add_special_tokens=False)
    ids, offsets = encoding.ids, np.array(encoding.offsets, np.int64).reshape(-1, 2)
    if "  " in f" {cleaned} ":
        kept = [index for index, (start, end) in enumerate(offsets.tolist()) if cleaned[start:end].strip(" ")]
        ids, offsets = [ids[index] for index in kept], offsets[kept]
    return ids, offsets


def tokenize_title(tokenizer: Tokenizer, title: str) -> list[int]:
    """Return the token ids that precede a passage's text. A long title keeps its end: the innermost headings."""
    return tokenize(tokenizer, f"{title} |")[0][-MAX_TITLE_TOKENS:] if title else []


def split_into_windows(token_count: int, max_tokens: int) -> list[slice]:
    """Return overlapping slices of about equal size that cover `token_count` tokens."""
    if token_count <= max_tokens:
        return [slice(0, token_count)] if token_count else []
    overlap = min(WINDOW_OVERLAP, max_tokens // 2)
    window_count = -(-(token_count - overlap) // (max_tokens - overlap))
    stride = -(-(token_count - overlap) // window_count)
    return [slice(start, start + stride + overlap) for start in range(0, token_count - overlap, stride)]


def map_tokens_to_sentences(offsets: NDArray[np.int64], sentences: list[tuple[int, int]]) -> NDArray[np.intp]:
    """Return the index of each token's sentence."""
    return np.maximum(np.searchsorted([start for start, _ in sentences], offsets[:, 1]) - 1, 0)
