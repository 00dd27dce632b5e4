import json

import numpy as np
import pandas as pd
import pytest
import scipy.signal
from numpy.polynomial.polynomial import polyfromroots, polymul
from numpy.testing import assert_allclose, assert_array_equal

import lrmodel as lr
from lrmodel.models.structured.form.kernel import Equations
from tests.structured.helpers import cosine

CUBICS = [[2, 2, 2, 1], [-2, 1, 0, 2]]
A, B = np.array([[0.8, 0.3], [-0.4, 0.7]]), np.array([[1.0, 0.2], [0.5, -1]])
C, D = np.array([[1.0, -0.5], [0.3, 1]]), np.array([[0.1, 0], [0.4, 0.2]])


def record(rng, length, channels=1):
    u = rng.standard_normal((length, channels))
    system = A, B[:, :channels], C[:channels], D[:channels, :channels], 1
    return scipy.signal.dlsim(system, u, x0=rng.standard_normal(2))[1], u


@pytest.mark.parametrize(
    ("polynomials", "distance", "degree"), [([[5, -6, 1], [5.72, -6.3, 1]], 0.02159413, 1), (CUBICS, 0.35683782, 2)]
)
@pytest.mark.parametrize("unit", [1, 1e-8])
def test_published_common_factors(polynomials, distance, degree, unit):
    details = lr.approximate_gcd(unit * np.array(polynomials), 1).solve().details
    assert details.distance / unit == pytest.approx(distance, abs=1e-8)
    assert (len(details.roots), details.factor[-1], details.factor.dtype) == (degree, 1, float)
    for cofactor, changed in zip(details.cofactors, details.polynomials, strict=True):
        assert_allclose(polymul(details.factor, cofactor), changed, rtol=1e-11)


def test_a_sylvester_structure_is_a_common_factor():
    result = lr.structured(np.ravel(CUBICS), lambda p: lr.sylvester([p[:4], p[4:]], 1), 5).solve()
    assert result.value**0.5 == pytest.approx(0.35683782, abs=1e-8)


@pytest.mark.parametrize("roots", [[0.5, -2], [1j, 0.3 - 1j]])
def test_three_polynomials_with_a_fixed_and_an_unknown_coefficient(roots, rng):
    clean = [polymul(polyfromroots(roots), [*rng.standard_normal(size), 1]) for size in (2, 3, 4)]
    noisy = [f + 1e-4 * np.append(rng.standard_normal(len(f) - 1), 0) for f in clean]
    noisy[2][1] = np.nan
    details = lr.approximate_gcd(noisy, 2, [[1, 1, 1, 1, np.inf], 1, 2]).solve().details
    assert_allclose(np.sort_complex(details.roots), np.sort_complex(roots), atol=1e-3)
    assert details.polynomials[0][-1] == 1
    assert details.polynomials[2][1] == pytest.approx(clean[2][1], abs=1e-2)


@pytest.mark.parametrize("name", ["real_10", "complex_10", "real_50"])
def test_stored_common_factors(name, data_dir):
    given = dict(np.load(data_dir / "gcd" / f"{name}.npz"))
    for k in range(3):
        result = lr.approximate_gcd([given["f"][k], given["g"][k]], int(given["gcd_degree"])).solve()
        assert result.details.distance <= given["perturb_stln"][k] * (1 + 1e-9)


@pytest.mark.parametrize("unit", [1, 1e10, 1j])
def test_total_least_squares_is_the_svd(unit, rng):
    left = rng.standard_normal((40, 3)) + unit.imag * 1j * rng.standard_normal((40, 3))
    right = left @ rng.standard_normal((3, 2)) + 0.2 * rng.standard_normal((40, 2))
    result = lr.total_least_squares(unit * left, unit * right).solve()
    V = np.linalg.svd(np.hstack([left, right]))[2].conj().T
    assert result.status == "optimal"
    assert_allclose(result.details.coefficients, -V[:3, 3:] @ np.linalg.inv(V[3:, 3:]))
    assert_allclose(result.details.A @ result.details.coefficients, result.details.B)


def test_an_exact_intercept_and_weights_give_deming_regression(rng):
    x = rng.standard_normal(50) + 5
    y, ratio = pd.Series(2 * x + 1 + rng.standard_normal(50), name="y"), 4
    frame = pd.DataFrame({"one": 1.0, "x": x})
    result = lr.total_least_squares(frame, y, exact_columns=["one"], weights=[1, ratio, 1]).solve()
    (xx, xy), (_, yy) = np.cov(x, y)
    slope = (yy - ratio * xx + np.hypot(yy - ratio * xx, 2 * np.sqrt(ratio) * xy)) / (2 * xy)
    assert result.status == "optimal"
    assert result.details.coefficients.to_dict() == pytest.approx({"one": y.mean() - slope * x.mean(), "x": slope})
    ordinary = lr.total_least_squares(frame, y, exact_columns=[0, 1]).solve()
    assert_allclose(ordinary.details.coefficients, np.polyfit(x, y, 1)[::-1])


def test_structured_total_least_squares(rng):
    p = cosine(20, 0.05)
    H = lr.hankel(p, 18)
    joint = lr.total_least_squares(H[:, :2], H[:, 2], structure=lr.hankel(np.arange(20), 18)).solve()
    assert joint.value == pytest.approx(lr.identify(p, lag=2).solve().value)
    T = lr.toeplitz(rng.standard_normal(32), 30)
    details = lr.total_least_squares(T, T @ [1, 2, 3] + cosine(30, 0.1) / 9, structure="toeplitz").solve().details
    assert_array_equal(details.A[1:, 1:], details.A[:-1, :-1])
    assert_allclose(details.coefficients, [1, 2, 3], atol=0.05)


def test_total_least_squares_without_a_solution():
    details = lr.total_least_squares([[1, 0], [0, 0.1], [0, 0]], [0, 0, 1]).solve().details
    assert details.coefficients is None


@pytest.mark.parametrize("errors", ["outputs", "both"])
@pytest.mark.parametrize("channels", [1, 2])
def test_a_system_from_records_with_gaps(errors, channels, rng):
    (y1, u1), (y2, u2), (y3, u3) = (record(rng, length, channels) for length in (60, 45, 30))
    clean = y1.copy()
    y1[[7, 20, 21], 0], u2[11, 0] = np.nan, np.nan
    result = lr.identify([y1, y2], [u1, u2], lag=2 // channels, errors=errors, dt=0.5).solve()
    details = result.details
    assert result.status == "optimal"
    assert_allclose(details.poles, np.sort_complex(np.linalg.eigvals(A)))
    assert_allclose(details.smoothed[0], clean, atol=1e-7)
    assert_allclose(details.simulate(u3, y3), y3, atol=1e-7)
    assert_allclose(details.simulate(u3), scipy.signal.dlsim(details.system, u3)[1], atol=1e-10)
    assert details.system.dt == 0.5
    json.dumps(result.to_dict())


@pytest.mark.parametrize("unit", [1e-8, 1e10])
def test_output_error_ignores_the_inputs_unit(unit, rng):
    y, u = record(rng, 120)
    y += 0.3 * rng.standard_normal(y.shape)
    result = lr.identify(y, u, lag=2).solve()
    assert lr.identify(y, unit * u, lag=2).solve().value == pytest.approx(result.value)
    assert_array_equal(result.details.smoothed_inputs, u)
    assert np.sum((result.details.simulate(u, y) - y) ** 2) == pytest.approx(result.value)


def test_the_elimination_step_is_a_kalman_smoother(rng):
    y, u = (each + 0.2 * rng.standard_normal(each.shape) for each in record(rng, 40))
    y[[5, 17, 18]] = np.nan
    model = lr.identify(y, u, lag=2, errors="both", weights=[4, 1])
    numerator, denominator = scipy.signal.ss2tf(A, B[:, :1], C[:1], D[:1, :1])
    R = np.column_stack([-numerator[0], denominator])[::-1].reshape(1, -1)
    scaled = model._setting.scaled
    equations = Equations.of(scaled.form)
    eliminated = scaled.unit * equations.values(equations.project(R / equations.balance, 0.0, True).change)

    # The state is (x, u). Nothing is known of the first x or of any u, and both u and y are measured.
    F, vague = np.block([[A, B[:, :1]], [np.zeros((1, 3))]]), 1e7
    H = np.array([[0, 0, 1], [*C[0], D[0, 0]]])
    mean, covariance, steps = np.zeros(3), vague * np.eye(3), []
    for measured in np.hstack([u, y]):
        for row, value, variance in zip(H, measured, [1 / 4, 1], strict=True):
            if not np.isnan(value):
                gain = covariance @ row / (row @ covariance @ row + variance)
                mean, covariance = mean + gain * (value - row @ mean), covariance - np.outer(gain, row @ covariance)
        predicted = F @ covariance @ F.T + np.diag([0, 0, vague])
        steps.append((mean, np.linalg.solve(predicted, F @ covariance).T))
        mean, covariance = F @ mean, predicted
    smoothed = []
    for filtered, gain in reversed(steps):
        mean = filtered + gain @ (mean - F @ filtered)
        smoothed.insert(0, H @ mean)
    assert_allclose(eliminated.reshape(-1, 2), smoothed, atol=1e-5)


def test_components_gaps_and_forecasts():
    t = 0.1 * np.arange(90)
    clean = 2 * np.exp(-0.3 * t) * np.cos(2 * np.pi * 1.2 * t + 0.4) - 0.5 * np.exp(0.2 * t)
    series = pd.Series(clean[:80], index=t[:80]).mask(np.arange(80) % 7 == 3)
    details = lr.identify(series, lag=3, dt=0.1).solve().details
    found = details.frequencies, details.dampings, details.amplitudes, abs(details.phases)
    assert_allclose(found, [[0, 1.2], [-0.2, 0.3], [0.5, 2], [np.pi, 0.4]], atol=1e-7)
    pd.testing.assert_series_equal(details.smoothed, pd.Series(clean[:80], index=t[:80]))
    assert_allclose(details.forecast(10), clean[80:])


def test_complex_channels_and_a_straight_line():
    t = np.arange(25)[:, None]
    clean = np.exp((0.5j - 0.02) * t) * [1, 2j] + [3, -1] * t
    details = lr.identify([clean[:20], clean[5:15]], lag=3).solve().details
    assert_allclose(details.forecast(5), [clean[20:], clean[15:20]], atol=1e-6)
    assert_allclose(details.amplitudes[0][-1], [1, 2])


@pytest.mark.parametrize(("name", "lag", "fit"), [("robot_arm", 4, 96.5), ("exchanger", 2, 60.4)])
def test_published_identifications(name, lag, fit, data_dir):
    data = np.load(data_dir / "sysid" / f"{name}.npz")[f"{name}_dat"][:, -2:]
    (u, y), cut = (data - data.mean(axis=0)).T, round(0.7 * len(data))
    assert lr.identify(y[:cut], u[:cut], lag=lag).solve().details.fit(u[cut:], y[cut:]) >= fit


ONES = np.ones(10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lr.identify(ONES, ONES[1:], lag=1), "lengths"),
        (lambda: lr.identify(ONES, lag=10), "more than 10 samples"),
        (lambda: lr.identify(ONES, ONES, lag=4), "windows"),
        (lambda: lr.identify([ONES, np.ones((10, 2))], lag=1), "same columns"),
        (lambda: lr.identify(ONES, ONES, lag=1, errors="inputs"), "errors must be one of"),
        (lambda: lr.approximate_gcd([[1, 2]], 1), "two or more"),
        (lambda: lr.approximate_gcd(CUBICS, 4), "lowest degree"),
        (lambda: lr.approximate_gcd(CUBICS, 1, [1]), "one item for each"),
        (lambda: lr.total_least_squares(np.eye(3), ONES), "same rows"),
        (lambda: lr.total_least_squares(ONES, ONES, exact_columns=[1]), "not a column of A"),
        (lambda: lr.total_least_squares(np.eye(10, 2), ONES, structure="hankel"), "does not have this structure"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "wave", [lambda t: 1.5**t, lambda t: (1 + t) * 1.5**t * np.cos(t) + 0.5**t, lambda t: t * 1.5**t * 1j**t]
)
def test_a_far_forecast_of_growth(wave):
    series = wave(np.arange(1220.0))
    lag = np.linalg.matrix_rank(lr.hankel(series[:14], 7))
    details = lr.identify(series[:20], lag=int(lag)).solve().details
    assert_allclose(details.forecast(1200), series[20:], rtol=1e-3)
    with pytest.raises(ValueError, match="overflows"):
        details.forecast(2000)


@pytest.mark.parametrize("u", [np.zeros(30), np.ones(30), np.sin(0.3 * np.arange(30))])
def test_inputs_that_decide_no_system(u):
    with pytest.raises(ValueError, match="by themselves"):
        lr.identify(cosine(30, 0.1), u, lag=2)


def test_a_line_through_timestamps(rng):
    x, y = np.arange(30) * np.array([[1], [2]]) + 0.1 * rng.standard_normal((2, 30))
    normal = np.linalg.svd(np.column_stack([x - x.mean(), y - y.mean()]))[2][1]
    details = lr.total_least_squares(np.column_stack([np.ones(30), 1.7e9 + x]), y, exact_columns=[0]).solve().details
    assert details.coefficients[1] == pytest.approx(-normal[0] / normal[1], rel=1e-5)


def test_a_common_factor_that_the_first_starts_agree_to_miss():
    rng = np.random.default_rng(34)
    model = lr.approximate_gcd([rng.standard_normal(rng.integers(4, 12)) for _ in range(2)], 2)
    assert model.solve(options={"lifted": False}).value < 0.1362  # the best of 40 restarts; they agree on 0.418
