"""The vector operations of `simd` in numpy, for when NUMBA_DISABLE_JIT has the kernels run as Python."""

from typing import Any

import numpy as np

from lrmodel.linalg.arrays import Array


def zeros(array: Array, lanes: int) -> Array:
    """Zeros at the precision of `array`."""
    return np.zeros(lanes, array.dtype)


def load(like: Array, array: Array, offset: int) -> Array:
    """As many lanes as `like` has, from `offset` items into a contiguous array."""
    return array.reshape(-1)[int(offset) :][: len(like)].copy()


def store(array: Array, offset: int, vector: Array) -> None:
    """Write the lanes that start `offset` items into a contiguous array."""
    array.reshape(-1)[int(offset) :][: len(vector)] = vector


def splat(like: Array, value: Any) -> Array:
    """`value` in as many lanes as `like` has."""
    return np.full_like(like, value)


def fma(a: Array, b: Array, c: Array) -> Array:
    """a·b + c, lane by lane."""
    return a * b + c


def total(vector: Array) -> Any:
    """The sum of the lanes."""
    return vector.sum()
