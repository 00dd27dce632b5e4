"""The linear step of the splitting: a matrix M ⪰ Σ ρᵢ·KᵢᵀKᵢ that is quick to invert.

M has one block for each variable, and one for all the free variables together. It equals the sum where the operators'
structure allows. Elsewhere the excess is a proximal term, which slows the iteration but leaves its limit alone.
"""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy.linalg

from lrmodel.general.composite.form import Composite, Term, Unknown
from lrmodel.language.compiled import compiled
from lrmodel.language.operators import Added, Lazy, Product, Stacked, columns_of, factors_of
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.operators import ritz

_POWER_STEPS = 12
_SAFETY = 1.05  # over the power method's estimate, which is from below
_INERTIA = 1e-3  # of the largest curvature, for a coordinate that has none
_RIDGE = 1e-9
_DENSE_SHARE = 0.2  # of nonzeros, from which a sparse matrix counts as dense
_FEW_ROWS = 300  # of a dense map, up to which its decomposition costs little
_LEADING, _EVEN = 8, 3  # eigenvalues of a larger one, and the most that the last may be over the mean of the rest
_MOST_BORDER = 1_500_000  # entries of the dense block between a variable and the free ones
_BORDER_SAFETY = (1.001, 1.1, 2, 10)
_MOST_ORDER = 3000  # of a Gram matrix that is decomposed

# A solve at new Parameter values meets the same products again.
_SPECTRA: WeakKeyDictionary[Product, dict[Any, Any]] = WeakKeyDictionary()


class Metric(ABC):
    """One block of M, on the coordinates `columns`. `places` are those of the terms that read them."""

    columns: Any
    places: list[int]

    @abstractmethod
    def update(self, weights: Array) -> None:
        """Take the sum with these weights, one for each term of the form."""

    @abstractmethod
    def solve(self, gradient: Array) -> Array:
        """M⁻¹ times a vector of the block."""

    diagonal: Array
    """M's diagonal, roughly."""


class DiagonalMetric(Metric):
    """Each term's Gram matrix is bounded by a diagonal one."""

    def __init__(self, columns: slice, bounds: dict[int, Array]) -> None:
        self.columns, self.places, self._bounds = columns, list(bounds), bounds

    def update(self, weights: Array) -> None:
        d = sum(weights[k] * bound for k, bound in self._bounds.items()) + np.zeros(
            self.columns.stop - self.columns.start
        )
        self.diagonal = np.where(d > 0, d, _INERTIA * (d.max() or 1))

    def solve(self, gradient: Array) -> Array:
        return gradient / self.diagonal


class DenseMetric(Metric):
    """The exact sum, on the free variables."""

    def __init__(self, form: Composite) -> None:
        self.columns, self._grams, self.places = form.free, form.free_grams, list(form.free_grams)

    def update(self, weights: Array, less: Array | float = 0.0) -> None:
        M = sum((weights[k] * gram for k, gram in self._grams.items()), np.zeros((len(self.columns),) * 2))
        self.diagonal = np.where(M.diagonal() > 0, M.diagonal(), 1)
        np.fill_diagonal(M, (1 + _RIDGE) * self.diagonal)
        M -= less
        self._factor = scipy.linalg.cholesky(M, check_finite=False)

    def solve(self, gradient: Array) -> Array:
        return scipy.linalg.lapack.dpotrs(self._factor, gradient)[0]


class Spectrum(NamedTuple):
    """The map X ↦ floor·X + U·(table ∘ UᵀXV)·Vᵀ. U and V have orthonormal columns; None is the identity."""

    U: Array | None
    V: Array | None
    table: Array
    floor: float = 0.0

    def scaled(self, factor: float, shift: float = 0.0) -> "Spectrum":
        """The map times a factor, plus shift times the identity."""
        return self._replace(table=factor * self.table, floor=factor * self.floor + shift)

    def inverse(self) -> "Spectrum":
        """For a positive floor."""
        return self._replace(table=1 / (self.floor + self.table) - 1 / self.floor, floor=1 / self.floor)

    def times(self, X: Array) -> Array:
        """Its value."""
        U, V, table, floor = self
        core = X if U is None else U.T @ X
        core = table * (core if V is None else core @ V)
        core = core if V is None else core @ V.T
        return floor * X + (core if U is None else U @ core)


class KroneckerMetric(Metric):
    """One term multiplies the variable by dense matrices, and is kept as it is. The others are bounded by numbers."""

    def __init__(
        self, unknown: Unknown, place: int, spectrum: Spectrum, shape: tuple[int, ...], others: dict[int, Array]
    ) -> None:
        self.columns, self.places = unknown.columns, [place, *others]
        self._place, self._spectrum, self._shape = place, spectrum, shape
        size = unknown.columns.stop - unknown.columns.start
        self._places = unknown.places if size < math.prod(shape) else None
        self._counts = np.ones(size) if self._places is None else np.bincount(self._places)
        self._others = {k: float(np.max(bound / self._counts)) for k, bound in others.items()}

    def update(self, weights: Array) -> None:
        weight = weights[self._place]
        shift = sum(weights[k] * bound for k, bound in self._others.items())
        total = self._spectrum.scaled(weight, shift or _INERTIA * weight * self._spectrum.table.max())
        self._inverse, self.diagonal = total.inverse(), total.floor * self._counts

    def solve(self, gradient: Array) -> Array:
        return self.through(self._inverse, gradient)

    def through(self, spectrum: Spectrum, gradient: Array) -> Array:
        """A map of matrices, from a gradient in the coordinates to a step in them. A symmetric matrix has fewer."""
        if self._places is None:
            return spectrum.times(gradient.reshape(self._shape)).ravel()
        G = (gradient / self._counts)[self._places].reshape(self._shape)
        return np.bincount(self._places, spectrum.times(G).ravel()) / self._counts

    def calibrate(self, gram: Callable[[Array], Array], rng: np.random.Generator) -> None:
        """Scale the table until it bounds the term's true Gram matrix, which may have weights and masks too."""
        inverse = self._spectrum.scaled(1, _RIDGE * self._spectrum.table.max()).inverse()
        factor = _largest_ratio(gram, lambda g: self.through(inverse, g), len(self._counts), rng)
        self._spectrum = self._spectrum.scaled(factor)


class BorderedMetric(Metric):
    """A variable under dense products and the free variables together, as in A @ (X + effects).

    In separate blocks, a trade between the two would meet the products' largest eigenvalue, although no loss sees it.
    """

    def __init__(self, inner: KroneckerMetric, border: DenseMetric, terms: list[Term]) -> None:
        self._inner, self._border = inner, border
        self.columns = np.concatenate([np.arange(inner.columns.start, inner.columns.stop), border.columns])
        self.places = sorted({*inner.places, *border.places})
        self._ties = {k: self._tie(terms[k]) for k in inner.places if k in border.places}

    def _tie(self, term: Term) -> Array:
        """The rows of a term's Gram matrix for the free coordinates, in the variable's columns."""
        free = compiled(columns_of(term.operator, self._border.columns))
        units = np.eye(len(self._border.columns))
        return np.array([term.adjoint(free.forward(unit))[self._inner.columns] for unit in units])

    def update(self, weights: Array) -> None:
        tie = np.sum([weights[k] * each for k, each in self._ties.items()], axis=0)
        for factor in _BORDER_SAFETY:  # the inner block rests on estimates, and the Schur complement must be definite
            self._inner.update(factor * weights)
            self._solved = np.array([self._inner.solve(row) for row in tie])
            with contextlib.suppress(np.linalg.LinAlgError):
                self._border.update(weights, less=self._solved @ tie.T)
                break
        else:
            raise np.linalg.LinAlgError("the metric is not definite")
        self.diagonal = np.concatenate([self._inner.diagonal, self._border.diagonal])

    def solve(self, gradient: Array) -> Array:
        own, free = np.split(gradient, [len(self._inner.diagonal)])
        border = self._border.solve(free - self._solved @ own)
        return np.concatenate([self._inner.solve(own) - border @ self._solved, border])


def metrics_for(form: Composite, terms: list[Term], rng: np.random.Generator) -> list[Metric]:
    """The blocks of M. A term that reads b of them must be given b times its weight, since ‖Σ uⱼ‖² ≤ b·Σ ‖uⱼ‖²."""
    owned = [_metric(terms, unknown, rng) for unknown in form.unknowns if unknown.owner is not None]
    if not len(form.free):
        return owned
    border = DenseMetric(form)
    for metric in owned:
        if isinstance(metric, KroneckerMetric) and set(metric.places) & set(border.places):
            size = (metric.columns.stop - metric.columns.start) * len(form.free)
            if size <= _MOST_BORDER:
                return [BorderedMetric(metric, border, terms), *(other for other in owned if other is not metric)]
    return [*owned, border]


def _metric(all_terms: list[Term], unknown: Unknown, rng: np.random.Generator) -> Metric:
    terms = {k: term for k, term in enumerate(all_terms) if term.columns[unknown.columns].any()}
    for k, term in terms.items():
        if (found := _spectrum(term, unknown) or _leading(term, unknown.columns)) is not None:
            others = {j: _diagonal_bound(other, unknown.columns, rng) for j, other in terms.items() if j != k}
            metric = KroneckerMetric(unknown, k, *found, others)
            metric.calibrate(_gram(term, unknown.columns), rng)
            return metric
    return DiagonalMetric(
        unknown.columns, {k: _diagonal_bound(term, unknown.columns, rng) for k, term in terms.items()}
    )


def _gram(term: Term, columns: slice) -> Callable[[Array], Array]:
    x = np.zeros(term.operator.shape[1])

    def times(part: Array) -> Array:
        x[columns] = part
        return term.adjoint(term.linear(x))[columns].copy()

    return times


def _largest_ratio(
    gram: Callable[[Array], Array], solve: Callable[[Array], Array], size: int, rng: np.random.Generator
) -> float:
    """The largest eigenvalue of solve ∘ gram, by the power method."""
    g, ratio = gram(rng.random(size)), 0.0
    for _ in range(_POWER_STEPS):
        u = solve(g)
        image, last = gram(u), ratio
        ratio = float(u @ image) / (float(u @ g) or 1)
        if abs(ratio - last) <= 1e-6 * ratio:
            return ratio
        g = image / (ratio or 1)
    return _SAFETY * ratio


def _diagonal_bound(term: Term, columns: slice, rng: np.random.Generator) -> Array:
    """A diagonal matrix that is at least the term's Gram matrix on these coordinates."""
    if term.gram_diagonal is not None:
        return term.gram_diagonal[columns]
    size = columns.stop - columns.start
    if isinstance(term.operator, Lazy):
        return np.full(size, _largest_ratio(_gram(term, columns), lambda g: g, size, rng))
    inside = np.zeros(term.operator.shape[1])
    inside[columns] = 1
    bound = ((term.magnitudes @ inside) @ term.magnitudes)[columns]  # Gershgorin's
    if np.diff(term.operator.indptr).max() <= 4 or (term.operator.data >= 0).all():
        return bound
    return bound * _largest_ratio(_gram(term, columns), lambda g: g / np.where(bound > 0, bound, 1), size, rng)


def _spectrum(term: Term, unknown: Unknown) -> tuple[Spectrum, tuple[int, ...]] | None:
    """The term's Gram matrix on a variable, up to a factor, if dense matrices make it, and the shape it acts on."""
    if unknown.places is None:
        return None
    size = unknown.columns.stop - unknown.columns.start
    if not isinstance(term.operator, Lazy):
        rows = term.operator.shape[0]
        if rows == 1 or term.operator.nnz < _DENSE_SHARE * rows * size:
            return None
        return _of_dense_map(term.operator[:, unknown.columns].toarray(), unknown)
    for factors in _paths(term.operator):
        products, inner = [each for each in factors if isinstance(each, Product)], factors[-1][:, unknown.columns]
        if not (products and inner.nnz) or any(product.dtype.kind == "c" for product in products):
            continue
        *outer, first = products
        known, key = _SPECTRA.setdefault(first, {}), (unknown.columns.start, id(factors[-1]), *outer)
        if key not in known:
            whole = first.copies == 1 and factors[-2] is first
            found = _of_dense_map(first.acting @ inner, unknown) if whole else _of_products(products, inner, unknown)
            known.clear()
            known[key] = found, factors[-1]  # the matrix is kept so that its id stays in use
        return known[key][0]
    return None


def _leading(term: Term, columns: slice) -> tuple[Spectrum, tuple[int, ...]] | None:
    """The same for any lazy operator, if a few directions stand out, as the identity does in diag(A @ X @ Aᴴ)."""
    gram, size = _gram(term, columns), columns.stop - columns.start
    if not isinstance(term.operator, Lazy) or size < 10 * _LEADING:
        return None
    spectrum = _leading_of(lambda block: np.stack([gram(column) for column in block.T], axis=1), size)
    return (spectrum, (size, 1)) if 0 < _EVEN * spectrum.floor < spectrum.table.max() else None


def _leading_of(times: Callable[[Array], Array], size: int) -> Spectrum:
    """The leading eigenpairs of a Gram matrix, with the last of those eigenvalues in place of all others."""
    values, U = ritz(times, np.random.default_rng(0).standard_normal((size, _LEADING)), 3)
    return Spectrum(U, None, values[:, None] - values[-1], values[-1])


def _paths(operator: Any) -> Iterator[tuple[Any, ...]]:
    """The chains of factors that the operator is a sum or a stack of. Each ends in a sparse matrix."""
    *outer, last = factors_of(operator)
    if not isinstance(last, Lazy):
        yield (*outer, last)
    elif isinstance(last, Added | Stacked):
        for part in last.terms if isinstance(last, Added) else last.parts:
            yield from ((*outer, *path) for path in _paths(part))


def _of_dense_map(D: Array, unknown: Unknown) -> tuple[Spectrum, tuple[int, ...]] | None:
    """Past its leading few, the eigenvalues of a random matrix are so even that one number can stand for them."""
    assert unknown.places is not None
    if D.dtype.kind == "c":
        return None
    if D.shape[1] < len(unknown.places):
        D = (D / np.bincount(unknown.places))[:, unknown.places]
    shape = (D.shape[1], 1)
    if min(D.shape) > _FEW_ROWS:
        leading = _leading_of(lambda block: ((D @ block).T @ D).T, D.shape[1])
        mean = (np.einsum("ij,ij", D, D) - np.sum(leading.table + leading.floor)) / (min(D.shape) - _LEADING)
        if 0 < leading.floor <= _EVEN * mean or min(D.shape) > _MOST_ORDER:
            return leading, shape
    values, U = _gram_eigenpairs(D)
    return Spectrum(U, None, values[:, None]), shape


def _of_products(products: list[Product], inner: Any, unknown: Unknown) -> tuple[Spectrum, tuple[int, ...]] | None:
    """For L @ X @ R, or L @ Xᵀ @ R."""
    assert unknown.places is not None
    if len(unknown.shape) != 2 or max(unknown.shape) > _MOST_ORDER:
        return None
    places = unknown.places.reshape(unknown.shape)
    upright = np.array_equal(inner.indices, places.ravel())
    if not (upright or np.array_equal(inner.indices, places.T.ravel())):
        return None
    sides: list[Array | None] = [None, None]  # what acts on X's columns, and on its rows
    for product in reversed(products):
        axis = int(product.on_left != upright)
        so_far = sides[axis]
        if product.acting.shape[1] != (unknown.shape[axis] if so_far is None else len(so_far)):
            return None
        sides[axis] = product.acting if so_far is None else product.acting @ so_far
    if inner.shape[1] < places.size:
        return _on_symmetric([side for side in sides if side is not None]), unknown.shape
    (p, U), (q, V) = ((np.ones(1), None) if side is None else _gram_eigenpairs(side) for side in sides)
    return Spectrum(U, V, np.outer(p, q)), unknown.shape


def _on_symmetric(sides: list[Array]) -> Spectrum:
    """A symmetric matrix needs one basis for both sides. That is exact for A @ X and for A @ X @ Aᵀ."""
    values, U = np.linalg.eigh(sum(side.T @ side / np.linalg.norm(side) ** 2 for side in sides))
    values = np.maximum(values, 0)
    return Spectrum(U, U, np.outer(values, values) if len(sides) == 2 else np.add.outer(values, values))


def _gram_eigenpairs(A: Array) -> tuple[Array, Array]:
    """The eigenvalues of AᵀA that are not negligible, and their vectors."""
    wide = A.shape[0] < A.shape[1]
    values, vectors = np.linalg.eigh(A @ A.T if wide else A.T @ A)
    keep = values > _RIDGE * values[-1]
    values, vectors = values[keep], vectors[:, keep]
    return values, A.T @ (vectors / np.sqrt(values)) if wide else vectors
