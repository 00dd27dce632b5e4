"""Try descending values of a positive parameter, each from the fits at the last, and keep the best."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from lrmodel.core.status import CUT_SHORT, Ending

_TIE = 1e-9  # errors this close are equal
_FLAT = 1e-6  # errors this close show no effect of the parameter


class Folds(Protocol):
    """The fits of all the splits at one parameter, each started from its last."""

    def fit(self, parameter: float) -> Ending:
        """Fit at a parameter that is stated for the whole data."""

    def error(self) -> float:
        """The error of those fits on the held-out entries."""

    def solution(self) -> Any:
        """What to keep of those fits if they are the best."""


def first_least(errors: Sequence[float]) -> int:
    """The place of the least error; of equal ones, the first."""
    return int(np.argmax(np.asarray(errors) <= (1 + _TIE) * min(errors)))


@dataclass
class HeldOutSearch:
    """The trials so far.

    Attributes
    ----------
    prefer_small
        Whether the smallest parameter wins among those that predict alike. Otherwise the first does.
    parameters, errors
        What was tried, and its held-out error.
    solution
        That of the folds at the chosen parameter.
    ending
        `TIME` or `INTERRUPTED` if the search was cut short.
    """

    prefer_small: bool = False
    parameters: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    solution: Any = None
    ending: Ending | None = None

    @property
    def best(self) -> int:
        """The place of the chosen parameter."""
        if not self.prefer_small:
            return first_least(self.errors)
        level = (1 + _FLAT) * self.error
        alike = [k for k, error in enumerate(self.errors) if error <= level]
        return min(alike, key=lambda k: self.parameters[k])

    @property
    def chosen(self) -> float:
        """The parameter of the least error."""
        return self.parameters[self.best]

    @property
    def error(self) -> float:
        """The least error."""
        return min(self.errors)

    @property
    def flat(self) -> bool:
        """Whether the parameter made no difference to the error."""
        return len(self.errors) > 1 and max(self.errors) <= (1 + _FLAT) * self.error

    def follow(self, folds: Folds, parameters: Iterable[float], done: Callable[[], bool] = lambda: False) -> None:
        """Try these parameters in turn, until `done` says so after a trial, or a limit or Ctrl-C ends the search."""
        try:
            for parameter in parameters:
                self._try(folds, parameter)
                if self.ending is not None or done():
                    return
        except KeyboardInterrupt:
            if not self.errors:
                raise
            self.ending = Ending.INTERRUPTED

    def interpolated(self) -> float | None:
        """The minimum of the parabola through the best trial and its neighbours, on a logarithmic axis, if any."""
        k = self.best
        if not 0 < k < len(self.errors) - 1:
            return None
        near = slice(k - 1, k + 2)
        bend, slope, _ = np.polyfit(np.log(self.parameters[near]), self.errors[near], 2)
        return math.exp(-slope / (2 * bend)) if bend > _FLAT * self.error else None

    def _try(self, folds: Folds, parameter: float) -> None:
        ending = folds.fit(parameter)
        if ending in CUT_SHORT:
            self.ending = ending
            if self.errors:  # an unfinished fit counts only where there is no other
                return
        self.errors.append(folds.error())
        self.parameters.append(parameter)
        if self.best == len(self.errors) - 1:
            self.solution = folds.solution()


def descending(top: float, ratio: float, hurry: Callable[[], bool]) -> Iterator[float]:
    """`top` times the powers of `ratio`. One is skipped whenever `hurry` says that nothing would be missed."""
    parameter = top
    while True:
        yield parameter
        parameter *= ratio**2 if hurry() else ratio
