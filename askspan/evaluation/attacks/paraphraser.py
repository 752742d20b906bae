"""Rewording in context and entailment scoring with an instruction-tuned T5."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from askspan.evaluation.attacks.edits import Edit
from askspan.evaluation.attacks.word_lists import inflect_like, is_content_word
from askspan.runtime.t5 import Array, T5Scorer, TokenIds
from askspan.text.lexicon import get_synonyms
from askspan.text.tagger import TaggedToken, tag_text

MIN_PROBABILITY, MIN_SYNONYM_PROBABILITY = 0.2, 0.08
"""The minimum probability of a replacement's first token, among the tokens that do not copy the sentence."""
MAX_REPLACEMENT_TOKENS = 3
_CANDIDATE_COUNT = 4
_PREFIX_LENGTH = 5
_SPACE = "▁"


class Replacement(NamedTuple):
    edit: Edit
    is_synonym: bool
    """Whether the lexicon lists the new text as a synonym of the old."""


def generate_replacements(model: T5Scorer, sentence: str, words: Sequence[TaggedToken]) -> Iterator[Replacement]:
    """Yield the model's own wording for each of `words` in `sentence` for which it has one, in the order given.

    Asked to rewrite a sentence, the model copies nearly every token. One teacher-forced pass over the sentence
    therefore gives its alternatives for all the words, and only those are decoded further.
    """
    source, encoding = model.tokenize(sentence), model.tokenizer.encode(sentence, add_special_tokens=False)
    token_starts, token_ends = zip(*encoding.offsets, strict=True)
    starts = [bisect_right(token_ends, word.start) for word in words]
    encoder_states = model.encode(f"Rewrite this sentence using different words: {sentence}")
    logits, cache = model.decode_incrementally(encoder_states, source[: max(starts)], model.empty_cache)

    def decode_phrase(prefix: TokenIds, first_id: int, following_id: int) -> str:
        """Decode greedily until the sentence continues with `following_id`. Return "" if it does not."""
        phrase, phrase_cache = [first_id], cache[:, : len(prefix) + 1]
        while len(phrase) <= MAX_REPLACEMENT_TOKENS:
            next_logits, phrase_cache = model.decode_incrementally(encoder_states, (*prefix, *phrase), phrase_cache)
            if (next_id := int(next_logits[0].argmax())) == following_id:
                return str(model.tokenizer.decode(phrase))
            if next_id in source[len(prefix) :]:  # The model skips or repeats part of the sentence.
                break
            phrase.append(next_id)
        return ""

    for word, start in zip(words, starts, strict=True):
        synonyms = inflect_like(word, get_synonyms(word.lemma, word.tag))
        for token_id, probability in _rank_alternatives(logits[start], source):
            text = model.tokenizer.id_to_token(token_id) or ""  # The output layer is larger than the vocabulary.
            if not (text.startswith(_SPACE) and _is_different_word(text := text[1:], word)):
                continue
            if text in synonyms and probability >= MIN_SYNONYM_PROBABILITY:
                yield Replacement(Edit(word.start, word.end, text), True)
                break
            if probability >= MIN_PROBABILITY:
                text = decode_phrase(source[:start], token_id, source[bisect_left(token_starts, word.end)])
                if re.fullmatch(r"[a-z -]+", text):
                    yield Replacement(Edit(word.start, word.end, text), text in synonyms)
                    break


def predict_entailment(model: T5Scorer, premise: str, hypothesis: str) -> float:
    """Return the probability that `premise` entails `hypothesis`."""
    return math.exp(model.score(f'{premise}\nDoes it follow that "{hypothesis}"? yes or no', ["yes", "no"])[0])


def _rank_alternatives(logits: Array, source: TokenIds) -> list[tuple[int, float]]:
    """Return the top token ids outside `source`, with their probabilities among such tokens."""
    logits = logits.copy()
    logits[list(source)] = -np.inf
    weights = np.exp(logits - logits.max())
    token_ids = sorted(np.argpartition(-weights, _CANDIDATE_COUNT)[:_CANDIDATE_COUNT], key=weights.__getitem__)
    return [(int(token_id), float(weights[token_id] / weights.sum())) for token_id in token_ids[::-1]]


def _is_different_word(text: str, word: TaggedToken) -> bool:
    """Return whether `text` is a lowercase content word, and not an inflection or a prefix of `word`."""
    if not re.fullmatch("[a-z]{3,}", text) or word.text.startswith(text[:_PREFIX_LENGTH]):
        return False
    token = tag_text(text)[0]
    return is_content_word(token) and token.lemma != word.lemma
