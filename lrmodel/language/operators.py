"""Linear maps that are applied without being written out. Arrays are flattened by rows.

An *operator* is a sparse CSR array or a `Lazy` map. Both have `@` with a vector, `shape`, `dtype` and `abs`. Maps are
linear over the reals, and adjoints are for the real inner product.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.linalg import limits, sparse_rows
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Layout

BYTES_TO_BUILD = 32  # for each nonzero of a sparse matrix, with the arrays from which it is made
BYTES_TO_SOLVE = 150  # for each real nonzero of a problem's rows: the least that was measured over whole solves
_SPARSE_COST = 30  # of a multiplication in a sparse product, relative to one in a dense product
_FEW_NONZEROS = 5000  # such a matrix costs less to write out than to keep apart


class Lazy(ABC):
    """A linear map that costs less to apply than its matrix would."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """That of its matrix."""

    @property
    @abstractmethod
    def dtype(self) -> np.dtype[Any]:
        """That of its matrix."""

    @abstractmethod
    def __matmul__(self, x: Array) -> Array: ...

    @abstractmethod
    def adjoint(self, y: Array) -> Array:
        """The adjoint's value."""

    @abstractmethod
    def __abs__(self) -> Any:
        """The operator in which no terms cancel. It bounds the sizes of the matrix's entries."""

    @abstractmethod
    def explicit(self, name: object) -> Any:
        """The sparse matrix. One that is too large is refused under this name."""


def adjoint_times(operator: Any, y: Array) -> Array:
    """The value of an operator's adjoint."""
    if isinstance(operator, Lazy):
        return operator.adjoint(y)
    return (y.conj() @ operator).conj() if operator.dtype.kind == "c" else y @ operator


def explicit(operator: Any, name: object) -> Any:
    """An operator's sparse matrix."""
    return operator.explicit(name) if isinstance(operator, Lazy) else operator


def require_memory(name: object, nonzeros: float, bytes_each: float) -> None:
    """Refuse a matrix with this many nonzeros if it would not fit; else announce the work."""
    if not limits.fits(nonzeros * bytes_each):
        raise limits.too_large(f"{name}, as a matrix with about {nonzeros:,.0f} nonzeros,", nonzeros * bytes_each)
    limits.spend(nonzeros / limits.ENTRIES_PER_STEP)


@dataclass(frozen=True, eq=False)
class Product(Lazy):
    """X ↦ C @ X if `on_left`, and otherwise X ↦ X @ C. `copies` is the length of X's other side.

    C is dense, or sparse if the product is only made to be written out.
    """

    C: Any
    on_left: bool
    copies: int

    @cached_property
    def acting(self) -> Any:
        """The matrix that acts on each column of X, or on each row."""
        return self.C if self.on_left else self.C.T

    @property
    def shape(self) -> tuple[int, int]:
        return self.acting.shape[0] * self.copies, self.acting.shape[1] * self.copies

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.C.dtype

    @cached_property
    def nonzeros(self) -> int:
        """Those of its matrix."""
        return (self.C.nnz if sp.issparse(self.C) else int(np.count_nonzero(self.C))) * self.copies

    def __matmul__(self, x: Array) -> Array:
        return self._times(self.C, x)

    def adjoint(self, y: Array) -> Array:
        return self._times(self._conjugate.T, y)

    @cached_property
    def _conjugate(self) -> Any:
        return self.C.conj() if self.dtype.kind == "c" else self.C

    def _times(self, C: Any, x: Array) -> Array:
        return (C @ x.reshape(-1, self.copies) if self.on_left else x.reshape(self.copies, -1) @ C).ravel()

    def __abs__(self) -> "Product":
        return Product(abs(self.C), self.on_left, self.copies)

    def explicit(self, name: object) -> Any:
        return self.rows(np.arange(self.shape[0]), name)

    def rows(self, rows: Array, name: object) -> Any:
        """These rows of the matrix, where −1 stands for an empty one. Each is a row of C, moved to one copy."""
        height, width = self.acting.shape
        require_memory(name, self.nonzeros * np.count_nonzero(rows >= 0) / self.shape[0], BYTES_TO_SOLVE)
        own, copy = np.divmod(rows, self.copies) if self.on_left else np.divmod(rows, height)[::-1]
        own, C = np.where(rows >= 0, own, -1), sp.csr_array(self.acting)
        counts = sparse_rows.row_counts(C, own)
        taken = sparse_rows.taken(C, own, counts)
        columns = taken.indices.astype(np.int64) * (self.copies if self.on_left else 1)
        columns += np.repeat(copy if self.on_left else copy * width, counts)
        return sp.csr_array((taken.data, columns, taken.indptr), (len(rows), self.shape[1]))


@dataclass(frozen=True, eq=False)
class Chain(Lazy):
    """The product of `factors`, of which the last acts first."""

    factors: tuple[Any, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.factors[0].shape[0], self.factors[-1].shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(factor.dtype for factor in self.factors))

    def __matmul__(self, x: Array) -> Array:
        for factor in reversed(self.factors):
            x = factor @ x
        return x

    def adjoint(self, y: Array) -> Array:
        for factor in self.factors:
            y = adjoint_times(factor, y)
        return y

    def __abs__(self) -> "Chain":
        return Chain(tuple(map(abs, self.factors)))

    def explicit(self, name: object) -> Any:
        """From the left, so that no partial product has more rows than the result."""
        matrix = explicit(self.factors[0], name)
        for factor in self.factors[1:]:
            if isinstance(factor, Product):
                needed = np.full(factor.shape[0], -1)
                needed[matrix.indices] = matrix.indices
                factor = factor.rows(needed, name)
            factor = explicit(factor, name)
            bytes_each = BYTES_TO_SOLVE * (2 if "c" in (matrix.dtype.kind, factor.dtype.kind) else 1)
            if not limits.fits(bytes_each * sparse_rows.multiplications(matrix, factor)):
                require_memory(name, sparse_rows.product_nonzeros(matrix, factor), bytes_each)
            matrix = sparse_rows.product(matrix, factor)
        return matrix


@dataclass(frozen=True, eq=False)
class Added(Lazy):
    """The sum of `terms`."""

    terms: tuple[Any, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.terms[0].shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(term.dtype for term in self.terms))

    def __matmul__(self, x: Array) -> Array:
        return sum((term @ x for term in self.terms[1:]), self.terms[0] @ x)

    def adjoint(self, y: Array) -> Array:
        return sum((adjoint_times(term, y) for term in self.terms[1:]), adjoint_times(self.terms[0], y))

    def __abs__(self) -> "Added":
        return Added(tuple(map(abs, self.terms)))

    def explicit(self, name: object) -> Any:
        return added([explicit(term, name) for term in self.terms])


@dataclass(frozen=True, eq=False)
class Stacked(Lazy):
    """`parts`, one below another."""

    parts: tuple[Any, ...]

    @cached_property
    def _ends(self) -> Array:
        return np.cumsum([part.shape[0] for part in self.parts])

    @property
    def shape(self) -> tuple[int, int]:
        return int(self._ends[-1]), self.parts[0].shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(part.dtype for part in self.parts))

    def __matmul__(self, x: Array) -> Array:
        return np.concatenate([part @ x for part in self.parts])

    def adjoint(self, y: Array) -> Array:
        first, *others = map(adjoint_times, self.parts, np.split(y, self._ends[:-1]))
        return sum(others, first)

    def __abs__(self) -> "Stacked":
        return Stacked(tuple(map(abs, self.parts)))

    def explicit(self, name: object) -> Any:
        return stacked([explicit(part, name) for part in self.parts], self.shape[1])


@dataclass(frozen=True, eq=False)
class ComplexPart(Lazy):
    """The "real" part, the "imag" part or the "conj" of an operator on real vectors."""

    which: str
    inner: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.inner.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.inner.dtype if self.which == "conj" else np.dtype(float)

    def __matmul__(self, x: Array) -> Array:
        return complex_part(self.which, self.inner @ x)

    def adjoint(self, y: Array) -> Array:
        inner = y.conj() if self.which == "conj" else y.real if self.which == "real" else 1j * y.real
        return adjoint_times(self.inner, inner).real

    def __abs__(self) -> Any:
        return abs(self.inner)

    def explicit(self, name: object) -> Any:
        return complex_part(self.which, explicit(self.inner, name))


@dataclass(frozen=True, eq=False)
class RealRows(Lazy):
    """A complex operator on real vectors, with each value as two adjacent reals."""

    inner: Any

    @property
    def shape(self) -> tuple[int, int]:
        return 2 * self.inner.shape[0], self.inner.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(float)

    def __matmul__(self, x: Array) -> Array:
        return np.asarray(self.inner @ x, complex).view(float)

    def adjoint(self, y: Array) -> Array:
        return adjoint_times(self.inner, np.ascontiguousarray(y).view(complex)).real

    def __abs__(self) -> Any:
        height = self.inner.shape[0]
        return chained(selection(np.arange(2 * height) // 2, height), abs(self.inner))

    def explicit(self, name: object) -> Any:
        return Layout((self.inner.shape[0],), True).pack_rows(explicit(self.inner, name))


def real_rows(operator: Any, is_complex: bool) -> Any:
    """The real operator that gives an operator's values as `Layout` packs them."""
    if not is_complex:
        return complex_part("real", operator) if operator.dtype.kind == "c" else operator
    return RealRows(operator) if isinstance(operator, Lazy) else RealRows(operator).explicit(None)


def complex_part(which: str, of: Any) -> Any:
    """The "real" part, the "imag" part or the "conj" of an array or an operator."""
    if isinstance(of, Lazy):
        return ComplexPart(which, of)
    return of.conj() if which == "conj" else getattr(of, which)


def worth_delaying(nonzeros: int, data: int) -> bool:
    """Whether a matrix with this many nonzeros is much larger than the arrays that it is made from and acts on."""
    return nonzeros > max(_FEW_NONZEROS, 4 * data)


def factors_of(operator: Any) -> tuple[Any, ...]:
    """Those of a chain, or the operator alone."""
    return operator.factors if isinstance(operator, Chain) else (operator,)


def chained(first: Any, *others: Any) -> Any:
    """The product, left as it is."""
    factors = tuple(factor for operator in (first, *others) for factor in factors_of(operator))
    return Chain(factors) if others else first


def added(operators: Sequence[Any]) -> Any:
    """The sum."""
    if len(operators) == 1:
        return operators[0]
    terms = [term for each in operators for term in (each.terms if isinstance(each, Added) else [each])]
    matrices = [term for term in terms if not isinstance(term, Lazy)]
    while len(matrices) > 1:  # in pairs, so that a sum of many terms does not take quadratic time
        limits.spend(len(matrices))
        matrices = [sum(matrices[k + 1 : k + 2], matrices[k]) for k in range(0, len(matrices), 2)]
    lazy = [term for term in terms if isinstance(term, Lazy)]
    terms = [*lazy, *(matrix for matrix in matrices if matrix.nnz or not lazy)]
    return terms[0] if len(terms) == 1 else Added(tuple(terms))


def stacked(operators: Sequence[Any], width: int) -> Any:
    """One below another."""
    if not any(isinstance(operator, Lazy) for operator in operators):
        return sparse_rows.stacked(operators, width)
    return operators[0] if len(operators) == 1 else Stacked(tuple(operators))


def columns_of(operator: Any, columns: Array) -> Any:
    """The operator on these coordinates alone, given in ascending order."""
    if isinstance(operator, Added):
        return added([columns_of(term, columns) for term in operator.terms])
    if isinstance(operator, Stacked):
        return stacked([columns_of(part, columns) for part in operator.parts], len(columns))
    if not isinstance(operator, Chain | ComplexPart | RealRows):
        return operator[:, columns]
    inner = columns_of(operator.factors[-1] if isinstance(operator, Chain) else operator.inner, columns)
    if not (isinstance(inner, Lazy) or inner.nnz):
        return sp.csr_array((operator.shape[0], len(columns)))
    return chained(*operator.factors[:-1], inner) if isinstance(operator, Chain) else replace(operator, inner=inner)


def selection(sources: Array, count: int, factors: Array | None = None) -> Any:
    """The matrix whose row k picks entry `sources[k]` of `count`, or nothing where that is negative."""
    used = sources >= 0 if factors is None else (sources >= 0) & (factors != 0)
    data = np.ones(np.count_nonzero(used)) if factors is None else factors[used]
    return sp.csr_array((data, sources[used], np.concatenate([[0], np.cumsum(used)])), shape=(len(sources), count))


def taken(operator: Any, rows: Array, name: object, factors: Array | None = None) -> Any:
    """These rows, where −1 stands for an empty one, and each times its factor if there are any."""
    first, *others = factors_of(operator)
    if isinstance(first, Product) and len(rows) * _SPARSE_COST <= first.shape[0]:
        first, rows = first.rows(rows, name), np.arange(len(rows))  # as in diag(A @ X @ A.T)
    if isinstance(first, Lazy):
        return chained(selection(rows, first.shape[0], factors), operator)
    counts = sparse_rows.row_counts(first, rows)
    if worth_delaying(int(counts.sum()), len(rows) + first.nnz):  # long rows repeat, as in X − cp.sum(X)
        return chained(selection(rows, first.shape[0], factors), operator)
    require_memory(name, int(counts.sum()), BYTES_TO_BUILD + first.dtype.itemsize)
    return chained(sparse_rows.taken(first, rows, counts, factors), *others)


def scaled(operator: Any, factors: Array | float) -> Any:
    """Each row times its factor."""
    first, *others = factors_of(operator)
    if not isinstance(first, Lazy):
        return chained(sparse_rows.scaled(first, factors), *others)
    height = first.shape[0]
    return chained(selection(np.arange(height), height, np.broadcast_to(factors, height)), operator)


def times(J: Any, operator: Any) -> Any:
    """J @ operator. A large product waits, since a later atom may keep few of its rows."""
    first, *others = factors_of(operator)
    if isinstance(J, Lazy) or isinstance(first, Lazy):
        return chained(J, operator)
    if worth_delaying(sparse_rows.multiplications(J, first), J.nnz + first.nnz):
        return chained(J, operator)
    return chained(sparse_rows.product(J, first), *others)
