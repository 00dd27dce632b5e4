"""Ways to read a real vector as something with magnitudes: entries, singular values or eigenvalues.

`pack` is an isometry, so proximal steps on the magnitudes are proximal steps on the vector.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse

from lrmodel.linalg.arrays import Array, adjoint, as_real, power_of_two
from lrmodel.linalg.tracking import Tracker

Change = Callable[[Array], Array]

# Through the Gram matrix, a singular value this small, relative to the largest, is still right to 1e-12 of that.
_GRAM_REACH = 1e-4
_SMALL = 12  # an order up to which a plain decomposition is the fastest


@dataclass(frozen=True)
class Layout:
    """A real or complex array as a vector; its magnitudes are those of its entries.

    With a `tracker`, a matrix layout starts each `change` from the last one's vectors. The result
    is then exact only as the calls' arguments settle, which suits a solver and never a certificate.
    """

    shape: tuple[int, ...]
    is_complex: bool = False
    tracker: Tracker | None = field(default=None, compare=False, repr=False)

    def tracked(self) -> Self:
        """The same layout with a tracker of its own."""
        return replace(self, tracker=Tracker())

    @property
    def size(self) -> int:
        """The length of the vector."""
        return math.prod(self.shape) * (1 + self.is_complex)

    def pack(self, X: Array) -> Array:
        """The vector."""
        return as_real(np.ascontiguousarray(X if self.is_complex else X.real, self._dtype).ravel())

    def unpack(self, v: Array) -> Array:
        """The array."""
        return np.ascontiguousarray(v).view(self._dtype).reshape(self.shape)

    def pack_rows(self, matrix: Any) -> Any:
        """`pack` of each column of a sparse matrix."""
        if not self.is_complex:
            return matrix.real
        order = np.arange(self.size).reshape(2, -1).T.ravel()
        return scipy.sparse.vstack([matrix.real, matrix.imag], format="csr")[order]

    def magnitudes(self, v: Array) -> Array:
        """The magnitudes, to full accuracy."""
        return np.abs(self.unpack(v)).ravel()

    def largest(self, v: Array) -> float:
        """The largest magnitude, to full accuracy."""
        return float(self.magnitudes(v).max())

    def change(self, v: Array, change: Change) -> Array:
        """The vector with the same directions and changed magnitudes."""
        s = self.magnitudes(v)
        return self.pack(self.unpack(v).ravel() * (change(s) / np.where(s > 0, s, 1)))

    @property
    def _dtype(self) -> type:
        return complex if self.is_complex else float


class Length(Layout):
    """One magnitude: the Euclidean length."""

    def magnitudes(self, v: Array) -> Array:
        return np.array([math.sqrt(v @ v)])


class Singular(Layout):
    """The singular values of a matrix, descending."""

    def magnitudes(self, v: Array) -> Array:
        return np.linalg.svd(self.unpack(v), compute_uv=False)

    def largest(self, v: Array) -> float:
        """From the Gram matrix, which is several times faster and loses no digits of this one."""
        unit = power_of_two(np.abs(v).max())
        X = self.unpack(v / unit)
        gram = adjoint(X) @ X if self.shape[0] > self.shape[1] else X @ adjoint(X)
        return unit * math.sqrt(np.linalg.eigvalsh(gram)[-1])

    def change(self, v: Array, change: Change) -> Array:
        wide = self.shape[0] < self.shape[1]
        X = self.unpack(v).T if wide else self.unpack(v)
        changed = _through_gram(X, change, self.tracker) if X.shape[1] > _SMALL else None
        if changed is None:
            U, s, Vh = np.linalg.svd(X, full_matrices=False)
            changed = (U * change(s)) @ Vh
        return self.pack(changed.T if wide else changed)


def _through_gram(X: Array, change: Change, tracker: Tracker | None) -> Array | None:
    """Several times faster than an SVD, or None if singular values matter that XᴴX does not resolve."""
    s, new, V = _leading(adjoint(X) @ X, lambda values: np.sqrt(np.maximum(values, 0)), change, tracker)
    resolved = s > _GRAM_REACH * s[0]
    if not new[~resolved].any():
        V = V[:, new != 0]
        return (X @ (V * (new[new != 0] / s[new != 0]))) @ adjoint(V)
    if np.array_equal(new[~resolved], s[~resolved]) and len(s) == len(V):
        V = V[:, new != s]
        return X - (X @ (V * (1 - new[new != s] / s[new != s]))) @ adjoint(V)
    return None


def _leading(H: Array, magnitudes: Change, change: Change, tracker: Tracker | None) -> tuple[Array, Array, Array]:
    """Descending magnitudes from H's eigenvalues, their changed values, and the vectors: the leading ones if enough."""
    values, new, V = (tracker or Tracker())(H, lambda values: change(magnitudes(values)))
    return magnitudes(values), new, V


class Eigen(Layout):
    """The signed eigenvalues, descending, of a Hermitian matrix that is stored by its upper triangle."""

    @property
    def size(self) -> int:
        n = self.shape[0]
        return n * n if self.is_complex else n * (n + 1) // 2

    @cached_property
    def _packing(self) -> Any:
        """Each coordinate is a combination of two places in the full layout, mirrored in the diagonal."""
        n = self.shape[0]
        i, j = np.triu_indices(n)
        places = np.stack([i * n + j, j * n + i], axis=1)
        factors = np.outer(np.where(i == j, 0.5, math.sqrt(0.5)), [1, 1])
        if self.is_complex:
            places, factors = (
                np.vstack([2 * places, 2 * places[i < j] + 1]),
                np.vstack([factors, factors[i < j] * [1, -1]]),
            )
        shape = self.size, Layout(self.shape, self.is_complex).size
        return scipy.sparse.csr_array((factors.ravel(), places.ravel(), np.arange(0, places.size + 1, 2)), shape=shape)

    @cached_property
    def unpacking(self) -> Any:
        """The sparse matrix that takes the vector to the full layout."""
        return self._packing.T.tocsr()

    @cached_property
    def identity(self) -> Array:
        """The identity matrix's vector."""
        return self.pack(np.eye(self.shape[0]))

    def pack(self, X: Array) -> Array:
        """The vector of X's Hermitian part."""
        return self._packing @ super().pack(X)

    def unpack(self, v: Array) -> Array:
        return super().unpack(self.unpacking @ v)

    def pack_rows(self, matrix: Any) -> Any:
        return self._packing @ Layout(self.shape, self.is_complex).pack_rows(matrix)

    def magnitudes(self, v: Array) -> Array:
        return np.linalg.eigvalsh(self.unpack(v))[::-1]

    def change(self, v: Array, change: Change) -> Array:
        _, new, V = _leading(self.unpack(v), lambda values: values, change, self.tracker)
        V = V[:, new != 0]
        return self.pack((V * new[new != 0]) @ adjoint(V))
