"""Constraints that a passage's structure puts on its answers: headings, FAQ entries and table rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

from askspan.reader.output import Span
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.text.chunking import MAX_CHARS, TABLE_ROW, find_table_rows
from askspan.text.squad_metrics import normalize_answer
from askspan.text.terms import find_term_keys

_COLUMN_HEADER = re.compile(r"(?:^|; )([^\n;:]{1,80}): ", re.MULTILINE)
_ROW_QUESTION = re.compile(r"(?:who|whose|which|how many)\b", re.IGNORECASE)
_NAME_CELL = re.compile(r"(?:^[^:]*|(?<=; )(?:\w+ )?(?:name|title)): ([^;]*)", re.IGNORECASE)
_QUESTION_LABEL = re.compile(r"^(?:Q?[\d.]*\d[.:)]?|Q[.:]) +")


def filter_table_rows(question: str, passage: PreparedPassage, indices: Sequence[int] | None) -> Sequence[int] | None:
    """Remove from the sentence `indices` each table row that matches fewer question terms than another.

    Rows look alike, so the reader and the verifier would take a neighbouring row's values for the context of a row.
    """
    if len(rows := find_table_rows(passage.text)) < 2:
        return indices
    counts = [_count_row_matches(question, passage.text[start:end]) for start, end in rows]
    if (top_count := max(counts)) == min(counts):
        return indices
    row_index, kept = 0, []
    selected = range(len(passage.sentences)) if indices is None else set(indices)
    for index, (start, _) in enumerate(passage.sentences):
        while row_index < len(rows) - 1 and rows[row_index][1] <= start:
            row_index += 1
        is_row = rows[row_index][0] <= start < rows[row_index][1]
        if (counts[row_index] == top_count) if is_row else (index in selected):
            kept.append(index)
    return kept


def find_outmatched_records(question: str, passages: Sequence[PreparedPassage]) -> set[PreparedPassage]:
    """Return the one-row passages that only mention what the question names, if an equally matching row is named so.

    A row that matches fewer terms is kept, since dense retrieval may have found it by a paraphrase.
    """
    counts = {
        passage: _count_row_matches(question, passage.text)
        for passage in passages
        if find_table_rows(passage.text) == [(0, len(passage.text))]
    }
    return {
        passage
        for passage, count in counts.items()
        for other, other_count in counts.items()
        if other.title == passage.title and count[0] == other_count[0] and count[1] < other_count[1]
    }


def _count_row_matches(question: str, row: str) -> tuple[int, int]:
    """Count the question terms in `row`, and then those in the cells that name it.

    A name may also be in other rows, as their manager or supplier. Only a question for a row's name is about those.
    """
    terms = find_term_keys(question)
    name_cells = "" if _ROW_QUESTION.match(question) else " ".join(_NAME_CELL.findall(row))
    return len(terms & find_term_keys(row)), len(terms & find_term_keys(name_cells))


def remove_label(question: str, passage: PreparedPassage, span: Span) -> Span | None:
    """Return `span` without a leading heading or column header, or None if it is only a header or a question."""
    if span.start < passage.heading_end and (body := passage.text[passage.heading_end : span.end].lstrip()):
        return replace(span, start=span.end - len(body))
    if span.start < passage.heading_end:
        terms = find_term_keys(passage.text[span.start : span.end])
        return None if _is_faq_entry(passage) or terms <= find_term_keys(question) else span
    if row := find_table_row(passage, span):
        for header in _COLUMN_HEADER.finditer(passage.text, *row.span()):
            if header.start(1) <= span.start < header.end():
                return replace(span, start=header.end()) if header.end() < span.end else None
    return span


def is_keyed_value(passage: PreparedPassage, span: Span) -> bool:
    """Return whether `span` is in a table row or directly below an FAQ's question, which state all that it is about."""
    return _is_faq_answer(passage, span) or bool(find_table_row(passage, span))


def answers_same_question(question: str, passage: PreparedPassage, span: Span) -> bool:
    """Return whether `span` is directly below an FAQ's question that has the words of `question`."""
    if not _is_faq_answer(passage, span):
        return False
    return normalize_answer(_QUESTION_LABEL.sub("", passage.original.section[-1])) == normalize_answer(question)


def _is_faq_answer(passage: PreparedPassage, span: Span) -> bool:
    """Return whether `span` is in the first sentence below an FAQ's question."""
    return _is_faq_entry(passage) and not passage.text[passage.heading_end : span.sentence[0]].strip()


def _is_faq_entry(passage: PreparedPassage) -> bool:
    return bool(passage.heading_end) and passage.original.section[-1].endswith("?")


def find_table_row(passage: PreparedPassage, span: Span) -> re.Match[str] | None:
    return TABLE_ROW.match(passage.text, passage.text.rfind("\n", max(span.start - MAX_CHARS, 0), span.start) + 1)
