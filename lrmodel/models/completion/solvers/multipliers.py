"""The outer loop that reduces each model to well-conditioned penalised problems.

Scaled so that ‖Z‖₂ ≤ 1, each model's dual maximises ⟨B,Z⟩ − ½ Σ v|Z|², with variances v = λ/w. They are 0 at
fixed entries, and in the noise ball λ is the unknown at which the misfit equals δ. Small variances make a
hard problem, so each is raised to a `level` by a proximal term −½ Σ μ|Z − Z₀|². That is the augmented
Lagrangian method: (P) on the shifted data B + μ·Z₀. The level falls from stage to stage, and once it is
below every variance the subproblem is the model itself.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.linalg.arrays import EPS, Array, gaussian, inner
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import GUARD, ritz
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.solvers.subproblem import Subproblem

_FIRST_LEVEL = 0.05  # of the λ at which the solution becomes 0
_LOWEST_LEVEL = 1e-7  # likewise; the subproblem's weights are the inverse of the level
_LEVEL_STEP = 0.25  # the ratio of a stage's level to the last
_SLOW = 0.2  # with fixed entries, the level falls only when a stage leaves more than this of the last defect
_EASY, _HARD = 20, 100  # passes: a lower level means fewer stages but harder ones, so it stays between these
_INEXACTNESS = 0.25  # a stage ends when its error is this fraction of the change that the next one brings
_TINY, _MOST_IDLE = 1e-10, 50  # a relative error that rounding may explain, and the rounds that show it
_FIRST_STRICTNESS = 0.005  # the gap is usually some hundred times the objective's estimated excess


class InnerMethod(Protocol):
    """A method for `Subproblem`s, which carries its iterate from one to the next."""

    X: LowRank
    passes: int
    """How often it has gone over the data."""

    @property
    def hint(self) -> Array:
        """The right singular vectors of X, and the residual's next ones."""

    def step(self, problem: Subproblem, goal: float) -> float:
        """Work towards an error of `goal`, and return the estimated error: √(2 × the objective's excess)."""


def largest_penalty(form: Completion, rng: np.random.Generator, depth: int) -> float:
    """A lower estimate of the λ from which (P) has the solution 0, counting a fixed entry's weight as 1."""
    y = form.values if form.weights is None else form.values * np.where(form.fixed, 1, form.weights)
    start = gaussian(rng, (form.pattern.shape[1], GUARD), y.dtype)
    return math.sqrt(ritz(lambda R: form.pattern.gram_times(y, R), start, depth)[0][0])


def solve(
    form: Completion, request: Request, method: Callable[[LowRank], InnerMethod], duals: bool = True
) -> Candidates:
    """Candidates for `form` from an inner method. Without `duals`, no work is spent on those."""
    B = form.values
    tol = request.tol
    constrained = bool(form.fixed.any())
    solver = method(form.useful(request.start))
    top = largest_penalty(form, request.rng, 1)
    ball = _PenaltySearch(form, top) if form.kind is Kind.BALL else None
    penalty = ball.penalty if ball else form.parameter
    level = _FIRST_LEVEL * top
    if solver.X.rank and not constrained:  # a warm start has passed the early stages
        level *= _LEVEL_STEP**3
    Z = np.zeros(len(B), B.dtype)
    last_defect = last_change = math.inf
    strictness = _FIRST_STRICTNESS
    progress = _Progress()
    while True:
        Z0, variances = Z, penalty * form.variances
        mu = np.maximum(level - variances, 0)
        shifted = bool(np.any(mu))
        problem = Subproblem(form.pattern, B + mu * Z0 if shifted else B, 1 / (variances + mu), form.ridge)
        final = not shifted and not ball  # the subproblem is the model itself
        began = solver.passes
        goal = _INEXACTNESS * _LEVEL_STEP * min(last_change, problem.size)
        while True:
            value = problem.value(solver.X)
            enough = math.sqrt(strictness * tol * value)
            error = solver.step(problem, enough if final else goal)
            X, Z = solver.X, problem.residual(solver.X)

            # How far the subproblem's residual is from the one that the model itself asks for.
            shift = mu * (Z - Z0) if shifted else None
            defect = 0.0 if shift is None else problem.norm(shift)
            change = defect + (ball.miss(Z, problem) if ball else 0)
            converged = progress.has_ended(max(error, change) / (math.sqrt(value) or 1))
            promising = max(error, change) <= enough
            if promising and constrained and shift is not None:
                promising = bool(np.linalg.norm(shift[form.fixed]) <= FEASIBILITY * tol * form.felt_size)
            promising = promising or converged
            dual = problem.sharpened(X, tol) if promising and duals else Z
            gap = yield Candidate(X, dual * form.nuclear_weight, promising, hint=solver.hint, final=converged)
            if converged:
                return True
            if promising:  # and yet the driver asks for more
                strictness = _stricter(strictness, max(error, change) / enough, gap, tol)
            goal = _INEXACTNESS * change
            if not final and error <= goal:
                break
        effort = solver.passes - began
        if not constrained or (effort < _EASY and defect > _SLOW * max(last_defect, change)):
            level = max(_LEVEL_STEP * level, _LOWEST_LEVEL * top)
        elif effort > _HARD:
            level = min(2 * level, _FIRST_LEVEL * top)
        if ball:
            penalty = ball.update(Z, secant=defect <= 0.5 * change)
        last_defect, last_change = defect, change


def _stricter(strictness: float, reached: float, gap: float, tol: float) -> float:
    """The next strictness, after an error of `reached` times the allowed one has left this gap.

    The gap goes with the error's square, and the next try aims at 0.3·tol. A gap within `tol` that still did not
    end the solve says nothing about how much is missing, so the try after it is far stricter.
    """
    shortfall = max(0.3 * tol / gap, 0.01) if gap > tol else 0.001
    return max(strictness * (max(reached, 0.01) ** 2 * shortfall), EPS**2 / tol)


class _Progress:
    """Tells when the error has come down to what rounding leaves of it."""

    def __init__(self) -> None:
        self._least, self._idle = math.inf, 0

    def has_ended(self, error: float) -> bool:
        """Take the latest relative error, and say whether it is tiny and has long ceased to halve."""
        self._idle += 1
        if error < 0.5 * self._least:
            self._least, self._idle = error, 0
        return error <= _TINY and self._idle >= _MOST_IDLE


class _PenaltySearch:
    """Finds the λ at which (P)'s misfit is the noise ball's δ."""

    def __init__(self, form: Completion, top: float) -> None:
        self._form = form
        self._last: tuple[float, float] | None = None
        self.penalty = top * min(1, form.parameter / (form.misfit(form.values) or 1))

    def _log_ratio(self, Z: Array) -> float:
        misfit = self.penalty * math.sqrt(inner(Z, self._form.variances * Z))
        return math.log(max(misfit / self._form.parameter, 1e-3))

    def miss(self, Z: Array, problem: Subproblem) -> float:
        """The change in the residual that is still to come, in the subproblem's norm."""
        return abs(self._log_ratio(Z)) * problem.norm(self.penalty * self._form.variances * Z)

    def update(self, Z: Array, secant: bool) -> float:
        """The next λ. log misfit rises with log λ at a slope of at most 1, so slope 1 never overshoots."""
        x, ratio, slope = math.log(self.penalty), self._log_ratio(Z), 1.0
        if secant and self._last and x != self._last[0]:
            slope = min(max((ratio - self._last[1]) / (x - self._last[0]), 0.01), 1)
        self._last = (x, ratio) if secant else None
        self.penalty *= math.exp(-min(max(ratio / slope, -1.5), 1.5))
        return self.penalty
