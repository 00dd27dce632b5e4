"""Upper and lower bounds for a composite problem.

By Fenchel's inequality, f(Kx + b) ≥ ⟨y, Kx + b⟩ − f*(y) for any y. So if c + Σ Kᵢᵀyᵢ = 0, the optimum is at least
Σ ⟨yᵢ, bᵢ⟩ − fᵢ*(yᵢ). A level with the multiplier μ adds its terms times μ, and −μ·limit.
"""

import math
from collections.abc import Callable

import numpy as np

from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.rounding import GRADIENT_REACH, ROUNDING, SUMMATION_ERROR, Enclosure
from lrmodel.general.composite.form import Composite, Iterate, Multipliers
from lrmodel.language.operators import adjoint_times
from lrmodel.linalg.arrays import EPS, Array
from lrmodel.linalg.conjugate_gradients import solve_semidefinite

_ROUNDS, _STEPS = 5, 200
_ONE_SIDED = 1 - 1e-9  # of the sizes of its terms: in such a sum, none cancel
_LARGE = 100_000  # coordinates


def origin(form: Composite) -> Candidate:
    """No point is known, and the bound 0 at most."""
    zeros = Multipliers([np.zeros_like(term.offset) for term in form.terms], [0.0] * len(form.levels))
    return Candidate(None, zeros if form.valuation.nonnegative else None, steps=0)


@np.errstate(all="ignore")
def upper(form: Composite, point: Iterate, tol: float) -> Upper:
    """The objective on the user's own expressions, or infinity unless they are feasible to rounding."""
    return Upper(point, form.valuation(point.x) if np.isfinite(point.x).all() else math.inf)


@np.errstate(all="ignore")
def settle(form: Composite, best: Upper, tol: float) -> Upper:
    """The point as it is, once the form has been compared with the user's objective there.

    For a large model that would take as long as the solve, so the comparison of each atom and map must do.
    """
    if math.isfinite(best.value) and len(form.c) <= _LARGE:
        form.valuation.confirm(best.point.x, form.value)
    return best


def enclosure(form: Composite, upper: Upper, lower: Lower) -> Enclosure:
    """The value alone. A gap that only rounding could close is left to the general form."""
    return Enclosure(upper.value, upper.value)


def is_cheap(form: Composite) -> bool:
    """Never: a bound takes a full decomposition."""
    return False


@np.errstate(all="ignore")
def lower(
    form: Composite, candidate: Candidate, tol: float, rng: np.random.Generator, worthwhile: Callable[[float], bool]
) -> Lower:
    """The bound from the multipliers, after the least changes that make them feasible."""
    given: Multipliers = candidate.dual
    if not any(y.any() for y in given.terms) and form.valuation.nonnegative:
        return Lower(0.0, Evidence.FLOAT, given)
    if candidate.point is None or not all(np.isfinite(y).all() for y in given.terms):
        return Lower()
    ys, levels = list(given.terms), [max(mu, np.finfo(float).tiny) for mu in given.levels]
    gradient, terms = _balanced(form, ys, levels)
    if not (np.isfinite(gradient).all() and (np.abs(gradient) <= ROUNDING * terms)[form.free].all()):
        return Lower()
    scaling = _absorbed(form, ys, levels, gradient)
    if scaling > 1 and not form.scalable:
        return Lower()
    ys, levels = [y / scaling for y in ys], [mu / scaling for mu in levels]

    parts = [form.constant, *(-mu * level.limit for mu, level in zip(levels, form.levels, strict=True))]
    size = 0.0
    for k, (term, y) in enumerate(zip(form.terms, ys, strict=True)):
        weight = _weight(form, levels, k)
        conjugate = term.function.conjugate(y if weight == 1 else _into_domain(form, k, y / weight))
        parts += [float(y @ term.offset), -weight * conjugate]
        size += float(np.abs(y) @ np.abs(term.offset))
    x = np.abs(candidate.point.x)
    rounding = ROUNDING * (size + sum(map(abs, parts))) + GRADIENT_REACH * ROUNDING * float(terms @ x)
    bound = sum(parts) - rounding
    return Lower(bound, Evidence.FLOAT, Multipliers(ys, levels), scaling) if math.isfinite(bound) else Lower()


def _weight(form: Composite, levels: list[float], k: int) -> float:
    """The factor of term k in the Lagrangian."""
    return levels[form.level_of[k]] if k in form.level_of else 1.0


def _into_domain(form: Composite, k: int, y: Array) -> Array:
    """An elastic term's multiplier is left as it is, since `_absorbed` sees to it."""
    return y if k in form.elastic else form.terms[k].function.into_domain(y)


def _balanced(form: Composite, ys: list[Array], levels: list[float]) -> tuple[Array, Array]:
    """Put each y in its domain, and remove the Lagrangian's gradient in the free variables, as far as possible.

    Returns that gradient, and the sum of the sizes of its terms.
    """
    pairs = zip(form.terms, ys, strict=True)
    terms = sum((adjoint_times(term.magnitudes, np.abs(y)) for term, y in pairs), np.abs(form.c))
    for done in range(_ROUNDS + 1):
        for k in list(form.free_grams if done else range(len(ys))):
            weight = _weight(form, levels, k)
            ys[k] = weight * _into_domain(form, k, ys[k] / weight)
        gradient = sum((term.adjoint(y) for term, y in zip(form.terms, ys, strict=True)), form.c)
        if done == _ROUNDS or (np.abs(gradient) <= ROUNDING * terms)[form.free].all():
            break
        if not _silenced(form, ys, (np.abs(gradient) > _ONE_SIDED * terms) & (form.c == 0)):
            _move(form, ys, levels, gradient[form.free], terms[form.free])
    return gradient, terms


def _silenced(form: Composite, ys: list[Array], one_sided: Array) -> bool:
    """Set to 0 the multipliers that pull a free coordinate all one way, and say whether there were any.

    They can balance only by vanishing, as for the effect of a row whose labels are all alike, which grows for ever.
    """
    pulled, found = np.zeros(len(form.c)), False
    pulled[form.free] = one_sided[form.free]
    for k in form.free_grams if pulled.any() else ():
        term = form.terms[k]
        if term.function.entrywise and term.function.bounded_below:
            rows = (term.magnitudes @ pulled > 0) & (ys[k] != 0)
            ys[k], found = np.where(rows, 0, ys[k]), found or bool(rows.any())
    return found


def _move(form: Composite, ys: list[Array], levels: list[float], gradient: Array, terms: Array) -> None:
    """Cancel a gradient in the free variables, moving each multiplier in proportion to the room that it has."""
    weights = {k: _weight(form, levels, k) for k in form.free_grams}
    units = {k: ys[k] / weight for k, weight in weights.items()}
    x = np.zeros_like(form.c)

    def changes(u: Array) -> dict[int, Array]:
        x[form.free] = u
        return {k: weights[k] * form.terms[k].function.room(units[k], form.terms[k].linear(x)) for k in weights}

    def times(u: Array) -> Array:
        return sum(form.terms[k].adjoint(change)[form.free] for k, change in changes(u).items())  # type: ignore[return-value]

    accuracy = EPS * np.linalg.norm(terms) / np.linalg.norm(gradient)
    u = solve_semidefinite(times, -gradient, form.free_inverse.dot, max(accuracy, 1e-10), _STEPS)
    for k, change in changes(u).items():
        ys[k] = ys[k] + change


def _absorbed(form: Composite, ys: list[Array], levels: list[float], gradient: Array) -> float:
    """Let each variable's owner take up its gradient. Returns what all multipliers must then be divided by."""
    for unknown in form.unknowns:
        if (k := unknown.owner) is None:
            continue
        term, step = form.terms[k], np.zeros_like(gradient)
        assert term.gram_diagonal is not None
        step[unknown.columns] = gradient[unknown.columns] / term.gram_diagonal[unknown.columns]
        ys[k] = ys[k] - term.linear(step)
    scaling = 1.0
    for k in form.elastic:
        gauge = form.terms[k].function.gauge(ys[k]) * (1 + SUMMATION_ERROR)
        if k in form.level_of:  # all its terms are bounded below, so they stay in their domains as μ grows
            levels[form.level_of[k]] = max(levels[form.level_of[k]], gauge)
        else:
            scaling = max(scaling, gauge)
    return scaling
