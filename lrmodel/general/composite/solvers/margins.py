"""Small changes to a run's problem, after which an inexact iterate is strictly feasible and gives a bound.

Inequalities that no repair meets are narrowed. Norms that take up errors in the gradient are flattened, where their
multipliers cannot be scaled down afterwards. Together these changes may cost a share of the tolerance.
"""

import math

import numpy as np

from lrmodel.core.tolerance import Tolerance
from lrmodel.general.composite.functions.box import Box
from lrmodel.general.composite.functions.norms import NormBall
from lrmodel.general.composite.functions.squares import SumOfSquares
from lrmodel.general.composite.solvers.iteration import Iteration

_SHARE = 0.6  # of `tol`
_MOST_FLATTENING = 0.01  # of a function
_MOST_NARROWING = 10  # times `tol`, of the size of a constraint's terms
_WIDEST = 0.01  # of that size, however loose `tol` is: a wider margin often leaves no point


class Margins:
    """Those of one run. `narrowed` has the places of the terms whose domains need one."""

    def __init__(self, run: Iteration, narrowed: list[int], tolerance: Tolerance) -> None:
        self._run, self._narrowed, self._tolerance = run, narrowed, tolerance
        form = run.form
        elastic = [] if form.scalable else [k for k in form.elastic if k not in form.level_of]
        # The conjugates of these are finite everywhere.
        self._flattened = [k for k in elastic if not isinstance(run.terms[k].function, Box | NormBall | SumOfSquares)]
        self._share, self._cost, self._too_wide = _SHARE, 0.0, math.inf
        self.are_set = False

    def review(self, gap: float) -> None:
        """Set them anew if the certificate's gap, or a better estimate of the optimum, shows them to be wrong."""
        error, tol = self._run.error, self._tolerance.tol
        # They cost more than was thought. The gap is the best so far, so only a new one says that of the present ones.
        if 1e3 * error < gap < min(10 * tol, 0.9 * self._too_wide):
            self._share, self._too_wide = self._share / 2, gap
        outdated = not 0.7 * self._cost < self._affordable() < 1.5 * self._cost
        if outdated or (gap == math.inf and error < 0.01 * tol):
            self.set()

    @np.errstate(all="ignore")
    def _affordable(self) -> float:
        value = self._run.objective()
        return self._share * self._tolerance.relative(value) * abs(value) if math.isfinite(value) else 0.0

    @np.errstate(all="ignore")
    def set(self) -> None:
        """Fit them to the present iterate, each with an equal part of the cost."""
        run, self._cost, self.are_set = self._run, self._affordable(), True
        count = len(self._narrowed) + len(self._flattened) + len(run.levels)
        if not (count and self._cost):
            return
        cost = self._cost / count
        for k in self._narrowed:
            run.replace_function(k, run.terms[k].function.narrowed(self._width(k, cost)))
        for k in self._flattened:
            run.shares[k] = 1 - cost / max(self._value(k), cost / _MOST_FLATTENING)
        for level, projection in zip(run.form.levels, run.levels, strict=True):
            size = sum(abs(self._value(k)) for k in level.members)
            projection.limit = level.limit - min(cost / projection.multiplier, _MOST_FLATTENING * size)
        run.forget()

    def _value(self, k: int) -> float:
        return self._run.terms[k].function.value(self._run.argument(k))

    def _width(self, k: int, cost: float) -> float:
        run, term = self._run, self._run.terms[k]
        weight = run.levels[run.form.level_of[k]].multiplier if k in run.form.level_of else 1.0
        price = weight * term.function.price(run.subgradient(k) / weight)
        size = float(np.linalg.norm(term.magnitudes @ np.abs(run.x) + np.abs(term.offset)))
        size /= 1 if isinstance(term.function, NormBall) else math.sqrt(len(term.offset))
        # A constraint that has barely begun to bind would otherwise get a margin as large as its terms.
        widest = min(_MOST_NARROWING * self._tolerance.tol, _WIDEST) * size
        return min(cost / price, widest) if price > 0 else widest
