import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

import lrmodel as lr
from lrmodel.models.algebraic import certificate as certificate
from lrmodel.models.algebraic.form import Algebraic, Curve

T = np.linspace(0, 4.5, 30)
ELLIPSE = np.column_stack([3 * np.cos(T) + 10, 2 * np.sin(T) - 4])
NOISY = ELLIPSE + 0.1 * np.random.default_rng(0).standard_normal((30, 2))


@pytest.mark.parametrize("unit", [1, 1e-8, 1e10])
def test_the_circle_of_gander_golub_and_strebel(unit):
    points = np.array([[1, 7], [2, 6], [5, 8], [7, 7], [9, 5], [3, 7]])
    peer = least_squares(lambda c: np.linalg.norm(points - c[:2], axis=1) - c[2], [5, 3, 4], ftol=1e-14)
    result = lr.algebraic_fit(points * unit, sphere=True).solve()
    assert (result.status, result.bound, result.rank) == ("feasible", 0, 3)
    assert result.value == pytest.approx(2 * peer.cost * unit**2, rel=1e-7)
    np.testing.assert_allclose([*result.details.centre, result.details.radius], peer.x * unit, rtol=1e-3)


def test_a_conic_matches_a_parametric_fit():
    def misses(v):
        return (v[:2] + np.outer(np.cos(v[6:]), v[2:4]) + np.outer(np.sin(v[6:]), v[4:6]) - NOISY).ravel()

    peer = least_squares(misses, [10, -4, 3, 0, 0, 2, *T], ftol=1e-13)
    result = lr.algebraic_fit(pd.DataFrame(NOISY, columns=["x", "y"])).solve()
    details, points = result.details, result.solution[["x", "y"]].to_numpy()
    assert result.value == pytest.approx(2 * peer.cost, rel=1e-6) == details.distances @ details.distances
    assert abs((points[:, None] ** details.exponents).prod(axis=2) @ details.coefficients).max() < 1e-11


def test_a_plane_is_optimal():
    points = np.random.default_rng(1).standard_normal((20, 3)) + 5
    result = lr.algebraic_fit(points, 1).solve()
    assert result.status == "optimal" and result.value == pytest.approx(19 * np.linalg.eigvalsh(np.cov(points.T))[0])


@pytest.mark.parametrize("points", [ELLIPSE, ELLIPSE + 1e6, NOISY[:5], NOISY[:1], np.ones((9, 2)), np.outer(T, [1, 2])])
def test_points_on_a_conic_stay(points):
    result = lr.algebraic_fit(points).solve()
    assert result.status == "optimal"
    np.testing.assert_allclose(result.solution, points, atol=1e-7, rtol=0)


def test_the_certificate_refuses_points_off_the_curve():
    outcome = lr.algebraic_fit(NOISY).solve().outcome
    form, curve = outcome.form, outcome.upper.point
    for wrong in (Curve(curve.kernel, curve.points + 1e-9), Curve(0 * curve.kernel, form.points)):
        assert certificate.upper(form, wrong, 1e-6).value == np.inf


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([[1, np.nan]], {}, r"nan at \(0, 1\)"),
        ([[1j, 0]], {}, "real"),
        (NOISY, {"degree": 0}, "degree"),
        (NOISY, {"degree": 3, "sphere": True}, "degree 2"),
        (NOISY, {"degree": 40}, "monomials"),
    ],
)
def test_bad_input(points, options, message):
    with pytest.raises(ValueError, match=message):
        lr.algebraic_fit(points, **options)


@pytest.mark.parametrize(
    ("points", "degree"),
    [
        (NOISY * [1e8, 1], 2),
        (np.vstack([NOISY, [1e9, 1e9]]), 2),
        (np.vstack([NOISY, [1e9, 0], [0, 1e9], [-1e9, -1e9]]), 3),
    ],
)
def test_a_far_point_or_a_small_unit_does_not_make_a_fit_optimal(points, degree):
    result = lr.algebraic_fit(points, degree).solve(restarts=0)
    assert result.status == "feasible" and result.gap > 0.99


def test_a_polynomial_that_is_only_near_zero_is_no_curve():
    # (x − ½)² + 1e-16 has no root, but at x = ½ it is 0 within rounding.
    form = Algebraic(np.array([[0.5, 0.0], [0.5, 1.0]]), 2, False)
    curve = Curve(np.array([0.25 + 1e-16, -1, 0, 1, 0, 0]), form.points)
    assert form.level(curve.kernel, curve.points)[2].all() and certificate.upper(form, curve, 1e-6).value == np.inf


def test_crossing_lines_are_optimal_with_a_point_at_the_crossing():
    t = T - T[9]
    assert lr.algebraic_fit(np.column_stack([[*t, *t], [*t, *-t]])).solve().status == "optimal"
