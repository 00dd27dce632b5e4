"""Total least squares: A X ≈ B with errors on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from lrmodel.data.checks import one_of
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array
from lrmodel.models.structured.answer import StructuredAnswer, StructuredDetails
from lrmodel.models.structured.form.affine import StructureMap
from lrmodel.models.structured.form.scaling import place, read_weights
from lrmodel.models.structured.model import StructuredModel, read_parameters
from lrmodel.models.structured.times.indexes import index_of, require_same_rows

_SOLVED = 1e-8  # the relative residual up to which the corrected system counts as solvable
_CANCELLED = 1e-13  # and the rounding in A X, whose terms can be far larger than B


@dataclass(frozen=True, eq=False)
class RegressionDetails(StructuredDetails):
    """The corrected system and its solution.

    Attributes
    ----------
    coefficients
        X with A X = B; a vector if B is one. None if the corrected A has lost the rank by itself and no X fits:
        then ever larger X come ever closer to the cost, and none attains it.
    A, B
        The corrected data, in the containers that they came in.
    """

    coefficients: Any
    A: Any = field(repr=False)
    B: Any = field(repr=False)


def total_least_squares(
    A: Any, B: Any, *, exact_columns: Sequence[Any] = (), weights: Any = None, structure: Any = None
) -> StructuredModel:
    """A model that changes A and B as little as possible, so that A X = B has a solution.

    It minimises Σ w·|change|² subject to rank [Â B̂] ≤ the columns of A. The solution is [Â B̂], or with a
    structure the vector of its distinct values. `details` is a `RegressionDetails`, which has X.

    Parameters
    ----------
    A, B
        m × n and m × d, or vectors for single columns. NaN is a gap. If both have row labels, they must be the same.
    exact_columns
        Columns of A that have no errors, such as an intercept's, by position or by a DataFrame's labels.
    weights
        Anything that broadcasts to [A B]: one for each column, each row (m × 1) or each entry. Infinity fixes.
    structure
        "hankel" or "toeplitz" for A alone; or integers in the shape of [A B], equal where entries are one and the
        same measurement, and negative where an entry is exact. Each measurement counts once.
    """
    (left, left_labels), (right, right_labels) = read_parameters(A, "A"), read_parameters(B, "B")
    if max(left.ndim, right.ndim) > 2 or len(left) != len(right):
        raise ValueError(
            f"A and B must be matrices or vectors with the same rows, not of shapes {left.shape}, {right.shape}"
        )
    require_same_rows(A, "A", B, "B")
    if np.ndim(weights) == 2:
        require_same_rows(A if index_of(B) is None else B, "A and B", weights, "weights")
    C = np.ascontiguousarray(np.column_stack([left, right]))
    (m, _), n = C.shape, left.size // len(left)
    w = read_weights(C, weights, "[A B]")
    names = list(getattr(A, "columns", []))
    for column in [exact_columns] if np.isscalar(exact_columns) else exact_columns:
        k = names.index(column) if column in names else column
        if isinstance(k, bool) or not isinstance(k, int | np.integer) or not -n <= k < n:
            raise ValueError(f"exact_columns names {column!r}, which is not a column of A")
        w[:, k % n] = np.where(np.isnan(C[:, k % n]), 0, np.inf)
    index, values = np.arange(C.size).reshape(C.shape), C
    if structure is not None:
        index, values, w = _shared(_labels(structure, C.shape, n), C, w)
    describe = partial(_describe, (left.shape, right.shape), (left_labels, right_labels), names)
    title = f"total least squares of {m:,} equations in {n:,} unknowns"
    return StructuredModel(values, w, StructureMap.picking(index, values.size), n, title, describe=describe)


def _labels(structure: Any, shape: tuple[int, ...], n: int) -> Array:
    if isinstance(structure, str):
        one_of("structure, as a word,", structure, ["hankel", "toeplitz"])
        labels = shape[0] + n + np.arange(np.prod(shape)).reshape(shape)
        labels[:, :n] = np.add.outer(np.arange(shape[0]), np.arange(n)[:: 1 if structure == "hankel" else -1])
        return labels
    labels = np.asarray(structure)
    if labels.shape != shape or labels.dtype.kind not in "iuf" or (labels % 1 != 0).any():
        raise ValueError(f'structure must be "hankel", "toeplitz" or whole numbers in the shape of [A B], {shape}')
    return labels


def _shared(labels: Array, C: Array, w: Array) -> tuple[Array, Array, Array]:
    """Each entry's measurement, and each measurement's value and weight: the largest among its entries."""
    exact = labels < 0
    labels = np.where(exact, labels.max() + 1 + np.arange(labels.size).reshape(labels.shape), labels)
    index, w = np.unique(labels, return_inverse=True)[1].reshape(C.shape), np.where(exact & (w > 0), np.inf, w)
    values, weights = np.full(index.max() + 1, np.nan, C.dtype), np.zeros(index.max() + 1)
    values[index[w > 0]] = C[w > 0]
    np.maximum.at(weights, index, w)
    if (clash := (w > 0) & (values[index] != C)).any():
        where = place(np.argmax(clash), C.shape)
        raise ValueError(f"[A B] does not have this structure: its entry at {where} differs from one that it repeats")
    return index, values, weights


def _describe(
    shapes: tuple[Any, Any],
    labels: tuple[Labels, Labels],
    names: list[Any],
    answer: StructuredAnswer,
    general: StructuredDetails,
) -> RegressionDetails:
    A, B = np.hsplit(answer.setting.structure(answer.parameters), [int(np.prod(shapes[0][1:]))])
    sizes = abs(A).max(axis=0)
    sizes[sizes == 0] = 1
    X = np.linalg.lstsq(A / sizes, B, rcond=1e-12)[0] / sizes[:, None]
    allowed = _SOLVED * abs(B).max(axis=0) + _CANCELLED * sizes @ abs(X)
    solved = (abs(A @ X - B).max(axis=0) <= allowed).all()
    A, B = (each.wrap(part.reshape(shape)) for each, part, shape in zip(labels, (A, B), shapes, strict=True))
    coefficients = X.reshape(-1, *shapes[1][1:])
    if names and hasattr(A, "index"):
        import pandas as pd

        frame = pd.DataFrame(X, index=A.columns, columns=getattr(B, "columns", [getattr(B, "name", None)] * X.shape[1]))
        coefficients = frame if len(shapes[1]) == 2 else frame.iloc[:, 0]
    return RegressionDetails(**vars(general), coefficients=coefficients if solved else None, A=A, B=B)
