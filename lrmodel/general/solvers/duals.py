"""Turn nearly feasible multipliers into feasible ones."""

import numpy as np

from lrmodel.general.form.blocks import Free, Soft
from lrmodel.general.form.equations import Equations
from lrmodel.general.form.program import Multipliers, Program
from lrmodel.linalg.arrays import Array

_ROUNDS = 30
_FAINT = 1e-5  # of the largest multiplier, cost or curvature
_STIFFEST = 1e-4  # the least slack that a row counts as having, relative to the multipliers


def margins(form: Program, z: Array, loss: float) -> Array:
    """A margin for each block, such that together they lower the optimum near z by about `loss`."""
    extents = [0 if isinstance(block, Soft) else block.extent(z[rows]) for rows, block in form.parts]
    return loss / max(int(np.count_nonzero(extents)), 1) / np.maximum(extents, 1e-2)


def on_support(form: Program, x: Array, y: Array) -> Multipliers:
    """`repaired` with the faint multipliers at exactly 0, as those of rows that take no part may have to be."""
    size = max(np.abs(y).max(initial=0), np.abs(form.c).max(initial=0), form.q.max(initial=0))
    support = np.abs(y) > _FAINT * size
    for rows, block in form.parts:  # the rows of one cone or norm stay or go together
        width = block.width(rows.stop - rows.start)
        support[rows] = np.repeat(support[rows].reshape(-1, width).any(axis=1), width)
    return repaired(form, form.equations, x, y * support, np.zeros(len(form.parts)), support=support)


def repaired(
    form: Program,
    equations: Equations,
    x: Array,
    y: Array,
    margins: Array,
    progress: float = 0.7,
    support: Array | None = None,
) -> Multipliers:
    """Remove the Lagrangian's gradient by the least change to y, each entry moving in proportion to its slack.

    What that pushes out of a block's domain is put back, and the rest is tried again while each round
    leaves less than the share `progress` of it. Only the entries in the mask `support` move.
    """
    size = max(np.abs(y).max(initial=0), np.abs(form.c).max(initial=0)) or 1.0
    slack = np.zeros(len(y))
    for (rows, block), margin in zip(form.parts, margins, strict=True):
        slack[rows] = block.slack(y[rows], margin)
    weights = np.clip(slack / size, _STIFFEST, 1) ** 2 * (1 if support is None else support)
    for rows, block in form.parts:
        weights[rows] *= not isinstance(block, Free)
    solve, last, patience = equations.factorise(form.q + weights), np.inf, 2
    gradient, _ = form.stationarity(x, y)
    for _ in range(_ROUNDS):
        change = -solve(gradient)
        x, y = x + change, form.into_domain(y + weights * (form.A @ change))
        gradient, excess = form.stationarity(x, y)
        error = np.abs(gradient).max(initial=0)
        patience = 2 if error < progress * last else patience - 1
        if excess <= 0.3 or not patience:
            break
        last = error
    return Multipliers(x, y)
