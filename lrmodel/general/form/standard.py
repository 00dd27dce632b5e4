"""A convex program in the standard form of Clarabel, which takes it without cvxpy."""

import math
import time
from typing import Any, NamedTuple

import clarabel
import numpy as np
import scipy.sparse as sp

from lrmodel.general.form import lifting
from lrmodel.general.form.blocks import Free, Penalty
from lrmodel.general.form.cones import Cone
from lrmodel.general.form.frames import RUN_AWAY
from lrmodel.general.form.program import Program, with_entries
from lrmodel.linalg.arrays import Array

_MOST_STEPS = 200
# The share of the way to the boundary that a step may go. Long steps can jam against exponential and power cones.
_REACHES = (0.99, 0.8)
_STALLED = ("InsufficientProgress", "NumericalError")


class Solution(NamedTuple):
    """What a conic solver returns, which is no evidence. Without a point x, y may separate the constraints."""

    x: Any
    y: Array
    steps: int
    converged: bool = True

    @property
    def has_point(self) -> bool:
        """Whether there is an x, and it has not run away."""
        return self.x is not None and bool(np.abs(self.x).max(initial=0) < RUN_AWAY)


class StandardForm:
    """Minimise over (x, t) with G·(A x + b, t) + h in cones. Each square gets a copy of its row in t."""

    def __init__(self, form: Program) -> None:
        self._form, (height, width) = form, form.A.shape
        self._cones: list[Any] = []
        self._own: list[tuple[slice, Array]] = []  # each part's entries of t, and their weights in its norm
        rows, columns, entries, offsets, curvatures = [], [], [], [], []
        first_row = first_own = 0
        for part, block in form.parts:
            size, is_square = part.stop - part.start, isinstance(block, Free)
            own = lifting.copies(size * form.q[part].any()) if is_square else lifting.lifting(block, size)
            rows.append(own.rows + first_row)
            columns.append(own.columns + np.where(own.columns < size, part.start, height + first_own - size))
            entries.append(own.entries)
            offsets.append(own.h)
            curvatures.append(form.q[part][: own.own] if is_square else np.zeros(own.own))
            self._cones += [_cone(*cone) for cone in own.cones]
            self._own.append((slice(width + first_own, width + first_own + own.own), own.norm))
            first_row, first_own = first_row + len(own.h), first_own + own.own
        self._rows, self._columns = (np.concatenate([np.zeros(0, int), *each]) for each in (rows, columns))
        self._entries, self._h = (np.concatenate([np.zeros(0), *each]) for each in (entries, offsets))
        self._count = width + first_own
        diagonal = np.concatenate([np.zeros(width), *curvatures])
        used = np.flatnonzero(diagonal)
        self._P = sp.csc_array(
            (diagonal[used], used, np.searchsorted(used, np.arange(self._count + 1))), (self._count,) * 2
        )
        self._A = self._matrix()

    def solve(
        self,
        margins: Array | None = None,
        inset: float = 0.0,
        accuracy: float = 1e-8,
        steps: int = _MOST_STEPS,
        seconds: float = math.inf,
        size: float = 1.0,
    ) -> Solution:
        """Solve with these margins for the multipliers, and with each cone's rows kept inside it by `inset`.

        Clarabel's accuracy is absolute below 1, so the objective is divided by its expected `size`.
        """
        form, (height, width) = self._form, self._form.A.shape
        costs, slopes, b = np.zeros(self._count), np.zeros(height), form.b.copy()
        margins = np.zeros(len(form.parts)) if margins is None else margins
        for (rows, block), (own, norm), margin in zip(form.parts, self._own, margins.tolist(), strict=True):
            if isinstance(block, Penalty):
                costs[own] = block.less(margin) * norm
            elif isinstance(block, Cone):
                inward = block.inward(rows.stop - rows.start)
                slopes[rows] = -margin * inward
                b[rows] -= inset * inward
        costs[:width] = form.c + form.At @ slopes
        constants = np.concatenate([b, np.zeros(self._count - width)])
        h = self._h + np.bincount(self._rows, self._entries * constants[self._columns], len(self._h))

        P = with_entries(self._P, self._P.data / size)
        deadline, taken = time.perf_counter() + seconds, 0
        for reach in _REACHES:
            settings = _settings(accuracy, min(steps - taken, _MOST_STEPS), deadline, reach)
            found = clarabel.DefaultSolver(P, costs / size, self._A, h, self._cones, settings).solve()
            status, taken = str(found.status), taken + found.iterations
            if status not in _STALLED:
                break
        multipliers = size * np.array(found.z)
        y = -np.bincount(self._columns, self._entries * multipliers[self._rows], height)[:height]
        y[form.rows_of(Free)] = 0
        if "Infeasible" in status:
            return Solution(None, y * ("Primal" in status), taken)
        return Solution(np.array(found.x[:width]), y + slopes, taken, "Solved" in status)

    def _matrix(self) -> Any:
        """−G·diag(A, I) by columns. Each nonzero of G takes one row of that."""
        A, own = self._form.A, np.arange(len(self._form.c), self._count)
        pointers = np.concatenate([A.indptr, A.nnz + 1 + np.arange(len(own))])
        counts = np.diff(pointers)[self._columns]
        places = np.repeat(pointers[self._columns] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        entries = np.concatenate([A.data, np.ones(len(own))])[places] * np.repeat(-self._entries, counts)
        rows, columns = np.repeat(self._rows, counts), np.concatenate([A.indices, own])[places]
        order = np.argsort(columns, kind="stable")
        starts = np.searchsorted(columns[order], np.arange(self._count + 1))
        matrix = sp.csc_array((entries[order], rows[order], starts), (len(self._h), self._count))
        matrix.sum_duplicates()
        return matrix


def _cone(name: str, parameter: float) -> Any:
    return clarabel.ExponentialConeT() if name == "ExponentialConeT" else getattr(clarabel, name)(parameter)


def _settings(accuracy: float, steps: int, deadline: float, reach: float) -> Any:
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = accuracy
    settings.max_iter, settings.time_limit = max(steps, 1), max(deadline - time.perf_counter(), 1e-3)
    settings.max_step_fraction = reach
    settings.chordal_decomposition_enable = False  # the completed multipliers are less accurate
    return settings
