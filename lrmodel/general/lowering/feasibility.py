"""The one rule for feasible: by how much a point misses each of the user's constraints.

A constraint holds if it does so to rounding. A larger miss is measured against what the variables' *reach* can move
the constraint by. The reach is no more than the size of the variables once their offsets are taken out.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from cvxpy.constraints import PSD, Equality, Zero

from lrmodel.core.rounding import ROUNDING, RUN_OFF, Enclosure, entry_sizes
from lrmodel.core.tolerance import RANK_SHARE
from lrmodel.general.lowering.ranges import Ranges, radii
from lrmodel.general.lowering.residuals import residuals
from lrmodel.language.affine import Affine, stacked
from lrmodel.language.parts import Reading
from lrmodel.language.reading import CONES
from lrmodel.language.trees import is_piecewise_linear
from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.linalg.balancing import balancing

_FARTHEST = 100  # times a variable's unit: the most that its reach can be
_VANISHED = 1e-4  # of its unit: a variable that is this small throughout is taken for 0
_OUTRIGHT = 1e5  # large terms count for at most this many times a constraint's own constant

Kind = Literal["equality", "linear", "curved", "semidefinite", "rank"]


class Miss(NamedTuple):
    """A constraint that fails by more than rounding.

    Attributes
    ----------
    kind
        "linear" is an inequality without curvature, which has no size of its own.
    violation
        The miss relative to the constraint's scale.
    amounts
        What the sizes of the multiplier's entries must be multiplied by, to pay for the repair.
    """

    constraint: Any
    kind: Kind
    violation: float
    amounts: Array | float = 0.0


@dataclass(frozen=True, eq=False)
class Constraints:
    """A problem's constraints, made ready for testing many points.

    Attributes
    ----------
    centre, units
        The offset and the size that the data suggest for each coordinate.
    """

    reading: Reading
    centre: Array
    units: Array

    @cached_property
    def linear(self) -> tuple[list[Any], Array, Affine, Array]:
        """The affine equations and inequalities: each with its first row, all as one map, and which rows are equal."""
        conditions = [c for c in self.reading.conditions if c.kind in ("zero", "nonnegative")]
        sizes = [len(c.of.offset) for c in conditions]
        of = stacked([c.of for c in conditions], len(self.units))
        equal = np.repeat([c.kind == "zero" for c in conditions], sizes).astype(bool)
        return [c.source for c in conditions], np.cumsum([0, *sizes]), of, equal

    @cached_property
    def nonnegative(self) -> bool:
        """Whether the objective is a sum of terms that are never negative."""
        total = self.reading.objective
        if total.linear.any() or total.surrogates:  # a user's function of the singular values has no known sign
            return False
        return all(
            (atom.is_nonneg() and (weights >= 0).all()) or (atom.is_nonpos() and (weights <= 0).all())
            for weights, atom in total.atoms
        )

    @cached_property
    def others(self) -> list[Any]:
        """The constraints that have to be evaluated as cvxpy expressions."""
        norms = [condition.source for condition in self.reading.of_kind("norm")]
        return [c for c in (*norms, *self.reading.rest, *self.reading.domain) if c.size]


class Evaluation:
    """A problem at the coordinates x, where a relative miss of `admitted` is let pass.

    If `lenient`, lines of a matrix that are negligible beside the others are taken for 0. That suits an answer from
    elsewhere, but shows nothing until they have really been set to 0.
    """

    def __init__(self, constraints: Constraints, x: Array, admitted: float, lenient: bool = False) -> None:
        self._constraints, self._reading, self._x = constraints, constraints.reading, x
        self._admitted, self._lenient = admitted, lenient

    @np.errstate(all="ignore")
    def objective(self) -> float:
        """The objective to minimise, without its constant; squared if it was one Euclidean norm."""
        total = self._reading.objective
        terms = (_weighted(weights, self._ranges.value(atom).real) for weights, atom in total.atoms)
        value = sum(terms) + float(total.linear @ self._x)
        if value < 0 and self._constraints.nonnegative:  # terms can cancel inside an atom, as in a divergence
            value = 0.0 if self.enclosure({}).high >= 0 else math.inf
        if math.isnan(value):
            return math.inf
        return value * value if self._reading.root else value

    @np.errstate(all="ignore")
    def enclosure(self, duals: dict[int, Any]) -> Enclosure:
        """The objective up to rounding, with that of each constraint times its multiplier, given by its id."""
        total = self._reading.objective
        linear, spread = float(total.linear @ self._x), float(np.abs(total.linear) @ self._rounding)
        low, high = linear - spread, linear + spread
        for weights, atom in total.atoms:
            least, most = (np.ravel(end) for end in self._ranges.of(atom, self._rounding))
            low += _weighted(weights, np.where(weights > 0, least, most))
            high += _weighted(weights, np.where(weights > 0, most, least))
        ends = Enclosure(max(low, 0) ** 2, high * high) if self._reading.root else Enclosure(low, high)
        return ends.widened(sum(price(duals.get(constraint.id), amounts) for constraint, amounts in self._roundings()))

    def misses(self) -> Iterator[Miss]:
        """The constraints that fail by more than rounding, the cheapest to test first."""
        yield from self._linear_misses()
        reading = self._reading
        found = itertools.chain(
            map(self._other_miss, self._constraints.others),
            (self._semidefinite_miss(c.source, c.of) for c in reading.of_kind("semidefinite")),
            (self._rank_miss(c.source, c.of, c.limit) for c in reading.of_kind("rank")),
        )
        yield from filter(None, found)

    def admits(self, miss: Miss) -> bool:
        """Whether a miss is small enough to be repaired at the cost that its multiplier gives."""
        return miss.violation <= self._admitted * (RANK_SHARE if miss.kind == "rank" else 1)

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self._reading.space, self._x)

    @cached_property
    def _rounding(self) -> Array:
        """How far rounding can move each coordinate.

        The entries of a matrix, or of a vector under a rank limit, are sums of terms as large as their neighbours.
        """
        space, constraints = self._reading.space, self._constraints
        sizes, limited = np.abs(self._x), np.zeros(len(self._x), bool)
        for condition in self._reading.of_kind("rank"):
            limited[condition.of.matrix.indices] = True
        for variable in space.variables:
            if (variable.ndim == 2 and min(variable.shape) > 1) or limited[space.columns[variable.id]].any():
                image = space.affine(variable)
                own = entry_sizes(image(self._x))
                own = own if variable.ndim == 2 else np.maximum(own, np.median(own))
                np.maximum.at(sizes, image.matrix.indices, np.repeat(own, np.diff(image.matrix.indptr)))
        return ROUNDING * np.minimum(sizes, RUN_OFF * (np.abs(constraints.centre) + constraints.units))

    @cached_property
    def _reach(self) -> Array:
        """The size of each coordinate, without its offset. An entry near 0 takes after its neighbours."""
        centre, units = self._constraints.centre, self._constraints.units
        sizes = np.minimum(np.abs(self._x), np.abs(self._x - centre) + units) / units
        for columns in self._reading.space.columns.values():
            if len(own := sizes[columns]):
                vanished = own.max() < _VANISHED
                own += _VANISHED**0.5 if vanished else max(0.1 * np.median(own), 1e-5 * own.max())
        return units * np.minimum(sizes, _FARTHEST)

    @np.errstate(all="ignore")
    def _linear_misses(self) -> list[Miss]:
        constraints, firsts, of, equal = self._constraints.linear
        z = of(self._x)
        errors = np.where(equal, np.abs(z), np.maximum(-z.real, 0))
        if not errors.any() or not (beyond := ~(errors <= radii(of, self._rounding))).any():
            return []
        scales = of.magnitudes @ self._reach
        scales = np.where(of.offset != 0, np.minimum(scales, _OUTRIGHT * np.abs(of.offset)), scales)
        violations = np.where(beyond, np.nan_to_num(errors / scales, nan=np.inf, posinf=np.inf), 0)
        misses = []
        for k in np.unique(np.searchsorted(firsts, np.flatnonzero(beyond), "right") - 1):
            rows = slice(firsts[k], firsts[k + 1])
            kind: Kind = "equality" if equal[firsts[k]] else "linear"
            misses.append(Miss(constraints[k], kind, float(violations[rows].max()), errors[rows]))
        return misses

    @np.errstate(all="ignore")
    def _other_miss(self, constraint: Any) -> Miss | None:
        if isinstance(constraint, PSD):
            return self._semidefinite_miss(constraint, self._reading.space.affine(constraint.args[0]))
        errors, sizes = residuals(constraint, [self._ranges.value(arg) for arg in constraint.args])
        if not errors.any():
            return None
        met = errors <= self._room(constraint, self._rounding) + ROUNDING * sizes
        if met.all():
            return None
        if isinstance(constraint, CONES):
            return Miss(constraint, "curved", _largest(np.where(met, 0, errors / sizes)), errors.max())
        # The sides are no scale: they may be small as their terms cancel, or large as they share a constant.
        scales = self._room(constraint, self._admitted * self._reach) / self._admitted
        scales = np.where(sizes > 2 * errors, np.minimum(scales, _OUTRIGHT * sizes), scales)
        kind: Kind = "linear" if is_piecewise_linear(constraint.args) else "curved"
        kind = "equality" if isinstance(constraint, Equality | Zero) else kind
        return Miss(constraint, kind, _largest(np.where(met, 0, errors / scales)), errors)

    @np.errstate(all="ignore")
    def _room(self, constraint: Any, distances: Array) -> Array:
        """How far a constraint's sides can move towards each other with the coordinates; for a cone, the most."""
        total: Any = 0.0
        for arg in constraint.args:
            if arg.is_affine():
                room = np.nan_to_num(self._ranges.radii(arg, distances), posinf=0)
            else:
                value, (low, high) = self._ranges.value(arg).real, self._ranges.of(arg, distances)
                room = np.nan_to_num(np.maximum(value - low, high - value), posinf=0)
            total = total + (room.max(initial=0) if isinstance(constraint, CONES) else room)
        return np.asarray(total)

    def _semidefinite_miss(self, constraint: Any, of: Affine) -> Miss | None:
        n = of.shape[-1]
        matrices, roundings = (part.reshape(-1, n, n) for part in (of(self._x), radii(of, self._rounding)))
        reaches = (of.magnitudes @ self._reach).reshape(-1, n, n) if self._lenient else np.zeros(len(matrices))
        violation, amounts = 0.0, np.zeros(matrices.shape)
        for k, (Z, rounding, reach) in enumerate(zip(matrices, roundings, reaches, strict=True)):
            Z, rounding, reach = (0.5 * (part + adjoint(np.asarray(part))) for part in (Z, rounding, reach))
            if not np.isfinite(Z).all():
                return Miss(constraint, "semidefinite", math.inf)
            rounding = math.sqrt(n) * (rounding + ROUNDING * np.abs(Z))
            units = balancing(self._sizes(Z) + reach + rounding / self._admitted)
            error = -float(np.linalg.eigvalsh(Z / units)[0])
            if error > (rounding / units).max():
                violation, amounts[k] = max(violation, error), np.diag(error * units.diagonal())
        return Miss(constraint, "semidefinite", violation, amounts) if violation else None

    def _rank_miss(self, constraint: Any, of: Affine, limit: int) -> Miss | None:
        Z, rounding = of(self._x), radii(of, self._rounding).reshape(of.shape)
        if limit >= min(Z.shape) or not Z.any():
            return None
        if not np.isfinite(Z).all():
            return Miss(constraint, "rank", math.inf)
        # Independent errors in the entries add up to about the root of a line's length in a singular value.
        rounding = math.sqrt(max(Z.shape)) * (rounding + ROUNDING * np.abs(Z))
        if _beyond_rank(Z / balancing(rounding), limit)[0] <= 1:
            return None
        sizes = self._sizes(Z) + rounding / (RANK_SHARE * self._admitted)
        error, largest = _beyond_rank(Z / balancing(sizes), limit)
        return Miss(constraint, "rank", error / max(largest, 1))

    def _sizes(self, Z: Array) -> Array:
        """What the entries of a matrix are measured against."""
        sizes = np.abs(Z)
        if not self._lenient:
            return sizes
        rows, columns = (sizes.max(axis=axis) <= self._admitted * sizes.max() for axis in (1, 0))
        return np.where(rows[:, None] | columns, sizes.max(), sizes)

    def _roundings(self) -> Iterator[tuple[Any, Array]]:
        """Each convex constraint, with how far rounding can move it."""
        constraints, firsts, of, _ = self._constraints.linear
        room = np.nan_to_num(radii(of, self._rounding), posinf=0)
        yield from zip(constraints, np.split(room, firsts[1:-1]), strict=False)
        for constraint in [*self._constraints.others, *(c.source for c in self._reading.of_kind("semidefinite"))]:
            yield constraint, self._room(constraint, self._rounding)


def price(dual: Any, amounts: Array | float) -> float:
    """The first-order cost of moving a constraint by these amounts. A cone's multiplier comes in several parts."""
    if dual is None:
        return 0.0
    sizes = np.abs(np.concatenate([np.ravel(part) for part in (dual if isinstance(dual, list) else [dual])]))
    amounts = np.ravel(amounts)
    return float(sizes @ amounts if len(sizes) == len(amounts) else sizes.sum() * amounts.max())


def _largest(violations: Array) -> float:
    return float(np.nan_to_num(violations, nan=np.inf, posinf=np.inf).max())


def _weighted(weights: Array, values: Array) -> float:
    return float(weights[weights != 0] @ np.ravel(values)[weights != 0])


def _beyond_rank(Z: Array, limit: int) -> tuple[float, float]:
    """σ_{r+1} and σ₁."""
    hermitian = Z.shape[0] == Z.shape[1] and np.array_equal(Z, adjoint(Z))
    s = np.linalg.svd(Z, compute_uv=False, hermitian=hermitian)
    return float(s[limit]), float(s[0])
