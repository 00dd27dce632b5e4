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

    bounded_below = True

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

    bounded_below = True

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


def _lengths(z: Array, rows: int) -> Array:
    Z = z.reshape(rows, -1)
    return np.sqrt(np.einsum("ij,ij->i", Z, Z))


def _scaled(z: Array, factors: Array) -> Array:
    return (z.reshape(len(factors), -1) * factors[:, None]).ravel()


def _cut_to(z: Array, limits: Array) -> Array:
    """Each row shortened to its limit."""
    return _scaled(z, limits / np.maximum(_lengths(z, len(limits)), limits))


@dataclass(frozen=True, eq=False)
class RowBalls(Function):
    """The set of matrices whose rows are no longer than the positive `radii`."""

    bounded_below = True

    radii: Array

    def value(self, z: Array) -> float:
        return 0.0

    def prox(self, v: Array, step: Step) -> Array:
        return _cut_to(v, self.radii)

    def conjugate(self, y: Array) -> float:
        return float(self.radii @ self.multipliers(y))

    def into_domain(self, y: Array) -> Array:
        return y

    def multipliers(self, y: Array) -> Array:
        """Those of the limits on the rows, given a subgradient."""
        return _lengths(y, len(self.radii))

    def room(self, y: Array, d: Array) -> Array:
        return (np.abs(y).max() or 1.0) * d

    @property
    def constrains(self) -> bool:
        return True

    def narrowed(self, margin: float) -> "RowBalls":
        return RowBalls(np.maximum(self.radii - margin, self.radii / 2))

    def price(self, y: Array) -> float:
        return float(self.multipliers(y).sum())


@dataclass(frozen=True, eq=False)
class RowNorms(Function):
    """Σᵢ weightsᵢ·‖zᵢ‖ over the rows of a matrix, for positive weights."""

    bounded_below = True

    weights: Array

    def value(self, z: Array) -> float:
        return float(self.weights @ _lengths(z, len(self.weights)))

    def prox(self, v: Array, step: Step) -> Array:
        limits = step * self.weights
        return _scaled(v, 1 - limits / np.maximum(_lengths(v, len(self.weights)), limits))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def into_domain(self, y: Array) -> Array:
        return _cut_to(y, self.weights)

    @property
    def coercive(self) -> bool:
        return True

    def gauge(self, y: Array) -> float:
        return float((_lengths(y, len(self.weights)) / self.weights).max())

    def room(self, y: Array, d: Array) -> Array:
        return _scaled(d, self.weights)


@reads("pnorm")
def _row_norms(atom: Any, weights: Array) -> Loss | None:
    if atom.p != 2 or (rows := as_rows(atom)) is None:
        return None
    keep = weights != 0
    return Loss(RowNorms(weights[keep]), rows, np.repeat(keep, rows.size // atom.size))
