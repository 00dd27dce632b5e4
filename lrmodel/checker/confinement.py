"""How far the solutions of (E) or (P) can lie from a candidate M = UΣVᵀ.

T is M's tangent space, P_⊥ projects away from it, and Y is a dual point on the scale of UVᵀ.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from lrmodel.checker.exact import ZERO, Matrix, Vector, afford, common, identity, require, root
from lrmodel.checker.fields import Fields
from lrmodel.checker.problem import ExactPoint, Problem
from lrmodel.checker.semidefinite import ExactSemidefinite

TANGENT_KEYS = "radius point dual eta lift eta_factor injectivity injectivity_factor"
GAUGE = 64  # any factor is valid; a large one loses next to nothing of c


@dataclass(frozen=True)
class Confinement:
    """What a witness shows, apart from injectivity. Each number is an upper bound.

    Attributes
    ----------
    eta, epsilon
        ‖P_⊥Y‖₂ and ‖P_T Y − UVᵀ‖.
    missed, cost
        ‖e‖ and ‖e‖_* − ⟨Y,e⟩, for M's errors e on the entries that must be matched exactly.
    drift
        The distance on the other entries between Y and M's weighted residual over λ.
    """

    problem: Problem
    eta: Fraction
    epsilon: Fraction
    missed: Fraction
    cost: Fraction
    drift: Fraction

    @classmethod
    def of(cls, problem: Problem, witness: Fields) -> "Confinement":
        """Check η, and compute the rest."""
        require(problem.model in ("exact", "penalised"), "uniqueness is shown for the exact and penalised models only")
        n, eta = problem.shape[1], witness.fraction("eta")
        M, y = ExactPoint.read(witness, "point", problem.shape), witness.vector("dual", len(problem.rows))
        evidence = ExactSemidefinite.read(witness, "eta_factor", n)
        Y = problem.matrix(y)
        # For v ⊥ R the lift vanishes, which leaves ‖Yv‖ ≤ η‖v‖.
        lifted = identity(n, eta**2).plus(M.R @ M.R.T, witness.fraction("lift"))
        evidence.confirm(lifted.plus(Y.T @ Y, -1), "eta bounds the dual point outside the candidate's spaces")

        residual = problem.values.plus(M.on(problem), -1)
        e = residual.times(problem.fixed)
        drift = y.plus(y.times(problem.fixed), -1).plus(residual.times(problem.weights), -1 / problem.nuclear_weight)
        return cls(problem, eta, _epsilon(Y, M), e.norm(), problem.nuclear_norm(e) - y.dot(e), drift.norm())

    def radius(self, c: Fraction) -> Fraction:
        """The distance from M within which every solution lies, given that ‖P_Ω H‖ ≥ c‖H‖ on T.

        A solution M + H has margin·h + q·d² − κ·d ≤ a, with h = ‖P_⊥H‖_* and d its norm on the weighted entries.
        """
        require(c > 0 and self.eta + self.epsilon / c < 1, "the dual point is not a strict certificate")
        problem, margin = self.problem, 1 - self.eta - self.epsilon / c
        a = max(self.cost + self.epsilon * self.missed / c, ZERO)
        h, d = a / margin, ZERO
        if weights := set(problem.weights.integers) - {0}:
            q, kappa = problem.weights.unit * min(weights) / (2 * problem.parameter), self.epsilon / c + self.drift
            h, d = (a + kappa**2 / (4 * q)) / margin, kappa / q + root(a / q)
        return root((h**2 + ((self.missed + d + h) / c) ** 2) / problem.copies)


def radius(problem: Problem, witness: Fields) -> Fraction:
    """The radius, with injectivity checked too."""
    M, c = ExactPoint.read(witness, "point", problem.shape), witness.fraction("injectivity")
    evidence = ExactSemidefinite.read(witness, "injectivity_factor", len(M.d) * sum(problem.shape))
    found = Confinement.of(problem, witness).radius(c)
    evidence.confirm(tangent_form(problem, M, c), "the observed entries determine every tangent direction")
    return found


def tangent_form(problem: Problem, M: ExactPoint, c: Fraction) -> Matrix:
    """The matrix of ‖P_Ω H‖² − c²(‖ARᵀ‖² + ‖LCᵀ‖²) + GAUGE·‖RᵀC‖², where H = ARᵀ + LCᵀ, in the rows of A and C.

    Every H in T has such a form with RᵀC = 0, and then the bracket is ‖H‖².
    """
    (m, n), r = problem.shape, len(M.d)
    unit, a, b = common(M.L.unit, M.R.unit)
    order, bits = r * (m + n), max(M.L.bits + a.bit_length(), M.R.bits + b.bit_length())
    afford(order**2, 2 * (bits + c.numerator.bit_length() + c.denominator.bit_length()))
    L, R = ([[scale * x for x in row] for row in F.rows()] for F, scale in ((M.L, a), (M.R, b)))
    S, norm = ([0] * order**2 for _ in range(2))
    for i, j in zip(problem.rows, problem.cols, strict=True):
        gradient = [*enumerate(R[j], r * i), *enumerate(L[i], r * (m + j))]
        for (p, x), (q, y) in product(gradient, gradient):
            S[p * order + q] += x * y
    for j, k in product(range(n), range(n)):
        overlap = GAUGE * sum(x * y for x, y in zip(R[j], R[k], strict=True))
        for s in range(r):
            S[(r * (m + j) + s) * order + r * (m + k) + s] += overlap
    for F, lines in ((R, range(m)), (L, range(m, m + n))):
        for s, t in product(range(r), range(r)):
            entry = sum(row[s] * row[t] for row in F)
            for line in lines:
                norm[(r * line + s) * order + r * line + t] = entry
    return Vector(unit**2, S).plus(Vector(unit**2, norm), -(c**2)).matrix(order, order)


def _epsilon(Y: Matrix, M: ExactPoint) -> Fraction:
    """A bound on ‖YV − U‖ + ‖YᵀU − V‖ that needs neither U nor V, which are irrational."""
    L, R = M.L, M.R
    residual = (Y @ R).plus(L, -1).vector().norm() + (Y.T @ L).plus(R, -1).vector().norm()
    if residual == 0:
        return ZERO
    left, right = L.T @ L, R.T @ R
    least, imbalance = min(left.least_eigenvalue(), right.least_eigenvalue()), left.plus(right, -1).vector().norm()
    require(least > 2 * imbalance, "the candidate's factors are not nearly orthonormal")
    return residual * root(1 / least) + 2 * imbalance / least
