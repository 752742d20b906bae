"""Rewrite stacked fractions as linear text, such as "(a + b)/2"."""

from typing import NamedTuple

import numpy as np

from askspan.index_build.sources.pdf.page import Rule

# Distances are in ems.
_AXIS_HEIGHT = 0.27  # Of a fraction bar above the baseline of its formula.
_MAX_AXIS_ERROR = 0.1
_MIN_DENOMINATOR_OFFSET = 0.45
_MAX_OVERHANG = 0.35
_MAX_BAR_DISTANCE = 1.35


class Fraction(NamedTuple):
    """The word indexes at which the numerator starts, the denominator starts and the fraction ends."""

    start: int
    middle: int
    end: int
    bar: Rule


def flatten_fractions(
    rules: list[Rule], lefts: np.ndarray, rights: np.ndarray, baselines: np.ndarray, sizes: np.ndarray
) -> list[Fraction]:
    """Find the fractions, inner ones first, and move their words to the baseline of the formula, in place.

    A fraction is centered on its bar and as wide. Unlike an underline, the bar is at the math axis of an adjacent word.
    """
    fractions = []
    for bar in sorted(rules, key=lambda rule: rule.end - rule.start):
        offsets, overhangs = (baselines - bar.position) / sizes, np.maximum(bar.start - lefts, rights - bar.end) / sizes
        indexes = np.flatnonzero((abs(offsets) < _MAX_BAR_DISTANCE + 0.4 * (offsets < 0)) & (overhangs < _MAX_OVERHANG))
        splits = indexes[:-1][
            (np.diff(indexes) == 1) & (offsets[indexes[:-1]] < 0) & (offsets[indexes[1:]] > _MIN_DENOMINATOR_OFFSET)
        ]
        if len(splits) != 1:
            continue
        start = end = middle = int(splits[0]) + 1
        while start - 1 in indexes and offsets[start - 1] < 0:
            start -= 1
        while end in indexes and offsets[end] > _MIN_DENOMINATOR_OFFSET:
            end += 1
        neighbors = [index for index in (start - 1, end) if 0 <= index < len(offsets)]
        anchors = [index for index in neighbors if abs(offsets[index] - _AXIS_HEIGHT) < _MAX_AXIS_ERROR]
        if not anchors or overhangs[start:end].max() < -_MAX_OVERHANG:
            continue
        parts = slice(start, middle), slice(middle, end)
        if any(abs(lefts[part].min() + rights[part].max() - bar.start - bar.end) > sizes[middle] for part in parts):
            continue
        for part in parts:
            baselines[part] += baselines[anchors[0]] - baselines[part][sizes[part].argmax()]
        lefts[start], rights[end - 1] = bar.start, bar.end
        fractions.append(Fraction(start, middle, end, bar))
    return fractions


def format_fraction(fraction: Fraction, texts: list[str], separators: list[str]) -> None:
    """Write the slash of `fraction`, and parentheses around each part that is more than a number or a name."""
    start, middle, end, _ = fraction
    separators[start], separators[middle] = " ", "/"
    if end < len(texts) and texts[end][:1] not in ",.;:)]":
        separators[end] = " "
    for first, last in (start, middle - 1), (middle, end - 1):
        if first != last or not texts[first].replace(".", "").isalnum():
            texts[first] = f"({texts[first]}"
            texts[last] += ")"
