"""Units, all powers of two, in which a program's variables, rows and objective are near 1."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.forms.program import Part, Program
from lrmodel.forms.program.blocks import Penalty
from lrmodel.forms.program.cones import Exponential
from lrmodel.forms.program.sizes import fit_sizes, typical
from lrmodel.forms.program.spectral import Spectral
from lrmodel.linalg.arrays import Array, power_of_two


@dataclass(frozen=True, eq=False)
class Units:
    """What 1 stands for in each entry of x, in each row, and in the objective. `shear` then mixes some rows."""

    columns: Array
    rows: Array
    objective: float
    shear: Any = None

    def multipliers(self, y: Array) -> Array:
        """Multipliers in the user's units."""
        return (y if self.shear is None else y @ self.shear) * self.objective / self.rows


def _rounded(values: Array) -> Array:
    return np.where(values > 0, np.ldexp(0.5, np.frexp(values * np.sqrt(2))[1]), 1.0)


def in_units(form: Program, groups: list[int]) -> tuple[Program, Units]:
    """The program in its own units. `groups` gives the lengths of its variables."""
    sizes, scalings = fit_sizes(form, groups)
    columns = np.repeat(sizes, groups)
    A = form.A.copy()
    A.data = A.data * columns[A.indices]
    counts = np.diff(A.indptr)
    largest = np.zeros(len(counts))
    largest[counts > 0] = np.maximum.reduceat(np.abs(A.data), A.indptr[:-1][counts > 0])
    scaled = sp.csr_array(((A.data / np.repeat(largest, counts)) ** 2, A.indices, A.indptr), A.shape)
    lengths = largest * np.sqrt(scaled @ np.ones(A.shape[1]))
    rows = np.ones(len(lengths))
    for (part, block), logs in zip(form.parts, scalings, strict=False):
        own = np.where(lengths[part] > 0, lengths[part], np.abs(form.b[part]))
        shape = np.resize(np.exp2(block.scalings() @ logs), len(own)) if len(logs) > 1 else 1.0
        rows[part] = _rounded(own) if block.rowwise else shape * _rounded(np.array(typical(own / shape)))
    A.data /= np.repeat(rows, counts)
    b, c = form.b / rows, form.c * columns
    shear = _shear(form, rows)
    if shear is not None:
        A, b = shear @ A, shear @ b
    q = np.where(form.q > 0, form.q * rows, 0) * rows
    weights = [block.weight * rows[part.start] for part, block in form.parts if isinstance(block, Penalty)]
    # A function without a known slope is tried on an arbitrary matrix of the rows' size.
    weights += [
        block.value(rows[part] * np.cos(np.arange(len(rows[part])) ** 2)) / len(rows[part])
        for part, block in form.parts
        if isinstance(block, Spectral)
    ]
    objective = power_of_two(max(typical(c), typical(q), *weights, 0))
    parts = tuple(Part(part, block.rescaled(rows[part.start], objective)) for part, block in form.parts)
    form = replace(form, c=c / objective, A=A, b=b, q=q / objective, parts=parts)
    return replace(form, least=1e-6), Units(columns, rows, objective, shear)


def _shear(form: Program, rows: Array) -> Any:
    """The matrix that makes exponential cones of their rows again after scaling; None if there are none."""
    firsts = [np.arange(part.start, part.stop, 3) for part, block in form.parts if isinstance(block, Exponential)]
    if not firsts:
        return None
    r = np.concatenate(firsts)
    return sp.eye_array(len(rows), format="csr") + sp.csr_array(
        (np.log(rows[r] / rows[r + 2]), (r, r + 1)), (len(rows),) * 2
    )
