from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import askspan
from askspan import Document
from askspan.errors import InputError, LimitError
from askspan.evaluation.data import load_examples
from askspan.retriever import prepared_passage
from askspan.text.squad_metrics import compute_f1

MODES = ["fast", "balanced", "accurate"]
QUESTIONS = load_examples(Path(__file__).parents[2] / "examples/questions.jsonl")
BRIDGE = Document(
    id="bridge",
    title="Sill Bridge",
    text="The Sill Bridge was built in 1742 by the mason Tomas Lind. In 1903 the county bought it from Ida Voss.",
)


@pytest.fixture(params=[True, False], ids=["hybrid", "lexical"])
def empty_engine(request, tmp_path, engine):
    with askspan.create(tmp_path / "index", dense=request.param) as created:
        created.models = engine.models
        yield created


@pytest.mark.parametrize("mode", MODES)
def test_sample_questions_are_answered_with_valid_offsets(engine, mode):
    for example in QUESTIONS:
        answer = engine.ask(example.question, mode=mode)
        assert compute_f1(answer.answer, example.golds) >= 0.5, (example.question, answer)
        for candidate in answer.candidates:
            assert engine.get(candidate.document_id).text[candidate.start : candidate.end] == candidate.text
            assert candidate.evidence[candidate.start - candidate.evidence_start :].startswith(candidate.text)


@pytest.mark.parametrize("mode", MODES)
def test_single_document_answers_questions_and_abstains_on_hard_negatives(empty_engine, mode):
    empty_engine.add([BRIDGE])
    assert "Tomas Lind" in empty_engine.ask("Who built the Sill Bridge?", mode=mode).answer
    assert empty_engine.ask("when was the sill bridge built", mode=mode).answer == "1742"
    for question in [
        "Who built the Fen Bridge?",
        "Who built the Sill Bridge in 1896?",
        "Who did the county sell the Sill Bridge to?",
        "What is the capital of Peru?",
    ]:
        assert empty_engine.ask(question, mode=mode).answer is None, question


@pytest.mark.parametrize("mode", MODES)
def test_abstains_on_different_year_or_antonym(empty_engine, mode):
    empty_engine.add([Document(id="regatta", text="Mara Quist won the Orm Regatta in 2011. She trains in Sillmouth.")])
    assert empty_engine.ask("Who won the Orm Regatta in 2011?", mode=mode).answer == "Mara Quist"
    for question in ["Who won the Orm Regatta in 2012?", "Who lost the Orm Regatta in 2011?"]:
        assert empty_engine.ask(question, mode=mode).answer is None, question


def test_abstention_names_unsupported_phrase_and_force_overrides_it(engine):
    question = "Who built the Sill Bridge in 1896?"
    abstained, forced = engine.ask(question), engine.ask(question, force=True)
    assert (abstained.answer, abstained.reason) == (None, 'nothing supports "in 1896"')
    assert forced.answer == abstained.candidates[0].text
    assert forced.confidence == abstained.confidence
    assert engine.ask(question, threshold=abstained.confidence).answer == forced.answer


def test_irrelevant_passages_change_neither_answer_nor_confidence(empty_engine):
    empty_engine.add([Document(id="bell", text="The bell was cast in Aarau.")])
    confidences = []
    for count in (0, 5, 50):
        empty_engine.add(Document(id=f"idle-{number}", text="Tuesday.") for number in range(count))
        answer = empty_engine.ask("Where was the bell cast?")
        assert answer.answer == "Aarau"
        confidences.append(answer.confidence)
    assert max(confidences) - min(confidences) < 0.05


def test_an_answer_in_several_documents_appears_once(empty_engine):
    empty_engine.add(Document(id=str(number), text="The bell was cast in Aarau.") for number in range(12))
    answer = empty_engine.ask("Where was the bell cast?", top_k=25)
    assert answer.answer == "Aarau"
    assert [candidate.text for candidate in answer.candidates].count("Aarau") == 1


def test_agreeing_poisoned_passages_do_not_outrank_correct_passage(empty_engine):
    poisoned = "The Sill Bridge has five arches. The Fen Bridge was built in {} by the mason Carl Eke."
    empty_engine.add([BRIDGE, *(Document(id=str(year), text=poisoned.format(year)) for year in (1801, 1802, 1803))])
    assert "Tomas Lind" in empty_engine.ask("Which mason built the Sill Bridge?").answer


def test_the_top_k_is_a_prefix_of_the_next(engine):
    rankings = [engine.ask("Who designed the Fen Bridge?", top_k=k).candidates for k in (1, 2, 3, 25)]
    assert all(short == rankings[-1][: len(short)] for short in rankings)
    confidences = [candidate.confidence for candidate in rankings[-1]]
    assert confidences == sorted(confidences, reverse=True)


def test_empty_index_and_single_word_documents(empty_engine):
    assert empty_engine.ask("Where is it?").candidates == ()
    assert empty_engine.ask("Where is it?").confidence == 0
    empty_engine.add([Document(id="a", text="Oslo"), Document(id="b", text="???")])
    assert [candidate.text for candidate in empty_engine.ask("Where is Oslo?", top_k=25, force=True).candidates] == [
        "Oslo"
    ]


def test_homoglyphs_are_matched_and_returned_unchanged(empty_engine):
    text = "Thе grеаt bеll wаs cаst in Ааrаu in 1688."
    empty_engine.add([BRIDGE, Document(id="bell", text=text)])
    assert empty_engine.ask("Where was the great bell cast?").answer == "Ааrаu"


def test_filter_excludes_other_documents(engine):
    assert engine.ask("How deep is Lake Orm?", filters={"topic": "nature"}).answer == "41 metres"
    assert engine.ask("How deep is Lake Orm?", filters={"topic": ["town"]}).answer is None


@pytest.mark.parametrize("mode", MODES)
def test_ask_many_equals_ask(two_threads, engine, mode):
    questions = [*(example.question for example in QUESTIONS), "Is the library closed on Mondays?", "qzxv"]
    expected = [replace(engine.ask(question, mode=mode), timings_ms={}) for question in questions]
    assert [replace(answer, timings_ms={}) for answer in engine.ask_many(questions, mode=mode)] == expected


def test_each_passage_is_normalized_and_split_once(engine, monkeypatch):
    calls = Counter()
    for name in ("normalize_unicode", "split_sentences"):
        function = getattr(prepared_passage, name)
        monkeypatch.setattr(prepared_passage, name, lambda *args, f=function: calls.update([(f, *args)]) or f(*args))
    monkeypatch.delattr("askspan.reader.reader.split_sentences")
    assert engine.ask("How deep is Lake Orm?", mode="fast").answer.startswith("41 metres")
    assert set(calls.values()) == {1}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mode": "quick"}, InputError, "fast, balanced, accurate"),
        ({"top_k": 0}, LimitError, "from 1 to 1,000"),
        ({"threshold": float("nan")}, InputError, "from 0 to 1"),
    ],
)
def test_invalid_option_error_names_allowed_values(engine, options, error, message):
    with pytest.raises(error, match=message):
        engine.ask("Who lit the kiln?", **options)


def test_version_numbers_distinguish_rows(empty_engine):
    names = ["Alder", "Birch", "Cedar", "Dogwood", "Elm", "Fir", "Ginkgo", "Hazel", "Ironwood"]
    rows = {f"{20 + index // 3}.0{2 + index % 3}": name for index, name in enumerate(names)}
    empty_engine.add(Document(id=key, title="Kilnware", text=f"version: {key}; codename: {rows[key]}.") for key in rows)
    assert {
        key: empty_engine.ask(f"What is the codename of Kilnware {key}?", force=True).answer for key in rows
    } == rows
