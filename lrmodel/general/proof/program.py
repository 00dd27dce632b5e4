"""Turn a program's floating-point dual point into an exact one, whose residual is removed or charged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from lrmodel.checker import Proof, ProofError
from lrmodel.checker.exact import Vector, require
from lrmodel.checker.fields import Fields
from lrmodel.checker.program import PROGRAM_KEYS, WITNESS_KEYS, ExactProgram
from lrmodel.checker.semidefinite import MOST_ORDER
from lrmodel.core.rationals import (
    Json,
    as_json,
    as_vector,
    concluded,
    entries,
    exactly,
    factor,
    floats,
    fractions,
    rational_matrix,
    room,
)
from lrmodel.general.proof.multipliers import Term, merged
from lrmodel.linalg.arrays import Array

# Shares of the borrowed curvature to give back, so that a residual of rounding has something to be charged to.
_RETURNED = (2.0**-34, 2.0**-26, 2.0**-18)
_MOST_COUPLED = 100  # unknowns whose residual takes an exact solve; the denominators grow with their number
_MOST_ENTRIES = 20_000_000


@dataclass(frozen=True, eq=False)
class StatedProgram:
    """constant + scale·(cᵀx + Σ terms), or with the sum's square root if `rooted`; and the Lagrangian's minimiser."""

    c: Array
    terms: Sequence[Term]
    centre: Array
    scale: Fraction = Fraction(1)
    constant: float = 0.0
    rooted: bool = False


def prove(stated: StatedProgram) -> Proof:
    """An exact bound from the terms' multipliers."""
    size = sum(term.A.nnz + len(term.b) for term in stated.terms)
    require(size <= _MOST_ENTRIES, f"the program has {size:,} coefficients, and a proof's limit is {_MOST_ENTRIES:,}")
    terms = [part.inside() for term in merged(stated.terms) for part in term.split()]
    terms, evidence = _convex(terms, stated.centre)
    problem = {"linear": exactly(stated.c), "terms": [term.section() for term in terms]}
    problem["power"] = "1/2" if stated.rooted else "1"
    program = ExactProgram.read(Fields(problem, "problem", PROGRAM_KEYS))
    witness: Json = {"centre": exactly(stated.centre), "terms": [term.multipliers() for term in terms]} | evidence
    _, g, D = program.quadratic(Fields(witness, "witness", WITNESS_KEYS))
    _remove_residual(terms, witness["terms"], g, np.array([not d for d in D.integers]))
    for term, multipliers in zip(terms, witness["terms"], strict=True):
        multipliers |= term.evidence(floats(multipliers["dual"])) if multipliers["dual"] else {}
    bound = program.lower(Fields(witness, "witness", WITNESS_KEYS))
    return concluded("program", problem, witness, bound, None, stated.scale, stated.constant)


def _convex(terms: list[Term], x: Array) -> tuple[list[Term], Json]:
    """The terms with the curvature that each keeps, and the evidence that their sum is strictly convex."""
    kept = [term.lending(_RETURNED[0], x) for term in terms]
    diagonal = sum((term.diagonal() for term in kept), np.zeros(len(x)))
    if diagonal.min(initial=0) >= 0:
        return [term.linearised(x) for term in kept], {"least": None, "factor": None}
    for share in _RETURNED:
        kept = [term.lending(share, x) for term in terms]
        curved = [term for term in kept if term.q.any()]
        involved = np.unique(np.concatenate([term.A[np.flatnonzero(term.q)].indices for term in curved]))
        require(len(involved) <= MOST_ORDER, f"the objective couples more than {MOST_ORDER:,} unknowns")
        parts = [((term.A.T * term.q) @ term.A).tocsr()[involved][:, involved] for term in curved]
        H, size = sum(parts[1:], parts[0]).toarray(), sum(abs(part).sum(axis=1).max() for part in parts)
        if (least := np.linalg.eigvalsh(H)[0] / 2) > size * room(len(H)):
            return kept, {"least": str(Fraction(least)), "factor": factor(H - least * np.eye(len(H)), size)}
    raise ProofError("the objective is flat along a combination of unknowns, so its convexity is lost in rounding")


def _remove_residual(terms: list[Term], multipliers: list[Json], g: Vector, flat: Array) -> None:
    """Change multipliers that have room to move, so that the gradient is exactly 0 at the `flat` unknowns."""
    residual = entries(Vector(g.unit, [g.integers[j] for j in np.flatnonzero(flat)]))
    if not residual.any():
        return
    require(bool(terms), "the objective is linear, and nothing bounds it")
    slack = np.concatenate([term.slack() for term in terms])
    movable = np.flatnonzero(slack > 0)
    A = sp.vstack([term.A for term in terms], format="csr")[movable][:, np.flatnonzero(flat)]
    change = np.full(len(slack), Fraction(0))

    # An unknown that has a row to itself needs one division. Powers of two keep the denominators short.
    alone = np.flatnonzero(np.diff(A.indptr) == 1)
    columns, values = A.indices[A.indptr[alone]], A.data[A.indptr[alone]]
    reach = slack[movable[alone]] * abs(values)
    ample = reach > 100 * abs(residual[columns].astype(float))
    best = np.lexsort((reach, ample & (abs(np.frexp(values)[0]) == 0.5), columns))
    best = best[np.diff(columns[best], append=-1) != 0]

    coupled = np.setdiff1d(A.indices, columns[best])
    if residual[coupled].any():
        rows, amounts = _solve(A[:, coupled], slack[movable], residual[coupled])
        change[movable[rows]] = amounts
        touched = A[rows].tocoo()
        np.add.at(residual, touched.col, amounts[touched.row] * list(map(Fraction, touched.data)))
    change[movable[alone[best]]] -= residual[columns[best]] / list(map(Fraction, values[best]))
    ends = np.cumsum([len(term.b) for term in terms])
    for found, part in zip(multipliers, np.split(change, ends[:-1]), strict=True):
        if part.any():
            found["dual"] = as_json(as_vector(found["dual"]).plus(as_vector(fractions(part)), 1))


def _solve(A: Any, slack: Array, residual: Array) -> tuple[Array, Array]:
    """Rows of A, and multiples of them that cancel the residual."""
    count = A.shape[1]
    require(
        count <= _MOST_COUPLED,
        f"{count:,} unknowns have neither curvature nor a row to themselves, and the limit is {_MOST_COUPLED}",
    )
    rows = np.flatnonzero(np.diff(A.indptr))
    dense = A[rows].toarray()
    balanced = dense / abs(dense).max(axis=1, keepdims=True) * np.where(slack[rows] == math.inf, 1, 1e-4)[:, None]
    R, order = scipy.linalg.qr(balanced.T, mode="r", pivoting=True)
    chosen = order[: np.count_nonzero(abs(R.diagonal()) > 1e-11 * abs(R[0, 0]))]
    columns = scipy.linalg.qr(balanced[chosen], mode="r", pivoting=True)[1][: len(chosen)]
    solution = rational_matrix(dense[np.ix_(chosen, columns)].T).solve(rational_matrix(-residual[columns, None]))
    return rows[chosen], np.array([Fraction(int(x.numerator), int(x.denominator)) for x in solution.entries()])


def without_multipliers(stated: StatedProgram) -> StatedProgram:
    """The same program with the dual point 0, which shows that a sum of norms and squares is not negative."""
    terms = [replace(term, y=0 * term.y, q=0 * term.q) for term in stated.terms]
    return replace(stated, terms=terms)
