"""The leading eigenpairs of a sequence of Hermitian matrices, each close to the one before."""

import math
from collections.abc import Callable

import numpy as np

from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.linalg.operators import GUARD

_WIDEST = 0.4  # of the order: with more vectors, a full decomposition is as fast
_DEGREE = 4
_MOST_GROWTH = 1e9  # of the leading direction in a filter. More would drown the others in its rounding
_REFRESH = 100  # calls after which the least eigenvalue is found anew


class Tracker:
    """Filters the last call's vectors by a Chebyshev polynomial that is small on the unwanted eigenvalues.

    The pairs become exact only as the sequence settles, which suits a solver and never a certificate. The first call
    is exact.
    """

    def __init__(self) -> None:
        self._vectors: Array | None = None
        self._least = self._cut = self._largest = 0.0
        self._age = 0

    def __call__(self, H: Array, change: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
        """Descending eigenvalues, their `change`, and the vectors. Those that are left out would change to 0."""
        enough, self._age = False, self._age + 1
        if self._vectors is not None and self._age < _REFRESH:
            values, V = self._ritz(H, self._vectors)
            new = change(values)
            # An eigenvalue below the filter's interval grows as the leading ones do, and crowds them out.
            enough = not new[-GUARD // 2 :].any() and values[-1] > self._least
        if not enough:
            values, V = _eigenpairs(H)
            new, self._age = change(values), 0
            self._least = values[-1] - 0.5 * abs(values[-1]) if values[-1] < 0 else 0.0
        width = min(int(np.count_nonzero(new)) + GUARD, len(values))
        self._cut, self._largest = values[width - 1], values[0]
        self._vectors = V[:, :width] if width <= _WIDEST * len(H) and self._cut > self._least else None
        return values, new, V

    def _ritz(self, H: Array, V: Array) -> tuple[Array, Array]:
        centre, radius = (self._cut + self._least) / 2, (self._cut - self._least) / 2
        growth = 2 * (self._largest - centre) / radius
        degree = min(_DEGREE, int(math.log(_MOST_GROWTH) / math.log(growth)))
        before, V = V, (H @ V - centre * V) / radius
        for _ in range(degree - 1):
            before, V = V, (H @ V - centre * V) * (2 / radius) - before
        Q = np.linalg.qr(V)[0]
        values, W = _eigenpairs(adjoint(Q) @ (H @ Q))
        return values, Q @ W


def _eigenpairs(H: Array) -> tuple[Array, Array]:
    """Descending. By numpy, like the products: scipy has BLAS threads of its own, which would compete for the cores."""
    values, V = np.linalg.eigh(H)
    return values[::-1], V[:, ::-1]
