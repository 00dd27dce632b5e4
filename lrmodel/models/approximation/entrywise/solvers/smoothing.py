"""Smooth stand-ins for an entrywise objective, from the easiest to the closest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from lrmodel.linalg.arrays import EPS, Array, squares
from lrmodel.models.approximation.entrywise.form import MATCH, Entrywise

_COUNTING_P = 0.1  # stands in for p = 0
_LARGEST_P = 2.0**20  # stands in for p = ∞
_RATIO = 8.0  # of one ε to the next


@dataclass(frozen=True)
class Smooth:
    """(Σ w·(|c·e|² + ε²)^{p/2})^{1/p}, with weights w outside the power and c inside it.

    `precision` is the relative gain of a step below which to go on to the next stand-in.
    """

    p: float
    epsilon: float
    precision: float = field(compare=False)
    w: Array | float = field(default=1.0, compare=False)
    c: Array | float = field(default=1.0, compare=False)

    def _terms(self, e: Array) -> Array:
        return squares(self.c * e) + self.epsilon**2

    def __call__(self, e: Array) -> float:
        """The logarithm of the value, or for p < 1 of its p-th power."""
        top = (t := self._terms(e)).max()  # divided out, so that no power overflows
        return (math.log(top) / 2 + math.log((self.w * (t / top) ** (self.p / 2)).sum()) / self.p) * min(self.p, 1)

    def blurs(self, e: Array, other: Array) -> bool:
        """Whether two errors differ by less than the distance over which the curvature changes."""
        reach = self.epsilon if self.p < 2 else abs(self.c * e).max() / self.p
        return bool(abs(self.c * (e - other)).max() <= 0.3 * reach)

    def model(self, e: Array, caution: float, sign: Array | None = None) -> tuple[Array, Array]:
        """Weights h and a move d, such that the objective of e − x is locally like Σ h|d − x|².

        Without caution this is Newton's model. With p ≤ 2 and a caution of 1 it lies above the objective.
        `sign` is the value of e/√(|e|² + ε²) that the last step predicted. With it the model is that of the
        primal-dual method (Chan, Golub and Mulet, 1999), which holds much further when p = 1.
        """
        t = self._terms(e)
        slope = self.w * self.c**2 * (t / t.max()) ** (self.p / 2 - 1)
        alignment = 1 - self.epsilon**2 / t if sign is None else (sign.conj() * e).real / np.sqrt(t)
        newton = slope * np.maximum(1 + (self.p - 2) * alignment, 0)
        if self.p < 2:
            h = newton + caution * slope
        else:
            metric = self.w ** (2 / self.p) * self.c**2  # the weights of squares in the same units
            h = newton + caution * metric * (newton / metric).mean()
        return h * (len(h) / h.sum()), slope / h * e

    def predicted_sign(self, e: Array, following: Array, sign: Array | None) -> Array | None:
        """The `sign` for the model after a step from e to `following`."""
        if not 1 <= self.p < 2:
            return None
        root = np.sqrt(self._terms(e))
        own = e / root
        predicted = own + (1 - ((own if sign is None else sign).conj() * own).real) * (following - e) / root
        return predicted / np.maximum(abs(predicted), 1)


def stages(form: Entrywise, size: float, tol: float) -> Iterator[Smooth]:
    """The stand-ins for a start whose errors are about `size`. All starts take theirs from one sequence."""
    p, w = form.p, form.weights
    if p == 0:  # an entry is right or not, so more weight would only cost the others their digits
        w = np.minimum(w, 100 * np.median(w))
    usual = min(form.typical, float(np.median(form.offset_free_sizes)))
    least = max(1e-2 * min(MATCH if p == 0 else 1e-2 * tol, 1e-6) * usual, EPS * form.typical)
    if p < 2:
        for rung in range(round(math.log(max(size, least) / least, _RATIO)), 0, -1):
            epsilon = least * _RATIO**rung
            counting = p == 0 and epsilon < 0.05 * size
            yield Smooth(_COUNTING_P if counting else p or 1, epsilon, max(1e-3 * epsilon / size, 0.1 * tol), w)
        yield Smooth(p or _COUNTING_P, least, 0.01 * tol, w)
        return
    power = 2.0
    while power < min(p, _LARGEST_P):
        precision = max(5e-3 / power, 0.01 * tol)
        yield Smooth(power, least, precision, c=w) if p == math.inf else Smooth(power, least, precision, w)
        power *= 2
    yield Smooth(power, least, 0.01 * tol, c=w) if p == math.inf else Smooth(p, least, 1e-4 * tol, w)
