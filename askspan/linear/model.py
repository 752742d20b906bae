"""Logistic and conditional-logit models over named features."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

type Features = Mapping[str, float]
"""Values by feature name. An omitted feature is zero."""
type Array = NDArray[np.float64]
type LossFunction = Callable[[Array], tuple[float, Array, Array]]
"""Maps weights to the loss, its gradient and its Hessian."""

BIAS = "bias"
_MAX_NEWTON_STEPS = 50


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def softmax(logits: Sequence[float]) -> list[float]:
    max_logit = max(logits)
    exponentials = [math.exp(logit - max_logit) for logit in logits]
    total = sum(exponentials)
    return [exponential / total for exponential in exponentials]


def log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-12), 1 - 1e-12)
    return math.log(probability / (1 - probability))


@dataclass(frozen=True, slots=True)
class LinearModel:
    """Weights by feature name, with the optional intercept under "bias"."""

    weights: Mapping[str, float]

    def predict_logit(self, features: Features) -> float:
        """Return the weighted sum of `features`. Raise ValueError if a feature has no weight."""
        weights = self.weights
        try:
            return weights.get(BIAS, 0.0) + math.sumprod(map(weights.__getitem__, features), features.values())
        except KeyError as error:
            raise ValueError(f"The model has no weight for feature {error}; refit it or add a weight of 0.") from None

    def predict_proba(self, features: Features) -> float:
        return sigmoid(self.predict_logit(features))

    def predict_softmax(self, options: Sequence[Features]) -> list[float]:
        """Return the probability of each option, given that exactly one is correct."""
        return softmax([self.predict_logit(option) for option in options])

    def with_zero_weights(self, feature_names: Iterable[str]) -> Self:
        """Return a copy with a weight of 0 for each name in `feature_names` that has no weight."""
        return type(self)({**dict.fromkeys(feature_names, 0.0), **self.weights})

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(json.loads(path.read_bytes()))

    @classmethod
    def fit(
        cls,
        rows: Sequence[Features],
        labels: Sequence[float],
        *,
        sample_weights: Sequence[float] | None = None,
        l2: float = 1,
        prior: Self | None = None,
    ) -> Self:
        """Fit a logistic regression. `l2` shrinks the weights of standardized features towards `prior`, or zero."""
        names, matrix = _build_design_matrix([{**row, BIAS: 1.0} for row in rows])
        targets = np.asarray(labels, dtype=float)
        row_weights = np.ones(len(rows)) if sample_weights is None else np.asarray(sample_weights, dtype=float)

        def compute_loss(weights: Array) -> tuple[float, Array, Array]:
            logits = matrix @ weights
            probabilities = 0.5 + 0.5 * np.tanh(logits / 2)
            return (
                float(row_weights @ (np.logaddexp(0, logits) - targets * logits)),
                matrix.T @ (row_weights * (probabilities - targets)),
                matrix.T @ (matrix * (row_weights * probabilities * (1 - probabilities))[:, None]),
            )

        return cls(_minimize_loss(compute_loss, names, matrix, l2, prior))

    @classmethod
    def fit_conditional_logit(
        cls,
        groups: Sequence[Sequence[Features]],
        gains: Sequence[Sequence[float]],
        l2: float = 1,
        prior: Self | None = None,
    ) -> Self:
        """Fit a softmax over the options of each group. `gains` weights each option's log-likelihood."""
        names, matrix = _build_design_matrix([option for group in groups for option in group])
        sizes = [len(group) for group in groups]
        starts = np.cumsum([0, *sizes[:-1]])
        targets = np.concatenate([np.asarray(group_gains, dtype=float) for group_gains in gains])
        row_weights = np.repeat(np.add.reduceat(targets, starts), sizes)

        def compute_loss(weights: Array) -> tuple[float, Array, Array]:
            logits = matrix @ weights
            log_probabilities = logits - np.repeat(np.logaddexp.reduceat(logits, starts), sizes)
            probabilities = np.exp(log_probabilities)
            centred = matrix - np.repeat(np.add.reduceat(matrix * probabilities[:, None], starts), sizes, axis=0)
            hessian = centred.T @ (centred * (probabilities * row_weights)[:, None])
            return float(-targets @ log_probabilities), -centred.T @ targets, hessian

        return cls(_minimize_loss(compute_loss, names, matrix, l2, prior))


def _build_design_matrix(rows: Sequence[Features]) -> tuple[list[str], Array]:
    names = sorted({name for row in rows for name in row})
    return names, np.array([[row.get(name, 0.0) for name in names] for row in rows], dtype=float)


def _minimize_loss(
    compute_loss: LossFunction, names: list[str], matrix: Array, l2: float, prior: LinearModel | None
) -> dict[str, float]:
    """Minimize an L2-regularized convex loss by Newton's method with step halving."""
    # The lower bound on the variance keeps rare binary features regularized.
    penalty = np.where(np.array(names) == BIAS, 1e-3, l2 * np.maximum(matrix.var(axis=0), 0.05))
    prior_mean = np.array([prior.weights.get(name, 0.0) if prior else 0.0 for name in names])
    weights, step, best_loss = prior_mean, np.zeros(len(names)), math.inf
    for _ in range(_MAX_NEWTON_STEPS):
        trial_weights = weights - step
        loss, gradient, hessian = compute_loss(trial_weights)
        loss += penalty @ (trial_weights - prior_mean) ** 2 / 2
        if loss > best_loss:
            step /= 2
            continue
        weights, improvement, best_loss = trial_weights, best_loss - loss, loss
        if improvement < 1e-7:
            break
        step = np.linalg.solve(hessian + np.diag(penalty + 1e-9), gradient + penalty * (weights - prior_mean))
    return {name: float(f"{weight:.5g}") for name, weight in zip(names, weights, strict=True)}
