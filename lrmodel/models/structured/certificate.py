"""Bounds for structured approximation.

A small singular value does not make a structured matrix nearly feasible: the nearest one of lower rank can be far
away. So a point counts only as the projection of the data onto its model, which is computed again here.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.linalg

from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.rounding import ROUNDING, Enclosure
from lrmodel.core.tolerance import FEASIBILITY
from lrmodel.core.trailing_values import tail
from lrmodel.linalg import graded
from lrmodel.linalg.arrays import EPS, Array, inner, squares
from lrmodel.linalg.modes import Modes
from lrmodel.linalg.subspaces import WEAKEST, Multiples, Subspaces, lengths, weighted
from lrmodel.models.structured.exact_fits import LINEAR, exact_parameters, exact_signals, worth_polishing
from lrmodel.models.structured.form.kernel import Equations
from lrmodel.models.structured.form.lifting import LiftedDual, PerspectiveDual, skew_blocks
from lrmodel.models.structured.form.problem import FIXED_WEIGHT, Fit, Structured
from lrmodel.models.structured.form.shifts import Polynomials

CONFIRMED = 1e-7  # how closely two computations of a cost must agree
_RESIDUAL = 1e-13  # the largest relative residual of R·S(p̂) = 0 that a projection may leave
# Dependent equations are solved with these two penalties. If the costs agree, G has no singular value that
# matters between their roots, so that it is clear which equations count.
_SOFTNESSES = (1e-15, 1e-18)
_NO_RANK = "without the rank limit"  # the dual point for the bound 0


def origin(form: Structured) -> Candidate:
    """The data themselves, which are feasible if the rank limit says nothing, and the bound 0."""
    return Candidate(Fit(form.data) if form.trivial else None, _NO_RANK)


def enclosure(form: Structured, upper: Upper, lower: Lower) -> Enclosure:
    """Each change moves by the rounding of its own terms."""
    return form.enclosure(upper.point.values)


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
    values, charge = None, 0.0
    if isinstance(point.model, Subspaces):
        values, charge = _within(form, point.model, tol) or (None, 0.0)
    elif point.model is not None:
        values = _annihilated(form, point.model, tol)
    if values is None or not _agree(form, values, np.where(form.pinned, values, point.values)):
        return Upper(None, math.inf)
    return Upper(Fit(values, point.model), form.cost(values) + charge)


def _agree(form: Structured, values: Array, others: Array) -> bool:
    """Whether two computations of a point have the same cost, as far as rounding allows."""
    a, b = form.cost(values), form.cost(others)
    if abs(a - b) <= CONFIRMED * a:
        return True
    if form.matches(values) and form.matches(others, LINEAR):  # an exact fit, which only the first has polished
        return True
    first, second = form.enclosure(values), form.enclosure(others)
    return max(first.low, second.low) <= (1 + CONFIRMED) * min(first.high, second.high)


def _within(form: Structured, model: Subspaces, tol: float) -> tuple[Array, float] | None:
    """Each series or polynomial as a combination of the model's basis, by the singular value decomposition.

    With it comes the charge for putting the fixed values right.
    """
    pattern, values = form.pattern, form.data.copy()
    if isinstance(pattern, Polynomials):
        if not (isinstance(model, Multiples) and pattern.degree < len(model.factor) and model.factor.any()):
            return None
    elif pattern is None or not (isinstance(model, Modes) and len(model.poles) <= form.rank):
        return None
    combinations = []
    for part in pattern.parts:
        basis, root = model.basis(len(part)), form.root(part, FIXED_WEIGHT)
        if np.iscomplexobj(basis) == form.is_real or not np.isfinite(basis).all():
            return None
        sizes = lengths(root, basis)
        basis /= sizes[:, None]
        system = np.vstack([weighted(root, basis), weighted(root, form.data[part][None])])
        R = scipy.linalg.qr(system.T, overwrite_a=True, mode="raw", check_finite=False)[1]
        U, s, Vh = np.linalg.svd(R[:, :-1], full_matrices=False)
        keep = s > WEAKEST
        coefficients = (R[:, -1] @ U[:, keep] / s[keep]) @ Vh[keep]
        values[part] = coefficients @ basis
        combinations.append(coefficients / sizes)
    if worth_polishing(form, values):
        exact = exact_signals(form, model, combinations)
        values = values if exact is None else exact
    return _pinned(form, values, tol) if form.pinned.any() else (values, 0.0)


def _pinned(form: Structured, values: Array, tol: float) -> tuple[Array, float] | None:
    """The values with those that all but meet a pinned one set to it, and the charge for that; None if one is fixed.

    The measure is the data: values that fill gaps can be larger by any factor, and must excuse nothing.
    """
    assert form.pattern is not None
    variation, own = np.zeros(len(values)), abs(form.data)
    for part in form.pattern.parts:
        if len(seen := form.data[part][form.weights[part] > 0]):
            variation[part] = np.median(abs(seen - np.median(seen)))
        padded = np.pad(abs(values[part]), 1, mode="edge")
        own[part] = np.maximum(own[part], np.minimum(padded[:-2], padded[2:]))
    misses = np.maximum(abs(values - form.data) - ROUNDING * form.terms, 0)
    # In a series that spans many orders of magnitude, the large values must not excuse missing a small one.
    close = (abs(values - form.data) <= FEASIBILITY * tol * own) | (form.data == 0)
    met = form.pinned & close & (misses <= FEASIBILITY * tol * variation)
    if not met[form.fixed].all():
        return None
    # Under the projection's penalty, the multiplier of a value is its miss times that weight.
    return np.where(met, form.data, values), 2 * FIXED_WEIGHT * inner(misses[met], misses[met])


def _annihilated(form: Structured, R: Array, tol: float) -> Array | None:
    """The nearest parameters with R·S(p̂) = 0, by elimination with pivoting, which does not square the condition."""
    equations = Equations.of(form)
    if R.shape != (equations.corank, equations.shape[0]) or not np.isfinite(R).all():
        return None
    R = R / equations.balance
    R = R / np.maximum(np.linalg.norm(R, axis=1, keepdims=True), np.finfo(float).tiny)
    rows = graded.svd(R.T)
    R = np.ascontiguousarray(rows.U.T)
    if rows.s[-1] < WEAKEST or (form.is_real and np.iscomplexobj(R)):
        return None
    for softnesses in ((0.0,), _SOFTNESSES) if equations.may_be_independent else (_SOFTNESSES,):
        try:
            found = [equations.project(R, softness, stable=True) for softness in softnesses]
        except np.linalg.LinAlgError:
            continue
        last = found[-1]
        values, S = equations.values(last.change), equations.matrix(last.change)
        sizes = np.maximum(np.linalg.norm(S, axis=0), np.linalg.norm(equations.base) or 1)  # a column excuses no other
        if np.linalg.norm(R @ S / sizes) > _allowed_residual(equations.base, tol):
            continue
        if worth_polishing(form, values):
            exact = exact_parameters(form, R * equations.balance)
            if exact is not None:
                return exact
        cost = form.cost(values)
        settled = last.doubt <= CONFIRMED * cost or cost + last.doubt <= form.enclosure(values).high
        if settled and _agree(form, values, equations.values(found[0].change)):
            return values
    return None


def _allowed_residual(S: Array, tol: float) -> float:
    """That of R·S(p̂) = 0, relative to S: rounding, and a little more as far as S is not an offset."""
    variation = min(np.linalg.norm(S - S.mean(axis=axis, keepdims=True)) for axis in (0, 1))
    return min(_RESIDUAL, ROUNDING + FEASIBILITY * tol * float(variation / (np.linalg.norm(S) or 1)))


def lower(
    form: Structured, candidate: Candidate, tol: float, rng: np.random.Generator, worthwhile: Callable[[float], bool]
) -> Lower:
    """The bound that a dual point of either relaxation shows, and otherwise 0: the cost is a square."""
    dual, found = candidate.dual, Lower()
    if isinstance(dual, LiftedDual) and dual.lifting.form is form:
        found = _lifted(dual)
    elif isinstance(dual, PerspectiveDual) and dual.perspective.form is form and not form.coupling:
        found = Lower(_perspective(form, dual, tol), Evidence.FLOAT, dual)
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


def _perspective(form: Structured, dual: PerspectiveDual, tol: float) -> float:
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
    # `tail` allows for the rounding of each entry, but not for that of larger terms which cancel in it.
    cancelled = abs(S.linear) @ abs(form.data) + abs(S.offset).ravel() - abs(matrix).ravel()
    terms = shift + np.linalg.norm(cancelled)
    distance = max(np.linalg.norm(tail((matrix - D if shift else matrix).T, form.rank, tol)) - rounding * terms, 0)
    spare = form.weights[used] - c * perspective.counts[used]
    pulled = (squares((S.linear.T @ D.ravel().conj())[used]) / spare).sum()
    return float(c * (distance**2 - (1 + rounding) * shift**2) - (1 + 1e-8) * c**2 * pulled)
