"""Validate and decode the image of a question."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from askspan.errors import InputError, LimitError, require_extra
from askspan.index_build.sources.image_decoding import DecodedImage, iter_image_pages, normalize_image
from askspan.limits import MAX_IMAGE_BYTES

if TYPE_CHECKING:
    from PIL.Image import Image

type ImageSource = str | PathLike[str] | bytes | BinaryIO | Image
"""A file's path, its content, a binary file object or a Pillow image."""


def load_image(source: ImageSource) -> DecodedImage:
    """Decode `source`. Raise InputError if it is not an image of one page within the size limits."""
    for module in ("PIL", "rapidocr"):
        require_extra("vision", module, "A question about an image")
    from PIL.Image import Image

    try:
        if isinstance(source, Image):
            return normalize_image(source)
        if not isinstance(source, str | PathLike):
            read_content = getattr(source, "read", None)
            return _decode_content(read_content(MAX_IMAGE_BYTES + 1) if read_content else source)
        with Path(source).expanduser().open("rb") as file:
            content = file.read(MAX_IMAGE_BYTES + 1)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        name = f" {str(source)[:200]}" if isinstance(source, str | PathLike) else ""
        raise InputError(f"Cannot read the image{name}: {getattr(error, 'strerror', None) or error}.") from None
    try:
        return _decode_content(content)
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None


def _decode_content(content: object) -> DecodedImage:
    if not isinstance(content, bytes | bytearray | memoryview):
        raise InputError(f"`image` must be a path, bytes, a binary file or a PIL image, got {type(content).__name__}.")
    if len(content) > MAX_IMAGE_BYTES:
        raise LimitError(f"The image exceeds the limit of {MAX_IMAGE_BYTES:,} bytes. Save it as a JPEG, or smaller.")
    return next(iter_image_pages(bytes(content), max_pages=1))
