"""The table from cvxpy's atoms to functions. Each function's file adds its own rules."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import cvxpy as cp
import numpy as np

from lrmodel.general.composite.functions.base import Function
from lrmodel.language.internals import kind
from lrmodel.language.trees import evaluate
from lrmodel.linalg.arrays import Array, dense


class Loss(NamedTuple):
    """⟨weights, atom⟩ as function(argument) + ⟨slopes, linear⟩ + constant. Arrays are flattened by rows.

    Attributes
    ----------
    argument, linear
        Affine cvxpy expressions.
    keep
        The mask of the argument's entries that the function takes; by default all.
    """

    function: Function
    argument: Any
    keep: Array | None = None
    linear: Any = None
    slopes: Array | None = None
    constant: float = 0.0


Rule = Callable[[Any, Array], Loss | None]
"""Takes an atom and its flat weights. None leaves the atom to cones, as does a loss of something that is not affine."""

_RULES: dict[str, list[Rule]] = {}
_R = TypeVar("_R", bound=Rule)


def reads(*atoms: str) -> Callable[[_R], _R]:
    """Make a function the rule for the cvxpy atoms of these names, ahead of any earlier rule."""

    def register(rule: _R) -> _R:
        for atom in atoms:
            _RULES.setdefault(atom, []).insert(0, rule)
        return rule

    return register


def loss_of(atom: Any, weights: Array) -> Loss | None:
    """⟨weights, atom⟩ by the first rule that takes it."""
    if any(arg.is_complex() for arg in atom.args):
        return None
    for rule in _RULES.get(kind(atom), ()):
        if (loss := rule(atom, weights)) is not None:
            parts = (part for part in (loss.argument, loss.linear) if part is not None)
            return loss if all(part.is_affine() and part.is_real() for part in parts) else None
    return None


def weights_within(atom: Any, weights: Array) -> Array:
    """For an atom that sums along an axis or over all, the weight that each entry of its argument gets."""
    shape = atom.args[0].shape
    axes = range(len(shape)) if atom.axis is None else np.atleast_1d(atom.axis) % len(shape)
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    return np.broadcast_to(weights.reshape(kept), shape).ravel()


def spread(atom: Any, k: int) -> Any:
    """Argument k of an entrywise atom, in the atom's shape."""
    arg = atom.args[k]
    return arg if arg.shape == atom.shape else cp.broadcast_to(arg, atom.shape)


def entries(atom: Any, constant: Any) -> Array:
    """A constant of an entrywise atom, with one number for each of the atom's entries."""
    return np.broadcast_to(dense(evaluate(constant, {})), atom.shape).ravel().astype(float)


def as_rows(atom: Any) -> Any:
    """The argument of an atom with an axis, as a matrix with a row for each of its values; None past two dimensions."""
    (arg,) = atom.args
    if atom.size == 1:
        return arg
    if arg.ndim != 2:
        return None
    return arg if np.ravel(atom.axis)[0] % 2 else arg.T
