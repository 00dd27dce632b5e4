"""Degenerate levels, empty sets, large offsets, and the hand-over from the splitting to the general methods."""

import cvxpy as cp
import numpy as np
import pytest

import lrmodel as lr
from lrmodel.core.status import Ending
from lrmodel.general import solving_chain
from lrmodel.general.composite.reduction import compose
from lrmodel.language.reading import read

rng = np.random.default_rng(1)
M = rng.normal(size=(14, 2)) @ rng.normal(size=(2, 12)) + 0.2 * rng.normal(size=(14, 12))
A = rng.normal(size=(20, 14))
X = cp.Variable(M.shape)
NORM, FIT = cp.normNuc(X), cp.sum(cp.huber(X - M, 0.5))


def problem(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def empty_simplices():
    return problem(NORM + FIT, X >= 0, cp.sum(X, axis=1) == -1)


@pytest.mark.parametrize("loss", [cp.norm1, cp.sum_squares])
def test_a_level_whose_loss_is_masked_out_keeps_its_linear_part(loss):
    masked = loss(cp.multiply(np.zeros(M.shape), X))
    result = lr.solve(problem(NORM + FIT, masked + cp.sum(X) <= -50), method="splitting")
    plain = lr.solve(problem(NORM + FIT, cp.sum(X) <= -50))
    assert result.status == "optimal"
    assert result.bound <= plain.value
    assert plain.bound <= result.value


def test_a_level_that_no_point_meets_is_infeasible():
    assert lr.solve(problem(NORM, FIT <= -1)).status == "infeasible"


def test_a_level_can_stay_slack_through_many_solves_and_then_bind():
    penalty, limit = cp.Parameter(nonneg=True), cp.Parameter(value=1e4)
    path = problem(penalty * NORM + FIT, cp.sigma_max(X) + cp.norm1(X) <= limit)
    for penalty.value in np.linspace(1, 2, 40):
        assert lr.solve(path).status == "optimal"
    limit.value = 30
    assert lr.solve(path).status == "optimal"


def test_the_splitting_soon_gives_up_on_an_empty_set():
    with pytest.warns(lr.StoppedWarning):
        assert lr.solve(empty_simplices(), method="splitting").iterations < 1000


def test_an_intercept_takes_a_large_offset_at_once():
    intercept = cp.Variable()
    near, far = (lr.solve(problem(NORM + cp.sum_squares(X + intercept - M - offset))) for offset in (0, 1e3))
    assert (far.status, far.method) == ("optimal", "splitting")
    assert far.iterations <= 2 * near.iterations


def test_a_loose_tolerance_leaves_room_for_a_point():
    assert lr.solve(problem(NORM + FIT, X >= -1, A @ X <= 3), tol=0.5, method="splitting").status == "optimal"


def test_free_columns_that_no_row_links_are_decomposed_apart():
    form = compose(read(problem(cp.sum_squares(A @ X - A @ M)))).form
    assert len(form._free_spectra) == M.shape[1]
    (gram,) = form.free_grams.values()
    assert np.allclose(form.free_inverse @ gram / gram.diagonal().max(), np.eye(M.size))


def test_iterations_count_both_methods():
    seen = {}
    result = lr.solve(empty_simplices(), callback=lambda iterate: seen.update({iterate.method: iterate.iterations}))
    assert result.status == "infeasible"
    assert result.iterations == sum(seen.values()) > seen["splitting"]


def test_an_interruption_between_the_methods_is_reported(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(solving_chain, "_in_general_form", interrupt)
    with pytest.warns(lr.StoppedWarning, match="interrupted"):
        assert lr.solve(empty_simplices()).outcome.ending is Ending.INTERRUPTED


@pytest.mark.filterwarnings("ignore::lrmodel.StoppedWarning")
def test_the_rounding_in_an_eliminated_variable_is_no_disagreement():
    S, offset = cp.Variable(M.shape), 1e11
    far = problem(cp.sum_squares(A @ (S - M)), cp.normNuc(X - offset) <= 100, X - offset == 2 * S + 1)
    start = {X: offset + 2 * M + 1.1, S: M}
    assert np.isfinite(lr.solve(far, method="splitting", start=start, max_iterations=1).value)


def test_a_lone_term_whose_gradient_vanishes():
    A, D = np.random.default_rng(0).normal(size=(2, 30, 22))
    result = lr.solve(cp.Problem(cp.Minimize(cp.sigma_max(A @ cp.Variable((22, 22)) - D))), method="splitting")
    assert result.status == "optimal"
    assert result.value == pytest.approx(np.linalg.norm(D - A @ np.linalg.lstsq(A, D)[0], 2), rel=1e-6)


@pytest.mark.parametrize(("method", "call"), [("splitting", 6), ("factored", 2)])
def test_ctrl_c_returns_the_last_iterate(monkeypatch, method, call):
    from lrmodel.general.composite.solvers import factored, iteration

    owner, name = (iteration.Iteration, "step") if method == "splitting" else (factored._Descent, "round")
    calls, advance = iter(range(call - 1)), getattr(owner, name)

    def interrupted(self):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        advance(self)

    data = np.random.default_rng(0).normal(size=(14, 12))
    W = cp.Variable(data.shape)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.huber(W - data)) + 4 * cp.normNuc(W)))
    optimum = lr.solve(problem).value
    monkeypatch.setattr(owner, name, interrupted)
    with pytest.warns(lr.StoppedWarning, match="interrupted"):
        result = lr.solve(problem, method=method)
    assert 0 < result.bound <= optimum <= result.value * (1 + 1e-6) < np.inf
