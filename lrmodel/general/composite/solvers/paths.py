"""Terms on the differences along paths of entries, such as total variation and monotone rows.

Splitting off the differences makes information travel one entry in each iteration. Such a term is instead taken as a
function of the entries themselves, whose proximal point is exact.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lrmodel.general.composite.form import Term
from lrmodel.general.composite.functions.base import Function, Step
from lrmodel.general.composite.functions.box import Box
from lrmodel.general.composite.functions.piecewise_linear import PiecewiseLinear
from lrmodel.language.operators import Lazy, selection
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class AlongPaths(Function):
    """An entrywise function of slope·(zₖ₊₁ − zₖ − rise), where z is made of runs that stop at `ends`.

    Attributes
    ----------
    low, high
        The function's slopes on either side of 0. `low` is −∞ for a constraint.
    rows
        For each difference in turn, its row in the original term.
    """

    inner: Function
    low: float
    high: float
    slope: float
    ends: Array
    rows: Array
    rise: float = 0.0

    def _within(self, steps: Array) -> Array:
        """The original term's rows, from an array with one number for each entry and the next."""
        values = np.empty(len(self.rows))
        values[self.rows] = np.delete(steps, self.ends[:-1] - 1)
        return values

    def value(self, z: Array) -> float:
        return self.inner.value(self.slope * self._within(np.diff(z)))

    def prox(self, v: Array, step: Step) -> Array:
        from lrmodel.linalg.taut_string import flattened  # it imports numba

        low, high = sorted(step * self.slope * side for side in (self.low, self.high))
        if not self.rise:
            return flattened(v, self.ends, low, high)
        ramp = self.rise * np.arange(len(v))
        return flattened(v - ramp, self.ends, low, high) + ramp

    def multipliers(self, y: Array) -> Array:
        """The original term's."""
        return self._within(-np.cumsum(y)[:-1]) / self.slope

    def subgradient(self, multipliers: Array) -> Array:
        """The inverse."""
        steps = np.insert(self.slope * multipliers[self.rows], self.ends[:-1] - np.arange(1, len(self.ends)), 0)
        return -np.diff(steps, prepend=0, append=0)

    def conjugate(self, y: Array) -> float:
        return self.inner.conjugate(self.multipliers(y))

    def into_domain(self, y: Array) -> Array:
        return self.subgradient(self.inner.into_domain(self.multipliers(y)))

    @property
    def constrains(self) -> bool:
        return self.low == -math.inf

    def narrowed(self, margin: float) -> "AlongPaths":
        return replace(self, rise=margin * np.sign(self.slope))

    def price(self, y: Array) -> float:
        return abs(self.slope) * self.inner.price(self.multipliers(y))


def along_paths(term: Term) -> Term:
    """The term as a function of entries along paths, if it is one; else the term itself."""
    K, slopes = term.operator, _slopes(term.function)
    if slopes is None or isinstance(K, Lazy) or term.offset.any() or K.shape[0] < 2 or (np.diff(K.indptr) != 2).any():
        return term
    size = abs(K.data[0])
    if not (np.abs(K.data) == size).all() or K.data.reshape(-1, 2).sum(axis=1).any():
        return term
    heads, tails = K.indices[K.data > 0], K.indices[K.data < 0]
    for sign, (sources, targets) in ((1, (tails, heads)), (-1, (heads, tails))):
        # In an array flattened by rows, each difference is continued by the one a fixed number of rows later.
        for stride in np.flatnonzero(sources[1:] == targets[0])[:2] + 1:
            rows = np.argsort(np.arange(len(sources)) % stride, kind="stable")
            breaks = np.flatnonzero(targets[rows[:-1]] != sources[rows[1:]]) + 1
            if 2 * len(breaks) < len(rows):
                lasts = np.append(breaks, len(rows))
                entries = np.insert(sources[rows], lasts, targets[rows[lasts - 1]])
                ends = lasts + np.arange(1, len(lasts) + 1)
                function = AlongPaths(term.function, *slopes, sign * size, ends, rows)
                return Term(function, selection(entries, K.shape[1]), np.zeros(len(entries)))
    return term


def _slopes(function: Function) -> tuple[float, float] | None:
    if isinstance(function, PiecewiseLinear) and np.ndim(function.low) == np.ndim(function.high) == 0:
        return function.low, function.high
    if isinstance(function, Box) and not function.low.any() and (function.high == math.inf).all():
        return -math.inf, 0.0
    return None
