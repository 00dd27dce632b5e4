"""Data whose size lies in an offset, a column or a few weights must not hide the rest."""

import cvxpy as cp
import flint
import numpy as np
import pytest

import lrmodel as lr
from lrmodel.linalg import graded


def test_a_column_of_timestamps_excuses_no_error_in_the_others():
    M = np.c_[1.7e9 + 3600 * np.arange(60), np.random.default_rng(0).standard_normal((60, 5)) * [40, 30, 1, 1, 1]]
    model = lr.approximation(M, 3)
    assert model.check(M * [1, 0, 0, 0, 0, 0]).status == "suboptimal"
    assert model.check(model.solve().solution).status == "optimal"


@pytest.mark.parametrize("phase", [1, 1j, np.exp(0.3j)])
def test_an_offset_excuses_no_error_in_an_answer(phase):
    rest = np.random.default_rng(0).standard_normal((12, 6))
    assert lr.approximation(3e7 * phase + rest, 2).check(np.full(rest.shape, 3e7 * phase)).status == "suboptimal"


def test_a_verdict_says_when_rounding_decides():
    M = np.outer([1.0, 2, 3], [1, 2])
    model = lr.approximation(M, 1)
    verdict = model.check(M * (1 + 1e-15))
    assert verdict.status == "optimal" and "rounding" in str(verdict)
    assert model.check(M * (1 + 3e-8)).status == "suboptimal"


def test_check_has_no_floor_of_its_own():
    rng = np.random.default_rng(0)
    M = np.outer(rng.standard_normal(8), rng.standard_normal(6)) + 0.01 * rng.standard_normal((8, 6))
    model = lr.approximation(M, 1, norm=("lp", 6))
    assert model.check(1.015 * model.solve().solution).status == "suboptimal"


@pytest.mark.parametrize(
    "build",
    [lambda y: lr.identify(y, lag=3), lambda y: lr.completion(np.where(np.eye(10), np.nan, y.reshape(10, 10)), rank=2)],
    ids=["series", "gaps"],
)
@pytest.mark.parametrize("phase", [1, 1j])
def test_an_offset_does_not_close_a_wide_gap(build, phase):
    """A large offset takes up one rank, whatever its size."""
    noise = np.random.default_rng(1).standard_normal(100)
    moderate, result = (build(phase * (offset + noise)).solve(restarts=1) for offset in (1e4, 3e7))
    assert result.status == "feasible" and result.gap > 0.1
    assert result.value == pytest.approx(moderate.value, rel=1e-3)


@pytest.mark.parametrize(("seed", "large"), [(0, 1e7), (2, 1e7), (0, 1e4), (2, 1e10), (4, 1e12)])
def test_columns_in_mixed_units_get_their_exact_fit(seed, large):
    rng, units = np.random.default_rng(seed), np.repeat([large, 1], [4, 2])
    B = low_rank(rng, 12, 6, 2) + 0.1 * rng.standard_normal((12, 6))
    B[rng.random(B.shape) > 0.8] = np.nan
    model = lr.approximation(B * units, 4)
    for result in (model.solve(), lr.solve(model.problem)):
        assert result.status == "optimal" and result.rank == 4
        assert np.nanmax(abs(result.solution / units - B)) < 1e-9  # large values in the gaps cost some digits


def low_rank(rng, m, n, rank):
    return rng.standard_normal((m, rank)) @ rng.standard_normal((rank, n))


def with_gaps(rng, M):
    return np.where(rng.random(M.shape) < 0.1, np.nan, M)


def exact_tail(M, rank):
    """The sum of the squares of the singular values after the first `rank`, from exact arithmetic."""
    A = flint.fmpq_mat([[flint.fmpq(*x.as_integer_ratio()) for x in row] for row in M.tolist()])
    roots = (A.transpose() * A).charpoly().complex_roots()
    return sum(sorted(float(root.real) for root, times in roots for _ in range(times))[: M.shape[1] - rank])


UNEVEN = {
    "column units": lambda M, rng: M * 10 ** rng.uniform(-6, 6, M.shape[1]),
    "row units": lambda M, rng: M * 10 ** rng.uniform(-6, 6, (len(M), 1)),
    "offset": lambda M, rng: M + 1e9,
    "column offsets": lambda M, rng: M + 10 ** rng.uniform(3, 9, M.shape[1]),
    "times": lambda M, rng: np.c_[1.7e9 + 3600 * np.arange(len(M)), M],
}


@pytest.mark.parametrize("change", UNEVEN)
@pytest.mark.parametrize("seed", range(3))
def test_the_truncated_svd_of_uneven_data_is_right_and_proved(change, seed):
    rng = np.random.default_rng(seed)
    M = UNEVEN[change](low_rank(rng, 14, 7, 2) + 0.1 * rng.standard_normal((14, 7)), rng)
    result, optimum = lr.approximation(M, 3).solve(), exact_tail(M, 3)
    assert result.status == "optimal" and result.bound <= optimum
    assert result.value == pytest.approx(optimum, rel=3e-6, abs=0)


@pytest.mark.parametrize("change", UNEVEN)
@pytest.mark.parametrize("model", ["svd", "nuclear", "weights", "gaps", "l1", "max", "l0"])
def test_exact_data_stay_optimal_in_any_units(change, model):
    rng = np.random.default_rng(4)
    M = UNEVEN[change](low_rank(rng, 16, 9, 2), rng)
    data = M if model in ("svd", "nuclear", "weights") else with_gaps(rng, M)
    weights = rng.uniform(0.1, 3, M.shape) if model == "weights" else None
    norm = "fro" if model in ("svd", "weights", "gaps") else model
    result = lr.approximation(data, 2 if "units" in change else 3, weights, norm=norm).solve()
    assert result.status == "optimal" and result.details.hits <= 1  # no start follows the exact fit
    assert np.nanmax(abs(result.solution - data) / abs(M)) < (1e-7 if model == "l0" else 1e-11)


def test_a_huge_column_excuses_no_error_in_a_small_one():
    rng = np.random.default_rng(0)
    M = low_rank(rng, 10, 5, 2)
    M[:, -1] += 1e-9 * rng.standard_normal(10)
    outcome = lr.approximation(M * [1e12, 1, 1, 1, 1], 2).solve().outcome.enclosed()
    assert 0 < outcome.enclosure.low < 1e-6 * outcome.enclosure.high


def test_a_point_that_has_run_off_earns_no_more_rounding():
    form = lr.approximation([[1, 1], [1, np.nan]], 2).solve().outcome.form
    far, further = (
        graded.svd(np.array([[1, 1], [1, size]]) + size * np.array([[1, -1], [1, 0]])) for size in (1e6, 1e12)
    )
    assert np.array_equal(form.terms(far), form.terms(further))


def test_centring_keeps_the_rounding_of_its_offset():
    rng = np.random.default_rng(0)
    M = low_rank(rng, 14, 8, 2) + 10 ** rng.uniform(6, 9, 8)
    for data in (M, with_gaps(rng, M)):
        assert lr.completion(data, rank=3, center="columns").solve().status == "optimal"


@pytest.mark.parametrize(
    "build",
    [
        lambda rng: lr.completion(np.float32(with_gaps(rng, low_rank(rng, 14, 9, 2))), rank=2),
        lambda rng: lr.structured(
            np.float32(np.cos(0.4 * np.arange(90))), lambda p: lr.hankel(p, 3), 2, rng.random(90) < 0.7
        ),
        lambda rng: lr.algebraic_fit(np.float32(np.exp(6j * rng.random((20, 1))).view(float)), sphere=True),
    ],
    ids=["gaps", "series", "circle"],
)
def test_exact_data_in_single_precision_need_atol(build):
    model = build(np.random.default_rng(0))
    result = model.solve()
    assert result.status == "feasible" and result.value < 1e-12 and "atol" in str(result)
    assert model.solve(atol=1e-12).status == "optimal"


def test_an_offset_does_not_make_wrong_entries_right():
    rng = np.random.default_rng(0)
    M = low_rank(rng, 14, 9, 1) + 1e9
    M[[2, 7], [3, 5]] += 0.5
    result = lr.approximation(M, 2, norm="l0").solve()
    assert result.value == 2 == np.count_nonzero(abs(result.solution - M) > 1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_fixed_entries_in_small_units_are_met_to_their_own_rounding(seed):
    rng = np.random.default_rng(seed)
    M = UNEVEN["row units"](UNEVEN["column units"](rng.standard_normal((9, 7)), rng), rng)
    fixed = np.eye(9, 7, dtype=bool) & (np.arange(7) < 3)
    X = lr.approximation(M, 3, np.where(fixed, np.inf, 1)).solve(restarts=0).solution
    assert X[fixed] == pytest.approx(M[fixed], rel=1e-10, abs=0)


def test_an_offset_does_not_loosen_fixed_values():
    """The fixed ones miss the rank by 1e-3, and 0.1."""
    M, weights = 1e9 + np.array([[0, 0, 1], [0, 1e-3, 2]]), [[np.inf, np.inf, 1]] * 2
    assert lr.approximation(M, 1, np.array(weights)).solve(restarts=0).status == "not_found"
    series = lr.structured(1e9 + np.array([0, 0.1, 0, 1, 2]), lambda p: lr.hankel(p, 2), 1, [np.inf] * 3 + [1, 1])
    assert series.solve(restarts=0, options={"lifted": False}).status == "not_found"


@pytest.mark.parametrize("options", [{}, {"max_residual": 0.1}, {"center": "mean"}], ids=str)
def test_an_offset_does_not_excuse_missing_the_observations(options):
    rng = np.random.default_rng(0)
    model = lr.completion(1e9 + with_gaps(rng, low_rank(rng, 8, 6, 2)), **options)
    assert model.check(np.full((8, 6), 1e9)).status == "violates"
    assert model.check(model.solve().solution).status == "optimal"


@pytest.mark.parametrize("options", [{}, {"penalty": 0.5}, {"max_residual": 0.5}, {"surrogate": lr.SVT(20)}], ids=str)
def test_a_constant_that_cancels_most_of_a_completion_narrows_its_gap(options):
    rng = np.random.default_rng(0)
    model = lr.completion(with_gaps(rng, low_rank(rng, 9, 7, 2) + 0.1 * rng.standard_normal((9, 7))), **options)
    optimum, problem = model.solve(tol=1e-12).value, model.problem
    result = lr.solve(cp.Problem(cp.Minimize(problem.objective.expr - 0.9999 * optimum), problem.constraints))
    assert result.status == "optimal" and result.method == "newton"
    assert result.value == pytest.approx(1e-4 * optimum, rel=1e-6)


@pytest.mark.parametrize("factor", [1, 2], ids=["poles", "kernel"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_an_exact_series_stays_optimal(factor, offset):
    t, rank = np.arange(64), 4 + bool(offset)
    p = offset + 0.98**t * np.cos(0.25 * t) + np.sin(0.5 * t)
    result = lr.structured(p, lambda q: factor * lr.hankel(q, rank + 1), rank).solve()
    assert result.status == "optimal" and abs(result.solution - p).max() < 1e-13 * (1 + offset)


def test_the_rounding_of_a_pole_excuses_no_error_along_a_long_series():
    noise = 1e-3 * np.random.default_rng(0).standard_normal(20_000)
    result = lr.structured(1e9 + noise, lambda p: lr.hankel(p, 2), 1).solve(restarts=0)
    assert result.status == "optimal" and result.value == pytest.approx(noise @ noise, rel=1e-2)
    assert result.outcome.enclosed().enclosure.low > 0.8 * result.outcome.upper.value


@pytest.mark.parametrize("noise", [0, 0.1])
def test_regression_in_mixed_units_and_with_offsets(noise):
    rng = np.random.default_rng(1)
    M = low_rank(rng, 25, 5, 3) + noise * rng.standard_normal((25, 5))
    scaled, shifted = UNEVEN["column units"](M, rng), UNEVEN["column offsets"](M, rng)
    with_intercept = lr.total_least_squares(np.c_[np.ones(25), shifted[:, :3]], shifted[:, 3:], exact_columns=[0])
    for model, matrix in ((lr.total_least_squares(*np.hsplit(scaled, [3])), scaled), (with_intercept, M - M.mean(0))):
        result = model.solve()
        assert result.status == "optimal"
        assert not noise or result.value == pytest.approx(exact_tail(matrix, 3), rel=1e-5, abs=0)


@pytest.mark.parametrize("change", ["column units", "column offsets"])
@pytest.mark.parametrize("seed", range(3))
def test_points_on_a_conic_in_any_units(change, seed):
    rng = np.random.default_rng(seed)
    points = UNEVEN[change](np.exp(6j * rng.random((20, 1))).view(float) @ rng.standard_normal((2, 2)), rng)
    result = lr.algebraic_fit(points).solve()
    assert result.status == "optimal" and (abs(result.solution - points) < 1e-12 * abs(points).max(axis=0)).all()


def test_a_few_heavy_weights_do_not_end_the_path_at_its_top():
    rng = np.random.default_rng(31)
    rank = rng.integers(1, 4)
    truth = rng.normal(size=(50, rank)) @ rng.normal(size=(rank, 50))
    weights, seen = np.where(rng.random((50, 50)) < 0.02, 300.0, 1), rng.random((50, 50)) < 0.5
    data = np.where(seen, truth + 0.1 * rng.normal(size=(50, 50)) / np.sqrt(weights), np.nan)
    assert np.std(lr.completion(data, penalty="auto", weights=weights).solve().solution - truth) < 0.15


@pytest.mark.parametrize("ratio", [30, 3e4, 1e9])
def test_large_samples_do_not_excuse_missing_a_small_fixed_one(ratio):
    model = lr.structured([1, 0.3 * ratio, ratio**2], lambda p: lr.hankel(p, 2), 1, weights=[np.inf, 1, np.inf])
    result = model.solve() if ratio < 100 else model.solve(method="admm")
    assert (result.status, result.value) == ("optimal", pytest.approx((0.7 * ratio) ** 2))
    assert model.solve().value >= result.value * (1 - 1e-7)
