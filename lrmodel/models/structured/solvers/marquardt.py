"""Levenberg–Marquardt on what is left of a problem once the parameters p̂ are eliminated."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.models.structured.form.problem import Fit

_CRAWL = 20  # steps that must together gain a thousand times the accuracy asked for, or a descent ends
_CHASE = 100  # times so many steps at their pace must reach the best cost. Descents do speed up, but not that much
_BEND = 0.5  # the largest correction for a valley's curve, relative to the step


class Expansion(NamedTuple):
    """cost(step) ≈ cost + 2·gradientᵀstep + stepᵀH·step, for either H. `scale` is the metric of the damping."""

    gradient: Array
    gauss_newton: Array
    hessian: Array
    scale: Array


class Trial(Protocol):
    """A model, with the data projected onto it. The cost is infinite if that could not be done accurately."""

    @property
    def cost(self) -> float: ...

    def fit(self) -> Fit:
        """The point."""

    def expansion(self) -> Expansion:
        """The exact derivatives of the cost."""

    def moved(self, step: Array) -> "Trial":
        """The trial that a step leads to."""


class Parametrisation(Protocol):
    """One way to describe matrices of low rank."""

    softnesses: Sequence[float]
    """The inverse penalties to descend with in turn, where constraints cannot be eliminated exactly."""

    def at(self, model: Any, softness: float) -> Trial:
        """Project the data onto a model."""

    def near(self, values: Array) -> list[Any]:
        """Models for parameters whose matrix nearly has the rank."""

    def starts(self, rng: np.random.Generator, found: "Descents") -> Iterator[tuple[Any, Sequence[float]]]:
        """Models to descend from, the best guess first, each with its softnesses. There is no end to them."""

    def enough(self, found: "Descents") -> bool:
        """Whether further starts are unlikely to pay."""


class Descents:
    """What the descents so far have reached: the best confirmed point, each one's cost, and their steps in all."""

    def __init__(self, noise: float) -> None:
        self.best: Fit | None = None
        self.costs: list[float] = []
        self.steps, self._noise = 0, noise

    @property
    def cost(self) -> float:
        """The least cost."""
        return min(self.costs, default=math.inf)

    @property
    def _met(self) -> list[int]:
        level = self.cost + 1e-7 * self.cost + self._noise
        return [k for k, cost in enumerate(self.costs) if cost <= level < math.inf]

    @property
    def hits(self) -> int:
        """How many descents ended at that cost."""
        return len(self._met)

    def exhausted(self, patience: float) -> bool:
        """Whether so many descents have brought nothing better, or five times as many have run in all."""
        return bool(self.since >= patience or len(self.costs) >= 5 * patience)

    @property
    def since(self) -> int:
        """How many descents have followed the first of them."""
        return len(self.costs) - 1 - min(self._met, default=0)


def descend(trial: Trial, accuracy: float, noise: float, rival: float = math.inf) -> Iterator[Trial]:
    """Ever better trials, until a step would gain less than `accuracy` of the cost.

    Gauss–Newton is the safer model far from a minimum, and Newton's converges quadratically near one, even where
    the residual is large. Each step uses the one that predicted the last step better. Once a step has failed, a trial
    that has a method `bend` follows the curve of its valley (Transtrum and Sethna's geodesic acceleration).
    The descent also ends when it is too slow ever to reach the cost `rival`.
    """
    damping, newton, curved, recent = 1e-6, False, False, deque([math.inf], _CRAWL)
    while math.isfinite(trial.cost):
        enough = max(accuracy * trial.cost, 1e-4 * noise)
        gradient, gauss_newton, hessian, scale = trial.expansion()
        if not gradient.size or not np.isfinite(hessian).all():
            return
        curvatures, axes = np.linalg.eigh((hessian if newton else gauss_newton) / np.outer(scale, scale))
        curvatures, slopes = abs(curvatures), (gradient / scale) @ axes
        if not (largest := curvatures.max()):
            return
        whitening = axes / scale[:, None] / np.sqrt(curvatures + 1e-15 * largest)
        if np.sum((gradient @ whitening) ** 2) <= enough:
            return
        growth = 4.0
        while True:
            along = -slopes / (curvatures + damping * largest)
            promised = -along @ (2 * slopes + curvatures * along)
            step = axes @ along / scale
            curve = np.zeros_like(step)
            if curved and hasattr(trial, "bend"):
                across = -0.5 * (trial.bend(step) / scale) @ axes / (curvatures + damping * largest)
                if across @ across < _BEND**2 * (along @ along):
                    curve = axes @ across / scale
            if (gain := trial.cost - (new := trial.moved(step + curve)).cost) > 0:
                break
            if promised <= enough:
                return
            damping, growth, curved = damping * growth, 2 * growth, True
        trial = new
        yield trial
        if recent[0] - trial.cost < max(max(1e3 * accuracy, 1e-7) * trial.cost, (trial.cost - rival) / _CHASE):
            return
        recent.append(trial.cost)
        slope = gain + 2 * gradient @ step
        misses = abs(slope + step @ gauss_newton @ step), abs(slope + step @ hessian @ step + 2 * gradient @ curve)
        # What a next step could gain, by the Hessian and by its own error. That saves the last expansion.
        if np.sum(((gradient + hessian @ (step + curve)) @ whitening) ** 2) + 100 * misses[1] ** 2 / gain <= enough:
            return
        newton = misses[1] < misses[0] and gain < 0.2 * trial.cost
        damping = max(damping * max(0.1, 1 - (2 * min(gain / promised, 1) - 1) ** 3), 1e-15)
