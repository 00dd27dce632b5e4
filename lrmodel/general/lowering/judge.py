"""The final check of a solver's point, on the user's own expressions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from cvxpy.constraints import Inequality

from lrmodel.core.rounding import ROUNDING, Enclosure
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.general.form.general import Point
from lrmodel.general.lowering.feasibility import Constraints, Evaluation, price
from lrmodel.linalg.arrays import Array


class ExpressionJudge:
    """See `Judge`. `duals` takes the program's multipliers to those of the user's constraints, by id.

    Linear inequalities and rank limits must hold to rounding, since solvers can make them. No scale would be safe
    there: beside a loose bound, a schedule that cannot exist misses by little.
    """

    def __init__(self, constraints: Constraints, duals: Callable[[Array], dict[int, Any]]) -> None:
        self.constraints, self._duals = constraints, duals
        self.nonnegative = constraints.nonnegative
        self._low, self._high = _bounds(constraints)
        self._last: tuple[Point, Array, float] | None = None

    def __call__(self, point: Point, tol: float) -> tuple[Array, float]:
        if self._last is None or self._last[0] is not point:
            self._last = point, *self._judged(point, tol)
        return self._last[1:]

    def objective(self, x: Array) -> float:
        """See `Judge`."""
        return Evaluation(self.constraints, x[: len(self._low)], FEASIBILITY).objective()

    def enclosure(self, x: Array, y: Array | None) -> Enclosure:
        """See `Judge`."""
        duals = self._duals(y) if y is not None and y.any() else {}
        return Evaluation(self.constraints, x[: len(self._low)], FEASIBILITY).enclosure(duals)

    def _judged(self, point: Point, tol: float) -> tuple[Array, float]:
        constraints, given = self.constraints, point.x[: len(self._low)]
        own = np.clip(given, self._low, self._high) + 0.0
        x = np.concatenate([own, point.x[len(own) :]])
        if not np.isfinite(x).all():
            return x, math.inf
        # Clipping must not pass a bound's miss on to an equation, which has more room.
        clipped = (np.abs(own - given) > ROUNDING * (np.abs(constraints.centre) + constraints.units)).any()
        strict = ("linear", "rank", "equality") if clipped else ("linear", "rank")
        trial, misses = Evaluation(constraints, own, FEASIBILITY * tol), []
        for miss in trial.misses():
            if miss.kind in strict or point.y is None or not trial.admits(miss):
                return x, math.inf
            misses.append(miss)
        value = trial.objective()
        if misses and point.y is not None:
            duals = self._duals(point.y)
            charge = sum(price(duals.get(miss.constraint.id), miss.amounts) for miss in misses)
            # Without an interior the multipliers are huge, and a slight miss can buy far more than the gap allowed.
            value = value + charge if charge <= 0.1 * tol * abs(value) else math.inf
        return x, value if math.isfinite(value) else math.inf


@np.errstate(all="ignore")
def _bounds(constraints: Constraints) -> tuple[Array, Array]:
    """The limits on single coordinates, from the constraints and from the atoms' domains."""
    reading, (_, _, linear, equal) = constraints.reading, constraints.linear
    domains = [c.expr for c in reading.domain if isinstance(c, Inequality) and c.expr.is_affine()]
    low, high = np.full((2, reading.space.size), [[-np.inf], [np.inf]])
    for of, counted in [(linear, ~equal), *((reading.space.affine(e).scaled(-1.0), True) for e in domains)]:
        single = of.where(counted & (np.diff(of.matrix.indptr) == 1))
        factors, columns = single.matrix.data.real, single.matrix.indices
        limits = -single.offset.real / factors
        np.maximum.at(low, columns[factors > 0], limits[factors > 0])
        np.minimum.at(high, columns[factors < 0], limits[factors < 0])
    return low, high
