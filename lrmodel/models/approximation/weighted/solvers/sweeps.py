"""Solve for L and for V in turn, with momentum."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.linalg.lapack import basis
from lrmodel.linalg.rowfit import RowSolution
from lrmodel.models.approximation.weighted.solvers.elimination import Elimination

_WINDOW = 5  # sweeps over which the gain is measured


def sweep(problem: Elimination, V: Array, precision: float) -> Iterator[tuple[Array, RowSolution]]:
    """Iterates of falling cost, until a few sweeps gain less than a relative `precision`.

    Each new row space is carried on along the last move, by Nesterov's schedule. A step that would raise the
    cost is replaced by the plain one, and the schedule starts again.
    """
    fitted, last, run = problem.fit(V), V, 0
    costs = deque([np.inf], _WINDOW + 1)
    while True:
        yield V, fitted
        costs.append(fitted.cost)
        if costs[0] - fitted.cost <= precision * fitted.cost:
            return
        plain = basis(problem.transposed.fit(basis(fitted.L)).L)
        V = basis(plain + run / (run + 3) * (plain - last @ (adjoint(last) @ plain))) if run else plain
        following, last, run = problem.fit(V), plain, run + 1
        if following.cost > fitted.cost and V is not plain:
            V, following, run = plain, problem.fit(plain), 1
        if not following.cost < fitted.cost:
            return
        fitted = following
