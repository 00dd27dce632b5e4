"""The multipliers of a recognised structured model are the slopes of its optimum."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lrmodel as lr

OBJECTIVES = {
    "squares": lambda e: cp.Minimize(cp.sum_squares(e)),
    "norm": lambda e: cp.Minimize(3 * cp.norm(e)),
    "maximised": lambda e: cp.Maximize(-2 * cp.sum_squares(e)),
}


def series(length, is_complex=False):
    t, noise = np.arange(length), 0.05 * np.random.default_rng(length).standard_normal((2, length))
    return np.exp(0.7j * t) + 0.9**t + noise[0] + 1j * noise[1] if is_complex else np.cos(0.7 * t) + noise[0]


def solved(data, rows, first, objective="squares", shift=0):
    """The value to minimise, the point, and the multipliers of the equation and of the rank limit."""
    p = cp.Variable(len(data), complex=np.iscomplexobj(data))
    constraints = [2 * p[0] == first, lr.rank(lr.hankel(p, rows) + shift) <= 2]
    result = lr.solve(cp.Problem(OBJECTIVES[objective](p - data), constraints))
    assert result.method == "varpro"
    return abs(result.value), p.value, *(constraint.dual_value for constraint in constraints)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(("rows", "is_complex"), [(3, False), (6, False), (9, False), (4, True)])
def test_an_equation_s_multiplier_is_the_slope_of_the_optimum(objective, rows, is_complex):
    data, step = series(11, is_complex), 1e-4 * (0.6 + 0.8j if is_complex else 1)
    first = 2 * data[0] + 0.3
    above, below = (solved(data, rows, first + sign * step, objective)[0] for sign in (1, -1))
    multiplier = solved(data, rows, first, objective)[2]
    assert (above - below) / 2 == pytest.approx(-(np.conj(multiplier) * step).real, rel=1e-4)


def test_the_rank_limit_s_multiplier_is_the_slope_of_the_optimum(rng):
    data, step = series(9), 1e-4 * rng.standard_normal((3, 7))
    above, below = (solved(data, 3, 2.0, shift=sign * step)[0] for sign in (1, -1))
    assert (above - below) / 2 == pytest.approx(np.sum(solved(data, 3, 2.0)[3] * step), rel=1e-4)


@pytest.mark.parametrize(("length", "rows"), [(2000, 3), (2000, 20), (600, 100), (300, 150), (300, 295)])
def test_long_series_are_stationary_in_any_window(length, rows):
    data = series(length)
    _, p, multiplier, normal = solved(data, rows, 2.1)
    places = np.add.outer(np.arange(rows), np.arange(length - rows + 1))
    gradient = 2 * (p - data) + np.bincount(places.ravel(), normal.ravel())
    gradient[0] += 2 * multiplier
    assert_allclose(gradient, 0, atol=1e-5)
    assert_allclose(normal @ p[places].T, 0, atol=1e-6)
    assert_allclose(normal.T @ p[places], 0, atol=1e-6)


def test_an_exact_fit_has_the_multipliers_zero():
    _, _, multiplier, normal = solved(np.cos(0.7 * np.arange(12)), 4, 2.0)
    assert_allclose([multiplier, *normal.ravel()], 0, atol=1e-10)
