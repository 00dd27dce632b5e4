"""Limits, interruptions, progress, seeds and cross-checks."""

import dataclasses
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import lrmodel as lr
from lrmodel.models.completion import solvers as family
from tests.completion.common import B, dense_bounds, every_model_and_method, gappy

DATA = gappy(70, 60, rank=3, share=0.4)[0]


def assert_stopped_truthfully(data, result):
    value, bound = dense_bounds(data, result)
    assert result.status == "stopped"
    assert result.value == pytest.approx(value, rel=1e-6)
    assert result.bound == pytest.approx(bound, rel=1e-9)
    assert result.gap == pytest.approx((result.value - result.bound) / max(result.value, abs(result.bound)))


@every_model_and_method
@pytest.mark.parametrize("limit", [{"max_iterations": 2}, {"time_limit": 0}])
def test_a_limit_gives_the_true_gap(options, method, limit):
    data = gappy(14, 12, share=0.5)[0]
    with pytest.warns(lr.StoppedWarning, match=next(iter(limit))):
        result = lr.completion(data, **options).solve(method=method, **limit)
    assert_stopped_truthfully(data, result)


def test_ctrl_c_gives_the_best_point_and_the_solve_can_go_on():
    seen, threads = [], threadpool_info()

    def interrupt(iterate):
        seen.append(iterate.value)
        if len(seen) == 3:
            raise KeyboardInterrupt

    model = lr.completion(DATA, penalty=1)
    with pytest.warns(lr.StoppedWarning, match="interrupted"):
        result = model.solve(callback=interrupt)
    assert result.value == min(seen)
    assert_stopped_truthfully(DATA, result)
    assert threadpool_info() == threads
    assert model.solve(start=result).status == "optimal"


def test_a_tolerance_below_rounding_is_decided_by_rounding():
    result = lr.completion(B).solve(tol=1e-18)
    assert result.status == "optimal" and "rounding" in str(result)
    assert 0 <= result.value - result.bound < 1e-13 * result.value


def test_starts():
    model = lr.completion(DATA, penalty=1, center="columns")
    cold = model.solve(method="accelerated")
    U, s, Vh = cold.factors
    for start in (cold, cold.solution, cold.factors, (U * s, Vh)):
        assert model.solve(method="accelerated", start=start).iterations < cold.iterations / 2


def test_the_seed_fixes_the_answer():
    first, again, other = (lr.completion(DATA, penalty=1).solve(seed=seed).solution for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_progress_goes_to_standard_error_only_when_wanted(capsys):
    lr.completion(B).solve()
    assert capsys.readouterr() == ("", "")
    lr.completion(B).solve(progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "newton: iteration" in err


def test_a_result_is_immutable_and_can_be_stored():
    result = lr.completion(DATA, penalty="auto").solve()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.value = 0
    with pytest.raises(ValueError, match="read-only"):
        result.factors.s[0] = 0
    result.solution[:] = result.dual.data[:] = 0
    assert result.solution.any() and result.dual.data.any()
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["details"]["penalty"] == result.details.penalty
    assert result.history[-1][1:] == (result.value, result.bound)


def test_the_chosen_penalty_predicts_nearly_as_well_as_the_best():
    data, truth = gappy(60, 50, rank=3, share=0.5, noise=0.5)

    def error(result):
        return np.sqrt(np.mean((result.solution - truth)[np.isnan(data)] ** 2))

    chosen = lr.completion(data, penalty="auto").solve()
    assert chosen.details.penalty == chosen.details.path.penalty
    assert error(chosen) < 1.1 * min(error(lr.completion(data, penalty=p).solve()) for p in np.geomspace(0.2, 20, 12))
    assert lr.completion(1e-7 * data, penalty="auto").solve().details.penalty == pytest.approx(
        1e-7 * chosen.details.penalty
    )
    assert lr.completion(data, penalty=1).path([1, 8, 3]).penalties.tolist() == [8, 3, 1]


def test_cross_check():
    check = lr.completion(gappy()[0], penalty=0.7).cross_check()
    assert check.agree
    assert list(check.results) == ["newton", "factored", "accelerated", "proximal", "conic"]
    assert max(check.distances.values()) < 1e-4
    assert "The methods agree" in str(check)
    large = lr.completion(gappy(700, 500, share=0.1)[0], penalty=4).cross_check()
    assert large.agree
    assert list(large.results) == ["factored", "accelerated"]


def test_cross_check_catches_a_solver_that_solves_another_problem(monkeypatch):
    honest = family.accelerated.SOLVER

    def run(form, request):
        return honest.run(dataclasses.replace(form, parameter=1.05 * form.parameter), request)

    monkeypatch.setattr(
        family, "SOLVERS", (family.factored.SOLVER, dataclasses.replace(honest, run=run, max_iterations=200))
    )
    check = lr.completion(gappy()[0], penalty=0.7).cross_check()
    assert not check.agree
    assert check.results["accelerated"].status == "feasible" and check.results["accelerated"].gap > 1e-5
    assert check.distances["accelerated"] > 1e-3
    assert "do NOT agree" in str(check)


def test_a_bound_above_the_value_is_never_optimal(monkeypatch):
    from lrmodel.models.completion import certificate as completion

    honest = completion.lower
    monkeypatch.setattr(completion, "lower", lambda *a: dataclasses.replace(b := honest(*a), bound=1.001 * b.bound))
    monkeypatch.setattr(family, "SOLVERS", [dataclasses.replace(s, max_iterations=60) for s in family.SOLVERS[:3]])
    check = lr.completion(B).cross_check()
    assert {result.status for result in check.results.values()} == {"stopped"}
    assert not check.agree
    assert all(result.value > result.bound for result in check.results.values())  # a lower one is not feasible


def test_only_what_is_used_is_imported():
    script = (
        "import sys, lrmodel; assert 'numpy' not in sys.modules; lrmodel.completion([[4, 2], [2, None]]).solve(); "
        "assert not {'cvxpy', 'pandas', 'rich'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_choice_of_penalty_that_was_cut_short_is_not_silent():
    with pytest.warns(lr.StoppedWarning):
        result = lr.completion(DATA, penalty="auto").solve(time_limit=0)
    assert not result.details.path.complete


def test_a_loose_tolerance_does_not_cost_the_small_singular_values():
    data, seen = gappy(30, 20, share=0.6)[0] + 50, []
    with pytest.warns(lr.StoppedWarning):
        result = lr.completion(data).solve(tol=1e-2, method="accelerated", max_iterations=8, callback=seen.append)
    assert result.value <= min(iterate.value for iterate in seen) * (1 + 1e-6)


def test_a_start_that_is_far_too_large_is_ignored():
    model = lr.completion(DATA, penalty=1)
    assert model.solve(start=1e9 * model.solve().solution).status == "optimal"


def test_going_on_from_a_rank_limited_result_keeps_its_bound():
    model = lr.completion(gappy(12, 10)[0], rank=2, ridge=1)
    first = model.solve()
    assert model.solve(start=first).bound == pytest.approx(first.bound, rel=1e-2)
