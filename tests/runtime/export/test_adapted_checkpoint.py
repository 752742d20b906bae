from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from askspan.answering.executor import run_task
from askspan.evaluation.data import load_examples, read_records
from askspan.reader.reader import Reader
from askspan.runtime import hub
from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export.adapted_checkpoint import UPDATES_BY_GRAPH, AdaptedCheckpoint
from askspan.text.squad_metrics import compute_f1
from askspan.types import Settings

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.model
def test_adapter_changes_upper_layers_and_head_only():
    public, adapted = Checkpoint(hub.READER), AdaptedCheckpoint(UPDATES_BY_GRAPH["top-adapted"])
    changed = {name for name in public if not np.array_equal(public[name], adapted[name])}
    assert {name.split(".")[2] for name in changed if name.startswith("encoder.")} == set("2345")
    assert all(name.startswith(("encoder.", "qa_outputs.")) for name in changed)
    assert adapted["qa_outputs.weight"].shape == (4, 768)


@pytest.mark.model
@pytest.mark.parametrize("graph_name", ["slim", "slim-adapted"])
def test_pruning_halves_upper_layers_and_preserves_lower_layers(graph_name):
    full, pruned = Checkpoint(hub.READER), AdaptedCheckpoint(UPDATES_BY_GRAPH[graph_name])
    upper_names = [name for name in full if name.startswith(tuple(f"encoder.layer.{n}." for n in range(2, 6)))]
    assert sum(pruned[name].size for name in upper_names) < sum(full[name].size for name in upper_names) / 2
    assert all((pruned[name] == full[name]).all() for name in full if name.startswith("encoder.layer.1."))


def test_pruned_layers_predict_same_spans_as_full_layers(engine):
    reader = engine.models.get_reader()
    texts = {row["id"]: row["text"] for _, row in read_records(EXAMPLES / "corpus.jsonl")}
    f1_scores, margin_differences = [], []
    for example in load_examples(EXAMPLES / "questions.jsonl"):
        if text := texts.get(example.gold_id):
            full, pruned = (
                run_task(reader.read(example.question, text, use_pruned_layers=flag)).spans[0] for flag in (False, True)
            )
            f1_scores.append(compute_f1(text[pruned.start : pruned.end], [text[full.start : full.end]]))
            margin_differences.append(abs(pruned.margin - full.margin))
    assert len(f1_scores) >= 5
    assert min(f1_scores) >= 0.5
    assert 0 < fmean(margin_differences) < 2


@pytest.mark.model
def test_other_reader_has_no_pruned_layers_or_tags_and_ignores_title(create_small_model, temporary_cache):
    directory, _ = create_small_model("roberta", "ForQuestionAnswering")
    reader, pair = Reader(directory, Settings()), ("Who lit the kiln?", "Oda Brenn lit the kiln.")
    output = run_task(reader.read(*pair, title="Harrow Lane", use_pruned_layers=True))
    assert output.spans == run_task(reader.read(*pair)).spans
    assert output.spans and not output.tags
