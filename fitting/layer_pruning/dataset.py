"""Distillation examples: the unpruned reader's hidden states and logits on the adapter's training mixture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from askspan.reader.reader import Reader
from fitting.reader_adapter.dataset import build_dataset


@dataclass(frozen=True, slots=True)
class DistillationExample:
    states: NDArray[np.float16]
    """Output of the lower layers."""
    text_mask: NDArray[np.bool_]
    logits: NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Batch:
    states: Any
    attention_mask: Any
    text_mask: Any
    teacher_logits: Any


def build_distillation_examples(
    reader: Reader, data_directory: Path, example_count: int
) -> Iterator[DistillationExample]:
    for example in chain.from_iterable(build_dataset(data_directory, example_count).values()):
        (states,) = reader.model.run([{"ids": example.ids, "types": np.zeros_like(example.ids)}])
        (logits,) = reader.upper_layers([{"states": states}])
        yield DistillationExample(np.asarray(states, np.float16), example.text_mask, logits)


def iter_batches(examples: Sequence[DistillationExample], batch_size: int, rng: Random) -> Iterator[Batch]:
    """Yield length-bucketed, padded batches in random order."""
    by_length = sorted(examples, key=lambda example: len(example.states) + 8 * rng.random())
    buckets = list(batched(by_length, batch_size, strict=False))
    for bucket in rng.sample(buckets, len(buckets)):
        rows = [(row.states, np.ones_like(row.text_mask), row.text_mask, row.logits) for row in bucket]
        states, *columns = (
            torch.nn.utils.rnn.pad_sequence([torch.tensor(array) for array in column], batch_first=True)
            for column in zip(*rows, strict=True)
        )
        yield Batch(states.float(), *columns)
