"""An algebraic fit's answer: the corrected points and their polynomial."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from scipy.special import comb

from lrmodel.core.answer import Answer, Factors, refuse_proof, relative_distance
from lrmodel.core.loop import Outcome
from lrmodel.core.tolerance import Objective, rank_threshold
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.algebraic.form import Algebraic


@dataclass(frozen=True, eq=False)
class AlgebraicDetails:
    """The fitted polynomial Σ coefficients[k]·Π x ** exponents[k], in the data's coordinates.

    Attributes
    ----------
    coefficients
        Of norm 1, with the largest positive.
    distances
        How far each point was moved.
    centre, radius
        Of a sphere. None for other fits, and where the best sphere is a plane.
    """

    exponents: Array
    coefficients: Array
    distances: Array
    centre: Array | None
    radius: float | None

    def to_dict(self) -> dict[str, Any]:
        """The details by name."""
        return dict(vars(self))


@dataclass(frozen=True, eq=False)
class AlgebraicAnswer(Answer):
    """See `Result`. `factors` are those of the corrected points' features, in centred and scaled coordinates."""

    form: Algebraic
    centre: Array
    unit: float
    point_labels: Labels
    outcome: Outcome

    @property
    def objective(self) -> Objective:
        return Objective(self.unit * self.unit)

    def matrix(self) -> Array:
        return self.centre + self.unit * self.outcome.upper.point.points

    @property
    def labels(self) -> Labels:
        return self.point_labels

    def factors(self) -> Factors:
        X = LowRank.of(self.form.features(self.outcome.upper.point.points)[0])
        X = X.above(rank_threshold(self.outcome.tol) * X.s[0])
        return Factors(X.U, X.s, X.V.T)

    def dual(self) -> None:
        return None

    def details(self) -> AlgebraicDetails:
        curve, E = self.outcome.upper.point, self.form.exponents
        theta = curve.kernel
        # The binomial theorem gives each monomial of (x − centre)/unit in those of x/unit.
        expansion = (comb(E[:, None], E) * (-self.centre / self.unit) ** (E[:, None] - E).clip(0)).prod(axis=2)
        powers = -math.log2(self.unit) * E.sum(axis=1)
        coefficients = self.form.basis @ theta @ expansion * np.exp2(powers - powers.max())
        coefficients /= coefficients[np.argmax(abs(coefficients))]
        centre = radius = None
        if self.form.sphere and theta[-1]:
            middle = -theta[1:-1] / (2 * theta[-1])
            centre = self.centre + self.unit * middle
            radius = self.unit * float(np.linalg.norm(curve.points[0] - middle))
        distances = self.unit * np.linalg.norm(curve.points - self.form.points, axis=1)
        return AlgebraicDetails(E.copy(), coefficients / np.linalg.norm(coefficients), distances, centre, radius)

    def value_of(self, variable: Any) -> NoReturn:
        raise KeyError("an algebraic fit has no cvxpy variables")

    def distance(self, other: "AlgebraicAnswer") -> float:
        return relative_distance(self.outcome.upper.point.points, other.outcome.upper.point.points)

    def prove(self) -> NoReturn:
        refuse_proof(
            "an algebraic fit has no exact proof: its bound is 0, or for degree 1 comes from a floating-point SVD"
        )

    def title(self) -> str:
        count, d = self.form.points.shape
        shape = "a sphere" if self.form.sphere else f"degree {self.form.degree}"
        return f"algebraic fit of {shape} to {count:,} points in {d} dimensions"
