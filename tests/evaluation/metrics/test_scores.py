"""Compare metrics with precomputed values."""

import random
from types import SimpleNamespace

import pytest

from askspan.answering.tasks import Trace
from askspan.evaluation import findings
from askspan.evaluation.data import Example, Gold
from askspan.evaluation.experiment import Run
from askspan.evaluation.metrics import error_analysis
from askspan.evaluation.metrics.error_predictor import predict_errors
from askspan.evaluation.metrics.scores import compute_scores
from askspan.evaluation.predict import ExampleResult, Prediction, RetrievalRanks, predict_example
from askspan.evaluation.targets import Pipeline
from askspan.types import Answer


def make_result(key, golds, candidates, confidence=0.9, *, question=None, search=None, context="Some text.", ms=1):
    """Build a result that abstains below confidence 0.5."""
    example = Example(
        id=key,
        question=question or f"Who is {key.partition('-')[0]}?",
        context=None if search else context,
        answers=tuple(map(Gold, golds)),
    )
    answer = candidates[0] if confidence >= 0.5 else None
    return ExampleResult(
        example, Prediction(answer=answer, candidates=candidates, confidence=confidence, search=search, ms=ms)
    )


MIXED = [
    make_result("a", ["the Kiln", "oven"], ("kiln.",), 0.95, ms=1),
    make_result("b", ["Oda Brenn"], ("Oda",), 0.85, ms=2),
    make_result("c", ["1931"], ("1931",), 0.35, ms=3),
    make_result("d", ["Oslo"], ("Bergen", "Oslo"), 0.75, ms=4),
    make_result("e", [], ("Oslo",), 0.15, ms=5),
    make_result("f", [], ("Oslo",), 0.65, ms=15),
]


def test_official_and_forced_scores():
    scores = compute_scores(MIXED)
    assert scores.unforced.exact_match.value == pytest.approx(100 * 2 / 6)
    assert scores.unforced.f1.value == pytest.approx(100 * (2 + 2 / 3) / 6)
    assert scores.unforced_answerable.f1.value == pytest.approx(100 * (1 + 2 / 3) / 4)
    assert scores.forced.exact_match.value == 50
    assert scores.forced.f1.value == pytest.approx(100 * (2 + 2 / 3) / 4)
    assert (scores.answered.value, scores.abstained.value) == (75, 50)
    assert scores.confident_half_f1.value == pytest.approx(100 * (1 + 2 / 3) / 3)
    assert scores.calibration_error == pytest.approx((0.05 + 0.15 + 0.65 + 0.75 + 0.15 + 0.65) / 6)
    assert scores.gold_rank == {"1": 3, "2": 1, "3": 0, "none": 0}
    assert scores.lost == {"reading": 1, "abstention": 1}
    assert (scores.latency.median_ms, scores.latency.mean_ms) == (3.5, 5)


def test_unanswerable_examples_have_no_forced_scores():
    scores = compute_scores(MIXED[4:])
    assert (scores.forced, scores.confident_half_f1, scores.lost) == (None, None, {})
    assert scores.unforced.f1.value == scores.abstained.value == 50


def test_recall_and_failure_stages():
    def make_search_result(key, answer, rank, reranked, read, confidence=0.9):
        search = RetrievalRanks(rank=rank, reranked_rank=reranked, retrieved=rank is not None, read=read)
        return make_result(key, ["Oda"], (answer,), confidence, search=search)

    results = [
        make_search_result("a", "Oda", 1, 1, True),
        make_search_result("b", "Ida", None, None, False),
        make_search_result("c", "Ida", 7, 4, False),
        make_search_result("d", "Ida", 2, 1, True),
        make_search_result("e", "Oda", 4, 1, True, 0.2),
    ]
    scores = compute_scores(results, reranked_recall=True)
    assert {k: item.value for k, item in scores.recall_before_reranking.items()} == {1: 20, 3: 40, 5: 60, 10: 80}
    assert {k: item.value for k, item in scores.recall_after_reranking.items()} == {1: 60, 3: 60, 5: 80, 10: 80}
    assert scores.lost == {"retrieval": 1, "reranking": 1, "reading": 1, "abstention": 1}
    assert compute_scores(results).recall_after_reranking == {}


def test_same_question_on_different_contexts_counts_as_independent():
    answers = [("x",), ("y",)] * 50
    repeated = [make_result(str(n), ["x"], answer, question="Total?") for n, answer in enumerate(answers)]
    distinct = [make_result(str(n), ["x"], answer) for n, answer in enumerate(answers)]
    copies = [make_result(f"{n // 10}-{n}", ["x"], answer) for n, answer in enumerate(sorted(answers))]
    assert compute_scores(repeated).forced == compute_scores(distinct).forced
    assert compute_scores(copies).forced.f1.low < compute_scores(distinct).forced.f1.low - 10


def test_yes_no_answer_is_not_retrieval_miss():
    span = make_result(
        "a", ["Oda"], ("Oda",), search=RetrievalRanks(rank=1, reranked_rank=1, retrieved=True, read=True)
    )
    example = Example(id="b", question="Is it lit?", answers=(Gold("yes"),))
    engine = SimpleNamespace(
        trace=lambda question, **_: Trace(Answer(question=question, kind="yes-no", answer="no", confidence=1), [], [])
    )
    scores = compute_scores([span, ExampleResult(example, predict_example(example, Pipeline(engine), engine))])
    assert scores.recall_before_reranking[1].value == 100
    assert scores.lost == {"retrieval": 0, "reranking": 0, "reading": 1, "abstention": 0}


def test_adversarial_scores():
    results = [
        make_result("a", ["Oda"], ("Oda",)),
        make_result("a-0", ["Oda"], ("Oda",)),
        make_result("a-1", ["Oda"], ("Ida",)),
        make_result("b", ["Oda"], ("Oda",)),
        make_result("b-0", ["Oda"], ("Oda",), 0.1),
        make_result("c", ["Oda"], ("Ida",)),
        make_result("c-0", ["Oda"], ("Oda",)),
        make_result("d", ["Oda"], ("Oda",)),
    ]
    actual = findings.summarize(Run(data="d", target="t", results=results)).adversarial
    forced, unforced = actual.forced, actual.unforced
    assert (forced.all_rows.value, forced.attacked_rows.value, forced.worst_case.value) == (75, 75, 75)
    assert (unforced.all_rows.value, unforced.attacked_rows.value, unforced.worst_case.value) == (62.5, 50, 50)
    assert (forced.all_rows.count, forced.attacked_rows.count, forced.worst_case.count) == (8, 4, 4)
    assert actual.damage.outcomes == {"I": 1, "C2I": 1, "C2U": 1, "C2C": 1}
    assert actual.damage.forced_outcomes == {"I": 1, "C2I": 1, "C2U": 0, "C2C": 2}
    assert actual.damage.c2u_gold_rank["1"] == 1


def test_hyphenated_id_with_other_question_is_not_attacked_copy():
    results = [make_result("q", ["x"], ("x",)), make_result("q-1", ["x"], ("x",), question="Where?")]
    assert findings.summarize(Run(data="d", target="t", results=results)).adversarial is None


def test_pool_runs_merges_files_per_target():
    runs = [Run(data="x", target="t", results=MIXED[:4]), Run(data="y", target="t", results=MIXED[4:])]
    assert [item.scores for item in findings.pool_runs(runs)] == [compute_scores(MIXED)]
    assert findings.pool_runs(runs[:1]) == []


def test_error_slices_by_question_type_and_agreement():
    results = [
        make_result("a", ["x", "X", "y"], ("x",), question="In which year was it?"),
        make_result("b", ["x", "x"], ("z",), question="By whom?"),
        make_result("c", ["x", "x"], ("x",), question="Who?"),
    ]
    rates = {(item.feature, item.band): item.error_rate.value for item in error_analysis.compute_error_slices(results)}
    assert (rates["question type", "which"], rates["question type", "who"]) == (0, 50)
    assert (rates["annotator agreement", "most agree"], rates["annotator agreement", "all agree"]) == (0, 50)


def test_reading_grade_matches_flesch_kincaid():
    assert error_analysis.compute_reading_grade("The cat sat. The table broke.") == pytest.approx(
        0.39 * 3 + 11.8 * 7 / 6 - 15.59
    )


@pytest.mark.parametrize("learnable", [True, False])
def test_error_predictor_learns_signal_but_not_noise(learnable):
    pytest.importorskip("xgboost")
    rng, results = random.Random(0), []
    for number in range(400):
        answer = rng.choice(["Oda", "one two three four five"])
        is_incorrect = " " in answer if learnable else rng.random() < 0.5
        results.append(
            make_result(
                str(number), ["Ida" if is_incorrect else answer], (answer,), rng.random(), context=f"On {number}."
            )
        )
    actual = predict_errors(results)
    assert actual.confidence_auc == pytest.approx(0.5, abs=0.1)
    assert actual.combined_auc == pytest.approx(1 if learnable else 0.5, abs=0.1)
    assert predict_errors(results[:10]) is None
