"""Bounds for structured approximation.

A small singular value does not make a structured matrix nearly feasible: the nearest one of lower rank can be far
away. So a point counts only as the projection of the data onto its model, which is computed again here.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.linalg

from lrmodel.certificates.base import Evidence, Lower, Upper
from lrmodel.forms.base import Candidate
from lrmodel.forms.rounding import Enclosure, enclose, entry_sizes
from lrmodel.forms.structured import FIXED_WEIGHT, Fit, Structured
from lrmodel.forms.structured.kernel import Equations
from lrmodel.forms.structured.lifting import LiftedDual, PerspectiveDual, skew_blocks
from lrmodel.forms.structured.shifts import Polynomials
from lrmodel.linalg.arrays import EPS, Array, inner, squares
from lrmodel.linalg.modes import Modes
from lrmodel.linalg.subspaces import WEAKEST, Multiples, Subspaces, lengths, weighted

CONFIRMED = 1e-7  # how closely two computations of a cost must agree
_RANK = 1e-3  # of `tol`: the largest σ_{r+1}/σ₁
_ROUNDING = 1e-13  # a relative residual of R·S(p̂) = 0 that is put down to rounding
# Dependent equations are solved with these two penalties. If the costs agree, G has no singular value that
# matters between their roots, so that it is clear which equations count.
_SOFTNESSES = (1e-15, 1e-18)
_NO_RANK = "without the rank limit"  # the dual point for the bound 0


def origin(form: Structured) -> Candidate:
    """The data themselves, which are feasible if the rank limit says nothing, and the bound 0."""
    return Candidate(Fit(form.data) if form.trivial else None, _NO_RANK)


def enclosure(form: Structured, upper: Upper, lower: Lower) -> Enclosure:
    """Each change moves by the rounding of its own terms."""
    values = upper.point.values
    return enclose(lambda change: form.cost(form.data + change), values - form.data, 2 * entry_sizes(form.data))


def is_cheap(form: Structured) -> bool:
    """Solvers offer a dual point only when they have worked for it."""
    return False


def settle(form: Structured, best: Upper, tol: float) -> Upper:
    """A point is handed over as it was confirmed."""
    return best


def upper(form: Structured, point: Fit, tol: float) -> Upper:
    """The projection of the data onto the point's model, if its cost confirms that of the point."""
    if form.trivial:
        return Upper(Fit(form.data), 0.0)
    values = None
    if isinstance(point.model, Subspaces):
        values = _within(form, point.model, tol)
    elif point.model is not None:
        values = _annihilated(form, point.model, tol)
    if values is None or not _agree(form, value := form.cost(values), form.cost(point.values)):
        return Upper(None, math.inf)
    return Upper(Fit(values, point.model), value)


def _agree(form: Structured, a: float, b: float) -> bool:
    return abs(a - b) <= CONFIRMED * a + 2 * math.sqrt(a * form.noise) + form.noise


def _within(form: Structured, model: Subspaces, tol: float) -> Array | None:
    """Each series or polynomial as a combination of the model's basis, by the singular value decomposition."""
    pattern, values = form.pattern, form.data.copy()
    if isinstance(pattern, Polynomials):
        if not (isinstance(model, Multiples) and pattern.degree < len(model.factor) and model.factor.any()):
            return None
    elif pattern is None or not (isinstance(model, Modes) and len(model.poles) <= form.rank):
        return None
    for part in pattern.parts:
        basis, root = model.basis(len(part)), form.root(part, FIXED_WEIGHT)
        if np.iscomplexobj(basis) == form.is_real or not np.isfinite(basis).all():
            return None
        basis /= lengths(root, basis)[:, None]
        system = np.vstack([weighted(root, basis), weighted(root, form.data[part][None])])
        R = scipy.linalg.qr(system.T, overwrite_a=True, mode="raw", check_finite=False)[1]
        U, s, Vh = np.linalg.svd(R[:, :-1], full_matrices=False)
        keep = s > WEAKEST
        coefficients = (R[:, -1] @ U[:, keep] / s[keep]) @ Vh[keep]
        values[part] = coefficients @ basis
    # The measure is the data: values that fill gaps can be larger by any factor, and must excuse nothing.
    if np.linalg.norm((values - form.data)[form.fixed]) > _RANK * tol * np.linalg.norm(form.data):
        return None
    values[form.fixed] = form.data[form.fixed]
    return values


def _annihilated(form: Structured, R: Array, tol: float) -> Array | None:
    """The nearest parameters with R·S(p̂) = 0, by elimination with pivoting, which does not square the condition."""
    equations = Equations.of(form)
    if R.shape != (equations.corank, equations.shape[0]) or not np.isfinite(R).all():
        return None
    R = R / equations.balance
    R = R / np.maximum(np.linalg.norm(R, axis=1, keepdims=True), np.finfo(float).tiny)
    _, s, R = np.linalg.svd(R, full_matrices=False)
    if s[-1] < WEAKEST or (form.is_real and np.iscomplexobj(R)):
        return None
    for softnesses in ((0.0,), _SOFTNESSES) if equations.may_be_independent else (_SOFTNESSES,):
        try:
            found = [equations.project(R, softness, stable=True) for softness in softnesses]
        except np.linalg.LinAlgError:
            continue
        last = found[-1]
        values, S = equations.values(last.change), equations.matrix(last.change)
        sizes = np.maximum(np.linalg.norm(S, axis=0), np.linalg.norm(equations.base) or 1)  # a column excuses no other
        cost, residual = form.cost(values), np.linalg.norm(R @ S / sizes)
        if residual > min(_ROUNDING, _RANK * tol):
            continue
        if _agree(form, cost, form.cost(equations.values(found[0].change))) and _agree(form, cost, cost + last.doubt):
            return values
    return None


def lower(
    form: Structured, candidate: Candidate, tol: float, rng: np.random.Generator, worthwhile: Callable[[float], bool]
) -> Lower:
    """The bound that a dual point of either relaxation shows, and otherwise 0: the cost is a square."""
    dual, found = candidate.dual, Lower()
    if isinstance(dual, LiftedDual) and dual.lifting.form is form:
        found = _lifted(dual)
    elif isinstance(dual, PerspectiveDual) and dual.perspective.form is form and not form.coupling:
        found = Lower(_perspective(form, dual), Evidence.FLOAT, dual)
    return found if found.bound > 0 else Lower(0.0, Evidence.FLOAT)


def _lifted(dual: LiftedDual) -> Lower:
    """At a feasible x, the matrix of `LiftedDual` has the value (1 + charge)·cost − (level − charge) ≥ 0."""
    lifting = dual.lifting
    skew, stack = skew_blocks(dual.skew, lifting.m), lifting.stack
    K = lifting.objective - dual.level * lifting.first + skew
    if not np.isfinite(K).all():
        return Lower()
    # These multipliers replace K by the identity on the span of the stack, and decouple that from the rest.
    inverse = np.linalg.pinv(stack, rtol=1e-10)
    P = stack @ inverse
    multipliers = (P @ (K + np.eye(len(K))) / 2 - K) @ inverse.T
    product = multipliers @ stack.T
    slack, metric = K + product + product.T, lifting.objective + lifting.first
    sizes = np.linalg.norm(K) + 2 * np.linalg.norm(abs(multipliers) @ abs(stack.T)) + np.linalg.norm(metric)
    rounding = 4 * math.sqrt(len(K)) * EPS * sizes
    charge = 0.0
    for attempt in range(12):
        least = scipy.linalg.eigvalsh(slack + charge * metric, subset_by_index=(0, 0))[0]
        if least >= rounding:
            bound = lifting.unit * (dual.level - charge) / (1 + charge)
            return Lower(bound, Evidence.FLOAT, replace(dual, skew=skew, multipliers=multipliers, charge=charge))
        charge += 2.0**attempt * 1.1 * (2 * rounding - least)
        if charge > dual.level:
            break
    return Lower()


def _perspective(form: Structured, dual: PerspectiveDual) -> float:
    """For a change v and any D, ‖v‖²_W ≥ c‖Av + D‖² + [vᴴ(W − c·counts)v − 2c⟨v, AᴴD⟩ − c‖D‖²].

    Av + D is the distance of S(p̂) from S(p) − D, which the latter's trailing singular values bound. The bracket
    is minimised in closed form.
    """
    perspective, D = dual.perspective, dual.shift
    S, c, used = perspective.structure, perspective.curvature, perspective.counts > 0
    if c <= 0 or not np.isfinite(D).all():
        return 0.0
    matrix, shift = S(form.data), math.sqrt(inner(D, D))
    rounding = 4 * math.sqrt(max(S.shape)) * EPS
    slack = rounding * (np.linalg.norm(matrix) + shift)
    matrix = matrix - D if shift else matrix
    tail = max(np.linalg.norm(scipy.linalg.svdvals(matrix.T, overwrite_a=True)[form.rank :]) - slack, 0)
    spare = form.weights[used] - c * perspective.counts[used]
    pulled = (squares((S.linear.T @ D.ravel().conj())[used]) / spare).sum()
    return float(c * (tail**2 - (1 + rounding) * shift**2) - (1 + 1e-8) * c**2 * pulled)
