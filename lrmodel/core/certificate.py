"""What a certificate returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.rounding import Enclosure


class Evidence(StrEnum):
    """What a bound rests on."""

    FLOAT = "float"
    """A feasible dual point, checked in floating point by a full factorisation."""
    PROBABILISTIC = "probabilistic"
    """The same, with a random norm test that errs with probability below 1e-12."""
    NONE = "none"
    """Nothing: the bound is infinite."""


@dataclass(frozen=True, eq=False)
class Upper:
    """A point and its objective value.

    Attributes
    ----------
    value
        At least the objective of `point`, and infinite unless that is feasible.
    repair
        How far the solver's proposal had to be moved to become feasible, relative to the data.
    """

    point: Any
    value: float
    repair: float = 0.0


@dataclass(frozen=True, eq=False)
class Lower:
    """A lower bound on the optimum, and the dual point that shows it.

    Attributes
    ----------
    scaling
        What the proposed dual point was divided by to make it feasible.
    estimate
        Where no bound was established, what it might have been. This proves nothing.
    rounding
        What was taken off the bound since the dual point is feasible only if the problem's numbers move by rounding.
    """

    bound: float = -math.inf
    evidence: Evidence = Evidence.NONE
    dual: Any = None
    scaling: float = 1.0
    estimate: float = -math.inf
    rounding: float = 0.0


class Certificate(Protocol):
    """What the driver needs for one type of form. A module with these functions will do."""

    def origin(self, form: Any) -> Candidate:
        """What is known before any solver runs."""

    def upper(self, form: Any, point: Any, tol: float) -> Upper:
        """The objective of a point, made feasible if that can be done."""

    def settle(self, form: Any, best: Upper, tol: float) -> Upper:
        """The best point, in the form in which to hand it over."""

    def lower(
        self,
        form: Any,
        candidate: Candidate,
        tol: float,
        rng: np.random.Generator,
        worthwhile: Callable[[float], bool],
    ) -> Lower:
        """A bound from a dual point. Costly tests are skipped if that bound would not be `worthwhile`."""

    def enclosure(self, form: Any, upper: Upper, lower: Lower) -> Enclosure:
        """The range of a feasible point's value up to rounding, with that of each constraint times its multiplier.

        It is asked for seldom: where `tol` leaves the gap open, and the solver makes no progress.
        """

    def is_cheap(self, form: Any) -> bool:
        """Whether to bound every candidate."""
