"""Turn a completion's floating-point pair into a witness that the exact checker accepts."""

import math
from contextlib import suppress
from fractions import Fraction

import numpy as np

from lrmodel.checker import Proof, ProofError
from lrmodel.checker.completion import WITNESS_KEYS, Bounds
from lrmodel.checker.fields import Fields
from lrmodel.core.rationals import Json, concluded, factor, fractions, room, rounded
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.form import Kind
from lrmodel.models.completion.proof.exact_points import exact_pair
from lrmodel.models.completion.proof.reduced import Reduced


def prove(reduced: Reduced, X: LowRank, y: Array | None, tangent: Json | None = None) -> Proof:
    """Exact bounds from a primal and a dual point of the normalised form."""
    if exact := exact_witness(reduced, X, y):
        with suppress(ProofError):  # the rounded Y may be too large outside X's spaces
            return checked(reduced, exact, tangent=tangent)
    return checked(reduced, witness(reduced, X, y), tangent=tangent)


def exact_witness(reduced: Reduced, X: LowRank, y: Array | None) -> Json | None:
    """A witness with a gap of 0, if a small problem's pair rounds to one."""
    pair = exact_pair(reduced, reduced.embedding.point(X), reduced.dual(y) / reduced.normalised.form.nuclear_weight)
    if pair is None:
        return None
    dual = fractions(pair.y, reduced.problem.nuclear_weight)
    return {"point": pair.point, "dual": dual, "excess": None, "factor": None}


def witness(reduced: Reduced, X: LowRank, y: Array | None, margin: float = 1) -> Json:
    """The pair as it is, with the dual point inside its limit by `margin` times what its evidence needs."""
    point = reduced.point(reduced.embedding.point(X.above(0)), reduced.unit)
    return {"point": point} | _dual(reduced, reduced.dual(y), margin)


def bounds_of(reduced: Reduced, witness: Json) -> Bounds:
    """The checker's reading of a witness."""
    return Bounds.of(reduced.problem, Fields(witness, "witness", WITNESS_KEYS))


def checked(reduced: Reduced, witness: Json, tangent: Json | None = None, face: Json | None = None) -> Proof:
    """The proof that claims what these witnesses show."""
    bounds = bounds_of(reduced, witness)
    lower, upper = (bound / reduced.problem.copies for bound in (bounds.lower, bounds.upper))
    terms = Fraction(reduced.scale), reduced.constant
    return concluded("completion", reduced.section, witness, lower, upper, *terms, tangent=tangent, face=face)


def _dual(reduced: Reduced, y: Array, margin: float) -> Json:
    form = reduced.normalised.form
    unit = Fraction(reduced.normalised.dual_unit)
    limit, Y = form.nuclear_weight, reduced.embedding.pattern.dense(y)
    n, excess = Y.shape[1], None
    if form.kind is Kind.SVT:
        whole = LowRank.of(Y)
        Z = whole.shrunk(max(limit - 4 * room(n) * max(limit, whole.s.max(initial=0)), 0))
        Y = Y - Z.dense()
        excess = reduced.point(Z, unit)
        size = max(1, whole.s.max(initial=0) / limit)
        gram = (Y / limit).T @ (Y / limit)
    else:
        Y /= limit
        gram, size = Y.T @ Y, 1
        scaling = max(1, np.linalg.eigvalsh(gram)[-1] / (1 - margin * room(n)))
        y, gram = y / math.sqrt(scaling), gram / scaling
    evidence = factor(np.eye(n) - gram, size, unit * Fraction(limit))
    return {"dual": rounded(y, unit), "excess": excess, "factor": evidence}
