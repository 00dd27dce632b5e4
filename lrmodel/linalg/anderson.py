"""Anderson's acceleration of a fixed-point iteration."""

import math

import numpy as np
import scipy.linalg
from numpy.typing import DTypeLike

from lrmodel.linalg.arrays import Array

_RIDGE = 1e-10
_STEADY = 0.02  # a relative change in the residual
_LONGEST = 1024
_WORSE = 1.5  # an extrapolation that raises the residual by more than this is taken back


class Anderson:
    """Combines the last few steps so that their residuals nearly cancel.

    Parameters
    ----------
    size, carried
        The length of a residual, and that of a point if it is longer.
    dtype
        That of the remembered differences. Single precision halves the time, and only rounds the extrapolation.
    """

    def __init__(self, size: int, memory: int, carried: int | None = None, dtype: DTypeLike = float) -> None:
        self._images, self._residuals = np.empty((memory, carried or size), dtype), np.empty((memory, size), dtype)
        self._gram, self._overlap = np.zeros((memory, memory)), np.zeros(memory)
        self._ridge = max(_RIDGE, 3 * float(np.finfo(self._images.dtype).eps))
        self.reset()

    def reset(self) -> None:
        """Forget the past; needed whenever the map changes."""
        self._count, self._stride, self._unit = 0, 1, 1.0
        self._last: tuple[Array, Array, float] | None = None

    def next(self, image: Array, step: Array, residual: Array) -> Array:
        """The next point, given the map's image of the current one, the step to it, and that in a Euclidean scale."""
        last, length = self._last, math.sqrt(residual.dot(residual))
        if self._residuals.dtype != residual.dtype:  # its squares must stay within single precision's range
            self._unit = (length or 1.0) if last is None else self._unit
            residual = np.multiply(residual, 1 / self._unit, out=np.empty_like(residual, self._residuals.dtype))
            length /= self._unit
        if last is not None and self._count and not length <= _WORSE * last[2]:
            self.reset()
            return last[0]
        self._last = image, residual, length
        if last is None:
            return image
        slot, self._count = self._count % len(self._gram), self._count + 1
        used = min(self._count, len(self._gram))
        np.subtract(image, last[0], out=self._images[slot])
        change = np.subtract(residual, last[1], out=self._residuals[slot])
        self._gram[slot, :used] = self._gram[:used, slot] = row = self._residuals[:used].dot(change)
        self._overlap[:used] += row
        self._overlap[slot] = change.dot(residual)
        # Where the map is a translation, nothing cancels. Take ever longer strides until something changes.
        self._stride = min(2 * self._stride, _LONGEST) if row[slot] <= (_STEADY * length) ** 2 else 1
        if self._stride > 1:
            return image + (self._stride - 1) * step
        # The ridge has a part from the residual itself, so that a drift with a constant residual is not amplified.
        gram = self._gram[:used, :used].copy()
        diagonal = gram.ravel()[:: used + 1]
        diagonal += self._ridge * diagonal + _RIDGE * length**2
        _, weights, failed = scipy.linalg.lapack.dposv(gram.T, self._overlap[:used], overwrite_a=True)
        return image if failed else image - weights.astype(self._images.dtype).dot(self._images[:used])
