"""Choose the form that stands for an approximation problem."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from lrmodel.data.checks import real_number, whole_number
from lrmodel.data.labels import Labels
from lrmodel.data.observations import Observations, observe
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.definite import square_root
from lrmodel.linalg.implicit import Implicit
from lrmodel.linalg.limits import require_dense
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.approximation.entrywise.form import MOST_P, Entrywise
from lrmodel.models.approximation.forms import weight_matrix
from lrmodel.models.approximation.forms.fit import Approximation
from lrmodel.models.approximation.forms.matrices import is_operator, read_operator, read_sparse
from lrmodel.models.approximation.unitary.form import FROBENIUS, Unitary, UnitaryNorm
from lrmodel.models.approximation.weighted.form import Weighted

_NAMED: dict[str, UnitaryNorm | float] = {
    "fro": FROBENIUS,
    "spectral": UnitaryNorm("spectral", 1, 1),
    "nuclear": UnitaryNorm("nuclear", 1),
    "l0": 0.0,
    "l1": 1.0,
    "max": math.inf,
}


def read_norm(norm: Any) -> UnitaryNorm | float:
    """A unitarily invariant norm, or the p of an entrywise one."""
    if isinstance(norm, str) and norm in _NAMED:
        return _NAMED[norm]
    if not (isinstance(norm, tuple | list) and len(norm) == 2 and norm[0] in ("schatten", "kyfan", "lp")):
        choices = ", ".join([*map(repr, _NAMED), "('schatten', p)", "('kyfan', k)", "('lp', p)"])
        raise ValueError(f"norm must be one of {choices}, not {norm!r}")
    kind, p = norm
    if kind == "kyfan":
        return UnitaryNorm(f"Ky Fan {p}", 1, whole_number("k in norm=('kyfan', k)", p, 1))
    if p == math.inf:
        return _NAMED["max" if kind == "lp" else "spectral"]
    p = real_number(f"p in norm=({kind!r}, p)", p, zero=True)
    if kind == "schatten":
        if p < 1:
            raise ValueError(f"p in norm=('schatten', p) must be at least 1, not {p:g}")
        return UnitaryNorm(f"Schatten {p:g}", p)
    if 0 < p < 1 or p > MOST_P:
        raise ValueError(f"p in norm=('lp', p) must be 0, from 1 to {MOST_P}, or infinite, not {p:g}")
    return FROBENIUS if p == 2 else p


def approximation_form(
    data: Any, rank: int, weights: Any, coupling: Any, norm: UnitaryNorm | float, **triplets: Any
) -> tuple[Approximation, Labels]:
    """The form for `lrmodel.approximation`'s arguments, and the data's labels."""
    if weights is not None and coupling is not None:
        raise ValueError("give weights or weight_matrix, not both")
    if coupling is not None and norm is not FROBENIUS:
        raise ValueError('weight_matrix goes only with norm="fro"')
    if scipy.sparse.issparse(data) or is_operator(data):
        if any(value is not None for value in triplets.values()):
            raise ValueError("shape and duplicates go only with (rows, cols, values) triplets")
        A, size = _implicit(data)
        if weights is None and coupling is None and isinstance(norm, UnitaryNorm):
            return Unitary(A, rank, norm, size), Labels()
        data = _entries(data, A, weights)
    found = observe(data, weights, **triplets)
    if not isinstance(norm, UnitaryNorm):
        if np.isinf(_weights(found)).any():
            raise ValueError('infinite weights go only with norm="fro"; fix entries with model.subject_to')
        return Entrywise(found.pattern, found.values, _weights(found), rank, norm), found.labels
    complete = len(found.pattern) == math.prod(found.pattern.shape)
    if complete and weights is None and (coupling is None or weight_matrix.is_pair(coupling)):
        return _closed_form(found, rank, coupling, norm), found.labels
    if norm is not FROBENIUS:
        raise ValueError(
            f'the {norm.name} norm needs every entry, without weights; "fro" and the entrywise norms take gaps'
        )
    return least_squares(found, rank, 0.0) if coupling is None else _coupled(found, rank, coupling), found.labels


def least_squares(found: Observations, rank: int, ridge: float, offset: Array | float = 0.0) -> Approximation:
    """The form for Σ w|e|² + ridge·‖X‖², where centring has taken `offset` from the data."""
    subtracted = np.abs(offset)
    if found.weights is None and not ridge and len(found.pattern) == math.prod(found.pattern.shape):
        return replace(_closed_form(found, rank, None, FROBENIUS), subtracted=subtracted)
    return replace(weighted(found, rank, ridge), subtracted=subtracted)


def weighted(found: Observations, rank: int, ridge: float = 0.0) -> Weighted:
    """The same, in the form that the iterative methods take."""
    return Weighted(found.pattern, found.values, _weights(found), rank, ridge)


def as_weighted(form: Approximation) -> Approximation:
    """A plain least-squares problem in the form that the iterative methods take; any other as it is."""
    if not isinstance(form, Unitary) or form.norm is not FROBENIUS:
        return form
    found = Observations(Pattern.full(form.shape), form.matrix.ravel(), None, Labels())
    if form.sides is None:
        return replace(weighted(found, form.rank), subtracted=form.subtracted)
    return _coupled(found, form.rank, tuple(side.conj().T @ side for side in form.sides))


def _weights(found: Observations) -> Array:
    return np.ones(len(found.pattern)) if found.weights is None else found.weights


def _implicit(data: Any) -> tuple[Implicit, float | None]:
    if is_operator(data):
        return read_operator(data), None
    pattern, values, size = read_sparse(data)
    return Implicit.on(pattern, values), size


def _entries(data: Any, A: Implicit, weights: Any) -> Any:
    """An operator's entries: only where sparse weights ask for them, or else all."""
    if scipy.sparse.issparse(data) and scipy.sparse.issparse(weights) and weights.shape == data.shape:
        asked = scipy.sparse.csr_array(abs(weights)).tocoo()
        return scipy.sparse.coo_array((scipy.sparse.csr_array(data)[asked.coords], asked.coords), shape=data.shape)
    require_dense(A.shape, "this model", "if absent entries are gaps and not zeros, pass (rows, cols, values)", 4)
    return data.toarray() if scipy.sparse.issparse(data) else A.dense()


def _closed_form(found: Observations, rank: int, pair: Any, norm: UnitaryNorm) -> Unitary:
    D = found.values.reshape(found.pattern.shape)
    if pair is None:
        return Unitary(D, rank, norm)
    require_dense((max(D.shape),) * 2, "a factor of weight_matrix", "give diagonal factors as `weights`")
    A, B = map(square_root, weight_matrix.factors(pair, D.shape))
    _require_field(D, A, B)
    return Unitary(D, rank, norm, sides=(A, B))


def _coupled(found: Observations, rank: int, coupling: Any) -> Weighted:
    W = weight_matrix.on_pattern(coupling, found.pattern)
    _require_field(found.values, W)
    diagonal = W.diagonal().real
    # In a semidefinite matrix, a zero on the diagonal has zeros in its whole row.
    keep = np.flatnonzero(diagonal > 0)
    if not len(keep):
        raise ValueError("data has no observed entries with a positive weight")
    form = Weighted(found.pattern.subset(keep), found.values[keep], diagonal[keep], rank)
    W = W[keep][:, keep]
    return form if (W != 0).sum() == len(keep) else replace(form, coupling=W.astype(form.dtype))


def _require_field(values: Array, *weights: Any) -> None:
    if values.dtype.kind != "c" and any(W.dtype.kind == "c" for W in weights):
        raise TypeError("weight_matrix is complex, but the data are real")
