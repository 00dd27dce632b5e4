"""Structured matrices, from arrays and cvxpy expressions alike, in time linear in their size."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from lrmodel.data import containers
from lrmodel.data.checks import whole_number
from lrmodel.linalg.arrays import Array


def hankel(p: Any, rows: int) -> Any:
    """The Hankel matrix H[i, j] = p[i + j], with `rows` rows.

    Time runs along the first axis. Samples of shape (q,) or (a, b) give a block matrix with `rows` block rows.
    """
    return _blocks(_series(p, "p"), rows, reverse=False)


def toeplitz(p: Any, rows: int) -> Any:
    """The Toeplitz matrix T[i, j] = p[i − j + columns − 1]: `hankel` with its (block) columns reversed."""
    return _blocks(_series(p, "p"), rows, reverse=True)


def mosaic_hankel(series: Sequence[Any], rows: int | Sequence[int]) -> Any:
    """A grid of Hankel matrices. `series[i][j]` fills block (i, j), which has `rows[i]` (block) rows.

    One number for `rows` puts the Hankel matrices of a flat list of series side by side.
    """
    grid, heights = (series, list(rows)) if isinstance(rows, Sequence | np.ndarray) else ([series], [rows])
    if len(grid) != len(heights) or not all(len(line) for line in grid) or not heights:
        raise ValueError(f"series must have one list of series for each of the {len(heights)} entries of rows")
    blocks = [[hankel(p, height) for p in line] for line, height in zip(grid, heights, strict=True)]
    shapes = [[block.shape for block in line] for line in blocks]
    if len({tuple(n for _, n in line) for line in shapes}) > 1 or any(len({m for m, _ in line}) > 1 for line in shapes):
        raise ValueError(f"the blocks do not line up: they have the shapes {shapes}")
    if any(_is_expression(block) for line in blocks for block in line):
        return sys.modules["cvxpy"].bmat(blocks)
    return np.block(blocks)


def coefficients(polynomial: Any) -> Any:
    """The ascending coefficients of a numpy polynomial, whatever its basis and domain. Anything else as it is."""
    if isinstance(polynomial, np.poly1d):
        return polynomial.coef[::-1]
    return polynomial.convert(kind=np.polynomial.Polynomial).coef if hasattr(polynomial, "mapparms") else polynomial


def sylvester(polynomials: Sequence[Any], degree: int) -> Any:
    """A matrix that loses column rank exactly when the polynomials share a factor of at least this degree.

    Coefficients ascend. For f and g of degrees m and n it is [C_{n−d}(f), C_{m−d}(g)], where C_k multiplies by
    a polynomial of degree k. Each further polynomial adds a block row that pairs it with the first.
    """
    parts = [_series(coefficients(part), "each polynomial") for part in polynomials]
    if len(parts) < 2 or any(part.ndim != 1 for part in parts):
        raise ValueError("polynomials must be two or more vectors of coefficients")
    sizes = [part.size for part in parts]
    degree = whole_number("degree", degree, 1)
    if degree >= min(sizes):
        raise ValueError(f"degree={degree} exceeds the lowest degree among the polynomials, {min(sizes) - 1}")
    firsts = np.cumsum([1, *sizes])  # place 0 holds a zero

    def multiplier(k: int, other: int) -> Array:
        lag = np.subtract.outer(np.arange(sizes[k] + sizes[other] - degree - 1), np.arange(sizes[other] - degree))
        return np.where((lag >= 0) & (lag < sizes[k]), firsts[k] + lag, 0)

    others = range(1, len(parts))
    index = np.block(
        [
            [
                multiplier(0, k) if j == k else np.zeros((sizes[0] + sizes[k] - degree - 1, sizes[j] - degree), int)
                for j in others
            ]
            + [multiplier(k, 0)]
            for k in others
        ]
    )
    library = sys.modules["cvxpy"] if any(map(_is_expression, parts)) else np
    return _pick(library.hstack([np.zeros(1), *parts]), index)


def _is_expression(p: Any) -> bool:
    return "cvxpy" in sys.modules and isinstance(p, sys.modules["cvxpy"].Expression)


def _series(p: Any, name: str) -> Any:
    if isinstance(p, list | tuple) and any(map(_is_expression, p)):
        p = sys.modules["cvxpy"].hstack(p)
    p = p if _is_expression(p) else containers.numbers(p, name)
    if not 1 <= p.ndim <= 3 or not p.size:
        raise ValueError(
            f"{name} must hold numbers, vectors or matrices along its first axis, not have the shape {p.shape}"
        )
    return p


def _blocks(p: Any, rows: int, reverse: bool) -> Any:
    """The block Hankel matrix. That of an expression picks its entries by the same matrix of their places."""
    if _is_expression(p):
        return _pick(p, _blocks(np.arange(p.size).reshape(p.shape), rows, reverse))
    length, a, b = (*p.shape, 1, 1)[:3]
    rows = whole_number("rows", rows, 1)
    if rows > length:
        raise ValueError(f"rows={rows} exceeds the series' length, {length}")
    windows = np.lib.stride_tricks.sliding_window_view(p.reshape(length, a, b), rows, axis=0)
    return windows[:: -1 if reverse else 1].transpose(3, 1, 0, 2).copy().reshape(rows * a, -1)


def _pick(p: Any, index: Array) -> Any:
    return (p if p.ndim == 1 else p.flatten(order="C"))[index]
