"""Linear constraints on single coordinates, merged into one interval for each."""

from typing import Any

import numpy as np

from lrmodel.language.parts import Condition
from lrmodel.linalg.arrays import Array


class Bounds:
    """low ≤ x ≤ high."""

    def __init__(self, size: int) -> None:
        self.low, self.high = np.full(size, -np.inf), np.full(size, np.inf)
        self._taken: list[tuple[Condition, Array, Array, Array, Array]] = []

    def take(self, condition: Condition) -> bool:
        """Merge an equation or an inequality if each of its rows limits one coordinate, and say whether it did."""
        of, equal = condition.of, condition.kind == "zero"
        if of.is_lazy or of.is_complex:
            return False
        counts = np.diff(of.matrix.indptr)
        constants = of.offset.real[counts == 0]
        if counts.max() > 1 or not of.matrix.data.all() or (constants != 0 if equal else constants < 0).any():
            return False
        rows, columns, slopes = np.flatnonzero(counts), of.matrix.indices, of.matrix.data.real
        limits = -of.offset.real[rows] / slopes
        np.maximum.at(self.low, columns, np.where(equal | (slopes > 0), limits, -np.inf))
        np.minimum.at(self.high, columns, np.where(equal | (slopes < 0), limits, np.inf))
        self._taken.append((condition, rows, columns, slopes, limits))
        return True

    def duals(self, y: Array) -> dict[int, Any]:
        """The constraints' multipliers by id. Each entry of y goes to the first constraint that binds there."""
        left = y.copy()
        duals: dict[int, Any] = {}
        for condition, rows, columns, slopes, limits in self._taken:
            own, equal = left[columns], condition.kind == "zero"
            binds = (limits == np.where(own > 0, self.high[columns], self.low[columns])) & (equal | (own * slopes < 0))
            rivals = np.bincount(columns[binds], minlength=len(y))[columns[binds]]
            dual = np.zeros(condition.of.offset.size)
            dual[rows[binds]] = (1 if equal else -1) * own[binds] / slopes[binds] / rivals
            left[columns[binds]] = 0
            duals[condition.source.id] = duals.get(condition.source.id, 0) + dual.reshape(condition.of.shape)
        return duals
