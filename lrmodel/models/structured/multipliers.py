"""The Lagrange multipliers of a hand-written structured approximation, at the point that was found.

They satisfy ∇f + S*(Λ) + E*(ν) = 0, where S is the limited matrix, E the equations that fix single entries, and Λ is
normal to the matrices of that rank: UᴴΛ = 0 and ΛV = 0. No bound rests on them.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg, splu

from lrmodel.core.rounding import ROUNDING
from lrmodel.language.parts import Reading
from lrmodel.linalg.arrays import Array, adjoint, squares

_RIDGE = (
    1e-13  # of the diagonal. It absorbs the gradient along the feasible set, which is 0 only to the solve's accuracy
)
_STATIONARY = 1e-4  # of the gradient: what may be left of it
_ACCURACY, _MOST_STEPS = 1e-9, 200


def multipliers(reading: Reading, x: Array, U: Array, V: Array) -> dict[int, Array] | None:
    """Those of the constraints by id, given the limited matrix's singular vectors at x. None unless x is stationary."""
    (limit,), equations = reading.of_kind("rank"), reading.of_kind("zero")
    gradient, rounding = _gradient(reading, x)
    fixing = np.zeros(len(x))
    for equation in equations:
        fixing += np.bincount(equation.of.matrix.indices, squares(equation.of.matrix.data), len(x))
    free, S = np.flatnonzero(fixing == 0), limit.of.matrix
    normal = _least_normal(S[:, free], -gradient[free], U, V)
    left = gradient + (adjoint(S) @ normal.ravel()).real
    if not np.linalg.norm(left[free]) <= _STATIONARY * np.linalg.norm(gradient) + rounding:
        return None
    shares = -left / np.where(fixing > 0, fixing, np.inf)  # equations that fix one entry share its multiplier
    found = {each.source.id: (each.of.matrix @ shares).reshape(each.of.shape) for each in equations}
    return found | {limit.source.id: normal}


def _gradient(reading: Reading, x: Array) -> tuple[Array, float]:
    """That of the objective to minimise, and the length of its rounding."""
    gradient, terms, value = np.zeros(len(x)), np.zeros(len(x)), 0.0
    for of, weights in reading.objective.squares:
        residual, sizes = of(x).ravel(), abs(of.matrix)
        gradient += 2 * (adjoint(of.matrix) @ (weights * residual)).real
        terms += 2 * (sizes.T @ (weights * (sizes @ np.abs(x) + np.abs(of.offset))))
        value += float(weights @ squares(residual))
    slope = 0.5 / np.sqrt(value) if reading.root and value else 1.0
    return slope * gradient, slope * ROUNDING * float(np.linalg.norm(terms))


def _least_normal(S: Any, wanted: Array, U: Array, V: Array) -> Array:
    """The least normal Λ with S*(Λ) = wanted. It is the normal part of S v, for a v found by conjugate gradients."""

    def normal_part(v: Array) -> Array:
        Z = (S @ v).reshape(len(U), len(V))
        Z = Z - U @ (adjoint(U) @ Z)
        return Z - (Z @ V) @ adjoint(V)

    if not wanted.any():
        return normal_part(wanted)
    St, shape = adjoint(S), (len(wanted),) * 2
    diagonal = np.bincount(S.indices, squares(S.data), len(wanted))
    diagonal[diagonal == 0] = 1
    ridge = _RIDGE * diagonal
    operator = LinearOperator(shape, lambda v: (St @ normal_part(v).ravel()).real + ridge * v, dtype=float)
    # Steps with the diagonal are about as many as the ratio of the sides. So a thin matrix needs something better.
    if min(len(U), len(V)) ** 2 <= 4 * max(len(U), len(V)):
        factors = splu(sp.csc_array(_on_the_short_side(S, U, V) + sp.diags_array(ridge)))
        inverse = LinearOperator(shape, factors.solve, dtype=float)
    else:
        inverse = sp.diags_array(1 / diagonal)
    size = np.abs(wanted).max()
    return size * normal_part(cg(operator, wanted / size, rtol=_ACCURACY, maxiter=_MOST_STEPS, M=inverse)[0])


def _on_the_short_side(S: Any, U: Array, V: Array) -> Any:
    """S*·P·S, where P projects only the shorter side. It is sparse, and differs from the whole by a low rank."""
    m, n = len(U), len(V)
    if m <= n:
        P = sp.kron(np.eye(m) - U @ adjoint(U), sp.eye_array(n), format="csr")
    else:
        P = sp.kron(sp.eye_array(m), (np.eye(n) - V @ adjoint(V)).T, format="csr")
    return (adjoint(S) @ (P @ S)).real
