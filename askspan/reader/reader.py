"""The extractive reader, which predicts answer spans."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from typing import Self

import numpy as np
from numpy.typing import NDArray

from askspan import limits
from askspan.errors import LimitError
from askspan.reader.output import ReaderOutput, Span, TokenStates, TokenTags, WindowStates
from askspan.reader.sentence_pruning import MAX_UNPRUNED_TOKENS, load_pruner
from askspan.reader.span_decoding import decode_spans, remove_overlapping_spans
from askspan.reader.windows import (
    MAX_SEQUENCE_LENGTH,
    map_tokens_to_sentences,
    split_into_windows,
    tokenize,
    tokenize_title,
)
from askspan.runtime.inference import InferenceRequest, InferenceTask
from askspan.runtime.model import OnnxModel
from askspan.runtime.session import Feeds, Outputs
from askspan.text.sentences import split_sentences
from askspan.types import Settings

DEFAULT_PRUNING_RATIO = 0.03
"""The `pruning_ratio` that the verifier is fitted with."""
_WINDOW_BATCH_SIZE = 16


@dataclass(frozen=True, slots=True)
class _LowerLayerOutput:
    states: NDArray[np.float32]
    text_slice: slice
    window: WindowStates
    sentence_indices: NDArray[np.intp]
    positions: NDArray[np.intp]
    """Each token's index in the whole text."""

    def select_tokens(self, indices: NDArray[np.intp]) -> Feeds:
        """Return the input of the upper layers: the tokens around the text, and the text tokens at `indices`."""
        states, text = self.states, self.text_slice
        return {"states": np.concat([states[: text.start], states[text][indices], states[text.stop :]])}


class Reader:
    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.model = OnnxModel(name, "reader", settings)
        self.is_adapted: bool = self.model.metadata.get("adapted", False)
        """Whether the upper layers were trained to read titles, and have the evidence and list item heads."""
        self._load_upper_layers()

    @property
    def variant(self) -> str:
        """The prefix of the keys of the parameters that are fitted on this reader's output."""
        return "adapted" if self.is_adapted else "public"

    @cached_property
    def without_adapter(self) -> Self:
        """This reader with the public model's upper layers."""
        if not self.is_adapted:
            return self
        reader = copy(self)
        reader.is_adapted = False
        reader._load_upper_layers()
        return reader

    def _load_upper_layers(self) -> None:
        suffix = "-adapted" if self.is_adapted else ""
        self.upper_layers = self.model.create_runner(f"top{suffix}")
        has_pruned_layers = (self.model.directory / f"slim{suffix}.onnx").exists()
        self._pruned_layers = self.model.create_runner(f"slim{suffix}") if has_pruned_layers else self.upper_layers
        self._chained_runners = {
            layers: self.model.create_chained_runner(layers) for layers in (self.upper_layers, self._pruned_layers)
        }

    def read(
        self,
        question: str,
        text: str,
        *,
        title: str = "",
        sentences: list[tuple[int, int]] | None = None,
        sentence_indices: Sequence[int] | None = None,
        pruning_ratio: float = 0.0,
        use_pruned_layers: bool = False,
    ) -> InferenceTask[ReaderOutput]:
        """Predict the answer spans of a normalized `text`, whose `sentences` are computed if not given.

        Only the sentences at `sentence_indices` are read. After the lower layers, those whose probability is below
        `pruning_ratio` of the highest are dropped, except on a GPU, where that would cost more than it saves.
        """
        question_ids, question_offsets = self._tokenize_question(question)
        ids, offsets = tokenize(self.model.tokenizer, text)
        sentences = split_sentences(text) if sentences is None else sentences
        token_sentences, positions = map_tokens_to_sentences(offsets, sentences), np.arange(len(ids))
        if sentence_indices is not None:
            positions = np.flatnonzero(np.bincount(sentence_indices, minlength=len(sentences) + 1)[token_sentences])
        ids, offsets, token_sentences = np.take(ids, positions).tolist(), offsets[positions], token_sentences[positions]
        title_ids = tokenize_title(self.model.tokenizer, title) if self.is_adapted else []
        max_tokens = min(MAX_SEQUENCE_LENGTH, self.model.max_content_tokens) - len(question_ids) - len(title_ids)
        slices = split_into_windows(len(ids), max_tokens) if sentences else []
        upper_layers = self._pruned_layers if use_pruned_layers else self.upper_layers
        spans: list[Span] = []
        windows: list[WindowStates] = []
        tags: list[TokenTags] = []
        for batch in batched(slices, _WINDOW_BATCH_SIZE, strict=False):
            inputs = [self.model.template(question_ids, title_ids + ids[tokens]) for tokens in batch]
            sequences, all_logits = [feeds for feeds, _ in inputs], list[NDArray[np.float32]]()
            if chained_runner := self._chained_runners[upper_layers]:
                results = yield InferenceRequest(chained_runner, sequences)
                hidden_states, all_logits = map(list, zip(*results, strict=True))
                pruning_ratio = 0.0
            else:
                hidden_states = yield InferenceRequest(self.model.run, sequences)
            outputs = []
            for tokens, (_, (question_slice, context)), states in zip(batch, inputs, hidden_states, strict=True):
                text_slice = slice(context.start + len(title_ids), context.stop)
                question_states = TokenStates(question_offsets, states[question_slice])
                window = WindowStates(question_states, TokenStates(offsets[tokens], states[text_slice]))
                outputs.append(
                    _LowerLayerOutput(states, text_slice, window, token_sentences[tokens], positions[tokens])
                )
            kept = self._prune_tokens(outputs, pruning_ratio if len(ids) > MAX_UNPRUNED_TOKENS else 0.0)
            if not chained_runner:
                kept_states = [output.select_tokens(indices) for output, indices in kept]
                all_logits = yield InferenceRequest(upper_layers, kept_states)
            for (output, indices), logits in zip(kept, all_logits, strict=True):
                text_logits = logits[output.text_slice.start :][: len(indices)]
                rows = output.window.text.offsets[indices], output.sentence_indices[indices], output.positions[indices]
                spans += decode_spans(text, sentences, *rows, text_logits[:, :2] - logits[0, :2], len(windows))
                if self.is_adapted:
                    tags.append(TokenTags(*rows[:2], text_logits[:, 2], text_logits[:, 3]))
                windows.append(output.window)
            if len(slices) > 1:
                spans, windows = _drop_unused_windows(remove_overlapping_spans(spans), windows)
        return ReaderOutput(question, title, text, sentences, remove_overlapping_spans(spans), windows, tags)

    def compute_logits(self, sequences: Sequence[Feeds]) -> InferenceTask[Outputs]:
        """Return each token's start and end logits, without pruning."""
        hidden_states = yield InferenceRequest(self.model.run, sequences)
        outputs = yield InferenceRequest(self.upper_layers, [{"states": states} for states in hidden_states])
        return [logits[:, :2] for logits in outputs]

    def is_single_token(self, word: str) -> bool:
        """Return whether `word` is frequent enough to be one token of the vocabulary."""
        return len(self.model.tokenize(f" {word}")) == 1

    def _tokenize_question(self, question: str) -> tuple[list[int], NDArray[np.int64]]:
        ids, offsets = tokenize(self.model.tokenizer, format_question(question))
        max_tokens = min(limits.MAX_QUESTION_TOKENS, self.model.max_content_tokens // 2)
        if len(ids) > max_tokens:
            raise LimitError(f"The question has {len(ids)} tokens, and the limit is {max_tokens}.")
        return ids, offsets.clip(max=len(question))

    def _prune_tokens(
        self, outputs: list[_LowerLayerOutput], ratio: float
    ) -> list[tuple[_LowerLayerOutput, NDArray[np.intp]]]:
        """Return the windows that keep any text tokens, with the indices of those tokens."""
        if not ratio or (pruner := load_pruner(self.name)) is None:
            return [(output, np.arange(len(output.positions))) for output in outputs]
        probabilities = []
        for output in outputs:
            _, starts, sizes = np.unique(output.sentence_indices, return_index=True, return_counts=True)
            window = output.window
            probabilities.append(pruner.predict_proba(window.question.states, window.text.states, starts).repeat(sizes))
        threshold = ratio * max(row.max() for row in probabilities)
        kept = zip(outputs, (np.flatnonzero(row >= threshold) for row in probabilities), strict=True)
        return [(output, indices) for output, indices in kept if len(indices)]


def format_question(question: str) -> str:
    """Capitalize a query and end it with "?", like the readers' training questions. Offsets do not change."""
    if question[:1].isascii():
        question = question[:1].upper() + question[1:]
    return question if question.endswith((".", "!", "？")) or "?" in question[-3:] else question + "?"


def _drop_unused_windows(spans: list[Span], windows: list[WindowStates]) -> tuple[list[Span], list[WindowStates]]:
    """Release the windows that contain no span, so that memory does not grow with the text."""
    new_indices = {old: new for new, old in enumerate(dict.fromkeys(span.window for span in spans))}
    return [replace(span, window=new_indices[span.window]) for span in spans], [windows[old] for old in new_indices]
