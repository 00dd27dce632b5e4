"""Fit an algebraic curve or surface by orthogonal distance."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from lrmodel.core.answer import Posed
from lrmodel.core.result import Result
from lrmodel.core.settings import Settings
from lrmodel.data import containers
from lrmodel.data.checks import whole_number
from lrmodel.data.labels import Labels
from lrmodel.general.model import Model
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.limits import TooLargeError
from lrmodel.models.algebraic.answer import AlgebraicAnswer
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
    entries = containers.read(points, "points")
    degree = whole_number("degree", degree, 1)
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
        self._form = form
        self._centre = centre
        self._unit = unit
        self._labels = labels

    @property
    def problem(self) -> NoReturn:
        """There is none."""
        raise ValueError("an algebraic fit has no cvxpy problem: its matrix is not affine in the points")

    variable = problem

    def __repr__(self) -> str:
        return f"<Model: algebraic fit of degree {self._form.degree} to {len(self._form.points):,} points>"

    def _formulas(self) -> list[str]:
        return formulas(self._form.degree, self._form.sphere)

    def _start(self, start: Any) -> Curve:
        curve = start.outcome.upper.point if isinstance(start, Result) else start
        shape, features = self._form.points.shape, self._form.basis.shape[1]
        if isinstance(curve, Curve) and curve.points.shape == shape and len(curve.kernel) == features:
            return curve
        raise ValueError("start must be a Result of an algebraic fit of the same degree to as many points")

    def _pose(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        answer = partial(AlgebraicAnswer, self._form, self._centre, self._unit, self._labels)
        return Posed(self._form, answer, None if start is None else self._start(start))

    def _publish(self, result: Result) -> None:
        """There is no variable."""
