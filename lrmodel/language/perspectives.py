"""The perspective s·f(x/s) of a function, in a form that can be evaluated without setting cvxpy's variables."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Inequality

from lrmodel.language import internals
from lrmodel.language.trees import domains, evaluate
from lrmodel.linalg.arrays import dense

_VANISHING = 1e-140  # of x: the s at which the limit s → 0 is taken. The square of x/s is still finite


class perspective(internals.Atom):
    """s·f(x/s) for a scalar f, and its limit at s = 0. The arguments are s and the variables of f."""

    _allow_complex = True

    def __init__(self, s: Any, *rest: Any) -> None:
        *variables, self.f = rest
        super().__init__(s, *variables)

    def get_data(self) -> list[Any]:
        return [self.f]

    def shape_from_args(self) -> tuple[int, ...]:
        return self.f.shape

    def sign_from_args(self) -> tuple[bool, bool]:
        return self.f.is_nonneg(), self.f.is_nonpos()

    def is_atom_convex(self) -> bool:
        return self.f.is_convex()

    def is_atom_concave(self) -> bool:
        return self.f.is_concave()

    def is_incr(self, _: int) -> bool:
        return False

    is_decr = is_incr

    def numeric(self, values: list[Any]) -> Any:
        s, *xs = values
        s = max(s.item(), _VANISHING * max(np.abs(x).max(initial=0) for x in xs))
        if s == 0:
            return 0.0
        return s * evaluate(self.f, {variable.id: x / s for variable, x in zip(self.args[1:], xs, strict=True)})

    def _domain(self) -> list[Any]:
        return [homogeneous_constraint(constraint, self.args[0]) for constraint in domains([self.f])]

    def _grad(self, values: list[Any]) -> list[None]:
        return [None] * len(values)


def homogeneous(f: Any, s: Any) -> Any:
    """s·f(x/s), for an affine f of any shape or a scalar f."""
    if not f.is_affine():
        return perspective(s, *f.variables(), f)
    at_zero = dense(evaluate(f, {variable.id: np.zeros(variable.shape) for variable in f.variables()}))
    return f - at_zero + cp.sum(s) * at_zero


def homogeneous_constraint(constraint: Any, s: Any) -> Any:
    """The constraint on x/s, multiplied by s."""
    if isinstance(constraint, Inequality) and not constraint.expr.is_affine():
        return homogeneous(cp.max(constraint.expr), s) <= 0
    return constraint.copy([homogeneous(arg, s) for arg in constraint.args])
