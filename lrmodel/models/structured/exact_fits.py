"""Parameters of exactly the rank that match exact data to rounding.

A pole is held to half a unit in its last place, which moves sample t by t such units, and a kernel's rounding is
amplified likewise. So the projection on a model in doubles can miss exact data by far more than their own rounding.
One Gauss–Newton step, too short to change the model's digits much, gives the point of a model in between. Each error
counts relative to its own terms there.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg

from lrmodel.core.rounding import ROUNDING
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.linalg.compensated import accurate_product
from lrmodel.linalg.subspaces import SHORTEST, Subspaces, weighted
from lrmodel.models.structured.form.kernel import Equations
from lrmodel.models.structured.form.problem import Structured

# A relative change whose square is below rounding, so that a first-order step is exact.
LINEAR = 0.3 * ROUNDING**0.5
# A step this long costs as much as an error of one rounding. It keeps a mode that the data do not use in place.
_LONG_STEP = 1e-10
_LONG_TURN = 1e-4  # the same for a kernel, whose step is checked afterwards
_MOST_TURNS = 4
_SETTLED = 1e-2  # of the rounding: a second step this short shows that the first has met the equations


def worth_polishing(form: Structured, values: Array) -> bool:
    """Whether the values are within a first-order step of the data, but not yet within a few last places."""
    return form.matches(values, LINEAR) and not form.matches(values, 2 * EPS)


def exact_signals(form: Structured, model: Subspaces, coefficients: list[Array]) -> Array | None:
    """Parameters that match the data to rounding, near those with these coefficients in each part; else None."""
    assert form.pattern is not None
    parts, values = form.pattern.parts, form.data.copy()
    bases = [model.accurate_basis(len(part)) for part in parts]
    tangents, solutions, reduced = [], [], []
    for part, basis, own in zip(parts, bases, coefficients, strict=True):
        values[part] = own @ basis
        tangents.append(model.derivatives(own, np.zeros_like(values[part]))[0])
        # The part's coefficients are eliminated.
        root = (form.weights[part] > 0) / (ROUNDING * form.terms[part])
        B = weighted(root, basis).T
        columns = weighted(root, np.vstack([tangents[-1], form.data[part] - values[part]])).T
        lengths = np.linalg.norm(B, axis=0).clip(SHORTEST)
        solutions.append(scipy.linalg.lstsq(B / lengths, columns, cond=1e-12)[0] / lengths[:, None])
        reduced.append(columns - B @ solutions[-1])
    step = _short_step(np.vstack(reduced), _LONG_STEP)
    for part, basis, tangent, solution in zip(parts, bases, tangents, solutions, strict=True):
        changes = step @ tangent, (solution @ np.append(-step, 1)) @ basis
        # How far the step turns the basis itself, also in the directions that the signal does not use.
        everywhere = 1 / np.linalg.norm(basis, axis=1).clip(SHORTEST)
        turn = np.linalg.norm(step @ model.derivatives(everywhere, np.zeros_like(values[part]))[0])
        if not (turn <= LINEAR and all((abs(change) <= LINEAR * form.terms[part]).all() for change in changes)):
            return None
        values[part] += changes[0] + changes[1]
    return values if form.matches(values) else None


def exact_parameters(form: Structured, R: Array) -> Array | None:
    """Parameters that match the data to rounding, and have R·S(p̂) = 0 for a kernel next to R; else None."""
    even = replace(form, weights=np.where(form.fixed, np.inf, (form.weights > 0) / form.terms**2), coupling=None)
    equations = Equations(even)
    if not equations.may_be_independent:
        return None
    for _ in range(_MOST_TURNS):
        try:
            values, R, settled = _turned(form, equations, R)
        except np.linalg.LinAlgError:
            return None
        if settled:
            return values if form.matches(values) else None
    return None


def _turned(form: Structured, equations: Equations, R: Array) -> tuple[Array, Array, bool]:
    """The parameters and the kernel after one step, and whether they meet the equations."""
    balanced = R / equations.balance
    sizes = np.exp2(np.round(np.log2(np.linalg.norm(balanced, axis=1, keepdims=True))))  # dividing by them is exact
    R, balanced = R / sizes, balanced / sizes
    others = scipy.linalg.null_space(balanced.conj()).T
    projection = equations.project(balanced, 0.0, stable=True)

    def change(residuals: Array) -> Array:
        """The least v with G v + residuals = 0."""
        return projection.solve(np.zeros((len(equations.free), *residuals.shape[1:]), R.dtype), -residuals)[0]

    # The gaps are filled first, since the matrix there decides what a turn of the kernel does.
    filled = np.where(form.weights > 0, form.data, equations.values(projection.change))
    S = form.wide(filled)
    residual = accurate_product(R, S).ravel()
    turns = np.kron(np.eye(len(R)), (others @ (S * equations.balance[:, None])).T)
    changes = change(np.column_stack([turns, residual]))
    step = _short_step(changes[form.weights[equations.free] > 0] / ROUNDING, _LONG_TURN)
    v = changes @ np.append(-step, 1)
    # The turn is orthogonal to the kernel's rows, so they stay independent.
    turn = -step.reshape(len(R), -1) @ others
    # What the first-order step leaves of the equations, and how much further the parameters would have to move.
    left = residual - turns @ step + equations.jacobian(balanced + turn) @ v
    values = filled + (equations.values(v) - form.data)
    settled = form.matches(equations.values(change(left) / _SETTLED))
    return values, R + turn * equations.balance, settled


def _short_step(system: Array, long: float) -> Array:
    """The x that minimises ‖A x − b‖² + ‖x/long‖², for system = [A, b]."""
    unknowns = system.shape[1] - 1
    triangle: Any = np.linalg.qr(np.vstack([system, np.eye(unknowns, unknowns + 1) / long]), mode="r")
    return scipy.linalg.solve_triangular(triangle[:unknowns, :unknowns], triangle[:unknowns, -1], check_finite=False)
