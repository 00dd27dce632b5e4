"""The derivatives of cvxpy's affine atoms. Arrays are flattened by rows."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.language import internals, operators
from lrmodel.language.describing import Name, describe
from lrmodel.language.internals import kind
from lrmodel.language.operators import Product, adjoint_times
from lrmodel.language.trees import apply
from lrmodel.linalg.arrays import Array, dense, frozen

_BYTES_IN_CVXPY = 100  # for each nonzero of a derivative that cvxpy builds
_MOST_REMEMBERED = 4_000_000  # labels that are kept for the next index into an array of that size


def require_memory(expression: Any, nonzeros: float, bytes_each: float) -> None:
    """Refuse an expression whose matrix, with this many nonzeros, would not fit; else announce the work."""
    operators.require_memory(Name(expression), nonzeros, bytes_each)


def sources(atom: Any) -> Array:
    """For each entry of an atom that rearranges, its place among those of the arguments that are not constant.

    The place is −1 for an entry that is constant.
    """
    sizes = [0 if arg.is_constant() else math.prod(arg.shape) for arg in atom.args]
    labels, args, first = _labels(sum(sizes)), [], 0
    for arg, size in zip(atom.args, sizes, strict=True):
        args.append(labels[first : first + size].reshape(arg.shape) if size else np.zeros(arg.shape))
        first += size
    return apply(atom, args).ravel().astype(np.int64) - 1


def _labels(count: int) -> Array:
    """1, 2, …, count. A loop over the entries of a matrix would otherwise take quadratic time."""
    return _remembered_labels(count) if count <= _MOST_REMEMBERED else np.arange(1.0, count + 1)


@lru_cache(maxsize=4)
def _remembered_labels(count: int) -> Array:
    return frozen(np.arange(1.0, count + 1))


def entrywise_factors(atom: Any, k: int, values: list[Any]) -> Array | float | None:
    """What argument k is multiplied by, if the atom acts entry by entry; else None. `values` has the constants."""
    name = kind(atom)
    if name in ("add", "wrap"):
        return 1.0
    if name == "negate":
        return -1.0
    if name not in ("multiply", "divide"):
        return None
    constant = dense(values[1 - k])
    if name == "divide":
        if not constant.all():
            raise ValueError(f"{describe(atom)} divides by zero")
        constant = np.float64(1) / constant
    return (constant if constant.shape == atom.shape else np.broadcast_to(constant, atom.shape)).ravel()


def broadcast_sources(arg: Any, shape: tuple[int, ...]) -> Array:
    """The place in `arg` of each entry of its broadcast to this shape."""
    return np.broadcast_to(np.arange(arg.size).reshape(arg.shape), shape).ravel()


def jacobian(atom: Any, k: int, values: list[Any]) -> Any:
    """The operator by which argument k enters an affine atom that mixes entries. `values` has the constants."""
    arg = atom.args[k]
    if kind(atom) == "sum":
        axes = range(arg.ndim) if atom.axis is None else np.atleast_1d(atom.axis) % arg.ndim
        targets = np.arange(atom.size).reshape([1 if axis in axes else size for axis, size in enumerate(arg.shape)])
        terms = np.argsort(np.broadcast_to(targets, arg.shape), axis=None, kind="stable")
        pointers = np.arange(atom.size + 1) * (arg.size // atom.size)
        return sp.csr_array((np.ones(arg.size), terms, pointers), (atom.size, arg.size))
    if kind(atom) == "matmul" and all(1 <= other.ndim <= 2 for other in atom.args):
        return _of_product(atom, k, values[1 - k])
    return _through_cvxpy(atom, k, values)


def _of_product(atom: Any, k: int, constant: Any) -> Any:
    """C @ arg or arg @ C. It is written out unless that would take much more room than the argument and the value."""
    arg = atom.args[k]
    inner = arg.shape[0] if k else arg.shape[-1]
    C = constant.reshape((-1, inner) if k else (inner, -1))
    C = C.astype(np.result_type(C.dtype, float), copy=False)
    product = Product(C, bool(k), arg.size // inner)
    delayed = not sp.issparse(C) and operators.worth_delaying(product.nonzeros, arg.size + atom.size)
    if not delayed and product.copies == 1 and not sp.issparse(C):
        require_memory(atom, product.nonzeros, operators.BYTES_TO_SOLVE)
        return _compressed(C if k else C.T)
    return product if delayed else product.explicit(Name(atom))


def _compressed(matrix: Array) -> Any:
    """The CSR array. SciPy's own way goes through coordinates, and takes several times as long on a small matrix."""
    rows, columns = np.nonzero(matrix)
    pointers = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return sp.csr_array((matrix[rows, columns], columns, pointers), matrix.shape)


def _through_cvxpy(atom: Any, k: int, values: list[Any]) -> Any:
    """cvxpy's gradient, which is right for real data only. The atom is linear in each argument by itself."""
    values = [
        dense(value) if arg.is_constant() else np.zeros(arg.shape) for arg, value in zip(atom.args, values, strict=True)
    ]
    variable = cp.Variable(atom.args[k].shape, value=np.zeros(atom.args[k].shape))
    middle = np.eye(1, variable.size, variable.size // 2).reshape(variable.shape)
    typical_column = apply(atom, [middle if j == k else value for j, value in enumerate(values)])
    require_memory(atom, np.count_nonzero(typical_column) * variable.size, _BYTES_IN_CVXPY)

    def gradient(constants: Iterable[Array]) -> Any:
        copy = internals.copied(atom, [variable if j == k else cp.Constant(value) for j, value in enumerate(constants)])
        return internals.gradient(copy, variable)

    imaginary = [j for j, value in enumerate(values) if np.iscomplexobj(value)]
    if len(imaginary) > 1:
        raise ValueError(f"lrmodel cannot read {describe(atom)}, which has several complex constants")
    J = gradient(value.real for value in values)
    if imaginary:
        J = J + 1j * gradient(value.imag if np.iscomplexobj(value) else value for value in values)
    return J


def pulled_back(atom: Any, weights: Array, values: list[Any]) -> list[tuple[Any, Array]]:
    """Each argument that is not constant, with its own weights in ⟨weights, atom⟩."""
    varying = [(k, arg) for k, arg in enumerate(atom.args) if not arg.is_constant()]
    if internals.rearranges(atom):
        ends = np.cumsum([arg.size for _, arg in varying])
        joined = np.bincount(sources(atom) + 1, weights, ends[-1] + 1)[1:]
        return [(arg, own) for (_, arg), own in zip(varying, np.split(joined, ends[:-1]), strict=True)]
    pulled = []
    for k, arg in varying:
        factors = entrywise_factors(atom, k, values)
        if factors is None:
            own = adjoint_times(jacobian(atom, k, values), weights)
        elif arg.shape == atom.shape:
            own = weights * factors
        else:
            own = np.bincount(broadcast_sources(arg, atom.shape), weights * factors, arg.size)
        pulled.append((arg, own))
    return pulled
