"""Minimise cᵀx + Σ fᵢ(Kᵢx + bᵢ), where some of the terms are instead summed under a level."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lrmodel.core.form import Form
from lrmodel.core.rounding import ROUNDING
from lrmodel.general.composite.functions.base import Function
from lrmodel.language.compiled import Compiled, compiled
from lrmodel.language.operators import Lazy, adjoint_times, columns_of
from lrmodel.linalg.arrays import Array

_RESOLVED = 1e-10  # an eigenvalue of a Gram matrix with a unit diagonal
_SPARSE = 0.1  # the share of nonzeros below which a sparse product is the faster


@dataclass(frozen=True, eq=False)
class Term:
    """function(operator @ x + offset), with a real operator."""

    function: Function
    operator: Any
    offset: Array

    @cached_property
    def _compiled(self) -> Compiled:
        return compiled(self.operator)

    @cached_property
    def _is_shifted(self) -> bool:
        return bool(self.offset.any())

    @property
    def span(self) -> slice | None:
        """If the term's rows are just a run of the coordinates, that run."""
        return None if self._is_shifted else self._compiled.span

    def linear(self, x: Array) -> Array:
        """operator @ x. Like the next two, it may return a part of its argument."""
        return self._compiled.forward(x)

    def __call__(self, x: Array) -> Array:
        return self.linear(x) + self.offset if self._is_shifted else self.linear(x)

    def adjoint(self, y: Array) -> Array:
        """operatorᵀ @ y."""
        return self._compiled.backward(y)

    @cached_property
    def magnitudes(self) -> Any:
        """The operator in which no terms cancel."""
        return abs(self.operator)

    @cached_property
    def columns(self) -> Array:
        """The mask of the coordinates that the term depends on."""
        if isinstance(self.operator, Lazy):
            return adjoint_times(self.magnitudes, np.ones(len(self.offset))) > 0
        return np.bincount(self.operator.indices, minlength=self.operator.shape[1]) > 0

    @cached_property
    def gram_diagonal(self) -> Array | None:
        """If each row reads at most one coordinate, operatorᵀ @ operator is diagonal, and this is that. Else None."""
        K = self.operator
        if isinstance(K, Lazy) or np.diff(K.indptr).max() > 1:
            return None
        return np.bincount(K.indices, K.data**2, K.shape[1])


class Level(NamedTuple):
    """The constraint that the terms at these places add up to at most `limit`."""

    members: tuple[int, ...]
    limit: float


class Unknown(NamedTuple):
    """One of the user's variables.

    Attributes
    ----------
    columns, shape
        Its coordinates in x, and its own shape.
    places
        For each of its entries, the coordinate within `columns`; None unless it is real and each entry has one.
    owner
        The place of a coercive term that reads each of its coordinates singly, and no others. That term's multiplier
        can take up any error in the Lagrangian's gradient there. None if there is none, and the variable is *free*.
    """

    columns: slice
    shape: tuple[int, ...]
    places: Array | None
    owner: int | None = None


class Multipliers(NamedTuple):
    """One array for each term, and one number for each level."""

    terms: list[Array]
    levels: list[float]


class Iterate(NamedTuple):
    """A point, with the multipliers and the penalties that a later solve can go on from."""

    x: Array
    multipliers: Multipliers | None = None
    penalties: Array | None = None


class Valuation(Protocol):
    """Evaluates points on the user's own expressions."""

    nonnegative: bool
    """Whether the objective is a sum of terms that are never negative."""

    def __call__(self, x: Array) -> float:
        """The objective if every constraint holds to rounding, and otherwise infinity."""

    def confirm(self, x: Array, objective: Callable[[Array], float]) -> None:
        """Refuse the problem unless its objective at x is the form's, to the rounding of both."""


@dataclass(frozen=True, eq=False)
class Composite(Form):
    """The objective is the user's without its constant term. `constant` is what the atoms themselves add."""

    family = "composite"

    terms: tuple[Term, ...]
    levels: tuple[Level, ...]
    c: Array
    constant: float
    unknowns: tuple[Unknown, ...]
    valuation: Valuation = field(repr=False)

    @property
    def name(self) -> str:
        return "a convex problem"

    @property
    def convex(self) -> bool:
        return True

    @cached_property
    def level_of(self) -> dict[int, int]:
        """The level of each term that has one, by place."""
        return {member: k for k, level in enumerate(self.levels) for member in level.members}

    @cached_property
    def scalable(self) -> bool:
        """Whether the multipliers 0 give a bound, so that any others stay feasible when they are scaled down."""
        own = (term for k, term in enumerate(self.terms) if k not in self.level_of)
        return not self.c.any() and all(term.function.bounded_below for term in own)

    @cached_property
    def free(self) -> Array:
        """The coordinates of the free variables."""
        spans = (unknown.columns for unknown in self.unknowns if unknown.owner is None)
        return np.concatenate([np.zeros(0, int), *(np.arange(span.start, span.stop) for span in spans)])

    @cached_property
    def free_grams(self) -> dict[int, Array]:
        """KᵀK on the free coordinates, for each term that has any, by place."""
        return {k: _gram(term, self.free) for k, term in enumerate(self.terms) if term.columns[self.free].any()}

    @cached_property
    def elastic(self) -> list[int]:
        """The places of the coercive terms that take up errors in the gradient, and are then scaled back."""
        owners = [unknown.owner for unknown in self.unknowns if unknown.owner is not None]
        return owners + [k for k in self.free_grams if self.can_scale(k)]

    def can_scale(self, k: int) -> bool:
        """Whether term k is coercive. Under a level, raising μ must also keep the others' multipliers feasible."""
        beside = self.levels[self.level_of[k]].members if k in self.level_of else ()
        return self.terms[k].function.coercive and all(self.terms[j].function.bounded_below for j in beside)

    @cached_property
    def _balancing_grams(self) -> dict[int, Array]:
        """Those of the terms whose multipliers can move. That of a linear term is fixed."""
        return {k: gram for k, gram in self.free_grams.items() if not self.terms[k].function.is_linear}

    @cached_property
    def _free_spectra(self) -> list[tuple[Array, Array, Array]]:
        """The balanced sum of those Gram matrices, in blocks that no row links, such as the columns of X in A @ X.

        For each block: its places among the free coordinates, its eigenvalues, and its eigenvectors in x's units.
        """
        grams = self._balancing_grams.values()
        gram = sum((each / each.diagonal().max() for each in grams), np.zeros((len(self.free),) * 2))
        scales = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        count, labels = connected_components(sp.csr_array(gram != 0), directed=False)
        spectra = []
        for places in (np.flatnonzero(labels == label) for label in range(count)):
            values, V = np.linalg.eigh(gram[np.ix_(places, places)] * np.outer(scales[places], scales[places]))
            spectra.append((places, values, scales[places, None] * V))
        return spectra

    @cached_property
    def free_inverse(self) -> Any:
        """The pseudo-inverse of that sum; sparse if the blocks are small."""
        inverse = np.zeros((len(self.free),) * 2)
        for places, values, V in self._free_spectra:
            root = V[:, values > _RESOLVED] / np.sqrt(values[values > _RESOLVED])
            inverse[np.ix_(places, places)] = root @ root.T
        return sp.csr_array(inverse) if np.count_nonzero(inverse) < _SPARSE * inverse.size else inverse

    @property
    def has_unbalanced_cost(self) -> bool:
        """Whether a free coordinate has a cost that no multiplier can move to cancel, as t does in ‖X‖_* ≤ t."""
        seen = sum((gram.diagonal() for gram in self._balancing_grams.values()), np.zeros(len(self.free)))
        return bool(self.c[self.free][seen == 0].any())

    @property
    def has_doubtful_direction(self) -> bool:
        """Whether the free variables can move in a way that the terms barely see, as with nearly parallel columns.

        The optimum may then be so far off that a gradient at the level of rounding matters. A direction that they do
        not see at all, such as a shift between row effects and column effects, is harmless.
        """
        if not len(self.free):
            return False
        grams = self._balancing_grams
        for places, values, V in self._free_spectra:
            for direction in V[:, values <= _RESOLVED].T:
                x = np.zeros_like(self.c)
                x[self.free[places]] = direction
                # The Gram matrix has half the digits of the operators, so those refine the direction.
                pulls = (self.terms[k].adjoint(self.terms[k].linear(x)) / G.diagonal().max() for k, G in grams.items())
                x[self.free] -= self.free_inverse @ sum(pulls, np.zeros_like(x))[self.free]
                if any(self._sees(k, x) for k in grams):
                    return True
        return False

    def _sees(self, k: int, x: Array) -> bool:
        """Whether term k's rows move by more than rounding along a direction of the free variables."""
        term = self.terms[k]
        size = max(np.linalg.norm(term.magnitudes @ np.abs(x)), np.sqrt(self.free_grams[k].diagonal().max()))
        return bool(np.linalg.norm(term.linear(x)) > ROUNDING * size)

    def value(self, x: Array) -> float:
        """The objective at x, whether that is feasible or not."""
        own = (term.function.value(term(x)) for k, term in enumerate(self.terms) if k not in self.level_of)
        return float(self.c @ x) + self.constant + sum(own)


def _gram(term: Term, columns: Array) -> Array:
    K = columns_of(term.operator, columns)
    if not isinstance(K, Lazy):
        return (K.T @ K).toarray()
    forward, backward, _ = compiled(K)
    return np.array([backward(forward(unit)) for unit in np.eye(len(columns))])
