"""HTML and XHTML parser."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from askspan.index_build.sources import limits
from askspan.index_build.sources.blocks import Block
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.html_blocks import extract_blocks
from askspan.index_build.sources.html_limits import VOID_TAGS, check_markup
from askspan.index_build.sources.html_styles import StyleRules
from askspan.index_build.sources.results import ParseResult

_SELF_CLOSING_TAG = re.compile(r"<([A-Za-z][\w:-]*+)((?:\s[^<>]*+)?+)(?:/|(?<=[\s\"']/))>")
_DECLARED_ENCODING = re.compile(
    rb"""(?is)<!--.*?(?:-->|\Z)|<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*+=\s*+["']?([\w.:-]+)"""
)

type StyleSheetLoader = Callable[[list[tuple[str, str | None]]], StyleRules]
"""Return the rules of a page's linked style sheets, given the `href` and `media` of each."""


@dataclass(frozen=True, slots=True)
class ParsedMarkup:
    blocks: list[Block]
    title: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the visible content of `file` as one document."""
    declared_encoding = find_declared_encoding(file.read_bytes(limits.MAX_DOCUMENT_CHARS))
    parsed = parse_text(file.read_text(declared_encoding=declared_encoding))
    yield file.make_block_record(parsed.blocks, parsed.title, parsed.metadata)


def parse_text(html_text: str, load_style_sheets: StyleSheetLoader | None = None) -> ParsedMarkup:
    """Parse a page or fragment. The title is its `title` or first `h1`, and a canonical link becomes its `url`."""
    html_text = _SELF_CLOSING_TAG.sub(_expand_self_closing_tag, html_text)
    check_markup(html_text)
    tree = LexborHTMLParser(html_text, options=LexborDocumentOptions.WO_EVENTS, scripting=True)
    sheets = (node.attributes for node in tree.css('link[rel="stylesheet"]'))
    links = [(attributes.get("href") or "", attributes.get("media")) for attributes in sheets]
    blocks = extract_blocks(tree, load_style_sheets(links) if load_style_sheets else StyleRules())
    title = node.text().strip() if (node := tree.css_first("head > title")) else ""
    title = title or next((block.text for block in blocks if block.kind == "heading" and block.level == 1), "")
    link = tree.css_first('link[rel="canonical"][href^="http"]')
    return ParsedMarkup(blocks, " ".join(title.split()), {"url": link.attributes["href"]} if link else {})


def find_declared_encoding(data: bytes) -> str | None:
    """Return the encoding in the XML declaration or the first `meta` element, wherever it is in `data`."""
    label = next((match[1].decode() for match in _DECLARED_ENCODING.finditer(data) if match[1]), "")
    return None if label.lower().startswith("utf-16") else label or None  # In UTF-16, the pattern would not match.


def _expand_self_closing_tag(match: re.Match[str]) -> str:
    """Give XHTML's `<script/>` an end tag, without which an HTML parser reads the rest of the page as its content."""
    return match[0] if match[1].lower() in VOID_TAGS else f"<{match[1]}{match[2].removesuffix('/')}></{match[1]}>"
