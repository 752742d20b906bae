"""End-to-end runs of the steps that fit linear models."""

import math

import pytest

from askspan.answering import list_answers, passage_scorer, segment_answers, sentence_selector
from askspan.skills import t5_expert
from askspan.verification.parameters.loader import PARAMETERS_DIRECTORY
from fitting.alignment import fit as alignment_step
from fitting.contradiction import fit as contradiction_step
from fitting.list_scorer import fit as list_scorer_step
from fitting.passage_scorer import fit as passage_scorer_step
from fitting.segment_scorer import fit as segment_scorer_step
from fitting.sentence_selector import fit as sentence_selector_step
from fitting.skills import fit as skills_step
from fitting.verifier import fit as verifier_step
from fitting.verifier.ablation import run_ablation


def assert_refitted(fitted, shipped):
    """Assert that every model in `fitted` has new, finite weights for exactly the shipped features."""
    assert fitted.keys() == shipped.keys()
    assert fitted != shipped
    for key, value in fitted.items():
        if isinstance(value, dict):
            assert_refitted(value, shipped[key])
        else:
            assert math.isfinite(value)


def test_contradiction_step(config, run_fitting_step):
    fitted, shipped = run_fitting_step(contradiction_step, config, PARAMETERS_DIRECTORY / "contradiction.json")
    assert_refitted(fitted["number"], shipped["number"])
    assert fitted["swapped"]["bias"] > fitted["verb"]["bias"]


def test_sentence_selector_step(config, run_fitting_step):
    fitted, shipped = run_fitting_step(sentence_selector_step, config, sentence_selector.PARAMETERS_PATH)
    assert_refitted(fitted, shipped)
    assert fitted["word pairs"] > 0


@pytest.mark.model
def test_segment_scorer_step(config, run_fitting_step):
    fitted, shipped = run_fitting_step(segment_scorer_step, config, segment_answers.PARAMETERS_PATH)
    assert_refitted(fitted, shipped)
    assert fitted["relevance"] > 0


@pytest.mark.model
def test_alignment_step(config, run_fitting_step):
    fitted, shipped = run_fitting_step(alignment_step, config, PARAMETERS_DIRECTORY / "alignment.json")
    assert_refitted(fitted, shipped)
    assert fitted["links"]["overlap"] > 0


@pytest.mark.model
def test_verifier_step(config, run_fitting_step, monkeypatch):
    monkeypatch.setattr(verifier_step, "QUESTION_COUNT", 8)
    fitted, shipped = run_fitting_step(verifier_step, config, PARAMETERS_DIRECTORY / "verifier.json")
    assert_refitted(fitted, shipped)
    assert fitted["adapted first_pass confidence_model"]["margin"] > 0


@pytest.mark.model
def test_verifier_ablation_prints_one_row_per_feature_set(data_directory, monkeypatch, capsys):
    monkeypatch.setattr("fitting.verifier.ablation.QUESTION_COUNT", 0)
    run_ablation(data_directory, 8)
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[0] for row in rows][::4] == ["margin", "+ reading single sentences"]
    assert all(float(row[-1]) > 0.5 for row in rows)


@pytest.mark.model
def test_passage_scorer_step(indexed_config, run_fitting_step):
    fitted, shipped = run_fitting_step(passage_scorer_step, indexed_config, passage_scorer.PARAMETERS_PATH)
    assert_refitted(fitted, shipped)
    assert all(models["confidence"]["answer logit"] > 0 for models in fitted.values())


@pytest.mark.model
def test_list_scorer_step(config, run_fitting_step):
    fitted, shipped = run_fitting_step(list_scorer_step, config, list_answers.PARAMETERS_PATH)
    assert_refitted(fitted, shipped)


@pytest.mark.model
def test_skills_step(indexed_config, run_fitting_step, monkeypatch):
    documents = list(skills_step.load_document_questions().items())[:2]
    monkeypatch.setattr(skills_step, "load_document_questions", lambda: {name: cases[::5] for name, cases in documents})
    fitted, shipped = run_fitting_step(skills_step, indexed_config, t5_expert.PARAMETERS_PATH)
    assert_refitted(fitted, shipped)
    assert fitted["choice"]["options"]["score"] > 0
