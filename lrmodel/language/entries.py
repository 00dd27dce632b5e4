"""Tell when an affine expression is a variable itself, or picks single entries of it."""

from typing import Any, NamedTuple

import numpy as np

from lrmodel.language.affine import Affine
from lrmodel.language.agreement import confirm_squares
from lrmodel.language.parts import Reading
from lrmodel.language.samples import random_entries
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.limits import ENTRIES_PER_STEP, spend
from lrmodel.linalg.pattern import Pattern


class Picks(NamedTuple):
    """An expression whose entries `used` are factors·(X.flat[places] − values), and whose others are 0."""

    used: Array
    places: Array
    factors: Array
    values: Array

    def weights(self, of_squares: Array | float) -> Array:
        """The w for which Σ of_squares·|expression|² is Σ w·|X.flat[places] − values|²."""
        return np.broadcast_to(of_squares, self.used.shape)[self.used] * abs(self.factors) ** 2


def plain_variable(reading: Reading) -> Any:
    """The problem's only variable, if it has one whose entries are all free, real or complex; else None."""
    variable, *others = reading.space.variables
    plain = reading.space.size == variable.size * (1 + variable.is_complex()) and not variable.attributes["imag"]
    return variable if plain and not others else None


def whole_variable(reading: Reading, of: Affine) -> Any:
    """The problem's plain variable, if `of` is that matrix or its transpose; else None."""
    variable = plain_variable(reading)
    if variable is None or variable.ndim != 2:
        return None
    return variable if any(of.same(reading.space.affine(way)) for way in (variable, variable.T)) else None


def picks(variable: Any, of: Affine) -> Picks | None:
    """Which entries of a plain variable `of` picks, or None if it does anything else."""
    if of.is_lazy or np.count_nonzero(of.matrix.data) > 2 * len(of.offset):  # before copying what may be a dense map
        return None
    spend(4 + of.matrix.nnz / ENTRIES_PER_STEP)
    matrix = of.matrix.copy()
    matrix.eliminate_zeros()
    matrix.sort_indices()
    counts, step = np.diff(matrix.indptr), 1 + variable.is_complex()
    used = counts > 0
    if (counts[used] != step).any() or of.offset[~used].any() or (of.is_complex and step == 1):
        return None
    places, factors = matrix.indices[::step], matrix.data[::step]
    if step == 2 and not (
        np.array_equal(matrix.indices[1::2], places + variable.size) and np.array_equal(matrix.data[1::2], 1j * factors)
    ):
        return None
    values = -of.offset[used] / factors
    return (
        Picks(used, places, factors, values.astype(complex))
        if step == 2
        else Picks(used, places, factors.real, values.real + 0.0)
    )


def is_ridge(variable: Any, part: Picks, weights: Array) -> bool:
    """Whether these weighted squares are a multiple of ‖X‖²."""
    everywhere = np.array_equal(np.sort(part.places), np.arange(variable.size))
    return bool(everywhere and not part.values.any() and np.ptp(weights) == 0)


def gather(variable: Any, terms: list[tuple[Picks, Array]]) -> tuple[Pattern, Array, Array] | None:
    """The pattern, values and weights of weighted picks from a matrix; None if there are none, or an entry repeats."""
    if not any(len(part.places) for part, _ in terms):
        return None
    places, order = np.unique(np.concatenate([part.places for part, _ in terms]), return_index=True)
    values, weights = np.concatenate([part.values for part, _ in terms]), np.concatenate([w for _, w in terms])
    if len(places) < len(values):
        return None
    rows, cols = (index.astype(np.int32) for index in np.divmod(places, variable.shape[1]))
    return Pattern(variable.shape, rows, cols), values[order], weights[order]


@np.errstate(all="ignore")
def confirm_entries(reading: Reading, pattern: Pattern, values: Array, weights: Array | float, ridge: float) -> None:
    """Refuse a problem unless its squares are Σ weights·|X − values|² + ridge·‖X‖². Infinite weights are equations."""
    x = (np.abs(values).max() or 1) * random_entries(reading.space.size)
    parts = x.reshape(-1, *pattern.shape)  # the real part of X, and any imaginary one
    weights = np.broadcast_to(weights, values.shape)
    fixed, value = np.isinf(weights), 0.0
    for part, wanted in zip(parts, (values.real, values.imag), strict=False):
        part[pattern.rows[fixed], pattern.cols[fixed]] = wanted[fixed]
        value += np.where(fixed, 0, weights) @ (part[pattern.rows, pattern.cols] - wanted) ** 2
    confirm_squares(reading, x, value + (ridge and ridge * (x @ x)))
