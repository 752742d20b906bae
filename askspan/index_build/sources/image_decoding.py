"""Decode image files to upright 8-bit RGB of bounded size. Requires Pillow."""

import io
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from askspan.errors import InputError, LimitError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_IMAGE_PIXELS = 64_000_000
MAX_IMAGE_PAGES = 1_000
RECOGNITION_PIXELS = 2_200_000
"""A larger image is scaled down to this area, which is an A4 page at 150 dpi, to bound the detector's memory."""

_IMAGE_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP")
_MAX_SIDE_PIXELS = 10_000
_ORIENTATION_TAG = 0x0112
_TRANSPOSITIONS = dict(
    enumerate(
        ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"), 2
    )
)
_PIXEL_LIMIT_MESSAGE = f"The image exceeds the limit of {MAX_IMAGE_PIXELS:,} pixels. Save it at a lower resolution."


@dataclass(frozen=True, slots=True)
class DecodedImage:
    image: Image
    scale: float
    """The size of `image` relative to that in the file."""


def iter_image_pages(data: bytes, max_pages: int = MAX_IMAGE_PAGES) -> Iterator[DecodedImage]:
    """Decode and normalize each page of an image file. Only TIFF has several pages."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS)
        page_count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        if page_count > max_pages:
            raise LimitError(f"The image has {page_count:,} pages, and the limit is {max_pages:,}. Split it.")
        for page_index in range(page_count):
            image.seek(page_index)
            yield normalize_image(image, allow_draft=True)
    except Image.DecompressionBombError:
        raise LimitError(_PIXEL_LIMIT_MESSAGE) from None
    except InputError:
        raise
    except OSError, SyntaxError, ValueError, EOFError, TypeError:
        raise InputError("The file is corrupt, or is not a PNG, JPEG, TIFF, WebP or BMP image.") from None


def normalize_image(image: Image, *, allow_draft: bool = False) -> DecodedImage:
    """Convert `image` to RGB, upright and at most `RECOGNITION_PIXELS` large.

    With `allow_draft`, a large JPEG is decoded at a fraction of its size, which is faster but modifies `image`.
    """
    from PIL import Image

    if image.width * image.height > MAX_IMAGE_PIXELS:
        raise LimitError(_PIXEL_LIMIT_MESSAGE)
    if not image.width or not image.height:
        raise InputError("The image has no pixels.")
    original_side, scale = max(image.size), compute_max_scale(*image.size)
    if allow_draft and scale < 1:
        image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
    image.load()  # Applies a TIFF file's orientation, which may swap the width and height.
    transposition = _get_exif_transposition(image)
    if image.mode.startswith("I;16"):  # Pillow clips 16-bit values instead of scaling them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if (scale := compute_max_scale(*image.size)) < 1:  # Reduce first, because the other conversions make copies.
        if image.mode in ("1", "P"):  # Pillow resizes these modes without interpolation.
            image = image.convert("RGBA" if image.has_transparency_data else "RGB" if image.mode == "P" else "L")
        image = scale_image(image, scale)
    if transposition:
        image = image.transpose(Image.Transpose[transposition])
    return DecodedImage(_convert_to_rgb(image), max(image.size) / original_side)


def compute_max_scale(width: float, height: float) -> float:
    """Return the factor that scales an image of this size to the largest that is recognized."""
    return min(math.sqrt(RECOGNITION_PIXELS / (width * height)), _MAX_SIDE_PIXELS / max(width, height))


def scale_image(image: Image, scale: float) -> Image:
    return image.resize((max(1, int(image.width * scale)), max(1, int(image.height * scale))))


def _get_exif_transposition(image: Image) -> str | None:
    """Return the transposition that makes `image` upright. Unlike in `exif_transpose`, corrupt EXIF is ignored."""
    try:
        return _TRANSPOSITIONS.get(image.getexif().get(_ORIENTATION_TAG, 1))
    except Exception:  # Pillow's EXIF parser raises many types.
        return None


def _convert_to_rgb(image: Image) -> Image:
    """Convert `image` to 8-bit RGB, with a background that contrasts with the content where it is transparent."""
    from PIL import Image, ImageStat

    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    statistics = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    is_light_text = statistics.count[0] < image.width * image.height / 2 and statistics.median[0] > 200
    background = Image.new("RGB", image.size, "black" if is_light_text else "white")
    background.paste(image, mask=image)
    return background
