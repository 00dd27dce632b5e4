"""An affine map from parameters to a matrix, and how to read one off a function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.core.rounding import SUMMATION_ERROR
from lrmodel.linalg.arrays import Array, gaussian
from lrmodel.linalg.limits import TooLargeError

MOST_ENTRIES = 50_000_000
_MOST_PROBED = 2_000_000_000  # entries computed, where a function must be called once for each parameter
_FAR = 2.0**80  # a probe this far out drowns the constant term, so that a coefficient is read exactly


class NotAffineError(ValueError):
    """A structure is not an affine function of its parameters."""


@dataclass(frozen=True, eq=False)
class StructureMap:
    """S(p) = offset + linear·p, where `linear` has one row for each entry of S, taken by rows."""

    linear: Any
    offset: Array

    @classmethod
    def picking(
        cls, index: Array, size: int, factors: Array | None = None, offset: Array | None = None
    ) -> "StructureMap":
        """S(p) = offset + factors·p[index]. An index of −1 stands for no parameter."""
        require_entries(index.size)
        places, starts = index.astype(np.int32, order="C").ravel(), np.arange(index.size + 1, dtype=np.int32)
        values = np.ones(index.size) if factors is None else _plain(factors.flatten())
        values[places < 0] = 0
        linear = sp.csr_array((values, np.maximum(places, 0, out=places), starts), shape=(index.size, size))
        linear.eliminate_zeros()
        return cls(linear, np.broadcast_to(0.0, index.shape) if offset is None or not offset.any() else _plain(offset))

    @classmethod
    def of(cls, function: Callable[[Array], Array], size: int, dtype: Any, unit: float) -> "StructureMap":
        """The map that `function` computes on vectors, checked at a random one whose entries are about `unit`."""
        trial = unit * gaussian(np.random.default_rng(0), (1, size), dtype)[0]
        expected = function(trial.copy())
        require_entries(expected.size)
        with np.errstate(invalid="ignore"):  # whatever a cast makes of other structures fails the comparison
            index = function(np.arange(1, size + 1).astype(dtype)).real.astype(np.int32)
        if np.array_equal(np.append(0, trial).take(index, mode="clip"), expected):
            return cls.picking(index.clip(0, size) - 1, size)
        offset, far = function(np.zeros(size, dtype)), _FAR * min(max(unit, 1e-200), 1e200)

        def slope(direction: Array) -> Array:
            value = function((far * direction).astype(dtype))
            if not value.shape == offset.shape == expected.shape or not np.isfinite(value).all():
                raise NotAffineError("structure must be an affine function that gives finite matrices of one shape")
            return (value - offset) / far

        def agrees(found: "StructureMap") -> bool:
            return bool(abs(found(trial) - expected).max() <= SUMMATION_ERROR * abs(expected).max())

        factors = slope(np.ones(size))
        places = (slope(np.arange(1.0, size + 1)) / np.where(factors == 0, np.inf, factors)).real
        found = cls.picking(np.rint(places.clip(0, size)).astype(np.int32) - 1, size, factors, offset)
        if agrees(found):
            return found
        if abs(slope(trial / unit) * unit + offset - expected).max() <= SUMMATION_ERROR * abs(expected).max():
            if size * offset.size > _MOST_PROBED:
                raise TooLargeError(
                    f"entries of this structure mix several parameters, so reading it takes {size:,} calls of "
                    f"{offset.size:,} entries each, and the limit is {_MOST_PROBED:,} entries in all"
                )
            values, places_of = [], []
            for k in range(size):
                column = slope(np.eye(1, size, k)[0]).ravel()
                places_of.append(np.flatnonzero(column))
                values.append(column[places_of[-1]])
            parts = np.concatenate(values), np.concatenate(places_of), np.cumsum([0, *map(len, values)])
            found = cls(sp.csc_array(parts, shape=(offset.size, size)).tocsr(), offset)
            if agrees(found):
                return found
        raise NotAffineError("structure must be an affine function of p: a constant matrix plus a linear one")

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of S."""
        return self.offset.shape[0], self.offset.shape[1]

    @property
    def is_complex(self) -> bool:
        """Whether S can be complex at real parameters."""
        return bool(np.iscomplexobj(self.linear) or np.iscomplexobj(self.offset))

    @cached_property
    def index(self) -> Array | None:
        """If each entry is just one parameter or 0: which, with −1 for 0."""
        counts = np.diff(self.linear.indptr)
        if counts.max() > 1 or (self.linear.data != 1).any() or self.offset.any():
            return None
        if counts.all():
            return self.linear.indices.reshape(self.shape)
        index = np.full(len(counts), -1, np.int32)
        index[counts > 0] = self.linear.indices
        return index.reshape(self.shape)

    def __call__(self, p: Array) -> Array:
        matrix = (self.linear @ p).reshape(self.shape)
        return matrix + self.offset if self.offset.any() else matrix

    def transposed(self) -> "StructureMap":
        """S(p)ᵀ."""
        return StructureMap(self.linear[np.arange(self.offset.size).reshape(self.shape).T.ravel()], self.offset.T)

    def scaled(self, rows: Array, columns: Array) -> "StructureMap":
        """diag(rows)·S(p)·diag(columns)."""
        if (rows == 1).all() and (columns == 1).all():
            return self
        factors, linear = np.outer(rows, columns), self.linear
        values = linear.data * np.repeat(factors.ravel(), np.diff(linear.indptr))
        return StructureMap(sp.csr_array((values, linear.indices, linear.indptr), linear.shape), self.offset * factors)

    def as_real(self, split: bool) -> "StructureMap":
        """[[Re S, −Im S], [Im S, Re S]], of twice the rank. If `split`, of each parameter's two parts in turn."""
        linear = sp.kron(self.linear, [[1, 1j]], "csr") if split else self.linear
        stacked = sp.vstack([linear.real, linear.imag, -linear.imag], "csr")
        stacked.eliminate_zeros()
        re, im, minus = np.arange(3 * self.offset.size).reshape(3, *self.shape)
        offset = np.block([[self.offset.real, -self.offset.imag], [self.offset.imag, self.offset.real]])
        return StructureMap(stacked[np.block([[re, minus], [im, re]]).ravel()], offset)


def _plain(values: Array) -> Array:
    return values.real.copy() if np.iscomplexobj(values) and not values.imag.any() else values


def require_entries(count: int) -> None:
    """Refuse a structured matrix that is too large to hold."""
    if count > MOST_ENTRIES:
        raise TooLargeError(
            f"the structured matrix has {count:,} entries, and the limit is {MOST_ENTRIES:,}; "
            "a Hankel matrix with rank + 1 rows gives the same model as any taller one"
        )
