import pytest

from askspan.evaluation.attacks import Edit, find, paraphrase
from askspan.evaluation.attacks.paraphraser import Replacement, generate_replacements
from askspan.evaluation.data import Example, Gold
from askspan.evaluation.targets import Pipeline
from askspan.runtime import hub
from askspan.text.tagger import tag_text

CONTEXT = "The company purchased the newspaper in 1966 after a long dispute with its owners."
EXAMPLE = Example(id="x", question="When was the newspaper purchased?", context=CONTEXT, answers=(Gold("1966", 39),))


@pytest.fixture(scope="module")
def model(engine):
    return engine.models.get_t5(hub.SKILLS_MODEL)


@pytest.mark.parametrize("name", ["paraphrase", "strategic-paraphrase"])
def test_paraphrase_changes_context_and_keeps_answer(name, engine):
    result = find(name).apply(EXAMPLE, target=Pipeline(engine), models=engine.models)
    assert set(result.context.split()) - set(CONTEXT.split())
    assert result.context.startswith("1966", result.answers[0].start)


def get_replacements(model, sentence, *texts):
    words = {word.text: word for word in tag_text(sentence)}
    replacements = generate_replacements(model, sentence, [words[text] for text in texts])
    return [(sentence[edit.start : edit.end], edit.text) for edit, _ in replacements]


def test_replacements_follow_word_order_in_sentence_with_unknown_characters(model):
    sentence = "The physicians of Ῥῆνος purchased the newspaper in 1966."
    expected = [("purchased", "bought"), ("physicians", "doctors")]
    assert get_replacements(model, sentence, "purchased", "physicians") == expected


def test_replacement_may_be_phrase(model):
    sentence = "The town established a school and cancelled the fair."
    assert get_replacements(model, sentence, "established") == [("established", "set up")]


@pytest.mark.parametrize(("text", "expected"), [("bought", True), ("sold", False)])
def test_edit_must_preserve_meaning(model, text, expected):
    assert paraphrase._preserves_meaning(model, CONTEXT, [Edit(12, 21, text)]) == expected


def test_only_synonyms_survive_failed_entailment(engine, monkeypatch):
    replacements = [Replacement(Edit(4, 11, "firm"), True), Replacement(Edit(12, 21, "sold"), False)]
    monkeypatch.setattr(paraphrase, "generate_replacements", lambda *_: replacements)
    assert find("paraphrase").generate_edits(EXAMPLE, models=engine.models) == [Edit(4, 11, "firm")]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("purchased", "bought", True),
        ("dispute", "song", True),
        ("newspaper", "boat", False),
        ("long", "not long", False),
    ],
)
def test_preserves_question_terms(old, new, expected):
    assert paraphrase._preserves_question_terms(EXAMPLE.question, CONTEXT, CONTEXT.replace(old, new)) == expected


def test_adjacent_sentence_is_paraphrased_as_fallback(engine):
    first = "Oda Brenn was at Aarau in May, with Ida Voss of Oslo, Per Lund of Delft and Kai Holm of Bergen."
    example = Example(id="x", question="Who was at Aarau?", context=f"{first} {CONTEXT}", answers=(Gold("Oda", 0),))
    edits = find("strategic-paraphrase").generate_edits(example, target=Pipeline(engine), models=engine.models)
    assert edits and all(edit.start > len(first) for edit in edits)
