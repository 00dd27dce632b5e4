"""Mixed scales and unusual spellings."""

import cvxpy as cp
import numpy as np
import pytest

import lrmodel as lr

M = np.random.default_rng(0).standard_normal((5, 4))
x, w, v, y = cp.Variable(2), cp.Variable(3), cp.Variable(15), cp.Variable()
X, Y, D = cp.Variable(M.shape), cp.Variable((2, 2), PSD=True), cp.Variable((4, 4), diag=True)
CONTRADICTION = [w[1] >= w[2], w[2] >= 5, w[1] <= 1]
MIXED_SCALES = {
    "a huge neighbour": (cp.sum_squares(w - [1e9, 1, 5]), CONTRADICTION, np.inf),
    "a constant on both sides": (y**2, [y + 1e9 >= 1e9 + 1, y <= 0], np.inf),
    "a tiny coefficient": (-x[0], [1e-6 * x[0] + 1e7 * x[1] <= 1, x[1] >= 0], -1e6),
    "a chain of limits": (-v[-1], [v[1:] <= 10 * v[:-1], v[0] <= 1e-6], -1e8),
    "a chain of equalities": (0 * v[0], [v[1:] == 10 * v[:-1], v[0] == 1e-6], 0),
    "a tiny slope": (1e8 * x[0] - 1e-7 * x[1], [x[0] >= 1], -np.inf),
    "a huge cost": (1e10 * x[0] - x[1], [x >= 0, x[1] <= 1], -1),
    "a huge cost and range": (1e10 * x[0] - 1e-6 * x[1], [x >= 0, x[1] <= 1e10], -1e4),
    "a huge corner": (Y[1, 1], [Y[0, 0] == 1e10, Y[0, 1] == 1e5], 1),
    "a huge cost on a simplex": (1e8 * w[0] + w[1] + 2 * w[2], [w >= 0, cp.sum(w) == 1], 1),
    "a flat direction": (cp.quad_form(x, np.diag([1e8, 1e-8])) - x[1], [], -2.5e7),
}


@pytest.mark.parametrize("name", MIXED_SCALES)
def test_mixed_scales(name):
    objective, constraints, optimum = MIXED_SCALES[name]
    result = lr.solve(cp.Problem(cp.Minimize(objective), constraints))
    assert result.status == {np.inf: "infeasible", -np.inf: "unbounded"}.get(optimum, "optimal")
    assert result.bound <= optimum
    assert result.value == pytest.approx(optimum, rel=1e-6)


def test_one_huge_entry_does_not_hide_the_rank():
    data = M.copy()
    data[0, 0] = 1e8
    result = lr.solve(cp.Problem(cp.Minimize(cp.sum_squares(X - data)), [lr.rank(X) <= 2, X >= -9]))
    assert result.value >= (1 - 1e-5) * np.sum(np.linalg.svd(data, compute_uv=False)[2:] ** 2)


FIT = cp.sum_squares(X - M)
SOLVABLE = {
    "max": (FIT + cp.max(X), []),
    "sum_largest": (FIT + cp.sum_largest(X, 3) + cp.sum(cp.pos(X)), []),
    "the larger norm": (FIT + cp.maximum(cp.normNuc(X), 2 * cp.sigma_max(X)), []),
    "an empty selection": (FIT + 1, [X[M > 99] == 0, X >= 0]),
    "an infinite limit": (cp.sum_squares(x - 1), [cp.abs(x) <= np.array([np.inf, 0.5])]),
    "a term of weight 0": (FIT + 0 * cp.normNuc(X), [X >= 0]),
    "the first power": (cp.sum_squares(cp.power(x, 1) - 1), [x <= 0]),
    "a loop": (FIT, [cp.abs(X[i, j]) <= 0.5 for i, j in np.ndindex(M.shape)]),
    "a loose ball": (cp.norm1(X - M) + 1, [X >= 0, cp.normNuc(X) <= 1e4]),
    "a large cost": (1e6 * w[0] + w[1] + 2 * w[2], [w >= 0, cp.sum(w) == 1]),
    "a large exponential": (-y, [cp.exp(y) <= 1e6]),
    "large logarithms": (-cp.sum(cp.log(w)), [cp.sum(w) <= 3e6]),
    "an optimum of 0": (cp.max(cp.pos(X - M)) + 1, [X[0] == M[0]]),
}


@pytest.mark.parametrize("name", SOLVABLE)
def test_as_clarabel(name):
    problem = cp.Problem(cp.Minimize(SOLVABLE[name][0]), SOLVABLE[name][1])
    result = lr.solve(problem)
    assert result.status == "optimal"
    assert result.value == pytest.approx(problem.solve(solver="CLARABEL"), rel=1e-5)


def test_the_nuclear_norm_of_a_diagonal_variable():
    result = lr.solve(cp.Problem(cp.Minimize(cp.normNuc(D)), [cp.trace(D) == 2]))
    assert result.value == pytest.approx(2)


def test_a_contradiction_beside_a_large_entry():
    assert lr.solve(cp.Problem(cp.Minimize(cp.sum_squares(w - [1e6, 1, 5])), CONTRADICTION)).status == "infeasible"
