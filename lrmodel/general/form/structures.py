"""Rank limits on structured matrices, which can have a tiny singular value far from any such matrix of lower rank."""

from collections.abc import Sequence
from typing import Any, Protocol

from lrmodel.linalg.arrays import Array


class Structure(Protocol):
    """One such limit, on a matrix that is affine in the program's x. A *witness* is what gives it its exact rank."""

    def projected(self, x: Array) -> Array:
        """x, moved to a nearby point at which the matrix has its rank, if one is found."""

    def witness(self, x: Array, admitted: float) -> Any:
        """A witness for a point within this relative distance of x, or None if none is found."""

    def confirmed(self, x: Array, witness: Any, tol: float) -> Array | None:
        """The projection of x on a witness, which is not trusted; None unless it is as near as `tol` asks."""


def projected(structures: Sequence[Structure], x: Array) -> Array:
    """x, projected on each structure in turn."""
    for structure in structures:
        x = structure.projected(x)
    return x


def witnesses(structures: Sequence[Structure], x: Array, admitted: float) -> tuple[Any, ...] | None:
    """A witness for each structure, or None if one has none."""
    found = tuple(structure.witness(x, admitted) for structure in structures)
    return None if any(witness is None for witness in found) else found
