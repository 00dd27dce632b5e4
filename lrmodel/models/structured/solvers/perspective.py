"""Dual points of the perspective relaxation, from the multiplier of a local optimum."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse.linalg

from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.models.structured.form.affine import StructureMap
from lrmodel.models.structured.form.lifting import Perspective, PerspectiveDual
from lrmodel.models.structured.form.problem import Structured
from lrmodel.models.structured.form.shifts import Series

_MOST_ENTRIES = 1 << 18  # of a matrix for which the multiplier is worked out
_MOST_WORK = 1 << 30  # rows² × columns of one whose singular values are computed at all
_STEPS = 50
_EXACT_ROWS = 64.0  # how much larger than the others rows without free parameters are made


def plain(form: Structured) -> Iterator[PerspectiveDual]:
    """The bound from the singular values of the data's own matrix."""
    window = form.rank + 1 if form.is_series else None
    m, n = (S := form.window(window)).shape
    if not form.coupling and m * m * n <= _MOST_WORK:
        yield PerspectiveDual(_scaled(form, window, S), np.zeros((m, n)))


def at_optimum(form: Structured, values: Array) -> PerspectiveDual | None:
    """The dual point that closes the gap at a local optimum, if the multiplier is small beside σ_r.

    The multiplier Λ is the least matrix, orthogonal to both singular spaces of S(p̂), with AᴴΛ = −W(p̂ − p).
    For series it is smallest, and σ_r largest, in a square window.
    """
    window = None
    if isinstance(form.pattern, Series):
        sizes = [len(part) for part in form.pattern.parts]
        square = sum(sizes) // (len(sizes) + 1) + 1
        window = max(form.rank + 1, min(square, min(sizes) - form.rank, _MOST_ENTRIES // (sum(sizes) - square + 1)))
        if window * (sum(sizes) - len(sizes) * (window - 1)) > 2 * _MOST_ENTRIES:
            return None
    if form.coupling or (window is None and form.structure.offset.size > 8 * _MOST_ENTRIES):
        return None
    perspective = _scaled(form, window, form.window(window))
    S, c, counts = perspective.structure, perspective.curvature, perspective.counts
    A, Ah, v = S.linear, S.linear.conj().T.tocsr(), values - form.data
    if not counts.any() or c <= 0:
        return None
    U, _, Vh = np.linalg.svd(S(values), full_matrices=False)
    U, Vh = U[:, : form.rank], Vh[: form.rank]
    scale = 1 / np.sqrt(np.where(counts > 0, counts, np.inf))

    def normal(x: Array) -> Array:
        X = x.reshape(S.shape)
        X = X - U @ (adjoint(U) @ X)
        return (X - (X @ adjoint(Vh)) @ Vh).ravel()

    operator = scipy.sparse.linalg.LinearOperator(
        A.shape[::-1], lambda x: scale * (Ah @ normal(x)), lambda y: normal(A @ (scale * y)), dtype=v.dtype
    )
    pull = form.finite_weights * v
    multiplier = scipy.sparse.linalg.lsqr(operator, -scale * pull, atol=1e-7, btol=1e-6, iter_lim=_STEPS)[0]
    shift = -(A @ v) - multiplier / c
    shift += A @ (scale**2 * (pull / c - counts * v - Ah @ shift))  # what the iteration left undone
    return PerspectiveDual(perspective, shift.reshape(S.shape))


def _scaled(form: Structured, window: int | None, S: StructureMap) -> Perspective:
    """Scale rows, then columns, as far as the weights allow. Columns with a missing parameter get 0."""
    if form.is_series and form.weights.min() == form.weights.max():
        return Perspective(form, window, np.ones(S.shape[0]), np.ones(S.shape[1]))  # they would come out nearly equal
    size = abs(S.linear)
    counts = size.T @ (size @ (~form.fixed * 1.0))
    missing = form.weights == 0
    whole = (size @ (missing * 1.0) == 0).reshape(S.shape).all(axis=0)
    share = (size @ (counts / np.where(missing, np.inf, form.weights))).reshape(S.shape)
    share /= np.maximum(size @ (~form.fixed * 1.0), np.finfo(float).tiny).reshape(S.shape)
    share *= whole  # the inverse of the weight that each entry may have
    rows = share.max(axis=1)
    exact = rows == 0
    rows[exact] = 1
    columns = (share / rows[:, None]).max(axis=0)
    rows, columns = rows**-0.5, whole / np.sqrt(np.where(columns > 0, columns, 1))
    if exact.any():
        norms = np.linalg.norm(S(form.data) * columns, axis=1) * rows
        rows[exact] = _EXACT_ROWS * (norms[~exact].max(initial=0) or 1) / np.where(norms > 0, norms, 1)[exact]
    return Perspective(form, window, rows, columns)
