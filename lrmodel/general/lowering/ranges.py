"""How far an expression can move when each variable's entries move a little: a running error bound."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from cvxpy.constraints import PSD, Inequality

from lrmodel.core.rounding import ROUNDING, moved
from lrmodel.language import internals
from lrmodel.language.affine import Affine, Space
from lrmodel.language.trees import bottom_up, curved_atoms, evaluate
from lrmodel.linalg.arrays import Array, adjoint, dense

# A norm or a square is extreme towards 0 and away from it, and a monotone function downwards and upwards.
_MOVES: tuple[Callable[[Array, Array], Array], ...] = (
    lambda values, radii: moved(values, -radii),
    moved,
    np.subtract,
    np.add,
)


def radii(of: Affine, distances: Array) -> Array:
    """How far each entry of an affine map can move with the coordinates, and with the rounding of its constant."""
    return of.magnitudes @ distances + ROUNDING * np.abs(of.offset)


class Ranges:
    """Expressions at the coordinates x. Their values are cvxpy's own."""

    def __init__(self, space: Space, x: Array) -> None:
        self._space, self._values = space, space.values(x)
        self._known: dict[int, Any] = {}
        self._poles: dict[int, tuple[list[Any], Any]] = {}

    def value(self, expression: Any) -> Array:
        """The value at x. It is NaN beyond an atom's pole, by however little."""
        return self._evaluate(expression, self._known)

    def _evaluate(self, expression: Any, known: dict[int, Any]) -> Array:
        if id(expression) not in self._poles:
            atoms = (atom for atom in curved_atoms([expression]) if internals.has_pole(atom))
            self._poles[id(expression)] = [c for atom in atoms for c in internals.domain(atom)], expression
        for constraint in self._poles[id(expression)][0]:
            sides = [dense(evaluate(arg, self._values, known)) for arg in constraint.args]
            if _is_beyond(constraint, sides):
                return np.full(expression.shape, np.nan)
        return dense(evaluate(expression, self._values, known))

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
            other = self._evaluate(expression, known).real
            other = np.where(np.isfinite(other), other, value)
            low, high = np.minimum(low, other), np.maximum(high, other)
        own = ROUNDING * np.abs(np.where(np.isfinite(value), value, 0))
        if internals.kind(expression) == "quad_form":  # its terms cancel where the matrix is singular
            vector, matrix = (np.abs(self.value(arg)) for arg in expression.args)
            own = ROUNDING * (vector.ravel() @ matrix @ vector.ravel())
        return low - own, high + own

    def radii(self, expression: Any, distances: Array) -> Array:
        """How far each entry of an affine expression can move."""
        return radii(self._space.affine(expression), distances).reshape(expression.shape)


def _is_beyond(constraint: Any, sides: list[Array]) -> bool:
    """Whether a condition on the signs of an atom's argument fails at all. Its symmetry is left to the usual test."""
    if isinstance(constraint, PSD):
        Z = sides[0] + adjoint(sides[0])
        roots = np.sqrt(np.abs(np.diagonal(Z, axis1=-2, axis2=-1)))
        roots = np.where(roots > 0, roots, 1)
        return not np.isfinite(Z).all() or np.linalg.eigvalsh(Z / roots[..., None] / roots[..., None, :]).min() < 0
    return isinstance(constraint, Inequality) and not np.all(sides[0].real <= sides[1].real)


def _affine_parts(expression: Any) -> Iterator[Any]:
    """The largest affine expressions within one, other than constants."""
    found = bottom_up(expression, lambda node: node.is_affine())
    return (node for node in found if node.is_affine() and not node.is_constant())
