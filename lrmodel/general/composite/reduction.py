"""From a problem that has been read to a composite form, and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrmodel.core.loop import Outcome
from lrmodel.general.composite.constraints import ConstraintTerms, Duals
from lrmodel.general.composite.elimination import Elimination
from lrmodel.general.composite.form import Composite, Iterate, Term, Unknown
from lrmodel.general.composite.functions.eigenvalues import SemidefiniteTrace
from lrmodel.general.composite.functions.norms import NormBall, NormPenalty
from lrmodel.general.composite.terms import terms_of
from lrmodel.general.composite.valuation import ExpressionValuation
from lrmodel.language.parts import ProblemReduction, Reading
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Singular

MOST_FREE = 2000  # coordinates of free variables, whose Gram matrix is dense
_MOST_TERMS = 40  # each costs some calls in every iteration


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

    def dual(self, outcome: Outcome) -> dict[int, Any] | None:
        lower = outcome.lower
        if lower.dual is None:
            return None
        slope, given = self.reading.slope(lower.bound), lower.dual
        for step in reversed(self.valuation.eliminations):
            given = step.multipliers(given)
        total: dict[int, Any] = {}
        for key, dual in (pair for duals in self.duals for pair in duals(given).items()):
            total[key] = total.get(key, 0) + slope * dual  # a limit on |z| has one part for each sign
        return total

    def resumed(self, earlier: "Composed", point: Iterate | None) -> Iterate | None:
        """A point of the same problem at other Parameter values, with its multipliers; None if the terms differ."""
        ours, theirs = ([(type(t.function), t.operator.shape) for t in each.form.terms] for each in (self, earlier))
        same = earlier.reading.problem is self.reading.problem and ours == theirs
        return point if same and len(self.form.levels) == len(earlier.form.levels) else None


def compose(reading: Reading, most_free: int = MOST_FREE) -> Composed | None:
    """The composite form of a convex problem, or None if some part of it needs cones."""
    if reading.of_kind("rank") or reading.dualised or (objective := terms_of(reading.objective)) is None:
        return None
    builder = ConstraintTerms(reading, objective.terms, objective.linear)
    if not builder.add_constraints() or len(builder.terms) > _MOST_TERMS:
        return None
    valuation = ExpressionValuation(reading)
    unknowns = tuple(_unknown(reading, variable) for variable in reading.space.variables)
    terms, levels = tuple(builder.terms), tuple(builder.levels)
    form = Composite(terms, levels, builder.linear, objective.constant, unknowns, valuation)
    while (reduced := _without_a_variable(form)) is not None:
        form = reduced[0]
        valuation.eliminations.append(reduced[1])
    form = replace(form, unknowns=tuple(unknown._replace(owner=_owner(form, unknown)) for unknown in form.unknowns))
    if not all(term.columns.any() for term in form.terms) or len(form.free) > min(most_free, MOST_FREE):
        return None
    if form.has_unbalanced_cost or form.has_doubtful_direction:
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
