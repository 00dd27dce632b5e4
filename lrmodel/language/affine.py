"""Affine cvxpy expressions as sparse matrices that act on one real vector. Arrays are flattened by rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.language import internals, jacobians
from lrmodel.language.describing import describe
from lrmodel.language.internals import kind
from lrmodel.language.jacobians import BYTES_TO_BUILD, BYTES_TO_SOLVE, require_memory, selection
from lrmodel.language.trees import Known, apply, bottom_up, evaluate
from lrmodel.linalg import limits, sparse_rows
from lrmodel.linalg.arrays import Array, dense
from lrmodel.linalg.layouts import Layout

__all__ = ["Affine", "Maps", "Space", "evaluate", "selection"]

_SMALL_PRODUCT = 1_000_000  # multiplications, up to which a product of matrices is formed at once
_PARTS: dict[str, Callable[[Any], Any]] = {
    "conj": lambda M: M.conj(),
    "real": lambda M: M.real,
    "imag": lambda M: M.imag,
}


@dataclass(frozen=True, eq=False)
class Affine:
    """x ↦ `matrix` @ x + `offset`, an array of `shape`. Both may be complex; x is real."""

    matrix: Any
    offset: Array
    shape: tuple[int, ...]

    @property
    def is_complex(self) -> bool:
        """Whether any value is not real."""
        return any(part.dtype.kind == "c" and part.imag.any() for part in (self.matrix.data, self.offset))

    def __call__(self, x: Array) -> Array:
        return (self.matrix @ x[: self.matrix.shape[1]] + self.offset).reshape(self.shape)

    def scaled(self, factors: Array | float) -> "Affine":
        """Each entry times a factor."""
        each = factors if np.size(factors) > 1 else np.ravel(factors)[0] if np.size(factors) else 1.0
        return Affine(sparse_rows.scaled(self.matrix, each), self.offset * each, self.shape)

    def widened(self, size: int) -> "Affine":
        """The same map of a longer vector, whose new entries it ignores."""
        return Affine(sparse_rows.stacked([self.matrix], size), self.offset, self.shape)

    def where(self, keep: Array) -> "Affine":
        """The vector of the entries at which the flat mask `keep` is true."""
        if keep.all():
            return Affine(self.matrix, self.offset, keep.shape)
        return Affine(self.matrix[np.flatnonzero(keep)], self.offset[keep], (int(keep.sum()),))

    def same(self, other: "Affine") -> bool:
        """Whether both are one map."""
        return (
            self.shape == other.shape
            and np.array_equal(self.offset, other.offset)
            and not (self.matrix != other.matrix).nnz
        )

    def is_hermitian(self) -> bool:
        """Whether every value is a Hermitian matrix."""
        if len(self.shape) != 2 or self.shape[0] != self.shape[1]:
            return False
        mirror = np.arange(self.offset.size).reshape(self.shape).T.ravel()
        return self.same(Affine(self.matrix[mirror].conj(), self.offset[mirror].conj(), self.shape))

    def rows(self, layout: Layout) -> tuple[Any, Array]:
        """The real matrix and offset that give the value in a layout."""
        return layout.pack_rows(self.matrix), layout.pack(self.offset)


class _Chain(NamedTuple):
    """x ↦ (the product of `factors`) @ x + `offset`.

    A large product waits until it is needed, since a later atom, as in `diag(A @ X @ A.T)`, may keep few of its rows.
    """

    factors: tuple[Any, ...]
    offset: Array


class Maps:
    """The affine maps of expressions, on a real vector of some size, built from those of their leaves."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._known: Known = {}
        self._constants: Known = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": list(self._known.values()), "_constants": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _known={id(pair[1]): pair for pair in state["_known"]})

    def define(self, expression: Any, affine: Affine) -> None:
        """Let an expression stand for this map."""
        self._known[id(expression)] = affine, expression

    def constant(self, expression: Any) -> Any:
        """The value of a constant expression, which may be sparse."""
        return expression.value if isinstance(expression, cp.Constant) else evaluate(expression, {}, self._constants)

    def affine(self, expression: Any) -> Affine:
        """The map of an expression that is affine in the leaves."""
        if id(expression) not in self._known:
            for node in bottom_up(expression, self._is_leaf):
                if id(node) not in self._known and (node is expression or not node.is_constant()):
                    self._require_memory(node, expression)
                    self._known[id(node)] = self._build(node), node
        found = self._known[id(expression)][0]
        if isinstance(found, _Chain):
            found = Affine(_multiplied(expression, found.factors), found.offset, expression.shape)
            self.define(expression, found)
        return found

    def _require_memory(self, node: Any, within: Any) -> None:
        """Refuse a product with a constant, before any of it is built, if the part that is kept could not be solved."""
        if kind(node) == "matmul" and not node.is_constant() and node.size > 1:
            k = int(node.args[0].is_constant())
            nonzeros = jacobians.product_nonzeros(node, k, self.constant(node.args[1 - k]))
            require_memory(node, nonzeros * min(within.size / node.size, 1), BYTES_TO_SOLVE)

    def _is_leaf(self, node: Any) -> bool:
        return id(node) in self._known or node.is_constant()

    def _chain(self, node: Any) -> _Chain:
        found = self._known[id(node)][0]
        return found if isinstance(found, _Chain) else _Chain((found.matrix,), found.offset)

    def _build(self, node: Any) -> _Chain:
        """The map of one node, from those of its arguments."""
        if node.is_constant():
            return _Chain((sp.csr_array((node.size, self.size)),), dense(self.constant(node)).ravel())
        if not isinstance(node, internals.AffAtom):
            raise ValueError(f"lrmodel cannot read {describe(node)} as an affine expression")
        if part := _PARTS.get(kind(node)):
            inner = self.affine(node.args[0])
            return _Chain((part(inner.matrix),), part(inner.offset))

        varying = [k for k, arg in enumerate(node.args) if not arg.is_constant()]
        at_zero = [
            self.constant(arg) if arg.is_constant() else self._chain(arg).offset.reshape(arg.shape) for arg in node.args
        ]
        if internals.rearranges(node):
            first, *others = self._joined([node.args[k] for k in varying])
            factors = (_rows(node, first, jacobians.sources(node)), *others)
        elif len(varying) == 1:
            factors = self._term(node, varying[0], at_zero)
        else:
            factors = (_added([_multiplied(node, self._term(node, k, at_zero)) for k in varying]),)
        with np.errstate(all="ignore"):
            return _Chain(factors, apply(node, at_zero).ravel())

    def _joined(self, args: list[Any]) -> tuple[Any, ...]:
        """The factors of the arguments' matrices, one below another."""
        if len(args) == 1:
            return self._chain(args[0]).factors
        return (sparse_rows.stacked([self.affine(arg).matrix for arg in args], self.size),)

    def _term(self, atom: Any, k: int, at_zero: list[Any]) -> tuple[Any, ...]:
        """The factors of what argument k adds to an atom's matrix."""
        arg = atom.args[k]
        first, *others = self._chain(arg).factors
        weights = jacobians.entrywise_factors(atom, k, at_zero)
        if weights is None:
            J = jacobians.jacobian(atom, k, at_zero)
            small = sparse_rows.multiplications(J, first) <= _SMALL_PRODUCT
            return (sparse_rows.product(J, first), *others) if small else (J, first, *others)
        if arg.shape != atom.shape:
            first = _rows(atom, first, jacobians.broadcast_sources(arg, atom.shape))
        if isinstance(weights, float):
            return (first if weights == 1 else sparse_rows.scaled(first, weights), *others)
        if weights.all():
            return (sparse_rows.scaled(first, weights), *others)
        return (_rows(atom, first, np.where(weights != 0, np.arange(len(weights)), -1), weights), *others)


def _rows(atom: Any, matrix: Any, rows: Array, factors: Array | None = None) -> Any:
    counts = sparse_rows.row_counts(matrix, rows)
    require_memory(atom, int(counts.sum()), BYTES_TO_BUILD + matrix.dtype.itemsize)
    return sparse_rows.taken(matrix, rows, counts, factors)


def _added(matrices: list[Any]) -> Any:
    while len(matrices) > 1:  # in pairs, so that a sum of many terms does not take quadratic time
        limits.spend(len(matrices))
        matrices = [sum(matrices[k + 1 : k + 2], matrices[k]) for k in range(0, len(matrices), 2)]
    return matrices[0]


def _multiplied(expression: Any, factors: tuple[Any, ...]) -> Any:
    """The product, from the left, so that no partial product has more rows than the result."""
    matrix = factors[0]
    for factor in factors[1:]:
        bytes_each = BYTES_TO_SOLVE * (2 if "c" in (matrix.dtype.kind, factor.dtype.kind) else 1)
        if not limits.fits(bytes_each * sparse_rows.multiplications(matrix, factor)):
            require_memory(expression, sparse_rows.product_nonzeros(matrix, factor), bytes_each)
        matrix = sparse_rows.product(matrix, factor)
    return matrix


class Space(Maps):
    """The real vector x, of which each variable is a linear image.

    Attributes
    ----------
    columns
        The slice of x that belongs to each variable, by id.
    """

    def __init__(self, variables: Iterable[Any]) -> None:
        self.variables = list(variables)
        images = [_image(variable) for variable in self.variables]
        ends = np.cumsum([0] + [image.shape[1] for image in images]).tolist()
        super().__init__(ends[-1])
        self.columns = {v.id: slice(a, b) for v, a, b in zip(self.variables, ends, ends[1:], strict=False)}
        for variable, image, first in zip(self.variables, images, ends, strict=False):
            matrix = sp.csr_array((image.data, image.indices + first, image.indptr), (variable.size, self.size))
            self.define(variable, Affine(matrix, np.zeros(variable.size), variable.shape))

    def values(self, x: Array) -> dict[int, Array]:
        """Each variable's value, by id."""
        return {variable.id: self.affine(variable)(x) for variable in self.variables}

    def coordinates(self, values: Mapping[int, Array]) -> Array:
        """The x that comes nearest to these values. Each image has orthogonal columns, with entries of size 1."""
        x = np.zeros(self.size)
        for variable in self.variables:
            if variable.id in values:
                image, columns = self.affine(variable).matrix, self.columns[variable.id]
                shares = (image.data.conj() * np.repeat(np.ravel(values[variable.id]), np.diff(image.indptr))).real
                places = image.indices - columns.start
                x[columns] = np.bincount(places, shares) / np.bincount(places)
        return x


def _image(variable: Any) -> Any:
    """The variable's entries as a sparse matrix times its own real coordinates."""
    limits.spend(4 + variable.size / limits.ENTRIES_PER_STEP)
    has = variable.attributes
    if has["boolean"] or has["integer"]:
        raise ValueError(f"{variable} is an integer variable, which lrmodel does not support")
    mirrored = [name for name in ("symmetric", "PSD", "NSD", "hermitian") if has[name]]
    if (has["imag"] and mirrored) or (has["complex"] and has["symmetric"]):
        raise ValueError(
            f"{variable} is both {'imag' if has['imag'] else 'complex'} and {mirrored[0]}, and cvxpy ignores the "
            "second; declare it hermitian, or state its symmetry as a constraint"
        )
    sources, signs = np.arange(variable.size), None
    if (free := internals.free_entries(variable)) is not None:
        sources = np.where(free.ravel(), np.cumsum(free) - 1, -1)
    elif mirrored:
        places = sources.reshape(variable.shape)
        mirror = np.swapaxes(places, -1, -2).ravel()
        signs, first = np.sign(mirror - sources), np.minimum(sources, mirror)
        sources = (np.cumsum(signs >= 0) - 1)[first]
    real = selection(sources, int(sources.max(initial=-1)) + 1)
    if has["imag"]:
        return 1j * real
    if not (has["complex"] or has["hermitian"]):
        return real
    imaginary = (
        real
        if signs is None
        else selection(np.where(signs, (np.cumsum(signs > 0) - 1)[first], -1), int((signs > 0).sum()), signs)
    )
    return sp.hstack([real, 1j * imaginary], format="csr")
