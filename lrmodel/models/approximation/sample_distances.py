"""A low-rank distance matrix from few of its entries (Indyk, Vakilian, Wagner and Woodruff, 2019)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist

from lrmodel.data import containers
from lrmodel.data.checks import real_number, whole_number
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.definite import factorised
from lrmodel.linalg.graded import product
from lrmodel.linalg.limits import require_dense
from lrmodel.linalg.lowrank import LowRank, orthonormal
from lrmodel.models.approximation.sketch import Sketched
from lrmodel.models.completion.normalise import unit_of

_BLOCK_CELLS = 1 << 20  # distances that are held at a time
_TEST_BLOCKS, _TEST_SIDE = 200, 8  # the error is estimated on so many square blocks, of this side


@dataclass(frozen=True, eq=False)
class SampledDistances(Sketched):
    """A `Sketched` distance matrix. Its errors are estimates, from fresh entries, and bound nothing.

    Attributes
    ----------
    standard_error
        The sampling uncertainty of `error`.
    evaluations, fraction
        The number of distances computed, those for the estimate included, and that over the number of pairs.
    """

    standard_error: float
    evaluations: int
    fraction: float


def sample_distances(
    points: Any,
    others: Any,
    rank: int,
    metric: str | Callable[[Any, Any], Any] = "euclidean",
    accuracy: float = 0.05,
    *,
    vectorized: bool = False,
    seed: int = 0,
) -> SampledDistances:
    """Approximate D[i, j] = metric(points[i], others[j]) from about (m + n)·rank/accuracy of its entries.

    The triangle inequality lets one row and one column estimate every row's norm. Rows drawn by those give a row
    space, and each row is then fitted on columns drawn by their leverage. In expectation the squared error
    exceeds the least by a small multiple of accuracy·‖D‖². Without the triangle inequality nothing is promised.

    Parameters
    ----------
    points, others
        One point in each row. With a callable metric, any sequences of objects.
    metric
        A name that `scipy.spatial.distance.cdist` knows, or a function of two points.
    vectorized
        Whether the function takes two arrays of points, and returns the matrix of their distances.
    """
    rank, accuracy = whole_number("rank", rank), real_number("accuracy", accuracy)
    rng = np.random.default_rng(whole_number("seed", seed))
    D = _Distances(points, others, metric, vectorized)
    m, n = D.shape
    count = math.ceil(max(rank / accuracy, 4 * rank, 1))
    require_dense((min(count, m), n), "the sampled rows", "lower the rank, or ask for less accuracy")
    row_chances, column_chances = _chances(D, rng)
    if count >= min(m, n):  # no sample would be smaller
        whole = LowRank.of(D(np.arange(m), np.arange(n)))
        X = LowRank(whole.U[:, :rank], whole.s[:rank], whole.V[:, :rank])
        error = math.hypot(*whole.s[rank:])
        size = math.hypot(*whole.s)
        uncertainty = 0.0
    else:
        rows, scales = _draw(row_chances, count, rng)
        sample = D(rows, np.arange(n))
        sample *= scales[:, None]
        V = orthonormal(sample.T @ np.linalg.eigh(sample @ sample.T)[1][:, ::-1][:, :rank])
        X = product(_regress(D, V, count, rng), V)
        error, size, uncertainty = _measure(D, X, row_chances, column_chances, rng)
    errors = error * D.unit, error / (size or 1), uncertainty * D.unit
    return SampledDistances(X.scaled(D.unit), D.labels, *errors, D.evaluations, D.evaluations / (m * n))


class _Distances:
    """Blocks of D in a `unit`, checked and counted."""

    def __init__(self, points: Any, others: Any, metric: Any, vectorized: bool) -> None:
        if not (callable(metric) or isinstance(metric, str)):
            raise TypeError(f"metric must be a name or a function, not {metric!r}")
        plain = callable(metric) and not vectorized
        P, Q = (
            _points(given, name, callable(metric), plain) for given, name in ((points, "points"), (others, "others"))
        )
        if plain:
            self._between = lambda A, B: [[metric(a, b) for b in B] for a in A]
        elif callable(metric):
            self._between = metric
        else:
            if P.shape[1] != Q.shape[1]:
                raise ValueError(f"points have {P.shape[1]} coordinates, but others have {Q.shape[1]}")
            fitted = _parameters(metric, P, Q)
            self._between = lambda A, B: cdist(A, B, metric, **fitted)
        self._P, self._Q = P, Q
        self.shape = P.shape[0], Q.shape[0]
        self.unit = 1.0
        self.evaluations = 0
        indexes = (given.index if hasattr(given, "iloc") else None for given in (points, others))
        self.labels = Labels((next(indexes), next(indexes)))

    def __call__(self, rows: Array, cols: Array) -> Array:
        block = containers.numbers(self._between(self._P[rows], self._Q[cols]), "the metric's result")
        if block.shape != (len(rows), len(cols)) or block.dtype.kind == "c":
            raise ValueError(
                f"metric must give one real number for each pair, not {block.dtype} of shape {block.shape}"
            )
        if not np.isfinite(block).all():
            i, j = np.argwhere(~np.isfinite(block))[0]
            raise ValueError(f"distances must be finite, but that of {self.labels.place(rows[i], cols[j])} is not")
        self.evaluations += block.size
        return block / self.unit


def _points(given: Any, name: str, free: bool, objects: bool) -> Array:
    """The points as an array. A `free` metric takes any kind, and with `objects` they may differ in shape."""
    if scipy.sparse.issparse(given):
        if not free:
            raise TypeError(f"{name} is sparse, which needs a function as the metric; or pass {name}.toarray()")
        return scipy.sparse.csr_array(given)
    if not hasattr(given, "__len__") or not len(given):
        raise ValueError(f"{name} must hold at least one point")
    if free:
        return np.fromiter(given, object) if objects and isinstance(given, list | tuple) else np.asarray(given)
    array = containers.numbers(given, name)
    if array.ndim not in (1, 2) or array.dtype.kind == "c" or not np.isfinite(array).all():
        raise ValueError(f"{name} must have one point in each row, with real, finite coordinates")
    return array.reshape(len(array), -1)


def _parameters(metric: str, P: Array, Q: Array) -> dict[str, Array]:
    """What cdist would otherwise estimate afresh from each block."""
    if metric.lower() in ("seuclidean", "se", "s"):
        return {"V": np.var(np.vstack([P, Q]), axis=0, ddof=1)}
    if metric.lower() in ("mahalanobis", "mahal", "mah"):
        covariance = np.atleast_2d(np.cov(np.vstack([P, Q]).T))
        if (solve := factorised(covariance)) is None:
            raise ValueError('metric="mahalanobis" needs coordinates that are neither constant nor linearly dependent')
        return {"VI": solve(np.eye(len(covariance)))}
    return {}


def _chances(D: _Distances, rng: np.random.Generator) -> tuple[Array, Array]:
    """Chances for rows and for columns that are at least a fixed part of their share of ‖D‖². Sets D's unit.

    D[i, j] ≤ D[i, b] + D[a, b] + D[a, j] for any row a and column b.
    """
    (m, n), (a, b) = D.shape, rng.integers(D.shape)
    column = D(np.arange(m), np.array([b]))[:, 0]
    row = D(np.array([a]), np.arange(n))[0]
    D.unit = unit_of(np.concatenate([column, row]))
    column, row = (column / D.unit) ** 2, (row / D.unit) ** 2
    rows, cols = (own + ((row[b] + other.mean() + own.mean()) or 1) for own, other in ((column, row), (row, column)))
    return rows / rows.sum(), cols / cols.sum()


def _draw(chances: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Distinct lines, and the scales that make their sum of squares unbiased."""
    lines, times = np.unique(rng.choice(len(chances), count, p=chances), return_counts=True)
    return lines, np.sqrt(times / (count * chances[lines]))


def _regress(D: _Distances, V: Array, count: int, rng: np.random.Generator) -> Array:
    """The L for which L Vᵀ fits D best on a sample of its columns."""
    m, n = D.shape
    leverage = (V * V).sum(axis=1) + 0.1 / n
    cols, scales = _draw(leverage / leverage.sum(), count, rng)
    fit = scales[:, None] * np.linalg.pinv(scales[:, None] * V[cols]).T
    return np.vstack([D(rows, cols) @ fit for rows in np.array_split(np.arange(m), 1 + m * count // _BLOCK_CELLS)])


def _measure(D: _Distances, X: LowRank, rows: Array, cols: Array, rng: np.random.Generator) -> tuple[float, ...]:
    """Estimates of ‖D − X‖ and of ‖D‖, and the first one's standard error, from independent blocks."""
    i, j = (rng.choice(len(p), (_TEST_BLOCKS, _TEST_SIDE), p=p) for p in (rows, cols))
    sums = []
    for a, b in zip(i, j, strict=True):
        block, chances = D(a, b), np.outer(rows[a], cols[b])
        sums.append([np.mean(part**2 / chances) for part in (block - (X.U[a] * X.s) @ X.V[b].T, block)])
    error, size = np.sqrt(np.mean(sums, axis=0)).tolist()
    return error, size, float(np.std(sums, axis=0)[0]) / math.sqrt(_TEST_BLOCKS) / (2 * error or 1)
