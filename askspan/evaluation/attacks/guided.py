"""The four attacks of UKP-SQuARE, which are guided by word attributions for the target's answer."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from askspan.evaluation.attacks.answer_window import AnswerWindow
from askspan.evaluation.attacks.edits import Edit, splice_text
from askspan.evaluation.attacks.gradients import EmbeddingGradients
from askspan.evaluation.attacks.perturbations import make_typo
from askspan.evaluation.attacks.registry import Trial, attack
from askspan.evaluation.attacks.word_lists import get_substitutes, is_content_word, tag_sentences
from askspan.explain.attribution import CharSpan, split_words
from askspan.text.question_words import QUESTION_WORDS

MAX_FLIPS = 20
CANDIDATES_PER_FLIP = 4
TYPOS_PER_WORD = 3
REDUCTION_ROUNDS = 3
_PROTECTED_WORD = re.compile(rf"{'|'.join(QUESTION_WORDS)}|many|much|no|not|never|\w+n['’]t", re.IGNORECASE)
"""Wh-words and negations. Removing one would invalidate the gold answer."""


@attack(name="hotflip", rate=0.05, needs_target=True)
def flip_words(trial: Trial) -> list[Edit]:
    """Flip the words and letters that most lower the target's score (Ebrahimi et al. 2018)."""
    if not (window := AnswerWindow.from_trial(trial)):
        return []
    words = tag_sentences(trial.context)
    flip_count = min(trial.count_from_rate(len(words)), MAX_FLIPS)
    flips = {
        (word.start, word.end): get_substitutes(word)
        + [make_typo(word.text, trial.random) for _ in range(TYPOS_PER_WORD)]
        for word in words
        if is_content_word(word) and word.text.isalpha() and len(word.text) > 3 and trial.is_free(word.start, word.end)
        if window.start <= word.start and word.end <= window.end
    }
    if gradients := EmbeddingGradients.from_answer_window(window):
        edits = [Edit(*span, text) for span, texts in flips.items() for text in texts]
        edits.sort(key=gradients.estimate_score_drop, reverse=True)
    else:
        edits = [Edit(*span, text) for span in window.rank_words(flips) for text in flips[span]]
    # The ranking is an estimate, so each flip is rescored, and rejected if it raises the score.
    accepted: list[Edit] = []
    score = window.score_edits([])
    for edit in edits[: CANDIDATES_PER_FLIP * flip_count]:
        is_eligible = len(accepted) < flip_count and all(edit.start != flip.start for flip in accepted)
        if is_eligible and (new_score := window.score_edits([*accepted, edit])) <= score:
            accepted, score = [*accepted, edit], new_score
    return accepted or edits[: min(flip_count, 1)]


@attack(name="input-reduction", rate=0.2, needs_target=True)
def reduce_question(trial: Trial) -> Iterator[Edit]:
    """Remove the fraction of the question's words that is least important to the target (Feng et al. 2018)."""
    if not (window := AnswerWindow.from_trial(trial)):
        return
    question, text = trial.example.question, trial.context[window.start : window.end]
    spans = split_words(question)
    word_spans = [span for span in spans if question[span[0]].isalnum()]
    remaining = [span for span in word_spans if not _PROTECTED_WORD.fullmatch(question, *span)]
    removal_count = min(trial.count_from_rate(len(word_spans)), len(remaining) - 1)
    removed: set[CharSpan] = set()
    for rounds_left in range(REDUCTION_ROUNDS, 0, -1):
        if count := math.ceil((removal_count - len(removed)) / rounds_left):
            deletions = {span: _make_deletions(question, spans, removed | {span}) for span in remaining}
            scores = {span: window.score_answer(splice_text(question, deletions[span]), text) for span in remaining}
            remaining.sort(key=scores.__getitem__, reverse=True)
            removed, remaining = removed | set(remaining[:count]), remaining[count:]
    yield from (replace(edit, in_question=True) for edit in _make_deletions(question, spans, removed))


@attack(name="sub-span", rate=0.5, needs_target=True, cuts_answer=True)
def keep_best_subspan(trial: Trial) -> list[Edit]:
    """Remove a fraction of the context, and keep the contiguous span that is most important to the target."""
    spans, weights, keep_count = _compute_context_weights(trial)
    if not spans:
        return []
    prefix_sums = list(accumulate((max(weight, 0) for weight in weights), initial=0.0))
    totals = [round(high - low, 6) for low, high in zip(prefix_sums, prefix_sums[keep_count:], strict=False)]
    max_total = max(totals)
    ties = [index for index, total in enumerate(totals) if total == max_total]
    first = ties[len(ties) // 2]  # The middle one keeps context on both sides.
    return _make_deletions(trial.context, spans, {*spans[:first], *spans[first + keep_count :]})


@attack(name="top-k", rate=0.3, needs_target=True, cuts_answer=True)
def keep_top_words(trial: Trial) -> list[Edit]:
    """Remove a fraction of the context, and keep in order the words that are most important to the target."""
    spans, weights, keep_count = _compute_context_weights(trial)
    order = sorted(range(len(spans)), key=lambda index: (-weights[index], spans[index][0] - spans[index][1]))
    return _make_deletions(trial.context, spans, {spans[index] for index in order[keep_count:]})


def _compute_context_weights(trial: Trial) -> tuple[list[CharSpan], list[float], int]:
    """Return the context's word spans, their weights, and the number of words to keep."""
    if not (window := AnswerWindow.from_trial(trial)):
        return [], [], 0
    spans = split_words(trial.context)
    if gradients := EmbeddingGradients.from_answer_window(window):
        by_start = {word.start: word.weight for word in gradients.compute_word_weights()}
    else:  # The constant ranks every word in the window above the words outside it.
        by_start = {start: abs(drop) + 1e-3 for (start, _), drop in window.rank_words(spans).items()}
    # The bonus ranks the answer's words first: those in the middle of a long answer have weights near 0.
    bonus, (first, last) = sum(by_start.values()), window.answer
    weights = [by_start.get(start, 0.0) + bonus * (start < last and end > first) for start, end in spans]
    return spans, weights, max(len(spans) - trial.count_from_rate(len(spans)), 1)


def _make_deletions(text: str, spans: Sequence[CharSpan], removed: set[CharSpan]) -> list[Edit]:
    """Delete each run of `removed` words with its leading whitespace, without concatenating the adjacent words."""
    edits = []
    for is_removed, run in groupby(range(len(spans)), lambda index: spans[index] in removed):
        if is_removed:
            indices = list(run)
            first, stop = indices[0], indices[-1] + 1
            if first == 0:
                edits.append(Edit(0, spans[stop][0] if stop < len(spans) else len(text), ""))
            else:
                end = spans[stop - 1][1]
                edits.append(Edit(spans[first - 1][1], end, " " if text[end : end + 1].isalnum() else ""))
    return edits
