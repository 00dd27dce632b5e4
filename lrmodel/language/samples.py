"""cvxpy's values of expressions at one point, against which lrmodel's own are held."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from lrmodel.language.affine import Affine, Space
from lrmodel.language.describing import describe
from lrmodel.language.internals import kind
from lrmodel.language.trees import Known, apply, evaluate, fold
from lrmodel.linalg.arrays import Array, dense, frozen
from lrmodel.linalg.limits import ENTRIES_PER_STEP, spend

AGREEMENT = 1e-7  # of a function's value. A matrix in single precision is semidefinite to about this
AFFINE_AGREEMENT = 1e-11  # of the terms of an affine expression, with room for sums of millions of them
_LARGEST_SCALE = 1e120
_DRAWN = frozen(np.random.default_rng(0).uniform(-1, 1, 4096))  # seeding takes longer than a small comparison


class Sample:
    """A point x, and the `values` of the variables there, by id.

    Attributes
    ----------
    known
        The values that have been found, or assumed.
    """

    def __init__(self, x: Array, values: dict[int, Array]) -> None:
        self.x, self.values = x, values
        self.known: Known = {}
        self._magnitudes: Known = {}

    @classmethod
    def random(cls, space: Space, size: int, maps: Sequence[Affine]) -> "Sample":
        """A point of this size, whose first entries are the space's, so large that no map's offset hides its matrix."""
        scale = max((_offset_in_steps(affine) for affine in maps), default=0.0) or 1.0
        x = np.clip(scale, 1 / _LARGEST_SCALE, _LARGEST_SCALE) * random_entries(size)
        return cls(x, space.values(x))

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """What is assumed within this block, and all that follows from it, is forgotten after it."""
        before = self.known, self._magnitudes
        self.known, self._magnitudes = {}, {}
        yield
        self.known, self._magnitudes = before

    def assume(self, expression: Any, value: Array) -> None:
        """Let an expression have this value, whatever its arguments are. They need then not be in its domain."""
        self.known[id(expression)] = value, expression
        self._magnitudes[id(expression)] = np.abs(value), expression

    def value(self, expression: Any) -> Array:
        """cvxpy's value."""
        return dense(evaluate(expression, self.values, self.known))

    def magnitude(self, expression: Any) -> Array:
        """The value if no terms cancelled, which is what its rounding is relative to."""

        def without_signs(node: Any, args: list[Any]) -> Any:
            if node.is_constant() or not args:
                return abs(evaluate(node, self.values, self.known))
            return args[0] if kind(node) in ("real", "imag") else abs(apply(node, args))

        return dense(fold(expression, without_signs, self._magnitudes))

    def confirm_maps(self, maps: Sequence[tuple[Any, Affine]]) -> None:
        """Refuse the first expression whose map gives another value."""
        if not maps:
            return
        theirs = _joined([self.value(expression).ravel() for expression, _ in maps])
        spend(sum(1 + affine.offset.size / ENTRIES_PER_STEP for _, affine in maps))
        ours = _joined([affine.operator @ self.x + affine.offset for _, affine in maps])
        if ours.shape == theirs.shape and not differs(ours, theirs, AFFINE_AGREEMENT * np.abs(theirs)).any():
            return
        for expression, affine in maps:
            if affine.offset.size != expression.size:
                raise disagreement(expression, f"{affine.offset.size} entries", expression.size)
            self.confirm(expression, affine(self.x).ravel(), self.value(expression).ravel(), AFFINE_AGREEMENT)

    def confirm(self, expression: Any, ours: Any, theirs: Any, tolerance: float, weights: Array | None = None) -> None:
        """Refuse an expression unless two values of it, or of ⟨weights, expression⟩, agree."""
        if not differs(ours, theirs, tolerance * abs(theirs)).any():
            return
        terms = self.magnitude(expression).ravel()
        terms = terms if weights is None else np.abs(weights) @ terms
        wrong = np.flatnonzero(differs(ours, theirs, tolerance * np.abs(theirs) + AFFINE_AGREEMENT * terms))
        if len(wrong):
            raise disagreement(expression, f"{np.ravel(ours)[wrong[0]]:.9g}", f"{np.ravel(theirs)[wrong[0]]:.9g}")


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def random_entries(size: int) -> Array:
    """Numbers between −1 and 1, the same at every call."""
    return _DRAWN[:size] if size <= len(_DRAWN) else np.random.default_rng(0).uniform(-1, 1, size)


def differs(ours: Any, theirs: Any, allowed: Any) -> Any:
    """Where two values are further apart than allowed. One that overflows, or is subnormal, shows nothing."""
    return np.isfinite(ours) & (abs(ours - theirs) > allowed + sys.float_info.min)


def disagreement(expression: Any, ours: object, theirs: object) -> ValueError:
    """The error for an expression that lrmodel's form and cvxpy evaluate differently."""
    return ValueError(
        f"lrmodel cannot solve a problem with {describe(expression)}: at a test point its own form of that gives "
        f"{ours} and cvxpy's evaluation gives {theirs}, so no claim would be about your problem"
    )


def _offset_in_steps(affine: Affine) -> float:
    """How large x must be for the operator to count as much as the offset."""
    offset = np.abs(affine.offset).max(initial=0)
    slope = offset and affine.row_sizes.max(initial=0)
    return float(offset / slope) if slope and offset < np.inf else 0.0
