"""Constraints as sets and levels, with the way back to their multipliers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from cvxpy.constraints import Inequality, NonNeg

from lrmodel.general.composite.bounds import Bounds
from lrmodel.general.composite.form import Level, Multipliers, Term
from lrmodel.general.composite.functions.box import Box
from lrmodel.general.composite.functions.eigenvalues import SemidefiniteTrace
from lrmodel.general.composite.functions.norms import NormBall, NormPenalty, RowBalls
from lrmodel.general.composite.functions.rules import as_rows, entries
from lrmodel.general.composite.terms import term_of, terms_of, without_linear_part
from lrmodel.language import agreement
from lrmodel.language.affine import Affine, stacked
from lrmodel.language.internals import kind
from lrmodel.language.operators import adjoint_times, selection
from lrmodel.language.parts import MOST_SEPARATE, Condition, Reading
from lrmodel.language.sums import Sum
from lrmodel.language.trees import curved_atoms
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Layout

Duals = Callable[[Multipliers], dict[int, Any]]
"""Takes the form's multipliers to those of some constraints in cvxpy's convention, by id."""


@dataclass(eq=False)
class ConstraintTerms:
    """Adds a reading's constraints to the terms of its objective.

    Attributes
    ----------
    linear
        The objective's linear part.
    duals
        The ways back to the constraints' multipliers.
    """

    reading: Reading
    terms: list[Term]
    linear: Array
    levels: list[Level] = field(default_factory=list)
    duals: list[Duals] = field(default_factory=list)

    def add_constraints(self) -> bool:
        """Returns whether all could be added."""
        reading, bounds = self.reading, Bounds(self.reading.space.size)
        sides = {constraint.id: _both_sides(constraint, reading) for constraint in reading.rest}
        inequalities = [*reading.of_kind("nonnegative"), *(side for pair in sides.values() for side in pair)]
        for conditions in (reading.of_kind("zero"), inequalities):
            others = [condition for condition in conditions if not bounds.take(condition)]
            if not all(np.isfinite(condition.of.offset).all() for condition in others):
                return False
            for run in [others] if len(others) > MOST_SEPARATE else [[condition] for condition in others]:
                self._add_linear(run)
        if (bounds.low > bounds.high).any():
            return False
        self._add_bounds(bounds)
        for condition in reading.of_kind("semidefinite"):
            self._add_semidefinite(condition)
        if not all(map(self._add_ball, reading.of_kind("norm"))):
            return False
        return all(self._add_row_balls(c) or self._add_level(c) for c in reading.rest if not sides[c.id])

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

    def _add_semidefinite(self, condition: Condition) -> None:
        """The nuclear norm of a semidefinite matrix is its trace, so the two become one term."""
        of = condition.of
        twins = (k for k, term in enumerate(self.terms) if _is_nuclear_norm_of(term, of))
        place = next(twins, len(self.terms))
        weight = self.terms[place].function.weight if place < len(self.terms) else 0.0  # type: ignore[attr-defined]
        if not weight and not of.is_lazy and of.is_hermitian() and self.linear[of.matrix.indices].any():
            weight = self._borrow_trace(of)
        function = SemidefiniteTrace(weight, is_complex=of.is_complex)
        self.terms[place : place + 1] = [term_of(function, of)]
        self.duals.append(partial(_semidefinite_dual, place, condition.source.id, function))

    def _borrow_trace(self, of: Affine) -> float:
        """Move a multiple of a matrix's trace from the linear part to its set, which becomes coercive. Returns it."""
        identity = np.eye(of.shape[0]).ravel()
        if identity @ of.offset:
            return 0.0
        trace = adjoint_times(of.operator, identity).real
        weight = float(np.linalg.norm(self.linear[np.unique(of.matrix.indices)]) / (np.linalg.norm(trace) or np.inf))
        self.linear = self.linear - weight * trace
        return weight

    def _add_row_balls(self, constraint: Any) -> bool:
        norms = constraint.args[0]
        if not (isinstance(constraint, Inequality) and kind(norms) == "pnorm" and norms.p == 2):
            return False
        rows = as_rows(norms) if constraint.args[1].is_constant() and norms.shape == constraint.shape else None
        if rows is None or not (rows.is_affine() and rows.is_real()):
            return False
        radii = entries(norms, constraint.args[1])
        if not ((radii > 0) & np.isfinite(radii)).all():
            return False
        agreement.confirm_map(self.reading.space, rows)
        self.duals.append(partial(_row_duals, len(self.terms), constraint, RowBalls(radii)))
        self.terms.append(term_of(RowBalls(radii), self.reading.space.affine(rows)))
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
        sign = 1.0 if isinstance(constraint, Inequality) else -1.0
        total = Sum.of(constraint.expr, self.reading.space, sign)
        if any(curved_atoms(total.dropped)) or (found := terms_of(total)) is None:
            return False
        agreement.confirm_sum(total, constraint.expr, sign)
        found = without_linear_part(found)
        members = found.terms
        places = tuple(range(len(self.terms), len(self.terms) + len(members)))
        self.duals.append(partial(_level_dual, len(self.levels), constraint.id))
        self.levels.append(Level(places, -total.constant - found.constant))
        self.terms += members
        return math.isfinite(self.levels[-1].limit)


def _both_sides(constraint: Any, reading: Reading) -> list[Condition]:
    """The two linear inequalities of |z| ≤ limit, and none for any other constraint."""
    if not (isinstance(constraint, Inequality) and kind(constraint.args[0]) == "abs"):
        return []
    z, limit = constraint.args[0].args[0], constraint.args[1]
    if not (z.is_affine() and z.is_real() and limit.is_affine()):
        return []
    sides = [limit - z, limit + z]
    for side in sides:
        agreement.confirm_map(reading.space, side)
    return [Condition("nonnegative", reading.space.affine(side), constraint) for side in sides]


def _is_nuclear_norm_of(term: Term, of: Affine) -> bool:
    if not (isinstance(term.function, NormPenalty) and term.function.norm.nuclear) or of.is_lazy or of.is_complex:
        return False
    return Affine(term.operator, term.offset, term.function.norm.layout.shape).same(of) and of.is_hermitian()


def _linear_duals(place: int, run: list[Condition], layout: Layout, keep: Array, given: Multipliers) -> dict[int, Any]:
    values = layout.unpack(given.terms[place]) * (1 if run[0].kind == "zero" else -1)
    entries = np.zeros(len(keep), values.dtype)
    entries[keep] = values
    parts = np.split(entries, np.cumsum([condition.of.offset.size for condition in run])[:-1])
    duals: dict[int, Any] = {}
    for condition, part in zip(run, parts, strict=True):
        duals[condition.source.id] = duals.get(condition.source.id, 0) + part.reshape(condition.of.shape)
    return duals


def _bound_duals(bounds: Bounds, boxes: dict[int, Array], given: Multipliers) -> dict[int, Any]:
    y = np.zeros_like(bounds.low)
    for place, columns in boxes.items():
        y[columns] = given.terms[place]
    return bounds.duals(y)


def _semidefinite_dual(place: int, key: int, function: SemidefiniteTrace, given: Multipliers) -> dict[int, Any]:
    return {key: function.multiplier(given.terms[place])}


def _row_duals(place: int, constraint: Any, balls: RowBalls, given: Multipliers) -> dict[int, Any]:
    return {constraint.id: balls.multipliers(given.terms[place]).reshape(constraint.shape)}


def _ball_dual(place: int, condition: Condition, given: Multipliers) -> dict[int, Any]:
    assert condition.norm is not None
    return {condition.source.id: condition.norm.dual(given.terms[place]) / condition.factor}


def _level_dual(level: int, key: int, given: Multipliers) -> dict[int, Any]:
    return {key: given.levels[level]}
