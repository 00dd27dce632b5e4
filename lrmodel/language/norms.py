"""Norms of a layout's magnitudes, with their proximal points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Eigen, Layout, Length, Singular


def level(s: Array, amount: float, slope: float = 0.0) -> float:
    """The θ ≥ 0 at which Σ(s − θ)₊ = amount + slope·θ, or 0 if the sum is below that already."""
    partial = np.cumsum(np.sort(s)[::-1])
    levels = (partial - amount) / (np.arange(1, len(s) + 1) + slope)
    return max(float(levels.max()), -amount / slope if slope else 0.0, 0.0)


def as_expression(layout: Layout, z: Any) -> Any:
    """`layout.unpack` for a cvxpy vector."""
    z = layout.unpacking @ z if isinstance(layout, Eigen) else z
    return (z[0::2] + 1j * z[1::2] if layout.is_complex else z).reshape(layout.shape, order="C")


@dataclass(frozen=True)
class Norm:
    """The sum of a layout's magnitudes, or else the largest: nuclear, spectral, L1, maximum or Euclidean."""

    layout: Layout
    sums: bool = True

    @property
    def dual(self) -> "Norm":
        """The dual norm."""
        return Norm(self.layout, not self.sums)

    @property
    def nuclear(self) -> bool:
        """Whether this is the nuclear norm."""
        return self.sums and isinstance(self.layout, Singular)

    def __call__(self, v: Array) -> float:
        return float(self.layout.magnitudes(v).sum()) if self.sums else self.layout.largest(v)

    def shrink(self, v: Array, amount: float, radius: bool = False) -> Array:
        """The proximal point of `amount` times the norm, or the projection on the ball of that `radius`."""

        def change(s: Array) -> Array:
            theta = level(s, amount) if self.sums == radius else amount
            return np.maximum(s - theta, 0) if self.sums else np.minimum(s, theta)

        return self.layout.change(v, change)

    def declare(self, z: Any) -> Any:
        """The norm of a cvxpy vector."""
        import cvxpy as cp

        if isinstance(self.layout, Length):
            return cp.norm(z, 2)
        X = as_expression(self.layout, z)
        if isinstance(self.layout, Singular):
            return cp.normNuc(X) if self.sums else cp.sigma_max(X)
        return cp.sum(cp.abs(X)) if self.sums else cp.max(cp.abs(X))
