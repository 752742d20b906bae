"""Gradient and attention methods. Each returns the answer's score and one weight per token."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from askspan.explain.window import AttributionWindow, FloatArray
from askspan.runtime.torch_reader import TorchReader
from askspan.system.cpu import CPU_INFERENCE_LOCK

SMOOTHGRAD_PAIRS = 2
SMOOTHGRAD_NOISE = 0.15
"""The standard deviation of the noise, relative to that of the embeddings."""

INTEGRAL_TOLERANCE = 0.02
"""The maximum sum of absolute errors over the intervals of the path, relative to the change in score."""
MAX_INTEGRAL_PASSES = 65


@dataclass(frozen=True, slots=True)
class Saliency:
    score: float
    weights: FloatArray
    baseline: float | None = None


def compute_gradients(
    reader: TorchReader, window: AttributionWindow, embeddings: FloatArray | None = None
) -> tuple[float, FloatArray]:
    """Return the score and its gradient, of shape (tokens, hidden size), at `embeddings` or else at the input's."""
    with CPU_INFERENCE_LOCK, torch.enable_grad():
        score, inputs, _ = _run_forward(reader, window, embeddings)
        return score.item(), torch.autograd.grad(score, inputs)[0].cpu().numpy()


def compute_gradient_norm(reader: TorchReader, window: AttributionWindow) -> Saliency:
    """Compute the L2 norm of the gradient at each token."""
    score, values = compute_gradients(reader, window)
    return Saliency(score, np.linalg.norm(values, axis=1))


def compute_smoothgrad(reader: TorchReader, window: AttributionWindow) -> Saliency:
    """Compute the norm of the mean gradient over inputs with seeded Gaussian noise (Smilkov et al. 2017).

    Antithetic pairs cancel the first-order effect of the noise, so two pairs vary less than 12 independent samples.
    """
    embeddings, random = reader.embedding_table[window.ids], np.random.default_rng(0)
    scale = SMOOTHGRAD_NOISE * float(embeddings.std())
    noises = (scale * random.standard_normal(embeddings.shape, np.float32) for _ in range(SMOOTHGRAD_PAIRS))
    inputs = (embeddings + sign * noise for noise in noises for sign in (1, -1))
    mean = np.mean([compute_gradients(reader, window, noisy)[1] for noisy in inputs], axis=0)
    return Saliency(compute_gradients(reader, window)[0], np.linalg.norm(mean, axis=1))


def compute_integrated_gradients(reader: TorchReader, window: AttributionWindow) -> Saliency:
    """Integrate the gradient along the line from padding tokens to the input (Sundararajan et al. 2017).

    The score changes steeply on a short part of the path, which uniform steps miss. The quadrature is therefore
    adaptive: it bisects the interval whose integral differs most from the change in score between its endpoints.
    """
    embeddings = reader.embedding_table[window.ids]
    padding = reader.embedding_table[reader.model.config.pad_token_id or 0]
    delta = (embeddings - padding) * (window.word_indices >= 0)[:, None]
    scores: dict[float, float] = {}
    integrands: dict[float, FloatArray] = {}

    def evaluate_points(*points: float) -> None:
        for point in points:
            scores[point], values = compute_gradients(reader, window, embeddings - (1 - point) * delta)
            integrands[point] = (values * delta).sum(axis=1)

    def integrate_interval(a: float, b: float) -> FloatArray:  # Simpson's rule.
        return (b - a) / 6 * (integrands[a] + 4 * integrands[(a + b) / 2] + integrands[b])

    evaluate_points(*(step / 8 for step in range(9)))
    while True:
        intervals = list(pairwise(sorted(scores)[::2]))
        errors = {(a, b): abs(integrate_interval(a, b).sum() - scores[b] + scores[a]) for a, b in intervals}
        tolerance = INTEGRAL_TOLERANCE * max(1.0, abs(scores[1] - scores[0]))
        if sum(errors.values()) <= tolerance or len(scores) >= MAX_INTEGRAL_PASSES:
            return Saliency(scores[1], np.sum([integrate_interval(a, b) for a, b in intervals], axis=0), scores[0])
        a, b = max(errors, key=errors.__getitem__)
        evaluate_points((3 * a + b) / 4, (a + 3 * b) / 4)


def compute_attention(reader: TorchReader, window: AttributionWindow) -> Saliency:
    """Compute the first token's attention weights in the last layer, averaged over the heads."""
    with CPU_INFERENCE_LOCK, torch.no_grad():
        score, _, weights = _run_forward(reader, window)
    return Saliency(score.item(), weights[0, :, 0].mean(0).cpu().numpy())


def compute_scaled_attention(reader: TorchReader, window: AttributionWindow) -> Saliency:
    """Multiply the same attention weights by the score's gradient with respect to them (Serrano and Smith 2019)."""
    with CPU_INFERENCE_LOCK, torch.enable_grad():
        score, _, weights = _run_forward(reader, window)
        (values,) = torch.autograd.grad(score, weights)
    return Saliency(score.item(), (weights * values)[0, :, 0].mean(0).detach().cpu().numpy())


def _run_forward(
    reader: TorchReader, window: AttributionWindow, embeddings: FloatArray | None = None
) -> tuple[Any, Any, Any]:
    """Return the score, the input embeddings and the last layer's attention weights, as tensors."""
    inputs = reader.to_tensor(reader.embedding_table[window.ids] if embeddings is None else embeddings).requires_grad_()
    output = reader.run(window.types[None], {"inputs_embeds": inputs[None], "output_attentions": True})
    return window.score_span(output.start_logits[0], output.end_logits[0]), inputs, output.attentions[-1]


SALIENCY_METHODS: dict[str, Callable[[TorchReader, AttributionWindow], Saliency]] = {
    "gradient": compute_gradient_norm,
    "integrated-gradients": compute_integrated_gradients,
    "smoothgrad": compute_smoothgrad,
    "attention": compute_attention,
    "scaled-attention": compute_scaled_attention,
}
