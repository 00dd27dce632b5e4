"""The final check of a point, on the user's own expressions."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from cvxpy.constraints import PSD, SOC, Equality, ExpCone, Inequality, NonNeg, PowCone3D, Zero

from lrmodel.forms.program import cones
from lrmodel.forms.rounding import Enclosure
from lrmodel.forms.tolerance import FEASIBILITY
from lrmodel.language.affine import evaluate
from lrmodel.language.reading import CONES, Reading, is_rank_limit
from lrmodel.linalg.arrays import EPS, Array, adjoint, dense

RANK_TOLERANCE = 1e-3  # of `tol`: the largest σ_{r+1}/σ₁ of a matrix that counts as having rank r
_NUDGE = 1e-6


class Trial:
    """The constraints and the objective of a problem at given values of its variables.

    Parameters
    ----------
    sizes
        The size that the data suggest for each variable's entries, by id. It matters where a variable is 0.
    """

    def __init__(self, reading: Reading, values: Mapping[int, Array], sizes: Mapping[int, float]) -> None:
        self._reading, self._values, self._sizes = reading, values, sizes
        self._known: dict[int, Any] = {}

    def _value(self, expression: Any) -> Array:
        return dense(evaluate(expression, self._values, self._known))

    @np.errstate(all="ignore")
    def objective(self) -> float:
        """The objective to minimise, without its constant; squared if it was one Euclidean norm."""
        total = self._reading.objective
        value = sum(
            float(weights[weights != 0] @ self._value(atom).real.ravel()[weights != 0]) for weights, atom in total.atoms
        )
        if total.linear.any():
            value += float(total.linear @ self._reading.space.coordinates(self._values))
        return value**2 if self._reading.root else value

    def enclosure(self) -> Enclosure:
        """The objective, which is granted no rounding."""
        value = self.objective()
        return Enclosure(value, value)

    @np.errstate(all="ignore")
    def violation(self, constraint: Any, enough: float = 0.0) -> float:
        """By how much a constraint fails, relative to its own terms. Below `enough` it may be overstated.

        For a rank limit this is σ_{r+1}/σ₁, or more if σ_r is far below σ₁.
        """
        if is_rank_limit(constraint):
            return self._rank_error(constraint.args[0].args[0], int(dense(constraint.args[1].value).item()))
        sides = [self._value(arg) for arg in constraint.args]
        error, size = _error(constraint, sides)
        elementwise = isinstance(constraint, Equality | Inequality | Zero | NonNeg)
        violation = np.max(np.where(error == 0, 0, error / size), initial=0)
        if not violation <= (4 * EPS if elementwise else enough):
            # The sides may be small because their terms cancel, or large because they share a constant.
            terms = self._terms(constraint, sides, elementwise)
            size = terms + (np.minimum(size, 1e3 * terms) + 1e-7 * size if elementwise else size)
            for arg, side in zip(constraint.args, sides, strict=True):
                if elementwise and arg.is_constant():  # large terms never excuse missing a constant outright
                    size = np.where(side != 0, np.minimum(size, 1e5 * np.abs(side)), size)
            violation = np.max(np.where(error == 0, 0, error / size))
        return float(violation) if violation == violation else math.inf

    def _rank_error(self, expression: Any, limit: int) -> float:
        X = self._value(expression)
        hermitian = X.shape[0] == X.shape[1] and np.array_equal(X, adjoint(X))
        s = np.linalg.svd(X, compute_uv=False, hermitian=hermitian)
        # A difference such as X − M can vanish, and is then measured against its terms.
        size = max(s.max(initial=0), 1e-4 * np.abs(self._reading.space.affine(expression).offset).max())
        # One huge singular value must not excuse a tail that is as large as the last one kept.
        kept = s[:limit][s[:limit] > 1e-9 * size]
        size = min(size, max(1e3 * kept.min(initial=size), 1e-5 * size))
        return float(s[limit:].max(initial=0) / (size or 1))

    def feasible(self, tol: float) -> bool:
        """Whether every constraint holds, and every atom is within its domain."""
        for constraint in sorted([*self._reading.constraints, *self._reading.domain], key=_cost):
            limit = (RANK_TOLERANCE if is_rank_limit(constraint) else FEASIBILITY) * tol
            if not self.violation(constraint, limit) <= limit:
                return False
        return True

    @cached_property
    def _nudged(self) -> list[dict[int, Array]]:
        """Nearby values: all entries scaled together, and each moved at random in proportion to its size.

        An entry near 0 counts as a tenth of its variable's median, and as much as rounding in the largest needs.
        """
        space, rng = self._reading.space, np.random.default_rng(0)
        x = space.coordinates(self._values)
        sizes = np.abs(x)
        for key, columns in space.columns.items():
            largest = max(sizes[columns].max(initial=0), 1e-4 * self._sizes[key])
            sizes[columns] += min(max(0.1 * np.median(sizes[columns]), 1e-5 * largest), 100 * self._sizes[key])
        steps = [x, *(sizes * rng.choice([-1, 1], len(x)) * rng.uniform(0.5, 1, len(x)) for _ in range(2))]
        return [space.values(x + _NUDGE * step) for step in steps]

    def _terms(self, constraint: Any, sides: list[Array], elementwise: bool) -> Array:
        """The size of a constraint's terms, from how much its sides move when the variables do."""
        size = np.zeros(())
        for values in self._nudged:
            for arg, side in zip(constraint.args, sides, strict=True):
                if not arg.is_constant():
                    moved = np.nan_to_num(np.abs(dense(evaluate(arg, values)) - side), posinf=0) / _NUDGE
                    size = np.maximum(size, moved if elementwise else moved.max())
        return size


def _cost(constraint: Any) -> int:
    return 2 if is_rank_limit(constraint) else int(isinstance(constraint, PSD))


def _error(constraint: Any, sides: list[Array]) -> tuple[Array, Array]:
    """How far a constraint fails, and the size of its sides."""
    if isinstance(constraint, PSD):
        values = np.linalg.eigvalsh(0.5 * (sides[0] + np.swapaxes(sides[0], -1, -2).conj()))
        return np.maximum(-values[..., 0], 0), np.abs(sides[0]).max(axis=(-1, -2))
    if not isinstance(constraint, CONES):
        left, right = (sides[0], sides[1]) if len(sides) == 2 else (-sides[0], np.zeros(()))
        error = np.abs(left - right) if isinstance(constraint, Equality | Zero) else np.maximum(left - right, 0)
        return error, np.nan_to_num(np.maximum(np.abs(left), np.abs(right)), posinf=0)
    if isinstance(constraint, SOC):
        norms = np.linalg.norm(sides[1], axis=constraint.axis) if sides[1].ndim == 2 else np.linalg.norm(sides[1])
        return np.maximum(norms - sides[0].ravel(), 0), np.maximum(norms, np.abs(sides[0].ravel()))
    if isinstance(constraint, ExpCone | PowCone3D):
        v = np.stack([side.ravel() for side in np.broadcast_arrays(*sides)], axis=1)
        alpha = (
            None if isinstance(constraint, ExpCone) else np.broadcast_to(constraint.alpha.value, sides[0].shape or 1)
        )
        cone = cones.Exponential() if alpha is None else cones.Power(alpha.ravel())
        return np.linalg.norm(v - cone.project(v.ravel()).reshape(-1, 3), axis=1), np.linalg.norm(v, axis=1)
    W, z = sides
    axis = constraint.axis if W.ndim == 2 else None
    mean = np.prod(np.maximum(W, 0) ** constraint.alpha.value, axis=axis)
    return np.maximum(np.maximum(np.abs(z) - mean, -W.min(axis=axis)), 0), np.maximum(
        np.abs(z), np.abs(W).max(axis=axis)
    )


class Judge:
    """A program's `judge`: from its x to the user's values, and from their objective back."""

    def __init__(self, reading: Reading, units: Array, objective_unit: float, offset: float) -> None:
        self._reading, self._units, self._objective_unit, self._offset = reading, units, objective_unit, offset
        space = reading.space
        self.sizes = {key: float(units[columns].max(initial=0)) for key, columns in space.columns.items()}
        self._last: tuple[Array, Array, float] | None = None
        self._low, self._high = np.full((2, len(units)), [[-np.inf], [np.inf]])
        simple = [c.of for c in reading.of_kind("nonnegative")]
        simple += [
            space.affine(c.expr).scaled(-1.0)
            for c in reading.domain
            if isinstance(c, Inequality) and c.expr.is_affine()
        ]
        for of in simple:
            single = of.where(np.diff(of.matrix.indptr) == 1)
            factors, columns = single.matrix.data.real, single.matrix.indices
            with np.errstate(all="ignore"):
                limits = -single.offset.real / factors / units[columns]
            np.maximum.at(self._low, columns[factors > 0], limits[factors > 0])
            np.minimum.at(self._high, columns[factors < 0], limits[factors < 0])

    def values(self, x: Array) -> dict[int, Array]:
        """The variables' values, by id."""
        return self._reading.space.values(x * self._units)

    def __call__(self, x: Array, tol: float) -> tuple[Array, float]:
        if self._last is None or self._last[0] is not x:
            # Bounds on single entries are met exactly, and a variable that is all but 0 is 0.
            tidy = x.copy()
            for columns in self._reading.space.columns.values():
                if np.abs(x[columns]).max(initial=0) <= 1e-5 * tol:
                    tidy[columns] = 0
            tidy = np.clip(tidy, self._low, self._high) + 0.0
            trial = Trial(self._reading, self.values(tidy), self.sizes)
            value = trial.objective() if np.isfinite(tidy).all() and trial.feasible(tol) else math.inf
            self._last = x, tidy, (value - self._offset) / self._objective_unit if math.isfinite(value) else math.inf
        return self._last[1:]
