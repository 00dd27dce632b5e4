"""Remove a variable that an equation defines, such as S in L + S == M.

Splitting converges several times as fast without it, and a variable that only names an expression needs no term of its
own that could take up an error in its gradient.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lrmodel.general.composite.form import Level, Multipliers, Term
from lrmodel.general.composite.functions.box import Box
from lrmodel.language import operators
from lrmodel.language.operators import Lazy, adjoint_times
from lrmodel.linalg.arrays import Array


@dataclass(frozen=True, eq=False)
class Elimination:
    """x[columns] = operator @ x[kept] + offset, by the equation at `place` among `terms`.

    Attributes
    ----------
    terms, c
        The problem before.
    pivots
        The equation's matrix on the variable: each row and each column has one nonzero.
    """

    terms: tuple[Term, ...]
    c: Array
    place: int
    columns: slice
    kept: Array
    pivots: Any
    operator: Any
    offset: Array

    @classmethod
    def of(cls, terms: tuple[Term, ...], c: Array, columns: slice) -> "Elimination | None":
        """That of the variable with these coordinates, if some equation defines it."""
        own = np.arange(columns.start, columns.stop)
        kept = np.delete(np.arange(len(c)), columns)
        for place, term in enumerate(terms):
            function = term.function
            if not (isinstance(function, Box) and function.is_equation and len(term.offset) == len(own) and len(kept)):
                continue
            pivots = operators.columns_of(term.operator, own)
            if not isinstance(pivots, Lazy) and _is_permutation(pivots):
                inverse = -pivots.power(-1).T.tocsr()
                operator = operators.times(inverse, operators.columns_of(term.operator, kept))
                return cls(terms, c, place, columns, kept, pivots, operator, inverse @ (term.offset - function.low))
        return None

    def reduced_terms(self) -> tuple[Term, ...]:
        """The other terms, on the kept coordinates."""
        return tuple(self._substituted(term) for k, term in enumerate(self.terms) if k != self.place)

    def _substituted(self, term: Term) -> Term:
        operator, offset = operators.columns_of(term.operator, self.kept), term.offset
        if term.columns[self.columns].any():
            own = operators.columns_of(term.operator, np.arange(self.columns.start, self.columns.stop))
            operator = operators.added([operator, operators.times(own, self.operator)])
            offset = offset + own @ self.offset
        return Term(term.function, operator, offset)

    def reduced_level(self, level: Level) -> Level:
        """The same level among those terms."""
        return level._replace(members=tuple(k - (k > self.place) for k in level.members))

    def reduced_linear(self) -> tuple[Array, float]:
        """The linear part on the kept coordinates, and the constant that it leaves."""
        own = self.c[self.columns]
        return self.c[self.kept] + adjoint_times(self.operator, own), float(own @ self.offset)

    def reduced_columns(self, columns: slice) -> slice:
        """The place of another variable among the kept coordinates."""
        shift = len(self.offset) * (columns.start >= self.columns.stop)
        return slice(columns.start - shift, columns.stop - shift)

    def point(self, x: Array) -> Array:
        """All coordinates, from the kept ones."""
        return np.insert(x, self.columns.start, self.operator @ x + self.offset)

    def multipliers(self, given: Multipliers) -> Multipliers:
        """With the equation's, which makes the Lagrangian's gradient in the variable 0."""
        others = [term for k, term in enumerate(self.terms) if k != self.place]
        pulls = (term.adjoint(y)[self.columns] for term, y in zip(others, given.terms, strict=True))
        own = -(self.pivots.power(-1) @ sum(pulls, self.c[self.columns]))
        return given._replace(terms=[*given.terms[: self.place], own, *given.terms[self.place :]])


def _is_permutation(matrix: Any) -> bool:
    """Up to the sizes of its entries."""
    one_each = (np.diff(matrix.indptr) == 1).all() and (np.bincount(matrix.indices) == 1).all()
    return bool(one_each and matrix.data.all())
