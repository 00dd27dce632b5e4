"""The data of the two relaxations of a structured problem, and their dual points."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrmodel.linalg.arrays import Array, power_of_two
from lrmodel.models.structured.form.affine import StructureMap
from lrmodel.models.structured.form.problem import Structured

# The perspective bound takes this much less curvature than the weights offer, so that what is left is strictly
# convex and every dual point gives a finite bound.
_SPARE = 2.0**-26


@dataclass(frozen=True, eq=False)
class Lifting:
    """Cifuentes' relaxation of "S(p̂) loses a rank", in real numbers.

    Write the change in the free parameters as scale·v, with a complex one as two reals. For a unit kernel vector
    z of length m, x = (1, v) ⊗ z has xᵀ·stack = 0, and its cost is xᵀ(cost ⊗ I)x. The relaxation replaces xxᵀ by
    a semidefinite matrix whose m × m blocks are symmetric, the first of trace 1.

    Attributes
    ----------
    unit
        A power of four near the best known cost, by which `cost` is divided.
    """

    form: Structured
    unit: float

    @classmethod
    def near(cls, form: Structured, cost: float) -> "Lifting":
        """The relaxation in units in which this cost is about 1, unless it is 0 or exceeds that of p̂ = 0."""
        cost = min(max(cost, 1e-12 * form.energy), form.energy)
        return cls(form, power_of_two(math.sqrt(2 * cost)) ** 2)

    @staticmethod
    def size(form: Structured) -> tuple[int, int] | None:
        """The length of x and the number of symmetry conditions, or None if the matrix must lose several ranks."""
        if form.trivial or (not form.is_series and form.wide.shape[0] > form.rank + form.copies):
            return None
        parts = 1 if form.is_real else 2
        blocks, m = parts * int(np.count_nonzero(~form.fixed)) + 1, parts * (form.rank + form.copies)
        return blocks * m, math.comb(blocks, 2) * math.comb(m, 2)

    @cached_property
    def _structure(self) -> StructureMap:
        narrow = self.form.window(self.form.rank + 1)
        return narrow if self.form.is_real else narrow.as_real(split=True)

    def _reals(self, each: Array) -> Array:
        return each if self.form.is_real else np.repeat(each, 2)

    @cached_property
    def scale(self) -> Array:
        """For each real unknown, a power of two that brings its cost near 1."""
        weights = self._reals(self.form.weights[~self.form.fixed])
        return np.exp2(np.round(np.log2(self.unit / np.where(weights > 0, weights, 1)) / 2))

    @cached_property
    def cost(self) -> Array:
        """The cost as a quadratic form in (1, v), over `unit`."""
        form = self.form
        W = form.coupling[0].toarray() if form.coupling else np.diag(form.weights[~form.fixed])
        if not form.is_real:
            W = np.kron(W.real, np.eye(2)) + np.kron(W.imag, [[0, -1], [1, 0]])
        return np.pad(W * np.outer(self.scale, self.scale) / self.unit, (1, 0))

    @cached_property
    def slices(self) -> Array:
        """S(p) and its derivative by each v, stacked along the first axis.

        Columns are left out, which relaxes further, if a missing parameter in them could grow unseen by z.
        """
        structure, free = self._structure, self._reals(~self.form.fixed)
        slopes = (structure.linear[:, free].toarray() * self.scale).T.reshape(-1, *structure.shape)
        slices = np.concatenate([structure(self.form.data.view(float))[None], slopes])
        missing = np.flatnonzero(self.cost.diagonal() == 0)[1:]
        while loose := [
            k for k in missing if slices[k].any() and np.linalg.matrix_rank(slices[k]) < structure.shape[0]
        ]:
            slices = slices[:, :, ~slices[loose].any(axis=(0, 1))]
        return slices

    @cached_property
    def present(self) -> Array:
        """The entries of (1, v) that have a cost or occur in a column that is kept."""
        return np.flatnonzero(
            self.slices.any(axis=(1, 2)) | (self.cost.diagonal() > 0) | (np.eye(len(self.cost))[0] > 0)
        )

    @property
    def m(self) -> int:
        """The length of z."""
        return self._structure.shape[0]

    @cached_property
    def stack(self) -> Array:
        """One column for each equation zᵀS(p̂) = 0."""
        return self.slices[self.present].reshape(len(self.present) * self.m, self.slices.shape[2])

    @cached_property
    def objective(self) -> Array:
        """cost ⊗ I."""
        return np.kron(self.cost[np.ix_(self.present, self.present)], np.eye(self.m))

    @cached_property
    def first(self) -> Array:
        """The identity in the first block, so that xᵀ·first·x = 1."""
        return np.diag((np.arange(len(self.stack)) < self.m) * 1.0)

    def symmetries(self) -> list[Array]:
        """Indices p, q, r, s, such that the blocks of X are symmetric if X[p, q] = X[r, s]."""
        (i, j), (a, b) = np.triu_indices(len(self.present), 1), np.triu_indices(self.m, 1)
        return [np.add.outer(self.m * block, within).ravel() for block, within in ((i, a), (j, b), (i, b), (j, a))]

    def lift(self, values: Array) -> tuple[Array, Array]:
        """(1, v) and S(p̂) for some parameters."""
        v = (values - self.form.data)[~self.form.fixed].view(float) / self.scale
        a = np.concatenate([[1], v])
        return a[self.present], self._structure(values.view(float))

    def lower(self, a: Array) -> Array:
        """The parameters for a multiple of (1, v)."""
        v, values = np.zeros(len(self.cost)), self.form.data.copy()
        v[self.present] = a / a[0]
        values[~self.form.fixed] += (v[1:] * self.scale).view(values.dtype)
        return values


def skew_blocks(X: Array, m: int) -> Array:
    """The symmetric matrix with skew m × m blocks that is nearest to X. It vanishes on every a ⊗ z."""
    blocks = (X + X.T).reshape(len(X) // m, m, -1, m)
    return ((blocks - blocks.transpose(0, 3, 2, 1)) / 4).reshape(X.shape)


@dataclass(frozen=True, eq=False)
class LiftedDual:
    """The claim that objective − level·first + skew is semidefinite on the vectors x with xᵀ·stack = 0.

    The certificate fills in the last two fields, so that this matrix is positive definite on the whole space:

        (1 + charge)·objective − (level − charge)·first + skew + multipliers·stackᵀ + stack·multipliersᵀ
    """

    lifting: Lifting
    level: float
    skew: Array
    multipliers: Array | None = None
    charge: float = 0.0


@dataclass(frozen=True, eq=False)
class Perspective:
    """A scaled matrix with the same rank limit, whose Frobenius distance the cost exceeds.

    It is diag(rows)·`form.window(window)`·diag(columns). The weights must be diagonal.
    """

    form: Structured
    window: int | None
    rows: Array
    columns: Array

    @cached_property
    def structure(self) -> StructureMap:
        """The scaled matrix."""
        return self.form.window(self.window).scaled(self.rows, self.columns)

    @cached_property
    def counts(self) -> Array:
        """A diagonal that dominates AᴴA on the free parameters, by Gershgorin's theorem; 0 on the fixed ones."""
        size, free = abs(self.structure.linear), ~self.form.fixed
        return size.T @ (size @ (free * 1.0)) * free

    @cached_property
    def curvature(self) -> float:
        """A number c for which W − c·counts is positive wherever `counts` is."""
        used = self.counts > 0
        return (1 - _SPARE) * float((self.form.weights[used] / self.counts[used]).min()) if used.any() else 1.0


@dataclass(frozen=True, eq=False)
class PerspectiveDual:
    """Any matrix `shift` of the scaled structure's shape gives a bound."""

    perspective: Perspective
    shift: Array
