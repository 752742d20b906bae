"""Compute the metrics of one target on one set of examples. Scores and rates are in percent."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from askspan.evaluation.metrics import statistics
from askspan.evaluation.metrics.statistics import CalibrationBin, MeanWithInterval, estimate_mean
from askspan.evaluation.predict import RECALL_AT, ExampleResult, Prediction
from askspan.evaluation.targets import TOP_K
from askspan.text.correctness import is_correct
from askspan.text.squad_metrics import compute_exact_match, compute_f1


@dataclass(frozen=True, slots=True)
class Accuracy:
    """SQuAD exact match and token F1."""

    exact_match: MeanWithInterval
    f1: MeanWithInterval


@dataclass(frozen=True, slots=True, kw_only=True)
class LatencySummary:
    """Latency per question, and the mean of each stage that the target timed."""

    mean_ms: float
    median_ms: float
    p95_ms: float
    stages_ms: dict[str, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Scores:
    """All metrics of a run. A field is None or empty if no example supports it."""

    questions: int
    unforced: Accuracy  # The official SQuAD scores, over all questions.
    unforced_answerable: Accuracy | None
    forced: Accuracy | None  # Over the answerable questions.
    answered: MeanWithInterval | None  # Over the answerable questions.
    abstained: MeanWithInterval | None  # Over the unanswerable questions.
    confident_half_f1: MeanWithInterval | None
    calibration_error: float
    calibrated: bool
    gold_rank: dict[str, int]
    lost: dict[str, int]
    recall_before_reranking: dict[int, MeanWithInterval]
    recall_after_reranking: dict[int, MeanWithInterval]
    answer_recall: dict[int, MeanWithInterval]  # DPR's top-k accuracy, before reranking.
    refused: int
    latency: LatencySummary
    risk_coverage: list[tuple[float, float]]
    reliability: list[CalibrationBin]


def compute_scores(results: Sequence[ExampleResult], *, reranked_recall: bool = False) -> Scores:
    """Compute all metrics over `results`."""
    answerable = [result for result in results if result.example.answers]
    unanswerable = [result for result in results if not result.example.answers]
    confidences = [result.reply.confidence for result in results]
    correct = [is_forced_correct(result) for result in results]
    f1_scores = list(map(compute_forced_f1, results))
    open_domain = [result.reply for result in answerable if result.example.context is None]
    searches = [prediction.search for prediction in open_domain if prediction.kind != "yes-no"]
    reranked = searches if reranked_recall else []
    return Scores(
        questions=len(results),
        unforced=compute_accuracy(results, force=False),
        unforced_answerable=compute_accuracy(answerable, force=False) if answerable else None,
        forced=compute_accuracy(answerable, force=True) if answerable else None,
        answered=estimate_metric(answerable, lambda result: result.reply.answer is not None) if answerable else None,
        abstained=estimate_metric(unanswerable, lambda result: result.reply.answer is None) if unanswerable else None,
        confident_half_f1=compute_confident_half_f1(results) if answerable else None,
        calibration_error=statistics.compute_calibration_error(confidences, correct),
        calibrated=all(result.reply.calibrated for result in results),
        gold_rank=count_gold_ranks(answerable),
        lost=_count_failure_stages(answerable),
        recall_before_reranking=_compute_recall([search.rank if search else None for search in searches]),
        recall_after_reranking=_compute_recall([search.reranked_rank if search else None for search in reranked]),
        answer_recall=_compute_recall([search.answer_rank if search else None for search in searches]),
        refused=sum(result.reply.refused for result in results),
        latency=_summarize_latency([result.reply for result in results]),
        risk_coverage=statistics.compute_risk_coverage(confidences, f1_scores) if answerable else [],
        reliability=statistics.compute_calibration_bins(confidences, correct),
    )


def estimate_metric(results: Sequence[ExampleResult], metric: Callable[[ExampleResult], float]) -> MeanWithInterval:
    """Estimate the mean of `metric`. The attacked copies of a question form one group in the interval."""
    examples = (result.example for result in results)
    groups = [(example.id.partition("-")[0], example.question, frozenset(example.golds)) for example in examples]
    return estimate_mean([metric(result) for result in results], groups)


def compute_accuracy(results: Sequence[ExampleResult], *, force: bool) -> Accuracy:
    """Compute exact match and F1 of the forced or unforced answers."""

    def estimate_score(metric: Callable[[str | None, Sequence[str]], float]) -> MeanWithInterval:
        return estimate_metric(results, lambda result: metric(get_prediction(result, force), result.example.golds))

    return Accuracy(estimate_score(compute_exact_match), estimate_score(compute_f1))


def get_prediction(result: ExampleResult, force: bool) -> str | None:
    """Return the forced or unforced answer text."""
    return result.reply.forced if force else result.reply.answer


def compute_forced_f1(result: ExampleResult) -> float:
    """Return the F1 of the forced answer, or 0 for an unanswerable question."""
    return compute_f1(result.reply.forced, result.example.golds) if result.example.answers else 0.0


def is_forced_correct(result: ExampleResult) -> bool:
    """Return whether the forced answer is correct: the event whose probability is `confidence`."""
    return bool(result.example.answers) and is_correct(result.reply.forced, result.example.golds)


def compute_confident_half_f1(results: Sequence[ExampleResult]) -> MeanWithInterval:
    """Compute forced F1 over the most confident half of `results`."""
    order = statistics.rank_by_confidence([result.reply.confidence for result in results])
    return estimate_metric([results[index] for index in order[: (len(order) + 1) // 2]], compute_forced_f1)


def count_gold_ranks(results: Sequence[ExampleResult]) -> dict[str, int]:
    """Count the results by the rank of their first correct candidate."""
    counts = dict.fromkeys([*map(str, range(1, TOP_K + 1)), "none"], 0)
    for result in results:
        ranked = enumerate(result.reply.candidates, start=1)
        counts[next((str(rank) for rank, text in ranked if is_correct(text, result.example.golds)), "none")] += 1
    return counts


def find_failure_stage(result: ExampleResult) -> str | None:
    """Return the first stage that made a correct answer impossible, or None if the answer is correct."""
    search = result.reply.search
    if is_correct(result.reply.answer, result.example.golds):
        return None
    if is_forced_correct(result) or not result.example.answers:
        return "abstention"
    if search is None or search.read:
        return "reading"
    return "reranking" if search.retrieved else "retrieval"


def _count_failure_stages(answerable: Sequence[ExampleResult]) -> dict[str, int]:
    is_open_domain = any(result.example.context is None for result in answerable)
    counts = Counter(map(find_failure_stage, answerable))
    stages = ["retrieval", "reranking"] * is_open_domain + ["reading", "abstention"] * bool(answerable)
    return {stage: counts[stage] for stage in stages}


def _compute_recall(ranks: Sequence[int | None]) -> dict[int, MeanWithInterval]:
    return {k: estimate_mean([rank is not None and rank <= k for rank in ranks]) for k in RECALL_AT if ranks}


def _summarize_latency(predictions: Sequence[Prediction]) -> LatencySummary:
    accepted = [prediction for prediction in predictions if not prediction.refused] or predictions
    times = [prediction.ms for prediction in accepted]
    stages = dict.fromkeys(stage for prediction in accepted for stage in prediction.timings_ms if stage != "total")
    return LatencySummary(
        mean_ms=fmean(times),
        median_ms=float(np.median(times)),
        p95_ms=float(np.percentile(times, 95)),
        stages_ms={stage: fmean(prediction.timings_ms.get(stage, 0.0) for prediction in accepted) for stage in stages},
    )
