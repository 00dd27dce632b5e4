"""The choice of ADMM's penalties.

The best ρ for a term is near its function's curvature along the way, which the ratio of the recent changes in y and in
z estimates. That ratio feeds on itself where the multipliers are not unique. So all penalties stay near a common one,
which is drawn towards the ratio of the sizes of y and x.
"""

import math

import numpy as np

from lrmodel.general.composite.solvers.iteration import Iteration
from lrmodel.linalg.arrays import Array

_SPREAD = 3  # the most that a penalty differs from the common one
_STRIDE = 5  # the most that it changes at once, after it has found the data's scale
_WORTHWHILE = 2.5  # a smaller change is not worth the loss of the acceleration's memory
_EARLY, _EARLY_PULL, _LATE_PULL = 100, 0.5, 0.2  # a slow tail lies in a few directions, and the recent ratio is theirs
_FIRST_WAIT, _LATER_WAIT = 5, 15


class Tuner:
    """Adapts a run's penalties, ever less often."""

    def __init__(self, run: Iteration, warm: bool) -> None:
        self._run, self._due = run, _FIRST_WAIT
        self._earlier = run.x, dict(run.z), dict(run.y)
        self._common = float(np.exp(np.log((run.rho * run.gains)[run.split]).mean())) if run.split else 1.0
        self._stride = _STRIDE if warm else _STRIDE**3

    def __call__(self) -> None:
        """Tune if that is due."""
        run = self._run
        if run.iterations < self._due or not run.split:
            return
        self._due += min(max(_FIRST_WAIT, run.iterations // 2), _LATER_WAIT + run.iterations // 10)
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
        last, self._common = self._common, float(_towards(self._common, common, self._stride))
        wanted = np.clip(_towards(rho, dy / dz, self._stride), self._common / _SPREAD, self._common * _SPREAD)
        if 1 / self._stride < self._common / last < self._stride:
            self._stride = _STRIDE
        if np.abs(np.log(wanted / rho)).max() > math.log(_WORTHWHILE):
            penalties = run.rho.copy()
            penalties[run.split] = wanted / gains
            run.set_penalties(penalties)


def _typical(values: Array) -> float:
    return np.sqrt(np.mean(values**2))


def _towards(old: Array | float, new: Array | float, stride: float) -> Array:
    return np.clip(np.where(np.isnan(new), old, new), old / stride, old * stride)
