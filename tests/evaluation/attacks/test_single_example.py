import json

import pytest

from askspan.answering.executor import run_tasks
from askspan.errors import LimitError
from askspan.evaluation.attacks import find
from askspan.evaluation.attacks.answer_window import AnswerWindow
from askspan.evaluation.attacks.gradients import EmbeddingGradients
from askspan.evaluation.attacks.single_example import attack_once
from askspan.evaluation.data import Example, Gold
from askspan.evaluation.targets import Function, Pipeline, ReaderTarget
from askspan.pipeline import Engine

QUESTION = "Who lit the largest kiln in 1931?"
CONTEXT = "Aarau is a town with many old buildings. Oda Brenn lit its largest kiln in 1931. It burned for three days."


@pytest.mark.parametrize("name", ["distractor", "hotflip", "sub-span", "poison"])
@pytest.mark.parametrize("answers", [[], ["Oda Brenn"]])
def test_offsets_index_attacked_context(engine, name, answers):
    result = attack_once(engine, QUESTION, CONTEXT, answers, name)
    assert result.applied and result.before.answer == "Oda Brenn" and result.outcome != "I"
    assert "Oda Brenn" in result.attacked_context != CONTEXT
    assert all(
        result.attacked_context[candidate.start : candidate.end] == candidate.text
        for candidate in result.after.candidates
    )


def test_hotflip_with_gradients_lowers_reader_margin(engine):
    reader = engine.models.get_reader().without_adapter
    flipped = attack_once(engine, QUESTION, CONTEXT, [], "hotflip", rate=0.1).attacked_context
    before, after = run_tasks([reader.read(QUESTION, CONTEXT), reader.read(QUESTION, flipped)])
    assert after.spans[0].margin < before.spans[0].margin


def test_gradients_come_from_layers_that_answered(engine):
    pytest.importorskip("torch")
    adapted, models = engine.models.get_reader(), engine.models
    for target, question, expected in [
        (Pipeline(engine), QUESTION, adapted.without_adapter),
        (Pipeline(engine), QUESTION.lower(), adapted),
        (ReaderTarget(models=models), QUESTION.lower(), adapted.without_adapter),
    ]:
        gradients = EmbeddingGradients.from_answer_window(AnswerWindow(target, question, "Oda lit it.", (0, 3), 0, 11))
        assert gradients.reader is models.get_torch_reader(expected)


@pytest.mark.parametrize("context", ["", " \n", CONTEXT])
def test_inapplicable_attack_leaves_example_unchanged(engine, context):
    result = attack_once(engine, "Who lit it?", context, [], "negation")
    assert (result.applied, result.attacked_context, result.after) == (False, context, result.before)


@pytest.mark.parametrize(
    ("before", "after", "answers", "outcome", "summary"),
    [
        (None, "Oda Brenn", [], "I", "not scored"),
        (None, None, [], "I", "not scored"),
        ("Oda Brenn", "Aarau", [], "C2I", "changed the answer"),
        ("Oda Brenn", "Oda Brenn", [], "C2C", "did not change"),
        ("Oda Brenn", None, [], "C2U", "abstention"),
        ("three days", "four days", ["three days"], "C2I", "incorrect answer"),
    ],
)
def test_outcome_and_summary_depend_on_gold_answer(before, after, answers, outcome, summary):
    target = Function(lambda question, context: before if context == CONTEXT else after)
    result = attack_once(Engine(), QUESTION, CONTEXT, answers, "typo", target=target)
    assert (result.outcome, result.has_gold) == (outcome, bool(answers))
    assert summary in result.summary


@pytest.mark.parametrize("gold", ["oda brenn", "ODA  BRENN.", "the Oda Brenn"])
def test_gold_answer_in_another_form_is_protected(gold):
    target = Function(lambda question, context: None)
    assert "Oda Brenn" in attack_once(Engine(), QUESTION, CONTEXT, [gold], "homoglyph", 0, 1, target).attacked_context
    example = Example(id="1", question=QUESTION, context=CONTEXT, answers=(Gold(gold),))
    assert "Oda Brenn" in find("homoglyph").apply(example, rate=1).context


def test_guided_attack_reads_clean_context_once():
    contexts, context = [], f"{CONTEXT} " * 9
    target = Function(lambda question, text: contexts.append(text) or "Oda Brenn")
    assert attack_once(Engine(), QUESTION, context, [], "top-k", target=target).applied
    assert contexts.count(context) == 1


def test_context_over_limit_is_rejected(engine):
    with pytest.raises(LimitError, match="20,000"):
        attack_once(engine, QUESTION, CONTEXT * 200, [], "typo")


def test_attack_command(cli):
    arguments = ("attack", QUESTION, "--context", CONTEXT, "--attack", "typo")
    assert {"attacked_context", "before", "after", "outcome"} <= json.loads(cli(*arguments, "--json").stdout).keys()
    assert "-]{+" in cli(*arguments).stdout
    assert "strategic-paraphrase" in cli("attack", "--list").stdout
    rejected = cli(*arguments, "--rate", "2")
    assert rejected.returncode and "from 0 to 1" in rejected.stderr


def test_guided_attack_applies_to_passage_answer(engine):
    question, context = "How do I light the kiln?", "To light the kiln, open the flue. Then stack the wood and wait."
    result = attack_once(engine, question, context, [], "top-k")
    assert result.applied and result.before.kind == "passage"
