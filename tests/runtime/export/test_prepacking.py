import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest

from askspan.runtime.export.graph import GraphBuilder
from askspan.runtime.export.prepacking import prepack_weights
from askspan.runtime.session import Session


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's memory maps")
def test_prepacked_weights_are_memory_mapped_and_give_the_same_output(tmp_path):
    graph, rng = GraphBuilder("int8"), np.random.default_rng(0)
    x, weight = (rng.standard_normal((row_count, 1024), np.float32) for row_count in (3, 1024))
    graph.add_output("y", graph.add_linear(graph.add_input("x", np.float32, [3, 1024]), weight))
    (tmp_path / "plain").mkdir()
    graph.save(tmp_path / "plain/main.onnx")
    prepack_weights(shutil.copytree(tmp_path / "plain", tmp_path / "packed") / "main.onnx")
    sessions = [Session(tmp_path / name / "main.onnx", "cpu") for name in ("plain", "packed")]
    np.testing.assert_array_equal(*(session.run({"x": x}) for session in sessions))
    mapped_bytes = {Path(mapping.path): mapping.rss for mapping in psutil.Process().memory_maps()}
    assert mapped_bytes[tmp_path / "packed/main.weights"] >= weight.size
    assert sorted(path.name for path in (tmp_path / "packed").iterdir()) == ["main.onnx", "main.weights"]
