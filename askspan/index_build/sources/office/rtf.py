"""RTF parser."""

import codecs
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from xml.etree.ElementTree import Element

from askspan.errors import InputError
from askspan.index_build.sources.blocks import Block
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.office import fields
from askspan.index_build.sources.office.equations import render_equation
from askspan.index_build.sources.office.numbering import MAX_LEVEL
from askspan.index_build.sources.office.paragraphs import (
    MAX_NAME_CHARS,
    PLAIN,
    BlockCell,
    Paragraph,
    TextStyle,
    get_heading_level,
    is_contents_style,
    join_lines,
    prepend_margins,
    render_table_blocks,
)
from askspan.index_build.sources.office.rtf_syntax import Group, Word, parse_groups
from askspan.index_build.sources.results import ParseResult
from askspan.index_build.sources.symbol_fonts import decode_private_use_symbols, is_symbol_font

SIGNATURE = b"{\\rtf"

_CODE_PAGE_BY_CHARSET = {
    0: "cp1252", 77: "mac_roman", 128: "cp932", 129: "cp949", 130: "johab", 134: "gbk", 136: "cp950", 161: "cp1253",
    162: "cp1254", 163: "cp1258", 177: "cp1255", 178: "cp1256", 186: "cp1257", 204: "cp1251", 222: "cp874",
    238: "cp1250",
}  # fmt: skip
_TEXT_BY_WORD = {
    "tab": "\t", "line": "\n", "emspace": " ", "enspace": " ", "qmspace": " ", "hyphen": "-", "emdash": "—",
    "endash": "–", "bullet": "•", "lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”", "page": "\n",
    "column": "\n",
}  # fmt: skip
_STYLE_SWITCHES = {
    **dict.fromkeys(("deleted", "strike", "striked"), "is_struck"),
    **dict.fromkeys(("super", "up"), "is_superscript"),
    "v": "is_hidden",
    "b": "is_bold",
}
_PARAGRAPH_WORDS = {"s", "outlinelevel", "ls", "ilvl", "intbl", "itap"}
_CELL_WORDS = {"trhdr", "clvmrg", "clmrg", "trleft"}
_SKIPPED_GROUPS = {"fonttbl", "colortbl", "stylesheet", "info", "pict", "nonshppict", "nonesttables", "shprslt", "sp"}
_SKIPPED_GROUPS |= {"xe", "tc", "listtable", "listoverridetable", "pn", "fldinst", "objdata", "revtbl"}
_MARGIN_GROUPS = {f"{name}{page}" for name in ("header", "footer") for page in ("", "l", "r", "f")}
_MAX_TABLE_DEPTH = 16


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the file as one document."""
    title, blocks = parse_document(file.read_bytes())
    yield file.make_block_record(blocks, title)


def parse_document(data: bytes) -> tuple[str, list[Block]]:
    """Return the title and the blocks of an RTF document."""
    if not (data := data.removeprefix(codecs.BOM_UTF8).lstrip()).startswith(SIGNATURE):
        raise InputError("The file is corrupt, or is not in RTF format.")
    root = parse_groups(data)
    document = _Document(root)
    body = _Reader(document).read_blocks(root, _State(document.default_font))
    titles = [title for info in root.get_groups("info") for title in info.get_groups("title")]
    title = join_lines(_Reader(document).read_blocks(titles[0], _State(-1))) if titles else ""
    return title, prepend_margins(document.margins, body)


class _Document:
    """The tables in the document's header, and the page headers and footers read so far."""

    def __init__(self, root: Group) -> None:
        words = root.get_words()
        self.margins: list[Block] = []
        self.default_font = words.get("deff", 0)
        try:
            self.encoding = codecs.lookup(f"cp{words.get('ansicpg', 1252)}").name
        except LookupError:
            self.encoding = "mac_roman" if words["ansicpg"] == 10_000 else "cp1252"
        self.fonts = dict(font for table in root.get_groups("fonttbl") for font in _iter_fonts(table, self.encoding))
        self.styles = _read_styles([style for table in root.get_groups("stylesheet") for style in table.get_groups()])


def _iter_fonts(table: Group, default_encoding: str) -> Iterator[tuple[int, tuple[str, str]]]:
    """Yield the number of each font with its name and encoding. The entries need not have groups of their own."""
    words: dict[str, int] = {}
    for entry in table.items:
        for item in entry.items if isinstance(entry, Group) else [entry]:
            if isinstance(item, Word):
                words[item.name] = item.value
            elif isinstance(item, bytearray) and "f" in words:
                encoding = _CODE_PAGE_BY_CHARSET.get(words.get("fcharset", 1), default_encoding)
                yield words["f"], (item[:MAX_NAME_CHARS].decode("latin-1").strip("; "), encoding)
                words = {}


def _read_styles(groups: list[Group]) -> dict[int, tuple[str, int]]:
    """Return the name and the heading level of each paragraph style by its number."""
    definitions = {}
    for group in groups:
        if "s" in (words := group.get_words()):
            definitions[words["s"]] = group.get_raw_text()[:MAX_NAME_CHARS].strip("; "), words

    def get_level(number: int, depth: int) -> int:
        name, words = definitions.get(number, ("", {}))
        level = words.get("outlinelevel", get_heading_level(name) - 1) + 1
        return level or (get_level(words["sbasedon"], depth + 1) if "sbasedon" in words and depth < MAX_LEVEL else 0)

    return {number: (name, get_level(number, 0)) for number, (name, _) in definitions.items()}


@dataclass(slots=True)
class _State:
    """The formatting that a group inherits, and that ends with the group."""

    font: int
    style: TextStyle = PLAIN
    fallback_length: int = 1  # Bytes after a `\u` word that repeat its character for older readers.
    paragraph_words: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class _Cell:
    left: int
    right: int
    words: dict[str, int]
    blocks: list[Block]


@dataclass(slots=True)
class _Table:
    """A table under construction. Rows have no common grid: each defines the edges of its own cells."""

    rows: list[list[_Cell]] = field(default_factory=list)
    cells: list[list[Block]] = field(default_factory=lambda: [[]])  # The current row. Its last cell is still open.

    def render_blocks(self) -> list[Block]:
        # The row with the most cells defines the columns. An edge in a shorter row snaps to the nearest column edge.
        centers = sorted((cell.left + cell.right) / 2 for cell in max(self.rows, key=len, default=[]))
        rows = []
        for row in self.rows:
            edges = [
                bisect(centers, edge) for edge in (*(cell.left for cell in row[:1]), *(cell.right for cell in row))
            ]
            edges = list(range(len(row) + 1)) if len(row) == len(centers) else edges
            cells = [BlockCell([], column_span=column) for column in edges[:1] if column]
            for cell, (start, end) in zip(row, pairwise(edges), strict=True):
                merges = {"continues_above": "clvmrg" in cell.words, "continues_left": "clmrg" in cell.words}
                cells.append(BlockCell(cell.blocks, "trhdr" in cell.words, max(end - start, 1), 1, **merges))
            rows.append(cells)
        return render_table_blocks(rows) + [block for cell in self.cells for block in cell]


class _Reader:
    """Reads one flow of text: the body, a note, a text box or a page header."""

    def __init__(self, document: _Document) -> None:
        self._document, self._paragraph, self._marker = document, Paragraph(), ""
        self._tables = [_Table()]  # The open tables, outermost first. The first is the flow itself, as one cell.
        self._cell_definitions: list[tuple[int, dict[str, int]]] = []
        self._cell_words: dict[str, int] = {}
        self._fallback_length, self._high_surrogate, self._is_contents_entry = 0, 0, False

    def read_blocks(self, group: Group, state: _State) -> list[Block]:
        self._end_paragraph(self._read_items(group, replace(state, paragraph_words={})), 0)
        return self._tables[0].cells[0]

    def _read_items(self, group: Group, state: _State) -> _State:
        for item in group.items:
            if isinstance(item, Group):
                self._fallback_length = 0
                self._read_group(item, state)
            elif isinstance(item, Word):
                self._read_word(item, state)
            else:
                data, self._fallback_length = item[self._fallback_length :], max(self._fallback_length - len(item), 0)
                font, encoding = self._document.fonts.get(state.font, ("", self._document.encoding))
                if is_symbol_font(font):
                    self._paragraph.add_text(data.decode("latin-1"), replace(state.style, font=font))
                else:
                    self._paragraph.add_text(data.decode(encoding, "replace"), state.style)
        return state

    def _read_group(self, group: Group, state: _State) -> None:
        name, paragraph = group.name, self._paragraph
        if name in ("footnote", "annotation", "shptxt", "dptxbxtext", "listtext", "pntext", *_MARGIN_GROUPS):
            style = replace(PLAIN, font_size=state.style.font_size)
            blocks = (
                []
                if state.style.is_omitted
                else _Reader(self._document).read_blocks(group, replace(state, style=style))
            )
            if name in _MARGIN_GROUPS:
                self._document.margins += blocks
            elif name in ("listtext", "pntext"):
                marker = "".join(block.text for block in blocks)
                self._marker = marker if marker != "o" and any(map(str.isalnum, marker)) else "-"
            elif name in ("footnote", "annotation"):
                paragraph.add_note(blocks, "Comment: " if name == "annotation" else "")
            else:
                paragraph.add_drawing(blocks)
        elif name == "mmath":
            paragraph.add_text(render_equation(self._convert_equation(group, state)), state.style)
        elif name == "field" and (text := self._evaluate_field(group, state)) is not None:
            paragraph.add_text(text, state.style)
        elif name == "upr":  # A code page version, and then the same text in Unicode.
            for unicode_group in group.get_groups("ud"):
                self._read_items(unicode_group, replace(state))
        elif name not in _SKIPPED_GROUPS and (not group.is_optional or name in ("shpinst", "nesttableprops", "do")):
            self._read_items(group, replace(state))

    def _evaluate_field(self, group: Group, state: _State) -> str | None:
        parts = (_Reader(self._document).read_blocks(part, _State(-1)) for part in group.get_groups("fldinst"))
        instruction = join_lines(block for blocks in parts for block in blocks)
        self._is_contents_entry |= fields.is_contents_entry(instruction, self._paragraph)
        return fields.evaluate_field(instruction)

    def _convert_equation(self, group: Group, state: _State) -> Element:
        """Convert a math group to Office Math. Its control words are the element names, after an "m"."""
        element = Element(group.name[1:] if group.name.startswith("m") else "")
        if group.name == "mr" or group.name.endswith(("Chr", "chr", "type")):
            text = join_lines(_Reader(self._document).read_blocks(group, replace(state)))
            element = Element("t") if group.name == "mr" else Element(element.tag, val=text)
            element.text = text
            return element
        for child in group.get_groups():
            converted = self._convert_equation(child, state)
            if child.name != "mmathPict":
                element.extend([converted] if converted.tag else converted)
        return element

    def _read_word(self, word: Word, state: _State) -> None:
        name, value = word
        if name in _STYLE_SWITCHES:
            state.style = replace(state.style, **{_STYLE_SWITCHES[name]: bool(value)})  # type: ignore[arg-type]
        elif name in _PARAGRAPH_WORDS:
            state.paragraph_words = state.paragraph_words | {name: value}
        elif name in _TEXT_BY_WORD:
            self._paragraph.add_text(_TEXT_BY_WORD[name], state.style)
        elif name in _CELL_WORDS:
            self._cell_words[name] = value
        match name:
            case "f":
                state.font = value
            case "fs":
                state.style = replace(state.style, font_size=value)
            case "plain":
                state.font, state.style = self._document.default_font, replace(PLAIN, font_size=24)
            case "nosupersub" | "sub":
                state.style = replace(state.style, is_superscript=False)
            case "pard":
                state.paragraph_words = {}
            case "uc":
                state.fallback_length = max(value, 0)
            case "u":
                self._add_code_unit(value & 0xFFFF, state)
            case "par" | "sect":
                if self._paragraph.runs or not state.style.is_omitted:
                    self._end_paragraph(state, state.paragraph_words.get("itap", state.paragraph_words.get("intbl", 0)))
                self._marker = ""
            case "cell" | "nestcell":
                self._end_paragraph(state, 1 if name == "cell" else max(state.paragraph_words.get("itap", 2), 2))
                self._tables[-1].cells.append([])
            case "trowd":
                self._cell_definitions, self._cell_words = [], {}
            case "cellx":
                self._cell_definitions.append((value, self._cell_words))
                self._cell_words = {"trhdr": 1} if "trhdr" in self._cell_words else {}
            case "row" | "nestrow" if len(self._tables) > 1:
                self._end_row()

    def _add_code_unit(self, code: int, state: _State) -> None:
        high_surrogate, self._high_surrogate = self._high_surrogate, code if 0xD800 <= code < 0xDC00 else 0
        text = (chr(high_surrogate) + chr(code)).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        font, _ = self._document.fonts.get(state.font, ("", ""))
        self._paragraph.add_text(decode_private_use_symbols(text.lstrip("\0"), font), state.style)
        self._fallback_length = state.fallback_length

    def _end_paragraph(self, state: _State, table_depth: int) -> None:
        table_count = min(max(table_depth, 0), _MAX_TABLE_DEPTH) + 1
        while len(self._tables) > table_count:
            blocks = self._tables.pop().render_blocks()
            self._tables[-1].cells[-1] += blocks
        self._tables += (_Table() for _ in range(table_count - len(self._tables)))
        words = state.paragraph_words
        name, level = self._document.styles.get(words.get("s", 0), ("", 0))
        level = words.get("outlinelevel", level - 1) + 1
        if not self._is_contents_entry and not is_contents_style(name):
            marker, depth = self._marker or "-" * bool(words.get("ls")), max(words.get("ilvl", 0), 0)
            self._tables[-1].cells[-1] += self._paragraph.build_blocks(level * (0 < level <= MAX_LEVEL), marker, depth)
        self._paragraph, self._marker, self._is_contents_entry = Paragraph(), "", False

    def _end_row(self) -> None:
        table, definitions = self._tables[-1], self._cell_definitions
        row, left = [], definitions[0][1].get("trleft", 0) if definitions else 0
        for index, blocks in enumerate(table.cells[:-1]):
            right, words = definitions[index] if index < len(definitions) else (left + 1, {})
            row.append(_Cell(left, right, words, blocks))
            left = right
        table.rows.append(row)
        table.cells = [[]]
