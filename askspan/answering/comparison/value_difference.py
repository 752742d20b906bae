"""Decide whether two answers state different values, or restate one value. A doubtful pair is not different."""

import math
import re

from askspan.answering.comparison.values import (
    CURRENCY_SYMBOLS,
    DATE_UNIT,
    is_known_unit,
    parse_dates,
    parse_number,
    replace_number_words,
)
from askspan.text.correctness import changes_fact
from askspan.text.tagger import tag_text
from askspan.text.terms import Term, extract_terms
from askspan.verification.contradiction import get_synonym_keys, is_spelling_variant

_UNIT_FACTORS = (
    {"ms": 1e-3, "s": 1, "min": 60, "h": 3600, "day": 86_400, "week": 604_800, "month": 2_629_800, "yr": 31_557_600},
    {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "inch": 0.0254, "ft": 0.3048, "yd": 0.9144, "mi": 1609.3},
    {"mg": 1e-6, "g": 1e-3, "kg": 1, "t": 1e3, "oz": 0.02835, "lb": 0.4536},
    {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
)
_CONVERSION_TOLERANCE = 0.09  # Four weeks are a month.
_HONORIFIC = re.compile(r"\b(?:Dr|Mrs?|Ms|Miss|Prof(?:essor)?|Sir)\.? ")


def are_different_values(first: str, second: str) -> bool:
    """Return whether `first` and `second` differ, unlike "two weeks" and "14 days", or "Dr Hale" and "Ann Hale"."""
    first, second = (replace_number_words(_HONORIFIC.sub("", text)) for text in (first, second))
    if (is_different := _compare_quantities(first, second)) is not None:
        return is_different
    first_terms, second_terms = extract_terms(tag_text(first)), extract_terms(tag_text(second))
    added, removed = _subtract_terms(first_terms, second_terms), _subtract_terms(second_terms, first_terms)
    has_number = [any(term.kind == "number" for term in terms) for terms in (first_terms, second_terms)]
    if not added or not removed or has_number[0] != has_number[1]:
        return False
    return len(added) == len(first_terms) or changes_fact(first, second)


def _compare_quantities(first: str, second: str) -> bool | None:
    """Return whether two amounts, dates or times differ, or None if the texts are not both of one such type."""
    a, b = parse_number(first), parse_number(second)
    if not (a and b and is_known_unit(a.unit) and is_known_unit(b.unit)):
        if (first_dates := parse_dates(first)) and (second_dates := parse_dates(second)):
            a, b = first_dates[0], second_dates[0]
        elif not (a and b and "" in (a.unit, b.unit)):
            return None
    if a.unit == b.unit or "" in (a.unit, b.unit):
        is_range_pair = a.unit != DATE_UNIT and a.low < a.high and b.low < b.high
        is_different = a[:2] != b[:2] if is_range_pair else a.high < b.low or b.high < a.low
        # A first number that is equal decides nothing if others follow, as in "1 h 30 min" and "1 h 45 min".
        return is_different or (None if re.search(r"\d", first[a.end :] + second[b.end :]) else False)
    for factors in _UNIT_FACTORS:
        if a.unit in factors and b.unit in factors:
            return not math.isclose(a.low * factors[a.unit], b.low * factors[b.unit], rel_tol=_CONVERSION_TOLERANCE)
    (first_unit, _, first_period), (second_unit, _, second_period) = (row.unit.partition(" per ") for row in (a, b))
    if first_unit != second_unit:
        return a.low == b.low and {first_unit, second_unit} <= CURRENCY_SYMBOLS
    return bool(first_period) != bool(second_period) and a.low != b.low


def _subtract_terms(terms: list[Term], others: list[Term]) -> list[Term]:
    """Return the `terms` that match none of `others` as an inflection, synonym, abbreviation or spelling variant."""
    initials = "".join(other.token.text[0] for other in others).upper()
    keys = {other.key for other in others}
    return [
        term
        for term in terms
        if keys.isdisjoint({term.key, *get_synonym_keys(term.token.lemma)})
        and not (len(initials) > 1 and term.token.text.replace(".", "") == initials)
        and not any(_is_variant(term, other) for other in others)
    ]


def _is_variant(term: Term, other: Term) -> bool:
    word = term.token.text
    is_abbreviation = term.kind == "name" and len(word) == 3 and other.token.text.startswith(word)
    return is_abbreviation or (word.isalpha() and is_spelling_variant(term, other))
