"""Rough solutions of several small problems (P) of one shape, side by side along a path of penalties.

A proximal step sets the ranks, and conjugate gradients on the factors of all the problems do the rest.
"""

import math
import time

import numpy as np

from lrmodel.linalg.arrays import Array, adjoint, inner
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.solvers.descent import DenseFactors, minimise

_ACCURACY = 2.5e-3  # the error, relative to the residual; held-out errors are then usually right to 0.2%
_LEAST_RATIO = 0.4  # of a penalty to the last; a longer stride is taken in parts
_STEPS = 40  # of conjugate gradients, before a proximal step looks at the ranks again
_ROUNDS = 5  # of both, for one penalty


class BatchedPath:
    """Minimises ½ Σ W|X − B|² + λ‖X‖_* for each matrix of the stacks B and W."""

    def __init__(self, B: Array, W: Array) -> None:
        self.B, self._W, self.X = B, W, np.zeros_like(B)
        self._penalty = float(np.linalg.norm(W * B, 2, axis=(1, 2)).max())
        self._slope = self.X
        self._shrink(self._penalty)

    @property
    def ranks(self) -> list[int]:
        """Those of the solutions."""
        return np.count_nonzero(self._s, axis=1).tolist()

    def low_rank(self, k: int) -> LowRank:
        """The k-th solution."""
        return LowRank(self._U[k], self._s[k], adjoint(self._Vh[k])).above(0)

    def solve(self, penalty: float, deadline: float) -> bool:
        """Move down to this penalty; False if the deadline came first."""
        while self._penalty > penalty and time.perf_counter() < deadline:
            following = max(penalty, _LEAST_RATIO * self._penalty)
            last = self.X
            self.X = last + (following - self._penalty) * self._slope
            self._settle(following, deadline)
            self._slope = (self.X - last) / (following - self._penalty)
            self._penalty = following
        return time.perf_counter() < deadline

    def _settle(self, penalty: float, deadline: float) -> None:
        m, W = self.B.shape[1], self._W / penalty
        self._shrink(penalty)
        for _ in range(_ROUNDS):
            e, k = self.B - self.X, max(self.ranks)
            Z = np.concatenate([self._U[..., :k], adjoint(self._Vh[:, :k])], axis=1) * np.sqrt(self._s[:, None, :k])
            Y = W * e
            goal = _ACCURACY * math.sqrt(inner(e, Y))
            error, _ = minimise(DenseFactors(Z, Y, W), goal, 0, _STEPS, deadline)
            self.X = Z[:, :m] @ adjoint(Z[:, m:])
            self._shrink(penalty)
            if error <= goal:
                return

    def _shrink(self, penalty: float) -> None:
        step = 1 / self._W.max()
        self._U, s, self._Vh = np.linalg.svd(self.X + step * self._W * (self.B - self.X), full_matrices=False)
        self._s = np.maximum(s - step * penalty, 0)
        self.X = (self._U * self._s[:, None]) @ self._Vh
