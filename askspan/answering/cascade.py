"""A ranking cascade with early exit: rerank and read only the passages that may still change the answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from askspan.answering.passage_reading import PassageSpan, read_and_verify
from askspan.answering.passage_scorer import PassageState, compute_probabilities
from askspan.answering.sentence_selector import build_snippet, select_sentences
from askspan.linear.model import LinearModel
from askspan.modes import CascadeConfig, ReadConfig
from askspan.reader.reader import DEFAULT_PRUNING_RATIO, Reader
from askspan.registry import ModelRegistry
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.inference import InferenceTask, gather_tasks
from askspan.system.stopwatch import Stopwatch
from askspan.verification.verifier import Verifier

RETRIEVAL_DEPTH = 10
RERANK_STEP = 2
"""Passages reranked in one step. They run in parallel, and their scores may make further reranking unnecessary."""
MIN_PROBABILITY_MASS = 0.2
"""Lower bound of the normalizer for reads, so that an unanswerable question does not have every passage read."""


class Action(NamedTuple):
    kind: Literal["rerank", "read"]
    indices: list[int]


def select_next_action(
    states: Sequence[PassageState], logits: Sequence[float], config: CascadeConfig, *, is_wide: bool = False
) -> Action | None:
    """Choose the passages to rerank or the one to read, or return None to stop.

    With `is_wide`, an action takes every passage that passes its threshold, since a GPU runs them as one batch.
    """
    probabilities = compute_probabilities(logits)
    unread = [index for index, state in enumerate(states) if state.spans is None]
    unread.sort(key=probabilities.__getitem__, reverse=True)
    read_count, total = sum(bool(state.spans) for state in states), sum(probabilities)
    if not unread or read_count == config.max_passages_read:
        return None
    top_probability = probabilities[unread[0]]
    read_threshold = config.min_read_probability * max(total, MIN_PROBABILITY_MASS)
    if read_count and top_probability < read_threshold:
        return None
    threshold = config.min_rerank_probability * total
    unranked = [index for index in unread if states[index].relevance is None and probabilities[index] >= threshold]
    if unranked and top_probability < config.skip_rerank_probability * total:
        return Action("rerank", unranked if is_wide else unranked[:RERANK_STEP])
    probable_count = sum(probabilities[index] >= read_threshold for index in unread) if is_wide else 1
    return Action("read", unread[: max(1, min(probable_count, config.max_passages_read - read_count))])


def rerank_passages(
    models: ModelRegistry, question: str, passages: Sequence[PreparedPassage]
) -> InferenceTask[list[float]]:
    return models.get_reranker().score(question, [build_snippet(question, passage) for passage in passages])


@dataclass(frozen=True, slots=True)
class Cascade:
    """Applies `select_next_action` to one normalized question."""

    models: ModelRegistry
    question: str
    read_config: ReadConfig
    stopwatch: Stopwatch
    reader: Reader
    min_filtered_logit: float = -math.inf

    def run(
        self, states: Sequence[PassageState], ranker: LinearModel, config: CascadeConfig
    ) -> InferenceTask[list[list[PassageState]]]:
        """Return the passage states at the start and after each action."""
        history, logits = [list(states)], [state.compute_logit(ranker) for state in states]
        is_wide = self.reader.model.is_packed
        while action := select_next_action(history[-1], logits, config, is_wide=is_wide):
            history.append(states := list(history[-1]))
            passages = [states[index].passage for index in action.indices]
            if action.kind == "rerank":
                for index, relevance in zip(action.indices, (yield from self.rerank(passages)), strict=True):
                    states[index] = states[index].with_relevance(relevance)
            else:
                all_spans = yield from gather_tasks(map(self.read, passages))
                for index, spans in zip(action.indices, all_spans, strict=True):
                    states[index] = states[index].with_spans(spans)
            for index in action.indices:
                logits[index] = states[index].compute_logit(ranker)
        return history

    def rerank(self, passages: Sequence[PreparedPassage]) -> InferenceTask[list[float]]:
        with self.stopwatch.measure("rerank"):
            return (yield from rerank_passages(self.models, self.question, passages))

    def read(self, passage: PreparedPassage) -> InferenceTask[list[PassageSpan]]:
        """Read the sentences that resemble the question. If they give no probable span, read the others too.

        A paraphrase shares few words with its answer's sentence, so the lexical filter may have dropped that.
        """
        verifier, config = Verifier(self.reader), self.read_config
        spans = yield from read_and_verify(verifier, self.question, passage, config, self.stopwatch)
        if _get_best_logit(spans) >= self.min_filtered_logit:
            return spans
        if len(select_sentences(self.question, passage, config.sentence_filter_ratio)) == len(passage.sentences):
            return spans
        config = replace(config, sentence_filter_ratio=0.0, sentence_pruning_ratio=DEFAULT_PRUNING_RATIO)
        all_spans = yield from read_and_verify(verifier, self.question, passage, config, self.stopwatch)
        return max(spans, all_spans, key=_get_best_logit)


def _get_best_logit(spans: Sequence[PassageSpan]) -> float:
    return spans[0].verified.logit if spans else -math.inf
