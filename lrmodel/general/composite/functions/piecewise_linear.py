"""Absolute values, hinges and quantile losses."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from lrmodel.general.composite.functions.base import Function, Step
from lrmodel.general.composite.functions.rules import Loss, entries, loss_of, reads, spread, weights_within
from lrmodel.language.internals import kind
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class PiecewiseLinear(Function):
    """Σ max(low·z, high·z), for finite slopes low ≤ high: numbers, or one for each entry."""

    entrywise = True
    per_entry = ("low", "high")

    low: Any
    high: Any

    def value(self, z: Array) -> float:
        return float(np.maximum(self.low * z, self.high * z).sum())

    def prox(self, v: Array, step: Step) -> Array:
        return v - np.minimum(np.maximum(v, step * self.low), step * self.high)

    def conjugate(self, y: Array) -> float:
        return 0.0

    def into_domain(self, y: Array) -> Array:
        return np.clip(y, self.low, self.high)

    @property
    def bounded_below(self) -> bool:  # type: ignore[override]
        return bool(np.all(self.low <= 0) and np.all(self.high >= 0))

    @property
    def is_linear(self) -> bool:
        return bool(np.all(self.low == self.high))

    @property
    def coercive(self) -> bool:
        return bool(np.all(self.low < 0) and np.all(self.high > 0))

    def gauge(self, y: Array) -> float:
        return float(np.maximum(y / self.low, y / self.high).max())

    def room(self, y: Array, d: Array) -> Array:
        return np.minimum(y - self.low, self.high - y) * d


def uniform(weights: Array) -> Any:
    """One number in place of an array that only repeats it."""
    return float(weights[0]) if len(weights) and weights.min() == weights.max() else weights


def positive_part(expression: Any) -> Any:
    """The z of an expression max(z, 0); None for any other."""
    if kind(expression) != "maximum" or len(expression.args) != 2:
        return None
    for k, other in enumerate(expression.args):
        if other.is_constant() and not entries(expression, other).any():
            return spread(expression, 1 - k)
    return None


@reads("abs")
def _absolute(atom: Any, weights: Array) -> Loss:
    keep = weights != 0
    return Loss(PiecewiseLinear(-uniform(weights[keep]), uniform(weights[keep])), atom.args[0], keep)


@reads("norm1")
def _norm1(atom: Any, weights: Array) -> Loss | None:
    """Along an axis, or of something like the rows' norms, which is its own absolute value."""
    (arg,) = atom.args
    return loss_of(arg if arg.is_nonneg() and not arg.is_affine() else cp.abs(arg), weights_within(atom, weights))


@reads("maximum", "minimum")
def _extreme(atom: Any, weights: Array) -> Loss | None:
    """max(a, b) is b + max(a − b, 0), and min(a, b) is b − max(b − a, 0)."""
    if len(atom.args) != 2:
        return None
    first, second = (1, 0) if atom.args[0].is_constant() else (0, 1)
    a, b, keep = spread(atom, first), spread(atom, second), weights != 0
    sizes = uniform(np.abs(weights[keep]))
    function = PiecewiseLinear(0.0, sizes) if kind(atom) == "maximum" else PiecewiseLinear(-sizes, 0.0)
    if not atom.args[second].is_constant():
        return Loss(function, a - b, keep, b, weights)
    level = entries(atom, atom.args[second])
    if not np.isfinite(level).all():
        return None
    return Loss(function, a - level.reshape(atom.shape) if level.any() else a, keep, constant=float(weights @ level))


@reads("maximum")
def _insensitive(atom: Any, weights: Array) -> Loss | None:
    """max(|z| − ε, 0) is max(z − ε, 0) + max(−z − ε, 0), for ε ≥ 0."""
    excess = positive_part(atom)
    if excess is None or kind(excess) != "add":
        return None
    varying = [arg for arg in excess.args if not arg.is_constant()]
    if len(varying) != 1 or kind(varying[0]) != "abs" or varying[0].shape != atom.shape:
        return None
    widths = -sum((entries(atom, arg) for arg in excess.args if arg.is_constant()), np.zeros(atom.size))
    if not (np.isfinite(widths).all() and (widths >= 0).all()):
        return None
    z, both = cp.vec(varying[0].args[0], order="C"), np.tile(weights, 2)
    return Loss(PiecewiseLinear(0.0, uniform(both[both != 0])), cp.hstack([z - widths, -z - widths]), both != 0)
