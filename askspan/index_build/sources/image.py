"""Image parser: OCR, followed by the layout analysis of the PDF parser."""

from collections.abc import Iterator

from askspan.errors import require_extra
from askspan.index_build.sources import ocr
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.image_decoding import iter_image_pages
from askspan.index_build.sources.pdf import layout, scan
from askspan.index_build.sources.results import ParseResult, Skip

_MISSING_EXTRA_REASON = "image, which needs the ocr extra"


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield one document. Without the ocr extra, an image is an error if it was named, and otherwise a skip."""
    if not file.is_explicit and not ocr.is_available():
        yield Skip(_MISSING_EXTRA_REASON)
        return
    require_extra("ocr", "rapidocr", "Reading an image")
    pages = [scan.recognize_page(page.image) for page in iter_image_pages(file.read_bytes())]
    yield file.make_block_record(layout.iter_blocks(pages))
