"""Run the splitting on a convex program, and report to the driver."""

import math
from collections.abc import Callable, Generator

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.general.form.blocks import Free, Soft
from lrmodel.general.form.program import Multipliers, Program
from lrmodel.general.solvers import duals
from lrmodel.general.solvers.reporter import Reporter
from lrmodel.general.solvers.splitting import Splitting
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.normal_equations import NormalEquations

FINEST = 2e-15  # an error that is rounding
MARGIN_SHARE = 0.3  # of `tol`: what the margins may cost
_NEAR = 1e-3  # the error from which margins begin to matter
_DRIFT, _FLAT = 2, 1e-2  # a move this long, relative to x, that changes the objective this little
_TUNE_EVERY = 12


class ConvexRun(Splitting):
    """A splitting that tunes its own penalties and margins.

    Parameters
    ----------
    cost, size
        What the margins may cost, relative to the size that the objective counts as having at each value.
    """

    def __init__(
        self, form: Program, cost: float, equations: NormalEquations | None = None, size: Callable[[float], float] = abs
    ) -> None:
        super().__init__(form, equations)
        self._cost, self._size, self._next_tuning = cost, size, 4
        self._allowed = np.ones(len(form.parts), bool)
        self._anchor: tuple[Array, Array, Array] | None = None  # x, y and rho before there were margins

    def iterate(
        self, target: float, steps: int, reporter: Reporter, private: bool = False
    ) -> Generator[Candidate, float, bool]:
        """Take up to `steps` steps; return whether the error fell to `target`.

        If `private`, x is not a point of the driver's form.
        """
        for _ in range(steps):
            self.step()
            if self.iterations >= self._next_tuning:
                self._next_tuning += min(max(4, self.iterations // 2), _TUNE_EVERY + self.iterations // 10)
                if self.error < _NEAR or self._next_tuning > 100:
                    self.set_margins()
                self.adapt()
            if reporter.tick():
                yield reporter.progress(
                    None if private else self.x, self.dual() if reporter.at_limit and not private else None
                )
            if not math.isfinite(self.error):
                break
            if self.error <= target:
                return True
        return False

    def set_margins(self) -> None:
        """Fit the margins to the present iterate. They change only if they are well off."""
        form = self.form
        if self._cost and not all(isinstance(block, Soft | Free) for _, block in form.parts):
            self._anchor = self._anchor or (self.x, self.y, self.rho)
            self._undo_drift(*self._anchor)
            loss = self._cost * self._size(form.objective(self.x))
            margins = self._allowed * duals.margins(form, form.A @ self.x + form.b, loss)
            if not np.allclose(margins, self.margins, rtol=0.5, atol=0):
                self.use_margins(margins)

    def _undo_drift(self, x: Array, y: Array, rho: Array) -> None:
        """Go back to this iterate if margins have since pushed x far along a flat direction, and drop those margins.

        A margin rewards slack. Where the solutions are unbounded, there is no end to it.
        """
        form = self.form
        if np.abs(self.x - x).max() <= _DRIFT * (1 + np.abs(x).max()):
            return
        before, now = form.A @ x + form.b, form.A @ self.x + form.b
        grown = np.array(
            [block.extent(now[rows]) > _DRIFT * block.extent(before[rows]) + 1 for rows, block in form.parts]
        )
        value = form.objective(x)
        if (grown & self._allowed).any() and abs(form.objective(self.x) - value) <= _FLAT * max(abs(value), 1):
            self._allowed &= ~grown
            self.rho = rho
            self.start(x, y)
        else:
            self._anchor = self.x, self.y, self.rho

    def widen_margins(self, cost: float) -> None:
        """Let the margins cost this much, which makes rougher multipliers feasible."""
        self._cost = max(self._cost, cost)
        self.set_margins()

    def dual(self, hurried: bool = False) -> Multipliers:
        """The multipliers, made feasible if that can be done."""
        return duals.repaired(self.form, self.equations, self.x, self.y, self.margins, 0.01 if hurried else 0.7)

    def close(self, steps: int, reporter: Reporter, first: float) -> Generator[Candidate, float, bool]:
        """Offer ever more accurate pairs, for up to `steps` steps; return whether rounding was reached.

        The first is offered at an error of `first` times `tol`.
        """
        self.set_margins()
        end, target = self.iterations + steps, min(first * reporter.request.tol, 0.3 * self.error)
        while True:
            near_rounding = target < 100 * FINEST
            patience = min(end - self.iterations, max(50, self.iterations // 2) if near_rounding else steps)
            reached = yield from self.iterate(max(target, FINEST), patience, reporter)
            # A few more steps cost less than a laborious repair, unless those have failed to help.
            hurried = reached and self.error > 3e-4 * reporter.request.tol
            point, _ = reporter.feasible(self.x, self.y, self.rho)
            gap = yield reporter.candidate(point, self.dual(hurried), final=near_rounding)
            if 1e3 * self.error < gap < 100 * self._cost and gap > reporter.request.tol:  # the margins cost too much
                self._cost *= 0.3
                self.set_margins()
                target = 0.01 * reporter.request.tol
                continue
            if not reached or (target <= FINEST and self.iterations > 10):
                return near_rounding
            self.set_margins()
            target = 0.2 * max(self.error, 0.01 * target)
