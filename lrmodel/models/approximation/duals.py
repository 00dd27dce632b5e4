"""What stands behind a least-squares approximation's bound: its dual point, and an exact proof."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lrmodel.core.loop import Outcome
from lrmodel.linalg.arrays import Array
from lrmodel.models.approximation.forms.fit import Approximation, Normalisation
from lrmodel.models.approximation.unitary.form import FROBENIUS, Unitary
from lrmodel.models.approximation.weighted.form import Weighted
from lrmodel.models.completion.normalise import Normalised

if TYPE_CHECKING:
    from lrmodel.checker import Proof
    from lrmodel.language.parts import Reading

_MOST_PROVED_CELLS = 250_000


class Dual(NamedTuple):
    """Y and a matrix M of rank 1, or a number, for which f(X) − Σ M|X|² is convex. The optimum of f is at least

    min over all X of [f(X) − Σ M|X|² + ⟨Y, X⟩], less the sum of the r largest σ² of Y / (2√M).
    """

    Y: Any
    M: Any


def dual_point(stated: Approximation, frame: Normalisation, outcome: Outcome) -> Dual | None:
    """The dual point in the user's units, sparse if there are gaps; None if the bound has another source."""
    form, found = outcome.form, outcome.lower.dual
    if isinstance(stated, Unitary):
        plain = stated.norm is FROBENIUS and stated.sides is None and isinstance(stated.data, np.ndarray)
        return Dual(2 * stated.matrix, 1.0) if plain else None
    if not (isinstance(form, Weighted) and isinstance(frame, Normalised) and found):
        return None
    assert isinstance(stated, Weighted)
    y, M = found
    spread = stated.pattern.dense if stated.complete else stated.pattern.sparse
    Y = spread(frame.entries(2 * ((M - form.ridge) * form.values + y)) * frame.dual_unit)
    return Dual(Y, spread(frame.entries(M) * (frame.dual_unit / frame.unit)) if form.complete else stated.ridge)


def prove(stated: Approximation, read: Callable[[], "Reading"], solution: Callable[[], Array], tol: float) -> "Proof":
    """Solve the general form of the problem from the solution, and make that bound exact."""
    from lrmodel.checker.exact import require
    from lrmodel.general.proof.statement import prove_from

    squares = isinstance(stated, Weighted) or (isinstance(stated, Unitary) and stated.norm.p == 2)
    require(squares, f"exact proofs under a rank limit need least squares, and this is {stated.name}")
    cells = math.prod(stated.shape)
    require(
        cells <= _MOST_PROVED_CELLS, f"the matrix has {cells:,} entries, and a proof's limit is {_MOST_PROVED_CELLS:,}"
    )
    reading = read()
    (variable,) = reading.space.variables
    return prove_from(reading, {variable.id: solution()}, tol)
