"""Powers of absolute values, and the squared hinge."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from lrmodel.general.composite.functions.base import Function, Step
from lrmodel.general.composite.functions.piecewise_linear import positive_part, uniform
from lrmodel.general.composite.functions.rules import Loss, entries, loss_of, reads, weights_within
from lrmodel.general.composite.functions.squares import SumOfSquares
from lrmodel.language.internals import exponents, kind
from lrmodel.linalg.arrays import Array

_NEWTON_STEPS = 50


@dataclass(frozen=True, eq=False)
class AbsolutePower(Function):
    """Σ weights·|z|ᵖ, for p > 1 and positive weights. If `one_sided`, negative entries cost nothing."""

    bounded_below = True
    entrywise = True
    per_entry = ("weights",)

    weights: Any
    p: float
    one_sided: bool = False

    def _sizes(self, z: Array) -> Array:
        return np.maximum(z, 0) if self.one_sided else np.abs(z)

    def value(self, z: Array) -> float:
        return float(np.sum(self.weights * self._sizes(z) ** self.p))

    def prox(self, v: Array, step: Step) -> Array:
        """With s = |z|/|v|, the condition is s + a·sᵠ = 1. It is convex in log s, so Newton's steps only fall."""
        sizes, q = self._sizes(v), self.p - 1
        a = step * self.weights * self.p * np.where(sizes > 0, sizes, 1) ** (q - 1)
        s = 1 / (1 + a) if q == 1 else np.minimum(1, a ** (-1 / q))
        for _ in range(0 if q == 1 else _NEWTON_STEPS):
            pull = a * s**q
            change = (s + pull - 1) / (s + q * pull + np.finfo(float).tiny)
            s = s * np.exp(-np.maximum(change, 0))
            if change.max() < 1e-7:
                break
        return np.where(sizes > 0, s * v, v)

    def conjugate(self, y: Array) -> float:
        p = self.p
        return float(np.sum((p - 1) * self.weights * np.abs(y / (p * self.weights)) ** (p / (p - 1))))

    def into_domain(self, y: Array) -> Array:
        return np.maximum(y, 0) if self.one_sided else y

    def room(self, y: Array, d: Array) -> Array:
        return np.abs(y) * d


@reads("power")
def _power(atom: Any, weights: Array) -> Loss | None:
    (base,), p, keep = atom.args, exponents(atom)[0], weights != 0
    own = uniform(weights[keep])
    if p <= 1:
        return None
    if (z := positive_part(base)) is not None:
        return Loss(AbsolutePower(own, p, one_sided=True), z, keep)
    if kind(base) != "abs" and p % 2:  # the base must then not be negative
        return None
    z = base.args[0] if kind(base) == "abs" else base
    return Loss(SumOfSquares(own) if p == 2 else AbsolutePower(own, p), z, keep)


@reads("quad_over_lin")
def _sum_of_squares(atom: Any, weights: Array) -> Loss | None:
    if not atom.args[1].is_constant() or not ((divisors := entries(atom, atom.args[1])) > 0).all():
        return None
    return loss_of(cp.square(atom.args[0]), weights_within(atom, weights / divisors))
