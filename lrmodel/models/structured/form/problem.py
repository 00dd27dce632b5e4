"""Structured approximation: minimise ‖p̂ − p‖²_W subject to rank S(p̂) ≤ r, for an affine S."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from lrmodel.core.form import Form
from lrmodel.core.rounding import ROUNDING, Enclosure, enclose, entry_sizes
from lrmodel.data.typical import typical_sizes
from lrmodel.linalg.arrays import Array, inner, squares
from lrmodel.linalg.pattern import Pattern
from lrmodel.linalg.subspaces import Subspaces
from lrmodel.models.structured.form.affine import StructureMap
from lrmodel.models.structured.form.shifts import Polynomials, Series, find_polynomials, find_series

# Fixed values that a subspace may be unable to meet get this weight, the others' being about 1. It leaves them
# wrong by about its inverse, and a QR factorisation still resolves the other rows.
FIXED_WEIGHT = 2.0**48


@dataclass(frozen=True, eq=False)
class Fit:
    """A point, and the reason why its matrix has low rank.

    Attributes
    ----------
    values
        The parameters p̂.
    model
        A kernel R with R·S(p̂) = 0 for `Structured.wide`; the poles or the common factor; or None for a guess.
    """

    values: Array
    model: Array | Subspaces | None = None


@dataclass(frozen=True, eq=False)
class Structured(Form):
    """The problem, with data and weights near 1.

    Attributes
    ----------
    data
        p, with 0 where it is missing. It is complex if S is, and S is linear over the complex numbers.
    weights
        The diagonal of W: 0 for a missing parameter, and infinity for a fixed one.
    coupling
        If W is not diagonal: W, as a sparse array, and a root C with CᴴC = W.
    polynomials
        The polynomials, where the caller knows that S is their Sylvester matrix.
    copies
        2 if S is the real form of a complex matrix, so that `rank` and each singular value count twice.
    """

    family: ClassVar[str] = "structured"

    data: Array
    weights: Array
    structure: StructureMap
    rank: int
    coupling: tuple[Any, Any] | None = None
    polynomials: Polynomials | None = None
    copies: int = 1

    @property
    def name(self) -> str:
        return "structured approximation"

    @property
    def trivial(self) -> bool:
        return self.rank >= min(self.structure.shape)

    @cached_property
    def energy(self) -> float:
        """The cost of setting all but the pinned parameters to 0, or 1 if that is 0."""
        return self.cost(np.where(self.pinned, self.data, 0)) or 1.0

    @cached_property
    def noise(self) -> float:
        """The cost of changing each parameter by its rounding, at no more than the usual weight. Descents end there."""
        return ROUNDING**2 * (float(np.minimum(self.finite_weights, 1) @ squares(self.data)) or 1.0)

    @cached_property
    def terms(self) -> Array:
        """For each parameter, the size of the numbers that its change is the difference of.

        One that happens to be near 0 counts as much as its like: those of its series, or of its row and column.
        """
        sizes = abs(self.data)
        typical = np.full(len(sizes), entry_sizes(self.data).min() or 1.0)
        if self.pattern is None:
            S, uses = self.wide(self.data).ravel(), abs(self.wide.linear)
            entries = typical_sizes(Pattern.full(self.wide.shape), S)
            typical = np.maximum(typical, (uses.T @ entries) / np.maximum(uses.power(2).sum(axis=0), 1))
        for part in self.pattern.parts if self.pattern else ():
            if (own := sizes[part]).any():
                padded = np.pad(own, 1, mode="edge")
                typical[part] = np.maximum(np.median(own[own > 0]), np.minimum(padded[:-2], padded[2:]))
        return 2 * (sizes + typical)

    def enclosure(self, values: Array) -> Enclosure:
        """The range of the cost if each change moves by the rounding of its own terms."""
        ends = [*enclose(self._cost_of, values - self.data, self.terms), self.cost(values)]
        return Enclosure(min(ends), max(ends))

    def matches(self, values: Array, accuracy: float = ROUNDING) -> bool:
        """Whether each parameter that has data is changed by at most this share of its terms."""
        return bool((abs(values - self.data) <= accuracy * self.terms)[self.weights > 0].all())

    @property
    def is_real(self) -> bool:
        """Whether parameters and matrix are real."""
        return self.data.dtype.kind != "c"

    @cached_property
    def fixed(self) -> Array:
        """Which parameters may not change."""
        return np.isinf(self.weights)

    @cached_property
    def pinned(self) -> Array:
        """Which are fixed, or so heavy that a projection cannot tell them from fixed ones."""
        return self.weights >= FIXED_WEIGHT

    @cached_property
    def finite_weights(self) -> Array:
        """The weights, with 0 for the fixed parameters."""
        return np.where(self.fixed, 0, self.weights)

    def cost(self, values: Array) -> float:
        """‖values − p‖²_W over the parameters that are not fixed."""
        return self._cost_of(values - self.data)

    def _cost_of(self, change: Array) -> float:
        if self.coupling:
            change = self.coupling[1] @ change
            return inner(change, change)
        return float(self.finite_weights @ squares(change))

    def root(self, part: Array, fixed_weight: float) -> Any:
        """A root of W on some parameters: a vector if it is diagonal, and otherwise a matrix."""
        if self.coupling:
            return self.coupling[1][:, part]
        return np.sqrt(np.where(self.pinned[part], fixed_weight, self.weights[part]))

    @cached_property
    def pattern(self) -> Series | Polynomials | None:
        """What the rank limit says about the parameters, if it is one of the two simple things."""
        index = self.structure.index
        if self.polynomials or index is None or self.trivial:
            return self.polynomials
        found = find_series(index, self.rank) or find_polynomials(index, self.rank)
        return None if self.coupling and found and len(found.parts[0]) < len(self.data) else found

    @property
    def is_series(self) -> bool:
        """Whether the rank limit asks for a recurrence."""
        return isinstance(self.pattern, Series)

    @cached_property
    def wide(self) -> StructureMap:
        """S or its transpose, whichever has fewer rows."""
        m, n = self.structure.shape
        return self.structure if m <= n else self.structure.transposed()

    def window(self, rows: int | None) -> StructureMap:
        """A matrix with the same rank limit: for series their Hankel matrix with `rows` rows, and otherwise `wide`."""
        if rows is None or not isinstance(self.pattern, Series):
            return self.wide
        if rows != self.rank + 1 and not self.rank < rows <= min(map(len, self.pattern.parts)) - self.rank:
            raise ValueError(f"a window of {rows} rows does not give the same rank limit")
        if rows == self.wide.shape[0]:  # the same columns, perhaps in another order
            return self.wide
        return StructureMap.picking(self.pattern.window(rows), len(self.data))

    def refuse(self, method: str) -> None:
        if method == "conic":
            raise ValueError(
                'method="conic" cannot impose a rank limit; solve lrmodel.relax(model.problem, "lifted") for a bound'
            )
