"""The positions of the observed entries, and products with a matrix that is zero elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import scipy.sparse

from lrmodel.linalg import threads
from lrmodel.linalg.arrays import LANES, Array, adjoint, aligned_zeros, as_real

# Below this many multiply-adds, waking a thread takes longer than the work it would get.
_WORK_PER_THREAD = 700_000
# Up to these m·n and m·n·min(m, n), a matrix is held dense; see `Pattern.small`.
SMALL_CELLS, _SMALL_WORK = 20_000, 250_000
_BLOCK_CELLS = 1 << 16  # a dense block of this size stays in cache


@cache
def _kernels() -> Any:
    """Imported on first use: numba takes longer to load than a small problem takes to solve."""
    from lrmodel.linalg import kernels

    return kernels


def padded_width(k: int, dtype: np.dtype[Any]) -> int:
    """The least width from k up that the kernels accept."""
    lanes = LANES // 2 if dtype.kind == "c" else LANES
    return -(-k // lanes) * lanes


def padded(A: Array) -> Array:
    """A with zero columns added, to a width that the kernels accept. Not a copy if it has one already."""
    width = padded_width(A.shape[1], A.dtype)
    if width == A.shape[1] and A.flags.c_contiguous and A.flags.writeable:
        return A
    wide = aligned_zeros((len(A), width), A.dtype)
    wide[:, : A.shape[1]] = A
    return wide


def _right(R: Array) -> Array:
    """A right factor as the kernels take it.

    Re(l·r̄) = ⟨l, r⟩ and Im(l·r̄) = ⟨l, i·r⟩, so a complex entry is two real ones, in columns 2j and 2j + 1.
    """
    R = padded(R)
    if R.dtype.kind != "c":
        return R
    return as_real(np.stack([R, 1j * R], axis=1).reshape(2 * len(R), -1))


@dataclass(frozen=True, eq=False)
class Pattern:
    """Distinct positions in a matrix, sorted by row and then by column.

    A vector `y` with one number for each position stands for the matrix Y that is zero elsewhere. The
    vectors and factors of one call must have one dtype.
    """

    shape: tuple[int, int]
    rows: Array
    cols: Array

    @classmethod
    def full(cls, shape: tuple[int, int]) -> "Pattern":
        """Every position."""
        return cls(shape, *np.indices(shape, np.int32).reshape(2, -1))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def small(self) -> bool:
        """Whether products go through the dense matrix, which takes less time than a call of a kernel."""
        cells = self.shape[0] * self.shape[1]
        return cells <= SMALL_CELLS and cells * min(self.shape) <= _SMALL_WORK

    @cached_property
    def starts(self) -> Array:
        """Where each row's positions begin, and lastly their number."""
        return np.searchsorted(self.rows, np.arange(self.shape[0] + 1, dtype=self.rows.dtype)).astype(np.int32)

    @cached_property
    def cells(self) -> Array:
        """The positions in the flattened matrix."""
        return self.rows * np.intp(self.shape[1]) + self.cols

    @cached_property
    def flip(self) -> tuple["Pattern", Array]:
        """The transposed pattern, and where each of its entries is in this one."""
        order = self.sparse(np.arange(len(self))).tocsc().data
        return Pattern(self.shape[::-1], self.cols[order], self.rows[order]), order

    def subset(self, keep: Array) -> "Pattern":
        """The positions at which the mask `keep` is true."""
        return Pattern(self.shape, self.rows[keep], self.cols[keep])

    def sparse(self, y: Array) -> Any:
        """Y as a CSR array, zeros included."""
        return scipy.sparse.csr_array((y, self.cols, self.starts), shape=self.shape)

    def dense(self, y: Array) -> Array:
        """Y as a dense array."""
        Y = np.zeros(self.shape, y.dtype)
        Y.ravel()[self.cells] = y
        return Y

    def sample(self, L: Array, R: Array) -> Array:
        """The entries of L Rᴴ at these positions."""
        if self.small:
            return (L @ adjoint(R)).take(self.cells)
        out = np.zeros(len(self), L.dtype)
        if L.shape[1]:
            arguments = as_real(padded(L)), _right(R), as_real(out)
            self._sweep(_kernels().sample, L, lambda _: arguments)
        return out

    def sample_line(self, Z: Array, D: Array, y: Array, w: Array, wp: Array, wq: Array) -> tuple[float, ...]:
        """`kernels.sample_line` for the padded, stacked factors Z = [L; R] and D = [dL; dR]."""
        m = self.shape[0]
        arguments = as_real(Z[:m]), _right(Z[m:]), as_real(D[:m]), _right(D[m:]), as_real(y), w
        outputs = as_real(wp), as_real(wq)
        return threads.added(self._sweep(_kernels().sample_line, Z, lambda _: arguments + outputs))

    def times(self, y: Array, R: Array) -> Array:
        """Y R."""
        return self._multiply(y, None, R, adjoint_too=False)[0]

    def adjoint_times(self, y: Array, L: Array) -> Array:
        """Yᴴ L."""
        return self._multiply(y, L, None)[1]

    def gram_times(self, y: Array, R: Array) -> Array:
        """YᴴY R."""
        return self._multiply(y, None, R)[1]

    def both_times(self, y: Array, L: Array, R: Array, out: Array | None = None) -> tuple[Array, Array]:
        """Y R and Yᴴ L; the first goes into `out`, if that is given."""
        return self._multiply(y, L, R, out=out)

    def gram(self, y: Array) -> Array:
        """YᴴY, dense. Only its upper triangle is meaningful."""
        if self.small:
            return adjoint(Y := self.dense(y)) @ Y
        n = self.shape[1]
        G = np.zeros((n, n), y.dtype)
        full = np.diff(self.starts) > n // 7  # BLAS does a whole row in the time of this many entries
        _kernels().add_outer_products(np.flatnonzero(~full), *self._indices, y, G)
        if full.any():
            rows = self.sparse(y) if full.all() else self.sparse(y)[np.flatnonzero(full)]
            height = max(_BLOCK_CELLS // n, n)
            for first in range(0, rows.shape[0], height):
                block = (rows[first : first + height] if rows.shape[0] > height else rows).toarray()
                G += adjoint(block) @ block
        return G

    @cached_property
    def _indices(self) -> tuple[Array, Array]:
        return self.starts.view(np.uint32), self.cols.astype(np.uint32)

    @cached_property
    def _complex_indices(self) -> tuple[Array, Array]:
        starts, cols = self._indices
        return 2 * starts, np.stack([2 * cols, 2 * cols + 1], axis=1).ravel()

    def _shares(self, width: int) -> int:
        worthwhile = len(self) * max(width, LANES) // _WORK_PER_THREAD
        if worthwhile < 2:
            return 1
        affordable = max(2, len(self) // (64 * self.shape[1]))  # each share sums into its own n × k array
        return threads.shares(min(worthwhile, affordable))

    def _sweep(self, kernel: Any, factor: Array, arguments: Callable[[int], tuple[Any, ...]]) -> list[Any]:
        indices = self._complex_indices if factor.dtype.kind == "c" else self._indices
        count = self._shares(factor.shape[1])
        if count == 1:
            return [kernel(0, self.shape[0], *indices, *arguments(0))]
        cuts = [0, *(int(self.rows[k * len(self) // count]) for k in range(1, count)), self.shape[0]]
        return threads.run(lambda k: kernel(cuts[k], cuts[k + 1], *indices, *arguments(k)), count)

    def _multiply(
        self, y: Array, L: Array | None, R: Array | None, adjoint_too: bool = True, out: Array | None = None
    ) -> tuple[Array, Array]:
        """Y R and Yᴴ L in one pass. Y R stands in for a missing L, and a product that is not asked for is empty."""
        if self.small:
            Y = self.dense(y)
            YR = Y[:0] if R is None else np.matmul(Y, R, out=out)
            if not adjoint_too:
                return YR, Y[:0]
            return YR, adjoint(Y) @ (YR if L is None else L)
        m, n = self.shape
        parts = 2 if y.dtype.kind == "c" else 1
        given = R if L is None else L
        assert given is not None
        k, wide = given.shape[1], padded(given)
        height = 0 if R is None else m
        YR = aligned_zeros((height, wide.shape[1]), y.dtype) if out is None else out
        sums = aligned_zeros((self._shares(k), parts * n * adjoint_too, wide.shape[1]), y.dtype)
        if k:
            left = as_real(YR if L is None else wide)
            right = left if R is None else _right(wide if L is None else R)
            arguments = as_real(y), left, right, as_real(YR)
            fused = L is not None and R is not None
            self._sweep(_kernels().multiply, given, lambda share: (*arguments, as_real(sums[share]), fused))
        YhL = sums[0]
        for other in sums[1:]:
            YhL += other
        if parts == 2:
            YhL = YhL[0::2] - 1j * YhL[1::2]
        return YR[:, :k], YhL[:, :k]
