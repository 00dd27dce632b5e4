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
from lrmodel.linalg.pattern import padded_width
from lrmodel.models.completion.form import Completion
from lrmodel.models.completion.solvers import multipliers
from lrmodel.models.completion.solvers.descent import descend
from lrmodel.models.completion.solvers.subproblem import Subproblem

# Only directions this close to the residual's strongest are added. The rest may be its sampling noise.
_STRONG = 0.6
# A singular value that its own Newton step would change by less than this fraction is left to the descent.
_NEWTON_FROM = 0.1
# A short Lanczos run underestimates. In this range it cannot tell which singular values exceed 1, so it goes on.
_DOUBTFUL = (0.85, 1.5)
_MOST_SKIPPED_PROBES = 4  # in a row, since a skipped probe rests on a prediction
_STEPS = 40  # of a descent at a settled rank, and one more each round: every round restarts conjugate gradients
_MARGIN = 0.7  # the descent's share of the allowed error; the rest is for the singular values still to be adjusted


class _RankAdaptiveDescent:
    """The `InnerMethod` of this solver. A probe is a Lanczos estimate of the residual's spectrum outside X's spaces."""

    def __init__(self, X: LowRank, request: Request) -> None:
        self.X = X
        self.passes = 0
        self._request = request
        self._rounds = 0
        self._guard = X.V[:, :0]  # the directions that the last probe found and X does not use
        self._width = GUARD  # of the next probe
        self._added = 0  # directions, in the last round
        self._growing = False  # whether all the singular values of the last probe exceeded 1
        self._skipped = 0  # probes in a row
        # The last probe's top singular value over the residual's Frobenius norm, if it was safely below 1.
        self._top_share: float | None = None
        self._last_problem: Subproblem | None = None
        self._last_goal = 0.0

    @property
    def hint(self) -> Array:
        extra = padded_width(self.X.rank + GUARD // 2, self.X.V.dtype) - self.X.rank  # the kernels pad it anyway
        return np.hstack([self.X.V, self._guard[:, :extra]])

    def step(self, problem: Subproblem, goal: float) -> float:
        # A much stricter goal means that the certificate refused X, perhaps for a direction that no probe has seen.
        if problem is self._last_problem and goal < 0.5 * self._last_goal:
            self._top_share = None
        self._last_problem, self._last_goal = problem, goal
        error = 0.0
        if self.X.rank:
            self._rounds += 1
            steps, reduction = self._effort()
            self.X, error, taken = descend(problem, self.X, _MARGIN * goal, reduction, steps, self._request)
            self.passes += taken
        return math.hypot(error, self._adjust(problem))

    def _effort(self) -> tuple[int, float]:
        """The most steps of the next descent, and the fall in its error at which it may end early.

        The likelier the next probe is to change the rank, the less accuracy is worth.
        """
        if self._growing and self._added >= GUARD:
            return 3, 0.15
        if self._growing:  # only some directions were strong, and the others may vanish once those are fitted well
            return 7, 0.005
        steps = _STEPS + self._rounds
        if self._added:
            return steps, 0.15
        return steps, 0.01 if self._top_share is None else 0.0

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
        if change.any():
            order = np.argsort(-s)[: np.count_nonzero(s > 0)]
            self.X = LowRank(U[:, order], s[order], V[:, order])

        self._guard = np.hstack([V[:, s <= 0], directions[:, added:]])
        self._growing = bool(len(sigma) and sigma[-1] > 1)
        if added == self._width:  # the probe was too narrow. Doubling it reaches a high rank in few rounds
            self._width = max(GUARD, min(2 * self._width, len(s) // GUARD * GUARD))
        else:
            self._width = GUARD
        return math.sqrt(slope @ change)

    def _probe(self, problem: Subproblem, YhU: Array) -> tuple[Array, Array]:
        """The residual's leading singular values outside X's spaces, and their right vectors."""
        V, y = self.X.V, problem.residual(self.X)
        width = min(self._width, len(V) - self.X.rank)
        size = float(np.linalg.norm(y))
        if not width or not size or self._can_skip_probe(size):
            self._skipped += 1
            return np.zeros(0), self._guard

        def apply(block: Array) -> Array:
            return outside(V, problem.pattern.gram_times(y, block) - YhU @ (adjoint(YhU) @ block))

        start = outside(V, filled(self._guard[:, : width - 1], width, self._request.rng))
        values, vectors = ritz(apply, start, 2)
        sigma = np.sqrt(values)
        if _DOUBTFUL[0] < sigma[0] < _DOUBTFUL[1]:
            values, vectors = ritz(apply, vectors, 4)
            rough, sigma = sigma, np.sqrt(values)
            # Estimates that are still rising stand for larger values, so they are raised a little. A direction
            # added in vain is soon dropped, but one found late restarts the convergence.
            if sigma[0] > 1:
                sigma += 0.3 * (sigma.mean() - rough.mean())
        self._top_share = sigma[0] / size if sigma[0] < 0.95 else None
        self._skipped = 0
        return sigma, vectors

    def _can_skip_probe(self, size: float) -> bool:
        """Whether the top singular value stays below 1, if it keeps its share of a residual of this norm."""
        if self._top_share is None or self._skipped >= _MOST_SKIPPED_PROBES:
            return False
        return self._top_share * size < 0.98


def _run(form: Completion, request: Request) -> Candidates:
    return multipliers.solve(form, request, lambda X: _RankAdaptiveDescent(X, request))


def estimate(form: Completion, request: Request) -> LowRank:
    """The first iterate that the method itself expects to be within `tol`, or that at a limit. Nothing is proved."""
    candidates = multipliers.solve(form, request, lambda X: _RankAdaptiveDescent(X, request), duals=False)
    for rounds, candidate in enumerate(candidates, 1):
        if candidate.promising or rounds >= request.max_iterations or request.seconds_left <= 0:
            break
    return candidate.point


SOLVER = Solver("factored", _run, lambda form: True, max_iterations=2000)
