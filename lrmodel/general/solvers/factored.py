"""Descent on G, where the only constraint is Z = G Gᴴ. A step needs no decomposition, unlike one of ADMM."""

import itertools
from collections.abc import Generator

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.general.form.blocks import Free
from lrmodel.general.form.program import Program
from lrmodel.general.solvers.reporter import Reporter
from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.linalg.layouts import Eigen

_STEPS = 3000
_EXACT = 1e-13  # of the data: a residual that is little more than rounding


def applies(form: Program) -> bool:
    """Whether the program is a sum of squares in one matrix Z ⪰ 0 of limited rank, whose entries are the variables."""
    bound = [part for part in form.parts if not isinstance(part.block, Free)]
    fits = any(isinstance(block.layout, Eigen) and block.limit and not block.mu for _, _, block in form.ranks())
    if not fits or len(bound) != 1 or form.c.any():
        return False
    own = form.A[bound[0].rows]
    return bool((np.diff(own.indptr) == 1).all()) and np.array_equal(np.sort(own.indices), np.arange(len(form.c)))


def descend(form: Program, z: Array, reporter: Reporter) -> Generator[Candidate, float, tuple[Array, Array]]:
    """A stationary point and its multipliers, from the leading eigenvectors of Z in the rows z."""
    from lrmodel.linalg import quasi_newton  # it imports numba

    _, rows, block = next(form.ranks())
    layout, own, y = block.layout, form.A[rows], np.zeros_like(form.b)
    inverse, squared = own.power(-1), np.flatnonzero(form.q)
    A, b, q = form.A[squared], form.b[squared], form.q[squared]
    At, back, residual = A.T, inverse.T, b.copy()

    def point(g: Array) -> Array:
        G = g.reshape(layout.shape[0], -1)
        return back @ (layout.pack(G @ adjoint(G)) - form.b[rows])

    def objective(g: Array) -> tuple[float, Array]:
        residual[:] = A @ point(g) + b
        y[rows] = -(inverse @ (At @ (q * residual)))
        gradient = -2 * layout.unpack(y[rows]) @ g.reshape(layout.shape[0], -1)
        return 0.5 * float(residual @ (q * residual)), gradient.ravel()

    values, V = np.linalg.eigh(layout.unpack(z[rows]))
    g = (V * np.sqrt(np.abs(values)))[:, -block.limit :].ravel()
    steps = quasi_newton.descend(objective, g, q.max(initial=0) * np.abs(values).max() or 1.0)
    for g, _ in itertools.islice(steps, _STEPS):
        if residual @ (q * residual) <= _EXACT**2 * (b @ (q * b)):
            break
        if reporter.tick():  # an earlier point could close the gap with half the digits that the last one has
            yield reporter.progress(point(g) if reporter.at_limit else None)
    objective(g)  # the last call may have been at a refused step
    yield reporter.candidate(reporter.feasible(point(g))[0], final=True)
    return point(g), y
