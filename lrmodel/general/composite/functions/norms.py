"""Norms and their balls: nuclear, spectral, Euclidean, L1 and maximum, and sums of the rows' lengths."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrmodel.general.composite.functions.base import Function, Proximal, Step
from lrmodel.general.composite.functions.rules import Loss, as_rows, reads
from lrmodel.language.norms import Norm
from lrmodel.linalg.arrays import Array


def _remembering(norm: Norm) -> Norm:
    return replace(norm, layout=norm.layout.tracked())


@dataclass(frozen=True, eq=False)
class NormPenalty(Function):
    """weight·norm(z), for a positive weight."""

    norm: Norm
    weight: float

    def value(self, z: Array) -> float:
        return self.weight * self.norm(z)

    def prox(self, v: Array, step: Step) -> Array:
        return self.norm.shrink(v, step * self.weight)

    def proximal(self) -> Proximal:
        return replace(self, norm=_remembering(self.norm)).prox

    def conjugate(self, y: Array) -> float:
        return 0.0

    def into_domain(self, y: Array) -> Array:
        return y / max(self.gauge(y), 1)

    @property
    def coercive(self) -> bool:
        return True

    def gauge(self, y: Array) -> float:
        return self.norm.dual(y) / self.weight

    def room(self, y: Array, d: Array) -> Array:
        return (np.abs(y).max() or 1.0) * d


@dataclass(frozen=True, eq=False)
class NormBall(Function):
    """The set norm(z) ≤ radius, for a positive radius."""

    norm: Norm
    radius: float

    def value(self, z: Array) -> float:
        return 0.0

    def prox(self, v: Array, step: Step) -> Array:
        return self.norm.shrink(v, self.radius, radius=True)

    def proximal(self) -> Proximal:
        return replace(self, norm=_remembering(self.norm)).prox

    def conjugate(self, y: Array) -> float:
        return self.radius * self.norm.dual(y)

    def into_domain(self, y: Array) -> Array:
        return y

    @property
    def coercive(self) -> bool:
        return True

    def gauge(self, y: Array) -> float:
        return 0.0

    def room(self, y: Array, d: Array) -> Array:
        return (np.abs(y).max() or 1.0) * d

    @property
    def constrains(self) -> bool:
        return True

    def narrowed(self, margin: float) -> "NormBall":
        return replace(self, radius=max(self.radius - margin, self.radius / 2))

    def price(self, y: Array) -> float:
        return self.norm.dual(y)


@dataclass(frozen=True, eq=False)
class RowNorms(Function):
    """Σᵢ weightsᵢ·‖zᵢ‖ over the rows of a matrix, for positive weights."""

    weights: Array

    def _lengths(self, z: Array) -> Array:
        Z = z.reshape(len(self.weights), -1)
        return np.sqrt(np.einsum("ij,ij->i", Z, Z))

    def _scaled(self, z: Array, factors: Array) -> Array:
        return (z.reshape(len(self.weights), -1) * factors[:, None]).ravel()

    def value(self, z: Array) -> float:
        return float(self.weights @ self._lengths(z))

    def prox(self, v: Array, step: Step) -> Array:
        limits = step * self.weights
        return self._scaled(v, 1 - limits / np.maximum(self._lengths(v), limits))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def into_domain(self, y: Array) -> Array:
        return self._scaled(y, self.weights / np.maximum(self._lengths(y), self.weights))

    @property
    def coercive(self) -> bool:
        return True

    def gauge(self, y: Array) -> float:
        return float((self._lengths(y) / self.weights).max())

    def room(self, y: Array, d: Array) -> Array:
        return self._scaled(d, self.weights)


@reads("pnorm")
def _row_norms(atom: Any, weights: Array) -> Loss | None:
    if atom.p != 2 or (rows := as_rows(atom)) is None:
        return None
    keep = weights != 0
    return Loss(RowNorms(weights[keep]), rows, np.repeat(keep, rows.size // atom.size))
