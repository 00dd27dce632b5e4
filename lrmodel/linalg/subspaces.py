"""Families of subspaces with a few parameters, and least squares within one of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.linalg

from lrmodel.linalg.arrays import Array, as_real

# Directions that a basis spans more weakly than this are left out: their coefficients would cancel, and
# rounding would take the combination out of the subspace.
WEAKEST = 1e-7
SHORTEST = 1e-140  # a signal whose inverse norm can still be squared


class Subspaces(ABC):
    """One subspace of signals for each length. Signals are rows, and all coefficients and steps are real."""

    @abstractmethod
    def basis(self, length: int) -> Array:
        """Signals whose real combinations fill the subspace."""

    def accurate_basis(self, length: int) -> Array:
        """The same with each entry right to its last place, at whatever cost."""
        return self.basis(length)

    @abstractmethod
    def derivatives(self, coefficients: Array, pull: Array) -> tuple[Array, Array, Array]:
        """For y = coefficients @ basis and a step s: ∂y/∂s, ⟨pull, ∂basis/∂s⟩ and ⟨pull, ∂²y/∂s²⟩."""

    @abstractmethod
    def moved(self, step: Array) -> Self:
        """The member that a step leads to."""


def weighted(root: Any, signals: Array) -> Array:
    """Rows times a root of the weights (a vector if diagonal), with each complex number as two reals."""
    return as_real(np.ascontiguousarray(signals * root if root.ndim == 1 else (root @ signals.T).T))


def lengths(root: Any, basis: Array, rows: Array | None = None) -> Array:
    """The rows' weighted norms, where no weight counts for more than 1. A zero becomes 1.

    `rows` is `weighted(root, basis)`, if that is at hand.
    """
    if rows is None or (root.ndim == 1 and root.max(initial=0) > 1):
        rows = weighted(np.minimum(root, 1) if root.ndim == 1 else root, basis)
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return np.where(norms > SHORTEST, norms, 1)


@dataclass(frozen=True, eq=False)
class Multiples(Subspaces):
    """The polynomials that are multiples of `factor`, a unit vector of ascending coefficients."""

    factor: Array

    @cached_property
    def _directions(self) -> Array:
        return self._doubled(scipy.linalg.qr(self.factor[:, None])[0][:, 1:].T)

    def _doubled(self, rows: Array) -> Array:
        return np.vstack([rows, 1j * rows]) if np.iscomplexobj(self.factor) else rows

    def basis(self, length: int) -> Array:
        return self._doubled(shifts(self.factor, length - len(self.factor) + 1))

    def cofactor(self, coefficients: Array) -> Array:
        """The polynomial that the factor is multiplied by."""
        return [1, 1j] @ coefficients.reshape(2, -1) if np.iscomplexobj(self.factor) else coefficients

    def derivatives(self, coefficients: Array, pull: Array) -> tuple[Array, Array, Array]:
        directions, size = self._directions, len(self.factor)
        windows = np.lib.stride_tricks.sliding_window_view(pull.conj(), size)
        tangent = directions @ shifts(self.cofactor(coefficients), size)
        return tangent, self._doubled(windows @ directions.T).real, np.zeros((len(directions),) * 2)

    def moved(self, step: Array) -> "Multiples":
        factor = self.factor + step @ self._directions
        return Multiples(factor / np.linalg.norm(factor))


def shifts(polynomial: Array, count: int) -> Array:
    """The polynomial times 1, x, x², …, as `count` rows."""
    padded = np.zeros((count, len(polynomial) + count), polynomial.dtype)
    padded[:, : len(polynomial)] = polynomial
    return padded.ravel()[:-count].reshape(count, -1)
