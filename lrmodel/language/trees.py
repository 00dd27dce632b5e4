"""Walks over cvxpy expressions. None recurses, since an expression built in a loop can be thousands deep."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.language import internals
from lrmodel.linalg.arrays import Array, dense
from lrmodel.linalg.limits import spend

Known = dict[int, tuple[Any, Any]]
"""What has been found for each node, by its `id`. The node is stored too, which keeps that id in use."""


def nodes(root: Any) -> Iterator[Any]:
    """Every expression in a tree, once, and each after its arguments."""
    return bottom_up(root, lambda _: False)


def bottom_up(root: Any, is_leaf: Callable[[Any], bool], backwards: bool = False) -> Iterator[Any]:
    """As `nodes`, without entering those that count as leaves. Arguments come from the left, or `backwards`."""
    seen: set[int] = set()
    stack = [(root, False)]
    while stack:
        node, entered = stack.pop()
        if entered:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            if not node.args or is_leaf(node):
                yield node
                continue
            spend()
            stack.append((node, True))
            stack.extend([(arg, False) for arg in (node.args if backwards else reversed(node.args))])


def fold(root: Any, combine: Callable[[Any, list[Any]], Any], known: Known | None = None) -> Any:
    """`combine` each node with the results for its arguments. Nodes that are `known` are not entered."""
    found: Known = {} if known is None else known
    if id(root) not in found:
        for node in bottom_up(root, lambda node: id(node) in found):
            if id(node) not in found:
                found[id(node)] = combine(node, [found[id(arg)][0] for arg in node.args]), node
    return found[id(root)][0]


def with_args(node: Any, args: list[Any]) -> Any:
    """The node on other arguments, or the node itself if they are its own. A constraint keeps its id."""
    unchanged = all(new is old for new, old in zip(args, node.args, strict=True))
    return node if unchanged else internals.copied(node, args)


def substitute(root: Any, replacement: Callable[[Any], Any], done: Known | None = None) -> Any:
    """A tree in which each node, from the leaves up, is replaced unless `replacement` gives None for it."""

    def replaced(node: Any, args: list[Any]) -> Any:
        node = with_args(node, args)
        new = replacement(node)
        return node if new is None else new

    return fold(root, replaced, done)


def evaluate(expression: Any, values: Mapping[int, Array], known: Known | None = None) -> Any:
    """An expression's value in its own shape, given its variables' values by id. Leaves the variables alone."""

    def value(node: Any, args: list[Any]) -> Any:
        return values[node.id] if isinstance(node, cp.Variable) else apply(node, args)

    return fold(expression, value, known)


def apply(node: Any, args: list[Any]) -> Any:
    """cvxpy's value of an atom at these values of its arguments, in the atom's shape. Only a constant is sparse."""
    if not node.args:
        return internals.leaf_value(node)
    if 0 in node.shape:
        return np.zeros(node.shape)
    if not all(type(arg) is np.ndarray for arg in args) and not internals.takes_sparse(node, node.is_constant()):
        args = [dense(arg) for arg in args]
    value = node.numeric(args)
    if type(value) is np.ndarray and value.shape == node.shape:  # by far the usual case
        return value
    if sp.issparse(value) and value.shape == node.shape and node.is_constant():
        return value
    value = dense(value)
    if value.shape == node.shape:
        return value
    return value.reshape(node.shape) if value.size == node.size else np.broadcast_to(value, node.shape)


def curved_atoms(roots: Iterable[Any]) -> Iterator[Any]:
    """The atoms in some expressions that are neither affine nor linear in their arguments, once, from the leaves up."""
    seen: set[int] = set()
    for root in roots:
        for node in bottom_up(root, lambda node: id(node) in seen or node.is_affine()):
            if id(node) not in seen:
                seen.add(id(node))
                if not (node.is_affine() or isinstance(node, internals.AffAtom)):
                    yield node


def is_piecewise_linear(roots: Iterable[Any]) -> bool:
    """Whether some expressions are. Each atom is asked by itself, since cvxpy would ask its arguments by recursion."""

    def alone(atom: Any) -> Any:
        return with_args(atom, [arg if arg.is_affine() else cp.Variable(arg.shape) for arg in atom.args])

    return all(alone(atom).is_pwl() for atom in curved_atoms(roots))


def domains(roots: Iterable[Any]) -> list[Any]:
    """The constraints under which the atoms in some expressions mean what they say."""
    found = (constraint for atom in curved_atoms(roots) for constraint in internals.domain(atom))
    return [constraint for constraint in found if not all(arg.is_constant() for arg in constraint.args)]
