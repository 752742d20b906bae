from hypothesis import given
from hypothesis import strategies as st

from askspan.answering.executor import run_task
from askspan.answering.sentence_selector import SNIPPET_CHARACTERS, build_snippet, select_sentences
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.types import Passage

FILLER = "Geese spend the winter on the marshes. " * 12
TEXT = f"{FILLER}The great bell was cast in Aarau in 1688. {FILLER}".strip()
QUESTION = "When was the great bell cast?"


def prepare_passage(text):
    return PreparedPassage(Passage(document_id="a", title="", text=text, start=0))


def test_select_sentences_keeps_matching_sentence_and_drops_most_others():
    indices = select_sentences(QUESTION, prepare_passage(TEXT), 0.02)
    assert 12 in indices
    assert len(indices) <= 3


def test_select_sentences_keeps_answer_sentence_beside_higher_scoring_distractor():
    text = "It rained. Geese came. The bell dates from 1688. It snowed. Ice came. A great bell was cast in 1901."
    assert select_sentences(QUESTION, prepare_passage(text), 1.0) == [2, 5]


def test_snippet_is_short_and_contains_matching_sentence():
    snippet = build_snippet(QUESTION, prepare_passage(TEXT)).text
    assert "cast in Aarau" in snippet
    assert SNIPPET_CHARACTERS <= len(snippet) < SNIPPET_CHARACTERS + 60


@given(st.text(max_size=40), st.lists(st.text(max_size=30), max_size=8))
def test_select_sentences_keeps_at_least_two(question, pieces):
    passage = prepare_passage(". ".join(pieces))
    indices = select_sentences(question, passage, 0.1)
    assert set(indices) <= set(range(len(passage.sentences)))
    assert len(indices) >= min(len(passage.sentences), 2)


def test_reader_predicts_spans_only_in_selected_sentences(engine):
    output = run_task(engine.models.get_reader().read(QUESTION, TEXT, sentence_indices=[3, 12]))
    assert TEXT[output.spans[0].start : output.spans[0].end] == "1688"
    assert {span.sentence for span in output.spans} <= {output.sentences[3], output.sentences[12]}
