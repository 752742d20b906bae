"""Paraphrase attacks (Wu, Arendt and Volkova 2021). A replacement is used only if it passes the meaning checks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from askspan.evaluation.attacks.answer_window import AnswerWindow
from askspan.evaluation.attacks.edits import Edit, splice_text
from askspan.evaluation.attacks.paraphraser import generate_replacements, predict_entailment
from askspan.evaluation.attacks.registry import Trial, attack
from askspan.evaluation.attacks.word_lists import is_content_word, tag_sentences
from askspan.explain.attribution import CharSpan, split_words
from askspan.runtime import hub
from askspan.runtime.t5 import T5Scorer
from askspan.text.lexicon import get_synonyms
from askspan.text.sentences import split_sentences
from askspan.text.squad_metrics import normalize_answer
from askspan.text.tagger import TaggedToken

MAX_SENTENCE_CHARACTERS = 500
ENTAILMENT_THRESHOLD = 0.8
"""The minimum probability of entailment, in both directions, between a text and its paraphrase."""
ENTAILMENT_MARGIN_WORDS = 4
"""Entailment is checked on the replaced words and this many on each side."""
REPLACEMENTS_PER_SENTENCE = 3
EXTRA_ATTEMPTS = 3

_LOGICAL_WORDS = frozenset(("not", "never", "all", "only", "most", "least", "more", "less", "other", "first", "last"))
"""These have no synonym, so the model would substitute an antonym."""


@attack(name="paraphrase", rate=0.3)
def paraphrase_random_sentences(trial: Trial) -> Iterator[Edit]:
    """Paraphrase a fraction of the sentences with a model."""
    spans = split_sentences(trial.context)
    count = trial.count_from_rate(len(spans))

    def paraphrase_span(span: CharSpan) -> list[Edit]:
        words = _find_replaceable_words(trial, *span)
        return _paraphrase_sentence(trial, *span, trial.random.sample(words, len(words)), REPLACEMENTS_PER_SENTENCE)

    candidates = trial.random.sample(spans, len(spans))[: 2 * count + EXTRA_ATTEMPTS]
    return chain.from_iterable(islice(filter(None, map(paraphrase_span, candidates)), count))


@attack(name="strategic-paraphrase", rate=0.3, needs_target=True)
def paraphrase_near_answer(trial: Trial) -> list[Edit]:
    """Paraphrase the fraction of the words near the answer whose removal most lowers the target's confidence."""
    if not trial.rate or not (window := AnswerWindow.from_trial(trial)):
        return []
    spans = split_sentences(trial.context)
    indices = [index for index, (start, end) in enumerate(spans) if start < window.end and end > window.start]
    attempts = [(window, [spans[index] for index in indices])]
    for index, (start, end) in enumerate(spans):  # The adjacent sentences are the fallback.
        is_adjacent = index not in indices and (index + 1 in indices or index - 1 in indices)
        if is_adjacent and end - start <= MAX_SENTENCE_CHARACTERS:
            attempts.append((replace(window, start=min(start, window.start), end=max(end, window.end)), [(start, end)]))
    return next(filter(None, (_replace_important_words(trial, *attempt) for attempt in attempts)), [])


def _replace_important_words(trial: Trial, window: AnswerWindow, spans: Sequence[CharSpan]) -> list[Edit]:
    """Replace the top-ranked words of the sentences at `spans`. A word with no replacement yields to the next."""
    words = {(word.start, word.end): word for span in spans for word in _find_replaceable_words(trial, *span)}
    ranked = [words[span] for span in window.rank_words(words)]
    count, question = trial.count_from_rate(len(ranked)), trial.example.question
    ranks = {word.start: rank for rank, word in enumerate(ranked)}
    edits = [edit for span in spans for edit in _paraphrase_sentence(trial, *span, ranked, count, question)]
    return sorted(edits, key=lambda edit: ranks[edit.start])[:count]


def _find_replaceable_words(trial: Trial, start: int, end: int) -> list[TaggedToken]:
    """Return the sentence's content words, except names, numbers, technical terms and words of a gold answer."""
    gold_prefixes = {word[:5] for gold in trial.example.golds for word in normalize_answer(gold).split()}
    words = [
        word
        for word in tag_sentences(trial.context[start:end], start)
        if is_content_word(word) and word.text.islower() and word.tag != "CD" and word.text not in _LOGICAL_WORDS
        if len(word.text) > 2 and word.text[:5] not in gold_prefixes
    ]
    return [word for word in words if word.tag.startswith("VB") or get_synonyms(word.lemma, word.tag)] or words


def _paraphrase_sentence(
    trial: Trial, start: int, end: int, words: Sequence[TaggedToken], max_count: int, question: str = ""
) -> list[Edit]:
    """Replace the first `max_count` of `words` that are in `context[start:end]` and have a replacement."""
    sentence = trial.context[start:end]
    words = [
        word._replace(start=word.start - start, end=word.end - start)
        for word in words
        if start <= word.start < end and trial.is_free(word.start, word.end)
    ]
    if not words or len(sentence) > MAX_SENTENCE_CHARACTERS:
        return []
    model = trial.models.get_t5(trial.models.settings.skills_model or hub.SKILLS_MODEL)
    candidates = (
        replacement
        for replacement in generate_replacements(model, sentence, words)
        if not question or _preserves_question_terms(question, sentence, splice_text(sentence, [replacement.edit]))
    )
    replacements = sorted(islice(candidates, max_count))
    unverified = [edit for edit, is_synonym in replacements if not is_synonym]
    is_entailed = not unverified or _preserves_meaning(model, sentence, unverified)
    edits = (edit for edit, is_synonym in replacements if is_synonym or is_entailed)
    return [Edit(start + edit.start, start + edit.end, edit.text) for edit in edits]


def _preserves_meaning(model: T5Scorer, sentence: str, edits: Sequence[Edit]) -> bool:
    """Return whether the text around the sorted `edits` and its edited form entail each other."""
    first, last = edits[0].start, edits[-1].end
    start = min((start for start, _ in split_words(sentence[:first])[-ENTAILMENT_MARGIN_WORDS:]), default=first)
    end = last + max((end for _, end in split_words(sentence[last:])[:ENTAILMENT_MARGIN_WORDS]), default=0)
    texts = sentence[start:end], splice_text(sentence[:end], edits)[start:]
    return all(predict_entailment(model, *pair) >= ENTAILMENT_THRESHOLD for pair in (texts[::-1], texts))


def _preserves_question_terms(question: str, original: str, rewrite: str) -> bool:
    """Return whether `rewrite` has the negation count of `original`, and its question terms or their synonyms."""
    words, new_lemmas = tag_sentences(original), [word.lemma for word in tag_sentences(rewrite)]
    question_prefixes = {word.lemma[:5] for word in tag_sentences(question) if is_content_word(word)}
    missing_prefixes = question_prefixes - {lemma[:5] for lemma in new_lemmas}
    missing = (word for word in words if is_content_word(word) and word.lemma[:5] in missing_prefixes)
    same_negations = sum(word.lemma == "not" for word in words) == new_lemmas.count("not")
    return same_negations and all(set(new_lemmas).intersection(get_synonyms(word.lemma)) for word in missing)
