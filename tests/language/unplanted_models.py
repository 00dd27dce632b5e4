"""Random convex models with arbitrary data. Many have no feasible point, or no finite optimum."""

import cvxpy as cp
import numpy as np

from tests.language.drawn_models import OF_ANY, OF_DEFINITE, OF_MATRIX, OF_POSITIVE


def unplanted(seed):
    """A problem in a vector, and perhaps in a matrix or a semidefinite one."""
    rng = np.random.default_rng([seed, 7])
    kind = rng.choice(["vector", "vector", "matrix", "definite"])
    v = cp.Variable(rng.integers(2, 7))
    Z = cp.Variable((3, 4)) if kind == "matrix" else cp.Variable((3, 3), PSD=True)
    x = v if kind == "vector" else cp.hstack([v, cp.vec(Z, order="C")])
    tables = [OF_ANY, OF_ANY, OF_POSITIVE, *{"vector": [], "matrix": [OF_MATRIX], "definite": [OF_DEFINITE]}[kind]]

    def affine(height):
        A = rng.standard_normal((height, x.size)) * (rng.random((height, x.size)) < 0.7)
        return A @ x + rng.standard_normal(height)

    def term():
        table = tables[rng.integers(len(tables))]
        atom = list(table.values())[rng.integers(len(table))]
        if table is OF_MATRIX:
            return atom(Z - rng.standard_normal(Z.shape))
        if table is OF_DEFINITE:
            return atom(Z)
        return atom(affine(rng.integers(3, 7)) + (table is OF_POSITIVE))

    def constraint():
        choice = rng.integers(5)
        if choice < 3:
            return term() <= rng.uniform(-0.5, 5)
        return affine(1) == 0 if choice == 3 else affine(rng.integers(1, 5)) >= 0

    objective = sum(term() for _ in range(rng.integers(1, 3)))
    if rng.random() < 0.3:
        objective += cp.sum(affine(1))
    constraints = [constraint() for _ in range(rng.integers(1, 4))]
    if rng.random() < 0.7:
        constraints.append(cp.norm(x, [1, 2, "inf"][rng.integers(3)]) <= 5)
    return cp.Problem(cp.Minimize(objective), constraints)
