"""An end-to-end run of the graph step. Its output is loaded by the code that uses it."""

import json
import lzma
import shutil
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")

from askspan.registry import ModelRegistry
from askspan.skills.graph.builder import write_graph
from askspan.skills.graph.network import WEIGHTS_PATH
from askspan.skills.graph.reasoner import COMBINATION_PATH, GraphReasoner
from askspan.skills.task import Task
from fitting.graph import fit as graph_step
from fitting.graph import training

LOCATIONS = {"mill": "river", "lake": "valley", "bridge": "town", "choir": "church"}


@pytest.mark.model
def test_graph_step(config, tmp_path, monkeypatch, run_fitting_step):
    data_directory = shutil.copytree(config.data_directory, tmp_path / "data")
    cases = [
        {"question": f"Where is a {name}?", "choices": [location, "moon"], "label": 0, "context": ""}
        for name, location in LOCATIONS.items()
    ]
    (data_directory / "graph").mkdir(exist_ok=True)
    for name, records in {
        "graph/conceptnet-en": [[name, "AtLocation", location, 1.0] for name, location in LOCATIONS.items()],
        "graph/commonsenseqa-train": cases * 5,
        "graph/openbookqa-train": cases,
        "skills/commonsenseqa": cases,
    }.items():
        (data_directory / f"{name}.jsonl.xz").write_bytes(lzma.compress("\n".join(map(json.dumps, records)).encode()))
    monkeypatch.setattr(graph_step, "SYNTHETIC_CASE_COUNT", 20)
    monkeypatch.setattr(training, "BATCH_SIZE", 8)

    fitted, shipped = run_fitting_step(graph_step, replace(config, data_directory=data_directory), COMBINATION_PATH)

    assert fitted.keys() == shipped.keys()
    assert fitted["graph"] > 0
    with np.load(config.prepare_output_path(WEIGHTS_PATH)) as weights, np.load(WEIGHTS_PATH) as shipped_weights:
        assert {name: weights[name].shape for name in weights} == {
            name: shipped_weights[name].shape for name in shipped_weights
        }
        write_graph([("kiln", "AtLocation", "pottery", 1.0)], tmp_path / "graph")
        reasoner = GraphReasoner(tmp_path / "graph", ModelRegistry(), dict(weights))
    scores = reasoner.find_evidence(Task("choice", "Where is a kiln?", choices=("pottery", "sea"))).scores
    assert scores["pottery"] > scores["sea"] + 1
