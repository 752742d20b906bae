"""Group words into spans, with superscripts and subscripts marked and struck-out text removed."""

import re
from collections.abc import Callable

import numpy as np

from askspan.index_build.sources.office.equations import group_operand
from askspan.index_build.sources.pdf.characters import normalize_text
from askspan.index_build.sources.pdf.fractions import flatten_fractions, format_fraction
from askspan.index_build.sources.pdf.frame import Frame
from askspan.index_build.sources.pdf.page import Page, Rule, Span
from askspan.index_build.sources.pdf.words import Words
from askspan.index_build.sources.plain_text import to_superscript

# Distances are in ems.
_MIN_SPACE_GAP = 0.15
_MIN_COLUMN_GAP = 0.7
_MIN_MONOSPACE_COLUMN_GAP = 1.5
_MAX_SCRIPT_SHIFT = 0.62
_MIN_SUPERSCRIPT_SHIFT = 0.2
_MIN_SUBSCRIPT_SHIFT = 0.08
_MAX_SCRIPT_SIZE = 0.9
_MIN_DROP_CAP_SIZE = 1.8
_NUMBER = re.compile(r"[-+−–]?\d+")
_VARIABLE = re.compile(r"[^\W\d_]|2")
_EXPRESSION = re.compile(r"[^\W\d_][+−/]\w|[+−/][^\W\d_]|^\([^\W\d_]\)$")
_MAX_UNDERSCORE_POINTS = 9
_MAX_RULE_WORD_PAIRS = 4_000_000


def add_spans(page: Page, words: Words, frame: Frame, get_heading_level: Callable[[int], int] | None) -> None:
    """Fill `page.spans` and `page.rotated_spans`. `get_heading_level` takes the address of a text object."""
    lefts, tops, rights, bottoms = frame.transform_boxes(words.boxes)
    is_rotated = words.directions != words.main_direction
    baselines = np.where(is_rotated, (tops + bottoms) / 2, frame.transform_points(words.origins)[1])
    sizes, texts = words.sizes, words.texts
    rules = page.horizontal_rules if len(page.horizontal_rules) * len(texts) <= _MAX_RULE_WORD_PAIRS else []
    underscore_indexes = _find_underscores(rules, lefts, rights, baselines)
    fractions = flatten_fractions(rules, lefts, rights, baselines, sizes)
    bars = {fraction.bar for fraction in fractions}
    page.horizontal_rules = [rule for rule in page.horizontal_rules if rule not in bars]
    gaps = np.concatenate([[0], np.maximum(lefts[1:] - rights[:-1], lefts[:-1] - rights[1:])])
    gaps[[fraction.middle for fraction in fractions]] = 0
    _lower_drop_caps(texts, sizes, baselines, gaps)
    ems = np.maximum(sizes, np.concatenate([[0], sizes[:-1]]))

    max_gaps = ems * np.where(words.is_monospace, _MIN_MONOSPACE_COLUMN_GAP, _MIN_COLUMN_GAP)
    is_start = abs(baselines - np.concatenate([[-np.inf], baselines[:-1]])) > _MAX_SCRIPT_SHIFT * ems
    _join_stacked_scripts(is_start, baselines, sizes)
    if is_rotated.any():
        vertical_gaps = np.concatenate([[0], np.maximum(tops[1:] - bottoms[:-1], tops[:-1] - bottoms[1:])])
        is_start = np.where(is_rotated, vertical_gaps > max_gaps, is_start)
        is_start |= words.directions != np.concatenate([[-1], words.directions[:-1]])
        gaps = np.where(is_rotated, np.maximum(gaps, vertical_gaps), gaps)
    is_start |= gaps > max_gaps
    is_start[1:] |= _find_ruled_gaps(page.vertical_rules, lefts, rights - sizes / 2, baselines - sizes / 3)
    is_start[_find_tight_cells(words.objects, is_start, gaps > max_gaps, lefts, baselines / sizes.mean())] = True

    starts, span_indexes = is_start.nonzero()[0], np.cumsum(is_start) - 1
    # The longest word of a span gives its size and baseline, unless that word is a script after a short one.
    weights = np.minimum(words.lengths, 2) + sizes / np.maximum.reduceat(sizes, starts)[span_indexes] * 10
    heaviest = (weights == np.maximum.reduceat(weights, starts)[span_indexes]).nonzero()[0]
    main_words = heaviest[heaviest.searchsorted(starts)]
    span_sizes = np.maximum.reduceat(np.where(words.lengths > 2, sizes, 0), starts)
    span_sizes = np.where(span_sizes > 0.85 * sizes[main_words], span_sizes, sizes[main_words])
    has_space = words.is_after_space | (gaps / ems > np.where(words.is_attached, 0.6, _MIN_SPACE_GAP))
    separators = [" " if is_spaced else "" for is_spaced in has_space.tolist()]
    for index in underscore_indexes:
        separators[index] = "_"
    shifts = np.where(is_rotated, 0, baselines[main_words][span_indexes] - baselines) / span_sizes[span_indexes]
    is_small = sizes < _MAX_SCRIPT_SIZE * span_sizes[span_indexes]
    _format_scripts(texts, separators, shifts, is_small, is_start, gaps / ems)
    for fraction in fractions:
        format_fraction(fraction, texts, separators)
    for index in _find_struck_words(page.horizontal_rules, lefts, rights, baselines, sizes):
        texts[index] = separators[index] = ""

    pieces = [""] * (2 * len(texts))
    pieces[::2], pieces[1::2] = separators, texts
    lengths = np.add.reduceat(words.lengths, starts)
    start_list = starts.tolist()
    columns = (
        np.minimum.reduceat(lefts, starts),
        np.maximum.reduceat(rights, starts),
        baselines[main_words],
        span_sizes,
        np.arange(len(starts)),
        np.add.reduceat(words.lengths * words.is_bold, starts) > 0.85 * lengths,
        np.add.reduceat(words.lengths * words.is_monospace, starts) > 0.95 * lengths,
    )
    for start, end, is_span_rotated, *values in zip(
        start_list,
        [*start_list[1:], len(texts)],
        is_rotated[starts].tolist(),
        *(c.tolist() for c in columns),
        strict=True,
    ):
        if text := normalize_text("".join(pieces[2 * start : 2 * end]).strip()):
            span = Span(text, *values)
            if get_heading_level:
                span.heading_level = get_heading_level(int(words.objects[end - 1]))
            (page.rotated_spans if is_span_rotated else page.spans).append(span)


def _lower_drop_caps(texts: list[str], sizes: np.ndarray, baselines: np.ndarray, gaps: np.ndarray) -> None:
    """Give a large initial letter the size and baseline of the line that it starts."""
    for index in np.flatnonzero(sizes[:-1] > _MIN_DROP_CAP_SIZE * sizes[1:]).tolist():
        size, rise = sizes[index + 1], baselines[index] - baselines[index + 1]
        is_initial = len(texts[index]) == 1 and texts[index].isupper()
        if is_initial and size / 2 < rise < sizes[index] and gaps[index + 1] < size:
            sizes[index], baselines[index] = size, baselines[index + 1]
            gaps[index + 1] *= texts[index] in "AI" and not texts[index + 1].isupper() and gaps[index + 1] > size / 2


def _join_stacked_scripts(is_start: np.ndarray, baselines: np.ndarray, sizes: np.ndarray) -> None:
    """Keep a subscript or denominator that follows a superscript in the line of the word before both."""
    is_small = np.maximum(sizes[2:], sizes[1:-1]) < _MAX_SCRIPT_SIZE * sizes[:-2]
    is_start[2:] &= ~(is_small & ~is_start[1:-1] & (abs(baselines[2:] - baselines[:-2]) < sizes[:-2] / 2))


def _format_scripts(
    texts: list[str],
    separators: list[str],
    shifts: np.ndarray,
    is_small: np.ndarray,
    is_start: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Write raised numbers as superscripts and stacked numbers as fractions, and attach scripts to their word."""
    is_raised = shifts > _MIN_SUPERSCRIPT_SHIFT
    is_lowered = is_small & (shifts < -_MIN_SUBSCRIPT_SHIFT)
    if not (is_script := is_raised | is_lowered).any():
        return
    for index in np.flatnonzero(
        (is_script | np.concatenate([[False], is_script[:-1]])) & (gaps < _MIN_SPACE_GAP)
    ).tolist():
        separators[index] = ""
    is_raised &= ~_format_exponents(texts, separators, is_raised & is_small & ~is_start)
    for index in is_raised.nonzero()[0].tolist():
        text, following = texts[index], index + 1
        has_next = following < len(texts) and not is_start[following]
        if has_next and text.isdecimal() and texts[following][0] in "/⁄":
            separators[index] = " "
        elif has_next and text.isdecimal() and is_lowered[following] and texts[following].isdecimal():
            is_fraction = separators[index] or is_start[index] or texts[index - 1][-1:].isdecimal()
            texts[index], separators[index] = (f"{text}/", " ") if is_fraction else (to_superscript(text), "")
        elif text in "+-−–" and (is_small[index] or (has_next and is_raised[following])):
            texts[index] = to_superscript(f"{text}1")[:-1]
        elif all(_NUMBER.fullmatch(number) for number in text.split(",") if number):
            texts[index] = ",".join(map(to_superscript, text.split(",")))
        elif is_small[index] and not is_start[index]:
            texts[index] = to_superscript(text)


def _format_exponents(texts: list[str], separators: list[str], is_raised: np.ndarray) -> np.ndarray:
    """Write each run of raised words that is a symbolic exponent after "^". Return whether each word is in one."""
    is_exponent = np.zeros(len(texts), bool)
    for start, end in np.flatnonzero(np.diff(is_raised, prepend=False, append=False)).reshape(-1, 2).tolist():
        exponent = "".join(texts[start:end])
        has_variable_base = not separators[start] and _VARIABLE.fullmatch(texts[start - 1]) and exponent.isalpha()
        if _EXPRESSION.search(exponent) or (has_variable_base and len(exponent) == 1):
            texts[start:end] = f"^{group_operand(exponent)}", *[""] * (end - start - 1)
            separators[start:end], is_exponent[start:end] = [""] * (end - start), True
    return is_exponent


def _find_ruled_gaps(rules: list[Rule], lefts: np.ndarray, rights: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Return whether a vertical rule passes between each word and the next."""
    if not 0 < len(rules) * len(lefts) <= _MAX_RULE_WORD_PAIRS:
        return np.zeros(len(lefts) - 1, bool)
    positions, starts, ends = np.array(rules).T[:, :, None]
    is_between = (rights[:-1] < positions) & (positions < lefts[1:] + 1)
    is_ruled: np.ndarray = (is_between & (starts < ys[1:]) & (ys[1:] < ends)).any(axis=0)
    return is_ruled


def _find_tight_cells(
    objects: np.ndarray, is_start: np.ndarray, is_after_gap: np.ndarray, lefts: np.ndarray, baselines: np.ndarray
) -> np.ndarray:
    """Return the words that start a text object exactly below or above a table cell. `baselines` are in ems."""
    cells = np.flatnonzero(is_after_gap[1:] & (abs(np.diff(baselines)) < 0.1)) + 1
    if not 1 < len(cells) <= _MAX_RULE_WORD_PAIRS // len(lefts):
        return cells[:0]
    candidates = np.flatnonzero(~is_start[1:] & (objects[1:] != objects[:-1])) + 1
    is_aligned = abs(lefts[candidates, None] - lefts[cells]) < 0.05
    is_match = is_aligned & (abs(baselines[candidates, None] - baselines[cells]) < 5)
    matches: np.ndarray = candidates[is_match.any(axis=1) & (is_aligned.sum(axis=1) > 1)]
    return matches


def _find_underscores(rules: list[Rule], lefts: np.ndarray, rights: np.ndarray, baselines: np.ndarray) -> list[int]:
    """Return the indexes of words after a short rule that fills the gap before them, as TeX draws "_"."""
    rules = [rule for rule in rules if rule.end - rule.start < _MAX_UNDERSCORE_POINTS]
    if not rules:
        return []
    positions, starts, ends = np.array(rules).T[:, :, None]
    is_filled = (abs(baselines[1:] - positions) < 1.5) & (abs(rights[:-1] - starts) < 2) & (abs(lefts[1:] - ends) < 2)
    return [index + 1 for index in np.flatnonzero(is_filled.any(axis=0)).tolist()]


def _find_struck_words(
    rules: list[Rule], lefts: np.ndarray, rights: np.ndarray, baselines: np.ndarray, sizes: np.ndarray
) -> list[int]:
    """Return the indexes of words under a rule that runs through their middle and ends where they end."""
    if not 0 < len(rules) * len(lefts) <= _MAX_RULE_WORD_PAIRS:
        return []
    positions, starts, ends = np.array(rules).T[:, :, None]
    is_crossed = abs(baselines - 0.3 * sizes - positions) < 0.15 * sizes
    indexes = []
    for rule_index in np.flatnonzero(is_crossed.any(axis=1)).tolist():
        start, end = starts[rule_index, 0], ends[rule_index, 0]
        struck = np.flatnonzero(is_crossed[rule_index] & (lefts > start - sizes / 4) & (rights < end + sizes / 2))
        if len(struck) and max(lefts[struck].min() - start, end - rights[struck].max()) < 0.7 * sizes[struck[0]]:
            indexes += struck.tolist()
    return indexes
