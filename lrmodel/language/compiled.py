"""A real operator and its transpose as plain functions, for a solver that applies them thousands of times."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lrmodel.language.operators import Added, Chain, Lazy
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.products import for_products

Map = Callable[[Array], Array]


class Compiled(NamedTuple):
    """Either function may return its argument, or a part of it. So a caller must not write into a result."""

    forward: Map
    backward: Map
    span: slice | None = None
    """The entries that the operator picks, if it is a part of the identity."""


def compiled(operator: Any) -> Compiled:
    """The two functions of an operator."""
    if isinstance(operator, Chain | Added) and operator.dtype.kind != "c":
        chain = isinstance(operator, Chain)
        forwards, backwards, _ = zip(*map(compiled, operator.factors if chain else operator.terms), strict=True)  # type: ignore[union-attr]
        if chain:
            return Compiled(partial(_in_turn, forwards[::-1]), partial(_in_turn, backwards))
        return Compiled(partial(_summed, forwards), partial(_summed, backwards))
    if isinstance(operator, Lazy):
        return Compiled(operator.__matmul__, operator.adjoint)
    if (span := _span(operator)) is not None:
        return Compiled(partial(_cut, span), partial(_padded, span, operator.shape[1]), span)
    matrix = for_products(operator)
    return Compiled(matrix.__matmul__, matrix.T.__matmul__)


def _span(matrix: Any) -> slice | None:
    if matrix.nnz != matrix.shape[0] or not matrix.nnz or (np.diff(matrix.indptr) != 1).any():
        return None
    plain = (np.diff(matrix.indices) == 1).all() and (matrix.data == 1).all()
    return slice(int(matrix.indices[0]), int(matrix.indices[-1]) + 1) if plain else None


def _cut(span: slice, x: Array) -> Array:
    return x[span]


def _padded(span: slice, size: int, y: Array) -> Array:
    if len(y) == size:
        return y
    x = np.zeros(size)
    x[span] = y
    return x


def _in_turn(maps: Sequence[Map], x: Array) -> Array:
    for apply in maps:
        x = apply(x)
    return x


def _summed(maps: Sequence[Map], x: Array) -> Array:
    return sum((apply(x) for apply in maps[1:]), maps[0](x))
