"""State a hand-written model for the exact checker, in the user's own coefficients."""

from fractions import Fraction
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.checker import Proof, ProofError
from lrmodel.checker.exact import require
from lrmodel.core.certificate import Lower
from lrmodel.core.reference import reference
from lrmodel.core.settings import Settings
from lrmodel.general.form import cones
from lrmodel.general.form.blocks import Ball, Free, Penalty, Zero
from lrmodel.general.form.frames import Frame
from lrmodel.general.form.rank import Rank
from lrmodel.general.lowering import lower as lowering
from lrmodel.general.lowering.lower import Lowered, Piece
from lrmodel.general.proof import program
from lrmodel.general.proof.multipliers import Term
from lrmodel.general.proof.program import StatedProgram
from lrmodel.language.parts import Reading
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.layouts import Eigen, Layout, Length, Singular


def prove_from(reading: Reading, values: dict[int, Array] | None, tol: float) -> Proof:
    """Solve the general form from these values of the variables, in units that round nothing, and prove that bound."""
    lowered = lowering.lower(reading, exact=True)
    start = None if values is None else lowered.inward(values)
    return prove(lowered, reference(lowered.form, Settings("admm", tol, 0), start).lower)


def prove(lowered: Lowered, lower: Lower) -> Proof:
    """An exact bound from the dual point of a solve. The unknowns are in its frame's units, which are powers of two."""
    dual, reading = lower.dual, lowered.reading
    require(dual is not None, "the solve found no dual point, so there is no bound to prove")
    require(not dual.ray, "exact proofs cover bounds on an optimum, and this problem is infeasible")
    frame: Frame = dual.frame
    y, q = frame.multipliers(dual.y), frame.form.q / 2 * frame.unit / frame.rows / frame.rows
    terms = [
        _term(lowered, frame, piece, y[piece.rows], q[piece.rows]) for piece in lowered.pieces if len(piece.offset)
    ]
    stated = StatedProgram(
        lowered.costs * frame.columns,
        [term for term in terms if term is not None],
        frame.outward(dual.x) / frame.columns,
        Fraction(reading.sign),
        reading.sign * (reading.objective.constant + frame.source.constant),
        reading.root,
    )
    trivial = not (stated.centre.any() or dual.y.any() or stated.c.any())
    return program.prove(program.without_multipliers(stated) if trivial else stated)


def _term(lowered: Lowered, frame: Frame, piece: Piece, y: Array, q: Array) -> Term | None:
    block, A, b, layout = piece.block, piece.matrix, piece.offset, Layout((len(y), 1))
    parameter, weights = 0.0, None
    if isinstance(block, Free):
        if not np.any(piece.q):
            return None
        kind, weights = "squares", np.broadcast_to(piece.q / 2, b.shape)
    elif isinstance(block, Zero | cones.Nonnegative):
        kind = "zero" if isinstance(block, Zero) else "nonnegative"
    elif isinstance(block, Penalty | Ball) and (block.norm.sums or isinstance(block.norm.layout, Length)):
        own = block.norm.layout
        name = {Singular: "nuclear", Length: "euclidean"}.get(type(own), "absolute")
        layout = Layout(own.shape if name == "nuclear" else (int(np.prod(own.shape)), 1), own.is_complex)
        kind, parameter = (f"{name} ball", block.radius) if isinstance(block, Ball) else (f"{name} norm", block.weight)
    elif isinstance(block, Rank | cones.Semidefinite):
        layout, kind = Layout(block.layout.shape, block.layout.is_complex), "rank"
        parameter = block.limit if isinstance(block, Rank) else 0
        # The proof states the matrix with its rows and columns rescaled as they were in the solve.
        units = frame.rows[piece.rows] / frame.rows[piece.rows.start]
        y, q = y * units, np.full(layout.size, q[0])
        if isinstance(block.layout, Eigen):
            kind = "semidefinite rank" if isinstance(block, Rank) else "semidefinite"
            A, b = _hermitian_rows(lowered, piece, layout)
            unpacking = block.layout.unpacking
            y, units = unpacking @ y, (unpacking != 0) @ units
            units = np.where(units > 0, units, 1)  # the diagonal has no imaginary part
        A, b = sp.diags_array(1 / units) @ A, b / units
    else:
        what = "a maximum or spectral norm" if isinstance(block, Penalty | Ball) else f"the cone {type(block).__name__}"
        raise ProofError(
            "exact proofs cover squares, nuclear, absolute and Euclidean norms, linear and semidefinite constraints "
            f"and rank limits, and this model needs {what}"
        )
    A, columns = sp.csr_array(A), frame.columns
    A = sp.csr_array((A.data * columns[A.indices], A.indices.copy(), A.indptr.copy()), (len(b), len(columns)))
    A.sum_duplicates()
    A.eliminate_zeros()
    return Term(kind, layout, A, b, y, q, parameter, weights)


def _hermitian_rows(lowered: Lowered, piece: Any, layout: Layout) -> tuple[Any, Array]:
    """A semidefinite block's full matrix. The form's own packing would round the user's numbers by √2."""
    of = next((c.of for c in lowered.reading.conditions if c.source.id in piece.duals), None)
    if of is None:  # from cvxpy's reduction of some other atom
        return piece.block.layout.unpacking @ piece.matrix, piece.block.layout.unpacking @ piece.offset
    mirror = np.arange(of.offset.size).reshape(of.shape).T.ravel()
    matrix, offset = ((part + part[mirror].conj()) / 2 for part in (of.matrix, of.offset))
    return layout.pack_rows(matrix), layout.pack(offset)
