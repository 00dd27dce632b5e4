"""The test for solutions of high rank, whose tangent space has more dimensions than there are entries."""

import math
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from lrmodel.checker import Proof, ProofError, face
from lrmodel.checker.exact import root
from lrmodel.checker.fields import Fields
from lrmodel.core.loop import Outcome
from lrmodel.core.rationals import Json, claim, exactly, factor, floats, room, rounded
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.proof.bounds import bounds_of, checked, exact_witness, witness
from lrmodel.models.completion.proof.reduced import Reduced
from lrmodel.models.completion.uniqueness.injectivity import rounding
from lrmodel.models.completion.uniqueness.strict_duals import Failure, injectivity_evidence

_MOST_WORK = 5e11  # entries × unknowns², some tens of seconds
_ENTRIES_AT_ONCE = 4096  # bounds the memory while the Gram matrix is summed
_CLEAR = 10  # times the largest singular value that a flat optimum can hide within the gap


@dataclass(frozen=True, eq=False)
class Face:
    """Every solution lies within `radius` of the point in `witness`."""

    reduced: Reduced
    witness: Json
    section: Json
    shown: face.ExactFace
    c: Fraction

    @property
    def eta(self) -> Fraction:
        """The dual point's largest singular value outside the face, relative to its limit."""
        return self.shown.eta

    @property
    def radius(self) -> Fraction:
        """In the user's units."""
        return self.shown.radius(self.c)

    def prove(self) -> Proof:
        """The proof, with exact evidence of injectivity."""
        c, evidence = injectivity_evidence(self.shown.form, self.c)
        section = self.section | evidence | {"radius": claim(self.shown.radius(c), upward=True)}
        return checked(self.reduced, self.witness, face=section)


def face_of(reduced: Reduced, solved: Outcome, M: LowRank) -> Face | Failure:
    """Test the solve's own pair, taking M's rank for that of the solution."""
    pattern, X, y = reduced.embedding.pattern, solved.upper.point.low_rank, solved.lower.dual
    r = M.rank * reduced.embedding.copies
    n = pattern.shape[1]
    limit = reduced.problem.nuclear_weight
    if len(pattern) * (r * r / 2) ** 2 > _MOST_WORK:
        return Failure(f"at rank {M.rank} and this size, the test would take too long")
    found = witness(reduced, X, y, margin=4)
    Z = pattern.dense(floats(found["dual"], 1 / limit))
    values, vectors = np.linalg.eigh(gram := Z.T @ Z)
    eta = math.sqrt(values[: n - r].max(initial=0) + 2 * room(n)) if r < n else 0.0
    R = vectors[:, n - r :] * (1 - room(r) / 2) if r < n else np.eye(n)
    if not eta < 1:
        return Failure(f"no strict dual certificate was found at rank {M.rank}", eta)
    if not (c := _injectivity(pattern, Z @ R, R)):
        return Failure(f"the observed entries do not determine the solution's directions at rank {M.rank}", eta)

    def tested(found: Json, section: Json, c: float) -> Face:
        section = dict.fromkeys(face.FACE_KEYS.split()) | section | {"eta": str(Fraction(eta))}
        shown = face.ExactFace.of(bounds_of(reduced, found), Fields(section, "face", face.FACE_KEYS))
        return Face(reduced, found, section, shown, Fraction(c))

    if r == n and (exact := exact_witness(reduced, X, y)) and len(exact["point"]["scales"]["integers"]) == n:
        with suppress(ProofError):
            return tested(
                exact, {"right": exactly(R)}, _injectivity(pattern, pattern.dense(floats(exact["dual"], 1 / limit)), R)
            )
    try:
        slack = eta**2 * np.eye(n) + (1 - eta**2) * R @ R.T - gram
        passed = tested(found, {"right": rounded(R), "eta_factor": factor(slack, 1, limit)}, c)
        bounds = passed.shown.bounds
        doubt = _CLEAR * root(2 * (bounds.upper - bounds.lower) * bounds.upper) / limit
        # A smaller singular value may be the solver's error, and η at the true rank 1.
        if not r or Fraction(M.s[-1]) * reduced.unit > min(passed.radius, doubt):
            return passed
    except ProofError as error:
        return Failure(f"at rank {M.rank}, {error}", eta)
    return Failure(f"the solution's rank is not shown to be {M.rank}, and the test depends on it")


def _injectivity(pattern: Pattern, L: Array, R: Array) -> float:
    """c with ‖P_Ω(LSRᵀ)‖ ≥ c‖S‖ for symmetric S, or 0."""
    a, b = np.triu_indices(R.shape[1])
    gram = np.zeros((len(a), len(a)))
    lengths = np.where(a == b, 2, math.sqrt(2))
    for first in range(0, len(pattern), _ENTRIES_AT_ONCE):
        part = slice(first, first + _ENTRIES_AT_ONCE)
        left, right = L[pattern.rows[part]], R[pattern.cols[part]]
        J = (left[:, a] * right[:, b] + left[:, b] * right[:, a]) / lengths
        gram += J.T @ J
    return math.sqrt(max(np.linalg.eigvalsh(gram).min(initial=1) - rounding(len(a) + len(L)), 0))
