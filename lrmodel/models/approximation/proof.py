"""An exact proof of a least-squares approximation's bound."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from lrmodel.linalg.arrays import Array
from lrmodel.models.approximation.forms.fit import Approximation
from lrmodel.models.approximation.unitary.form import Unitary
from lrmodel.models.approximation.weighted.form import Weighted

if TYPE_CHECKING:
    from lrmodel.checker import Proof
    from lrmodel.language.parts import Reading

_MOST_PROVED_CELLS = 250_000  # a proof holds every entry as an exact number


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
