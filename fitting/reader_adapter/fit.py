"""Train the default reader's adapter, on a GPU if there is one. Needs torch. An interrupted run resumes."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
import torch

from askspan.runtime import hub
from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export.adapted_checkpoint import ADAPTER_PATH
from askspan.system.atomic_write import write_atomically
from fitting.config import FittingConfig
from fitting.reader_adapter.dataset import build_dataset
from fitting.reader_adapter.examples import EncodedExample
from fitting.reader_adapter.model import AdapterModel

EXAMPLE_COUNT, MAX_STEP_COUNT = 16_000, 700
BUCKET_SIZE, BUCKETS_PER_STEP = 8, 2
"""A step accumulates several buckets of equal length, since an example's length depends on its source."""
LEARNING_RATE, HEAD_LEARNING_RATE, WARMUP_STEPS = 5e-4, 1e-3, 20
CHECKPOINT_INTERVAL = 50


def train_adapter(model: AdapterModel, examples: Sequence[EncodedExample], checkpoint_path: Path) -> None:
    """Train for at most one epoch, from the step in `checkpoint_path` if that file exists."""
    rng = Random(0)
    by_length = sorted(examples, key=lambda example: len(example.ids) + rng.random())
    buckets = list(batched(by_length, BUCKET_SIZE, strict=False))
    steps = list(batched(rng.sample(buckets, len(buckets)), BUCKETS_PER_STEP, strict=False))[:MAX_STEP_COUNT]
    head = [value for name, value in model.parameters.items() if name.startswith("qa_outputs.")]
    factors = [value for name, value in model.parameters.items() if not name.startswith("qa_outputs.")]
    optimizer = torch.optim.Adam([{"params": factors}, {"params": head}], betas=(0.9, 0.98))
    first_step, losses = 0, []
    if checkpoint_path.exists():
        state = torch.load(checkpoint_path, weights_only=True)
        first_step = state["step"]
        optimizer.load_state_dict(state["optimizer"])
        for name, value in state["parameters"].items():
            model.parameters[name].data.copy_(value)
    for step, step_buckets in enumerate(steps[first_step:], first_step + 1):
        for group, rate in zip(optimizer.param_groups, (LEARNING_RATE, HEAD_LEARNING_RATE), strict=True):
            group["lr"] = rate * min(step / WARMUP_STEPS, 1.0, 1.5 * (1 - (step - 1) / len(steps)))
        optimizer.zero_grad()
        for bucket in step_buckets:
            loss = model.compute_losses(bucket).mean()
            (loss / BUCKETS_PER_STEP).backward()
            losses.append(loss.item())
        torch.nn.utils.clip_grad_norm_(model.parameters.values(), 1.0)
        optimizer.step()
        if step % CHECKPOINT_INTERVAL == 0:
            print(f"Step {step} of {len(steps)}: loss {fmean(losses):.3f}", flush=True)
            losses.clear()
            with write_atomically(checkpoint_path) as path:
                torch.save({"step": step, "optimizer": optimizer.state_dict(), "parameters": model.parameters}, path)


def run_step(config: FittingConfig) -> None:
    dataset = build_dataset(config.data_directory, EXAMPLE_COUNT)
    for name, examples in dataset.items():
        print(f"{name}: {len(examples)} examples, {sum(len(example.ids) for example in examples)} tokens", flush=True)
    torch.manual_seed(0)
    model = AdapterModel(Checkpoint(hub.READER), "cuda" if torch.cuda.is_available() else "cpu")
    path = config.prepare_output_path(ADAPTER_PATH)
    train_adapter(model, [example for rows in dataset.values() for example in rows], path.with_suffix(".resume"))
    np.savez_compressed(path, **{name: value.detach().half().cpu().numpy() for name, value in model.parameters.items()})
    path.with_suffix(".resume").unlink(missing_ok=True)
    print("Increment BUILDER_VERSION in askspan/runtime/graph_cache.py to invalidate the cached graphs.")
