"""Profile each model by operator, and compare its matrix multiplications with the peak of an isolated one.

python -m benchmarks.operators
"""

import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Any

import numpy as np

from askspan.runtime import hub
from askspan.runtime.export.graph import GraphBuilder
from askspan.runtime.hub import Role
from askspan.runtime.model import OnnxModel
from askspan.runtime.session import Session, load_session, make_session_options
from askspan.system import cpu
from askspan.types import Settings

RUN_COUNT = 30
MATMUL_OPERATOR = "DynamicQuantizeMatMul"
SHAPES = [(256, 768, 3072), (512, 3072, 768), (1024, 1024, 1024), (2048, 2048, 2048)]
CASES: list[tuple[str, str, Role, str, int]] = [
    ("encoder, a question", hub.ENCODER, "encoder", "main", 16),
    ("encoder, a passage", hub.ENCODER, "encoder", "main", 160),
    ("reranker", hub.RERANKER, "reranker", "main", 100),
    ("reader, lower layers", hub.READER, "reader", "main", 110),
    ("reader, upper layers", hub.READER, "reader", "top", 60),
]


def measure_matmul_gops(rows: int, inner_size: int, columns: int, temporary_directory: Path) -> float:
    """Return the GOP/s of the fastest run of one isolated int8 matrix multiplication."""
    x, weight = (np.random.default_rng(0).standard_normal((size, inner_size), np.float32) for size in (rows, columns))
    graph, path = GraphBuilder("int8"), temporary_directory / f"{rows}-{inner_size}-{columns}.onnx"
    graph.add_output("y", graph.add_linear(graph.add_input("x", np.float32, [rows, inner_size]), weight))
    graph.save(path)
    session = Session(path, "cpu")
    return 2 * x.size * columns / min(repeat(lambda: session.run({"x": x}), number=1, repeat=RUN_COUNT)) / 1e9


def profile_graph(path: Path, feeds: dict[str, Any], temporary_directory: Path) -> tuple[Counter[str], float]:
    """Return the microseconds per run by operator, and the operation count of the matrix multiplications."""
    options = make_session_options(cpu.get_thread_count())
    options.enable_profiling, options.profile_file_prefix = True, str(temporary_directory / "profile")
    session = load_session(path, options)
    for _ in range(RUN_COUNT):
        session.run(None, feeds)
    times: Counter[str] = Counter()
    operation_count = 0.0
    for event in json.loads(Path(session.end_profiling()).read_bytes()):
        if event["name"].endswith("_kernel_time"):
            times[event["args"]["op_name"]] += event["dur"] / RUN_COUNT
            if event["args"]["op_name"] == MATMUL_OPERATOR:
                input_shape, output_shape = (
                    event["args"][f"{side}_type_shape"][0]["float"] for side in ("input", "output")
                )
                operation_count += 2 * np.prod(input_shape) * output_shape[-1] / RUN_COUNT
    return times, operation_count


def main() -> None:
    with TemporaryDirectory() as temporary_directory:
        peak_gops = max(measure_matmul_gops(*shape, Path(temporary_directory)) for shape in SHAPES)
        print(f"Peak matmul throughput: {peak_gops:.0f} GOP/s")
        for label, name, role, graph, token_count in CASES:
            model = OnnxModel(name, role, Settings(device="cpu"))
            ids = {"ids": np.arange(1000, 1000 + token_count), "types": np.zeros(token_count, np.int64)}
            feeds = {"states": model.run([ids])[0]} if graph == "top" else ids
            batch = {key: value[None] for key, value in feeds.items()}
            times, operation_count = profile_graph(model.directory / f"{graph}.onnx", batch, Path(temporary_directory))
            gops = operation_count / times[MATMUL_OPERATOR] / 1000
            breakdown = ", ".join(
                f"{operator} {duration / times.total():.0%}" for operator, duration in times.most_common(4)
            )
            print(f"{label}, {token_count} tokens: {times.total() / 1000:.1f} ms; {breakdown}")
            print(f"  matmul at {gops:.0f} GOP/s, {gops / peak_gops:.0%} of peak")


if __name__ == "__main__":
    main()
