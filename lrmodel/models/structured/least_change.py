"""Read a problem as the least weighted change in its variables that meets one rank limit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from lrmodel.language.agreement import confirm_squares
from lrmodel.language.parts import Reading
from lrmodel.language.samples import random_entries
from lrmodel.linalg import dense_blocks, sparse_rows
from lrmodel.linalg.arrays import EPS, Array, adjoint, squares
from lrmodel.linalg.limits import ENTRIES_PER_STEP, spend
from lrmodel.models.structured.form.affine import StructureMap
from lrmodel.models.structured.form.problem import Structured
from lrmodel.models.structured.form.scaling import MOST_COUPLED, StructuredScaling

_RIDGE = 4 * EPS  # times the order: the rounding of a Gram matrix with a unit diagonal. Refinement removes its effect
_REFINEMENTS = 8
_STATIONARY = 10 * EPS  # of the residual's terms
_MOST_CANCELLATION = 1e3  # of the target: how large the terms of C p may be. Three digits of sixteen are then lost


@dataclass(frozen=True, eq=False)
class LeastChange:
    """A structured form whose parameters are the reading's coordinates, or pairs of them as complex numbers.

    Attributes
    ----------
    structure
        The limited matrix, in the user's units.
    constant
        The part of the sum of squares that no change can remove.
    exact
        Whether the form has the user's objective to rounding. If not, it is good for a start and for no claim.
    """

    scaled: StructuredScaling
    structure: StructureMap
    constant: float
    exact: bool

    def coordinates(self, parameters: Array) -> Array:
        """The reading's real vector."""
        return parameters if self.scaled.form.is_real else np.concatenate([parameters.real, parameters.imag])

    def parameters(self, x: Array) -> Array:
        """The inverse."""
        return x if self.scaled.form.is_real else x[: len(x) // 2] + 1j * x[len(x) // 2 :]


def least_change(reading: Reading, suits: Callable[[Structured], bool] = lambda _: True) -> LeastChange | None:
    """The form, if the objective is a sum of squares and the only other constraints fix single entries.

    None also if the form does not suit the caller.
    """
    total, limits, exact = reading.objective, reading.of_kind("rank"), reading.of_kind("zero")
    if total.norms or total.rest or total.linear.any() or reading.rest or not total.squares:
        return None
    if len(limits) != 1 or len(limits) + len(exact) < len(reading.conditions):
        return None
    spend(sum(term.of.matrix.nnz for term in total.squares) / ENTRIES_PER_STEP)
    maps = [limits[0].of, *(term.of for term in total.squares), *(condition.of for condition in exact)]
    matrix, offset = sp.vstack([each.matrix for each in maps], "csr"), np.concatenate([each.offset for each in maps])
    entries, half = len(maps[0].offset), matrix.shape[1] // 2
    w = np.concatenate([np.broadcast_to(term.weights, term.of.offset.shape) for term in total.squares])
    w = np.append(w, np.full(len(offset) - entries - len(w), np.inf))
    if matrix.dtype.kind == "c" and 2 * half == matrix.shape[1] and not (matrix[:, half:] - 1j * matrix[:, :half]).nnz:
        matrix = matrix[:, :half]
        S, M, target = matrix[:entries], matrix[entries:], -offset[entries:].astype(complex)
        S = S if S.data.imag.any() else S.real
    else:
        S, M, target = matrix[:entries], matrix[entries:], -offset[entries:]
        if np.iscomplexobj(M) or np.iscomplexobj(target):
            M, target, w = sp.vstack([M.real, M.imag], "csr"), np.append(target.real, target.imag), np.tile(w, 2)
    spend(matrix.nnz / ENTRIES_PER_STEP)
    S, M, shift = S.copy(), M.copy(), offset[:entries].reshape(maps[0].shape)
    S.eliminate_zeros()
    M.eliminate_zeros()
    counts, fixed = np.diff(M.indptr), np.isinf(w)
    data, coupling, is_exact = np.zeros(M.shape[1], target.dtype), None, True
    structure = StructureMap(S, shift if shift.imag.any() else shift.real)
    if counts.max() <= 1:
        rows = np.flatnonzero(counts)
        places, wanted, weight = M.indices, target[rows] / M.data, w[rows] * squares(M.data)
        data[places] = wanted
        data[places[fixed[rows]]] = wanted[fixed[rows]]
        weights = np.bincount(places, weight, len(data))
        # Several squares of one parameter are one about their weighted mean. Where they agree, it is exact.
        share = np.where(fixed[rows], 0, weight) / weights[places]
        np.add.at(data, places, share * (wanted - data[places]))
        if (data[places] != wanted)[fixed[rows]].any() or target[fixed & (counts == 0)].any():
            return None
    elif fixed.any() or M.shape[1] > MOST_COUPLED or M.shape[0] * M.shape[1] > MOST_COUPLED**2:
        return None
    else:
        root = sparse_rows.scaled(M, np.sqrt(w))
        weights = np.bincount(root.indices, squares(root.data), len(data))
        if not suits(StructuredScaling.of(data, weights, structure, limits[0].limit).form):  # before the costly part
            return None
        W = dense_blocks.gram(root, np.ones(len(w)))
        if (centre := _centre(root, W, np.sqrt(w) * target)) is None:
            return None
        data, is_exact = centre
        weights, coupling = W.diagonal().real, (sp.csr_array(W), root.tocsc())
    if not weights.any():
        return None
    constant = float(np.where(fixed, 0, w) @ squares(M @ data - target))
    found = LeastChange(
        StructuredScaling.of(data, weights, structure, limits[0].limit, coupling), structure, constant, is_exact
    )
    if not suits(found.scaled.form):
        return None
    if found.exact:
        _confirm(reading, found)
    return found


@np.errstate(all="ignore")
def _confirm(reading: Reading, found: LeastChange) -> None:
    form = found.scaled.form
    p = np.where(form.fixed, form.data, found.parameters(random_entries(reading.space.size)))
    value = found.scaled.objective(form.cost(p)) + found.constant
    confirm_squares(reading, found.coordinates(p * found.scaled.unit), value)


def _centre(C: Any, W: Array, target: Array) -> tuple[Array, bool] | None:
    """A least-squares solution p, and whether ‖C x − target‖² = ‖C (x − p)‖² + constant holds to rounding.

    W is CᴴC. If C is nearly singular, as a blur is, either p is huge, so that x − p loses the digits of x, or it
    is not stationary. None if W is not even semidefinite to rounding.
    """
    lengths = np.sqrt(W.diagonal().real)
    inverse = 1 / np.where(lengths > 0, lengths, 1)
    L = dense_blocks.cholesky(inverse[:, None] * W * inverse + _RIDGE * len(W) * np.eye(len(W)))
    if L is None:
        return None
    p, magnitudes = np.zeros(len(W), target.dtype), abs(C)
    for _ in range(_REFINEMENTS):
        spend(3 * C.nnz / ENTRIES_PER_STEP)
        p += inverse * scipy.linalg.cho_solve((L, True), inverse * (adjoint(C) @ (target - C @ p)), check_finite=False)
    slopes = inverse * np.abs(adjoint(C) @ (target - C @ p))
    terms, size = (scipy.linalg.norm(v, check_finite=False) for v in (magnitudes @ np.abs(p), target))
    stationary = slopes.max() <= _STATIONARY * (terms + size)
    return p, bool(stationary and terms <= _MOST_CANCELLATION * size)
