"""Open a PDF file and read its pages."""

import io
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pypdfium2

from askspan.errors import InputError, require_extra
from askspan.index_build.sources import limits, ocr
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.image_decoding import compute_max_scale
from askspan.index_build.sources.pdf import annotations, graphics, layout, native, scan, spans, structure
from askspan.index_build.sources.pdf.frame import Frame
from askspan.index_build.sources.pdf.page import Page
from askspan.index_build.sources.pdf.words import Words, read_words
from askspan.index_build.sources.results import ParseResult, Skip

_PLACEHOLDER_TITLE = re.compile(r"untitled.*|\(anonymous\)|about:blank|.*\.\w{3,4}|.* Presentation", re.IGNORECASE)
_MAX_STAMP_CHARS = 200  # A scanner or a later tool may add a line of text, such as a page number, to a scan.
_MIN_SCAN_COVERAGE = 0.5
_MIN_OUTLINED_TEXT_SEGMENTS = 200  # A page with this many path segments and no text may have text as outlines.


@dataclass(frozen=True, slots=True)
class _ReadOptions:
    form: Any
    is_tagged: bool
    should_measure_spaces: bool


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield one document, and a skip for each page that gives no text."""
    try:
        with (
            io.BytesIO(file.read_bytes()) if file.is_compressed else file.path.open("rb") as stream,
            closing(pypdfium2.PdfDocument(stream)) as pdf,
        ):
            title = pdf.get_metadata_value("Title").strip()
            pages, unread_scans = _read_pages(pdf)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise InputError("The PDF needs a password. Save a copy without one.") from None
        raise InputError("The file is corrupt, or is not a PDF.") from None
    empty_pages = {index for index, page in enumerate(pages) if not page.spans and not page.rotated_spans}
    if unread_scans and len(empty_pages | unread_scans) == len(pages):
        require_extra("ocr", "rapidocr", "A scanned PDF")
    if len(empty_pages) == len(pages):
        raise InputError("The PDF has no text.")
    yield from (Skip("scanned PDF page, which needs the ocr extra") for _ in unread_scans)
    yield from (Skip("PDF page with no text") for _ in empty_pages - unread_scans)
    yield file.make_block_record(layout.iter_blocks(pages), "" if _PLACEHOLDER_TITLE.fullmatch(title) else title)


def _read_pages(pdf: Any) -> tuple[list[Page], set[int]]:
    """Return the pages, and the indexes of scanned pages that were not read because OCR is not installed."""
    pdf.init_forms()
    # PDFium misreads the character spacing with which groff draws spaces. Measuring it costs a call per glyph.
    options = _ReadOptions(pdf.formenv, pdf.is_tagged(), "groff" in pdf.get_metadata_value("Creator"))
    pages, unread_scans, character_count, span_count = [], set(), 0, 0
    for page_index in range(len(pdf)):
        with closing(pdf[page_index]) as pdf_page:
            page, is_scan = _read_page(pdf_page, options)
            if is_scan and ocr.is_available():
                page = _recognize_scan(pdf_page, page)
            elif is_scan:
                unread_scans.add(page_index)
        pages.append(page)
        character_count += _count_characters(page)
        limits.check_size(character_count, "The PDF text")
        limits.check_element_count(span_count := span_count + len(page.spans) + 1)
    for page_index, entries in structure.read_outline(pdf).items():
        if 0 <= page_index < len(pages):
            pages[page_index].outline = entries
    return pages, unread_scans


def _read_page(pdf_page: Any, options: _ReadOptions) -> tuple[Page, bool]:
    """Return the text layer of `pdf_page`, and whether the page is a scan."""
    quarter_turns = pdf_page.get_rotation() // 90
    words = _read_words(pdf_page, options)
    if words and words.main_direction != quarter_turns:
        # PDFium orders text as it is displayed, so the page is turned until the text is upright.
        quarter_turns = words.main_direction
        pdf_page.set_rotation(90 * quarter_turns)
        words = _read_words(pdf_page, options)
    left, bottom, right, top = page_box = pdf_page.get_bbox()
    frame = Frame(page_box, quarter_turns, is_mirrored=bool(words and words.is_right_to_left))
    drawing = graphics.read_graphics(native.get_address(pdf_page.raw), set(words.objects.tolist() if words else ()))
    page = Page([], frame.height, *graphics.build_rules(drawing, frame))
    if words:
        spans.add_spans(page, words, frame, structure.read_heading_tags(pdf_page) if options.is_tagged else None)
        graphics.add_bullets(page.spans, drawing, frame)
    annotations.add_annotations(page, pdf_page, options.form, frame)
    if not words:
        return page, drawing.image_area > 0 or drawing.segment_count > _MIN_OUTLINED_TEXT_SEGMENTS
    is_covered = drawing.image_area > _MIN_SCAN_COVERAGE * (right - left) * (top - bottom)
    return page, is_covered and _count_characters(page) < _MAX_STAMP_CHARS


def _read_words(pdf_page: Any, options: _ReadOptions) -> Words | None:
    with closing(pdf_page.get_textpage()) as text_page:
        limits.check_size(character_count := text_page.count_chars(), "The PDF text")
        address = native.get_address(text_page.raw)
        return read_words(
            address, character_count, pdf_page.get_rotation() // 90, should_measure_spaces=options.should_measure_spaces
        )


def _recognize_scan(pdf_page: Any, text_layer: Page) -> Page:
    """Return the page that OCR gives, unless `text_layer` already has about as much text."""
    with closing(pdf_page.render(scale=compute_max_scale(*pdf_page.get_size()))) as bitmap:
        page = scan.recognize_page(bitmap.to_pil().convert("RGB"))
    page.comments = text_layer.comments
    return page if _count_characters(page) > 1.1 * _count_characters(text_layer) else text_layer


def _count_characters(page: Page) -> int:
    return sum(len(span.text) for span in page.spans + page.rotated_spans) + sum(map(len, page.comments))
