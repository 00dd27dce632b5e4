"""Exact lower bounds for structured approximation, from either relaxation's dual point."""

from fractions import Fraction
from typing import Any

import numpy as np
import scipy.sparse as sp

from lrmodel.checker import Proof, ProofError
from lrmodel.core.rationals import concluded, exactly, factor, room, rounded
from lrmodel.general.proof import program
from lrmodel.general.proof.multipliers import Term
from lrmodel.linalg.layouts import Layout
from lrmodel.models.structured.form.lifting import LiftedDual, PerspectiveDual
from lrmodel.models.structured.form.scaling import StructuredScaling

_SHARES = (0, 4, 64, 1024, 2**14, 2**18)  # of what the evidence needs, to give up of the bound


def prove(scaled: StructuredScaling, dual: Any) -> Proof:
    """The bound that a solve's dual point shows, in the user's units."""
    unit = Fraction(scaled.unit) ** 2 * Fraction(scaled.weight_unit)
    if isinstance(dual, LiftedDual):
        return _lifted(dual, unit * Fraction(dual.lifting.unit))
    if isinstance(dual, PerspectiveDual):
        return _perspective(dual, unit)
    raise ProofError("the solve found no bound above 0, so there is nothing to prove")


def _lifted(dual: LiftedDual, unit: Fraction) -> Proof:
    lifting = dual.lifting
    assert dual.multipliers is not None
    product, cost = dual.multipliers @ lifting.stack.T, lifting.cost[np.ix_(lifting.present, lifting.present)]
    metric = lifting.objective + lifting.first
    S = lifting.objective - dual.level * lifting.first + dual.skew + product + product.T
    size = float(np.linalg.norm(S, 2) + np.linalg.norm(abs(dual.multipliers) @ abs(lifting.stack.T), 2))
    for charge in (dual.charge + share * size * room(len(S)) for share in _SHARES):
        if charge < dual.level and np.linalg.eigvalsh(S + charge * metric)[0] > size * room(len(S)):
            break
    else:
        raise ProofError("the lifted dual point is too close to the edge of its cone for an exact proof")
    shrink = 1 / (1 + charge)
    level = Fraction((dual.level - charge) * shrink)
    problem = {
        "shape": [len(cost), int(lifting.m), lifting.stack.shape[1]],
        "slices": exactly(lifting.stack),
        "cost": exactly(cost),
    }
    witness = {
        "level": str(level),
        "skew": rounded(dual.skew * shrink),
        "multipliers": rounded(dual.multipliers * shrink),
        "factor": factor((S + charge * metric) * shrink, size * shrink),
    }
    return concluded("lifted", problem, witness, level, None, unit)


def _perspective(dual: PerspectiveDual, unit: Fraction) -> Proof:
    """The program in the change v of the free parameters, whose rank limit borrows the curvature c."""
    form, S, c = dual.perspective.form, dual.perspective.structure, dual.perspective.curvature
    free, is_complex = np.flatnonzero(~form.fixed), not form.is_real
    slopes = sp.csr_array(S.linear)[:, free]
    if is_complex:
        slopes = sp.kron(slopes, np.array([[1, 1j]]), format="csr")
    layout, n = Layout(S.shape, is_complex), slopes.shape[1]
    A, at_data, weights = (
        sp.csr_array(layout.pack_rows(slopes)),
        S(form.data),
        form.weights[free].repeat(1 + is_complex),
    )
    A.eliminate_zeros()
    y, q, zeros = layout.pack(2 * c * (at_data - dual.shift)), np.full(layout.size, -c), np.zeros(n)
    terms = [
        Term("squares", Layout((n, 1)), sp.eye_array(n, format="csr"), zeros, zeros, weights, 0, weights),
        Term("rank", layout, A, layout.pack(at_data), y, q, form.rank),
    ]
    return program.prove(program.StatedProgram(zeros, terms, zeros, unit))
