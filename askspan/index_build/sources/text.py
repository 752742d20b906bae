"""Plain text parser."""

from collections.abc import Iterator

from askspan.index_build.sources.blocks import Block
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.results import ParseResult
from askspan.index_build.sources.text_headings import find_headings
from askspan.text.chunking import get_heading_name


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the unchanged text of `file` as one document, with its headings."""
    text = file.read_text()
    yield file.make_record(text, headings=find_headings(text))


def iter_blocks(text: str) -> Iterator[Block]:
    """Yield each heading of `text`, and the text between two headings as one block."""
    position = 0
    for heading in find_headings(text):
        yield Block("paragraph", text[position : heading.start])
        yield Block("heading", get_heading_name(text, heading), heading.level)
        position = heading.end
    yield Block("paragraph", text[position:])
