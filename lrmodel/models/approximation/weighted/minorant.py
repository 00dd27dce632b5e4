"""Splittings of a weighted objective into a convex part and a part that the truncated SVD minimises."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.definite import factorised, shifted
from lrmodel.models.approximation.forms.blocks import separable_below
from lrmodel.models.approximation.weighted.form import Weighted

_ROOM = 1e-9  # keeps the excess positive, far above the rounding in M
_BISECTIONS = 9  # find the largest multiple to 4%, at one factorisation each


class Multiplier(NamedTuple):
    """A dual point of a `Weighted` form: y on the pattern, for the `Minorant` with this M, or for none."""

    y: Array
    M: Array | None


@dataclass(frozen=True, eq=False)
class Minorant:
    """The objective as eᴴE e + Σ N|e|² + ridge·‖X‖², where E is positive definite.

    M = N + ridge has rank 1 as a matrix, so that √M∘X has the rank of X. With gaps that needs N = 0.

    Attributes
    ----------
    M
        On the pattern.
    excess
        E, or its diagonal if that is all.
    solve
        y ↦ E⁻¹y.
    """

    M: Array
    excess: Any
    solve: Any

    @classmethod
    def of(cls, form: Weighted, M: Array) -> "Minorant | None":
        """The splitting with this M, or None if it is not one."""
        if not (M > 0).all():
            return None
        if form.complete:
            grid = M.reshape(form.shape)
            if not np.allclose(np.outer(grid[:, 0] / grid[0, 0], grid[0]), grid, rtol=1e-14, atol=0):
                return None
        elif np.any(M - form.ridge):
            return None
        if form.coupling is None:
            E = form.weights - (M - form.ridge)
            return cls(M, E, lambda y: y / E) if (E > 0).all() else None
        solve = factorised(E := shifted(form.coupling, -M))
        return solve and cls(M, E, solve)


def minorants(form: Weighted) -> list[Minorant]:
    """Splittings that are worth a try, the likeliest first: with rows and columns rescaled, and without."""
    if not form.complete:
        found = [Minorant.of(form, np.full(len(form.pattern), form.ridge))]
    else:
        total = (1 - _ROOM) * form.weights + form.ridge
        scaled = (1 - 1e-13) * separable_below(total.reshape(form.shape)).ravel()
        plain = np.full_like(scaled, min(total.min(), scaled.max()))
        shapes = [scaled] if (scaled >= (1 - 1e-6) * plain).all() and form.coupling is None else [scaled, plain]
        found = [_largest(form, M) for M in shapes]
    return [minorant for minorant in found if minorant]


def _largest(form: Weighted, M: Array) -> Minorant | None:
    """Nearly the largest multiple of M, at most 1, that splits the objective."""
    best = Minorant.of(form, M)
    if best is None and form.coupling is not None:
        low, high = -20.0, 0.0  # logarithms of the multiple
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if Minorant.of(form, M * np.exp(middle)) else (low, middle)
        # One step back from the edge keeps E well-conditioned.
        best = Minorant.of(form, M * np.exp(2 * low - high))
    return best
