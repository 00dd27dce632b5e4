"""Convex relaxations of a problem with rank limits, as plain cvxpy problems on the same variables."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lrmodel.general.form.program import Program
from lrmodel.general.form.rank import Rank
from lrmodel.general.lowering.lower import lower
from lrmodel.language import perspectives
from lrmodel.language.atoms import is_rank_limit
from lrmodel.language.parts import Reading
from lrmodel.language.trees import substitute
from lrmodel.linalg.arrays import EPS, Array


def _with(reading: Reading, objective: Any, constraints: list[Any], frozen: bool = False) -> cp.Problem:
    """The problem without its rank limits, with these constraints and with `objective` to minimise."""
    given = [substitute(c, _in_cvxpy) for c in reading.constraints] if frozen else reading.problem.constraints
    kept = [constraint for constraint in given if not is_rank_limit(constraint)]
    return cp.Problem(cp.Minimize(objective) if reading.sign > 0 else cp.Maximize(-objective), kept + constraints)


def _in_cvxpy(node: Any) -> Any:
    """cvxpy's own atom for one of the `Rewriter`'s."""
    return cp.perspective(node.f, node.args[0]) if isinstance(node, perspectives.perspective) else None


def drop(reading: Reading) -> cp.Problem:
    """The problem without its rank limits."""
    return cp.Problem(reading.problem.objective, _with(reading, 0, []).constraints)


def nuclear(reading: Reading, penalty: Any) -> cp.Problem:
    """The problem with a nuclear-norm penalty in place of each rank limit."""
    limited = [c.args[0].args[0] for c in reading.problem.constraints if is_rank_limit(c)]
    return _with(reading, reading.sign * reading.problem.objective.expr + penalty * sum(map(cp.normNuc, limited)), [])


def perspective(reading: Reading) -> cp.Problem:
    """Replace each ½μ‖A‖² in the objective by ½μ·tr Θ, with [[Θ, Aᴴ], [A, Π]] ⪰ 0, Π ⪯ I and tr Π ≤ r."""
    frame, total = lower(reading, decorrelate=False).form.frame, reading.objective
    form, own = frame.form, slice(reading.space.size)
    limits = [c for c in reading.of_kind("rank") if 0 < c.limit < min(c.of.shape)]
    constraints = [c.source.args[0].args[0] == 0 for c in reading.of_kind("rank") if not c.limit]
    if not any(block.mu for _, _, block in form.ranks()):
        return cp.Problem(reading.problem.objective, drop(reading).constraints + constraints)

    x = _coordinates(reading)
    quadratic = _remaining_squares(form, (x - frame.centre[own]) / frame.columns[own])
    for condition, (_, rows, block) in zip(limits, form.ranks(), strict=True):
        if block.mu:
            square, hull = _hull(condition.source.args[0].args[0] / _units(block, frame.rows[rows]), block.limit)
            quadratic += block.mu * square
            constraints += hull
    terms = (cp.sum(cp.multiply(weights.reshape(atom.shape), atom)) for weights, atom in total.other_atoms)
    others = sum(substitute(term, _in_cvxpy) for term in terms)
    linear = total.linear @ x + (0 if reading.root else total.constant)
    return _with(reading, 0.5 * frame.unit * quadratic + others + linear, constraints, frozen=True)


def _units(block: Rank, rows: Array) -> Array:
    """The unit of each entry of a limited matrix, given those of its rows in the program."""
    return block.layout.unpack(rows).real / block.layout.unpack(np.ones(len(rows))).real


def _remaining_squares(form: Program, x: Any) -> Any:
    """Σ q·z², which is what the rank limits leave of the squares, as a convex quadratic in the first coordinates x."""
    A, pull = form.A[:, : x.size], form.q * form.b
    return _convex_square((A.T * form.q) @ A, x, np.abs(form.q).max()) + 2 * (pull @ A) @ x + pull @ form.b


def _hull(Z: Any, rank: int) -> tuple[Any, list[Any]]:
    """tr Θ and the constraints under which its least value is the convex envelope of ‖Z‖² at this rank."""
    Z = Z if Z.shape[0] <= Z.shape[1] else Z.T
    (m, n), kind = Z.shape, "hermitian" if Z.is_complex() else "symmetric"
    real = cp.real if Z.is_complex() else cp.Expression.cast_to_const
    both = cp.Variable((m + n, m + n), **{kind: True})
    projector, theta = both[:m, :m], both[m:, m:]
    constraints = [both >> 0, both[:m, m:] == Z, projector << np.eye(m), real(cp.trace(projector)) <= rank]
    return real(cp.trace(theta)), constraints


def _coordinates(reading: Reading) -> Any:
    """`Space.coordinates` of the cvxpy variables themselves."""
    space, parts = reading.space, []
    for variable in space.variables:
        image = space.affine(variable).matrix[:, space.columns[variable.id]]
        inverse, flat = sp.csr_array(image / abs(image).sum(axis=0)).T, cp.reshape(variable, -1, order="C")
        parts.append(
            inverse.real @ cp.real(flat) + inverse.imag @ cp.imag(flat) if variable.is_complex() else inverse @ flat
        )
    return cp.hstack(parts)


def _convex_square(P: Any, x: Any, scale: float) -> Any:
    """xᵀP x for a positive semidefinite P, as a sum of squares."""
    if P.count_nonzero() == np.count_nonzero(P.diagonal()):
        values, vectors = P.diagonal(), sp.eye_array(P.shape[0], format="csc")
    else:
        values, vectors = np.linalg.eigh(P.toarray())
    keep = np.flatnonzero(values > len(values) * EPS * scale)
    return cp.sum_squares((vectors[:, keep] * np.sqrt(values[keep])).T @ x) if len(keep) else 0
