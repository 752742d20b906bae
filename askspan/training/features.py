"""Tokenize training examples into windows with start and end labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from askspan.errors import LimitError
from askspan.reader.reader import format_question
from askspan.reader.windows import MAX_SEQUENCE_LENGTH, split_into_windows, tokenize
from askspan.runtime.torch_reader import TorchReader
from askspan.text.surrogates import replace_surrogates
from askspan.training.config import TrainingExample


@dataclass(frozen=True, slots=True)
class TrainingFeature:
    ids: NDArray[np.int32]
    types: NDArray[np.int8]
    start_label: int
    end_label: int
    """Both labels are 0, the null answer, unless the window contains the entire answer."""


def build_features(reader: TorchReader, example: TrainingExample) -> Iterator[TrainingFeature]:
    """Yield one feature per window, with the question formatted as at inference.

    Unicode is not normalized, so that perturbations reach the model.
    """
    question_ids, _ = tokenize(reader.tokenizer, format_question(replace_surrogates(example.question)))
    if len(question_ids) > (limit := reader.max_content_tokens // 2):
        raise LimitError(f"The question {example.question[:60]!r}... exceeds the limit of {limit} tokens.")
    ids, offsets = tokenize(reader.tokenizer, replace_surrogates(example.context))
    start, end = example.span or (0, 0)
    answer = np.flatnonzero((offsets[:, 1] > start) & (offsets[:, 0] < end)).tolist()
    for window in split_into_windows(len(ids), min(MAX_SEQUENCE_LENGTH, reader.max_content_tokens) - len(question_ids)):
        inputs, (_, context_slice) = reader.template(question_ids, ids[window])
        first = last = 0
        if answer and window.start <= answer[0] and answer[-1] < window.stop:
            first, last = (index - window.start + context_slice.start for index in (answer[0], answer[-1]))
        yield TrainingFeature(inputs["ids"].astype(np.int32), inputs["types"].astype(np.int8), first, last)
