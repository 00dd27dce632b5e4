import itertools

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st

import lrmodel as lr
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation.entrywise import certificate as entrywise

POWERS = {"l1": 1, ("lp", 1.5): 1.5, ("lp", 4): 4, "max": np.inf}


def rank_one_optimum(D, p):
    """The global optimum for two columns: a row's distance from a line is |⟨row, normal⟩| over the dual norm."""
    q = np.inf if p == 1 else 1 if p == np.inf else p / (p - 1)

    def cost(angle):
        normal = np.array([np.cos(angle), np.sin(angle)])
        distances = abs(D @ normal) / np.linalg.norm(normal, q)
        return distances.max() if p == np.inf else np.sum(distances**p)

    near = min(np.linspace(0, np.pi, 600), key=cost)
    return scipy.optimize.minimize_scalar(cost, bounds=(near - 0.006, near + 0.006), options={"xatol": 1e-13}).fun


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(list(POWERS)), st.sampled_from([1, 1e-8, 1e10]))
def test_the_global_optimum_is_found_and_never_below_the_bound(seed, norm, unit):
    D = np.random.default_rng(seed).standard_normal((6, 2)) * unit
    result, best = lr.approximation(D, 1, norm=norm).solve(), rank_one_optimum(D, POWERS[norm])
    assert 0 < result.bound <= best and result.value == pytest.approx(best, rel=1e-5, abs=0)


@pytest.mark.parametrize("norm", POWERS)
def test_gaps_and_weights(normal, norm):
    D, W = normal(5, 1) @ normal(1, 6) + 0.2 * normal(5, 6), np.random.default_rng(1).uniform(1, 3, (5, 6))
    D[0, 0] = np.nan
    model = lr.approximation(D, 1, W, norm=norm)
    result = model.solve(restarts=0)
    assert model.problem.objective.value == pytest.approx(result.value)
    assert result.status == "feasible" and result.bound > 0
    model.variable.value = lr.approximation(D, 1, W).solve().solution
    assert result.value < model.problem.objective.value


@pytest.mark.parametrize("norm", ["l1", "l0"])
def test_gross_outliers_are_removed(norm):
    rng = np.random.default_rng(0)
    X, wrong = rng.standard_normal((200, 5)) @ rng.standard_normal((5, 200)), rng.random((200, 200)) < 0.1
    result = lr.approximation(X + wrong * rng.uniform(-50, 50, X.shape), 5, norm=norm).solve()
    assert np.linalg.norm(result.solution - X) < 1e-6 * np.linalg.norm(X)
    assert norm == "l1" or result.value == wrong.sum()


def test_one_wrong_entry_is_proved_the_fewest():
    D = np.outer([1.0, 2, 3, 4], [1, -1, 2, 5])
    for i, j in itertools.product([0, 3], [1, 2]):
        spoilt = D.copy()
        spoilt[i, j] += 7
        result = lr.approximation(spoilt, 1, norm="l0").solve()
        assert (result.status, result.value) == ("optimal", 1) and result.solution == pytest.approx(D)


def test_bounds_that_close():
    assert lr.approximation(np.diag([3, 2, 1]), 1, norm="l1").solve().status == "optimal"
    result = lr.approximation([[1, 1], [1, -1]], 1, norm="l0").solve()
    assert (result.status, result.value) == ("optimal", 1)


@pytest.mark.parametrize("norm", [*POWERS, "l0"])
@pytest.mark.parametrize(
    ("data", "rank"), [([[4, 2], [2, np.nan]], 1), ([[1, 2, 3]], 4), ([[0, 0]], 1), ([[1, 2], [3, 4]], 0)]
)
def test_degenerate_sizes(norm, data, rank):
    result = lr.approximation(data, rank, norm=norm).solve()
    assert result.status == "optimal" and (result.value < 1e-9) == (rank > 0)


def test_the_certificate_refuses_a_higher_rank():
    form = lr.approximation(np.eye(2), 1, norm="l1").solve().outcome.form
    assert entrywise.upper(form, LowRank.of(np.eye(2)), 1e-6).value == np.inf


def test_infinite_weights_are_refused():
    with pytest.raises(ValueError, match="subject_to"):
        lr.approximation(np.eye(2), 1, np.inf, norm="l1")
