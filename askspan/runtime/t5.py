"""Score a fixed set of answers to a prompt with a T5 model, or decode it incrementally."""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from askspan.runtime import graph_cache
from askspan.runtime.session import Feeds, Session, load_in_parallel, resolve_device_and_precision
from askspan.runtime.tokenizer import load_tokenizer
from askspan.types import Precision, Settings

MAX_PROMPT_TOKENS, MAX_ANSWER_TOKENS = 2_048, 128
"""Attention memory is quadratic in the token count, and one character can normalize to eight tokens."""

type Array = NDArray[np.float32]
type TokenIds = tuple[int, ...]
type LogitFunction = Callable[[Sequence[TokenIds], Sequence[int]], Array]


def get_safe_precision(precision: Precision) -> Precision:
    """Replace fp16 with fp32: T5's activations exceed 300,000, and fp16 overflows at 65,504."""
    return "fp32" if precision == "fp16" else precision


def get_graph_variant(precision: Precision) -> str:
    return f"t5-kv-{get_safe_precision(precision)}"


class T5Scorer:
    """A T5 encoder and decoder on ONNX Runtime."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        device, precision = resolve_device_and_precision(settings)
        precision = get_safe_precision(precision)

        def build(directory: Path) -> None:
            from askspan.runtime.export import t5_graph

            print(f"askspan: preparing {name}, which happens once.", file=sys.stderr)
            t5_graph.convert_t5_checkpoint(name, precision, directory)

        directory = graph_cache.get_or_build(name, get_graph_variant(precision), build)
        self._metadata: dict[str, Any] = json.loads((directory / "model.json").read_bytes())
        self.tokenizer = load_tokenizer(directory)
        self._encoder, self._decoder, self._head = (
            Session(directory / f"{graph}.onnx", device) for graph in ("encoder", "decoder", "head")
        )
        load_in_parallel(self._decoder, self._encoder)
        self.empty_cache: Array = np.zeros(self._metadata["cache_shape"], np.float32)

    def tokenize(self, text: str) -> TokenIds:
        """Return the token ids of `text`, followed by the end-of-sequence id."""
        return (*self.tokenizer.encode(text, add_special_tokens=False).ids, self._metadata["end"])

    def covers_vocabulary(self, text: str) -> bool:
        """Return whether <unk> covers under half of `text`. flan-t5 maps a whole Chinese sentence to one <unk>."""
        encoding, unknown_id = self.tokenizer.encode(text), self.tokenizer.token_to_id("<unk>")
        tokens = zip(encoding.ids, encoding.offsets, strict=True)
        return 2 * sum(end - start for token, (start, end) in tokens if token == unknown_id) < len(text)

    def score(self, prompt: str, answers: Sequence[str]) -> list[float]:
        """Return each answer's log probability, normalized over `answers`."""
        answer_ids = [self.tokenize(answer)[:MAX_ANSWER_TOKENS] for answer in answers]
        return score_prefix_trie(answer_ids, lambda prefixes, ids: self.decode(self.encode(prompt), prefixes, ids))

    def encode(self, prompt: str) -> Array:
        """Return the encoder hidden states of the last `MAX_PROMPT_TOKENS` tokens of `prompt`."""
        ids = np.array([self.tokenize(prompt)[-MAX_PROMPT_TOKENS:]], np.int64)
        length, buckets_per_side = ids.shape[1], self._metadata["buckets"] // 2
        offsets = np.arange(1 - length, length)
        distance_buckets = self._compute_buckets(np.abs(offsets), buckets_per_side) + buckets_per_side * (offsets > 0)
        buckets = np.lib.stride_tricks.sliding_window_view(distance_buckets, length)[::-1].copy()
        return self._encoder.run({"ids": ids, "buckets": buckets})[0]

    def decode(self, encoder_states: Array, prefixes: Sequence[TokenIds], token_ids: Sequence[int]) -> Array:
        """Return the logits of `token_ids` after each prefix, in one pass. `prefixes` must be prefix-closed."""
        prefix_indices = {prefix: index for index, prefix in enumerate(prefixes)}
        distance_buckets = self._compute_buckets(np.arange(len(prefixes)), self._metadata["buckets"])
        buckets = np.full((len(prefixes), len(prefixes)), -1, np.int64)
        for row, prefix in zip(buckets, prefixes, strict=True):
            ancestors = [prefix_indices[prefix[:end]] for end in range(len(prefix), -1, -1)]
            row[ancestors] = distance_buckets[: len(ancestors)]
        ids = np.array([[prefix[-1] if prefix else self._metadata["start"] for prefix in prefixes]], np.int64)
        targets = np.array(token_ids, np.int64)
        feeds: Feeds = {"ids": ids, "buckets": buckets, "memory": encoder_states, "wanted": targets}
        return self._decoder.run({**feeds, "cache": self.empty_cache})[-1].squeeze(0)

    def decode_incrementally(self, encoder_states: Array, output: TokenIds, cache: Array) -> tuple[Array, Array]:
        """Return the vocabulary's logits after each prefix of `output` that is not in `cache`, and the new cache.

        Axis 1 of a cache has one entry for each prefix, from the empty one. Slice it to discard rejected tokens.
        """
        ids = np.array([[self._metadata["start"], *output]], np.int64)[:, cache.shape[1] :]
        distances = np.arange(cache.shape[1], len(output) + 1)[:, None] - np.arange(len(output) + 1)
        buckets = np.where(distances < 0, -1, self._compute_buckets(distances, self._metadata["buckets"]))
        feeds: Feeds = {"ids": ids, "buckets": buckets, "memory": encoder_states, "wanted": ids[0, :1], "cache": cache}
        states, cache_entries, _ = self._decoder.run(feeds)
        return self._head.run({"states": states})[0][0], np.concat([cache, cache_entries], axis=1)

    def _compute_buckets(self, distances: NDArray[np.int64], bucket_count: int) -> NDArray[np.int64]:
        """Map distances to T5's relative position buckets: exact for short distances, logarithmic for long ones."""
        exact_count, max_distance = bucket_count // 2, self._metadata["farthest"]
        log_ratio = np.log2(np.maximum(distances, exact_count) / exact_count) / np.log2(max_distance / exact_count)
        log_buckets = exact_count + (log_ratio * (bucket_count - exact_count)).astype(np.int64)
        return np.where(distances < exact_count, distances, np.minimum(log_buckets, bucket_count - 1))


def score_prefix_trie(answers: Sequence[TokenIds], compute_logits: LogitFunction) -> list[float]:
    """Return each answer's log probability, with a softmax at each branch of the answers' trie and nowhere else."""
    children: dict[TokenIds, set[int]] = {}
    for answer in answers:
        for end, token in enumerate(answer):
            children.setdefault(answer[:end], set()).add(token)
    branches = {prefix: sorted(tokens) for prefix, tokens in children.items() if len(tokens) > 1}
    if not branches:
        return [0.0] * len(answers)
    prefixes = sorted({branch[:end] for branch in branches for end in range(len(branch) + 1)})
    token_ids = sorted({token for tokens in branches.values() for token in tokens})
    rows = dict(zip(prefixes, compute_logits(prefixes, token_ids).astype(float), strict=True))
    log_probabilities: dict[TokenIds, float] = {}
    for branch, tokens in branches.items():
        row = rows[branch][np.searchsorted(token_ids, tokens)]
        log_softmax = (row - np.logaddexp.reduce(row)).tolist()
        log_probabilities |= zip([(*branch, token) for token in tokens], log_softmax, strict=True)
    return [sum(log_probabilities.get(answer[: end + 1], 0.0) for end in range(len(answer))) for answer in answers]
