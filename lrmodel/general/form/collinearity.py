"""New variables in place of some whose columns are nearly parallel, as in a fit against Unix times or calendar years.

No unit separates such columns. The solution can then lie a billion units away along a direction in which the rows
hardly move, where neither a solver nor the test of a dual point would notice it.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from lrmodel.core.rounding import ROUNDING
from lrmodel.general.form.blocks import Ball, Free, Penalty
from lrmodel.general.form.cones import Nonnegative
from lrmodel.general.form.frames import Frame
from lrmodel.general.form.program import Basis, Program
from lrmodel.linalg import limits
from lrmodel.linalg.arrays import EPS, Array

_WEAK = 1e-3  # of the largest singular value: a smaller one calls for new variables
_FAINT = 1e-8  # of the objective's unit
_MOST_WORK = 2e8  # rows·columns², which a decomposition takes about a tenth of a second for


def decorrelated(frame: Frame) -> Program | None:
    """The frame's program in variables with orthonormal columns, or None if its own are far enough from parallel."""
    form, source = frame.scaled, frame.source
    counts = form.counts
    # A bound or a ball may be inactive, and then holds no variable in place. Nor does a term of negligible weight.
    limit = form.rows_of(Ball) | (form.rows_of(Nonnegative) & (counts <= 1)) | _faint_rows(form)
    candidates = np.arange(len(form.c)) < source.own
    for _, part, _ in source.ranks():
        candidates[form.A[part].indices] = False
    alone = np.flatnonzero((counts == 1) & ~limit)
    candidates[form.A.indices[form.A.indptr[alone]][np.abs(form.A.data[form.A.indptr[alone]]) > _WEAK]] = False
    if np.count_nonzero(candidates) < 2:
        return None
    entry_rows, entry_columns = np.repeat(np.arange(len(counts)), counts), form.A.indices
    read = np.repeat(~limit & (counts > 1), counts) & candidates[entry_columns]
    rows, row_places = _renumbered(entry_rows[read])
    columns, column_places = _renumbered(entry_columns[read])
    work = max(len(rows), len(columns)) * len(columns) ** 2
    if len(columns) < 2 or work > _MOST_WORK:
        return None
    A = np.zeros((len(rows), len(columns)))
    A[row_places, column_places] = form.A.data[read]
    limits.spend(work / limits.FLOPS_PER_STEP)
    lengths = np.linalg.norm(A, axis=0)
    _, s, Vh = np.linalg.svd(np.linalg.qr(A / lengths, mode="r"))
    s = np.concatenate([s, np.zeros(len(columns) - len(s))]) / s[0]
    independent = s > ROUNDING
    directions = Vh.T / lengths[:, None]
    # A direction that rounding could remove is left out. If it is not just noise, no bound is safe without it.
    doubtful = len(columns) <= A.shape[0] and _are_distinct(A, directions, independent)
    if s[independent].min() > _WEAK and not doubtful:
        return None
    matrix = frame.columns[columns, None] * directions / np.where(independent, s, 1)
    return _in_basis(source, Basis(columns, matrix, doubtful), independent)


def _faint_rows(form: Program) -> Array:
    """The rows of squares and norms that resist a move less than a gradient at the level of rounding can drive it."""
    faint = form.rows_of(Free) & (form.q < _FAINT**2)
    for rows, block in form.parts:
        faint[rows] |= isinstance(block, Penalty) and block.weight < _FAINT
    return faint


def _renumbered(labels: Array) -> tuple[Array, Array]:
    """The labels that occur, and each one's place among them, found without sorting."""
    occurs = np.bincount(labels) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[labels]


def _are_distinct(A: Array, directions: Array, independent: Array) -> bool:
    """Whether the rows move along one of the other directions by more than their coefficients' last place explains."""
    if independent.all():
        return False
    weak = directions[:, ~independent]
    if (np.linalg.norm(A @ weak, axis=0) <= EPS * np.linalg.norm(np.abs(A) @ np.abs(weak), axis=0)).all():
        return False
    from lrmodel.linalg.compensated import accurate_product  # it imports numba

    Q, moves = np.linalg.qr(accurate_product(A, directions[:, independent]))[0], accurate_product(A, weak)
    moves -= Q @ (Q.T @ moves)  # that part is the directions' own error
    return bool((np.linalg.norm(moves, axis=0) > EPS * np.linalg.norm(np.abs(A) @ np.abs(weak), axis=0)).any())


def _in_basis(program: Program, basis: Basis, independent: Array) -> Program:
    """The same program in the new variables. Its coefficients are right to their last place, however much cancels."""
    from lrmodel.linalg.compensated import accurate_product  # it imports numba

    A = sp.vstack([program.A, sp.csr_array(program.c[None])], format="csr")
    old = A[:, basis.columns]
    rows = np.flatnonzero(np.diff(old.indptr))
    block = old[rows].toarray()
    new = accurate_product(block, basis.matrix)
    noise = np.abs(new) <= ROUNDING * len(independent) * (np.abs(block) @ np.abs(basis.matrix))
    new[noise & ~independent] = 0
    i, j = np.nonzero(new)
    others = sp.diags_array(np.isin(np.arange(A.shape[1]), basis.columns, invert=True).astype(float))
    A = sp.csr_array(A @ others + sp.csr_array((new[i, j], (rows[i], basis.columns[j])), A.shape))
    A.sum_duplicates()
    A.eliminate_zeros()
    return replace(program, A=A[:-1], c=A[-1:].toarray().ravel(), basis=basis)
