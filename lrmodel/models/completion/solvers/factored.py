"""The tuned method: thin factors whose number of columns follows the residual's spectrum.

‖X‖_* is the least ½‖L‖² + ½‖R‖² over X = L Rᴴ. A stationary point in L and R solves the convex problem
exactly when the residual has no singular value above 1 outside X's own spaces. Each round therefore
descends, then adds such directions and drops those that no longer pay.
"""

import math

import numpy as np

from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.arrays import Array, adjoint, column_inner, squares
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import GUARD, filled, outside, ritz
from lrmodel.models.completion.form import Completion
from lrmodel.models.completion.solvers import multipliers
from lrmodel.models.completion.solvers.descent import descend
from lrmodel.models.completion.solvers.subproblem import Subproblem

# Only directions this close to the residual's strongest are added. The rest may be its sampling noise.
_STRONG = 0.6
# A singular value that its own Newton step would change by less than this fraction is left to the descent.
_NEWTON_FROM = 0.1
_MOST_SKIPPED_PROBES = 4
_STEPS = 40


class _Factors:
    def __init__(self, X: LowRank, request: Request) -> None:
        self.X, self._request = X, request
        self._guard = X.V[:, :0]
        self._width = GUARD
        self._added = self._rounds = self._skipped = self.passes = 0
        self._growing, self._top = False, math.inf
        self._last: tuple[Subproblem | None, float] = None, 0.0
        self._strength = math.inf  # the last probe's top singular value over the residual's Frobenius norm

    @property
    def hint(self) -> Array:
        return np.hstack([self.X.V, self._guard[:, : 4 + -(self.X.rank + 4) % GUARD]])  # a width that the kernels fill

    def step(self, problem: Subproblem, goal: float) -> float:
        error = 0.0
        if problem is self._last[0] and goal < 0.5 * self._last[1]:  # the certificate saw something that we did not
            self._strength = math.inf
        self._last = problem, goal
        if self.X.rank:
            self._rounds += 1
            # While the rank is in doubt, accuracy is wasted: the next probe will change the problem.
            if self._growing:  # if only some directions were strong, the rest may vanish once those fit
                steps, reduction = (3, 0.15) if self._added >= GUARD else (7, 0.005)
            else:
                steps, reduction = _STEPS + self._rounds, 0.15 if self._added else 0.01 * (self._strength == math.inf)
            self.X, error, taken = descend(problem, self.X, 0.7 * goal, reduction, steps, self._request)
            self.passes += taken
        return math.hypot(error, self._adjust(problem))

    def _adjust(self, problem: Subproblem) -> float:
        """Add and drop singular values; return √(2 × the gain to be expected from that)."""
        X, pattern = self.X, problem.pattern
        y = problem.residual(X)
        YhU = pattern.adjoint_times(y, X.U)
        sigma, directions = self._probe(problem, YhU)
        self._added = added = int(np.count_nonzero(sigma > max(1, _STRONG * sigma.max(initial=0))))
        U, V = X.U, X.V
        if added:
            new = outside(U, pattern.times(y, directions[:, :added]))
            U = np.hstack([U, new / np.sqrt(column_inner(new, new))])
            V = np.hstack([V, directions[:, :added]])

        # A Newton step on each singular value by itself. Descent alone moves a small one very slowly.
        slope = np.concatenate([column_inner(YhU, X.V) - problem.ridge * X.s, sigma[:added]]) - 1
        curvature = column_inner(squares(V), pattern.adjoint_times(problem.weight_vector, squares(U))) + problem.ridge
        s = np.concatenate([X.s, np.zeros(added)])
        change = np.maximum(slope / np.maximum(curvature, 1e-12 * np.min(problem.weights)), -s)
        change[abs(change) < _NEWTON_FROM * s] = 0
        s += change
        self._guard = np.hstack([V[:, s <= 0], directions[:, added:]])
        self._growing = bool(len(sigma) and sigma[-1] > 1)
        self._width = max(GUARD, min(2 * self._width, len(s) // GUARD * GUARD)) if added == self._width else GUARD
        if change.any():
            order = np.argsort(-s)[: np.count_nonzero(s > 0)]
            self.X = LowRank(U[:, order], s[order], V[:, order])
        return math.sqrt(slope @ change)

    def _probe(self, problem: Subproblem, YhU: Array) -> tuple[Array, Array]:
        """The residual's leading singular values outside X's spaces, and their right vectors."""
        V, y = self.X.V, problem.residual(self.X)
        width, size = min(self._width, len(V) - self.X.rank), float(np.linalg.norm(y))
        if not width * size or (self._strength * size < 0.98 and self._skipped < _MOST_SKIPPED_PROBES):
            self._skipped += 1
            return np.zeros(0), self._guard

        def apply(block: Array) -> Array:
            return outside(V, problem.pattern.gram_times(y, block) - YhU @ (adjoint(YhU) @ block))

        start = outside(V, filled(self._guard[:, : width - 1], width, self._request.rng))
        values, vectors = ritz(apply, start, 2)
        sigma = np.sqrt(values)
        settled = abs(sigma[0] - self._top) < 0.05 * (1 - sigma[0])
        if (0.85 if self._guard.shape[1] else 0.75) < sigma[0] < 1.5 and not settled:  # too close to call
            values, vectors = ritz(apply, vectors, 4)
            sigma, rise = np.sqrt(values), np.sqrt(values).mean() - sigma.mean()
            # Ritz values still on the rise stand for larger ones. A direction added in vain is soon dropped,
            # but one found late restarts the convergence.
            sigma += 0.3 * rise * (sigma[0] > 1)
        self._strength, self._skipped = sigma[0] / size if sigma[0] < 0.95 else math.inf, 0
        self._top = sigma[0]
        return sigma, vectors


def _run(form: Completion, request: Request) -> Candidates:
    return multipliers.solve(form, request, lambda X: _Factors(X, request))


def estimate(form: Completion, request: Request) -> LowRank:
    """The first iterate that the method itself expects to be within `tol`, or that at a limit. Nothing is proved."""
    candidates = multipliers.solve(form, request, lambda X: _Factors(X, request), duals=False)
    for rounds, candidate in enumerate(candidates, 1):
        if candidate.promising or rounds >= request.max_iterations or request.seconds_left <= 0:
            break
    return candidate.point


SOLVER = Solver("factored", _run, lambda form: True, max_iterations=2000)
