"""Approximation in an entrywise norm."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lrmodel.core.rounding import ROUNDING
from lrmodel.data.typical import offset_free_sizes
from lrmodel.linalg.arrays import Array
from lrmodel.models.approximation.forms.fit import PatternFit, PatternScaling, inexpressible

if TYPE_CHECKING:
    import cvxpy as cp

MATCH = 1e-9  # for p = 0, an entry is right if it agrees to rounding, or to this share of its size without offsets
MOST_P = 50  # beyond it the p-th powers of small errors underflow


@dataclass(frozen=True, eq=False)
class Entrywise(PatternFit):
    """Minimise Σ w|e|^p over the pattern; for p = ∞ the largest w|e|, and for p = 0 the weight of the wrong entries.

    There is no dual point. Any candidate's dual asks for the one bound that is known.
    """

    family = "entrywise"

    p: float = 1.0

    @property
    def name(self) -> str:
        """What to call this kind of problem in a message."""
        return f"approximation in the entrywise {'max' if self.p == math.inf else f'L{self.p:g}'} norm"

    @property
    def degree(self) -> float:
        """The objective grows as this power of the data's unit."""
        return 1.0 if self.p == math.inf else self.p

    @cached_property
    def offset_free_sizes(self) -> Array:
        """The values' sizes, as far as they are not due to an offset."""
        return offset_free_sizes(self.pattern, self.values)

    @cached_property
    def slack(self) -> Array:
        """For p = 0, the error up to which each entry is right."""
        return np.maximum(MATCH * self.offset_free_sizes, 2 * ROUNDING * self.sizes)

    def objective(self, e: Array) -> float:
        """The objective of an error."""
        if self.p == 0:
            return float(self.weights[~(abs(e) <= self.slack)].sum())
        with np.errstate(over="ignore"):
            return float((self.weights * abs(e)).max() if self.p == math.inf else self.weights @ abs(e) ** self.p)

    def error(self, value: float) -> float:
        """The norm of the error that has this objective."""
        return value ** (1 / (self.degree or 1))

    def normalised(self) -> PatternScaling[Self]:
        """The same problem without empty lines, at least as tall as wide and near 1, and the way back."""
        scaling = super().normalised()
        data = scaling.data
        if abs(self.degree * math.log10(data.unit)) > 250:
            raise ValueError(f"the errors to the power {self.p:g} would be out of floating-point range; rescale data")
        dual_unit = data.dual_unit / data.unit * data.unit ** (self.degree - 1)
        return replace(scaling, data=replace(data, dual_unit=dual_unit))

    def declare(self, X: "cp.Expression") -> tuple[Any, list[Any]]:
        """The objective and the convex constraints in cvxpy."""
        import cvxpy as cp

        if self.p == 0:
            raise inexpressible("a count of wrong entries")
        size = cp.abs(X[self.pattern.rows, self.pattern.cols] - self.values)
        if self.p == math.inf:
            return cp.max(cp.multiply(self.weights, size)), []
        return self.weights @ (size if self.p == 1 else cp.power(size, self.p)), []
