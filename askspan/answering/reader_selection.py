"""Choose between the default reader's public upper layers and its adapted ones."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from askspan.answering.passage_reading import PassageSpan
from askspan.reader.reader import Reader
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.inference import InferenceTask
from askspan.text.chunking import find_table_rows

_TAGGED_NEIGHBOURS = 2


def select_reader(reader: Reader, question: str, passages: Sequence[PreparedPassage]) -> Reader:
    """Return `reader` for a search query, or for `passages` with sections or tables.

    A well-formed question about plain prose gets the public layers, which are more accurate on those.
    """
    is_structured = any(passage.original.section or find_table_rows(passage.text) for passage in passages)
    return reader if question[0].islower() or is_structured else reader.without_adapter


def attach_tags(reader: Reader, question: str, span: PassageSpan) -> InferenceTask[PassageSpan]:
    """Return `span` with the tags of the adapted `reader`, for the sentences around it, if it has none."""
    if span.tags or not reader.is_adapted:
        return span
    passage = span.passage
    index = bisect_left(passage.sentences, (span.verified.span.start + 1,)) - 1
    indices = range(max(index - _TAGGED_NEIGHBOURS, 0), min(index + _TAGGED_NEIGHBOURS + 1, len(passage.sentences)))
    output = yield from reader.read(
        question, passage.text, title=passage.title, sentences=passage.sentences, sentence_indices=indices
    )
    return replace(span, tags=output.tags)
