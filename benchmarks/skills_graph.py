"""Compare closed-book choices with and without a knowledge graph, on the same questions.

python -m benchmarks.skills_graph DATA GRAPH

GRAPH is the output of `askspan graph build DATA/graph/conceptnet-en.jsonl.xz`. Times are CPU times.
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import askspan
from askspan.evaluation.formats import Case
from askspan.evaluation.metrics.statistics import compute_calibration_error
from askspan.skills.graph.builder import write_graph
from benchmarks.intervals import format_accuracy_difference
from fitting.graph.dataset import load_graph_cases
from fitting.graph.synthetic import REPORT_RELATIONS, generate_cases
from fitting.skills.dataset import load_published_examples

SYNTHETIC_CASE_COUNT = 60


def compare_engines(name: str, graph_directory: Path, cases: Sequence[Case]) -> None:
    """Print each engine's metrics and the paired difference. The engines alternate, so that load affects both."""
    with askspan.open() as baseline, askspan.open(graph=str(graph_directory)) as engine:
        engines = {"alone": baseline, "with the graph": engine}
        rows: dict[str, list[tuple[bool, float, float]]] = {label: [] for label in engines}
        for case in [cases[-1], *cases]:  # The first loads the models, and is not counted.
            for label, current in engines.items():
                start_time = time.process_time()
                result = current.decide(case.task, case.context)
                rows[label].append((result.forced == case.answer, result.confidence, time.process_time() - start_time))
    correctness = []
    for label, (_, *measured) in rows.items():
        is_correct, confidences, seconds = zip(*measured, strict=True)
        correctness.append(is_correct)
        calibration_error = compute_calibration_error(confidences, is_correct)
        print(
            f"{name} ({len(cases)}), {label}: accuracy {100 * fmean(is_correct):.1f}, "
            f"calibration error {calibration_error:.3f}, {1000 * fmean(seconds):.0f} ms"
        )
    print(f"{name}, difference: {format_accuracy_difference(correctness[1], correctness[0])}", flush=True)


def main(data_directory: Path, graph_directory: Path) -> None:
    compare_engines(
        "CommonsenseQA", graph_directory, load_published_examples(data_directory, "commonsenseqa", "report")
    )
    compare_engines("OpenBookQA", graph_directory, load_graph_cases(data_directory, "openbookqa-test"))
    triples, cases = generate_cases(SYNTHETIC_CASE_COUNT, REPORT_RELATIONS, is_complete=True)
    with TemporaryDirectory() as temporary_directory:
        write_graph(triples, temporary_directory)
        compare_engines("Synthetic graph", Path(temporary_directory), cases)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
