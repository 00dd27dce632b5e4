"""Meet equations without leaving the semidefinite cone, by Gauss–Newton steps on a factor.

This works where no margin can: the equations may leave only matrices of low rank, as in phase retrieval.
"""

from collections.abc import Callable

import numpy as np

from lrmodel.general.composite.form import Term
from lrmodel.general.composite.functions.eigenvalues import SemidefiniteTrace
from lrmodel.linalg.arrays import EPS, Array, adjoint, as_real
from lrmodel.linalg.conjugate_gradients import solve_semidefinite

_ROUNDS, _STEPS, _ACCURACY = 6, 100, 1e-5


def on_the_face(x: Array, cone: Term, equations: list[Term], negligible: float) -> Array:
    """A point near x whose matrix in `cone` is G·Gᴴ. Eigenvalues below `negligible` of the largest are taken for 0."""
    function, diagonal = cone.function, cone.gram_diagonal
    assert isinstance(function, SemidefiniteTrace) and diagonal is not None
    values, V = np.linalg.eigh(function.matrix(cone(x)))
    keep = values > negligible * values[-1]
    G = np.ascontiguousarray(V[:, keep] * np.sqrt(values[keep]))
    inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)

    def coordinates(Z: Array) -> Array:
        return inverse * cone.adjoint(as_real(Z.ravel()))

    def pulled_back(errors: list[Array]) -> Array:
        gradient = sum(term.adjoint(error) for term, error in zip(equations, errors, strict=True))
        return as_real((2 * function.matrix(cone.linear(inverse * gradient)) @ G).ravel())

    def normal(d: Array) -> Array:
        half = d.view(G.dtype).reshape(G.shape) @ adjoint(G)
        change = coordinates(half + adjoint(half))
        return pulled_back([term.linear(change) for term in equations])

    others, last = np.where(diagonal > 0, -inverse * cone.adjoint(cone.offset), x), np.inf
    for _ in range(_ROUNDS if keep.any() else 0):
        x = others + coordinates(G @ adjoint(G))
        errors = [term(x) for term in equations]
        error = max(np.abs(each).max() for each in errors)
        if not EPS * np.abs(x).max() < error < 0.5 * last:
            break
        step = solve_semidefinite(normal, -pulled_back(errors), _by_column(values[keep], G), _ACCURACY, _STEPS)
        G, last = G + step.view(G.dtype).reshape(G.shape), error
    return x


def _by_column(values: Array, G: Array) -> Callable[[Array], Array]:
    """The curvature in each column of G grows with its eigenvalue."""
    scales = np.repeat(np.tile(1 / values, len(G)), 2 if G.dtype.kind == "c" else 1)
    return scales.__mul__
