"""Points from some of their distances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.spatial.distance import cdist

from lrmodel.core.answer import Posed
from lrmodel.core.settings import Settings
from lrmodel.data.checks import whole_number
from lrmodel.data.observations import Observations
from lrmodel.general.answer import ProblemDetails, VariablesAnswer
from lrmodel.general.model import Model, declared
from lrmodel.general.presentation import Presentation
from lrmodel.language import atoms
from lrmodel.linalg.arrays import Array
from lrmodel.models.recipes.fitting import fit, observe_square


@dataclass(frozen=True)
class DistanceDetails(ProblemDetails):
    """The points and their distances, or None if there is no solution.

    Attributes
    ----------
    points
        One row for each, centred, along their principal axes. Any rotation or reflection fits as well.
    distances
        All of them, squared if the data were, in the data's container.
    """

    points: Any
    distances: Any


class _Guessing(Model):
    """A declared model that has a start of its own."""

    def __init__(self, problem: cp.Problem, shown: Presentation, guess: Callable[[], Array]) -> None:
        super().__init__(problem)
        self._shown, self._guess = shown, guess

    def _pose(self, settings: Settings, start: Any, show: Callable[[str], None]) -> Posed:
        return super()._pose(settings, self._guess() if start is None else start, show)


def distance_completion(
    data: Any, dimension: int | None = None, *, weights: Any = None, squared: bool = False
) -> Model:
    """Find points whose distances match a matrix with gaps.

    The variable is the points' Gram matrix G ⪰ 0, of rank at most `dimension`. The objective is
    Σ w·(G_ii + G_jj − 2G_ij − D²_ij)² over the observed entries. `details` has the points and the distances.

    Parameters
    ----------
    data
        Square. One triangle is enough, if the other is missing rather than 0.
    weights
        A matrix. 0 means missing, and infinity exact.
    squared
        Whether `data` holds squared distances already.
    """
    found = observe_square(data, weights, "data")
    _check(found)
    n, off = found.pattern.shape[0], found.pattern.rows != found.pattern.cols
    i, j, w = found.pattern.rows[off], found.pattern.cols[off], None if found.weights is None else found.weights[off]
    G = cp.Variable((n, n), name="G", PSD=True)
    objective, constraints = fit(G[i, i] + G[j, j] - 2 * G[i, j], found.values[off] ** (1 if squared else 2), w)
    # This term is 0 for centred points, which every fit has a copy of. As a constraint it would leave the
    # feasible set without an interior, and the bound weak.
    typical = 1.0 if w is None or np.isinf(w).all() else w[np.isfinite(w)].mean()
    objective += 16 * typical / n * cp.sum_squares(cp.sum(G, axis=0))
    shown = Presentation(G, found.labels, partial(_details, dimension, squared))
    if dimension is None:
        return declared(cp.Problem(cp.Minimize(objective), constraints), shown)
    constraints.append(atoms.rank(G) <= whole_number("dimension", dimension, 1))
    lengths = found.pattern.sparse(np.sqrt(found.values) if squared else found.values)
    return _Guessing(cp.Problem(cp.Minimize(objective), constraints), shown, partial(_along_paths, lengths, dimension))


def _along_paths(lengths: Any, dimension: int) -> Array:
    """The Gram matrix from classical scaling of the shortest paths. Unlike the relaxation's, it has no folds."""
    points = _points(-0.5 * shortest_path(lengths, directed=False) ** 2, dimension)
    return points @ points.T


def _points(G: Array, count: int) -> Array:
    """Centred points with nearly this Gram matrix, along their first `count` principal axes."""
    values, vectors = np.linalg.eigh(G - G.mean(axis=0) - G.mean(axis=1)[:, None] + G.mean())
    return (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :count]


def _check(found: Observations) -> None:
    """Refuse what cannot be distances, and distances that leave some points unrelated to the others."""
    (n, _), i, j, values = found.pattern.shape, found.pattern.rows, found.pattern.cols, found.values
    if values.dtype.kind == "c":
        raise TypeError("distances must be real")
    mirrored = found.pattern.dense(values)[j, i]
    for bad, rule in (
        (values < 0, "distances cannot be negative"),
        ((i == j) & (values != 0), "a point's distance from itself is 0"),
        ((values == 0) & (mirrored != 0), "its mirror image is not 0; mark a missing distance with NaN"),
    ):
        if bad.any():
            k = np.argmax(bad)
            raise ValueError(f"data has {values[k]} at {found.labels.place(i[k], j[k])}, but {rule}")
    count, part = connected_components(found.pattern.sparse(np.ones(len(i))), directed=False)
    if count > 1 or n < 2:
        names = found.labels.name(0, 0), found.labels.name(0, int(np.argmax(part != part[0])))
        raise ValueError("no chain of known distances joins the points {!r} and {!r}".format(*names))


def _details(dimension: int | None, squared: bool, answer: VariablesAnswer, general: ProblemDetails) -> DistanceDetails:
    if (G := answer.matrix()) is None:
        return DistanceDetails(**vars(general), points=None, distances=None)
    points = _points(G, answer.rank() if dimension is None else dimension)
    distances, labels = cdist(points, points, "sqeuclidean" if squared else "euclidean"), answer.present.labels
    if labels.axes[0] is not None:
        import pandas as pd

        points = pd.DataFrame(points, index=labels.axes[0])
    return DistanceDetails(**vars(general), points=points, distances=labels.wrap(distances))
