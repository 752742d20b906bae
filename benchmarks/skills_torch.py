"""Compare the skills model on ONNX Runtime and on torch, with the same prompts and scoring.

python -m benchmarks.skills_torch DATA accuracy ROWS [SET...]
python -m benchmarks.skills_torch DATA speed ROWS [SET...]
"""

import operator
import sys
import time
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import T5ForConditionalGeneration

import askspan
from askspan.evaluation.metrics.statistics import estimate_mean
from askspan.runtime import hub
from askspan.runtime.checkpoint import load_pretrained
from askspan.runtime.t5 import T5Scorer, TokenIds, score_prefix_trie
from askspan.skills.t5_expert import T5Expert
from askspan.skills.task import SKILLS_MODEL
from askspan.types import Settings
from benchmarks.intervals import format_accuracy_difference
from fitting.skills.dataset import DATASET_NAMES, load_published_examples, sample_rows


class TorchT5Scorer:
    """An fp32 `T5Scorer` on torch. It also encodes once, and computes only the logits at the answer trie's branches."""

    name = hub.SKILLS_MODEL

    def __init__(self) -> None:
        self._model = load_pretrained(T5ForConditionalGeneration, self.name)
        self._onnx_scorer = T5Scorer(self.name, Settings())

    def covers_vocabulary(self, text: str) -> bool:
        return self._onnx_scorer.covers_vocabulary(text)

    def score(self, prompt: str, answers: Sequence[str]) -> list[float]:
        with torch.inference_mode():
            return score_prefix_trie([*map(self._onnx_scorer.tokenize, answers)], partial(self._compute_logits, prompt))

    def _compute_logits(self, prompt: str, prefixes: Sequence[TokenIds], token_ids: Sequence[int]) -> Any:
        leaves = sorted(set(prefixes) - {prefix[:-1] for prefix in prefixes if prefix})
        ids = pad_sequence([torch.tensor([0, *leaf]) for leaf in leaves], batch_first=True)
        encoded = self._model.encoder(torch.tensor([self._onnx_scorer.tokenize(prompt)])).last_hidden_state
        states = self._model.decoder(ids, encoder_hidden_states=encoded.expand(len(leaves), -1, -1), use_cache=False)
        logits = states.last_hidden_state @ self._model.lm_head.weight[list(token_ids)].T
        rows = {leaf[:end]: logits[row, end] for row, leaf in enumerate(leaves) for end in range(len(leaf) + 1)}
        return torch.stack([rows[prefix] for prefix in prefixes]).numpy()


def main(data_directory: Path, measure: str, count: int, names: Sequence[str]) -> None:
    engines = {"askspan": askspan.open(device="cpu"), "torch": askspan.open()}
    engines["torch"].experts.register(SKILLS_MODEL, T5Expert(TorchT5Scorer(), engines["askspan"].models))
    for engine in engines.values():
        engine.warm_skills()
    for name in names:
        cases = sample_rows(load_published_examples(data_directory, name, "report"), count)
        answers: dict[str, list[str | None]] = {system: [] for system in engines}
        seconds = dict.fromkeys(engines, 0.0)
        for case, (system, engine) in product(cases, engines.items()):
            start_time = time.perf_counter()
            answers[system].append(engine.decide(case.task, case.context).forced)
            seconds[system] += time.perf_counter() - start_time
        if measure == "speed":
            columns = [f"{system} {1000 * total / len(cases):.0f} ms" for system, total in seconds.items()]
            columns.append(f"{seconds['torch'] / seconds['askspan']:.1f}x")
        else:
            golds = [case.answer for case in cases]
            is_correct = {
                system: list(map(operator.eq, forced, golds, strict=True)) for system, forced in answers.items()
            }
            columns = [f"{system} {estimate_mean(values)}" for system, values in is_correct.items()]
            columns.append(f"difference {format_accuracy_difference(*is_correct.values())}")
            columns.append(f"agreement {estimate_mean(list(map(operator.eq, *answers.values(), strict=True)))}")
        print(f"{name} ({len(cases)}):", ", ".join(columns), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4:] or DATASET_NAMES)
