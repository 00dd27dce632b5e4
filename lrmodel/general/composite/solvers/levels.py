"""The projection on a level set of a sum of functions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrmodel.general.composite.functions.base import Function, Proximal
from lrmodel.linalg.arrays import Array

_MOST_TRIALS = 30
_SHARE = 0.02  # of the first trial's miss: what may be left of it. The next call goes on from there
_LONGEST = math.log(30)
_RANGE = math.log(1e12)
# An empty set drives μ up without end, and a slack one lowers it by that range in each of a series of solves.
_FARTHEST = math.log(1e60)


class Member(NamedTuple):
    """One function of the sum, with its proximal map, the part of the point that it takes, and its step."""

    function: Function
    prox: Proximal
    v: Array
    step: float


class LevelProjection:
    """Finds the μ at which the proximal points of μ·f meet the limit, by secant steps in log μ.

    Attributes
    ----------
    multiplier
        The last μ.
    """

    def __init__(self, limit: float, multiplier: float = 1.0) -> None:
        self.limit, self.multiplier = limit, multiplier or 1.0
        self._slope: float | None = None
        self._least = max(math.log(self.multiplier) - _RANGE, -_FARTHEST)

    def __call__(self, members: Sequence[Member]) -> list[Array]:
        """The projection, one array for each member."""

        def trial(u: float) -> tuple[list[Array], float, float]:
            points = [prox(v, math.exp(u) * step) for _, prox, v, step in members]
            values = [member.function.value(z) for member, z in zip(members, points, strict=True)]
            return points, sum(values) - self.limit, sum(map(abs, values))

        u, low, high = math.log(self.multiplier), -math.inf, math.inf
        points, miss, size = trial(u)
        enough = max(_SHARE * min(abs(miss), 0.01 * size), 1e-14 * size)
        for _ in range(_MOST_TRIALS):
            if not abs(miss) > enough or (u <= self._least if miss < 0 else u >= _FARTHEST):
                break
            low, high = (u, high) if miss > 0 else (low, u)
            step = -miss / self._slope if self._slope else math.copysign(1, miss)
            new = min(max(u + float(np.clip(step, -_LONGEST, _LONGEST)), self._least), _FARTHEST)
            new = new if low < new < high else (low + high) / 2
            if new == u or not math.isfinite(new):
                break
            points, new_miss, size = trial(new)
            slope = (new_miss - miss) / (new - u)
            self._slope = slope if slope < 0 else self._slope and self._slope / 4
            u, miss = new, new_miss
        self.multiplier = math.exp(u)
        return points
