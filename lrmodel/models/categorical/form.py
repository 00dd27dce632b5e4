"""Completion of entries that are levels, by a logistic loss and the nuclear norm."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lrmodel.core.form import Form
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern


@dataclass(frozen=True, eq=False)
class Scores:
    """A point: the matrix X and the intercepts' parameters b."""

    X: LowRank
    b: Array


@dataclass(frozen=True, eq=False)
class Choices:
    """Cells that each choose one of several slots, with probability in proportion to exp(logit).

    Attributes
    ----------
    starts
        Each cell's first slot, and lastly the number of slots.
    loadings
        Sparse Φ, with one entry a row. The slots' logits are Φx + Ab, where x holds X's entries on `pattern`.
        A cell's slots read an entry each, or all read one entry with loadings in equal steps.
    by_option, option
        The distinct rows [I, S] of the sparse A, and which of them each slot has. S has one entry a row.
    """

    pattern: Pattern
    starts: Array
    loadings: Any
    by_option: Any
    option: Array

    @cached_property
    def intercepts(self) -> Any:
        """A."""
        return self.by_option[self.option]

    @cached_property
    def _shared(self) -> tuple[Array, Array, Array]:
        """Each option's place and entry in S, and the diagonal of I + SᵀS."""
        A, options = self.by_option, self.by_option.shape[0]
        level, factor = A.indices[A.indices >= options].astype(np.intp) - options, A.data[A.indices >= options]
        return level, factor, 1 + np.bincount(level, factor**2, A.shape[1] - options)

    def by_entry(self, r: Array, power: int = 1) -> Array:
        """Φᵀr, with Φ's entries to a power."""
        return np.bincount(self.loadings.indices, self.loadings.data**power * r, len(self.pattern))

    def by_parameter(self, r: Array) -> Array:
        """Aᵀr."""
        level, factor, gram = self._shared
        own = np.bincount(self.option, r, len(level))
        return np.concatenate([own, np.bincount(level, factor * own, len(gram))])

    def least(self, c: Array) -> tuple[Array, Array]:
        """The b of least norm that gives the options the intercepts c: their own parts, and the shared ones."""
        level, factor, gram = self._shared
        shared = np.bincount(level, factor * c, len(gram)) / gram
        return c - factor * shared.take(level), shared

    @cached_property
    def shift(self) -> Array:
        """The unit vector in b that raises all intercepts alike, which changes no probability."""
        b = np.concatenate(self.least(np.ones(self.by_option.shape[0])))
        return b / np.linalg.norm(b)

    def variances(self, probabilities: Array) -> Array:
        """The loss's second derivative in each entry of x."""
        return np.maximum(self.by_entry(probabilities, 2) - self.by_entry(probabilities) ** 2, 0)

    @cached_property
    def cell(self) -> Array:
        """Each slot's cell."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def log_probabilities(self, x: Array, b: Array) -> Array:
        """Of each slot."""
        z = self.loadings.data * x.take(self.loadings.indices) + (self.by_option @ b).take(self.option)
        z -= np.maximum.reduceat(z, self.starts[:-1])[self.cell]
        return z - np.log(np.add.reduceat(np.exp(z), self.starts[:-1]))[self.cell]

    def at(self, point: Scores) -> Array:
        """The log-probabilities at a point."""
        return self.log_probabilities(point.X.on(self.pattern), point.b)


@dataclass(frozen=True, eq=False)
class Categorical(Form):
    """Minimise −Σ log P(chosen) + λ‖X‖_* + ½‖b‖². A point is `Scores`, and a dual point a probability a slot.

    Attributes
    ----------
    chosen
        The slot that each cell was seen to choose.
    """

    family = "categorical"

    choices: Choices
    chosen: Array
    penalty: float

    @property
    def name(self) -> str:
        """What to call this kind of problem in a message."""
        return "categorical completion"

    @property
    def convex(self) -> bool:
        return True

    def with_penalty(self, penalty: float) -> "Categorical":
        """The same data with another λ."""
        return replace(self, penalty=penalty)

    def surprise(self, probabilities: Array) -> Array:
        """What was seen minus what was expected, slot by slot: the loss's negative gradient in the logits."""
        r = -probabilities
        r[self.chosen] += 1
        return r

    def zero(self) -> Scores:
        """The point at which all levels are equally likely."""
        return Scores(LowRank.zero(self.choices.pattern.shape, float), np.zeros(self.choices.by_option.shape[1]))

    def declare(self, x: Any, b: Any) -> Any:
        """The objective without its nuclear norm in cvxpy, given X's entries on the pattern."""
        import cvxpy as cp

        starts, sizes = self.choices.starts[:-1], np.diff(self.choices.starts)
        z = self.choices.loadings @ x + self.choices.intercepts @ b
        blocks = (z[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes))
        return sum(cp.sum(cp.log_sum_exp(Z, axis=1)) for Z in blocks) - cp.sum(z[self.chosen]) + cp.sum_squares(b) / 2
