"""From a problem that has been read to a composite form, and back."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from cvxpy.constraints import Inequality, NonNeg

from lrmodel.core.loop import Outcome
from lrmodel.core.tolerance import Objective
from lrmodel.general.composite.bounds import Bounds
from lrmodel.general.composite.elimination import Elimination
from lrmodel.general.composite.form import Composite, Iterate, Level, Multipliers, Term, Unknown
from lrmodel.general.composite.functions.box import Box
from lrmodel.general.composite.functions.eigenvalues import SemidefiniteTrace
from lrmodel.general.composite.functions.norms import NormBall, NormPenalty
from lrmodel.general.composite.terms import term_of, terms_of, without_linear_part
from lrmodel.general.composite.valuation import ExpressionValuation
from lrmodel.language.affine import Affine, stacked
from lrmodel.language.operators import selection
from lrmodel.language.parts import Condition, ProblemReduction, Reading
from lrmodel.language.sums import Sum
from lrmodel.language.trees import curved_atoms
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Layout, Singular

MOST_FREE = 2000  # coordinates of free variables, whose Gram matrix is dense
_MOST_TERMS = 40  # each costs some calls in every iteration
_MOST_SEPARATE = 6  # linear constraints of one kind; more become one term

Duals = Callable[[Multipliers], dict[int, Any]]
"""Takes the form's multipliers to those of some constraints in cvxpy's convention, by id."""


@dataclass(frozen=True, eq=False)
class Composed(ProblemReduction):
    """A problem's composite form, and the way back."""

    reading: Reading
    form: Composite
    valuation: ExpressionValuation
    duals: list[Duals]

    def inward(self, values: dict[int, Array]) -> Iterate:
        x = self.reading.space.coordinates(values)
        for step in self.valuation.eliminations:
            x = x[step.kept]
        return Iterate(x)

    def point(self, point: Iterate) -> dict[int, Array]:
        return self.reading.space.values(self.valuation.coordinates(point.x))

    @property
    def objective(self) -> Objective:
        return self.reading.user_objective()

    def dual(self, outcome: Outcome) -> dict[int, Any] | None:
        lower = outcome.lower
        if lower.dual is None:
            return None
        slope, given = self.reading.slope(lower.bound), lower.dual
        for step in reversed(self.valuation.eliminations):
            given = step.multipliers(given)
        return {key: slope * dual for duals in self.duals for key, dual in duals(given).items()}

    def resumed(self, earlier: "Composed", point: Iterate | None) -> Iterate | None:
        """A point of the same problem at other Parameter values, with its multipliers; None if the terms differ."""
        ours, theirs = ([(type(t.function), t.operator.shape) for t in each.form.terms] for each in (self, earlier))
        same = earlier.reading.problem is self.reading.problem and ours == theirs
        return point if same and len(self.form.levels) == len(earlier.form.levels) else None


def compose(reading: Reading) -> Composed | None:
    """The composite form of a convex problem, or None if some part of it needs cones."""
    if reading.of_kind("rank") or reading.dualised or (objective := terms_of(reading.objective)) is None:
        return None
    builder = _Builder(reading, objective.terms)
    if not builder.add_constraints() or len(builder.terms) > _MOST_TERMS:
        return None
    valuation = ExpressionValuation(reading)
    unknowns = tuple(_unknown(reading, variable) for variable in reading.space.variables)
    terms, levels = tuple(builder.terms), tuple(builder.levels)
    form = Composite(terms, levels, objective.linear, objective.constant, unknowns, valuation)
    while (reduced := _without_a_variable(form)) is not None:
        form = reduced[0]
        valuation.eliminations.append(reduced[1])
    form = replace(form, unknowns=tuple(unknown._replace(owner=_owner(form, unknown)) for unknown in form.unknowns))
    if not all(term.columns.any() for term in form.terms) or len(form.free) > MOST_FREE or form.has_doubtful_direction:
        return None
    return Composed(reading, form, valuation, builder.duals)


def _unknown(reading: Reading, variable: Any) -> Unknown:
    columns, image = reading.space.columns[variable.id], reading.space.affine(variable).matrix
    places = image.indices - columns.start if variable.is_real() and image.nnz == variable.size else None
    return Unknown(columns, variable.shape, places)


def _without_a_variable(form: Composite) -> tuple[Composite, Elimination] | None:
    """A matrix of low rank stays, since its norm is best taken of the variable itself."""
    for unknown in form.unknowns:
        if any(is_spectral(term) and term.columns[unknown.columns].any() for term in form.terms):
            continue
        if (step := Elimination.of(form.terms, form.c, unknown.columns)) is not None:
            c, constant = step.reduced_linear()
            others = (other for other in form.unknowns if other is not unknown)
            unknowns = tuple(other._replace(columns=step.reduced_columns(other.columns)) for other in others)
            levels = tuple(map(step.reduced_level, form.levels))
            return Composite(step.reduced_terms(), levels, c, form.constant + constant, unknowns, form.valuation), step
    return None


def _owner(form: Composite, unknown: Unknown) -> int | None:
    def can_own(k: int) -> bool:
        diagonal = form.terms[k].gram_diagonal
        if diagonal is None or not form.can_scale(k):
            return False
        own = diagonal[unknown.columns]
        return bool(own.all()) and np.count_nonzero(diagonal) == len(own)

    # An error in the gradient is spread over all singular values, so it costs least there.
    places_by_merit = sorted(range(len(form.terms)), key=lambda k: not is_spectral(form.terms[k]))
    return next(filter(can_own, places_by_merit), None)


def is_spectral(term: Term) -> bool:
    """Whether a term is a norm of singular values, or a ball of one."""
    function = term.function
    if isinstance(function, NormPenalty | NormBall):
        return isinstance(function.norm.layout, Singular)
    return isinstance(function, SemidefiniteTrace) and function.weight > 0


@dataclass(eq=False)
class _Builder:
    reading: Reading
    terms: list[Term]
    levels: list[Level] = field(default_factory=list)
    duals: list[Duals] = field(default_factory=list)

    def add_constraints(self) -> bool:
        """Returns whether all could be added."""
        reading, bounds = self.reading, Bounds(self.reading.space.size)
        for kind in ("zero", "nonnegative"):
            others = [condition for condition in reading.of_kind(kind) if not bounds.take(condition)]
            if not all(np.isfinite(condition.of.offset).all() for condition in others):
                return False
            for run in [others] if len(others) > _MOST_SEPARATE else [[condition] for condition in others]:
                self._add_linear(run)
        if (bounds.low > bounds.high).any():
            return False
        self._add_bounds(bounds)
        return (
            all(map(self._add_semidefinite, reading.of_kind("semidefinite")))
            and all(map(self._add_ball, reading.of_kind("norm")))
            and all(map(self._add_level, reading.rest))
        )

    def _add_linear(self, run: list[Condition]) -> None:
        of = stacked([condition.of for condition in run], self.reading.space.size)
        keep = of.occupied()
        of = of.where(keep)
        layout, equal = Layout(of.shape, of.is_complex), run[0].kind == "zero"
        if layout.size:
            box = Box(np.zeros(layout.size), np.full(layout.size, 0.0 if equal else np.inf))
            self.duals.append(partial(_linear_duals, len(self.terms), run, layout, keep))
            self.terms.append(term_of(box, of))

    def _add_bounds(self, bounds: Bounds) -> None:
        boxes = {}
        for span in self.reading.space.columns.values():
            columns = span.start + np.flatnonzero(np.isfinite(bounds.low[span]) | np.isfinite(bounds.high[span]))
            if len(columns):
                boxes[len(self.terms)] = columns
                box = Box(bounds.low[columns], bounds.high[columns])
                self.terms.append(Term(box, selection(columns, len(bounds.low)), np.zeros(len(columns))))
        self.duals.append(partial(_bound_duals, bounds, boxes))

    def _add_semidefinite(self, condition: Condition) -> bool:
        """The nuclear norm of a semidefinite matrix is its trace, so the two become one term."""
        of = condition.of
        if of.is_complex:
            return False
        twins = (k for k, term in enumerate(self.terms) if _is_nuclear_norm_of(term, of))
        place = next(twins, len(self.terms))
        weight = self.terms[place].function.weight if place < len(self.terms) else 0.0  # type: ignore[attr-defined]
        function = SemidefiniteTrace(weight)
        self.terms[place : place + 1] = [term_of(function, of)]
        self.duals.append(partial(_semidefinite_dual, place, condition.source.id, function))
        return True

    def _add_ball(self, condition: Condition) -> bool:
        if isinstance(condition.limit, Affine):
            return self._add_level(condition.source)
        if not 0 < condition.limit < math.inf:
            return False
        assert condition.norm is not None
        self.duals.append(partial(_ball_dual, len(self.terms), condition))
        self.terms.append(term_of(NormBall(condition.norm, condition.limit), condition.of))
        return True

    def _add_level(self, constraint: Any) -> bool:
        if not isinstance(constraint, Inequality | NonNeg) or constraint.size > 1:
            return False
        total = Sum.of(constraint.expr, self.reading.space, 1.0 if isinstance(constraint, Inequality) else -1.0)
        if any(curved_atoms(total.dropped)) or (found := terms_of(total)) is None:
            return False
        found = without_linear_part(found)
        members = found.terms
        places = tuple(range(len(self.terms), len(self.terms) + len(members)))
        self.duals.append(partial(_level_dual, len(self.levels), constraint.id))
        self.levels.append(Level(places, -total.constant - found.constant))
        self.terms += members
        return math.isfinite(self.levels[-1].limit)


def _is_nuclear_norm_of(term: Term, of: Affine) -> bool:
    if not (isinstance(term.function, NormPenalty) and term.function.norm.nuclear) or of.is_lazy:
        return False
    return Affine(term.operator, term.offset, term.function.norm.layout.shape).same(of) and of.is_hermitian()


def _linear_duals(place: int, run: list[Condition], layout: Layout, keep: Array, given: Multipliers) -> dict[int, Any]:
    values = layout.unpack(given.terms[place]) * (1 if run[0].kind == "zero" else -1)
    entries = np.zeros(len(keep), values.dtype)
    entries[keep] = values
    parts = np.split(entries, np.cumsum([condition.of.offset.size for condition in run])[:-1])
    return {condition.source.id: part.reshape(condition.of.shape) for condition, part in zip(run, parts, strict=True)}


def _bound_duals(bounds: Bounds, boxes: dict[int, Array], given: Multipliers) -> dict[int, Any]:
    y = np.zeros_like(bounds.low)
    for place, columns in boxes.items():
        y[columns] = given.terms[place]
    return bounds.duals(y)


def _semidefinite_dual(place: int, key: int, function: SemidefiniteTrace, given: Multipliers) -> dict[int, Any]:
    return {key: function.multiplier(given.terms[place])}


def _ball_dual(place: int, condition: Condition, given: Multipliers) -> dict[int, Any]:
    assert condition.norm is not None
    return {condition.source.id: condition.norm.dual(given.terms[place]) / condition.factor}


def _level_dual(level: int, key: int, given: Multipliers) -> dict[int, Any]:
    return {key: given.levels[level]}
