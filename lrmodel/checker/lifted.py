"""A lower bound on the least aᵀWa over a = (1, v) for which the rows of S(a) = Σ a_k·S_k are dependent.

Let z be a unit vector with zᵀS(a) = 0, x = a ⊗ z, and T the slices S_k one above the other. Then xᵀT = 0, and
xᵀKx = 0 if K's blocks are skew. So if W ⊗ I − level·e₀e₀ᵀ ⊗ I + K + ΛTᵀ + TΛᵀ ⪰ 0, then aᵀWa ≥ level.
"""

from fractions import Fraction
from itertools import product

from lrmodel.checker.exact import Vector, sparse
from lrmodel.checker.fields import Fields
from lrmodel.checker.semidefinite import MOST_ORDER, ExactSemidefinite

LIFTED_KEYS = "shape slices cost"
WITNESS_KEYS = "level skew multipliers factor"


def lower(problem: Fields, witness: Fields) -> tuple[Fraction, str]:
    """The bound, and the problem in words."""
    count, m, n = problem.indices("shape", 1 << 31, 3)
    problem.require("shape", 0 < (order := count * m) <= MOST_ORDER and n > 0, f"give an order up to {MOST_ORDER}")
    evidence, level = ExactSemidefinite.read(witness, "factor", order), witness.fraction("level")
    T, multipliers = problem.vector("slices", order * n), witness.vector("multipliers", order * n)
    W, K = problem.vector("cost", count**2), witness.vector("skew", order**2)

    pairs = list(product(range(count), range(m)))
    cost = Vector(W.unit, [W.integers[a * count + b] if i == j else 0 for a, i in pairs for b, j in pairs])
    mirrored = Vector(K.unit, [K.integers[(a * m + j) * order + b * m + i] for a, i in pairs for b, j in pairs])
    first = sparse((order, order), range(m), range(m), Vector(Fraction(1), [1] * m))
    S = cost.plus(K.plus(mirrored, -1), Fraction(1, 2)).matrix(order, order).plus(first, -level)
    S = S.plus(multipliers.matrix(order, n) @ T.matrix(order, n).T, 2)
    evidence.confirm(S.plus(S.T.plus(S, -1), Fraction(1, 2)), "the lifted matrix is semidefinite")
    return level, f"the least change in {count - 1:,} real parameters that makes a {m:,} × {n:,} matrix lose a rank"
