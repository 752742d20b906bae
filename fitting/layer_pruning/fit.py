"""Prune heads and neurons from the reader's upper layers, then distil a low-rank correction. Needs torch."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from askspan.registry import ModelRegistry
from askspan.runtime.export import bert
from askspan.runtime.export.adapted_checkpoint import UPDATES_BY_GRAPH, AdaptedCheckpoint, get_upstream_layers
from askspan.runtime.export.convert import LOWER_LAYER_COUNT
from fitting.config import FittingConfig
from fitting.layer_pruning.dataset import Batch, DistillationExample, build_distillation_examples, iter_batches
from fitting.layer_pruning.optimal_brain_surgeon import (
    PrunableLayer,
    collect_layer_statistics,
    compute_correction,
    select_kept_inputs,
)
from fitting.transformer_layers import TransformerLayers, compute_distillation_loss, compute_margins

KEEP_RATIO = 0.5
"""Fraction of the upper layers' multiplications that remain."""
CORRECTION_RANK = 32
TAG_LOSS_WEIGHT = 8.0
EXAMPLE_COUNT = 5_000
VALIDATION_SIZE = 200
CALIBRATION_SIZE = 600
"""Number of examples from which the pruning statistics are estimated."""
EPOCH_COUNT, BATCH_SIZE, LEARNING_RATE = 1, 8, 3e-4


def prune_layers(model: TransformerLayers, layers: Sequence[PrunableLayer], kept_inputs: dict[str, Any]) -> None:
    """Remove the pruned rows and columns from `model`, and initialize its low-rank corrections."""
    for layer in layers:
        kept_indices = kept_inputs[layer.name]
        bias, up, down = compute_correction(layer, kept_indices, CORRECTION_RANK)
        for name in get_upstream_layers(model.architecture, layer.name):
            for parameter_name in (f"{name}.weight", f"{name}.bias"):
                model.weights[parameter_name] = model.weights[parameter_name][kept_indices]
        model.weights[f"{layer.name}.weight"] = model.weights[f"{layer.name}.weight"][:, kept_indices]
        model.weights[f"{layer.name}.bias"], model.low_rank_factors[layer.name] = bias, (up, down)


def compute_loss(model: TransformerLayers, batch: Batch) -> Any:
    """Return the distillation loss of the span logits plus that of any tagging heads."""
    logits, mask = model.compute_logits(batch.states, batch.attention_mask), batch.text_mask
    loss = compute_distillation_loss(logits, batch.teacher_logits, mask).mean()
    if (teacher_tags := batch.teacher_logits[..., 2:]).numel():
        tag_loss = functional.binary_cross_entropy_with_logits(logits[mask][:, 2:], teacher_tags[mask].sigmoid())
        return loss + TAG_LOSS_WEIGHT * tag_loss
    return loss


def distil_model(model: TransformerLayers, examples: Sequence[DistillationExample]) -> None:
    parameters = list(_get_trainable_parameters(model).values())
    optimizer = torch.optim.Adam([parameter.requires_grad_() for parameter in parameters])
    step_count, rng = EPOCH_COUNT * -(-len(examples) // BATCH_SIZE), Random(0)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, step_count, pct_start=0.05, anneal_strategy="linear"
    )
    for _ in range(EPOCH_COUNT):
        for batch in iter_batches(examples, BATCH_SIZE, rng):
            optimizer.zero_grad()
            compute_loss(model, batch).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            scheduler.step()


def print_agreement(label: str, model: TransformerLayers, examples: Sequence[DistillationExample]) -> None:
    """Print how often `model` predicts the teacher's span, and the mean absolute error of its top margin."""
    matches, errors = [], []
    with torch.no_grad():
        for batch in iter_batches(examples, BATCH_SIZE, Random(0)):
            student, teacher = (
                compute_margins(logits).masked_fill(~batch.text_mask[..., None], -1e4)
                for logits in (model.compute_logits(batch.states, batch.attention_mask), batch.teacher_logits)
            )
            is_answered = teacher.amax(1).sum(1) > 0
            matches += (student.argmax(1) == teacher.argmax(1)).all(1)[is_answered].tolist()
            errors += (student.amax(1) - teacher.amax(1)).sum(1).abs().tolist()
    print(f"{label}: same span in {sum(matches)} of {len(matches)} answers, mean margin error {np.mean(errors):.2f}")


def save_pruned_layers(model: TransformerLayers, kept_inputs: dict[str, Any], path: Path) -> None:
    arrays = {name: value.detach().half().numpy() for name, value in _get_trainable_parameters(model).items()}
    arrays |= {f"{name}.kept": indices.short().numpy() for name, indices in kept_inputs.items()}
    np.savez_compressed(path, **arrays)


def _get_trainable_parameters(model: TransformerLayers) -> dict[str, Any]:
    """Return the biases, layer norm scales and low-rank factors, which are small enough to ship."""
    parameters = {name: value for name, value in model.weights.items() if value.ndim == 1}
    for name, (up, down) in model.low_rank_factors.items():
        parameters |= {f"{name}.up": up, f"{name}.down": down}
    return parameters


def run_step(config: FittingConfig) -> None:
    reader = ModelRegistry().get_reader()
    for teacher, graph_name in ((reader, "slim-adapted"), (reader.without_adapter, "slim")):
        *update_paths, path = UPDATES_BY_GRAPH[graph_name]
        examples = list(build_distillation_examples(teacher, config.data_directory, EXAMPLE_COUNT))
        fit_pruned_layers(AdaptedCheckpoint(update_paths), examples, config.prepare_output_path(path))
    print("Increment BUILDER_VERSION in askspan/runtime/graph_cache.py to invalidate the cached graphs.")


def fit_pruned_layers(checkpoint: AdaptedCheckpoint, examples: list[DistillationExample], path: Path) -> None:
    torch.manual_seed(0)
    Random(0).shuffle(examples)
    validation, train = examples[:VALIDATION_SIZE], examples[VALIDATION_SIZE:]
    model = TransformerLayers(checkpoint, range(LOWER_LAYER_COUNT, bert.get_layer_count(checkpoint)))
    layers = collect_layer_statistics(model, iter_batches(train[:CALIBRATION_SIZE], BATCH_SIZE, Random(0)))
    kept_inputs = select_kept_inputs(layers, KEEP_RATIO)
    prune_layers(model, layers, kept_inputs)
    print_agreement("Pruned", model, validation)
    distil_model(model, train)
    print_agreement("Distilled", model, validation)
    save_pruned_layers(model, kept_inputs, path)
