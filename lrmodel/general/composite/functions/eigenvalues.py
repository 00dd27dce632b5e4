"""Functions of the eigenvalues of a square matrix. As in cvxpy, they see only its Hermitian part."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lrmodel.general.composite.functions.base import Function, Proximal, Step
from lrmodel.general.composite.functions.rules import Loss, reads
from lrmodel.linalg.arrays import EPS, Array, adjoint, as_real
from lrmodel.linalg.tracking import Tracker


def _hermitian_part(z: Array, is_complex: bool = False) -> Array:
    entries = np.ascontiguousarray(z).view(complex) if is_complex else z
    Z = entries.reshape(math.isqrt(len(entries)), -1)
    return 0.5 * (Z + adjoint(Z))


@dataclass(frozen=True, eq=False)
class SemidefiniteTrace(Function):
    """weight·tr Z on the set Z ⪰ floor·I. With a positive weight it is the nuclear norm of a Hermitian Z ⪰ 0."""

    bounded_below = True

    weight: float = 0.0
    floor: float = 0.0
    is_complex: bool = False

    def matrix(self, z: Array) -> Array:
        """The Hermitian part of the matrix that a vector stands for."""
        return _hermitian_part(z, self.is_complex)

    def value(self, z: Array) -> float:
        return self.weight * float(np.trace(self.matrix(z)).real)

    def prox(self, v: Array, step: Step) -> Array:
        return self._prox(Tracker(), v, step)

    def proximal(self) -> Proximal:
        return partial(self._prox, Tracker())

    def _prox(self, tracker: Tracker, v: Array, step: float) -> Array:
        S, threshold = self.matrix(v), step * self.weight + self.floor
        _, excess, V = tracker(S, lambda values: np.maximum(values - threshold, 0))
        root = V[:, excess > 0] * np.sqrt(excess[excess > 0])
        Z = root @ adjoint(root)
        Z.flat[:: len(Z) + 1] += self.floor
        return as_real(Z.ravel()) + (v - as_real(S.ravel()))

    def conjugate(self, y: Array) -> float:
        return 0.0

    def into_domain(self, y: Array) -> Array:
        Y = self.matrix(y)
        values, V = np.linalg.eigh(Y)
        limit = self.weight - len(Y) * EPS * np.abs(values).max()
        excess = (V * np.maximum(values - limit, 0)) @ adjoint(V)
        return as_real((Y - 0.5 * (excess + adjoint(excess))).ravel())

    @property
    def coercive(self) -> bool:
        return self.weight > 0

    def gauge(self, y: Array) -> float:
        values = np.linalg.eigvalsh(self.matrix(y))
        return max(float(values[-1] + len(values) * EPS * np.abs(values).max()), 0) / self.weight

    @property
    def constrains(self) -> bool:
        return True

    def narrowed(self, margin: float) -> "SemidefiniteTrace":
        return replace(self, floor=margin)

    def price(self, y: Array) -> float:
        return float(np.trace(self.multiplier(y)).real)

    def multiplier(self, y: Array) -> Array:
        """That of the constraint Z ⪰ 0, given a subgradient."""
        Y = self.matrix(y)
        return self.weight * np.eye(len(Y)) - Y


@dataclass(frozen=True, eq=False)
class NegativeLogDet(Function):
    """−weight·log det Z, for a positive weight."""

    weight: float

    def value(self, z: Array) -> float:
        return -self.weight * _log_det(_hermitian_part(z))

    def prox(self, v: Array, step: Step) -> Array:
        S, pull = _hermitian_part(v), step * self.weight
        values, V = np.linalg.eigh(S)
        half = 0.5 * np.abs(values)
        rise = np.maximum(-values, 0) + pull / (np.sqrt(half * half + pull) + half)
        return v + ((V * rise) @ V.T).ravel()

    def conjugate(self, y: Array) -> float:
        return -self.weight * (_log_det(_hermitian_part(y) / -self.weight) + math.isqrt(len(y)))

    def into_domain(self, y: Array) -> Array:
        """Only the symmetry is restored. Unless −Y is then definite, `conjugate` is infinite."""
        return _hermitian_part(y).ravel()


def _log_det(S: Array) -> float:
    try:
        return 2 * float(np.log(np.linalg.cholesky(S).diagonal()).sum())
    except np.linalg.LinAlgError:
        return -math.inf


@reads("log_det")
def _read_log_det(atom: Any, weights: Array) -> Loss | None:
    return Loss(NegativeLogDet(-float(weights[0])), atom.args[0]) if atom.args[0].ndim == 2 else None
