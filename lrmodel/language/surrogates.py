"""Functions of the singular values that stand in for the rank."""

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrmodel.data.checks import real_number
from lrmodel.data.containers import numbers
from lrmodel.linalg.arrays import Array

_INFLECTION = math.sqrt(3)  # the slope of log(1 + t²) is concave below this t, and convex above


class Surrogate(ABC):
    """A function of a matrix's singular values. A subclass gives `value` and `prox`, in the data's unit.

    It serves as `completion(data, surrogate=f)`, and as `f(X)` in an objective. It need not be convex.
    """

    @abstractmethod
    def value(self, s: Array) -> float:
        """The function, of all min(m, n) singular values in descending order."""

    @abstractmethod
    def prox(self, h: Array, rho: float) -> Array:
        """The descending s ≥ 0 that minimises value(s) + ½ρ‖s − h‖², for descending h ≥ 0."""

    def __call__(self, X: Any) -> Any:
        """The function of a matrix: an expression for a cvxpy expression, and a number for an array."""
        if "cvxpy" in sys.modules and isinstance(X, sys.modules["cvxpy"].Expression):
            from lrmodel.language.atoms import spectral

            return spectral(X, self)
        matrix = numbers(X, "X")
        if matrix.ndim != 2 or not np.isfinite(matrix).all():
            raise ValueError(f"{type(self).__name__} needs a finite matrix without gaps")
        return float(self.value(np.linalg.svd(matrix, compute_uv=False)))


@dataclass(frozen=True)
class LogDet(Surrogate):
    """log det(I + XᴴX / scale²) = Σ log(1 + σ²/scale²), which is not convex (Qin, Peng and Wei).

    Parameters
    ----------
    scale
        In the data's unit. Singular values well above it count almost alike, as in the rank, and those below
        it by their squares. None lets `completion` choose it on held-out entries.
    """

    scale: float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            real_number("scale", self.scale)

    def value(self, s: Array) -> float:
        """Σ log(1 + s²/scale²)."""
        return float(_log_det(np.asarray(s) / self._unit()).sum())

    def prox(self, h: Array, rho: float) -> Array:
        """For scale 1, the best root of ρσ³ − ρhσ² + (ρ + 2)σ − ρh; there can be three if ρ < ¼."""
        unit = self._unit()
        h, rho = np.asarray(h) / unit, rho * unit * unit
        # The cubic is (1 + σ²) times the objective's slope. Of that slope's roots, only the outer two can be
        # minima, and Newton's method moves monotonically to them from 0 and from h. Cardano's formula would
        # lose a small root to cancellation.
        middle = np.minimum(h, _INFLECTION)
        low, high = np.zeros_like(h), h
        while True:
            raised, lowered = np.clip(_newton(low, h, rho), low, middle), np.clip(_newton(high, h, rho), middle, high)
            if not ((raised > low) | (lowered < high)).any():
                break
            low, high = raised, lowered
        fit_gained = 0.5 * rho * (high - low) * ((h - low) + (h - high))
        return unit * np.where(fit_gained > _log_det(high) - _log_det(low), high, low)

    def __call__(self, X: Any) -> Any:
        """The function of a matrix: an expression for a cvxpy expression, and a number for an array."""
        self._unit()
        return super().__call__(X)

    def _unit(self) -> float:
        if self.scale is None:
            raise ValueError("LogDet needs a scale here, as in LogDet(1.0); only completion can choose one")
        return float(self.scale)


def _log_det(t: Array) -> Array:
    return np.log1p(t * t)


def _newton(t: Array, h: Array, rho: float) -> Array:
    """A Newton step on log(1 + t²) + ½ρ(t − h)², or no step where that is not convex."""
    w = 1 / (1 + t * t)
    curvature = rho + 2 * w * (2 * w - 1)
    return t - (2 * t * w + rho * (t - h)) / np.where(curvature > 0, curvature, np.inf)


@dataclass(frozen=True)
class SVT:
    """τ‖X‖_* + ½‖X‖², the objective that singular value thresholding minimises.

    Parameters
    ----------
    tau
        In the data's unit. None lets `completion` take 5·√(mn) times the data's root mean square.
    """

    tau: float | None = None

    def __post_init__(self) -> None:
        if self.tau is not None:
            real_number("tau", self.tau)

    def __call__(self, X: Any) -> Any:
        """The function of a cvxpy expression."""
        import cvxpy as cp

        if self.tau is None:
            raise ValueError("SVT needs a tau when it is applied to an expression")
        return self.tau * cp.normNuc(X) + 0.5 * cp.sum_squares(X)
