"""Assemble formatted runs into blocks, and blocks into table cells. Shared by all office formats."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from askspan.index_build.sources import limits
from askspan.index_build.sources.blocks import Block, BlockKind
from askspan.index_build.sources.plain_text import to_superscript
from askspan.index_build.sources.symbol_fonts import decode_symbol_text
from askspan.index_build.sources.tables import Cell, iter_row_blocks, render_row

MAX_NAME_CHARS = 100  # Of a font, style or sheet. A name is stored once, and used for many runs or rows.
_MAX_HEADING_CHARS = 200
_MAX_TITLE_CHARS = 80  # A longer heading with a full stop is a clause, and a longer bold line is emphasis.
_HEADING_STYLE = re.compile(r"heading ?([1-9])|title", re.IGNORECASE)
_CONTENTS_STYLE = re.compile(r"(toc|contents|index) ?\d+|(toc|contents) ?heading|table of figures", re.IGNORECASE)
_NOT_A_TITLE = re.compile(r"[.,;:!。]$|: |\n|^[\W\d]*$|^(Figure|Table) \d")
_SECTION_NUMBER = re.compile(r"\d+((?:\.\d+)*)\.? ")
_PAGE_LABEL = re.compile(r"\W*(page\W*(of\W*)?)?", re.IGNORECASE)  # What remains of a page number.
_SPACES = re.compile(r"[ \t]{2,}|\t")
_INVISIBLE = re.compile("[\0-\x08\x0b-\x1f\xad\ue000-\uf8ff]")  # Controls, soft hyphens and undecoded symbols.


@dataclass(frozen=True, slots=True)
class TextStyle:
    """The character formatting that affects the stored text or the document structure."""

    is_hidden: bool = False
    is_struck: bool = False
    is_superscript: bool = False
    is_bold: bool = False
    font: str = ""
    font_size: float = 0

    @property
    def is_omitted(self) -> bool:
        return self.is_hidden or self.is_struck


PLAIN = TextStyle()


@dataclass(frozen=True, slots=True)
class _StyledBlock(Block):
    is_bold: bool = False
    font_size: float = 0


@dataclass(slots=True)
class Paragraph:
    """A paragraph under construction."""

    runs: list[tuple[str, TextStyle]] = field(default_factory=list)
    attachments: list[Block] = field(default_factory=list)
    """Notes, text boxes and drawings anchored in the paragraph. They follow it, so that its sentences stay whole."""

    def add_text(self, text: str, style: TextStyle = PLAIN) -> None:
        if text and not style.is_omitted:
            self.runs.append((decode_symbol_text(text, style.font), style))

    def add_note(self, blocks: Iterable[Block], label: str = "") -> None:
        if text := " ".join(join_lines(blocks).split()):
            self.attachments.append(Block("note", label + text))

    def add_drawing(self, blocks: Iterable[Block]) -> None:
        """Attach the blocks of a text box or drawing. A heading in it does not start a section of the body."""
        self.attachments += (Block("note", block.text) if block.kind == "heading" else block for block in blocks)

    def render_text(self) -> str:
        groups = groupby(self.runs, lambda run: run[1].is_superscript)
        texts = ((is_superscript, "".join(text for text, _ in runs)) for is_superscript, runs in groups)
        text = "".join(to_superscript(text) if is_superscript else text for is_superscript, text in texts)
        return _SPACES.sub(" ", _INVISIBLE.sub("", text)).strip()

    def build_blocks(self, heading_level: int = 0, marker: str = "", depth: int = 0) -> list[Block]:
        """Return the paragraph as a heading, a list item with `marker` or plain text, and then its attachments."""
        if not (text := self.render_text()):
            return self.attachments
        kind: BlockKind = "item" if marker else "paragraph"
        if heading_level and len(text) <= (_MAX_TITLE_CHARS if text.endswith(".") else _MAX_HEADING_CHARS):
            kind, depth, text = "heading", heading_level, text if marker in ("", "-") else f"{marker} {text}"
        is_bold = all(style.is_bold for run_text, style in self.runs if not run_text.isspace())
        font_size = max(self.runs, key=lambda run: len(run[0].strip()))[1].font_size
        return [_StyledBlock(kind, text, depth, marker, is_bold, font_size), *self.attachments]


def parse_integer(value: str | None, default: int = 0) -> int:
    """Parse the integer at the start of an attribute, or return `default`."""
    return int(match[0]) if value and (match := re.match(r"-?\d{1,10}", value)) else default


def get_heading_level(style_name: str) -> int:
    """Return the level of a built-in heading style, or 0. Files store these names in English in every locale."""
    return int(match[1] or 1) if (match := _HEADING_STYLE.fullmatch(style_name)) else 0


def is_contents_style(style_name: str) -> bool:
    """Return whether the style is for a generated table of contents or index, which only repeats the document."""
    return bool(_CONTENTS_STYLE.fullmatch(style_name))


def join_lines(blocks: Iterable[Block]) -> str:
    """Return the text of `blocks`, one per line, with list numbers and without bullets."""
    lines, size = [], 0
    for block in blocks:
        lines.append(f"{block.marker} {block.text}" if block.kind == "item" and block.marker != "-" else block.text)
        limits.check_size(size := size + len(lines[-1]), "A cell or note")
    return "\n".join(lines)


@dataclass(slots=True)
class BlockCell:
    """A table cell whose content is still a list of blocks."""

    blocks: list[Block]
    is_header: bool = False
    column_span: int = 1
    row_span: int = 1
    continues_above: bool = False
    """Whether the cell is part of a merged cell. Word formats store such parts, and no spans."""
    continues_left: bool = False


def render_table_blocks(rows: Sequence[Sequence[BlockCell]], *, has_styled_header: bool = False) -> list[Block]:
    """Return a block per row of a data table. A table that only arranges the page yields its content unchanged.

    `has_styled_header` means that the table style highlights the first row. That is the default for a new table, so
    it is no evidence for two columns, which may be labels and values.
    """
    rows = list(_merge_continued_cells(rows))
    cells = [cell for row in rows for cell in row]
    if all(len(row) < 2 for row in rows) or any(_has_section(cell.blocks) for cell in cells):
        return [block for cell in cells for block in cell.blocks]
    # A note stays in its cell. In the first row it follows the table, or it would be repeated with the header.
    table = [[_flatten_cell(cell) for cell in row] for row in rows]
    if all(cell.is_header for cell in table[-1] if cell.text) and any(cell.text for cell in table[-1]):
        # "Repeat as header row" was applied to the whole table.
        table[1:] = ([replace(cell, is_header=False) for cell in row] for row in table[1:])
    header_notes: list[Block] = []
    for index, cell in enumerate(rows[0]):
        table[0][index] = _flatten_cell(replace(cell, blocks=[block for block in cell.blocks if block.kind != "note"]))
        if has_styled_header and len(rows[0]) > 2:
            table[0][index] = replace(table[0][index], is_bold=True)
        label = table[0][index].text[:_MAX_TITLE_CHARS]
        header_notes += (Block("note", render_row([(label, note.text)])) for note in cell.blocks if note.kind == "note")
    return [*iter_row_blocks(table), *header_notes]


def _merge_continued_cells(rows: Iterable[Sequence[BlockCell]]) -> Iterator[list[BlockCell]]:
    cells_above: dict[int, BlockCell] = {}
    for row in rows:
        cells: list[BlockCell] = []
        cell_by_column, column = {}, 0
        for cell in row:
            if cell.continues_above and column in cells_above:
                above = cell_by_column[column] = cells_above[column]
                above.row_span += above is not cell_by_column.get(column - 1)
            elif cell.continues_left and column - 1 in cell_by_column:
                cell_by_column[column] = cell_by_column[column - 1]
                if cells and cells[-1] is cell_by_column[column]:
                    cells[-1].column_span += cell.column_span
            else:
                cells.append(cell)
                cell_by_column[column] = cell
            column += cell.column_span
        cells_above = cell_by_column
        yield cells


def _has_section(blocks: Sequence[Block]) -> bool:
    kinds = [block.kind for block in blocks if block.kind != "note"]
    return "heading" in kinds and kinds[-1] != "heading"


def _flatten_cell(cell: BlockCell) -> Cell:
    content = [block for block in cell.blocks if block.kind != "note"]
    text = join_lines(content) + "".join(f" ({block.text})" for block in cell.blocks if block.kind == "note")
    is_bold = bool(content) and all(block.kind == "heading" or is_bold_block(block) for block in content)
    return Cell(text.strip(), cell.is_header, cell.column_span, cell.row_span, is_bold)


def is_bold_block(block: Block) -> bool:
    return isinstance(block, _StyledBlock) and block.is_bold


def infer_headings(blocks: list[Block]) -> list[Block]:
    """Convert short bold or large lines to headings below the styled ones.

    Where the author uses heading styles, a line that is merely bold is emphasis: it must also be numbered or large.
    """
    styled_levels = [block.level for block in blocks if block.kind == "heading"]
    char_counts: Counter[float] = Counter()
    for block in blocks:
        if isinstance(block, _StyledBlock):
            char_counts[block.font_size] += len(block.text)
    body_size = max(char_counts, key=char_counts.__getitem__, default=0)
    candidates = [_rank_title(block, body_size, is_bold_enough=len(styled_levels) < 2) for block in blocks]
    ranks: dict[int, tuple[float, int]] = {}
    for index in reversed(range(len(blocks) - 1)):
        rank, next_rank = candidates[index : index + 2]
        # A heading is followed by body text or a subheading. Consecutive lines of one rank are a cover or a list.
        if rank and (next_rank > rank and index + 1 in ranks if next_rank else blocks[index + 1].kind != "heading"):
            ranks[index] = rank
    levels = {rank: level for level, rank in enumerate(sorted(set(ranks.values())), max(styled_levels, default=0) + 1)}
    return [
        Block("heading", join_lines([block]), levels[ranks[index]]) if index in ranks else block
        for index, block in enumerate(blocks)
    ]


def _rank_title(block: Block, body_size: float, *, is_bold_enough: bool) -> tuple[float, int] | None:
    """Return a key that sorts outer headings first, or None if `block` does not look like a heading."""
    if not isinstance(block, _StyledBlock) or block.kind == "heading" or len(block.text) > _MAX_TITLE_CHARS:
        return None
    if _NOT_A_TITLE.search(block.text) or (block.marker == "-" and not block.text.isupper()):
        return None
    number = _SECTION_NUMBER.match(join_lines([block]))
    if block.is_bold and block.font_size >= body_size:
        is_prominent = is_bold_enough or bool(number) or block.font_size > body_size
    else:
        is_prominent = block.font_size > 1.25 * body_size > 0
    return (-block.font_size, number[1].count(".") if number else block.level) if is_prominent else None


def prepend_margins(margin_blocks: Iterable[Block], body: list[Block]) -> list[Block]:
    """Return each distinct line of the page headers and footers once, outside every section, and then `body`."""
    texts = dict.fromkeys(block.text for block in margin_blocks if not _PAGE_LABEL.fullmatch(block.text))
    return [*(Block("note", text) for text in texts), *infer_headings(body)]
