"""The contract between the driver and a solver."""

import math
import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.tolerance import Tolerance
from lrmodel.data.checks import real_number

Candidates: TypeAlias = Generator[Candidate, float, bool]
"""A solver yields candidates and is sent the relative gap of each: its estimate, or infinity if unknown.

It returns True if it has converged although the gap is open, and False when it can do no better.
"""


@dataclass(frozen=True)
class Request:
    """What the user asked of a solve, as far as a solver needs it. `start` is a point of the form."""

    tolerance: Tolerance
    rng: np.random.Generator
    max_iterations: int
    start: Any = None
    restarts: int | None = None
    deadline: float = math.inf
    solver: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def tol(self) -> float:
        """The relative gap that counts as closed."""
        return self.tolerance.tol

    def number(self, option: str, default: float, at_most: float = math.inf) -> float:
        """A positive option."""
        value = real_number(f"options[{option!r}]", self.options.get(option, default))
        if value > at_most:
            raise ValueError(f"options[{option!r}] must be at most {at_most:g}, not {value:g}")
        return value

    @property
    def seconds_left(self) -> float:
        """The time until the limit; solvers with long steps look at it."""
        return self.deadline - time.perf_counter()


@dataclass(frozen=True)
class Solver:
    """One method for one family of forms.

    Attributes
    ----------
    run
        Yields candidates until the driver closes it.
    serves
        Whether the method applies to a form.
    max_iterations
        The default limit.
    options
        The names it accepts, or None if it passes them on to a cvxpy solver.
    admit
        Raises `TooLargeError` for a form past the method's limit.
    quick
        Whether the form is small enough for the method to join a cross-check unasked.
    parallel_blas
        Whether BLAS may use all cores. That pays only in large dense factorisations. Elsewhere its idle threads,
        of which numpy and scipy each have a set, spin on the cores that the work needs.
    """

    name: str
    run: Callable[[Any, Request], Candidates]
    serves: Callable[[Any], bool]
    max_iterations: int
    options: tuple[str, ...] | None = ()
    admit: Callable[[Any, Request], None] = lambda form, request: None
    quick: Callable[[Any], bool] = lambda form: True
    parallel_blas: Callable[[Any], bool] = lambda form: False
