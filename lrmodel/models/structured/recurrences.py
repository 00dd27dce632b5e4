"""Rank limits that ask series to obey one recurrence, or polynomials to share a factor.

There a singular value at the level of rounding shows nothing: any long, smooth series has one, however far it is from
a sum of few exponentials. So such a limit counts as met only near the projection on some poles or some factor.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.core.rounding import ROUNDING
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Layout
from lrmodel.linalg.marquardt import descend
from lrmodel.linalg.normal_equations import NormalEquations, Solve
from lrmodel.models.structured import certificate
from lrmodel.models.structured.form.affine import StructureMap
from lrmodel.models.structured.form.problem import Fit
from lrmodel.models.structured.form.scaling import StructuredScaling
from lrmodel.models.structured.form.shifts import find_polynomials, find_series
from lrmodel.models.structured.solvers.search import space_for

_ACCURACY, _MOST_STEPS = 1e-10, 100


@dataclass(frozen=True, eq=False)
class Recurrence:
    """The limited matrix is `structure`(p), for the parameters p = `matrix` @ x + `offset`."""

    matrix: Any
    offset: Array
    structure: StructureMap
    rank: int

    def projected(self, x: Array) -> Array:
        """See `Structure`."""
        found = self._nearest(x)
        return x if found is None else self._moved(x, found[1])

    def witness(self, x: Array, admitted: float) -> Fit | None:
        """See `Structure`. A witness holds the poles or the factor."""
        found = self._nearest(x)
        return found[0] if found is not None and self._is_near(x, found[1], admitted) else None

    def confirmed(self, x: Array, witness: Fit, tol: float) -> Array | None:
        """See `Structure`."""
        scaled = self._projection(x)
        fit = certificate.upper(scaled.form, witness, tol).point
        if fit is None or not self._is_near(x, scaled.unit * fit.values, FEASIBILITY * tol):
            return None
        return self._moved(x, scaled.unit * fit.values)

    def _nearest(self, x: Array) -> tuple[Fit, Array] | None:
        """A local solution of the projection, and its parameters in the user's units; None if none is found."""
        scaled = self._projection(x)
        form, space, best = scaled.form, space_for(scaled.form), None
        for model in space.near(form.data):
            trial = space.at(model, space.softnesses[-1])
            for better in itertools.islice(descend(trial, _ACCURACY, form.noise), _MOST_STEPS):
                trial = better
            if trial.cost < (math.inf if best is None else best.cost):
                best = trial
        if best is None:
            return None
        fit = best.fit()
        return fit, fit.values * scaled.unit

    def _parameters(self, x: Array) -> Array:
        """p."""
        return self.matrix @ x[: self.matrix.shape[1]] + self.offset

    def _projection(self, x: Array) -> StructuredScaling:
        """The problem of finding the nearest parameters whose matrix has the rank."""
        return StructuredScaling.of(self._parameters(x), np.ones(len(self.offset)), self.structure, self.rank)

    def _is_near(self, x: Array, exact: Array, admitted: float) -> bool:
        """Whether the parameters at x are these, up to rounding or to a share of their variation."""
        p = self._parameters(x)
        terms = abs(self.matrix) @ np.abs(x[: self.matrix.shape[1]]) + np.abs(self.offset)
        allowed = ROUNDING * np.linalg.norm(terms) + admitted * np.linalg.norm(p - p.mean())
        return bool(np.linalg.norm(exact - p) <= allowed)

    def _moved(self, x: Array, exact: Array) -> Array:
        """x with the least change that gives it these parameters."""
        layout, rows, solve = self._least_squares
        x = x.copy()
        for _ in range(2):  # the second step takes out the first one's ridge
            x[: rows.shape[1]] += solve(rows.T @ layout.pack(exact - self._parameters(x)))
        return x

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_least_squares"}

    @cached_property
    def _least_squares(self) -> tuple[Layout, Any, Solve]:
        layout = Layout(self.offset.shape, np.iscomplexobj(self.matrix) or np.iscomplexobj(self.offset))
        rows = sp.csr_array(layout.pack_rows(self.matrix))
        return layout, rows, NormalEquations(rows).factorise(np.ones(rows.shape[0]))


def find(matrix: Any, offset: Array, shape: tuple[int, ...], rank: int) -> Recurrence | None:
    """The recurrence in a rank limit on the matrix whose entries are `matrix` @ x + `offset`, if there is one."""
    varies = np.diff(matrix.indptr) > 0
    unknowns = np.count_nonzero(np.bincount(matrix.indices))
    if not 0 < rank < min(shape) or offset[~varies].any() or 2 * unknowns > len(offset):
        return None
    # Entries are one parameter if they agree at a random point.
    probe = (matrix @ np.random.default_rng(0).random(matrix.shape[1]))[varies]
    _, firsts, places = np.unique(probe, return_index=True, return_inverse=True)
    rows, index = np.flatnonzero(varies)[firsts], np.full(len(offset), -1)
    index[varies] = places
    if not len(rows) or not np.array_equal(offset[rows][places], offset[varies]):
        return None
    index = index.reshape(shape)
    if not (find_series(index, rank) or find_polynomials(index, rank)):
        return None
    return Recurrence(matrix[rows], offset[rows], StructureMap.picking(index, len(rows)), rank)
