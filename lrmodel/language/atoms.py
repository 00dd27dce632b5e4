"""The rank and other functions of the singular values, as cvxpy atoms."""

from typing import Any, NoReturn

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Inequality

from lrmodel.core.tolerance import Tolerance, rank_threshold
from lrmodel.data.checks import whole_number
from lrmodel.language.describing import describe
from lrmodel.language.internals import Atom

WRONG_WAY = (
    "only an upper limit on a rank can be imposed: matrices of higher rank lie arbitrarily close to every "
    "matrix, so a lower limit changes no optimal value and is not attained. Write rank(X) <= r"
)


class _OfMatrix(Atom):
    """A number that depends on an affine matrix expression, and is neither convex nor concave in it.

    So cvxpy's own `solve` refuses a problem that holds one, and never drops it.
    """

    _allow_complex = True

    def validate_arguments(self) -> None:
        (expression,), name = self.args, type(self).__name__
        if expression.ndim != 2:
            raise ValueError(f"{name} needs a matrix, but {describe(expression)} has the shape {expression.shape}")
        if not expression.is_affine():
            raise ValueError(f"{name} needs an affine expression, and {describe(expression)} is not")

    def shape_from_args(self) -> tuple[int, ...]:
        return ()

    def sign_from_args(self) -> tuple[bool, bool]:
        return True, False

    def is_atom_convex(self) -> bool:
        return False

    is_atom_concave = is_complex = is_imag = is_atom_convex

    def is_incr(self, _: int) -> bool:
        return False

    is_decr = is_incr

    def _grad(self, _: Any) -> list[None]:
        return [None]


class spectral(_OfMatrix):
    """A `Surrogate` of a matrix expression, as a term of an objective."""

    def __init__(self, expression: Any, function: Any) -> None:
        self.function = function
        super().__init__(expression)

    def get_data(self) -> list[Any]:
        return [self.function]

    def name(self) -> str:
        return f"{self.function!r}({self.args[0].name()})"

    def numeric(self, values: list[Any]) -> float:
        return float(self.function.value(np.linalg.svd(values[0], compute_uv=False)))


class rank(_OfMatrix):
    """The rank of an affine matrix expression, for constraints `rank(expr) <= r` in `lrmodel.solve`."""

    def numeric(self, values: list[Any]) -> float:
        """The number of singular values above 1e-9 of the largest, as in a feasible point by default."""
        return float(np.linalg.matrix_rank(values[0], rtol=rank_threshold(Tolerance().tol)))

    def __le__(self, limit: Any) -> Any:
        if not isinstance(limit, cp.Expression):
            whole_number("a rank limit", limit)
        return super().__le__(limit)

    def __lt__(self, limit: Any) -> NoReturn:
        less = limit - 1 if isinstance(limit, int | np.integer) and limit > 0 else "r - 1"
        raise ValueError(f"a strict inequality cannot be a constraint; write rank(X) <= {less}")

    def __ne__(self, _: Any) -> NoReturn:
        raise ValueError("a rank cannot be constrained with !=, but only limited from above. Write rank(X) <= r")

    def __ge__(self, _: Any) -> NoReturn:
        raise ValueError(WRONG_WAY)

    __eq__ = __gt__ = __ge__
    __hash__ = Atom.__hash__


def is_rank_limit(constraint: Any) -> bool:
    """Whether a constraint is `rank(expr) <= r`."""
    return (
        isinstance(constraint, Inequality) and isinstance(constraint.args[0], rank) and constraint.args[1].is_constant()
    )
