"""Choose a positive parameter by the error on held-out entries, going down from a large value."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lrmodel.core.form import Form
from lrmodel.core.loop import drive
from lrmodel.core.settings import Settings
from lrmodel.core.solver import Request
from lrmodel.core.status import CUT_SHORT, Ending
from lrmodel.linalg.threads import serial_blas

_TIME_SHARE = 0.7  # of a time limit; the final solve needs time too
_TIE = 1e-6  # errors this close are equal, and then the smaller parameter wins
_WORSE = 1.005  # an error this far above the least is no noise of the rough fits
_FAR_WORSE = 1.03
_LEAST_TRIALS = 4  # the first fits are nearly 0, and their errors may go either way


@dataclass
class Walk:
    """The trials so far. Each fits every fold, starting from that fold's last fit.

    Attributes
    ----------
    settings
        Those of the rough fits.
    estimate
        Makes a fit from a form and a solver's request, without the driver. By default the form is solved.
    parameters, errors
        What was tried, and its held-out error.
    best
        The first fold's point at the chosen parameter.
    ending
        `TIME` or `INTERRUPTED` if the walk was cut short.
    """

    settings: Settings
    estimate: Callable[[Any, Request], Any] | None = None
    parameters: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    best: Any = None
    ending: Ending | None = None

    @classmethod
    def within(cls, settings: Settings, tol: float, steps: int, estimate: Any = None) -> "Walk":
        """A walk with the seed of a solve and a share of its time."""
        return cls(settings.rough(tol, steps, _TIME_SHARE), estimate)

    @property
    def error(self) -> float:
        """The least error."""
        return min(self.errors)

    @property
    def flat(self) -> bool:
        """Whether the parameter made no difference to the error."""
        return len(self.errors) > 1 and max(self.errors) <= (1 + _TIE) * self.error

    @property
    def chosen(self) -> float:
        """The parameter of the least error."""
        return min(p for p, e in zip(self.parameters, self.errors, strict=True) if e <= (1 + _TIE) * self.error)

    @serial_blas()  # once, and not for each fit
    def down(
        self,
        forms: Callable[[float], list[Form]],
        error: Callable[[list[Any]], float],
        top: float,
        lowest: Callable[[float], float],
        ratio: float,
        patience: int,
    ) -> "Walk":
        """Multiply by `ratio` until `patience` errors in a row were worse, then try once between the best three.

        `forms` gives each fold's problem at a parameter, `error` scores their solutions together, and `lowest`
        says how far down it can pay to go, given the least error so far.
        """
        parameter, points = top, [None] * len(forms(top))
        kept = points
        try:
            while self.ending is None:
                points = self._try(parameter, forms, error, points)
                kept = points if self.chosen == parameter else kept
                turned = min(self.errors[-patience:]) > _WORSE * self.error or self.errors[-1] > _FAR_WORSE * self.error
                if (turned and len(self.errors) >= _LEAST_TRIALS) or parameter < lowest(self.error):
                    break
                # Where the error falls as fast as the parameter, nothing is missed by a longer stride.
                falling = len(self.errors) > 1 and self.errors[-1] < ratio * self.errors[-2]
                parameter *= ratio**2 if falling else ratio
            k = self.parameters.index(self.chosen)
            if self.ending is None and 0 < k < len(self.errors) - 1:
                bend, slope, _ = np.polyfit(np.log(self.parameters[k - 1 : k + 2]), self.errors[k - 1 : k + 2], 2)
                if bend > _TIE * self.error:
                    self._try(math.exp(-slope / (2 * bend)), forms, error, kept)
        except KeyboardInterrupt:  # between fits; `_fit` ends in good order
            if not self.errors:
                raise
            self.ending = Ending.INTERRUPTED
        return self

    def _try(
        self,
        parameter: float,
        forms: Callable[[float], list[Form]],
        error: Callable[[list[Any]], float],
        starts: list[Any],
    ) -> list[Any]:
        points = [self._fit(form, start) for form, start in zip(forms(parameter), starts, strict=True)]
        if self.ending is None or not self.errors:
            self.errors, self.parameters = [*self.errors, error(points)], [*self.parameters, parameter]
            self.best = points[0] if self.chosen == parameter else self.best
        return points

    def _fit(self, form: Form, start: Any) -> Any:
        settings = replace(self.settings, max_iterations=0) if self.ending else self.settings
        if self.estimate is None:
            outcome = drive(form, settings, start)
            point, ending = outcome.upper.point, outcome.ending
        else:
            _, request = settings.choose(form, start)
            try:
                point = self.estimate(form, request)
                ending = Ending.TIME if request.seconds_left <= 0 else Ending.CLOSED
            except KeyboardInterrupt:
                point, ending = self.estimate(form, replace(request, max_iterations=0)), Ending.INTERRUPTED
        if ending in CUT_SHORT:
            self.ending = ending
        return point
