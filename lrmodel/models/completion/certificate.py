"""Upper and lower bounds for convex completion."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lrmodel.core.certificate import Evidence, Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.rounding import ROUNDING, Enclosure, enclose
from lrmodel.core.spectral_norm import CHOLESKY_ORDER, SpectralNorm
from lrmodel.core.tolerance import relative_gap
from lrmodel.data.typical import typical_sizes
from lrmodel.linalg.arrays import EPS, Array, inner, squares, weighted_square
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import Operator
from lrmodel.models.completion.form import Completion, Kind

_CHEAP_CELLS = 2500  # up to here a bound and a step are both mostly the overhead of their calls
_MOST_TRUNCATED = 1e-6  # of σ₁: larger singular values are kept, however loose `tol` is
MOST_SVD_WORK = 4e9  # m·n·min(m, n) of an SVD that takes about a second


@dataclass(frozen=True, eq=False)
class Feasible:
    """A feasible point: a low-rank matrix plus, if it misses a constraint, a correction on the pattern."""

    low_rank: LowRank
    correction: Array | None = None


def origin(form: Completion) -> Candidate:
    """X = 0 with its residual: what is known before any solver runs."""
    X = LowRank.zero(form.pattern.shape, form.values.dtype)
    return Candidate(X, form.values if form.weights is None else form.values * form.soft_weights, steps=0)


def upper(form: Completion, X: LowRank, tol: float) -> Upper:
    """Make X feasible and bound its objective from above.

    A nearly feasible point bounds nothing. X + c is feasible for a correction c on the observed entries,
    and ‖X + c‖_* ≤ ‖X‖_* + ‖c‖_*.
    """
    fitted = X.on(form.pattern)
    if form.kind is Kind.BALL and not form.fixed.any():
        factor = _to_boundary(form, fitted)
        X, fitted = X.scaled(factor).above(0), fitted * factor
    on_pattern = inner(fitted, fitted) if form.kind is Kind.SVT else 0.0
    e = np.subtract(form.values, fitted, out=fitted)
    nuclear, repair, misfit = X.nuclear_norm(), 0.0, form.misfit(e)
    correction = np.where(form.fixed, e, 0) if form.fixed.any() else None
    if form.kind is Kind.BALL and misfit > form.parameter:
        correction = np.where(form.fixed, e, e * (1 - form.parameter / misfit))
    if correction is not None:
        nuclear += _sparse_nuclear_norm(form, correction)
        repair = math.sqrt(inner(correction, correction)) / (form.felt_size or 1)
    value = form.nuclear_weight * nuclear
    if form.kind is Kind.PENALISED:
        value += 0.5 * misfit**2
    elif form.kind is Kind.SVT:
        value += 0.5 * (X.inner(X) - on_pattern + form.size**2)
    return Upper(Feasible(X, correction), value if math.isfinite(value) else math.inf, repair)


def settle(form: Completion, best: Upper, tol: float) -> Upper:
    """The point to hand over, without singular values that are only the method's error.

    A correction larger than `tol` goes into the factors, if an SVD is affordable.
    """
    (m, n), X = form.pattern.shape, best.point.low_rank
    if best.repair > tol and m * n * min(m, n) <= MOST_SVD_WORK:
        return upper(form, LowRank.of(Operator(form.pattern, best.point.correction, (X,)).dense()), tol)
    kept = X.above(min(tol, _MOST_TRUNCATED) * X.s.max(initial=0))
    trimmed = best if kept.rank == X.rank else upper(form, kept, tol)
    return trimmed if relative_gap(trimmed.value, best.value) <= tol else best


def lower(
    form: Completion,
    candidate: Candidate,
    tol: float,
    rng: np.random.Generator,
    worthwhile: Callable[[float], bool],
) -> Lower:
    """Bound the optimum from below by weak duality, with the candidate's dual point scaled to be feasible.

    The costly test of its norm is skipped when the bound that it would establish is not `worthwhile`.
    """
    X, y = candidate.point, candidate.dual
    if not (np.isfinite(inner(y, y)) and np.isfinite(X.s).all()):
        return Lower()
    limit, gain = form.nuclear_weight, inner(form.values, y)
    if form.kind is Kind.SVT and form.pattern.shape[1] <= CHOLESKY_ORDER:
        values = np.linalg.eigvalsh(form.pattern.gram(y), UPLO="U")
        shrunk = np.maximum(np.sqrt(np.maximum(values + len(values) * EPS * values[-1], 0)) - limit, 0)
        return Lower(gain - 0.5 * inner(shrunk, shrunk), Evidence.FLOAT, y)

    spread = weighted_square(y, form.variances)
    terms = (X.scaled(-1),) if form.kind is Kind.SVT else ()
    norm = SpectralNorm(Operator(form.pattern, y, terms), X.V if candidate.hint is None else candidate.hint, rng)
    margin = min(max(0.25 * (norm.estimate / limit - 1), 0.02 * tol), 1e-3)
    for t in norm.trials(margin):
        scaling = max(1.0, t / limit)
        if form.kind is Kind.SVT:
            # ‖S_τ(Y)‖ is Y's distance from the matrices of norm τ or less, and (Y − X)/scaling is one of them.
            distance = (math.sqrt(X.inner(X)) + (scaling - 1) * math.sqrt(inner(y, y))) / scaling
            bound, scaling = gain - 0.5 * distance**2, 1.0
        elif form.kind is Kind.PENALISED:
            bound = (gain - 0.5 * spread / scaling) / scaling
        else:
            bound = (gain - form.parameter * math.sqrt(spread)) / scaling
        if not (math.isfinite(t) and worthwhile(bound)):
            return Lower(estimate=bound)
        if norm.at_most(t):
            break
    if bound <= 0:  # Y = 0 does at least as well
        return Lower(0.0, Evidence.FLOAT, np.zeros_like(y))
    return Lower(bound, norm.evidence, y / scaling, scaling)


def enclosure(form: Completion, upper: Upper, lower: Lower, offsets: Array | float = 0.0) -> Enclosure:
    """Each error moves by the rounding of its own terms: in the misfit, or in a constraint against its multiplier.

    `offsets` is the size of what centring took from each value, if the point was given with that added.
    """
    terms = error_terms(form, offsets)
    low = high = upper.value
    priced = np.ones(len(terms), bool)
    if form.kind is Kind.PENALISED:
        e = form.values - upper.point.low_rank.on(form.pattern)
        priced = form.fixed
        misfit = 0.5 * form.misfit(e) ** 2
        low, high = (upper.value - misfit + end for end in enclose(lambda e: 0.5 * form.misfit(e) ** 2, e, terms))
    constraints = 0.0 if lower.dual is None else inner(abs(lower.dual[priced]), terms[priced])
    norm = form.nuclear_weight * upper.point.low_rank.nuclear_norm()
    return Enclosure(low, high).widened(ROUNDING * (norm + constraints))


def error_terms(form: Completion, offsets: Array | float) -> Array:
    """The size of the numbers that each error is the difference of. No solution is larger than the data call for."""
    return 2 * (abs(form.values) + typical_sizes(form.pattern, form.values) + offsets)


def is_cheap(form: Completion) -> bool:
    """Whether a bound costs no more than a solver's step."""
    return math.prod(form.pattern.shape) <= _CHEAP_CELLS


def _sparse_nuclear_norm(form: Completion, c: Array) -> float:
    """An upper bound on ‖c‖_*: the sum of its row norms, or of its column norms."""
    squared = squares(c)
    return float(min(np.sqrt(np.bincount(by, squared)).sum() for by in (form.pattern.rows, form.pattern.cols)))


def _to_boundary(form: Completion, fitted: Array) -> float:
    """The least t ≥ 0 that puts t·X in the noise ball, or 1 if there is none.

    Near the optimum this costs only the square of X's error, where a correction costs the error itself.
    """
    if form.misfit(form.values) <= form.parameter:
        return 0.0
    curvature = form.misfit(fitted) ** 2
    if not curvature > 0:
        return 1.0
    nearest = inner(fitted, form.soft_weights * form.values) / curvature
    room = form.parameter**2 - form.misfit(form.values - nearest * fitted) ** 2
    return nearest - math.sqrt(room / curvature) if room > 0 and nearest > 0 else 1.0
