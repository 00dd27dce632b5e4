"""Fit an algebraic curve or surface by orthogonal distance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np
from scipy.special import comb

from lrmodel.core.answer import Answer, Factors, Posed
from lrmodel.core.loop import Outcome
from lrmodel.core.result import Result
from lrmodel.core.settings import Settings
from lrmodel.core.tolerance import Objective
from lrmodel.data import containers
from lrmodel.data.checks import whole_number
from lrmodel.data.labels import Labels
from lrmodel.general.model import Model
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.limits import TooLargeError
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.algebraic.form import Algebraic, Curve
from lrmodel.models.algebraic.formulas import formulas
from lrmodel.models.completion.normalise import unit_of

MOST_MONOMIALS = 500
MOST_DERIVATIVES = 1 << 27  # points × monomials × coordinates: 1 GiB of doubles


def algebraic_fit(points: Any, degree: int = 2, *, sphere: bool = False) -> "AlgebraicModel":
    """A model that minimises Σ‖p̂ − p‖², so that one polynomial vanishes at all the corrected points p̂.

    That is, the matrix of their monomials loses rank. The solution is p̂, and `details` gives the polynomial.
    Above degree 1 the only bound is 0, so only a fit without error is `optimal`.

    Parameters
    ----------
    points
        Real and without gaps, one point a row.
    degree
        1 for a line or plane, 2 for a conic or quadric, and so on.
    sphere
        Allow only circles or spheres, and their limits, lines or planes.
    """
    entries, degree = containers.read(points, "points"), whole_number("degree", degree, 1)
    P, (count, d) = entries.values, entries.shape
    if entries.where is not None or P.dtype.kind == "c" or not P.size:
        raise ValueError("points must be a dense, real matrix with one point in each row")
    if not (finite := np.isfinite(P)).all():
        place = entries.labels.place(*np.argwhere(~finite)[0])
        raise ValueError(f"points must be finite and without gaps, but has {P[~finite][0]} at {place}")
    if sphere and degree != 2:
        raise ValueError(f"a sphere has degree 2, not {degree}")
    if (monomials := math.comb(d + degree, d)) > MOST_MONOMIALS or P.size * monomials > MOST_DERIVATIVES:
        raise TooLargeError(
            f"{count:,} points in {d:,} dimensions have {monomials:,} monomials each; the limits are "
            f"{MOST_MONOMIALS} monomials, and {MOST_DERIVATIVES:,} for the product of the three"
        )
    centre = P[0] + (P - P[0]).mean(axis=0)
    unit = unit_of(P - centre)
    form = Algebraic((P - centre) / unit, degree, bool(sphere), centre / unit)
    return AlgebraicModel(form, centre, unit, entries.labels)


class AlgebraicModel(Model):
    """What `algebraic_fit` returns."""

    def __init__(self, form: Algebraic, centre: Array, unit: float, labels: Labels) -> None:
        self._form, self._centre, self._unit, self._labels = form, centre, unit, labels

    @property
    def problem(self) -> NoReturn:
        """There is none."""
        raise ValueError("an algebraic fit has no cvxpy problem: its matrix is not affine in the points")

    variable = problem

    def __repr__(self) -> str:
        return f"<Model: algebraic fit of degree {self._form.degree} to {len(self._form.points):,} points>"

    def _formulas(self) -> list[str]:
        return formulas(self._form.degree, self._form.sphere)

    def _pose(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        curve = start.outcome.upper.point if isinstance(start, Result) else start
        if start is not None and not (
            isinstance(curve, Curve)
            and (curve.points.shape, len(curve.kernel)) == (self._form.points.shape, self._form.basis.shape[1])
        ):
            raise ValueError("start must be a Result of an algebraic fit of the same degree to as many points")
        return Posed(self._form, partial(AlgebraicAnswer, self._form, self._centre, self._unit, self._labels), curve)

    def _publish(self, result: Result) -> None:
        """There is no variable."""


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
    labels: Labels
    outcome: Outcome

    @property
    def objective(self) -> Objective:
        return Objective(self.unit * self.unit)

    def matrix(self) -> Array:
        return self.centre + self.unit * self.outcome.upper.point.points

    def solution(self) -> Any:
        return self.labels.wrap(self.matrix())

    def factors(self) -> Factors:
        X = LowRank.of(self.form.features(self.outcome.upper.point.points)[0])
        X = X.above(self.outcome.tol / 1000 * X.s[0])
        return Factors(X.U, X.s, X.V.T)

    def dual(self) -> None:
        return None

    def details(self) -> AlgebraicDetails:
        curve, E, centre, radius = self.outcome.upper.point, self.form.exponents, None, None
        theta = curve.kernel
        # The binomial theorem gives each monomial of (x − centre)/unit in those of x/unit.
        expansion = (comb(E[:, None], E) * (-self.centre / self.unit) ** (E[:, None] - E).clip(0)).prod(axis=2)
        powers = -math.log2(self.unit) * E.sum(axis=1)
        coefficients = self.form.basis @ theta @ expansion * np.exp2(powers - powers.max())
        coefficients /= coefficients[np.argmax(abs(coefficients))]
        if self.form.sphere and theta[-1]:
            middle = -theta[1:-1] / (2 * theta[-1])
            centre = self.centre + self.unit * middle
            radius = self.unit * float(np.linalg.norm(curve.points[0] - middle))
        distances = self.unit * np.linalg.norm(curve.points - self.form.points, axis=1)
        return AlgebraicDetails(E.copy(), coefficients / np.linalg.norm(coefficients), distances, centre, radius)

    def predict(self, rows: Any, cols: Any) -> Any:
        shape, i, j = self.labels.pairs(rows, cols, self.form.points.shape)
        return self.matrix()[i, j].reshape(shape)[()]

    def value_of(self, variable: Any) -> NoReturn:
        raise KeyError("an algebraic fit has no cvxpy variables")

    def distance(self, other: "AlgebraicAnswer") -> float:
        P, Q = self.outcome.upper.point.points, other.outcome.upper.point.points
        return float(np.linalg.norm(P - Q) / (max(np.linalg.norm(P), np.linalg.norm(Q)) or 1))

    def prove(self) -> NoReturn:
        from lrmodel.checker import ProofError

        raise ProofError(
            "an algebraic fit has no exact proof: its bound is 0, or for degree 1 comes from a floating-point SVD"
        )

    def title(self) -> str:
        (count, d), shape = self.form.points.shape, "a sphere" if self.form.sphere else f"degree {self.form.degree}"
        return f"algebraic fit of {shape} to {count:,} points in {d} dimensions"
