"""Bounds for approximation in an entrywise norm."""

import math
from collections.abc import Callable

import numpy as np

from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.rounding import Enclosure, enclose
from lrmodel.core.trailing_values import tail
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation.entrywise.form import Entrywise
from lrmodel.models.approximation.forms.blocks import full_blocks, separable_below


def origin(form: Entrywise) -> Candidate:
    """X = 0."""
    return Candidate(LowRank.zero(form.shape, form.dtype), True, steps=0)


def upper(form: Entrywise, X: LowRank, tol: float) -> Upper:
    """The objective of X, which is infinite unless it has the rank."""
    return Upper(X, form.objective(form.residual(X)) if form.admits(X) else math.inf)


def settle(form: Entrywise, best: Upper, tol: float) -> Upper:
    """The best point needs no change."""
    return best


def lower(
    form: Entrywise, candidate: Candidate, tol: float, rng: np.random.Generator, worthwhile: Callable[[float], bool]
) -> Lower:
    """Add up what the singular values of fully observed submatrices say about the error on each."""
    if form.rank == 0:
        return Lower(form.objective(form.values), Evidence.FLOAT)
    bounds = [_on_block(form, block, tol) for block in full_blocks(form.pattern, form.rank)]
    return Lower(float(max(bounds, default=0) if form.p == math.inf else sum(bounds)), Evidence.FLOAT)


def enclosure(form: Entrywise, upper: Upper, lower: Lower) -> Enclosure:
    """Each error moves by the rounding of its own terms. A count of wrong entries has allowed for that already."""
    if form.p == 0:
        return Enclosure(upper.value, upper.value)
    return enclose(form.objective, form.residual(upper.point), form.terms(upper.point))


def is_cheap(form: Entrywise) -> bool:
    """The bound is needed only once."""
    return False


def _on_block(form: Entrywise, block: Array, tol: float) -> float:
    """The error's singular values are at least the data's tail, also after rows and columns are rescaled."""
    p, B, w = form.p, form.values[block], form.weights[block]
    if p == 0:
        # Apart from its slack the error has at least this rank, and so this many entries.
        rows, columns = form.line_sizes
        units = (rows[form.pattern.rows[block]] * columns[form.pattern.cols[block]]).clip(np.finfo(float).tiny)
        count = np.count_nonzero(tail(B / units, form.rank, tol) > np.linalg.norm(form.slack[block] / units))
        return float(np.sort(w, axis=None)[:count].sum())
    s = tail(separable_below(w ** (1 / form.degree)) * B, form.rank, tol)
    if p <= 2:
        return float(np.sum(s**p))  # the Schatten norm is the least entrywise norm over all bases
    mean = float(np.linalg.norm(s)) / math.sqrt(block.size)  # power means grow with p
    return mean if p == math.inf else block.size * mean**p
