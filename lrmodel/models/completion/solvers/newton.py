"""Newton's method on the dual, for few observations: the semismooth augmented Lagrangian method.

With the variances v of `multipliers`, each model minimises ‖X‖_* + ½c‖X‖² + ½ Σ |X − B|²/v, where c is 0 except
in the SVT model. A stage adds ½‖X − X₀‖²/σ. Then, with 1/t = c + 1/σ, the dual is the smooth function

    ⟨B,Z⟩ − ½ Σ v|Z|² − ½‖X‖²/t,  where X = S_t(t·Z + (t/σ)·X₀),

whose gradient is B − v·Z − X on the pattern. In the noise ball its second term is −δ·√(Σ |Z|²/w).
"""

import math
from dataclasses import replace

import numpy as np
import scipy.linalg

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.arrays import EPS, Array, as_real, inner, weighted_square
from lrmodel.linalg.limits import TooLargeError
from lrmodel.linalg.shrinkage import Shrinkage
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.solvers import factored

_DEFAULT_ORDER, _DEFAULT_PRODUCTS = 130, 30_000  # beyond either, the factored method is faster
_MOST_ORDER = 2000  # of Newton's system
_MOST_PRODUCTS = 3e7  # order × columns²: the size of the arrays from which that system is formed
_FIRST_SIGMA, _MOST_SIGMA = 1.5, 1e4  # times ‖B‖₂; X is rounded in proportion to σ
_INEXACTNESS = 0.3  # a stage ends when its error is this fraction of its move, in the units of B
_EASY, _HARD, _MOST_STEPS = 3, 6, 30  # steps of a stage: σ doubles or halves to keep them between the first two
_RELIEF, _LEAST_CAUTION = 2.5, 1e-3  # a full step divides the damping's factor by the first, down to the second
_PATIENCE = 120  # steps in all; most problems take 30


class _Iterate:
    """A stage's dual function at z."""

    def __init__(self, form: Completion, t: float, anchor: Array, z: Array) -> None:
        self._form, self._t, self._anchor, self.z = form, t, anchor, z
        self.shrinkage = Shrinkage(anchor + form.pattern.dense(t * z), t)
        self.X = X = self.shrinkage.X
        self.dense = X.dense()
        spread = weighted_square(z, form.variances)
        if form.kind is Kind.BALL:
            penalty = form.parameter / (math.sqrt(spread) or 1)
            cost = penalty * spread
        else:
            penalty, cost = form.parameter, 0.5 * form.parameter * spread
        self._variances = penalty * form.variances
        self.gradient = form.values - self._variances * z - self.dense.take(form.pattern.cells)
        gain, energy = inner(form.values, z), 0.5 * float(X.s @ X.s) / t
        self.value = gain - cost - energy
        self._rounding = 30 * EPS * (abs(gain) + cost + energy + X.s.sum())
        self.error = math.sqrt(inner(self.gradient, self.gradient))

    def improved(self, damping: float) -> "tuple[_Iterate, float]":
        """The iterate after a damped step, and the share of that step which was taken."""
        form, gradient = self._form, as_real(self.gradient)
        H = self._t * self.shrinkage.derivative(form.pattern.rows, form.pattern.cols)
        H.flat[:: len(H) + 1] += np.full(len(self.z), self._variances + damping).repeat(len(H) // len(self.z))
        if form.kind is Kind.BALL and (radial := as_real(self._variances * self.z)).any():
            H -= np.outer(radial, radial / (radial @ as_real(self.z)))
        _, step, failed = scipy.linalg.lapack.dposv(H, gradient)
        if failed:
            return self, 0.01
        share, slope = 1.0, gradient @ step
        while share > EPS:
            trial = _Iterate(form, self._t, self._anchor, self.z + share * step.view(self.z.dtype))
            if trial.value >= self.value + 1e-4 * share * slope - self._rounding:
                return trial, share
            share *= 0.3
        return self, share


def _run(form: Completion, request: Request) -> Candidates:
    top = float(np.linalg.norm(form.pattern.dense(form.values), 2))
    X0, z = form.useful(request.start).dense(), form.values / top
    sigma, caution, total = _FIRST_SIGMA * top, 1.0, 0
    while total < _PATIENCE:
        t = 1 / (form.ridge + 1 / sigma)
        at = _Iterate(form, t, t / sigma * X0, z)
        for steps in range(1, _MOST_STEPS + 1):  # noqa: B007
            # Damping in proportion to the gradient keeps a step within the size of a dual point.
            at, share = at.improved((caution * at.error + EPS * t) / (1 + form.ridge * top))
            caution = max(caution / _RELIEF, _LEAST_CAUTION) if share == 1 else caution / math.sqrt(share)
            moved = float(np.linalg.norm(at.dense - X0)) * top / sigma
            if at.error <= max(_INEXACTNESS * moved, 30 * EPS * (t + top)) or request.seconds_left <= 0:
                break
        yield Candidate(at.X, at.z * form.nuclear_weight, hint=at.shrinkage.V)
        X0, z, total = at.dense, at.z, total + steps
        if steps <= _EASY:
            sigma = min(2 * sigma, _MOST_SIGMA * top)
        elif steps > _HARD:
            sigma /= 2
    # Where singular values of X and of I − ZᴴZ vanish together, Newton's model is no guide.
    return (yield from factored.SOLVER.run(form, replace(request, start=at.X)))


def _order(form: Completion) -> int:
    return len(as_real(form.values))


def _is_small(form: Completion) -> bool:
    return _order(form) <= _DEFAULT_ORDER and _order(form) * form.shape[1] ** 2 <= _DEFAULT_PRODUCTS


def _admit(form: Completion, request: Request) -> None:
    if _order(form) > _MOST_ORDER or _order(form) * form.shape[1] ** 2 > _MOST_PRODUCTS:
        raise TooLargeError(
            f"Newton's method takes up to {_MOST_ORDER:,} real observations, and fewer beyond 120 rows and columns. "
            f'This problem has {_order(form):,} in {form.shape[0]:,} × {form.shape[1]:,}; use method="factored"'
        )


SMALL = Solver("newton", _run, _is_small, max_iterations=2000, admit=_admit)
LARGE = replace(SMALL, serves=lambda form: not _is_small(form), quick=lambda form: False)
