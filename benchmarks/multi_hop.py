"""Measure two-hop questions and comparisons: HotpotQA in one index, and the cost for plain questions on wiki-24k."""

import time
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import askspan
from askspan.answering.multi_hop.tasks import PlainAnswerer, answer_with_hops
from askspan.answering.request import RequestConfig
from askspan.answering.tasks import Trace
from askspan.pipeline import Engine
from askspan.registry import ModelRegistry
from askspan.runtime.inference import InferenceTask
from askspan.store.protocol import Store
from askspan.text.squad_metrics import compute_f1, normalize_answer
from askspan.types import Answer
from benchmarks.intervals import compute_mean_and_margin, format_accuracy_difference
from fitting.data.splits import load_test_questions, load_train_questions
from fitting.multi_hop.dataset import HOTPOT_TEST_SIZE, create_index, load_dataset


def ask_paired(engine: Engine, question: str) -> tuple[Answer, Answer | None, float, float]:
    """Return the forced answer, the first pass's if it ran on `question`, and the CPU seconds of each."""
    passes: list[tuple[Answer, float]] = []

    def record_passes(
        models: ModelRegistry, store: Store, query: str, request: RequestConfig, answer_plain: PlainAnswerer
    ) -> InferenceTask[Trace]:
        def time_pass(text: str, config: RequestConfig) -> InferenceTask[Trace]:
            start_time = time.process_time()
            trace = yield from answer_plain(text, config)
            if text == query:
                passes.append((trace.answer, time.process_time() - start_time))
            return trace

        return answer_with_hops(models, store, query, request, time_pass)

    with patch("askspan.routing.answer_with_hops", record_passes):
        start_time = time.process_time()
        answer = engine.ask(question, force=True)
        seconds = time.process_time() - start_time
    first_pass, first_seconds = passes[0] if passes else (None, 0.0)
    return answer, first_pass, seconds, first_seconds


def is_exact_match(answer: Answer, golds: Sequence[str]) -> bool:
    return normalize_answer(answer.answer or "") in map(normalize_answer, golds)


def report_hotpot(data_directory: Path, index_directory: Path, split: str, limit: int | None, *, dense: bool) -> None:
    examples, documents = load_dataset(data_directory, "hotpotqa")
    examples = (examples[:HOTPOT_TEST_SIZE] if split == "report" else examples[HOTPOT_TEST_SIZE:])[:limit]
    is_built = index_directory.exists()
    with askspan.open(index_directory) if is_built else create_index(index_directory, documents, dense=dense) as engine:
        answers = [engine.ask(example.question, force=True) for example in examples]
    groups: dict[str, list[tuple[float, bool]]] = {"all": []}
    for example, answer in zip(examples, answers, strict=True):
        scores = compute_f1(answer.answer or "", example.answers), is_exact_match(answer, example.answers)
        for name in ("all", "yes/no" if example.answers[0] in ("yes", "no") else example.kind):
            groups.setdefault(name, []).append(scores)
    for name, rows in groups.items():
        f1, margin = compute_mean_and_margin([100 * f1 for f1, _ in rows]) if len(rows) > 1 else (100 * rows[0][0], 0)
        print(f"{name}: {len(rows)} questions, F1 {f1:.1f} ± {margin:.1f}, EM {100 * fmean(em for _, em in rows):.1f}")


def report_plain(data_directory: Path, index_directory: Path, split: str, limit: int | None) -> None:
    load_questions = load_test_questions if split == "report" else load_train_questions
    with askspan.open(index_directory) as engine:
        engine.warm()
        for name in ("squad", "nq"):
            examples = load_questions(data_directory, name)[:limit]
            rows = [(example.golds, *ask_paired(engine, example.question)) for example in examples]
            paired = [(golds, answer, first_pass) for golds, answer, first_pass, *_ in rows if first_pass]
            difference = format_accuracy_difference(
                [is_exact_match(answer, golds) for golds, answer, _ in paired],
                [is_exact_match(first_pass, golds) for golds, _, first_pass in paired],
            )
            hop_count = sum("second hop" in answer.timings_ms for _, answer, _ in paired)
            overhead = sum(row[3] for row in rows) / sum(row[4] for row in rows) - 1
            print(
                f"{name}: {len(rows)} questions, {hop_count} second hops, {len(rows) - len(paired)} comparisons, "
                f"EM change {difference}, CPU time at most {overhead:+.1%}"
            )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=("hotpot", "plain"))
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("index", type=Path, help="wiki-24k for plain; for hotpot, it is built if it does not exist")
    parser.add_argument("--split", choices=("report", "fit"), default="report")
    parser.add_argument("--limit", type=int, help="the number of questions")
    parser.add_argument("--no-dense", action="store_true", help="build the HotpotQA index without vectors")
    args = parser.parse_args()
    if args.benchmark == "hotpot":
        report_hotpot(args.data_directory, args.index, args.split, args.limit, dense=not args.no_dense)
    else:
        report_plain(args.data_directory, args.index, args.split, args.limit)


if __name__ == "__main__":
    main()
