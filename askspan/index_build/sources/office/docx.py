"""DOCX parser. It reads the document as printed, with tracked changes accepted."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

from askspan.index_build.sources import limits
from askspan.index_build.sources.archive import MAX_DEPTH, Archive, open_archive
from askspan.index_build.sources.blocks import Block
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.office import drawing, fields
from askspan.index_build.sources.office.docx_styles import Numbering, Properties, Styles
from askspan.index_build.sources.office.embedded import read_embedded_text
from askspan.index_build.sources.office.equations import render_equation
from askspan.index_build.sources.office.numbering import MAX_LEVEL
from askspan.index_build.sources.office.package import (
    Part,
    get_value,
    is_true,
    iter_children,
    open_main_part,
    read_title,
)
from askspan.index_build.sources.office.paragraphs import (
    PLAIN,
    BlockCell,
    Paragraph,
    TextStyle,
    is_contents_style,
    parse_integer,
    prepend_margins,
    render_table_blocks,
)
from askspan.index_build.sources.results import ParseResult
from askspan.index_build.sources.tables import parse_cell_span

_MAX_EMBEDDING_DEPTH = 4
_TEXT_BY_TAG = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SKIPPED_TAGS = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "rt"}  # `rt` is the reading above a ruby annotation.
_NOTE_TYPES = {"footnoteReference": "footnotes", "endnoteReference": "endnotes", "commentReference": "comments"}


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the file as one document."""
    with open_archive(file, "DOCX") as archive:
        yield file.make_block_record(_read_document(archive), read_title(archive))


def _read_document(archive: Archive, depth: int = 0) -> list[Block]:
    limits.check_depth(depth, _MAX_EMBEDDING_DEPTH)
    part, root = open_main_part(archive, "word/document.xml", "document")
    notes: dict[tuple[str, str], tuple[Part, Element]] = {}
    for tag, relationship_type in _NOTE_TYPES.items():
        if note_part := part.get_optional_target(relationship_type):
            notes |= {(tag, note.get("id", "")): (note_part, note) for note in note_part.read_xml()}
    reader = _Reader(part, Styles(part.read_target("styles")), Numbering(part.read_target("numbering")), notes, depth)
    body = reader.read_blocks(root)
    margins = _find_printed_margins(part, root)
    blocks = (block for margin in margins for block in replace(reader, part=margin).read_blocks(margin.read_xml()))
    return prepend_margins(blocks, body)


def _find_printed_margins(part: Part, root: Element) -> list[Part]:
    """Return the page headers and footers. Word keeps those of first and even pages after their option is cleared."""
    is_enabled = {
        "first": any(is_true(get_value(section, "titlePg")) for section in root.iter("sectPr")),
        "even": is_true(get_value(part.read_target("settings"), "evenAndOddHeaders")),
    }
    references = (reference for section in root.iter("sectPr") for reference in section)
    disabled = {
        part.targets.get(node.get("r:id", "")) for node in references if not is_enabled.get(node.get("type", ""), True)
    }
    return [margin for kind in ("header", "footer") for margin in part.iter_targets(kind) if margin not in disabled]


@dataclass(slots=True)
class _Field:
    instruction: list[str] = field(default_factory=list)
    is_result_visible: bool = False


@dataclass(slots=True)
class _WordParagraph(Paragraph):
    properties: Properties = field(default_factory=dict)
    open_fields: list[_Field] = field(default_factory=list)
    is_contents_entry: bool = False

    def add_run_text(self, text: str, style: TextStyle = PLAIN) -> None:
        if all(open_field.is_result_visible for open_field in self.open_fields):
            self.add_text(text, style)

    def evaluate_field(self, instruction: str, style: TextStyle) -> bool:
        """Add the text that `instruction` draws, and return whether the stored result is visible."""
        self.is_contents_entry |= fields.is_contents_entry(instruction, self)
        text = fields.evaluate_field(instruction)
        self.add_run_text(text or "", replace(style, font=""))
        return text is None


@dataclass(slots=True)
class _Reader:
    """Reads one part. The body, the notes and each page header are separate parts."""

    part: Part
    styles: Styles
    numbering: Numbering
    notes: dict[tuple[str, str], tuple[Part, Element]]
    embedding_depth: int

    def read_blocks(self, parent: Element) -> list[Block]:
        blocks: list[Block] = []
        paragraph = _WordParagraph()
        for element in _iter_content(parent, ("p", "tbl", "altChunk")):
            if element.tag != "p":
                blocks += paragraph.build_blocks()
                blocks += self._read_table(element) if element.tag == "tbl" else self._read_chunk(element)
            else:
                paragraph.properties = self.styles.resolve_paragraph(element)
                self._read_inline(element, paragraph, self.styles.resolve_run(None, paragraph.properties))
                mark = element.find("pPr/rPr")
                if mark is not None and any(child.tag in ("del", "moveFrom") for child in mark):
                    continue  # Without its paragraph mark, the text joins the next paragraph.
                if paragraph.runs or not self.styles.resolve_run(mark, paragraph.properties).is_hidden:
                    blocks += self._finish_paragraph(paragraph)
            paragraph = _WordParagraph()
        return blocks + paragraph.build_blocks()

    def _finish_paragraph(self, paragraph: _WordParagraph) -> list[Block]:
        properties = paragraph.properties
        if paragraph.is_contents_entry or is_contents_style(properties["name"]):
            return paragraph.attachments
        marker, depth = self.numbering.advance(properties)
        outline_level = parse_integer(properties.get("outlineLvl"), MAX_LEVEL)
        return paragraph.build_blocks(outline_level + 1 if 0 <= outline_level < MAX_LEVEL else 0, marker, depth)

    def _read_inline(self, parent: Element, paragraph: _WordParagraph, style: TextStyle) -> None:
        for element in iter_children(parent):
            match tag := element.tag:
                case "t":
                    paragraph.add_run_text(element.text or "", style)
                case "r":
                    run_style = self.styles.resolve_run(element.find("rPr"), paragraph.properties)
                    self._read_inline(element, paragraph, run_style)
                case "sym" | "symEx":
                    paragraph.add_run_text(_parse_symbol(element), replace(style, font=element.get("font", "")))
                case "oMath" | "oMathPara":
                    is_after_digit = bool(paragraph.runs) and paragraph.runs[-1][0][-1].isdigit()
                    text = render_equation(element)
                    paragraph.add_run_text(f" {text}" if is_after_digit and text[:1].isdecimal() else text)
                case "fldChar" | "instrText":
                    _read_field_code(element, paragraph, style)
                case "fldSimple":
                    if paragraph.evaluate_field(element.get("instr", ""), style):
                        self._read_inline(element, paragraph, style)
                case _ if tag in _TEXT_BY_TAG:
                    paragraph.add_run_text(_TEXT_BY_TAG[tag], replace(style, font=""))
                case _ if _is_skipped(element) or (style.is_omitted and parent.tag == "r"):
                    pass
                case "drawing" | "pict" | "object":
                    paragraph.add_drawing(self._iter_drawing(element))
                case _ if tag in _NOTE_TYPES:
                    # A note is removed when it is read, which also ends a cycle of references.
                    if note := self.notes.pop((tag, element.get("id", "")), None):
                        blocks = replace(self, part=note[0], notes={}).read_blocks(note[1])
                        paragraph.add_note(blocks, "Comment: " if tag == "commentReference" else "")
                case _:
                    self._read_inline(element, paragraph, style)

    def _iter_drawing(self, parent: Element) -> Iterator[Block]:
        for element in iter_children(parent):
            if element.tag == "txbxContent":
                yield from self.read_blocks(element)
            elif element.tag == "txBody":
                yield from drawing.read_text_body(element)
            elif element.tag in ("relIds", "chart", "tbl"):
                yield from drawing.read_graphic(element, self.part)
            elif element.tag == "textpath":  # WordArt, including watermarks.
                yield Block("note", element.get("string", ""))
            else:
                yield from self._iter_drawing(element)

    def _read_table(self, table: Element) -> list[Block]:
        rows = []
        for row in _iter_content(table, ("tr",)):
            if row.find("trPr/del") is None:
                is_header = is_true(get_value(row, "trPr/tblHeader"))
                offset = parse_integer(get_value(row, "trPr/gridBefore"))
                cells = [BlockCell([], column_span=offset)] if offset > 0 else []
                rows.append(cells + [self._read_cell(cell, is_header) for cell in _iter_content(row, ("tc",))])
        return render_table_blocks(rows, has_styled_header=self.styles.has_styled_header(table))

    def _read_cell(self, cell: Element, is_header: bool) -> BlockCell:
        return BlockCell(
            self.read_blocks(cell),
            is_header,
            parse_cell_span(get_value(cell, "tcPr/gridSpan")),
            continues_above=get_value(cell, "tcPr/vMerge", "restart") != "restart",
            continues_left=get_value(cell, "tcPr/hMerge", "restart") != "restart",
        )

    def _read_chunk(self, element: Element) -> list[Block]:
        """Read an `altChunk`: another file, which Word converts and inserts when it opens the document."""
        if (target := self.part.targets.get(element.get("r:id", ""))) is None:
            return []
        data = target.archive.read_bytes(target.name)
        if data.startswith(b"PK\x03\x04"):
            return _read_document(Archive(io.BytesIO(data), target.archive), self.embedding_depth + 1)
        return read_embedded_text(target.name, data)


def _iter_content(parent: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    """Yield the outermost descendants with one of `tags`. Content controls and tracked changes may wrap them."""
    for element in iter_children(parent):
        if element.tag in tags:
            yield element
        elif not _is_skipped(element):
            yield from _iter_content(element, tags)


def _is_skipped(element: Element) -> bool:
    # The prompt of an empty content control is not content. A control around table cells keeps them, for the grid.
    is_prompt = element.tag == "sdt" and is_true(get_value(element, "sdtPr/showingPlcHdr"))
    return element.tag in _SKIPPED_TAGS or (is_prompt and not _clear_cells(element))


def _clear_cells(control: Element) -> bool:
    """Remove the prompt from the cells that `control` wraps, and return whether it wraps any."""
    cells = control.findall("sdtContent/tc")
    for cell in cells:
        cell[:] = cell.findall("tcPr")
    return bool(cells)


def _parse_symbol(element: Element) -> str:
    try:
        return chr(int(element.get("char", ""), 16)).encode(errors="ignore").decode()
    except ValueError, OverflowError:
        return ""


def _read_field_code(element: Element, paragraph: _WordParagraph, style: TextStyle) -> None:
    """Track a complex field, which is the runs: begin, instruction, separate, result, end."""
    open_fields, char_type = paragraph.open_fields, element.get("fldCharType")
    if char_type == "begin":
        paragraph.add_run_text(_read_form_value(element), replace(style, font=""))
        open_fields.append(_Field())
        limits.check_depth(len(open_fields), MAX_DEPTH)
    elif open_fields and char_type is None:
        open_fields[-1].instruction.append(element.text or "")
    elif open_fields:
        instruction = "".join(open_fields.pop().instruction)
        is_result_visible = paragraph.evaluate_field(instruction, style)
        if char_type == "separate":
            open_fields.append(_Field([], is_result_visible))


def _read_form_value(field_start: Element) -> str:
    """Return the state of a check box or drop-down form field. These store no result."""
    if (box := field_start.find("ffData/checkBox")) is not None:
        return "☒" if is_true(get_value(box, "checked", get_value(box, "default"))) else "☐"
    entries = {str(index): entry for index, entry in enumerate(field_start.iterfind("ffData/ddList/listEntry"))}
    index = get_value(field_start, "ffData/ddList/result", get_value(field_start, "ffData/ddList/default", "0"))
    return entries[index].get("val", "") if index in entries else ""
