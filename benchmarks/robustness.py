"""Measure reading accuracy with distractors, homoglyphs and unanswerable questions.

python -m benchmarks.robustness DATA MODE CHECK... [--sample N] [--reader-only]
"""

import argparse
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean, median, quantiles
from typing import get_args
from unittest.mock import patch

import askspan
from askspan.answering.executor import run_task
from askspan.evaluation.data import Example, load_examples
from askspan.evaluation.dataset_slice import load_slices
from askspan.evaluation.metrics import robustness, scores
from askspan.evaluation.predict import ExampleResult, predict_example
from askspan.evaluation.targets import Pipeline, ReaderTarget, Target
from askspan.explain.explainer import get_answering_reader
from askspan.modes import MODE_CONFIGS
from askspan.pipeline import Engine
from askspan.text.confusables import EXACT_HOMOGLYPHS
from askspan.text.normalization import normalize_unicode
from askspan.text.sentences import split_sentences
from askspan.text.squad_metrics import compute_f1
from askspan.types import Mode
from benchmarks.intervals import compute_mean_and_margin


class Benchmark:
    """The data, engine and target that all checks share."""

    def __init__(
        self, data: Path, engine: Engine, mode: Mode, sample_size: int | None = None, *, reader_only: bool = False
    ) -> None:
        self.data, self.engine, self.mode, self.sample_size = data, engine, mode, sample_size
        self.target: Target = ReaderTarget(models=engine.models) if reader_only else Pipeline(engine, mode)

    def get_path(self, name: str) -> Path:
        return self.data / "reading" / f"{name}.json.xz"

    def load_dataset(self, name: str) -> list[Example]:
        return load_examples(self.get_path(name))

    def sample(self, examples: list[Example]) -> list[Example]:
        """Sample `examples`. A smaller sample is a prefix of a larger one."""
        return Random(0).sample(examples, len(examples))[: self.sample_size]

    def run(self, examples: Sequence[Example]) -> list[ExampleResult]:
        return [ExampleResult(example, predict_example(example, self.target, self.engine)) for example in examples]

    def compute_forced_f1(self, examples: Sequence[Example]) -> list[float]:
        """Return each example's forced F1 in percent, with homoglyphs normalized."""
        f1_scores = []
        for result in self.run(examples):
            answer, *golds = map(_replace_homoglyphs, (result.reply.forced or "", *result.example.golds))
            f1_scores.append(100 * compute_f1(answer, golds))
        return f1_scores

    def sample_squad2(self) -> list[Example]:
        return self.sample(self.load_dataset("squad2-dev"))

    def load_clean_addsent(self) -> list[Example]:
        examples = self.load_dataset("addsent")
        original_ids = robustness.map_to_original_ids(examples)
        return [example for example in examples if example.id not in original_ids]


def check_adversarial(benchmark: Benchmark, name: str) -> Iterator[str]:
    """Score an Adversarial SQuAD file. --sample selects original questions, each with all its attacked copies."""
    (dataset,) = load_slices([benchmark.get_path(name)], sample=benchmark.sample_size or 0)
    results = benchmark.run(dataset.examples)
    metrics = robustness.compute_adversarial_scores(results, robustness.pair_attacked_copies(results))
    yield (
        f"{metrics.forced.worst_case.count} questions: worst case {metrics.forced.worst_case}, "
        f"attacked rows {metrics.forced.attacked_rows}, "
        f"all rows {metrics.forced.all_rows}, clean rows {metrics.forced.clean_rows}, "
        f"unforced worst case {metrics.unforced.worst_case}; most confident half of attacked rows "
        f"{metrics.attacked_confident_half_f1}, of all rows {scores.compute_confident_half_f1(results)}; "
        f"outcomes {metrics.damage.outcomes}, forced {metrics.damage.forced_outcomes}"
    )


def check_stages(benchmark: Benchmark) -> Iterator[str]:
    """Score AddSent with the verifier's ablation pass disabled."""
    config = MODE_CONFIGS[benchmark.mode]
    no_escalation = replace(config.context_read, escalation_threshold=math.inf)
    with patch.dict(MODE_CONFIGS, {benchmark.mode: replace(config, context_read=no_escalation)}):
        yield from (f"first pass only: {line}" for line in check_adversarial(benchmark, "addsent"))


def check_clean(benchmark: Benchmark) -> Iterator[str]:
    """Measure the F1 that verification loses on unattacked questions."""
    examples = [example for example in benchmark.sample_squad2() if example.answers]
    config = MODE_CONFIGS[benchmark.mode].context_read
    reader_f1 = []
    for example in examples:
        question, text = normalize_unicode(example.question).text.strip(), normalize_unicode(example.context or "").text
        task = get_answering_reader(benchmark.engine, question, text).read(
            question, text, pruning_ratio=config.sentence_pruning_ratio, use_pruned_layers=config.use_pruned_layers
        )
        best = run_task(task).spans[0]
        reader_f1.append(100 * compute_f1(text[best.start : best.end], example.golds))
    yield _format_change("the reader's best span", reader_f1, "verified", benchmark.compute_forced_f1(examples))


def check_position(benchmark: Benchmark) -> Iterator[str]:
    """Move AddSent's distractor from the end of the passage to its start and middle."""
    examples = benchmark.load_dataset("addsent")
    contexts = {example.id: example.context or "" for example in examples}
    original_ids = robustness.map_to_original_ids(examples)
    appended = [
        example
        for example in examples
        if example.id in original_ids and contexts[example.id].startswith(contexts[original_ids[example.id]])
    ]

    def move_distractor(example: Example, position: float) -> Example:
        passage = contexts[original_ids[example.id]]
        distractor = contexts[example.id].removeprefix(passage).strip()
        starts = [start for start, _ in split_sentences(passage)]
        offset = starts[round(position * len(starts))]
        return replace(example, context=f"{passage[:offset]}{distractor} {passage[offset:]}")

    examples = benchmark.sample(appended)
    last_f1 = benchmark.compute_forced_f1(examples)
    for name, position in (("first", 0), ("middle", 0.49)):
        moved = [move_distractor(example, position) for example in examples]
        yield _format_change("last", last_f1, name, benchmark.compute_forced_f1(moved))


def check_homoglyphs(benchmark: Benchmark) -> Iterator[str]:
    """Replace half of the letters of the question and passage with homoglyphs, including those of the answer."""
    random = Random(0)
    homoglyphs = {
        letter: [homoglyph for homoglyph in EXACT_HOMOGLYPHS if EXACT_HOMOGLYPHS[homoglyph] == letter]
        for letter in set(EXACT_HOMOGLYPHS.values())
    }

    def insert_homoglyphs(text: str) -> str:
        return "".join(
            random.choice(homoglyphs[char]) if char in homoglyphs and random.random() < 0.5 else char for char in text
        )

    examples = benchmark.sample(benchmark.load_clean_addsent())
    attacked = [
        replace(example, question=insert_homoglyphs(example.question), context=insert_homoglyphs(example.context or ""))
        for example in examples
    ]
    yield _format_change(
        "original", benchmark.compute_forced_f1(examples), "homoglyphs", benchmark.compute_forced_f1(attacked)
    )


def check_squad2(benchmark: Benchmark) -> Iterator[str]:
    metrics = scores.compute_scores(benchmark.run(benchmark.sample_squad2()))
    yield (
        f"{metrics.questions} questions: F1 {metrics.unforced.f1}, answers {metrics.answered}, "
        f"abstains {metrics.abstained}, calibration error {metrics.calibration_error:.3f}"
    )


def check_latency(benchmark: Benchmark) -> Iterator[str]:
    benchmark.engine.warm(benchmark.mode)
    examples = benchmark.load_dataset("addsent")
    original_ids = robustness.map_to_original_ids(examples)
    attacked = [example for example in examples if example.id in original_ids]
    for name, subset in (("clean", benchmark.load_clean_addsent()), ("attacked", attacked)):
        timings = [result.reply.timings_ms for result in benchmark.run(benchmark.sample(subset))]
        ms = [timing["verify"] for timing in timings]
        yield (
            f"{name}: mean {fmean(ms):.2f} ms, median {median(ms):.2f}, 90th percentile {quantiles(ms, n=10)[-1]:.2f}, "
            f"reading {fmean(timing['read'] for timing in timings):.1f} ms"
        )


def _replace_homoglyphs(text: str) -> str:
    return "".join(EXACT_HOMOGLYPHS.get(letter, letter) for letter in text)


def _format_change(before_label: str, before: list[float], after_label: str, after: list[float]) -> str:
    """Format two mean scores, and their paired difference with a 95% confidence interval."""
    mean, margin = compute_mean_and_margin([old - new for old, new in zip(before, after, strict=True)])
    return (
        f"{len(before)} questions: {before_label} {fmean(before):.1f}, {after_label} {fmean(after):.1f}, "
        f"drop {mean:.1f} ± {margin:.1f}"
    )


CHECKS: dict[str, Callable[[Benchmark], Iterator[str]]] = {
    "addsent": lambda benchmark: check_adversarial(benchmark, "addsent"),
    "addonesent": lambda benchmark: check_adversarial(benchmark, "addonesent"),
    "stages": check_stages,
    "clean": check_clean,
    "position": check_position,
    "homoglyphs": check_homoglyphs,
    "squad2": check_squad2,
    "latency": check_latency,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("mode", choices=get_args(Mode))
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    parser.add_argument("--sample", type=int, help="questions per check")
    parser.add_argument("--reader-only", action="store_true", help="the reader, without normalization or verification")
    options = parser.parse_args()
    with askspan.open() as engine:
        benchmark = Benchmark(options.data, engine, options.mode, options.sample, reader_only=options.reader_only)
        for check in options.checks:
            for line in CHECKS[check](benchmark):
                print(f"{check}: {line}", flush=True)


if __name__ == "__main__":
    main()
