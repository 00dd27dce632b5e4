"""Choose a parameter for a family whose folds are forms, fitted roughly by its own solvers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from lrmodel.core.form import Form
from lrmodel.core.held_out.search import HeldOutSearch, descending
from lrmodel.core.loop import drive
from lrmodel.core.settings import Settings
from lrmodel.core.solver import Request
from lrmodel.core.status import CUT_SHORT, Ending
from lrmodel.linalg.threads import serial_blas

TIME_SHARE = 0.7  # of a time limit; the final solve needs time too
MOST_FOLDS = 4  # each is a solve of its own at every parameter
_RATIO = 0.5
_WORSE = 1.005  # an error this far above the least is more than the noise of the rough fits
_FAR_WORSE = 1.03
_LEAST_TRIALS = 4  # the first fits are nearly 0, and their errors may go either way


@dataclass
class FormFolds:
    """`Folds` whose solution is the list of each fold's point.

    Attributes
    ----------
    forms
        Gives each fold's problem at a parameter.
    score
        Gives the held-out error of their points together.
    settings
        Those of the rough fits.
    estimate
        Makes a fit from a form and a solver's request, without the driver. By default the form is solved.
    points
        The latest fits, which start the next.
    """

    forms: Callable[[float], list[Form]]
    score: Callable[[list[Any]], float]
    settings: Settings
    estimate: Callable[[Any, Request], Any] | None = None
    points: list[Any] | None = None

    def fit(self, parameter: float) -> Ending:
        """Once a fit is cut short, the other folds take no steps, but each still gets a point."""
        forms = self.forms(parameter)
        starts = self.points or [None] * len(forms)
        settings = self.settings
        points = []
        ending = Ending.CLOSED
        for form, start in zip(forms, starts, strict=True):
            point, ended = self._solve(form, start, settings)
            points.append(point)
            if ended in CUT_SHORT:
                ending = ended
                settings = replace(settings, max_iterations=0)
        self.points = points
        return ending

    def error(self) -> float:
        return self.score(self.solution())

    def solution(self) -> list[Any]:
        assert self.points is not None
        return self.points

    def _solve(self, form: Form, start: Any, settings: Settings) -> tuple[Any, Ending]:
        if self.estimate is None:
            outcome = drive(form, settings, start)
            return outcome.upper.point, outcome.ending
        _, request = settings.choose(form, start)
        try:
            point = self.estimate(form, request)
        except KeyboardInterrupt:
            return self.estimate(form, replace(request, max_iterations=0)), Ending.INTERRUPTED
        return point, Ending.TIME if request.seconds_left <= 0 else Ending.CLOSED


@serial_blas()  # once, and not for each fit
def choose_parameter(folds: FormFolds, top: float, lowest: Callable[[float], float], patience: int) -> HeldOutSearch:
    """Halve the parameter from `top` until `patience` errors in a row were worse, then try once near the best.

    `lowest` says how far down it can pay to go, given the least error so far.
    """
    search = HeldOutSearch(prefer_small=True)
    errors = search.errors

    def done() -> bool:
        worse = min(errors[-patience:]) > _WORSE * search.error
        far_worse = errors[-1] > _FAR_WORSE * search.error
        turned = len(errors) >= _LEAST_TRIALS and (worse or far_worse)
        return turned or search.parameters[-1] < lowest(search.error)

    def falls_as_fast_as_the_parameter() -> bool:
        return len(errors) > 1 and errors[-1] < _RATIO * errors[-2]

    search.follow(folds, descending(top, _RATIO, falls_as_fast_as_the_parameter), done)
    between = search.interpolated()
    if search.ending is None and between is not None:
        search.follow(replace(folds, points=search.solution), [between])
    return search
