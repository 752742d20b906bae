"""Map file names to parser modules, which are imported on first use.

Each module defines `parse_file(file)`. One that can parse a Wikipedia dump also defines `detect_language(file)`.
"""

import re
from collections.abc import Iterator
from importlib import import_module

from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.results import ParseResult, UnknownFormatError

BY_SUFFIX = {
    **dict.fromkeys((".txt", ".text"), "text"),
    ".rst": "rst",
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    ".pdf": "pdf.parser",
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"), "image"),
    **dict.fromkeys((".docx", ".docm"), "office.docx"),
    **dict.fromkeys((".xlsx", ".xlsm"), "office.xlsx"),
    ".xls": "office.xls",
    **dict.fromkeys((".pptx", ".pptm"), "office.pptx"),
    ".odt": "office.odt",
    ".ods": "office.ods",
    ".rtf": "office.rtf",
    ".epub": "epub",
    **dict.fromkeys((".eml", ".mbox"), "email"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".parquet": "parquet",
    ".xml": "wikipedia.dump",
}
_BY_NAME_PATTERN = {
    r"README|README\.Debian|NEWS|CHANGES|CHANGELOG|FAQ|INSTALL|NOTES|AUTHORS|COPYING|LICEN[CS]E(-\w+)?": "text",
    r"wiki_\d+": "wikipedia.wikiextractor",
    r"(?i)psgs_w100.*\.tsv": "wikipedia.dpr",
    r"(?i).*\.xml-p\d+p\d+": "wikipedia.dump",
}
_FORMATS_WITH_LANGUAGE = {"wikipedia.dump", "wikipedia.wikiextractor", "parquet"}


def detect_format(file: SourceFile) -> str | None:
    """Return the name of the parser module for `file`, or None if its name matches no format."""
    path = file.uncompressed_name
    matches = (module for pattern, module in _BY_NAME_PATTERN.items() if re.fullmatch(pattern, path.name))
    return next(matches, BY_SUFFIX.get(path.suffix.lower()))


def read_file(file: SourceFile) -> Iterator[ParseResult]:
    """Parse `file` with the module for its format."""
    if (name := detect_format(file)) is None:
        raise UnknownFormatError(f"The file extension matches no known format: {' '.join(BY_SUFFIX)}")
    yield from import_module(f"{__package__}.{name}").parse_file(file)


def detect_language(file: SourceFile) -> str | None:
    """Return the language of a Wikipedia dump, or None for any other file."""
    name = detect_format(file)
    return import_module(f"{__package__}.{name}").detect_language(file) if name in _FORMATS_WITH_LANGUAGE else None
