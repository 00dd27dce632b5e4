"""How far an expression can move when each variable's entries move a little: a running error bound."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lrmodel.core.rounding import ROUNDING, moved
from lrmodel.language.affine import Affine, Space
from lrmodel.language.internals import kind
from lrmodel.language.trees import bottom_up, evaluate
from lrmodel.linalg.arrays import Array, dense

# A norm or a square is extreme towards 0 and away from it, and a monotone function downwards and upwards.
_MOVES: tuple[Callable[[Array, Array], Array], ...] = (
    lambda values, radii: moved(values, -radii),
    moved,
    np.subtract,
    np.add,
)


def radii(of: Affine, distances: Array) -> Array:
    """How far each entry of an affine map can move with the coordinates, and with the rounding of its constant."""
    return abs(of.matrix) @ distances + ROUNDING * np.abs(of.offset)


class Ranges:
    """Expressions at the coordinates x. Their values are cvxpy's own."""

    def __init__(self, space: Space, x: Array) -> None:
        self._space, self._values = space, space.values(x)
        self._known: dict[int, Any] = {}

    def value(self, expression: Any) -> Array:
        """The value at x."""
        return dense(evaluate(expression, self._values, self._known))

    @np.errstate(all="ignore")
    def of(self, expression: Any, distances: Array) -> tuple[Array, Array]:
        """A real expression's least and greatest values, entry by entry, as the coordinates move by these distances.

        Both are attained, so the range is never too wide. Moves that leave an atom's domain do not count.
        """
        value = self.value(expression).real
        leaves = [(leaf, self.value(leaf), self.radii(leaf, distances)) for leaf in _affine_parts(expression)]
        low = high = value
        for move in _MOVES:
            known = {id(leaf): (move(centre, radius), leaf) for leaf, centre, radius in leaves}
            other = dense(evaluate(expression, self._values, known)).real
            other = np.where(np.isfinite(other), other, value)
            low, high = np.minimum(low, other), np.maximum(high, other)
        own = ROUNDING * np.abs(np.where(np.isfinite(value), value, 0))
        if kind(expression) == "quad_form":  # its terms cancel where the matrix is singular
            vector, matrix = (np.abs(self.value(arg)) for arg in expression.args)
            own = ROUNDING * (vector.ravel() @ matrix @ vector.ravel())
        return low - own, high + own

    def radii(self, expression: Any, distances: Array) -> Array:
        """How far each entry of an affine expression can move."""
        return radii(self._space.affine(expression), distances).reshape(expression.shape)


def _affine_parts(expression: Any) -> Iterator[Any]:
    """The largest affine expressions within one, other than constants."""
    found = bottom_up(expression, lambda node: node.is_affine())
    return (node for node in found if node.is_affine() and not node.is_constant())
