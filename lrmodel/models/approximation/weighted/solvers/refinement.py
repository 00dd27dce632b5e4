"""Polish a fit that is all but exact, until each error is within the rounding of its own entry.

Least squares would spend the small entries' digits on the large ones' rounding, so each error counts relative to its
row and column here. The steps are Gauss–Newton's, solved for the residual, which is iterative refinement.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from lrmodel.core.rounding import ROUNDING, SINGLE_PRECISION
from lrmodel.data.typical import line_sizes
from lrmodel.linalg import graded
from lrmodel.linalg.arrays import Array, squares
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern
from lrmodel.linalg.rowfit import RowFit
from lrmodel.models.approximation.forms.fit import PatternFit

_REACH = 1e-3  # of its terms: the error that a fit of the large entries may leave in a small one
_STEPS = 6
_GOAL = 0.1 * ROUNDING  # so that the fit is still exact after another evaluation of it
_ORTHONORMAL = 1e-11  # how far U may be from that
_HEADWAY = 0.7  # a step that leaves more of the error than this shows that the rest is the data's
_REDUCTION, _MOST_ITERATIONS = 1e-6, 2000  # for the linear problem of a step


def exact_fit(form: PatternFit, X: LowRank) -> LowRank | None:
    """A matrix near X whose errors are all within rounding, if X is nearly exact and there is one."""
    if np.linalg.norm(form.residual(X)) > SINGLE_PRECISION * np.linalg.norm(form.values):  # the cheaper test first
        return None
    if form.fits(X, _REACH) and form.fits(X := refined(form, X, np.ones(len(form.pattern), bool))):
        return X
    return None


def refined(form: PatternFit, X: LowRank, matched: Array) -> LowRank:
    """A matrix near X and of its rank, whose errors at the places `matched` are as near to rounding as can be."""
    pattern = form.pattern.subset(matched)
    rows, columns = line_sizes(form.pattern, form.sizes)
    if not (X.rank and rows.any()):
        return X
    scale = rows[pattern.rows] * columns[pattern.cols]
    e = form.residual(X)[matched]
    for _ in range(_STEPS):
        if (abs(e) <= _GOAL * form.terms(X)[matched]).all():
            return X
        even = graded.product(X.U * X.s / rows[:, None], X.V / columns[:, None])
        L, R = _step(pattern, even, e / scale)
        moved = graded.product(L * rows[:, None], R * columns[:, None])
        left = form.residual(moved)[matched]
        if not np.linalg.norm(left / scale) < _HEADWAY * np.linalg.norm(e / scale):
            break
        X, e = moved, left
    return _nudged(pattern, X, e)


def _nudged(pattern: Pattern, X: LowRank, e: Array) -> LowRank:
    """X with the last digits of U changed to remove the error e, if that is enough. A new SVD would round again."""
    R = X.V * X.s
    lengths = np.linalg.norm(R, axis=1)
    lengths[lengths == 0] = 1
    change = RowFit(pattern, e / lengths[pattern.cols], np.ones(len(e))).fit((R / lengths[:, None]).conj()).L
    return LowRank(X.U + change, X.s, X.V) if np.linalg.norm(change) <= _ORTHONORMAL else X


def _step(pattern: Pattern, X: LowRank, e: Array) -> tuple[Array, Array]:
    """The factors of X + A Vᴴ + U Bᴴ, up to second order, for the least A and B that best remove the error e."""
    (m, n), U, V = X.shape, X.U, X.V
    # Each row of A and B is scaled by how much the data see of it.
    rows = np.bincount(pattern.rows, squares(V).sum(axis=1)[pattern.cols], m)
    columns = np.bincount(pattern.cols, squares(U).sum(axis=1)[pattern.rows], n)
    lengths = np.sqrt(np.concatenate([rows, columns]))[:, None]
    lengths[lengths == 0] = 1

    def parts(x: Array) -> tuple[Array, Array]:
        both = x.reshape(m + n, X.rank) / lengths
        return both[:m], both[m:].conj()  # the conjugate makes the map linear over the complex numbers

    def change(x: Array) -> Array:
        A, B = parts(x)
        return pattern.sample(np.hstack([A, U]), np.hstack([V, B]))

    def pull(y: Array) -> Array:
        return (np.vstack([pattern.times(y, V), pattern.adjoint_times(y, U).conj()]) / lengths).ravel()

    jacobian = LinearOperator((len(pattern), (m + n) * X.rank), change, pull, dtype=U.dtype)
    size = np.linalg.norm(e)
    A, B = parts(size * lsqr(jacobian, e / size, atol=_REDUCTION, btol=_REDUCTION, iter_lim=_MOST_ITERATIONS)[0])
    return U * X.s + A, V + B / X.s
