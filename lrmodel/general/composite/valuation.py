"""The check of a composite solver's point, on the user's own expressions."""

import math
from collections.abc import Callable

import numpy as np

from lrmodel.core.rounding import ROUNDING
from lrmodel.general.composite.elimination import Elimination
from lrmodel.general.lowering.feasibility import Constraints, Evaluation
from lrmodel.language.parts import Reading
from lrmodel.language.samples import AGREEMENT, differs, disagreement
from lrmodel.linalg.arrays import Array

_NUDGES = 4


class ExpressionValuation:
    """See `Valuation`. No miss beyond rounding is admitted, so no scale is needed that an offset could inflate."""

    def __init__(self, reading: Reading) -> None:
        size = reading.space.size
        self.constraints = Constraints(reading, np.zeros(size), np.ones(size))
        self.nonnegative = self.constraints.nonnegative
        self.eliminations: list[Elimination] = []
        self._last: tuple[Array, float] | None = None

    def coordinates(self, x: Array) -> Array:
        """The reading's, from the form's."""
        for step in reversed(self.eliminations):
            x = step.point(x)
        return x

    def evaluation(self, x: Array) -> Evaluation:
        """The problem at a point of the form, whose size is its own unit."""
        x = self.coordinates(x)
        self.constraints.units[:] = np.abs(x).max() or 1
        return Evaluation(self.constraints, x, ROUNDING)

    def __call__(self, x: Array) -> float:
        if self._last is None or self._last[0] is not x:
            trial = self.evaluation(x)
            self._last = x, math.inf if any(True for _ in trial.misses()) else trial.objective()
        return self._last[1]

    def confirm(self, x: Array, objective: Callable[[Array], float]) -> None:
        """See `Valuation`."""
        value, theirs = objective(x), self(x)
        if differs(value, theirs, AGREEMENT * abs(theirs)):
            low, high = self.evaluation(x).enclosure({})
            # A variable that was eliminated can be small, and still be the difference of large numbers.
            nudges = np.random.default_rng(0).uniform(-ROUNDING, ROUNDING, (_NUDGES, len(x)))
            changes = np.array([abs(objective(x + nudge * x) - value) for nudge in nudges])
            rounding = high - low + changes[np.isfinite(changes)].max(initial=0)
            if differs(value, theirs, AGREEMENT * abs(theirs) + rounding):
                raise disagreement(self.constraints.reading.expression, f"{value:.9g}", f"{theirs:.9g}")
