"""The log of a sum of exponentials, as in multinomial regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr

from lrmodel.general.composite.functions.base import SmoothFunction, Step
from lrmodel.general.composite.functions.rules import Loss, as_rows, reads
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class LogSumExp(SmoothFunction):
    """Σᵢ weightsᵢ·log Σⱼ exp(zᵢⱼ). `weights` is a positive column."""

    weights: Array

    def _rows(self, z: Array) -> Array:
        return z.reshape(len(self.weights), -1)

    def value(self, z: Array) -> float:
        Z = self._rows(z)
        largest = Z.max(axis=1, keepdims=True)
        return float(np.sum(self.weights * (largest + np.log(_sums(np.exp(Z - largest))))))

    def derivatives(self, z: Array) -> tuple[Array, Array]:
        """The Hessian of a row is diag(g) − g·gᵀ/weight, so the gradient g stands for it."""
        Z = self._rows(z)
        powers = np.exp(Z - Z.max(axis=1, keepdims=True))
        gradient = (powers * (self.weights / _sums(powers))).ravel()
        return gradient, gradient

    def newton_step(self, residual: Array, curvature: Array, step: Step) -> Array:
        """By the formula of Sherman and Morrison. A shift of a whole row changes no curvature, and is not damped."""
        R, G = self._rows(residual), self._rows(curvature)
        inverse = 1 / (1 + step * G)
        shares = G * inverse
        shift = _sums(shares * R) / _sums(shares)
        D = (R - shift) * inverse
        if np.abs(D).max() > 1:
            lengths = np.maximum(np.abs(D).max(axis=1, keepdims=True), 1e-9)
            D *= np.log1p(lengths) / lengths
        return (D + shift).ravel()

    def conjugate(self, y: Array) -> float:
        return -float(np.sum(self.weights * entr(self._rows(y) / self.weights)))

    def into_domain(self, y: Array) -> Array:
        Y = np.maximum(self._rows(y), np.finfo(float).tiny)
        return (Y / _sums(Y) * self.weights).ravel()

    def room(self, y: Array, d: Array) -> Array:
        Y, D = self._rows(y), self._rows(d)
        return (Y * (D - _sums(Y * D) / self.weights)).ravel()


def _sums(A: Array) -> Array:
    return (A @ np.ones(A.shape[1]))[:, None]  # faster than a sum along short rows


@reads("log_sum_exp")
def _log_sum_exp(atom: Any, weights: Array) -> Loss | None:
    if (rows := as_rows(atom)) is None:
        return None
    keep = weights != 0
    return Loss(LogSumExp(weights[keep, None]), rows, np.repeat(keep, rows.size // atom.size))
