"""Layout analysis: from positioned text to headings, paragraphs, list items, table rows and notes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from askspan.index_build.sources.blocks import Block
from askspan.index_build.sources.pdf import footnotes, headings, paragraphs
from askspan.index_build.sources.pdf.columns import split_columns
from askspan.index_build.sources.pdf.hyphenation import LineJoiner
from askspan.index_build.sources.pdf.margins import remove_running_rows
from askspan.index_build.sources.pdf.page import Page, Row, Span, group_rows, merge_spans
from askspan.index_build.sources.pdf.paragraphs import Paragraph
from askspan.index_build.sources.pdf.rendering import Element, Note, PageBreak, render_elements
from askspan.index_build.sources.pdf.ruled_tables import Table, extract_ruled_tables
from askspan.index_build.sources.pdf.unruled_tables import build_continued_row, iter_tables_and_rows

_DEFAULT_LINE_SPACING = 1.4
_CONTENTS_ENTRY = re.compile(r" \.\.\. (?:\d[\d, –-]{0,60}|[ivx]{1,6})\Z")
_CATEGORY_LABEL = re.compile(r"\[[A-Z][A-Za-z -]{3,40}\]")  # Texinfo puts it in the right margin of a definition.
_MAX_HEADING_GAP = 4  # In ems.
_MAX_MARKER_GAP = 3
_MIN_DEFINITION_CHARS = 50  # A longer span after a gap is the first line of a term's definition.


@dataclass(frozen=True, slots=True)
class _BodyStyle:
    size: float
    line_spacing: float
    """The distance between baselines, in ems."""


def iter_blocks(pages: Sequence[Page]) -> Iterator[Block]:
    """Yield the blocks of a document in reading order."""
    _remove_watermarks(pages)
    page_rows = [group_rows(page.spans) for page in pages]
    style = _measure_body_style(page_rows)
    remove_running_rows(pages, page_rows, style.size)
    joiner = LineJoiner(span.text for page in pages for span in page.spans)
    elements: list[Element] = []
    inferred_headings: list[Paragraph] = []
    open_paragraph: Paragraph | None = None
    open_table: Table | None = None
    for page_index, (page, rows) in enumerate(zip(pages, page_rows, strict=True)):
        regions, notes = _analyze_page(page, rows, style, joiner, open_table)
        page_elements: list[Element] = []
        needs_page_break = page_index > 0
        for region in regions:
            inferred_headings += _infer_headings(region, style.size)
            first, last = region[0], region[-1]
            if open_paragraph and isinstance(first, Paragraph) and paragraphs.is_continued_by(open_paragraph, first):
                if needs_page_break and not page_elements:
                    open_paragraph.page_starts.add(len(open_paragraph.lines))
                    needs_page_break = False
                open_paragraph.lines += first.lines
                del region[0]
                open_paragraph.left_edge, open_paragraph.right_edge = first.left_edge, first.right_edge
            if region:
                open_paragraph = last if isinstance(last, Paragraph) else None
            page_elements += region
        if page_index == 0 and len(pages) > 1:
            headings.reduce_title_page(page_elements, inferred_headings)
        open_table = page_elements[-1] if page_elements and isinstance(page_elements[-1], Table) else None
        if not regions:
            open_paragraph = None
        elements += [PageBreak()] * needs_page_break + _insert_notes(page_elements, notes, open_paragraph)
        if notes and not page_elements:
            open_paragraph = None  # Its text on a later page would precede this page's notes.
    all_headings = [element for element in elements if isinstance(element, Paragraph) and element.heading_level]
    headings.assign_levels(all_headings, set(inferred_headings))
    return render_elements(elements, joiner)


def _remove_watermarks(pages: Sequence[Page]) -> None:
    """Remove rotated text that most pages repeat."""
    counts = Counter(text for page in pages for text in {span.text for span in page.rotated_spans})
    for page in pages:
        if page.spans:
            page.rotated_spans = [span for span in page.rotated_spans if counts[span.text] <= max(1, len(pages) / 2)]


def _measure_body_style(page_rows: list[list[Row]]) -> _BodyStyle:
    """Return the most common font size and line spacing. If most text is monospace, none of it counts as code."""
    spans = [span for rows in page_rows for row in rows for span in row]
    if sum(len(span.text) for span in spans if span.is_monospace) > 0.85 * sum(len(span.text) for span in spans):
        for span in spans:
            span.is_monospace = False
    sizes: Counter[float] = Counter()
    for span in spans:
        if not span.is_monospace:
            sizes[round(span.size, 1)] += len(span.text)
    size = max(sizes, key=sizes.__getitem__, default=1.0)
    spacings = Counter(
        round((row[0].baseline - previous[0].baseline) / size, 1)
        for rows in page_rows
        for previous, row in pairwise(rows)
        if len(previous[0].text) > 30 and previous[0].text[-1] not in ".:!?" and abs(row[0].size - size) < 0.5
    )
    spacing = next((spacing for spacing, _ in spacings.most_common() if 1 <= spacing < 2.5), _DEFAULT_LINE_SPACING)
    return _BodyStyle(size, max(spacing, 1.2))


def _analyze_page(
    page: Page, rows: list[Row], style: _BodyStyle, joiner: LineJoiner, open_table: Table | None
) -> tuple[list[list[Paragraph | Table]], list[Note]]:
    """Return the paragraphs and tables of each region of `page`, and its notes. `open_table` ends the page before."""
    tables, spans = extract_ruled_tables(page, [span for row in rows for span in row])
    # An empty span stands in for each table, so that the table gets its position in the reading order.
    placeholders = {
        Span("", table.column_lefts[0], table.right, table.top + style.size, style.size): table for table in tables
    }
    if tables:
        for placeholder, table in placeholders.items():
            placeholder.order = min(span.order for row in table.rows for cell in row for span in cell.spans)
        rows = group_rows([*spans, *placeholders])
    regions = list(split_columns([_attach_markers(row) for row in rows])) if rows else []
    if page.outline:
        headings.mark_bookmarked_rows(regions, page.outline)
    note_lines: list[list[str]] = []
    results: list[list[Paragraph | Table]] = []
    for region in regions:
        if region[-1][0].baseline > page.height / 2 or region is regions[-1]:
            start = footnotes.find_footnote_start(region, page.horizontal_rules, style.size)
            for index, row in enumerate(region[start:]):
                text = merge_spans(row).text
                if index == 0 or footnotes.starts_note(text):
                    note_lines.append([])
                note_lines[-1].append(text)
            del region[start:]
        elements = list(_iter_region_elements(region, page, placeholders, style))
        if open_table and not results and isinstance(elements[0], Paragraph) and len(elements[0].lines) == 1:
            elements[0] = build_continued_row(region[0], open_table) or elements[0]
        results.append(elements)
    rotated_lines = [[span.text for span in page.rotated_spans]] if page.rotated_spans else []
    notes = [*map(joiner.join_lines, note_lines + rotated_lines), *page.comments]
    return results, [Note(text) for text in notes]


def _attach_markers(row: Row) -> Row:
    """Join a list marker or note mark to the text after it, and the parts of a tagged heading or contents entry."""
    if len(row) == 1:
        return row
    if all(span.heading_level for span in row):
        return [merge_spans(row)]
    result = [row[0]]
    for span in row[1:]:
        previous = result[-1]
        is_close = span.text and span.left - previous.right < _MAX_MARKER_GAP * span.size
        is_marker = paragraphs.MARKER.fullmatch(previous.text) or footnotes.MARK.fullmatch(previous.text)
        is_empty_cell = previous.text in ("-", "–", "—", "o") and len(row) > 2
        if is_close and is_marker and not is_empty_cell:
            result[-1] = merge_spans([previous, span])
            if previous.text == "o":
                result[-1].text = f"•{result[-1].text[1:]}"
        else:
            result.append(span)
    return result


def _iter_region_elements(
    rows: list[Row], page: Page, placeholders: dict[Span, Table], style: _BodyStyle
) -> Iterator[Paragraph | Table]:
    right_edges = sorted(row[-1].right for row in rows)
    # A few lines, such as long URLs, may run into the margin.
    edges = min(row[0].left for row in rows), right_edges[-1 - len(rows) // 12]
    prepared: list[Row] = []
    for row in rows:
        if len(row) > 1 and placeholders and any(span in placeholders for span in row):
            prepared += ([span] for span in row)
        else:
            prepared.append([_merge_row(row)] if len(row) > 1 and _is_single_line(row, style) else row)
    items = (
        item if isinstance(item, Table) else placeholders.get(item[0]) or _merge_row(item)
        for item in iter_tables_and_rows(prepared, page.horizontal_rules)
    )
    for is_table, group in groupby(items, lambda item: isinstance(item, Table)):
        if is_table:
            yield from (item for item in group if isinstance(item, Table))
        else:
            lines = [item for item in group if isinstance(item, Span)]
            yield from paragraphs.group_lines(lines, edges, style.line_spacing)


def _is_single_line(row: Row, style: _BodyStyle) -> bool:
    """Return whether the gaps in `row` are those of code, a signature, a contents entry or a numbered heading."""
    if len(row) == 2 and _CATEGORY_LABEL.fullmatch(row[1].text):
        return True
    has_line_number = row[0].text.isdecimal() and row[0].size < 0.95 * row[1].size
    if all(span.is_monospace for span in row[has_line_number:]):
        return True
    if _CONTENTS_ENTRY.search(" ".join([s.text for s in row[-3:]])):
        return True
    is_emphasized = row[1].is_bold or row[1].size > 1.1 * style.size
    return len(row) == 2 and is_emphasized and bool(paragraphs.SECTION_NUMBER.fullmatch(row[0].text))


def _merge_row(row: Row) -> Span:
    line = merge_spans(row)
    if len(row) > 1 and _CATEGORY_LABEL.fullmatch(label := row[-1].text):
        line.text = f"{label} {line.text.removesuffix(label).rstrip()}"  # The signature continues on the next line.
        return line
    is_entry = len(row) > 1 and row[-1].left - row[-2].right > _MAX_HEADING_GAP * line.size and not line.is_monospace
    is_entry &= len(row[-1].text) < _MIN_DEFINITION_CHARS
    line.is_standalone |= is_entry or ("..." in line.text and bool(_CONTENTS_ENTRY.search(line.text)))
    return line


def _infer_headings(region: list[Paragraph | Table], body_size: float) -> list[Paragraph]:
    """Mark and return the paragraphs whose font makes them headings. Join the parts of one heading."""
    inferred: list[Paragraph] = []
    result: list[Paragraph | Table] = []
    for element, following in zip(region, [*region[1:], None], strict=True):
        if isinstance(element, Paragraph):
            is_above_table = isinstance(following, Table)
            if not element.heading_level and headings.has_heading_style(element, body_size, is_above_table):
                element.heading_level = 1
                inferred.append(element)
            previous = result[-1] if result else None
            label = next((heading for heading in inferred[-2:] if heading is previous), None)
            if element.heading_level and label and headings.is_first_part(label, element):
                element.lines[:0] = label.lines
                label.heading_level = 0
                result.pop()
        result.append(element)
    region[:] = result
    for heading in inferred:
        if len(heading.lines) == 1 and heading.lines[0].text.isdecimal():
            heading.heading_level = 0
    return [heading for heading in inferred if heading.heading_level]


def _insert_notes(elements: list[Element], notes: list[Note], last_paragraph: Paragraph | None) -> list[Element]:
    """Put each note after the paragraph with its mark, but before `last_paragraph`, which may leave the page."""
    if not notes:
        return elements
    end = len(elements)
    while end and isinstance(last := elements[end - 1], Paragraph) and last.is_code:
        end -= 1
    if last_paragraph and end == len(elements) > 0 and not paragraphs.ends_sentence(last_paragraph.lines[-1].text):
        end -= 1
    has_marks = any(footnotes.MARK.match(note.text) for note in notes)
    indexes = {
        mark: index
        for index, element in reversed(list(enumerate(elements)))
        if has_marks and isinstance(element, Paragraph)
        for mark in footnotes.MARK.findall(" ".join([line.text for line in element.lines]))
    }
    inserted: dict[int, list[Note]] = {}
    for note in notes:
        index = indexes.get(match[0], end) + 1 if (match := footnotes.MARK.match(note.text)) else end
        while index < end and isinstance(item := elements[index], Paragraph) and (item.marker or item.is_code):
            index += 1  # A note would separate a list or a listing from its lead-in.
        inserted.setdefault(min(index, end), []).append(note)
    result: list[Element] = []
    for index, element in enumerate(elements):
        result += *inserted.get(index, ()), element
    return [*result, *inserted.get(len(elements), ())]
