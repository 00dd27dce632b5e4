"""Affine cvxpy expressions as operators that act on one real vector. Arrays are flattened by rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.language import internals, jacobians, operators
from lrmodel.language.describing import Name, describe
from lrmodel.language.internals import kind
from lrmodel.language.operators import Lazy, selection
from lrmodel.language.trees import Known, apply, bottom_up, evaluate
from lrmodel.linalg import limits, sparse_rows
from lrmodel.linalg.arrays import Array, dense
from lrmodel.linalg.layouts import Layout

__all__ = ["Affine", "Maps", "Space", "evaluate", "selection"]

_PLAINLY = 1e-9  # of their terms: two values that are further apart differ by more than rounding


@dataclass(frozen=True, eq=False)
class Affine:
    """x ↦ `operator` @ x + `offset`, an array of `shape`. Both may be complex; x is real.

    `name` is what a message calls it.
    """

    operator: Any
    offset: Array
    shape: tuple[int, ...]
    name: object = field(default="an affine expression", repr=False)

    @cached_property
    def matrix(self) -> Any:
        """The operator written out, which can take far more time and memory than the user's data."""
        return operators.explicit(self.operator, self.name)

    @property
    def is_lazy(self) -> bool:
        """Whether `matrix` would have to be built."""
        return isinstance(self.operator, Lazy)

    @cached_property
    def is_complex(self) -> bool:
        """Whether any value is not real."""
        if self.offset.dtype.kind == "c" and self.offset.imag.any():
            return True
        if self.operator.dtype.kind != "c":
            return False
        generic = np.random.default_rng(0).random(self.operator.shape[1]) if self.is_lazy else None
        return bool((self.operator.data if generic is None else self.operator @ generic).imag.any())

    @cached_property
    def magnitudes(self) -> Any:
        """The operator in which no terms cancel."""
        return abs(self.operator)

    @cached_property
    def row_sizes(self) -> Array:
        """How far each entry can move if each coordinate moves by 1."""
        return self.magnitudes @ np.ones(self.operator.shape[1])

    def __call__(self, x: Array) -> Array:
        return (self.operator @ x[: self.operator.shape[1]] + self.offset).reshape(self.shape)

    def scaled(self, factors: Array | float) -> "Affine":
        """Each entry times a factor."""
        each = factors if np.size(factors) > 1 else np.ravel(factors)[0] if np.size(factors) else 1.0
        return replace(self, operator=operators.scaled(self.operator, each), offset=self.offset * each)

    def widened(self, size: int) -> "Affine":
        """The same map of a longer vector, whose new entries it ignores."""
        return Affine(sparse_rows.stacked([self.matrix], size), self.offset, self.shape)

    def where(self, keep: Array) -> "Affine":
        """The vector of the entries at which the flat mask `keep` is true."""
        if keep.all():
            return replace(self, shape=keep.shape)
        rows = np.flatnonzero(keep)
        return Affine(operators.taken(self.operator, rows, self.name), self.offset[rows], rows.shape, self.name)

    def occupied(self) -> Array:
        """The flat mask of the entries that are not always 0."""
        return (self.row_sizes != 0) | (self.offset != 0)

    def same(self, other: "Affine") -> bool:
        """Whether both are one map."""
        if self.shape != other.shape or not np.array_equal(self.offset, other.offset):
            return False
        if self.is_lazy or other.is_lazy:  # most differ at a glance, and need not be written out
            generic = np.random.default_rng(0).random(self.operator.shape[1])
            difference = np.abs(self.operator @ generic - other.operator @ generic)
            if (difference > _PLAINLY * (self.row_sizes + other.row_sizes)).any():
                return False
        return self.operator is other.operator or not (self.matrix != other.matrix).nnz

    def is_hermitian(self) -> bool:
        """Whether every value is a Hermitian matrix."""
        if len(self.shape) != 2 or self.shape[0] != self.shape[1]:
            return False
        mirror = np.arange(self.offset.size).reshape(self.shape).T.ravel()
        return self.same(Affine(self.matrix[mirror].conj(), self.offset[mirror].conj(), self.shape))

    def rows(self, layout: Layout) -> tuple[Any, Array]:
        """The real matrix and offset that give the value in a layout."""
        return layout.pack_rows(self.matrix), layout.pack(self.offset)


def stacked(parts: list[Affine], width: int) -> Affine:
    """The vector of several maps' entries, one after another."""
    offset = np.concatenate([np.zeros(0), *(part.offset for part in parts)])
    operator = operators.stacked([part.operator for part in parts], width)
    return Affine(operator, offset, offset.shape, *(part.name for part in parts[:1]))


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

    def adopt(self, other: "Maps", roots: list[Any]) -> None:
        """Take over those of another's maps, on the same vector, that are about parts of these expressions."""
        for root in roots:
            for node in bottom_up(root, lambda node: id(node) in other._known):
                if id(node) in other._known:
                    self._known[id(node)] = other._known[id(node)]

    def constant(self, expression: Any) -> Any:
        """The value of a constant expression, which may be sparse."""
        return expression.value if isinstance(expression, cp.Constant) else evaluate(expression, {}, self._constants)

    def affine(self, expression: Any) -> Affine:
        """The map of an expression that is affine in the leaves."""
        if id(expression) not in self._known:
            for node in bottom_up(expression, self._is_leaf):
                if id(node) not in self._known and (node is expression or not node.is_constant()):
                    self._known[id(node)] = self._build(node), node
        return self._known[id(expression)][0]

    def _is_leaf(self, node: Any) -> bool:
        return id(node) in self._known or node.is_constant()

    def _build(self, node: Any) -> Affine:
        """The map of one node, from those of its arguments."""
        name = Name(node)
        if node.is_constant():
            return Affine(sp.csr_array((node.size, self.size)), dense(self.constant(node)).ravel(), node.shape, name)
        if not isinstance(node, internals.AffAtom):
            raise ValueError(f"lrmodel cannot read {describe(node)} as an affine expression")
        if kind(node) in ("real", "imag", "conj"):
            inner = self.affine(node.args[0])
            operator, offset = (operators.complex_part(kind(node), part) for part in (inner.operator, inner.offset))
            return Affine(operator, offset, node.shape, name)

        varying = [k for k, arg in enumerate(node.args) if not arg.is_constant()]
        at_zero = [
            self.constant(arg) if arg.is_constant() else self.affine(arg).offset.reshape(arg.shape) for arg in node.args
        ]
        if internals.rearranges(node):
            parts = [self.affine(node.args[k]).operator for k in varying]
            joined = parts[0] if len(parts) == 1 else operators.stacked(parts, self.size)
            operator = operators.taken(joined, jacobians.sources(node), name)
        else:
            operator = operators.added([self._term(node, k, at_zero) for k in varying])
        with np.errstate(all="ignore"):
            return Affine(operator, apply(node, at_zero).ravel(), node.shape, name)

    def _term(self, atom: Any, k: int, at_zero: list[Any]) -> Any:
        """What argument k adds to an atom's operator."""
        arg, name = atom.args[k], Name(atom)
        operator = self.affine(arg).operator
        weights = jacobians.entrywise_factors(atom, k, at_zero)
        if weights is None:
            return operators.times(jacobians.jacobian(atom, k, at_zero), operator)
        if arg.shape != atom.shape:
            operator = operators.taken(operator, jacobians.broadcast_sources(arg, atom.shape), name)
        if isinstance(weights, float):
            return operator if weights == 1 else operators.scaled(operator, weights)
        if weights.all():
            return operators.scaled(operator, weights)
        return operators.taken(operator, np.where(weights != 0, np.arange(len(weights)), -1), name, weights)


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
