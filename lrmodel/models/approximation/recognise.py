"""Recognise a hand-written approximation under a rank limit, so that it gets the approximation methods."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrmodel.core.answer import require_dense_solution
from lrmodel.core.loop import Outcome
from lrmodel.data.labels import Labels
from lrmodel.data.observations import Observations
from lrmodel.general.recognition import MatrixRecognition, RecognisedAnswer
from lrmodel.language.entries import confirm_entries, gather, is_ridge, picks, whole_variable
from lrmodel.language.parts import Reading
from lrmodel.linalg.arrays import Array, dense
from lrmodel.linalg.layouts import Singular
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation.answer import ApproximationAnswer, StatedApproximation
from lrmodel.models.approximation.choice import least_squares, read_norm
from lrmodel.models.approximation.forms.fit import Approximation
from lrmodel.models.approximation.unitary.form import Unitary, UnitaryNorm


def recognise(reading: Reading) -> "ApproximationRecognition | None":
    """The approximation that `reading` spells, if its only constraint is a rank limit on the variable.

    The objective must be weighted squares of single entries, or a nuclear or spectral distance.
    """
    total, limits = reading.objective, reading.of_kind("rank")
    if len(limits) != 1 or len(reading.conditions) != 1 or total.rest or reading.rest or total.linear.any():
        return None
    if (variable := whole_variable(reading, limits[0].of)) is None:
        return None
    found = (_distance if total.norms else _least_squares)(reading, variable, limits[0].limit)
    if found is None:
        return None
    stated, scale = found
    return ApproximationRecognition(reading, stated.normalised(), stated, scale=scale)


def _distance(reading: Reading, variable: Any, rank: int) -> tuple[Approximation, float] | None:
    (of, norm, weight), *others = reading.objective.norms
    part = picks(variable, of)
    if others or reading.objective.squares or not isinstance(norm.layout, Singular) or part is None:
        return None
    whole = of.shape == variable.shape and np.array_equal(part.places, np.arange(variable.size))
    if not whole or (part.factors != part.factors[0]).any():
        return None
    named = read_norm("nuclear" if norm.nuclear else "spectral")
    assert isinstance(named, UnitaryNorm)
    return Unitary(part.values.reshape(variable.shape), rank, named), weight * abs(part.factors[0])


def _least_squares(reading: Reading, variable: Any, rank: int) -> tuple[Approximation, float] | None:
    terms, ridge = [], 0.0
    for of, weights in reading.objective.squares:
        if (part := picks(variable, of)) is None:
            return None
        w = part.weights(weights)
        if is_ridge(variable, part, w):
            ridge += w[0]
        elif len(w):
            terms.append((part, w))
    if (entries := gather(variable, terms)) is None:
        return None
    pattern, values, w = entries
    if not (w > 0).all():
        return None
    scale = float(w[0]) if np.ptp(w) == 0 else 1.0
    found = Observations(pattern, values, w if np.ptp(w) else None, Labels())
    confirm_entries(reading, pattern, values, scale * (1.0 if found.weights is None else found.weights), ridge)
    return least_squares(found, rank, ridge / scale), scale


@dataclass(frozen=True, eq=False)
class ApproximationRecognition(MatrixRecognition):
    """`stated` is the approximation in the user's shape and units."""

    stated: Approximation

    def point(self, point: LowRank) -> dict[int, Array]:
        require_dense_solution(self.variable.shape)
        return {self.variable.id: self.scaling.point(point).dense()}

    def dual(self, outcome: Outcome) -> dict[int, Array] | None:
        """The rank limit's multiplier, in the shape of the limited matrix."""
        if (dual := self.scaling.dual(outcome)) is None:
            return None
        bound = self.scale * self.scaling.objective(outcome.bound)
        Y = dense(dual.Y) * (self.scale * self.reading.slope(bound))
        limit = self.reading.conditions[0]
        upright = limit.of.same(self.reading.space.affine(self.variable))
        return {limit.source.id: Y if upright else Y.T}

    def answer(self, outcome: Outcome) -> "RecognisedApproximation":
        return RecognisedApproximation(StatedApproximation(self.stated), self.scaling, outcome, recognition=self)


@dataclass(frozen=True, eq=False)
class RecognisedApproximation(RecognisedAnswer, ApproximationAnswer):
    """An approximation's answer in terms of the user's problem."""

    def _read(self) -> Reading:
        return self.reading
