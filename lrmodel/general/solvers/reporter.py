"""What the methods for the general form tell the driver, from whichever frame they work in."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Request
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.general.form.cones import Power, Rotated
from lrmodel.general.form.frames import RUN_AWAY
from lrmodel.general.form.framing import frame_at
from lrmodel.general.form.general import DualPoint, General, Point
from lrmodel.general.form.program import Multipliers
from lrmodel.general.form.structures import projected, witnesses
from lrmodel.general.solvers.polish import polished, without_noise
from lrmodel.linalg.arrays import Array

_REPORT_EVERY = 400
_PROJECTIONS = 3
_MOST_FRAMES = 6
_MISFIT = 2.0**6  # the factor by which a unit must change to make a new frame worth another solve
_NEGLIGIBLE = 1e-6  # of a row's or the objective's unit: this may be the solver's error, where 0 is meant
_SMALL = 1e-3  # of the objective's unit: below this, the cost of such errors can matter to the value
LEAST_SIZE = 1e-9  # of the objective's unit: margins that cost less than `tol` of this are lost in rounding


class Estimate(NamedTuple):
    """Where a solver has got to in the present frame, and its relative error there."""

    x: Array
    error: float


class Reporter:
    """Counts the steps of all the splittings of one solve, and makes its candidates.

    Attributes
    ----------
    frame
        The one that the points and multipliers given to it are in.
    best
        The least value of a feasible point that it has made, in the user's units.
    """

    def __init__(self, form: General, request: Request) -> None:
        self.form, self.request, self.frame = form, request, form.frame
        self.best = math.inf
        self._steps = self._reported = 0
        self._frames = 1

    def tick(self) -> bool:
        """Count a step. True if the driver should hear of it: now and then, and at a limit."""
        self._steps += 1
        waited = self._steps - self._reported >= min(max(self._reported, 50), _REPORT_EVERY)
        return waited or self.at_limit

    def count(self, steps: int) -> None:
        """Count the steps of a conic solver."""
        self._steps += steps

    @property
    def steps_left(self) -> int:
        """The steps until the limit."""
        return self.request.max_iterations - self._steps

    @property
    def at_limit(self) -> bool:
        """Whether the next candidate is the last."""
        return self.steps_left <= 0 or self.request.seconds_left <= 0

    def reframe(self, estimate: Estimate | None) -> bool:
        """Move to the frame about an estimate if its units are very different, and say whether that was done."""
        if estimate is None or self._frames == _MOST_FRAMES or not np.abs(estimate.x).max() < RUN_AWAY:
            return False
        frame = frame_at(self.frame, self.frame.in_source(estimate.x), estimate.error, self.form.exact)
        if not _MISFIT < frame.distance(self.frame) < math.inf:
            return False
        self.frame, self._frames = frame, self._frames + 1
        return True

    def size(self, value: float, least: float = LEAST_SIZE) -> float:
        """What `tol` is relative to where the frame's objective has this value, in the frame's unit."""
        frame, tolerance = self.frame, self.request.tolerance
        whole = frame.value(value)
        size = abs(whole) * tolerance.relative(whole) / tolerance.tol / frame.unit
        return max(min(size, max(abs(value), 1)), least)  # an offset in the objective must not widen the margins

    def progress(self, x: Array | None, dual: Multipliers | None = None) -> Candidate:
        """A candidate for an iterate on the way. The last one is made feasible if that can be done."""
        if x is None:
            return self.candidate(None, dual)
        return self.candidate(self.feasible(x)[0] if self.at_limit else Point(self.frame.outward(x)), dual)

    def candidate(self, point: Point | None, dual: Multipliers | None = None, final: bool = False) -> Candidate:
        """A candidate that accounts for the steps since the last."""
        steps, self._reported = self._steps - self._reported, self._steps
        return Candidate(point, dual and DualPoint(self.frame, *dual), dual is not None, steps, final=final)

    def feasible(self, x: Array, y: Array | None = None, rho: Array | None = None) -> tuple[Point, float]:
        """A feasible point near x and its value in the frame's unit, or else x and infinity."""
        frame, form = self.frame, self.frame.scaled
        given = Point(frame.outward(x), y=None if y is None else frame.multipliers(y), rho=rho)
        if not np.isfinite(given.x).all():
            return given, math.inf
        best = self._judged(given) if form.convex else (given, math.inf)
        if best[1] == math.inf:
            best = self._cleaned(given, polished(frame, x))
        if best[1] == math.inf or 0 < abs(best[1]) < _SMALL * frame.unit:
            zero = 100 * self._error(x) if best[1] == math.inf else _NEGLIGIBLE
            if zero <= _NEGLIGIBLE:
                best = min(best, self._cleaned(given, polished(frame, x, zero)), key=lambda pair: pair[1])
        # A high power, which takes such cones, is this small while its argument is not yet negligible.
        if 0 < abs(best[1]) < _NEGLIGIBLE**2 * frame.unit and form.rows_of(Rotated, Power).any():
            best = min(best, self._cleaned(given, polished(frame, x, _SMALL)), key=lambda pair: pair[1])
        if self.form.structures and best[1] < math.inf:
            best = self._witnessed(best)
        self.best = min(self.best, best[1])
        return best[0] if best[1] < math.inf else given, (best[1] - frame.value(0)) / frame.unit

    def _witnessed(self, found: tuple[Point, float]) -> tuple[Point, float]:
        """The point with a witness for the rank of each structure, after moving it there if need be."""
        form, admitted = self.form, FEASIBILITY * self.request.tol
        for _ in range(_PROJECTIONS):
            point, value = found
            shown = witnesses(form.structures, point.x, admitted) if value < math.inf else None
            if shown is not None:
                return point._replace(witnesses=shown), value
            x = polished(self.frame, self.frame.inward(projected(form.structures, point.x)))
            found = self._cleaned(point, x)
        return found[0], math.inf

    def _error(self, x: Array) -> float:
        """The most that a row misses its constraint by."""
        bare = self.frame.scaled.constraints_only
        z = bare.A @ x + bare.b
        return max((np.abs(z[rows] - block.prox(z[rows], 1, 0)).max() for rows, block in bare.parts), default=0.0)

    def _cleaned(self, given: Point, x: Array) -> tuple[Point, float]:
        """The point at x, with its negligible entries at exactly 0 if it is then feasible."""
        frame = self.frame
        point = given._replace(x=frame.outward(x))
        cleaned = without_noise(frame, point.x)
        if np.array_equal(cleaned, point.x):
            return self._judged(point)
        best = self._judged(point._replace(x=cleaned))
        if best[1] == math.inf or 0 < abs(best[1]) < _NEGLIGIBLE * frame.unit:
            best = min(best, self._judged(point), key=lambda pair: pair[1])
        return best

    def _judged(self, point: Point) -> tuple[Point, float]:
        return point, self.form.judge(point, self.request.tol)[1]


def zero_bound(reporter: Reporter) -> Generator[Candidate, float, None]:
    """The multipliers 0, if the objective is never negative."""
    if dual := reporter.form.without_multipliers():
        yield Candidate(None, dual, steps=0)
