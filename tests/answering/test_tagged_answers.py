import random
import re
from itertools import pairwise

import numpy as np
import pytest

from askspan.answering.evidence_answers import is_explanation_question, rank_evidence
from askspan.answering.list_answers import expand_to_list, find_items, is_plural_question
from askspan.answering.passage_reading import PassageSpan
from askspan.reader.output import Span, TokenTags
from askspan.reader.reader import Reader
from askspan.reader.windows import map_tokens_to_sentences
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.types import Passage
from askspan.verification.verifier import VerifiedSpan

TEXT = "The shop is small. It sells rye bread, oat cakes and tea. All of it is made here. The yard is shut."


def create_span(text, answer, item_logits, evidence_logits=(0, 0, 0, 0)):
    """Tag each word with its value in `item_logits`, or with -5, and with the evidence logit of its sentence."""
    passage = PreparedPassage(Passage(document_id="shop", title="", text=text, start=0))
    matches = list(re.finditer(r"\w+|[^\w\s]", text))
    offsets = np.array([match.span() for match in matches])
    sentences = map_tokens_to_sentences(offsets, passage.sentences)
    items = np.array([item_logits.get(match[0], -5) for match in matches], np.float32)
    tags = TokenTags(offsets, sentences, np.array(evidence_logits, np.float32)[sentences], items)
    start = text.index(answer)
    sentence = next(sentence for sentence in passage.sentences if start < sentence[1])
    span = Span(start, start + len(answer), 5.0, sentence, 0)
    return PassageSpan(passage, VerifiedSpan(span, 1.0, None, None), [tags])


def tag_words(phrase):
    return dict.fromkeys(re.findall(r"\w+|[^\w\s]", phrase), 3)


def test_tagged_run_is_split_at_commas_and_conjunctions():
    span = create_span(TEXT, "rye bread", tag_words("rye bread, oat cakes and tea"))
    segment = expand_to_list("What does the shop sell?", span)
    assert [TEXT[start:end] for start, end in segment.items] == ["rye bread", "oat cakes", "tea"]
    assert segment.text == "It sells rye bread, oat cakes and tea."
    assert expand_to_list("Why is the shop popular?", span) is None


@pytest.mark.parametrize(
    ("text", "answer", "tagged"),
    [
        (TEXT, "rye bread", "rye bread"),
        (TEXT, "yard", "rye tea"),
        ("It opened on June 20, 2006.", "June 20, 2006", "June 20, 2006"),
        ("It rains between October and March.", "October and March", "October and March"),
    ],
    ids=["one item", "span outside the items", "date", "range"],
)
def test_phrase_has_no_items(text, answer, tagged):
    assert find_items("What goods are sold?", create_span(text, answer, tag_words(tagged))) == []


def test_items_are_ordered_and_disjoint_for_any_tags():
    rng, list_count = random.Random(0), 0
    for _ in range(200):
        logits = {word: rng.uniform(-4, 3) for word in tag_words(TEXT)}
        items = find_items(
            "What goods are sold?", create_span(TEXT, rng.choice(["rye bread", "oat cakes and tea", "is made"]), logits)
        )
        list_count += bool(items)
        assert all(first.start < first.end <= second.start for first, second in pairwise(items))
    assert list_count > 50


@pytest.mark.parametrize(
    ("question", "expected"),
    [("Which towns lie on the Tarn?", True), ("How many towns are there?", False), ("Which town has mills?", False)],
)
def test_is_plural_question(question, expected):
    assert is_plural_question(question) == expected


def test_evidence_includes_probable_neighbouring_sentences():
    (answer,) = rank_evidence([create_span(TEXT, "tea", {}, (-2, 3, 1, -1))])
    assert answer.text == "It sells rye bread, oat cakes and tea. All of it is made here."
    assert answer.probability == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize(
    ("question", "expected"),
    [("Why is the yard shut?", True), ("how does a kiln work", True), ("How many kilns are there?", False)],
)
def test_is_explanation_question(question, expected):
    assert is_explanation_question(question) == expected


@pytest.mark.parametrize(
    ("question", "uses_adapter"),
    [("Who mapped the lake?", False), ("who mapped the lake", True)],
)
def test_adapter_reads_search_queries(engine, monkeypatch, question, uses_adapter):
    readers, read = [], Reader.read
    monkeypatch.setattr(
        Reader, "read", lambda self, *args, **kwargs: readers.append(self) or read(self, *args, **kwargs)
    )
    assert engine.read(question, "Ida Voss mapped the lake.", force=True).calibrated
    assert {reader.is_adapted for reader in readers} == {uses_adapter}


@pytest.mark.parametrize(
    "question", ["which towns does the tarn flow through", "Which towns does the Tarn flow through?"]
)
def test_list_in_prose_gives_items(engine, question):
    context = "The Tarn rises on the moor. It flows through Aldwick, Brayford and Corham before it reaches the sea."
    answer = engine.read(question, context)
    assert answer.kind == "list"
    assert [context[item.start : item.end] for item in answer.candidates[0].items] == ["Aldwick", "Brayford", "Corham"]
    assert engine.read(question, context, kind="span").kind == "span"
    assert engine.read("where does the tarn rise", context).kind == "span"
