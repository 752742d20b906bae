"""Train a reader's sentence pruner. Needs torch.

A SQuAD training question is labelled with its gold sentence. A search query is labelled with the sentence of the
unpruned reader's top span in each retrieved passage, with a soft label if the reader finds no answer there.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from random import Random
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

import askspan
from askspan.answering.executor import run_task
from askspan.evaluation.data import Example, load_examples
from askspan.reader.reader import Reader, format_question
from askspan.reader.sentence_pruning import get_weights_path, pool_question
from askspan.reader.windows import map_tokens_to_sentences, tokenize
from askspan.registry import ModelRegistry
from askspan.text.normalization import normalize_unicode
from askspan.text.sentences import split_sentences
from fitting.config import FittingConfig
from fitting.data.splits import SQUAD_TRAIN_PATH, load_train_questions, sample_up_to

SQUAD_QUESTION_COUNT = 8_000
MAX_SEQUENCE_LENGTH = 300
PROJECTION_SIZE, HIDDEN_SIZE = 24, 32
EPOCH_COUNT, BATCH_SIZE = 3, 32


@dataclass(frozen=True, slots=True)
class PruningExample:
    question_vector: NDArray[np.float32]
    token_states: NDArray[np.float16]
    sentence_indices: NDArray[np.intp]
    """One per token."""
    labels: NDArray[np.float32]
    """One per sentence."""

    @classmethod
    def from_states(
        cls, question: NDArray[np.float32], text: NDArray[np.float32], indices: NDArray[np.intp], labels: list[float]
    ) -> Self:
        return cls(pool_question(question), text.astype(np.float16), indices, np.array(labels, np.float32))


def iter_gold_examples(reader: Reader, examples: Iterable[Example]) -> Iterator[PruningExample]:
    model = reader.model
    for example in examples:
        text, answer_start = example.context or "", example.answers[0].start or 0
        (token_ids, offsets), sentences = tokenize(model.tokenizer, text), split_sentences(text)
        question_ids = model.tokenize(format_question(example.question.strip()))
        inputs, (question_slice, text_slice) = model.template(question_ids, token_ids)
        if len(inputs["ids"]) < MAX_SEQUENCE_LENGTH:
            (states,) = model.run([inputs])
            labels = [float(start <= answer_start < end) for start, end in sentences]
            indices = map_tokens_to_sentences(offsets, sentences)
            yield PruningExample.from_states(states[question_slice], states[text_slice], indices, labels)


def iter_pseudo_labelled_examples(reader: Reader, config: FittingConfig) -> Iterator[PruningExample]:
    with askspan.open(config.index) as engine:
        for name, top_k in (("nq", 2), ("absent", 1)):
            for example in load_train_questions(config.data_directory, name):
                for hit in engine.search(example.question, top_k=top_k):
                    output = run_task(reader.read(example.question, normalize_unicode(hit.text).text))
                    if len(output.windows) == 1:
                        best, (window,) = output.spans[0], output.windows
                        label = 1.0 if best.margin > -3 else 0.3
                        labels = [label * (start <= best.start < end) for start, end in output.sentences]
                        indices = map_tokens_to_sentences(window.text.offsets, output.sentences)
                        yield PruningExample.from_states(window.question.states, window.text.states, indices, labels)


def compute_loss(layers: Any, batch: Sequence[PruningExample]) -> Any:
    """Return the binary cross-entropy of a batched torch version of `SentencePruner.predict_proba`."""

    def concatenate(arrays: Iterable[Any]) -> Any:
        return torch.from_numpy(np.concat(list(arrays)))

    offsets = np.cumsum([0, *(len(example.labels) for example in batch)])
    sentence_indices = concatenate(example.sentence_indices + offsets[i] for i, example in enumerate(batch))
    example_indices = concatenate(np.full(len(example.sentence_indices), i) for i, example in enumerate(batch))
    questions = concatenate(example.question_vector[None] for example in batch)
    gates = layers["gate"](torch.nn.functional.dropout(questions, 0.3)).sigmoid()
    tokens = layers["token"](concatenate(example.token_states for example in batch).float()).relu()
    lengths = torch.bincount(sentence_indices, minlength=int(offsets[-1])).clamp(min=1)
    sums = torch.zeros(len(lengths), PROJECTION_SIZE).index_add(0, sentence_indices, tokens * gates[example_indices])
    logits = layers["out"](layers["hidden"](sums / lengths[:, None].sqrt()).relu())[:, 0]
    labels = concatenate(example.labels for example in batch)
    return torch.nn.functional.binary_cross_entropy_with_logits(logits, labels)


def train_pruner(examples: list[PruningExample], rng: Random) -> dict[str, NDArray[np.float16]]:
    state_size = examples[0].token_states.shape[1]
    shapes = {
        "token": (state_size, PROJECTION_SIZE),
        "gate": (2 * state_size, PROJECTION_SIZE),
        "hidden": (PROJECTION_SIZE, HIDDEN_SIZE),
        "out": (HIDDEN_SIZE, 1),
    }
    layers = torch.nn.ModuleDict({name: torch.nn.Linear(*shape) for name, shape in shapes.items()})
    optimizer = torch.optim.AdamW(layers.parameters(), weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, EPOCH_COUNT * (len(examples) // BATCH_SIZE + 1))
    for _ in range(EPOCH_COUNT):
        for batch in batched(rng.sample(examples, len(examples)), BATCH_SIZE, strict=False):
            optimizer.zero_grad()
            compute_loss(layers, batch).backward()
            optimizer.step()
            scheduler.step()
    return {name: tensor.half().numpy() for name, tensor in layers.state_dict().items()}


def run_step(config: FittingConfig) -> None:
    torch.manual_seed(0)
    reader, rng = ModelRegistry().get_reader(config.reader), Random(0)
    questions = sample_up_to(load_examples(config.data_directory / SQUAD_TRAIN_PATH), SQUAD_QUESTION_COUNT, rng)
    examples = [*iter_gold_examples(reader, questions), *iter_pseudo_labelled_examples(reader, config)]
    weights: dict[str, Any] = train_pruner(examples, rng)
    np.savez(config.prepare_output_path(get_weights_path(reader.name)), **weights)
