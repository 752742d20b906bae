"""English lemmas, inflections, synonyms and antonyms. `fitting/lexicon/` derives the tables from WordNet 3.0.

WordNet is by Princeton University, and its licence is in data/WORDNET-LICENSE.
"""

import json
import re
from functools import cache, lru_cache
from pathlib import Path

DATA_DIRECTORY = Path(__file__).with_name("data")

_SINGULAR_RULES = [(r"(?<=..)ies$", "y"), (r"(?<=ss|sh|ch|zz|.x)es$", ""), (r"(?<=.[^s'])s$", "")]
_LEMMA_RULES = {
    "NNS": _SINGULAR_RULES,
    "VBZ": _SINGULAR_RULES,
    "VBD": [(r"(?<=..)ied$", "y"), (r"(?<=[cvzu])ed$", "e"), (r"(?<=..)ed$", "")],
    "VBG": [(r"(?<=[cvzu])ing$", "e"), (r"(?<=..)ing$", "")],
    "JJR": [(r"(?<=..)ier$", "y"), (r"(?<=..)er$", "")],
    "JJS": [(r"(?<=..)iest$", "y"), (r"(?<=..)est$", "")],
}
_PLURAL_RULES = [(r"(?<=[^aeiou])y$", "ies"), (r"(?<=sh|ch|.[sxz])$", "es"), ("$", "s")]
_INFLECTION_RULES = {
    "NNS": [(r"(?<=[^saiu]s)$", ""), *_PLURAL_RULES],
    "VBZ": _PLURAL_RULES,
    "VBD": [(r"(?<=[^aeiou])y$", "ied"), (r"e?$", "ed")],
    "VBG": [(r"(?<=.[^e])e$", "ing"), ("$", "ing")],
    "JJR": [(r"(?<=^more|^less)$", ""), (r"(?<=[^aeiou])y$", "ier"), (r"e?$", "er")],
    "JJS": [(r"(?<=most|east)$", ""), (r"(?<=[^aeiou])y$", "iest"), (r"e?$", "est")],
}
_EQUIVALENT_TAGS = {"VBN": "VBD", "NNPS": "NNS", "RBR": "JJR", "RBS": "JJS"}
_FIXED_LEMMAS = {"n't": "not", "'re": "be", "'m": "be", "'ve": "have", "'ll": "will", "am": "be", "are": "be"}
_compile_pattern = cache(re.compile)


@lru_cache(maxsize=1 << 15)
def lemmatize(word: str, tag: str) -> str:
    """Return the lowercase lemma of `word`, given its Penn Treebank `tag`."""
    word, tag = word.lower().replace("’", "'"), _EQUIVALENT_TAGS.get(tag, tag)
    return _FIXED_LEMMAS.get(word) or load_table("lemmas").get(tag, {}).get(word) or lemmatize_regular(word, tag)


def inflect(lemma: str, tag: str) -> str:
    """Return the form of `lemma` that has the Penn Treebank `tag`."""
    return load_table("inflections").get(tag, {}).get(lemma) or inflect_regular(lemma, tag)


def get_synonyms(lemma: str, tag: str | None = None) -> list[str]:
    """Return the synonyms of the common senses of `lemma`, most similar first. `tag` restricts the part of speech."""
    return _get_related_lemmas("synonyms", lemma, tag)


def get_antonyms(lemma: str, tag: str | None = None) -> list[str]:
    """Return the antonyms (large, small) and converses (buy, sell) of `lemma`, most similar first."""
    return _get_related_lemmas("antonyms", lemma, tag)


@cache
def load_lemmas() -> frozenset[str]:
    """Return the lemmas that have synonyms."""
    return frozenset[str]().union(*load_table("synonyms").values())


def lemmatize_regular(word: str, tag: str) -> str:
    """Lemmatize `word` by suffix rules only."""
    return _apply_suffix_rules(word, _LEMMA_RULES.get(tag, []))


def inflect_regular(lemma: str, tag: str) -> str:
    """Inflect `lemma` by suffix rules only."""
    return _apply_suffix_rules(lemma, _INFLECTION_RULES.get("VBD" if tag == "VBN" else tag, []))


@cache
def load_table(name: str) -> dict[str, dict[str, str]]:
    """Load data/`name`.json, which is keyed by tag and then by word."""
    table: dict[str, dict[str, str]] = json.loads((DATA_DIRECTORY / f"{name}.json").read_bytes())
    return table


def _apply_suffix_rules(word: str, rules: list[tuple[str, str]]) -> str:
    for pattern, suffix in rules:
        if match := _compile_pattern(pattern).search(word):
            return word[: match.start()] + suffix
    return word


def _get_related_lemmas(table_name: str, lemma: str, tag: str | None) -> list[str]:
    table = load_table(table_name)
    tag_prefixes = [tag[:2]] if tag else table
    return list(dict.fromkeys(word for prefix in tag_prefixes for word in table.get(prefix, {}).get(lemma, "").split()))
