"""Check the weights of a structured problem, and bring it into the units that solvers expect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from lrmodel.core.loop import Outcome
from lrmodel.core.reduction import Reduction
from lrmodel.core.tolerance import Objective
from lrmodel.data import containers
from lrmodel.linalg.arrays import Array, adjoint, power_of_two
from lrmodel.linalg.limits import TooLargeError
from lrmodel.models.approximation.forms.weight_matrix import semidefinite
from lrmodel.models.completion.normalise import unit_of
from lrmodel.models.structured.form.affine import StructureMap
from lrmodel.models.structured.form.problem import Fit, Structured
from lrmodel.models.structured.form.shifts import Polynomials

MOST_COUPLED = 5000  # parameters under a weight matrix that is not banded and definite


def place(flat: Any, shape: tuple[int, ...]) -> str:
    """A position in an array, for a message."""
    position = tuple(map(int, np.unravel_index(flat, shape)))
    return str(position[0] if len(position) == 1 else position)


def read_weights(values: Array, weights: Any, name: str) -> Array:
    """One weight for each value, with 0 where that is missing."""
    w = containers.numbers(1.0 if weights is None else weights, "weights")
    if w.dtype.kind == "c":
        raise TypeError("weights must be real")
    try:
        w = np.broadcast_to(w, values.shape)
    except ValueError:
        raise ValueError(f"weights has the shape {w.shape}, but {name} has the shape {values.shape}") from None
    gaps = np.isnan(values)
    for bad, fault in (
        (~(w >= 0) & ~gaps, "weights must be zero, positive or infinite, but are not"),
        (np.isinf(values) & (w > 0), f"{name} is infinite"),
    ):
        if bad.any():
            raise ValueError(f"{fault} at {place(np.argmax(bad), values.shape)}")
    return np.where(gaps, 0, w)


def read_coupling(matrix: Any, values: Array) -> tuple[Any, Any]:
    """A weight matrix W as a sparse array, and a root C with CᴴC = W."""
    size = values.size
    given = matrix if sp.issparse(matrix) else containers.numbers(matrix, "weight_matrix")
    width = int(abs(np.subtract(*given.nonzero())).max(initial=0)) if given.ndim == 2 else 0
    if not (banded := 8 * width < size and size * width <= MOST_COUPLED**2):
        _require_small(size)
    W = sp.csr_array(semidefinite(given, "weight_matrix", size))
    W = W if np.iscomplexobj(values) else W.real
    if (bad := ~np.isfinite(values.ravel()) & (W.diagonal() != 0)).any():
        raise ValueError(f"p has no finite value at {np.argmax(bad)}, so weight_matrix must be zero in that row")
    if banded:
        entries, band = sp.triu(W, format="coo"), np.zeros((width + 1, size), W.dtype)
        entries.eliminate_zeros()
        band[width + entries.row - entries.col, entries.col] = entries.data
        empty = abs(W).sum(axis=0) == 0
        band[width, empty] = 1
        factor, failed = scipy.linalg.get_lapack_funcs("pbtrf", (band,))(band)
        if not failed:
            factor[width, empty] = 0
            return W, sp.dia_array((factor, np.arange(width, -1, -1)), W.shape).tocsc()
    _require_small(size)
    # With a unit diagonal, rounding in the heavy rows does not swamp the light ones.
    sizes = np.sqrt(W.diagonal().real.clip(0))
    inverse = 1 / np.where(sizes > 0, sizes, np.inf)
    eigenvalues, vectors = np.linalg.eigh(inverse[:, None] * W.toarray() * inverse)
    root = np.sqrt(eigenvalues.clip(0))[:, None] * adjoint(vectors) * sizes
    # A bound must be about the cost that the root gives, also where W is indefinite by rounding.
    return (sp.csr_array(adjoint(root) @ root) if eigenvalues[0] < 0 else W), root


def _require_small(size: int) -> None:
    if size > MOST_COUPLED:
        raise TooLargeError(f"past {MOST_COUPLED:,} parameters, weight_matrix must be banded and positive definite")


@dataclass(frozen=True, eq=False)
class StructuredScaling(Reduction):
    """A form, and what its 1 stands for in the parameters and in the weights. Both are powers of two."""

    form: Structured
    unit: float
    weight_unit: float

    @classmethod
    def of(
        cls,
        data: Array,
        weights: Array,
        structure: StructureMap,
        rank: int,
        coupling: tuple[Any, Any] | None = None,
        polynomials: Polynomials | None = None,
    ) -> "StructuredScaling":
        """From flat data and weights. A complex structure of real parameters is replaced by its real form."""
        data = np.where(weights > 0, data, 0)
        counted = (weights > 0) & np.isfinite(weights)
        unit = unit_of(data[counted] if data[counted].any() else np.append(data, abs(structure.offset).max()))
        root = power_of_two(float(np.sqrt(np.median(weights[counted])))) if counted.any() else 1.0
        copies = 2 if structure.is_complex and data.dtype.kind != "c" else 1
        if copies == 2:
            structure = structure.as_real(split=False)
        if structure.offset.any():
            structure = StructureMap(structure.linear, structure.offset / unit)
        if coupling and coupling[0].count_nonzero() > np.count_nonzero(weights):
            coupling = coupling[0] / root**2, coupling[1] / root
        else:
            coupling = None
        form = Structured(data / unit, weights / root**2, structure, rank * copies, coupling, polynomials, copies)
        return cls(form, unit, root**2)

    def inward(self, parameters: Array) -> Fit:
        return Fit(parameters / self.unit)

    def point(self, fit: Fit) -> Array:
        return fit.values * self.unit

    @property
    def objective(self) -> Objective:
        return Objective(self.unit * self.weight_unit * self.unit)

    def dual(self, outcome: Outcome) -> Any:
        """It belongs to a relaxation of the form, and so stays in the form's units."""
        return outcome.lower.dual
