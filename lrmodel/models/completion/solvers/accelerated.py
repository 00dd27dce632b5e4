"""The proximal-gradient iteration with Nesterov's momentum, on sparse-plus-low-rank operators.

Momentum restarts whenever it points uphill (O'Donoghue and Candès).
"""

import math

import numpy as np

from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import Operator, Shrinker
from lrmodel.models.completion.form import Completion
from lrmodel.models.completion.solvers import multipliers
from lrmodel.models.completion.solvers.subproblem import Subproblem


class _Momentum:
    def __init__(self, X: LowRank, request: Request) -> None:
        self.X = self._previous = X
        self._shrink = Shrinker(X, request.rng)
        self._problem: Subproblem | None = None
        self._age, self._length, self.passes = 0, 0.0, 0

    @property
    def hint(self) -> Array:
        return self._shrink.vectors

    def step(self, problem: Subproblem, goal: float) -> float:
        X, previous = self.X, self._previous
        step = 1 / float(np.max(problem.weights))
        residual = problem.residual(X)
        if problem is not self._problem:
            self._problem, self._age, self._residual = problem, 0, residual
        beta = self._age / (self._age + 3)
        terms = (X.scaled(1 + beta), previous.scaled(-beta)) if beta else (X,)
        self.X = self._shrink(
            Operator(problem.pattern, step * (residual + beta * (residual - self._residual)), terms), step
        ).scaled(1 / (1 + step * problem.ridge))

        self.passes += 1
        length = self.X.distance(X)
        along = (self.X.distance(previous) ** 2 - length**2 - self._length**2) / 2  # ⟨X⁺ − X, X − X⁻⟩
        self._age = 0 if beta * along > length**2 else self._age + 1
        self._previous, self._residual, self._length = X, residual, length
        # Only the observed share of X's error pulls on it, so a step is about that share of the error.
        share = len(problem.pattern) / math.prod(X.shape)
        return math.inf if self._shrink.saturated else length / math.sqrt(step * share)


def _run(form: Completion, request: Request) -> Candidates:
    return multipliers.solve(form, request, lambda X: _Momentum(X, request))


SOLVER = Solver("accelerated", _run, lambda form: True, max_iterations=50_000)
