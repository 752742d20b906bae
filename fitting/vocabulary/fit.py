"""Collect the words and names of wiki-large, without its misspellings."""

import json
import lzma
import re
from collections import Counter

import numpy as np

from askspan.rewriting.vocabulary import VOCABULARY_PATH, hash_word
from fitting.config import FittingConfig

MIN_WORD_ARTICLES = 4
"""Rarer lower-case words include the common misspellings."""
_WORD = re.compile(r"[A-Za-z][a-z]{1,19}")


def select_vocabulary(counts: Counter[str]) -> list[str]:
    """Return the lower-case words, and the capitalized words that are names more often than they start a sentence."""
    return [
        word
        for word, count in counts.items()
        if (count >= MIN_WORD_ARTICLES if word.islower() else 2 * count > counts[word.lower()])
    ]


def count_articles(config: FittingConfig) -> Counter[str]:
    """Return the number of articles that contain each word."""
    counts: Counter[str] = Counter()
    for path in sorted((config.data_directory / "corpus/wiki-large").glob("*.jsonl.xz")):
        with lzma.open(path) as lines:
            for line in lines:
                tokens = {token.strip(".,;:()\"'?!") for token in set(json.loads(line)["text"].split())}
                counts.update(tokens)
    return Counter({token: count for token, count in counts.items() if _WORD.fullmatch(token)})


def run_step(config: FittingConfig) -> None:
    hashes = np.unique(list(map(hash_word, select_vocabulary(count_articles(config)))))
    np.savez_compressed(
        config.prepare_output_path(VOCABULARY_PATH), deltas=np.diff(hashes, prepend=0).astype(np.uint32)
    )
