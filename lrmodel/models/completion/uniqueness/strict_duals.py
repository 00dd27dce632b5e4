"""Test one candidate for being the only solution. The search is in floats, and the exact checker decides."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from lrmodel.checker.confinement import TANGENT_KEYS, Confinement, tangent_form
from lrmodel.checker.exact import Matrix, ProofError, require
from lrmodel.checker.fields import Fields
from lrmodel.checker.problem import ExactPoint
from lrmodel.core.rationals import Json, as_json, as_vector, claim, factor, floats, fractions, room, rounded, simplest
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.form import Kind
from lrmodel.models.completion.proof.exact_points import Pair, exact_fit, exact_pair
from lrmodel.models.completion.proof.reduced import Reduced
from lrmodel.models.completion.uniqueness.injectivity import injectivity
from lrmodel.models.completion.uniqueness.tangent import Tangent, fitted

_MOST_SAVED_ORDER = 2000  # r(m + n) up to which injectivity is shown in exact arithmetic
_QUICK_CELLS = 10_000  # up to here η is minimised, and beyond only brought down to _GOOD_ETA
_GOOD_ETA = 0.9
_FITS = 1e-12  # the relative misfit below which an exact fit is looked for


@dataclass(frozen=True, eq=False)
class Failure:
    """Why a candidate did not pass."""

    reason: str
    eta: float | None = None


@dataclass(frozen=True, eq=False)
class Strict:
    """A candidate M of the reduced problem, and what its strict dual certificate shows."""

    reduced: Reduced
    M: LowRank
    witness: Json
    confinement: Confinement
    c: Fraction
    radius: Fraction

    @classmethod
    def of(cls, reduced: Reduced, M: LowRank, witness: Json, c: float) -> "Strict":
        """Raises `ProofError` if the checker does not accept the witness."""
        witness = dict.fromkeys(TANGENT_KEYS.split()) | witness
        confinement = Confinement.of(reduced.problem, Fields(witness, "tangent", TANGENT_KEYS))
        return cls(reduced, M, witness, confinement, Fraction(c), confinement.radius(Fraction(c)))

    def section(self) -> Json:
        """The witness with exact evidence of injectivity, as part of a proof."""
        problem = self.reduced.problem
        order = self.M.rank * sum(problem.shape)
        require(
            order <= _MOST_SAVED_ORDER,
            f"a proof can carry uniqueness up to rank × (rows + columns) = {_MOST_SAVED_ORDER:,}, counting complex "
            f"data fourfold, and this has {order:,}; result.prove() proves the optimum alone",
        )
        point = ExactPoint.read(Fields(self.witness, "tangent", TANGENT_KEYS), "point", problem.shape)
        c, evidence = injectivity_evidence(partial(tangent_form, problem, point), self.c)
        return self.witness | evidence | {"radius": claim(self.confinement.radius(c), upward=True)}


def injectivity_evidence(form: Callable[[Fraction], Matrix], near: Fraction) -> tuple[Fraction, Json]:
    """A c a little below `near` for which `form` is semidefinite, and the fields that show it."""
    for share in (Fraction(9, 10), Fraction(1, 100)):  # the second allows for factors that are far from orthonormal
        c = simplest(near * share, float(near * share) / 100)
        exact = form(c)
        S = floats(as_json(exact.vector())).reshape(exact.shape)
        with suppress(ProofError):
            return c, {"injectivity": str(c), "injectivity_factor": factor(S, S.diagonal().max(initial=0))}
    raise ProofError("the observed entries determine the solution too weakly for an exact proof")


def examine(reduced: Reduced, X: LowRank, y: Array) -> Strict | Failure | None:
    """Test a real point at its own rank, where y is the solver's dual point on the scale of UVᵀ.

    None means that the observed entries are not shown to determine the tangent space.
    """
    form, embedding = reduced.normalised.form, reduced.embedding
    pattern = embedding.pattern
    values = embedding.entries(form.values)
    rank = X.rank // embedding.copies
    if not (c := injectivity(tangent := Tangent(pattern, X.U, X.V))):
        return None
    if form.kind is Kind.PENALISED:
        y = tangent.dual_near(y)
        eta = tangent.eta(y)
    else:
        if (M := fitted(pattern, values, X)) is not X:
            X, tangent, turn = M, Tangent(pattern, M.U, M.V), _turn(X, M.U, M.V)
            c = c - turn if 100 * turn < c else injectivity(tangent)
        y, eta = tangent.strictest_dual(1e-6 if math.prod(pattern.shape) <= _QUICK_CELLS else _GOOD_ETA)
    if not eta < 1 - 1e-9:
        return Failure(f"no strict dual certificate was found at rank {rank}: η is {eta:.4g}, and must be below 1", eta)

    if pair := exact_pair(reduced, X, y):
        with suppress(ProofError):
            if (strict := _from_pair(reduced, X, pair, c)).radius == 0:
                return strict
    fits = form.kind is Kind.EXACT and np.linalg.norm(values - X.on(pattern)) <= _FITS * form.size
    if fits and (point := exact_fit(reduced, X)):
        with suppress(ProofError):
            if (strict := _exactly_at(reduced, X, _witness(pattern, y, point), c)).radius == 0:
                return strict
    witness = _witness(pattern, y, reduced.point(X, reduced.unit))
    if X.rank == 0 and form.kind is Kind.PENALISED:  # this residual needs no rounding
        problem = reduced.problem
        on_fixed = as_vector(witness["dual"]).times(problem.fixed)
        witness["dual"] = as_json(on_fixed.plus(problem.values.times(problem.weights), 1 / problem.parameter))
    try:
        return Strict.of(reduced, X, witness, c)
    except ProofError as error:
        return Failure(f"at rank {rank}, {error}", eta)


def _witness(pattern: Pattern, y: Array, point: Json) -> Json:
    """A point with nearly orthonormal factors, a dual point, and η with its evidence."""
    Y, n = pattern.dense(y), pattern.shape[1]
    R = floats(point["right"]).reshape(n, -1)
    lifted = Y.T @ Y - 2 * R @ R.T
    eta = math.sqrt(max(np.linalg.eigvalsh(lifted)[-1], 0) + 8 * room(n))
    evidence = factor(eta**2 * np.eye(n) - lifted, 8)
    return {"point": point, "dual": rounded(y), "eta": str(Fraction(eta)), "lift": "2", "eta_factor": evidence}


def _from_pair(reduced: Reduced, X: LowRank, pair: Pair, c: float) -> Strict:
    """With an exact pair, η is often a simple fraction too."""
    R = pair.R.astype(float)
    Y = reduced.embedding.pattern.dense(pair.y.astype(float))
    V = np.linalg.qr(R)[0]
    eta = float(np.linalg.norm(Y - Y @ V @ V.T, 2))
    lift = math.ceil(2 / np.linalg.eigvalsh(R.T @ R).min(initial=1))
    witness = {"point": pair.point, "dual": fractions(pair.y), "lift": str(lift)}
    with suppress(ProofError):
        return _exactly_at(reduced, X, witness | {"eta": str(simplest(eta, 1e-12))}, c)
    return _exactly_at(reduced, X, witness | {"eta": str(Fraction(eta + 1e-12))}, c)


def _exactly_at(reduced: Reduced, X: LowRank, witness: Json, c: float) -> Strict:
    """Test a rounded point. c was found for X, so it is reduced by the angle between their spaces."""
    point = witness["point"]
    require(len(point["scales"]["integers"]) == X.rank, "rounding changed the rank")
    L, R = (floats(point[side]).reshape(len(F), X.rank) for side, F in (("left", X.U), ("right", X.V)))
    (U, S), (V, T) = np.linalg.qr(L), np.linalg.qr(R)
    core = LowRank.of((S * floats(point["scales"], 1 / reduced.unit)) @ T.T)
    return Strict.of(reduced, LowRank(U @ core.U, core.s, V @ core.V), witness, c - _turn(X, U, V))


def _turn(X: LowRank, U: Array, V: Array) -> float:
    """The most that c can fall when X's singular spaces turn into those of U and V.

    The projections onto the two tangent spaces differ by at most δ, the sum of the sines of the two angles.
    A unit direction of one is thus within δ of the other, and c falls by at most 2δ.
    """
    return 2 * float(sum(np.linalg.norm(B - A @ (A.T @ B)) for A, B in ((X.U, U), (X.V, V))))
