"""The descent's arithmetic on a large pattern, in fused kernels on all cores."""

from typing import Any

import numpy as np

from lrmodel.core.rounding import SINGLE_PRECISION
from lrmodel.linalg import threads
from lrmodel.linalg.arrays import Array, aligned_zeros, as_real, squares
from lrmodel.linalg.kernels import add, kernel
from lrmodel.linalg.pattern import padded_width
from lrmodel.models.completion.solvers.subproblem import Subproblem, ridge_cubic, ridge_pull

# Entries × columns of Z from which a pass is bound by memory traffic, which single precision halves. Each descent
# starts from a residual in double precision, so no rounding accumulates.
_LARGE_WORK = 400_000
_ITEMS_PER_THREAD = 250_000  # fewer take less time than waking a thread


class SparseFactors:
    """`descent.Factored` for the factors Z and their weighted residual y, precise enough for an error of `goal`."""

    def __init__(self, Z: Array, y: Array, problem: Subproblem, goal: float) -> None:
        self._pattern, self._ridge = pattern, ridge = problem.pattern, problem.ridge
        (m, n), k, dtype = pattern.shape, Z.shape[1], Z.dtype
        if len(pattern) * padded_width(k, dtype) > _LARGE_WORK and goal > SINGLE_PRECISION * problem.size:
            dtype = np.dtype(np.complex64 if dtype.kind == "c" else np.float32)
        y = y.astype(dtype)
        wp = np.empty_like(y)
        wq = np.empty_like(y)
        w = np.full(len(y), problem.weights, y.real.dtype)
        self.Z, self._D, self._pull, scaled = aligned_zeros((4, m + n, padded_width(k, dtype)), dtype)
        self.Z[:, :k] = Z
        magnitudes = squares(self.Z)
        scale = aligned_zeros(self.Z.shape, w.dtype)
        scale[:m], scale[m:] = pattern.both_times(w, magnitudes[:m], magnitudes[m:])
        scale += 1 + ridge * magnitudes[:m].sum(axis=0) if ridge else 1
        np.reciprocal(scale, out=scale)  # the inverse of the Hessian's diagonal
        if dtype.kind == "c":
            w, scale = np.repeat(w, 2), np.repeat(scale, 2, axis=1)
        self._entries, self._real = (y, w, wp, wq), w.dtype.type
        self._scale_gradient = _BoundKernel(_scale_gradient, self.Z, self._pull, scale, scaled)
        self._turn, self._move = _BoundKernel(_turn, self.Z, self._D, scaled), _BoundKernel(_move, self.Z, self._D)
        self._update_residual = _BoundKernel(_update_residual, y, wp, wq)

    def gradient(self) -> tuple[float, float]:
        Z, pull, m = self.Z, self._pull, self._pattern.shape[0]
        pull[m:] = self._pattern.both_times(self._entries[0], Z[:m], Z[m:], out=pull[:m])[1]
        if self._ridge:
            pull -= self._ridge * ridge_pull(Z, m)
        return self._scale_gradient()

    def turn(self, beta: float) -> tuple[float, ...]:
        zd, dd = self._turn(self._real(beta))
        yp, yq, pp, pq, qq = self._pattern.sample_line(self.Z, self._D, *self._entries)
        cubic = zd - yp, dd + pp - 2 * yq, 3 * pq, 2 * qq
        if self._ridge:
            return tuple((cubic + self._ridge * ridge_cubic(self.Z, self._D, self._pattern.shape[0])).tolist())
        return cubic

    def move(self, t: float) -> None:
        self._move(self._real(t))
        self._update_residual(self._real(t))


class _BoundKernel:
    """An entrywise kernel bound to its arrays, which are cut into pieces for the threads."""

    def __init__(self, function: Any, *arrays: Array) -> None:
        flat = [as_real(array).ravel() for array in arrays]
        size = len(flat[0])
        count = threads.shares(size // _ITEMS_PER_THREAD)
        self._function = function
        self._pieces = [[a[k * size // count : (k + 1) * size // count] for a in flat] for k in range(count)]

    def __call__(self, *numbers: Any) -> Any:
        if len(self._pieces) == 1:
            return self._function(*self._pieces[0], *numbers)
        return threads.added(threads.run(lambda k: self._function(*self._pieces[k], *numbers), len(self._pieces)))


@kernel
def _scale_gradient(z: Array, pull: Array, scale: Array, scaled: Array) -> tuple[float, float]:
    """Store the scaled negative gradient; return the gradient's product with it, and with the last one."""
    energy = overlap = 0.0
    for i in range(len(z)):
        g = pull[i] - z[i]
        overlap += g * scaled[i]
        scaled[i] = g * scale[i]
        energy += g * scaled[i]
    return energy, overlap


@kernel
def _turn(z: Array, d: Array, scaled: Array, beta: float) -> tuple[float, float]:
    """Set the next direction; return ⟨z,d⟩ and ⟨d,d⟩."""
    zd = dd = 0.0
    for i in range(len(z)):
        d[i] = scaled[i] + beta * d[i]
        zd += z[i] * d[i]
        dd += d[i] * d[i]
    return zd, dd


@kernel
def _move(z: Array, d: Array, t: float) -> None:
    add(t, d, z, len(z))


@kernel
def _update_residual(y: Array, wp: Array, wq: Array, t: float) -> None:
    for e in range(len(y)):
        y[e] -= t * (wp[e] + t * wq[e])
