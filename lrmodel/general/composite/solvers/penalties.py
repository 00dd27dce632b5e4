"""The choice of ADMM's penalties.

The best ρ for a term is near its function's curvature along the way, which the ratio of the recent changes in y and in
z estimates. That ratio feeds on itself where the multipliers are not unique. So all penalties stay near a common one,
which is drawn towards the ratio of the sizes of y and x.

A slow tail has errors on many scales, which no one ρ suits. There the penalties now and then sweep a wide range. Small
ones give good multipliers and large ones good points, and the driver keeps the best of each.
"""

import math
from collections.abc import Iterator

import numpy as np

from lrmodel.general.composite.functions.eigenvalues import SemidefiniteTrace
from lrmodel.general.composite.solvers.iteration import Iteration
from lrmodel.linalg.arrays import Array

_SPREAD = 3  # the most that a penalty differs from the common one
_STRIDE = 5  # the most that it changes at once, after it has found the data's scale
_WORTHWHILE = 2.5  # a smaller change is not worth the loss of the acceleration's memory
_EARLY, _EARLY_PULL, _LATE_PULL = 100, 0.5, 0.2  # a slow tail lies in a few directions, and the recent ratio is theirs
_FIRST_WAIT, _LATER_WAIT = 5, 15
_RUNAWAY = 20  # times the objective's gradient: multipliers this large mostly cancel
_TAIL = 400  # iterations, after which sweeps take half the time
_SWEEP = 4.0 ** np.array([-1, -2, -1, 0, 1, 2, 1, 0])


class Tuner:
    """Adapts a run's penalties, ever less often."""

    def __init__(self, run: Iteration, warm: bool) -> None:
        self._run, self._due, self._schedule = run, _FIRST_WAIT, self._waits()
        self._earlier = run.x, dict(run.z), dict(run.y)
        self._common = float(np.exp(np.log((run.rho * run.gains)[run.split]).mean())) if run.split else 1.0
        self._sweeping = False
        self._stride = _STRIDE if warm else _STRIDE**3

    @property
    def ends_a_stage(self) -> bool:
        """Whether a sweep is about to move on, so that the iterate is as good as it gets at these penalties."""
        return self._sweeping and self._run.iterations + 1 == self._due

    def __call__(self) -> None:
        """Change the penalties if that is due."""
        if self._run.iterations >= self._due and self._run.split:
            self._due += next(self._schedule)

    def _waits(self) -> Iterator[int]:
        """Each change, followed by the iterations until the next."""
        run = self._run
        yield from self._adapting(_TAIL)
        centre, common = run.rho, self._common  # later ones may have run away
        while True:
            began, self._sweeping = run.iterations, True
            for factor in _SWEEP:
                self._earlier = run.x, dict(run.z), dict(run.y)
                run.set_penalties(factor * centre)
                yield 2 * _LATER_WAIT + run.iterations // 30
            self._sweeping, self._common = False, common
            yield from self._adapting(2 * run.iterations - began)

    def _adapting(self, end: int) -> Iterator[int]:
        run = self._run
        while run.iterations < end:
            self._adapt()
            yield min(max(_FIRST_WAIT, run.iterations // 2), _LATER_WAIT + run.iterations // 10)

    def _adapt(self) -> None:
        run = self._run
        (x, z, y), self._earlier = self._earlier, (run.x, dict(run.z), dict(run.y))
        # All are measured as if each operator had the gain 1.
        gains = run.gains[run.split]
        rho = run.rho[run.split] * gains
        dy = np.sqrt(gains) * [np.linalg.norm(run.y[k] - y[k]) for k in run.split]
        dz = [np.linalg.norm(run.z[k] - z[k]) for k in run.split] / np.sqrt(gains)
        sizes = np.sqrt(gains) * [np.linalg.norm(run.y[k]) for k in run.split]

        recent, overall = _typical(dy) / np.linalg.norm(run.x - x), _typical(sizes) / np.linalg.norm(run.x)
        pull = _EARLY_PULL if run.iterations < _EARLY else _LATE_PULL
        common = recent ** (1 - pull) * overall**pull if 0 < overall < math.inf else recent
        # Without an interior, the constraints' multipliers grow as fast as ρ lets them, and cancel each other.
        if 0 < (slope := _objective_slope(run)) < sizes.max() / _RUNAWAY:
            common = min(common, _RUNAWAY * slope / np.linalg.norm(run.x))
        last, self._common = self._common, float(_towards(self._common, common, self._stride))
        wanted = np.clip(_towards(rho, dy / dz, self._stride), self._common / _SPREAD, self._common * _SPREAD)
        if 1 / self._stride < self._common / last < self._stride:
            self._stride = _STRIDE
        if np.abs(np.log(wanted / rho)).max() > math.log(_WORTHWHILE):
            penalties = run.rho.copy()
            penalties[run.split] = wanted / gains
            run.set_penalties(penalties)


def _objective_slope(run: Iteration) -> float:
    """The length of the largest gradient among the objective's terms. At the optimum, Kᵀy alone could be 0."""
    slopes = [float(np.linalg.norm(run.form.c))]
    for k, term in enumerate(run.terms):
        function = term.function
        if isinstance(function, SemidefiniteTrace):
            slopes.append(function.weight * len(term.offset) ** 0.25)
        elif k not in run.form.level_of and not function.constrains:
            slopes.append(math.sqrt(run.gains[k]) * float(np.linalg.norm(run.subgradient(k))))
    return max(slopes)


def _typical(values: Array) -> float:
    return np.sqrt(np.mean(values**2))


def _towards(old: Array | float, new: Array | float, stride: float) -> Array:
    return np.clip(np.where(np.isnan(new), old, new), old / stride, old * stride)
