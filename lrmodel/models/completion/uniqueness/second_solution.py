"""Look for a second solution of (E), (P) or the noise ball.

For Hermitian S, U(Σ + S)Vᴴ has the nuclear norm tr Σ + tr S while Σ + S ⪰ 0. If USVᴴ vanishes on Ω, the
dual point shows that tr S = 0. So such an S gives a segment of solutions, and every segment is of this kind.
"""

import numpy as np

from lrmodel.core.tolerance import relative_gap
from lrmodel.data.coverage import Coverage
from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.certificate import upper
from lrmodel.models.completion.form import Completion

_MOST_CELLS = 4_000_000  # the search takes dense SVDs
_MOST_WORDS = 4e7  # in the search for S: entries × rank²
_VANISHES = 1e-8  # the norm on Ω of a direction of norm 1
_SAME_VALUE = 1e-10  # the relative gap within which a second point counts as optimal too
# An optimum that is flat to second order has points this far apart with the same value, but no such S.
_APART = 1e-5


def second_solution(form: Completion, X: LowRank, bound: float) -> LowRank | None:
    """A point well apart from X whose value is `bound` to rounding, or None."""
    pattern = form.pattern
    if X.rank == 0 or np.prod(pattern.shape) > _MOST_CELLS:
        return None
    coverage = Coverage.of(pattern)
    # Entries between the parts of the pattern can be set to 0 at no cost, which makes the parts' freedom exact.
    M = LowRank.of(X.dense() * (coverage.row_part[:, None] == coverage.column_part))
    r = min(M.above(_APART * M.s.max(initial=0)).rank, int((_MOST_WORDS / max(len(pattern), 1e4)) ** 0.5))
    S = _invisible(pattern, M.U[:, :r], M.V[:, :r]) if r > 1 else None
    if S is None:
        return None
    root = np.sqrt(M.s[:r])
    spectrum = np.linalg.eigvalsh(S / np.outer(root, root))
    ends = [LowRank.of(M.dense() - M.U[:, :r] @ S @ adjoint(M.V[:, :r]) / end) for end in spectrum[[0, -1]] if end]
    feasible = upper(form, max(ends, key=X.distance), _SAME_VALUE)
    other, correction = feasible.point.low_rank, feasible.point.correction
    if correction is not None:
        other = LowRank.of(other.dense() + pattern.dense(correction))
    return other if relative_gap(feasible.value, bound) <= _SAME_VALUE and X.distance(other) > _APART * X.s[0] else None


def _invisible(pattern: Pattern, U: Array, V: Array) -> Array | None:
    """A Hermitian S for which USVᴴ vanishes on the pattern, or None."""
    r, complex_data = U.shape[1], U.dtype.kind == "c"
    i, j = np.triu_indices(r)
    above, below = (U[pattern.rows][:, a] * V[pattern.cols][:, b].conj() for a, b in ((i, j), (j, i)))
    effect = above + below
    if complex_data:
        effect = np.hstack([effect, 1j * (above - below)[:, i < j]])
        effect = np.vstack([effect.real, effect.imag])
    weights = np.linalg.svd(np.linalg.qr(effect, mode="r"))[2][-1]
    if np.linalg.norm(effect @ weights) > _VANISHES:
        return None
    S = np.zeros((r, r), U.dtype)
    S[i, j] = weights[: len(i)]
    if complex_data:
        S[i[i < j], j[i < j]] += 1j * weights[len(i) :]
    return S + adjoint(S)
