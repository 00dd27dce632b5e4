"""Ordinary data that make a relative test lie: offsets, powers and uneven units. Each has a known answer."""

import cvxpy as cp
import numpy as np
import pytest

import lrmodel as lr
from benchmarks import families

EPOCH = 1.7e9


def assert_solved(problem, optimum, rel=2e-6):
    result = lr.solve(problem)
    assert result.status == "optimal"
    assert result.value == pytest.approx(optimum, rel=rel)
    assert result.bound <= optimum + 1e-7 * abs(optimum)
    return result


def test_a_fourth_power_of_large_data():
    t, x = np.linspace(0, 1, 40), cp.Variable(4)
    noise = 0.1 * np.random.default_rng(0).standard_normal(40)
    fit = np.vander(t, 4) @ x
    optimum = cp.Problem(cp.Minimize(cp.sum((fit - noise) ** 4))).solve(solver="CLARABEL", tol_gap_abs=1e-11)
    assert optimum == pytest.approx(0.0038863, abs=1e-7)
    assert_solved(cp.Problem(cp.Minimize(cp.sum((fit - 1000 * (1 + t) - noise) ** 4))), optimum)


def test_the_smallest_circle_in_map_coordinates():
    points, centre = np.random.default_rng(0).uniform(-10, 10, (12, 2)), cp.Variable((1, 2))

    def problem(points):
        return cp.Problem(cp.Minimize(cp.max(cp.sum(cp.square(points - centre), axis=1))))

    optimum = problem(points).solve(solver="CLARABEL")
    assert optimum == pytest.approx(140.0866, abs=1e-4)
    assert_solved(problem(points + np.array([5e5, 5.4e6])), optimum)


def line_through_times(norm):
    """The problem, and the same with the line taken out of its data, which rounds nothing."""
    k, x = np.arange(30.0), cp.Variable(2)
    times = EPOCH + 60 * k + 0.05 * np.random.default_rng(0).standard_normal(30)
    return (cp.Problem(cp.Minimize(norm(x[0] + k * x[1] - data))) for data in (times, times - (EPOCH + 60 * k)))


@pytest.mark.parametrize("norm", [cp.norm_inf, cp.norm1, cp.norm2, cp.sum_squares])
def test_a_line_through_unix_times(norm):
    problem, centred = line_through_times(norm)
    result = assert_solved(problem, centred.solve(solver="CLARABEL"), rel=1e-5)
    assert "rounding" in str(result)
    assert lr.check(problem).status == "optimal"


def test_rounding_excuses_no_answer_when_a_better_one_is_known():
    problem, _ = line_through_times(cp.norm_inf)
    best = lr.solve(problem).solution
    assert lr.check(problem, best + np.array([2e-5, 0])).status == "suboptimal"
    assert lr.check(problem, best + np.array([2e-5, 0]), atol=1e-4).status == "optimal"


def uneven(size, share, rank=None, **attributes):
    Z = cp.Variable((2, 2), **attributes)
    limit = [] if rank is None else [lr.rank(Z) <= rank]
    return cp.Problem(cp.Minimize((Z[0, 1] - share * size) ** 2), [Z[0, 0] == 1, Z[1, 1] == size**2, *limit])


@pytest.mark.parametrize("size", [30, 3e4, 5e4, 1e7, 1e12])
def test_an_uneven_diagonal(size):
    assert_solved(uneven(size, 2, PSD=True), size**2)
    assert_solved(uneven(size, 0.3, 1, PSD=True), (0.7 * size) ** 2)
    assert_solved(uneven(size, 0.3, 1, symmetric=True), (0.7 * size) ** 2)
    for problem, share in (uneven(size, 2, PSD=True), 2), (uneven(size, 0.3, 1, PSD=True), 0.3):
        assert lr.check(problem, [[1, share * size], [share * size, size**2]]).status == "violates"
        assert lr.check(problem, [[1, size], [size, size**2]]).status == "optimal"


t = cp.Variable(5)
GOALS = {"none": 0, "last": t[-1], "latest": cp.max(t), "early": cp.sum_squares(t - EPOCH), "small": cp.sum_squares(t)}


@pytest.mark.parametrize("loose", [[], [t >= 0], [cp.sum(t) <= 1e12]], ids=["alone", "a sign", "a loose sum"])
@pytest.mark.parametrize("goal", GOALS)
def test_a_schedule_in_unix_times(goal, loose):
    def schedule(window):
        return cp.Problem(cp.Minimize(GOALS[goal]), [cp.diff(t) >= 5, t >= EPOCH, t <= EPOCH + window, *loose])

    assert lr.solve(schedule(10)).status == "infeasible"
    assert lr.check(schedule(10), EPOCH + 2.5 * np.arange(5)).status == "violates"
    assert lr.solve(schedule(20)).status == "optimal"
    assert t.value - EPOCH == pytest.approx(5 * np.arange(5), abs=1e-4)


@pytest.mark.parametrize(
    "contradiction",
    [
        [t[0] + t[1] >= 2 * EPOCH + 1, t <= EPOCH],
        [cp.max(t) <= EPOCH, cp.min(t) >= EPOCH + 1],
        [t[1] - t[0] == t[2], t[2] >= 5, t[:2] >= EPOCH, t[:2] <= EPOCH + 2],
    ],
    ids=["a sum", "extremes", "a slack"],
)
def test_a_contradiction_without_a_constant_of_its_own(contradiction):
    assert lr.solve(cp.Problem(cp.Minimize(cp.sum_squares(t)), contradiction)).status == "infeasible"


def test_a_solution_far_from_the_data():
    u = cp.Variable()
    assert_solved(cp.Problem(cp.Minimize(u), [cp.log(u) >= 20]), np.exp(20))


def test_a_flat_direction_is_not_followed():
    S = cp.Variable((2, 2))
    goal, constraints = cp.Maximize(cp.minimum(S[0, 1], 7)), [S >> 0, cp.diag(S) == 1]
    for limit, optimum in ([], 7), ([lr.rank(S) <= 1], 1):
        result = lr.solve(cp.Problem(goal, constraints + limit))
        assert (result.status, result.value) == ("optimal", pytest.approx(optimum))
        assert np.abs(S.value).max() < 30


def test_a_point_that_has_run_off_earns_no_rounding():
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.abs(x[0] - x[1] - 1)))
    assert lr.check(problem, [2.0**50 + 3, 2.0**50]).status == "suboptimal"
    assert lr.check(problem, [2.0**50 + 1, 2.0**50]).status == "optimal"


def test_a_large_term_s_rounding_excuses_no_other():
    x = cp.Variable(3)
    problem = cp.Problem(cp.Minimize(cp.norm1(x - np.array([1e15, 1, 5]))))
    assert lr.check(problem, [1e15 + 1, 1, 5]).status == "optimal"
    assert lr.check(problem, [1e15 + 1, 1.001, 5]).status == "suboptimal"


LOSSES = [cp.norm1, cp.norm2, cp.norm_inf, cp.sum_squares, lambda e: cp.sum(cp.huber(e)), lambda e: cp.sum(e**4)]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rows", [3, 9])
def test_an_exact_fit_is_polished(loss, rows):
    A, truth = np.random.default_rng(rows).standard_normal((rows, 5)), np.array([0, 0, 2, 3, 40.0])
    result = lr.solve(cp.Problem(cp.Minimize(loss(A @ t - A @ truth)), [t >= 0]))
    assert result.status == "optimal"
    assert np.abs(A @ (t.value - truth)).max() < 1e-11


def test_the_constant_term_counts_where_that_is_stricter():
    problem = cp.Problem(cp.Minimize(cp.sum_squares(t) + cp.norm1(t) - 9.999), [cp.sum(t) >= 5])
    assert_solved(problem, 0.001)
    assert lr.check(problem, 1 + 1e-4 * np.array([1, -1, 0, 0, 0])).status == "suboptimal"


def test_data_that_are_exact_only_in_single_precision_name_atol():
    rng, X = np.random.default_rng(0), cp.Variable((6, 5))
    M, seen = np.float32(np.outer(rng.random(6), rng.random(5))).astype(float), rng.random((6, 5)) < 0.8
    problem = cp.Problem(cp.Minimize(cp.sum_squares((X - M)[seen])), [lr.rank(X) <= 1, X >= 0])
    result = lr.solve(problem)
    assert (result.status, result.bound) == ("feasible", 0)
    assert 0 < result.value < 1e-14
    assert "atol" in str(result)
    assert "atol=1e-12" in str(lr.solve(problem, atol=1e-12))
    assert lr.cross_check(problem, atol=1e-9).results["admm"].status == "optimal"


def test_a_small_singular_value_is_no_exact_fit():
    rng, X = np.random.default_rng(0), cp.Variable((5, 4))
    M = np.outer(1 + rng.random(5), 1 + rng.random(4)) + 1e-10 * rng.standard_normal((5, 4))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - M)), [lr.rank(X) <= 1, X >= 0])
    assert lr.solve(problem).value == pytest.approx(np.sum(np.linalg.svd(M)[1][1:] ** 2), rel=1e-3)
    assert lr.check(problem, M).status == "violates"


def test_a_slight_miss_buys_nothing_where_there_is_no_interior():
    C = cp.Variable((3, 3), PSD=True)
    problem = cp.Problem(cp.Minimize(C[0, 2] - C[1, 2] + 1), [cp.diag(C) == 1, C[0, 1] == 1])
    result = lr.solve(problem)
    assert result.bound <= 1
    assert result.value == pytest.approx(1, abs=1e-6)


def test_another_solver_s_stopping_rule_can_be_admitted():
    problem = cp.Problem(cp.Minimize(cp.sum_squares(t)), [cp.sum(t) >= 5])
    answer = np.full(5, 1 - 1e-5)
    assert lr.check(problem, answer).status == "violates"
    verdict = lr.check(problem, answer, feasibility_tol=1e-4)
    assert (verdict.status, verdict.value) == ("optimal", pytest.approx(5, rel=1e-7))


@pytest.mark.parametrize("settings", [{"time_limit": 0}, {"max_iterations": 3}], ids=str)
def test_a_solve_cut_short_keeps_the_cheap_bound(settings):
    A = np.random.default_rng(0).standard_normal((9, 5))
    problem = cp.Problem(cp.Minimize(cp.sum(cp.huber(A @ t - 3)) + 2), [A[:2] @ t >= 1])
    with pytest.warns(lr.StoppedWarning):
        result = lr.solve(problem, **settings)
    assert 2 <= result.bound <= problem.solve() <= result.value + 1e-7
    assert "time_limit" in settings or np.isfinite(result.value)


def test_a_smooth_series_does_not_have_a_low_rank():
    smooth, p = 1 / (1 + np.linspace(0, 1, 300) ** 2), cp.Variable(300)
    s = np.linalg.svd(lr.hankel(smooth, 7), compute_uv=False)
    assert s[6] < 1e-14 * s[0]
    best = lr.structured(smooth, lambda p: lr.hankel(p, 7), 6).solve().value
    problem = cp.Problem(cp.Minimize(cp.sum_squares(p - smooth)), [lr.rank(lr.hankel(p, 7)) <= 6, p >= 0])
    result = lr.solve(problem, restarts=0)
    assert (result.status, result.value) == ("feasible", pytest.approx(best, rel=1e-3))
    assert lr.check(problem, smooth).status == "violates"


def test_a_search_cut_short_keeps_the_relaxation_s_bound():
    problem = families.max_cut(np.random.default_rng(1))
    with pytest.warns(lr.StoppedWarning):
        result = lr.solve(problem, max_iterations=300)
    assert result.value <= lr.relax(problem, "drop").solve(solver="CLARABEL") <= result.bound <= 1.1 * result.value


@pytest.mark.parametrize("loss", [cp.norm1, cp.norm_inf, cp.sum_squares])
@pytest.mark.parametrize(("first", "span", "degree"), [(EPOCH, 600, 1), (2.46e6, 1, 1), (1990, 30, 3)])
def test_a_fit_against_times_with_an_offset(loss, first, span, degree):
    u, b = np.linspace(0, 1, 31), cp.Variable(degree + 1)
    y = 20 + 2.4 * u + np.sin(4.7 * u)
    optimum = cp.Problem(cp.Minimize(loss(np.vander(u, degree + 1) @ b - y))).solve(solver="CLARABEL")
    problem = cp.Problem(cp.Minimize(loss(np.vander(first + span * u, degree + 1) @ b - y)))
    assert_solved(problem, optimum, rel=1e-5)
    assert lr.check(problem).status == "optimal"


def test_columns_that_doubles_cannot_separate_get_no_bound_but_equal_ones_do():
    u, b = np.linspace(0, 1, 31), cp.Variable(4)
    y = 20 + 2.4 * u + np.sin(4.7 * u)
    result = lr.solve(cp.Problem(cp.Minimize(cp.norm1(np.vander(EPOCH + 86400 * u, 4) @ b - y))))
    assert (result.status, result.bound) == ("feasible", 0)
    dependent = np.column_stack([u, u**2, 0.1 * u + 0.7 * u**2, u])
    optimum = cp.Problem(cp.Minimize(cp.norm1(dependent[:, :2] @ b[:2] - y))).solve(solver="CLARABEL")
    assert_solved(cp.Problem(cp.Minimize(cp.norm1(dependent @ b - y))), optimum)


@pytest.mark.parametrize("signed", [False, True])
def test_nearly_parallel_constraints(signed):
    x = cp.Variable(2, nonneg=signed)
    problem = cp.Problem(cp.Minimize(-x[0]), [x[0] <= x[1] + 1, x[1] <= 0.999999 * x[0]])
    assert_solved(problem, -1e6)
    assert lr.check(problem, [0, 0]).status == "suboptimal"


@pytest.mark.parametrize("seed", [0, 1])
def test_multipliers_that_cancel_earn_no_rounding(seed):
    rng, flows = np.random.default_rng(seed), cp.Variable((10, 15), nonneg=True)
    supply = rng.uniform(1e3, 1e5, 10)
    demand, costs = rng.dirichlet(np.ones(15)) * supply.sum(), rng.uniform(1, 100, flows.shape)
    costs[rng.random(costs.shape) < 0.3] = 1e9
    balanced = [cp.sum(flows, axis=1) == supply, cp.sum(flows, axis=0) == demand]
    problem = cp.Problem(cp.Minimize(cp.sum(cp.multiply(costs, flows))), balanced)
    assert_solved(problem, problem.solve(solver="SCIPY"))


def test_a_large_entry_excuses_no_asymmetry_elsewhere():
    S, M = cp.Variable((3, 3), symmetric=True), np.array([[1e9, 0, 0], [0, 1, 2], [0, 3, 1]])
    assert lr.check(cp.Problem(cp.Minimize(cp.sum_squares(S - (M + M.T) / 2))), M).status == "violates"


def test_a_portfolio_without_risk():
    returns = np.random.default_rng(0).standard_normal((3, 5))
    problem = cp.Problem(cp.Minimize(cp.quad_form(t, cp.psd_wrap(np.cov(returns.T)))), [cp.sum(t) == 1])
    assert lr.solve(problem).status == "optimal"
    assert np.ptp(returns @ t.value) < 1e-7


@pytest.mark.parametrize("atom", [cp.inv_pos, lambda e: cp.quad_over_lin(1, e), lambda e: cp.power(e, -3)])
def test_a_point_within_rounding_of_a_pole(atom):
    u = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(atom(cp.sum(u) - EPOCH)), [cp.abs(u - EPOCH / 2) <= 0.5])
    assert_solved(problem, 1, rel=1e-5)
    for step in (-1e-6, 1e-6):
        assert lr.check(problem, EPOCH / 2 + np.array([0, step])).status in ("suboptimal", "violates")


@pytest.mark.filterwarnings("ignore::lrmodel.StoppedWarning")
@pytest.mark.parametrize("penalty", [cp.sum_squares, cp.norm1, cp.norm2, lambda b: cp.sum(cp.huber(b))])
@pytest.mark.parametrize("distance", [5e-14, 1e-12])
def test_a_negligible_penalty_does_not_hide_nearly_parallel_columns(penalty, distance):
    first, other, noise = np.random.default_rng(0).normal(size=(3, 200))
    columns, y, b = np.c_[first, first + distance * other], other + 0.1 * noise, cp.Variable(2)
    best = np.linalg.lstsq(np.c_[first, (columns[:, 1] - first) / distance], y)[1][0]
    result = lr.solve(cp.Problem(cp.Minimize(cp.sum(cp.huber(columns @ b - y, 100)) + 1e-40 * penalty(b))))
    assert result.bound <= best * (1 + 1e-6)
