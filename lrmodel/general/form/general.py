"""Any problem as the driver sees it: a program in the user's units, and the judge of its points."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from lrmodel.core.form import Form
from lrmodel.core.rounding import Enclosure
from lrmodel.general.form.blocks import Zero
from lrmodel.general.form.cones import Nonnegative
from lrmodel.general.form.frames import Frame
from lrmodel.general.form.program import Program
from lrmodel.general.form.structures import Structure
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.normal_equations import NormalEquations

_FAINT = 1e-6  # of the largest multiplier


class Point(NamedTuple):
    """Values of the user's variables, followed by those that the program adds.

    `ray` is a direction along which the objective falls for ever. `y` and `rho` are the multipliers and
    penalties that a later solve can go on from. `witnesses` show the rank of each of the form's `structures`.
    """

    x: Array
    ray: Array | None = None
    y: Array | None = None
    rho: Array | None = None
    witnesses: tuple[Any, ...] = ()


class DualPoint(NamedTuple):
    """Multipliers y and the x that minimises their Lagrangian, both in `frame`, where they can be checked accurately.

    If `ray`, they are for the objective 0.
    """

    frame: Frame
    x: Array
    y: Array
    ray: bool = False

    def least_multipliers(self) -> Array:
        """y without what the linear rows' multipliers cancel among themselves, as those of redundant equations can."""
        form, sizes = self.frame.scaled, np.abs(self.y)
        linear = form.rows_of(Zero) | (form.rows_of(Nonnegative) & (form.counts > 1))
        rows = np.flatnonzero(linear & (sizes > _FAINT * sizes.max(initial=0, where=linear)))
        y, A = self.y.copy(), form.A[rows]
        if len(rows) > 1:
            y[rows] = A @ NormalEquations(A).factorise(np.ones(len(rows)))(A.T @ y[rows])
        return y


class Judge(Protocol):
    """Evaluates points on the user's own expressions."""

    nonnegative: bool
    """Whether the objective is a sum of terms that are never negative."""

    def __call__(self, point: Point, tol: float) -> tuple[Array, float]:
        """x within the variables' own bounds, and its value with any repair charged; infinite unless it is feasible."""

    def objective(self, x: Array) -> float:
        """The objective at x, whether that is feasible or not."""

    def enclosure(self, x: Array, y: Array | None) -> Enclosure:
        """The objective at x up to rounding, with that of each constraint times its multiplier in y."""


@dataclass(frozen=True, eq=False)
class General(Form):
    """Minimise a program, whose objective is the user's without its constant term.

    Attributes
    ----------
    frame
        The one that the data suggest. Solvers begin there.
    exact
        Whether they must keep to frames that an exact proof can follow.
    """

    family = "general"

    frame: Frame
    judge: Judge = field(repr=False)
    structures: tuple[Structure, ...] = ()
    exact: bool = False

    @property
    def program(self) -> Program:
        """The problem in the user's units."""
        return self.frame.source

    @property
    def convex(self) -> bool:
        """Whether every block is convex."""
        return self.program.convex

    @property
    def name(self) -> str:
        if self.convex:
            return "a convex problem"
        return "a problem with a rank constraint" if self.program.boundable else "a nonconvex problem"

    def refuse(self, method: str) -> None:
        if method == "conic" and any(self.program.ranks()):
            raise ValueError(
                "a conic solver cannot impose a rank constraint; use the default method, or solve a convex "
                'relaxation such as lrmodel.relax(problem, "perspective")'
            )

    def without_multipliers(self) -> DualPoint | None:
        """The dual point 0, if that shows the bound 0."""
        zero = DualPoint(self.frame, self.frame.inward(0 * self.program.c), 0 * self.program.b)
        return zero if self.judge.nonnegative else None
