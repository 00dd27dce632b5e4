"""What an objective can change by when each number in it moves by a few dozen units in its last place."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lrmodel.linalg.arrays import Array

ROUNDING = 1e-14  # the relative change in each number: 45 units in the last place
# The relative error of a sum of very many terms, such as an objective or a norm: their roundings add up.
SUMMATION_ERROR = 1e-12
# The relative error of data, or of arithmetic, in single precision: about eight units in its last place.
SINGLE_PRECISION = 1e-6
# A point counts for at most this many times the size that the data call for. Otherwise one that has run off along a
# flat direction would earn any amount of rounding.
RUN_OFF = 1e3
GRADIENT_REACH = 10  # a gradient at the level of rounding is charged over this many times the size of x


class Enclosure(NamedTuple):
    """The least and the greatest value of an objective at one point, up to rounding."""

    low: float
    high: float

    def widened(self, amount: float) -> "Enclosure":
        """With this much more on either side."""
        return Enclosure(self.low - amount, self.high + amount)

    def at_zero(self, amount: float) -> "Enclosure":
        """Widened by a bound's own rounding if it holds 0. Where every number is 0, there is no other."""
        return self.widened(amount) if self.low <= 0 <= self.high else self


def moved(values: Array, distances: Array | float) -> Array:
    """Each value moved away from 0 by its distance. A negative distance moves it towards 0, and no further."""
    sizes = np.abs(values)
    directions = np.divide(values, sizes, out=np.ones_like(values, np.result_type(values, float)), where=sizes > 0)
    return directions * np.maximum(sizes + distances, 0)


def enclose(loss: Callable[[Array], float], errors: Array, terms: Array | float) -> Enclosure:
    """The range of a loss that grows with the size of each error.

    `terms` is, for each error, the sum of the sizes of the numbers that it is the difference of. Each error moves by
    its own rounding, so a large entry excuses no other.
    """
    low, high = (loss(moved(errors, sign * ROUNDING * terms)) for sign in (-1, 1))
    return Enclosure(low, high)


def entry_sizes(values: Array) -> Array:
    """What each entry's rounding is relative to, in an array that a solver has computed.

    An entry that happens to be near 0 is a sum of terms as large as its neighbours. In a matrix their size follows from
    the entry's row and column, and otherwise it is that of the array's small entries.
    """
    sizes = np.abs(values)
    largest = sizes.max(initial=0)
    if not 0 < largest < np.inf:
        return sizes
    if sizes.ndim == 2 and min(sizes.shape) > 1:
        rows, columns = (np.linalg.norm(sizes / largest, axis=axis) for axis in (1, 0))
        return np.maximum(sizes, np.outer(rows, columns) * (largest / np.linalg.norm(rows)))
    return np.maximum(sizes, np.quantile(sizes[sizes > ROUNDING * largest], 0.1, method="lower"))
