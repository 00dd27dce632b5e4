"""The cvxpy variables of a ready model, which exist only once a user asks for them."""

from collections.abc import Container
from typing import TYPE_CHECKING, Any

from lrmodel.linalg.limits import require_dense

if TYPE_CHECKING:
    import cvxpy as cp


def matrix_variable(shape: tuple[int, int], is_complex: bool = False) -> "cp.Variable":
    """A new variable X. Refuses a matrix that is too large to hold densely."""
    import cvxpy as cp

    require_dense(shape, "the cvxpy problem", "model.solve() does not need it")
    return cp.Variable(shape, name="X", complex=is_complex)


def require_variable(variable: Any, ids: Container[int]) -> None:
    """Raise a KeyError for anything but a cvxpy variable with one of these ids."""
    if getattr(variable, "id", None) not in ids:
        raise KeyError(f"{variable!r} is not a variable of this model")


class Variables:
    """The cvxpy variables that a ready model has made so far. Its answers share this, to tell them from any other."""

    def __init__(self) -> None:
        self._ids: set[int] = set()

    def add(self, variable: Any) -> Any:
        """Note a new variable, and return it."""
        self._ids.add(variable.id)
        return variable

    def require(self, variable: Any) -> None:
        """Raise a KeyError for anything but one of them."""
        require_variable(variable, self._ids)
