"""Confine the solutions by the proof's own dual point, where the entries do not determine a whole tangent space.

Let Z = Y/λ be shorter than η on the vectors orthogonal to R's columns. A point with a small gap is then close to
the face {Z·RSRᵀ : S symmetric}, and the observed entries need only determine S.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations_with_replacement

from lrmodel.checker.completion import Bounds
from lrmodel.checker.exact import ZERO, Matrix, Vector, afford, diagonal, identity, require, root
from lrmodel.checker.fields import Fields
from lrmodel.checker.semidefinite import ExactSemidefinite

FACE_KEYS = "radius right eta eta_factor injectivity injectivity_factor"


@dataclass(frozen=True)
class ExactFace:
    """A checked η and R, for bounds whose `confirm` need not have run: this check implies it."""

    bounds: Bounds
    eta: Fraction
    R: Matrix

    @classmethod
    def of(cls, bounds: Bounds, witness: Fields) -> "ExactFace":
        """Check that RᵀR ⪯ I and ZᵀZ ⪯ η²I + (1 − η²)RRᵀ."""
        problem, eta, right = bounds.problem, witness.fraction("eta"), witness.vector("right")
        require(problem.model != "SVT" and eta < 1, "a face needs an eta below 1, and does not apply to the SVT model")
        n, limit = problem.shape[1], problem.nuclear_weight**2
        witness.require("right", len(right) in range(0, n * n + 1, n), f"be a matrix of {n} rows")
        R, Y = right.matrix(n, len(right) // n), problem.matrix(bounds.y)
        evidence = ExactSemidefinite.read(witness, "eta_factor", n)
        require(identity(R.shape[1], Fraction(1)).plus(R.T @ R, -1).least_eigenvalue() >= 0, "the face's basis is long")
        slack = identity(n, limit * eta**2).plus(R @ R.T, limit * (1 - eta**2)).plus(Y.T @ Y, -1)
        evidence.confirm(slack, "eta bounds the dual point outside the face")
        return cls(bounds, eta, R)

    def radius(self, c: Fraction) -> Fraction:
        """The distance from the witness's point within which every solution lies, if ‖P_Ω(Z·RSRᵀ)‖ ≥ c‖S‖."""
        require(c > 0, "the injectivity must be positive")
        bounds, problem = self.bounds, self.bounds.problem
        gap, weights = bounds.upper - bounds.lower, set(problem.weights.integers) - {0}
        # The corrected point and each solution lie this close to the face...
        off = root(2 * gap * bounds.upper) / problem.nuclear_weight * (1 + root(2 / (1 - self.eta**2)))
        apart = ZERO  # ...and this close to each other on the observed entries.
        if weights and problem.model == "penalised":
            apart = root(2 * gap / (problem.weights.unit * min(weights)))
        elif weights and self.R.shape[1]:  # a face that is the point 0 has nothing to tell apart
            soft = bounds.y.plus(bounds.y.times(problem.fixed), -1)
            require(any(soft.integers), "the dual point does not show that the noise ball is used up")
            ratio = root(problem.copies * problem.parameter**2 * problem.weights.unit * max(weights) / soft.dot(soft))
            apart = 2 * root(2 * gap * ratio / (problem.weights.unit * min(weights)))
        return (bounds.correction + 2 * off + (apart + 2 * off) / c) * root(Fraction(1, problem.copies))

    def form(self, c: Fraction) -> Matrix:
        """The matrix of ‖P_Ω(Z·RSRᵀ)‖² − c²‖S‖², in the upper triangle of S with its diagonal halved."""
        problem, ZR = self.bounds.problem, self.bounds.problem.matrix(self.bounds.y) @ self.R
        pairs = list(combinations_with_replacement(range(self.R.shape[1]), 2))
        afford(len(problem.rows) * len(pairs), ZR.bits + self.R.bits, 1 << 25)
        L, R = ZR.rows(), self.R.rows()
        observed = zip(problem.rows, problem.cols, strict=True)
        entries = [L[i][a] * R[j][b] + L[i][b] * R[j][a] for i, j in observed for a, b in pairs]
        J = Vector(ZR.unit * self.R.unit / problem.nuclear_weight, entries).matrix(len(problem.rows), len(pairs))
        return (J.T @ J).plus(diagonal(Vector(c**2, [4 if a == b else 2 for a, b in pairs])), -1)


def radius(bounds: Bounds, witness: Fields) -> Fraction:
    """The radius, with injectivity checked too."""
    face, c = ExactFace.of(bounds, witness), witness.fraction("injectivity")
    found, r = face.radius(c), face.R.shape[1]
    evidence = ExactSemidefinite.read(witness, "injectivity_factor", r * (r + 1) // 2)
    evidence.confirm(face.form(c), "the observed entries determine every direction in the face")
    return found
