"""A near-best approximation in the Frobenius norm, in a few passes over the data."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse

from lrmodel.core.answer import Factors
from lrmodel.data import containers
from lrmodel.data.checks import real_number, whole_number
from lrmodel.data.estimates import entries_at
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import gaussian, power_of_two
from lrmodel.linalg.implicit import Implicit
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.sketching import first_round, refined, width
from lrmodel.linalg.threads import serial_blas
from lrmodel.models.approximation.forms.matrices import is_operator, read_operator, read_sparse
from lrmodel.models.approximation.unitary.certificate import CANCELLED, implicit_distance
from lrmodel.models.approximation.unitary.form import Unitary
from lrmodel.models.completion.normalise import unit_of


@dataclass(frozen=True, eq=False)
class Sketched:
    """A matrix of low rank from a randomised method. No bound on its distance from the best comes with it.

    Attributes
    ----------
    error, relative_error
        The Frobenius norm of the error, and that over the matrix's own.
    """

    low_rank: LowRank = field(repr=False)
    labels: Labels = field(repr=False)
    error: float
    relative_error: float

    @property
    def factors(self) -> Factors:
        """`U, s, Vh`."""
        return Factors.of(self.low_rank)

    @property
    def rank(self) -> int:
        """The number of `factors`."""
        return self.low_rank.rank

    def predict(self, rows: Any, cols: Any) -> Any:
        """The entries at these rows and columns, as in `Result.predict`."""
        return entries_at(self.low_rank, np.zeros(()), self.labels, rows, cols)


def sketch(data: Any, rank: int, accuracy: float = 0.01, *, seed: int = 0) -> Sketched:
    """A matrix of rank at most `rank` whose Frobenius error is near the least, in time linear in the non-zeros.

    A CountSketch of the rows gives a first row space, and passes over the data refine it. `error` is exact, up
    to about 1e-7 of the data's norm. That it is within a factor 1 + `accuracy` of the least is likely, and not
    proved; `approximation(data, rank)` proves its answer.

    Parameters
    ----------
    data
        A scipy sparse matrix, in which absent entries are zeros; a dense one without gaps; or a `LinearOperator`,
        which costs one further product for each column to find its norm.
    """
    rank, accuracy = whole_number("rank", rank), real_number("accuracy", accuracy)
    rng = np.random.default_rng(whole_number("seed", seed))
    labels = Labels()
    with serial_blas():
        if scipy.sparse.issparse(data):
            pattern, values, size = read_sparse(data)
            unit = power_of_two(size)
            values /= unit
            A, size = Implicit.on(pattern, values), size / unit
            start = first_round(pattern, values, width(A, rank), rng)
        else:
            if is_operator(data):
                A = read_operator(data)
            else:
                entries = containers.read(data, "data")
                if entries.where is not None or not entries.values.size or not np.isfinite(entries.values).all():
                    raise ValueError("data must be a finite matrix without gaps; for gaps, use completion(rank=r)")
                A, labels = Implicit.of(entries.values), entries.labels
            start = A.adjoint_times(gaussian(rng, (A.shape[0], width(A, rank)), A.dtype))
            unit = unit_of(start)
            A, start = A.over(unit), start / unit
            size = Unitary(A, 0).frobenius if is_operator(data) else float(np.linalg.norm(entries.values / unit))
        X = refined(A, size, start, rank, accuracy)
        squared = size**2 - X.s @ X.s
        if squared < CANCELLED * size**2:  # as under a large offset
            squared = implicit_distance(A, size, X).high
    error = math.sqrt(squared)
    return Sketched(X.scaled(unit), labels, error * unit, error / (size or 1))
