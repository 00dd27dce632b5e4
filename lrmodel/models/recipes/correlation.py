"""The nearest correlation matrix."""

from typing import Any

import cvxpy as cp
import numpy as np

from lrmodel.data.checks import whole_number
from lrmodel.data.estimates import coverage_notes
from lrmodel.data.observations import Observations
from lrmodel.general.model import Model, declared
from lrmodel.general.presentation import Presentation
from lrmodel.language import atoms
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.recipes.fitting import Gaps, fit, observe_square


def nearest_correlation(data: Any, rank: int | None = None, *, weights: Any = None, fixed: Any = None) -> Model:
    """Minimise Σ w|X − data|² over correlation matrices: X ⪰ 0 with a unit diagonal.

    Parameters
    ----------
    data
        Square, real or complex, perhaps with gaps.
    rank
        An upper limit on X's rank.
    weights
        A matrix. 0 means missing, and infinity fixed.
    fixed
        A boolean matrix of the entries to keep as they are. The diagonal is 1 regardless.
    """
    found = observe_square(data, weights, "data")
    shape, where, w = found.pattern.shape, (found.pattern.rows, found.pattern.cols), found.weights
    if fixed is not None:
        if np.shape(fixed) != shape or not np.isin(fixed, (0, 1)).all():
            raise ValueError(f"fixed must be a boolean matrix of the shape {shape}")
        w = np.where(np.asarray(fixed, bool)[where], np.inf, 1 if w is None else w)
    if w is not None:
        w = np.where(np.isinf(w) & (where[0] == where[1]), 0, w)
    X = cp.Variable(shape, name="X", **{"hermitian" if found.values.dtype.kind == "c" else "symmetric": True})
    objective, constraints = fit(X[where], found.values, w)
    constraints += [X >> 0, cp.diag(X) == 1]
    if rank is not None:
        constraints.append(atoms.rank(X) <= whole_number("rank", rank))
    return declared(cp.Problem(cp.Minimize(objective), constraints), Presentation(X, found.labels, notes=_notes(found)))


def _notes(found: Observations) -> tuple[str, ...]:
    """Where no data reach. An entry speaks for its mirror image too, and the diagonal says nothing."""
    known = np.zeros(found.pattern.shape, bool)
    known[found.pattern.rows, found.pattern.cols] = True
    known |= known.T
    np.fill_diagonal(known, False)
    np.fill_diagonal(known, known.any(axis=0) | (len(known) == 1))
    rows, cols = (index.astype(np.int32) for index in np.nonzero(known))
    return tuple(coverage_notes(Gaps(Pattern(found.pattern.shape, rows, cols)), found.labels))
