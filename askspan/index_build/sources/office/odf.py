"""Read the text, lists and tables of an OpenDocument file. The ODT and ODS parsers share this."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element
from zipfile import BadZipFile

from askspan.errors import InputError
from askspan.index_build.sources import limits
from askspan.index_build.sources.archive import PASSWORD_MESSAGE, Archive
from askspan.index_build.sources.blocks import Block
from askspan.index_build.sources.office.equations import render_equation
from askspan.index_build.sources.office.numbering import MAX_LEVEL, ListCounter
from askspan.index_build.sources.office.odf_styles import Styles
from askspan.index_build.sources.office.paragraphs import (
    PLAIN,
    BlockCell,
    Paragraph,
    TextStyle,
    get_heading_level,
    is_contents_style,
    parse_integer,
    render_table_blocks,
)
from askspan.index_build.sources.tables import parse_cell_span

_WHITESPACE = re.compile(r"[ \t\r\n]+")
_TEXT_BY_TAG = {"s": " ", "tab": " ", "line-break": "\n"}
_SKIPPED_TAGS = {
    *("tracked-changes", "forms", "number", "ruby-text", "page-number", "page-count", "script", "binary-data"),
    *("table-of-content", "alphabetical-index", "illustration-index", "table-index", "object-index", "user-index"),
    *("desc", "note-citation"),
}
_SHAPE_TAGS = {"frame", "g", "custom-shape", "rect", "ellipse", "circle", "line", "connector", "caption", "polygon"}
_SLOT_CHARS = 10  # Cost of a repeated cell toward the size limit.


class OpenDocument:
    """An OpenDocument package whose body is `body_tag`: "text" or "spreadsheet"."""

    def __init__(self, archive: Archive, body_tag: str) -> None:
        self._archive = archive
        if self._read_optional("META-INF/manifest.xml").find(".//encryption-data") is not None:
            raise InputError(PASSWORD_MESSAGE)
        content, self.styles_root = archive.read_xml("content.xml"), self._read_optional("styles.xml")
        if (body := content.find(f"body/{body_tag}")) is None:
            raise BadZipFile(f"no {body_tag} body")
        self.body, self.styles = body, Styles(self.styles_root, content)
        self.title = self._read_optional("meta.xml").findtext("meta/title", "")
        self._outline_counter = ListCounter()
        self._counters: defaultdict[str, ListCounter] = defaultdict(ListCounter)  # By list id, and by list style.
        self._table_size = 0

    def _read_optional(self, name: str) -> Element:
        return self._archive.read_xml(name) if name in self._archive else Element("")

    def iter_blocks(self, parent: Element, style: TextStyle = PLAIN) -> Iterator[Block]:
        for element in parent:
            if element.tag in ("p", "h"):
                yield from self._read_paragraph(element, style)
            elif element.tag == "list":
                yield from self._iter_list(element, element.get("style-name", ""), self._get_counter(element), 0)
            elif element.tag == "table":
                yield from self._read_table(element)
            elif element.tag == "math":
                yield Block("paragraph", render_equation(element))
            elif not _is_skipped(element) and element.tag != "annotation":
                yield from self.iter_blocks(element, style)

    def _get_counter(self, element: Element) -> ListCounter:
        style_key = f"style {element.get('style-name')}"
        key = element.get("continue-list") or (style_key if element.get("continue-numbering") == "true" else None)
        counter = self._counters[key] if key else ListCounter()
        self._counters[style_key] = self._counters[element.get("id", "")] = counter
        return counter

    def _iter_list(self, parent: Element, style_name: str, counter: ListCounter, depth: int) -> Iterator[Block]:
        for item in parent:
            is_numbered = item.tag == "list-item"
            for element in item:
                if element.tag == "list":
                    yield from self._iter_list(element, element.get("style-name") or style_name, counter, depth + 1)
                elif element.tag in ("p", "h") and is_numbered:
                    name = style_name or self.styles.resolve_paragraph(element).get("list-style-name", "")
                    start = parse_integer(value) if (value := item.get("start-value")) else None
                    marker = counter.advance(self.styles.list_levels.get(name, {}), depth, start)
                    yield from self._read_paragraph(element, PLAIN, marker, depth)
                elif element.tag in ("p", "h"):
                    yield from self._read_paragraph(element, PLAIN, "", depth)
                is_numbered &= element.tag not in ("p", "h", "list")

    def _read_paragraph(
        self, element: Element, style: TextStyle, marker: str | None = None, depth: int = 0
    ) -> list[Block]:
        properties, paragraph = self.styles.resolve_paragraph(element), Paragraph()
        self._read_inline(element, paragraph, self.styles.apply(properties, style))
        name = properties["name"]
        level = parse_integer(properties.get("default-outline-level")) or get_heading_level(name)
        if element.tag == "h":
            level = min(max(parse_integer(element.get("outline-level"), 1), 1), MAX_LEVEL)
            if marker is None and element.get("is-list-header") != "true" and properties.get("list-style-name") != "":
                is_restarted = element.get("restart-numbering") == "true"
                start = parse_integer(element.get("start-value"), 1) if is_restarted else None
                marker = self._outline_counter.advance(self.styles.outline_levels, level - 1, start)
        return [] if is_contents_style(name) else paragraph.build_blocks(max(level, 0), marker or "", depth)

    def _read_inline(self, parent: Element, paragraph: Paragraph, style: TextStyle) -> None:
        paragraph.add_text(_WHITESPACE.sub(" ", parent.text or ""), style)
        for element in parent:
            if element.tag in _TEXT_BY_TAG:
                paragraph.add_text(_TEXT_BY_TAG[element.tag], style)
            elif element.tag == "span":
                properties = self.styles.resolve("text", element.get("style-name", ""))
                self._read_inline(element, paragraph, self.styles.apply(properties, style))
            elif _is_skipped(element) or element.tag == "placeholder":
                pass
            elif element.tag in ("note", "annotation"):
                if not style.is_omitted:
                    paragraph.add_note(self.iter_blocks(element), "Comment: " if element.tag == "annotation" else "")
            elif element.tag in _SHAPE_TAGS:
                self._read_shape(element, paragraph, style)
            else:
                self._read_inline(element, paragraph, style)
            paragraph.add_text(_WHITESPACE.sub(" ", element.tail or ""), style)

    def _read_shape(self, shape: Element, paragraph: Paragraph, style: TextStyle) -> None:
        for embedded in shape.iterfind("object"):
            root = next(embedded.iterfind("math"), None)
            if root is None and (directory := embedded.get("href", "").removeprefix("./").strip("/")):
                root = self._read_optional(f"{directory}/content.xml")
            if root is not None and root.tag == "math":
                paragraph.add_text(render_equation(root), replace(style, font=""))
                return
        if not style.is_omitted:
            paragraph.add_drawing(self.iter_blocks(shape))

    def _read_table(self, table: Element) -> list[Block]:
        rows: list[list[BlockCell]] = []
        for row, is_header in iter_rows(table):
            cells: list[BlockCell] = []
            row_size = _SLOT_CHARS
            for element in row.iterfind("table-cell"):
                blocks, count = list(self.iter_blocks(element)), get_repeat_count(element, "columns")
                column_span, row_span = (
                    parse_cell_span(element.get(f"number-{axis}-spanned")) for axis in ("columns", "rows")
                )
                row_size += count * (_SLOT_CHARS + sum(len(block.text) for block in blocks))
                limits.check_size(row_size, "A table row")
                cells += [BlockCell(blocks, is_header, column_span, row_span)] * count
            count = get_repeat_count(row, "rows") if any(cell.blocks for cell in cells) else 1
            self._table_size += count * row_size
            limits.check_size(self._table_size, "The content of the tables", limits.MAX_UNSTREAMED_CHARS // 4)
            rows += [cells] * count
        return render_table_blocks(rows)


def iter_rows(parent: Element) -> Iterator[tuple[Element, bool]]:
    """Yield each row of a table, and whether it is a header row."""
    for element in parent:
        if element.tag == "table-row":
            yield element, parent.tag == "table-header-rows"
        elif element.tag in ("table-header-rows", "table-rows", "table-row-group"):
            yield from iter_rows(element)


def get_repeat_count(element: Element, axis: str) -> int:
    return max(parse_integer(element.get(f"number-{axis}-repeated"), 1), 1)


def _is_skipped(element: Element) -> bool:
    is_hidden = element.get("display") in ("none", "false") or element.get("is-hidden") == "true"
    return element.tag in _SKIPPED_TAGS or (is_hidden and element.tag != "annotation")
