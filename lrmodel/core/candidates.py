"""Read a matrix that a user gives as a start or as an answer to check."""

from typing import Any, Protocol

import numpy as np

from lrmodel.core.result import Result
from lrmodel.data import containers
from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.linalg.lowrank import LowRank


class Shaped(Protocol):
    """The shape and the dtype of a model's data."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...


def as_factors(given: Any, name: str, data: Shaped, offset: Array) -> tuple[Array, Array]:
    """L and R with L Rᴴ equal to the centred part of a `Result`, a matrix, or a product of factors."""
    if isinstance(given, Result):
        given = given.factors
    if isinstance(given, tuple):
        parts = two_factors(given, name, data.shape)
    else:
        parts = [containers.numbers(given, name)]
        if parts[0].shape != data.shape:
            raise ValueError(f"{name} has the shape {parts[0].shape}, but the data have the shape {data.shape}")
    if not all(np.isfinite(part).all() for part in parts):
        raise ValueError(f"{name} must be finite, without gaps")
    if data.dtype.kind != "c" and any(part.dtype.kind == "c" for part in parts):
        raise TypeError(f"{name} is complex, but the data are real")
    if len(parts) == 2:
        return parts[0], adjoint(parts[1])
    X = LowRank.of(parts[0] - offset)
    return X.U * X.s, X.V


def two_factors(given: tuple[Any, ...], name: str, shape: tuple[int, int]) -> list[Array]:
    """Two matrices with the same product as `(L, R)` or `(U, s, Vh)`, which must have this shape."""
    (m, n), parts = shape, [containers.numbers(part, name) for part in given]
    if len(parts) == 3 and parts[0].shape[1:] == parts[1].shape:
        parts = [parts[0] * parts[1], parts[2]]
    if len(parts) != 2 or parts[0].ndim != 2 or len(parts[0]) != m or parts[1].shape != (parts[0].shape[1], n):
        shapes = ", ".join(str(np.shape(part)) for part in given)
        raise ValueError(f"{name} must be (L, R) or (U, s, Vh) with a product of shape {(m, n)}, not shapes {shapes}")
    return parts
