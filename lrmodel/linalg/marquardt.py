"""Levenberg–Marquardt: the rule for the damping, and a descent for problems with a small dense Hessian."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from lrmodel.linalg.arrays import Array

LEAST_DAMPING = 1e-15  # relative to the curvature, whose rounding would hide a smaller one
_FIRST_GROWTH = 4.0  # of the damping, at the first of a run of failed steps
_MOST_SHRINKING = 0.1  # its factor after a step that gained all that was promised

_FIRST_DAMPING = 1e-6  # of `descend`, whose starts are estimates and so usually near a minimum
_WINDOW = 20  # steps over which the progress of a descent is measured
_LEAST_PROGRESS = 1e-7  # the relative gain over a window below which a descent ends, whatever the accuracy
_CATCH_UP = 100  # windows within which a descent must reach its rival at the present pace
_MOST_BEND = 0.5  # the largest correction for a valley's curve, relative to the step
_NEAR = 0.2  # the relative gain below which a minimum is near enough for Newton's model


class Damping:
    """The multiple of the curvature that is added to the Hessian's diagonal, updated by Nielsen's rule (1999)."""

    def __init__(self, first: float) -> None:
        self.value = first
        self._growth = _FIRST_GROWTH

    def reject(self) -> None:
        """After a step that failed. Each failure in a row raises the damping faster than the one before."""
        self.value *= self._growth
        self._growth *= 2

    def accept(self, gain: float, promised: float) -> None:
        """After a step that lowered the cost by `gain`. The damping falls if that is over half of what was promised."""
        agreement = min(gain / promised, 1)
        factor = max(_MOST_SHRINKING, 1 - (2 * agreement - 1) ** 3)
        self.value = max(self.value * factor, LEAST_DAMPING)
        self._growth = _FIRST_GROWTH


class Expansion(NamedTuple):
    """cost(step) ≈ cost + 2·gradientᵀstep + stepᵀH·step, for either H. `scale` is the metric of the damping."""

    gradient: Array
    gauss_newton: Array
    hessian: Array
    scale: Array


class Trial(Protocol):
    """A point of a least-squares problem. The cost is infinite if it could not be evaluated accurately.

    It may also have a method `bend(step)`, which gives Jᵀr″: the residual's Jacobian times its second derivative
    along the step.
    """

    @property
    def cost(self) -> float: ...

    def expansion(self) -> Expansion:
        """The exact derivatives of the cost."""

    def moved(self, step: Array) -> Self:
        """The trial that a step leads to."""


_T = TypeVar("_T", bound=Trial)


class _Quadratic:
    """A model of the cost in the eigenvectors of its Hessian, so that each damping takes no new factorisation."""

    def __init__(self, gradient: Array, H: Array, scale: Array) -> None:
        curvatures, self._axes = np.linalg.eigh(H / np.outer(scale, scale))
        self._curvatures = abs(curvatures)  # so that a step also descends where the curvature is negative
        self._slopes = (gradient / scale) @ self._axes
        self._scale = scale
        self.largest = self._curvatures.max()

    def attainable(self, gradient: Array) -> float:
        """gradientᵀH⁻¹gradient, which is what an undamped step would gain from a point with this gradient."""
        roots = np.sqrt(self._curvatures + LEAST_DAMPING * self.largest)
        whitening = self._axes / self._scale[:, None] / roots
        return np.sum((gradient @ whitening) ** 2)

    def step(self, damping: float) -> tuple[Array, float]:
        """The damped step, and the gain that the model promises for it."""
        along = self._solve(self._slopes, damping)
        promised = -along @ (2 * self._slopes + self._curvatures * along)
        return self._axes @ along / self._scale, promised

    def curve(self, bend: Array, damping: float) -> Array:
        """The second-order correction of the damped step, or 0 if it is too large to trust."""
        along = self._solve(self._slopes, damping)
        across = self._solve(0.5 * (bend / self._scale) @ self._axes, damping)
        if across @ across < _MOST_BEND**2 * (along @ along):
            return self._axes @ across / self._scale
        return np.zeros_like(across)

    def _solve(self, slopes: Array, damping: float) -> Array:
        return -slopes / (self._curvatures + damping * self.largest)


def descend(trial: _T, accuracy: float, noise: float, rival: float = math.inf) -> Iterator[_T]:
    """Ever better trials, until a step would gain less than `accuracy` of the cost, or far less than its `noise`.

    Gauss–Newton is the safer model far from a minimum, and Newton's converges quadratically near one, even where
    the residual is large. Each step uses the one that predicted the last step better. Once a step has failed, a trial
    that has a method `bend` follows the curve of its valley (Transtrum and Sethna's geodesic acceleration).
    The descent also ends when it is too slow ever to reach the cost `rival`.
    """
    damping = Damping(_FIRST_DAMPING)
    use_newton = has_failed = False
    recent = deque([math.inf], _WINDOW)
    while math.isfinite(trial.cost):
        negligible = max(accuracy * trial.cost, 1e-4 * noise)
        gradient, gauss_newton, hessian, scale = trial.expansion()
        if not gradient.size or not np.isfinite(hessian).all():
            return
        model = _Quadratic(gradient, hessian if use_newton else gauss_newton, scale)
        if not model.largest or model.attainable(gradient) <= negligible:
            return

        while True:
            step, promised = model.step(damping.value)
            curve = np.zeros_like(step)
            if has_failed and hasattr(trial, "bend"):
                curve = model.curve(trial.bend(step), damping.value)
            moved = trial.moved(step + curve)
            gain = trial.cost - moved.cost
            if gain > 0:
                break
            if promised <= negligible:
                return
            damping.reject()
            has_failed = True
        damping.accept(gain, promised)
        trial = moved
        yield trial

        if _is_too_slow(recent[0] - trial.cost, trial.cost, accuracy, rival):
            return
        recent.append(trial.cost)

        linear_miss = gain + 2 * gradient @ step
        gauss_newton_miss = abs(linear_miss + step @ gauss_newton @ step)
        newton_miss = abs(linear_miss + step @ hessian @ step + 2 * gradient @ curve)
        # The Hessian predicts the new gradient. If that leaves nothing to gain, even with a wide margin for the
        # error of the prediction, the last expansion can be saved.
        predicted = gradient + hessian @ (step + curve)
        if model.attainable(predicted) + 100 * newton_miss**2 / gain <= negligible:
            return
        use_newton = newton_miss < gauss_newton_miss and gain < _NEAR * trial.cost


def _is_too_slow(progress: float, cost: float, accuracy: float, rival: float) -> bool:
    """Whether the gain over the last window is too small to matter, or to catch up with the rival."""
    crawls = progress < max(1e3 * accuracy, _LEAST_PROGRESS) * cost
    return crawls or progress < (cost - rival) / _CATCH_UP
