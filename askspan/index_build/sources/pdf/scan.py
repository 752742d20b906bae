"""Convert an image of a page to a `Page`, by OCR."""

import math
import re
from collections.abc import Sequence
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from askspan.index_build.sources import ocr
from askspan.index_build.sources.pdf.page import Page, Span

if TYPE_CHECKING:
    from PIL.Image import Image

_BODY_SIZE = 10  # The page is scaled so that its median line has this font size.
_MIN_HEADING_RATIO = 1.2  # Box sizes vary with the letters in a line, so a smaller difference is noise.
_BOX_HEIGHT_EMS = 1.3
_BOX_PADDING = 2.5
_BULLET = re.compile(r"^[。·] ?(?=[A-Za-z])")


def recognize_page(image: Image) -> Page:
    return build_page(ocr.recognize_lines(image), image)


def build_page(lines: Sequence[ocr.TextLine], image: Image) -> Page:
    """Build a page from the recognized `lines` of `image`, and correct its rotation and skew."""
    if not lines:
        return Page()
    corners = np.array([line.corners for line in lines])
    dx, dy = (corners[:, 1] - corners[:, 0]).sum(axis=0)
    cosine, sine = np.array([dx, dy]) / math.hypot(dx, dy)
    rotation = np.array([[cosine, -sine], [sine, cosine]])
    page_corners = np.array([[0, 0], [image.width, 0], [0, image.height], image.size]) @ rotation
    heights = np.linalg.norm(corners[:, 3] - corners[:, 0], axis=1)
    lengths = [len(line.text) for line in lines]
    body_height = median(np.repeat(heights, lengths))
    scale = _BODY_SIZE * _BOX_HEIGHT_EMS / body_height
    corners = (corners @ rotation - page_corners.min(axis=0)) * scale
    page = Page(height=float(np.ptp(page_corners[:, 1]) * scale))
    lefts, rights = corners[..., 0].min(axis=1) + _BOX_PADDING, corners[..., 0].max(axis=1) - _BOX_PADDING
    middles, character_widths = corners[..., 1].mean(axis=1), (rights - lefts) / lengths
    is_alone = (abs(middles - middles[:, None]) < _BODY_SIZE / 2).sum(axis=1) == 1
    is_wide = character_widths > _MIN_HEADING_RATIO * median(np.repeat(character_widths, lengths))
    ratios = heights / body_height
    is_heading = (ratios > 1.5) | ((ratios > _MIN_HEADING_RATIO) & is_wide & is_alone)
    sizes = _BODY_SIZE * np.where(is_heading, np.maximum(1.25, (2 * ratios).round() / 2), 1)
    for line, geometry in zip(lines, np.stack([lefts, rights, middles + sizes / 3, sizes], 1).tolist(), strict=True):
        page.spans.append(Span(_BULLET.sub("• ", line.text), *geometry))
    return page
