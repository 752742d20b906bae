"""Measure the CPU time that a `balanced` question spends outside the models, on one thread, on the test questions.

python -m benchmarks.overhead DATA INDEX [--every 1] [--baseline CHECKOUT INDEX]
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean, median
from subprocess import PIPE, Popen

from benchmarks.intervals import compute_mean_and_margin
from benchmarks.timing import time_interleaved
from fitting.data.splits import load_test_questions

WARMUP_COUNT = 20
"""Questions that run first and are not counted, since they load tables and sessions."""


@contextmanager
def start_worker(checkout: Path, index: Path) -> Iterator[Callable[[str], float]]:
    """Run the code in `checkout` in a new process, and yield a function from a question to milliseconds."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("overhead_worker.py")), str(index)]
    environment = os.environ | {"PYTHONPATH": str(checkout), "ASKSPAN_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=environment) as process:

        def measure_question(question: str) -> float:
            assert process.stdout is not None
            print(json.dumps(question), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield measure_question


def main(data: Path, index: Path, every: int, baseline: tuple[Path, Path] | None) -> None:
    pairs = zip(*(load_test_questions(data, name)[::every] for name in ("squad", "nq")), strict=True)
    questions = [example.question for pair in pairs for example in pair]
    arguments = {"askspan": (Path(__file__).parent.parent, index)} | ({"baseline": baseline} if baseline else {})
    with ExitStack() as stack:
        workers = {name: stack.enter_context(start_worker(*paths)) for name, paths in arguments.items()}
        results = time_interleaved(workers, questions)
    times = {name: [ms for ms, _ in rows.values()][WARMUP_COUNT:] for name, rows in results.items()}
    for name, values in times.items():
        print(f"{name}: mean {fmean(values):.1f} ms, median {median(values):.1f} ms, {len(values)} questions")
    if baseline:
        difference, margin = compute_mean_and_margin([a - b for a, b in zip(*times.values(), strict=True)])
        print(
            f"ratio of means: {1 + difference / fmean(times['baseline']):.2f} ± {margin / fmean(times['baseline']):.2f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("index", type=Path, help="wiki-24k, with embeddings")
    parser.add_argument("--every", type=int, default=1, help="take every nth question")
    parser.add_argument(
        "--baseline", type=Path, nargs=2, metavar=("CHECKOUT", "INDEX"), help="another commit and its own index"
    )
    main(**vars(parser.parse_args()))
