"""Run a natural language inference (NLI) model on torch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from askspan.errors import ModelError, require_extra
from askspan.runtime import hub
from askspan.runtime.checkpoint import load_pretrained, read_json
from askspan.runtime.tokenizer import disable_control_tokens
from askspan.system import cpu

_MAX_TOKENS = 512


def read_label_ids(name: str) -> dict[str, int]:
    """Return the output index of each of the model's labels, in lower case."""
    labels = read_json(hub.resolve_model_path(name) / "config.json").get("id2label", {})
    return {str(label).lower(): int(index) for index, label in labels.items()}


class NliModel:
    def __init__(self, name: str) -> None:
        require_extra("torch", "transformers", f"The entailment model {name}")
        directory, self.label_ids = hub.resolve_model_path(name), read_label_ids(name)
        if "entailment" not in self.label_ids:
            raise ModelError(f'{name} is not an entailment model: `id2label` has no "entailment" label.')
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        self._model = load_pretrained(AutoModelForSequenceClassification, name).requires_grad_(False)
        self._tokenizer = AutoTokenizer.from_pretrained(directory, trust_remote_code=False, split_special_tokens=True)
        disable_control_tokens(self._tokenizer.backend_tokenizer)

    def predict_proba(self, premise: str, hypotheses: Sequence[str]) -> NDArray[np.float64]:
        """Return the probabilities of the labels, with one row for each of `hypotheses`."""
        pairs = [premise] * len(hypotheses), list(hypotheses)
        with cpu.CPU_INFERENCE_LOCK:
            inputs = self._tokenizer(*pairs, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
            return np.asarray(self._model(**inputs).logits.double().softmax(1))
