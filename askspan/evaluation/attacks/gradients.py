"""White-box scoring: gradients of the answer's score, for a target whose model torch can load."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from askspan.evaluation.attacks.answer_window import AnswerWindow
from askspan.evaluation.attacks.edits import Edit
from askspan.evaluation.targets import Pipeline, ReaderTarget
from askspan.explain.attribution import Weight
from askspan.explain.explainer import get_answering_reader, is_torch_installed
from askspan.explain.window import AttributionWindow, FloatArray, build_window

if TYPE_CHECKING:
    from askspan.runtime.torch_reader import TorchReader


@dataclass(frozen=True, slots=True)
class EmbeddingGradients:
    """The gradient of the answer's score with respect to each token's embedding."""

    reader: TorchReader
    window: AttributionWindow
    values: FloatArray

    @classmethod
    def from_answer_window(cls, answer_window: AnswerWindow) -> Self | None:
        """Compute the gradients. Return None if torch is not installed, or the target is a function or a URL."""
        target = answer_window.target
        if not (isinstance(target, Pipeline | ReaderTarget) and is_torch_installed()):
            return None
        from askspan.explain.saliency import compute_gradients

        question, context = answer_window.question, answer_window.context
        if isinstance(target, Pipeline):
            models, reader = target.engine.models, get_answering_reader(target.engine, question, context)
        else:
            models, reader = target.models, target.reader
        torch_reader = models.get_torch_reader(reader)
        window = build_window(reader.model, question, context, answer_window.answer)
        return cls(torch_reader, window, compute_gradients(torch_reader, window)[1])

    def compute_word_weights(self) -> tuple[Weight, ...]:
        """Return the gradient norm of each context word in the model's window."""
        return self.window.attach_weights(self.window.sum_by_word(np.linalg.norm(self.values, axis=1)))[1]

    def estimate_score_drop(self, edit: Edit) -> float:
        """Return the first-order estimate of the score drop if `edit` replaces a context word."""
        offsets, table = self.window.offsets, self.reader.embedding_table
        mask = self.window.in_context & (offsets[:, 0] < edit.end) & (offsets[:, 1] > edit.start)
        embedding = table[self.reader.tokenizer.encode(f" {edit.text}", add_special_tokens=False).ids].mean(axis=0)
        return float(((table[self.window.ids[mask]] - embedding) * self.values[mask]).sum())
