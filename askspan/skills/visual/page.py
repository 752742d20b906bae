"""Recognize the text of an image in reading order, and map offsets in it back to boxes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from askspan.index_build.sources.blocks import join_blocks
from askspan.index_build.sources.ocr import TextLine, may_contain_text, recognize_lines
from askspan.index_build.sources.pdf import layout, scan
from askspan.types import Box

if TYPE_CHECKING:
    from PIL.Image import Image

MIN_PAGE_WORDS, DENSE_PAGE_WORDS = 4, 40
MIN_TEXT_EDGE_FRACTION = 0.3
"""An image is a page if this fraction of its edges is in text, or if it has `DENSE_PAGE_WORDS` words."""

_MIN_EDGE_CONTRAST = 32
_MIN_BACKGROUND_FRACTION = 0.6
_CACHED_IMAGE_COUNT = 8
_WORD = re.compile(r"[^\W\u3040-\u9fff]{2,}|[\u3040-\u9fff]")  # Chinese and Japanese have no spaces.
_CHARACTER = re.compile(r"[^\s•。·-]")  # Layout analysis changes whitespace, bullets and hyphens.


@dataclass(frozen=True, slots=True)
class RecognizedText:
    text: str
    word_count: int
    is_page: bool
    """Whether text is the main content of the image."""
    origins: dict[int, tuple[TextLine, int]]
    """The line and the offset in it of each character, by offset in `text`."""

    def compute_box(self, start: int, end: int, scale: float) -> Box | None:
        """Return the bounding box of `text[start:end]`, divided by `scale`, or None if it is only added punctuation."""
        origins = [self.origins[offset] for offset in range(start, end) if offset in self.origins]
        boxes = []
        for line, group in groupby(origins, itemgetter(0)):
            offsets = [offset for _, offset in group]
            boxes.append(line.compute_box(min(offsets), max(offsets) + 1))
        if not boxes:
            return None
        (left, top, *_), (*_, right, bottom) = np.min(boxes, axis=0).clip(0) / scale, np.max(boxes, axis=0) / scale
        return Box(*map(math.floor, (left, top, right, bottom)))


def recognize_text(image: Image, *, expect_text: bool) -> RecognizedText:
    """Return the text of an RGB `image`. That of the most recent images is cached.

    Without `expect_text`, OCR is skipped for an image with no plain background in which a quick probe finds no text.
    """
    return _recognize_pixels(image.size, image.tobytes(), expect_text)


@lru_cache(_CACHED_IMAGE_COUNT)
def _recognize_pixels(size: tuple[int, int], pixels: bytes, expect_text: bool) -> RecognizedText:
    from PIL import Image

    image = Image.frombytes("RGB", size, pixels)
    lines = recognize_lines(image) if expect_text or _has_plain_background(image) or may_contain_text(image) else []
    text, _ = join_blocks(layout.iter_blocks([scan.build_page(lines, image)]))
    word_count = len(_WORD.findall(text))
    is_page = word_count >= DENSE_PAGE_WORDS or (
        word_count >= MIN_PAGE_WORDS and _compute_text_edge_fraction(image, lines) >= MIN_TEXT_EDGE_FRACTION
    )
    return RecognizedText(text, word_count, is_page, align_lines(text, lines))


def align_lines(text: str, lines: Sequence[TextLine]) -> dict[int, tuple[TextLine, int]]:
    """Locate `lines` in `text`, which has them in reading order, with table headers repeated in each row.

    Longer lines are matched first, so that a short cell does not match inside one. Equal lines match in order.
    """
    text_offsets = [match.start() for match in _CHARACTER.finditer(text)]
    unmatched = "".join(text[offset] for offset in text_offsets)
    origins: dict[int, tuple[TextLine, int]] = {}
    lines = sorted(lines, key=lambda line: -len(line.text))
    for is_repeat in (False, True):
        for line in lines:
            line_offsets = [match.start() for match in _CHARACTER.finditer(line.text)]
            if not (characters := "".join(line.text[offset] for offset in line_offsets)):
                continue
            while (start := unmatched.find(characters)) >= 0:
                end = start + len(characters)
                origins.update(zip(text_offsets[start:end], ((line, offset) for offset in line_offsets), strict=True))
                unmatched = unmatched[:start] + " " * len(characters) + unmatched[end:]
                if not is_repeat:
                    break
    return origins


def _has_plain_background(image: Image) -> bool:
    """Return whether most of the centre of `image` has one brightness, as paper or a screenshot does."""
    width, height = image.size
    centre = np.asarray(image.convert("L"))[height // 4 : height - height // 4, width // 4 : width - width // 4]
    return bool(np.mean(np.abs(centre - np.median(centre)) <= _MIN_EDGE_CONTRAST / 2) >= _MIN_BACKGROUND_FRACTION)


def _compute_text_edge_fraction(image: Image, lines: Sequence[TextLine]) -> float:
    """Return the fraction of the vertical edges of `image` that lie in `lines`."""
    is_edge = np.abs(np.diff(np.asarray(image.convert("L"), np.int16))) >= _MIN_EDGE_CONTRAST
    is_text = np.zeros_like(is_edge)
    for line in lines:
        left, top, right, bottom = (max(0, round(value)) for value in line.box)
        is_text[top:bottom, left:right] = True
    return int(np.count_nonzero(is_edge & is_text)) / max(1, int(np.count_nonzero(is_edge)))
