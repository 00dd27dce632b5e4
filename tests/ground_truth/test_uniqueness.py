import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import lrmodel as lr
from benchmarks import uniqueness_study
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion.uniqueness import injectivity
from lrmodel.models.completion.uniqueness.tangent import Tangent

_ = np.nan


def test_no_claim_is_contradicted_by_a_conic_search():
    trials = [uniqueness_study.trial(seed) for seed in (*range(100), 552, 802)]
    strict = [trial for trial in trials if trial.best_eta < 0.95 and not trial.several]
    assert not any(trial.contradicted for trial in trials)
    assert sum(trial.several for trial in trials) >= 10 and len(strict) >= 60
    assert sum(trial.status in ("unique", "within_radius") for trial in strict) >= 0.95 * len(strict)


@pytest.mark.parametrize(
    "options",
    [{}, {"condition": 1e4}, {"scale": 1e-8}, {"scale": 1e10}, {"complex": True}, {"eta": 0.94}, {"shape": (12, 30)}],
    ids=str,
)
@pytest.mark.parametrize("penalised", [False, True])
def test_planted_instances(options, penalised):
    penalty = options.get("scale", 1.0) if penalised else None
    instance = lr.planted(**{"shape": (20, 16), "rank": 2, "fraction": 0.75, "penalty": penalty} | options)
    result = instance.model.solve()
    found, size = result.uniqueness(), np.linalg.norm(instance.solution)
    assert found.status == ("within_radius" if penalised else "unique")
    assert found.eta == pytest.approx(instance.eta, abs=1e-3) if penalised else found.eta <= instance.eta + 1e-3
    assert np.linalg.norm((result if penalised else found).solution - instance.solution) <= found.radius + 1e-13 * size
    assert found.prove().radius <= (1e-2 * size if penalised else 0)


def test_past_the_size_of_a_full_factorisation():
    instance = lr.planted((260, 240), 5, 0.3)
    found = instance.model.solve().uniqueness()
    assert found.status == "unique"
    with pytest.raises(lr.ProofError, match="can carry uniqueness up to"):
        found.prove()


def test_gaps_that_are_fractions():
    found = (
        lr.completion(np.where(np.eye(4) * [0, 0, 0, 1], _, np.outer([9, 6, 3, 1], [9, 6, 3, 1]) / 3))
        .solve()
        .uniqueness()
    )
    assert found.status == "unique" and found.solution[3, 3] == pytest.approx(1 / 3, abs=1e-13)


def test_rounded_data_of_low_rank_fit_no_exact_candidate():
    rng = np.random.default_rng(0)
    data = np.where(rng.random((15, 15)) < 0.8, rng.standard_normal((15, 2)) @ rng.standard_normal((2, 15)), _)
    assert lr.completion(data).solve().uniqueness().status == "within_radius"


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": 0.1},
        {"max_residual": 0.5},
        {"surrogate": lr.SVT(3)},
        {"penalty": 1, "center": "columns"},
        {"penalty": 2, "weights": np.arange(1, 9)[None]},
    ],
    ids=str,
)
def test_radius_holds_the_conic_solution(options):
    rng = np.random.default_rng(1)
    model = lr.completion(np.where(rng.random((10, 8)) < 0.6, rng.standard_normal((10, 8)), _), **options)
    result = model.solve(tol=1e-7)
    found = result.uniqueness()
    assert found.status == "within_radius"
    assert np.linalg.norm(model.solve(method="conic", tol=1e-10).solution - result.solution) <= found.radius + 1e-7


@pytest.mark.parametrize("factor", [1e-12, 1e8])
def test_a_factor_on_the_objective_does_not_change_the_radius(factor):
    data = lr.planted((8, 9), 1, 0.7).data
    X, seen = cp.Variable(data.shape), ~np.isnan(data)
    objective = cp.Minimize(factor * (5 * cp.normNuc(X) + cp.sum_squares(X) / 2))
    result = lr.solve(cp.Problem(objective, [X[seen] == data[seen]]), tol=1e-5)
    solution = lr.completion(data, surrogate=lr.SVT(5)).solve(tol=1e-12).solution
    assert np.linalg.norm(result.solution - solution) <= result.uniqueness().radius


@pytest.mark.parametrize(
    "options",
    [
        {"max_residual": 9},
        {"max_residual": 9, "weights": [[0.1, 2], [np.inf, 1]]},
        {"penalty": 30, "weights": [[0.1, 2], [0.7, 1]]},
        {"penalty": 30, "weights": [[0.1, 2], [np.inf, 1]]},
    ],
)
def test_the_solution_zero_is_unique(options):
    found = lr.completion([[4.1, 2j], [0, _]], **options).solve().uniqueness()
    assert found.status == "unique" and not found.solution.any() and found.prove().radius == 0


def test_a_small_singular_value_is_not_taken_for_an_error():
    rng = np.random.default_rng(286)
    model = lr.completion(np.where(rng.random((10, 8)) < 0.6, rng.standard_normal((10, 8)), _), max_residual=0.5)
    result = model.solve(tol=1e-9)
    found = result.uniqueness()
    assert found.status == "within_radius" and result.factors[1][-1] < 1e-3
    assert np.linalg.norm(model.solve(method="conic", tol=1e-10).solution - result.solution) <= found.radius


@pytest.mark.filterwarnings("ignore::lrmodel.StoppedWarning")
def test_a_far_point_gets_no_radius():
    found = lr.planted((20, 20), 2, 0.7, 1.0).model.solve(method="proximal", max_iterations=1).uniqueness()
    assert (found.status, found.radius) == ("not_established", None)


@pytest.mark.parametrize("penalty", [None, 0.5])
def test_the_growth_bound_is_one(penalty):
    instance, rng = lr.planted((10, 8), 1, 0.7, penalty), np.random.default_rng(0)
    found, gaps = instance.model.solve().uniqueness(), np.isnan(instance.data)
    for size in (1e-3, 1e-1, 10):
        X = instance.solution + size * rng.standard_normal((10, 8)) * (gaps | bool(penalty))
        assert 0 < found.growth_bound(X) <= instance.model.check(X).value - instance.value


@pytest.mark.parametrize("thin", [False, True])
def test_the_test_on_a_few_columns_gives_a_true_bound(thin, monkeypatch):
    rng = np.random.default_rng(0)
    seen = rng.random((60, 50)) < 0.5
    if thin:  # two blocks that share one entry, which cannot tie them together at rank 2
        seen[:30, 25:] = seen[30:, :25] = False
        seen[0, -1] = True
    U, V = (np.linalg.qr(rng.standard_normal((size, 2)))[0] for size in seen.shape)
    pattern = Pattern(seen.shape, *np.array(np.nonzero(seen), np.int32))
    basis = np.linalg.svd(np.hstack([np.kron(np.eye(60), V), np.kron(U, np.eye(50))]), full_matrices=False)[0][:, :216]
    true = np.linalg.svd(basis[seen.ravel()], compute_uv=False)[-1]
    assert injectivity.injectivity(Tangent(pattern, U, V)) == pytest.approx(true, rel=0.01, abs=1e-12)
    monkeypatch.setattr(injectivity, "DENSE_ORDER", 30)
    c = injectivity.injectivity(Tangent(pattern, U, V))
    assert c == 0 if thin else 0 < c <= true


def test_identifiability():
    frame = pd.DataFrame([[1, 2, 3], [4, 5, _], [6, _, _]], list("abc"), list("xyz"))
    model = lr.completion(frame)
    assert [model.identifiability(rank).identifiable for rank in (0, 1, 2, 9)] == [True, True, False, False]
    report = model.identifiability(2)
    assert (report.thin_rows, report.thin_columns, report.free_directions) == (["c"], ["z"], 2)
    assert "row 'c'" in str(report)
    assert lr.completion([[3, _], [_, 4]]).identifiability(1).parts == 2
    with pytest.raises(ValueError, match="rank"):
        model.identifiability(1.5)


def test_counts_alone_do_not_identify():
    data = np.kron([[1, _], [_, 1]], np.ones((8, 8)))
    data[0, 8] = data[9, 1] = 1
    report = lr.completion(data).identifiability(2)
    assert report.observed > report.degrees_of_freedom and report.parts == 1 and not report.thin_rows
    assert (report.identifiable, report.free_directions) == (False, 2)
    assert (
        lr.completion(np.where(np.random.default_rng(0).random((200, 300)) < 0.3, 1, _)).identifiability(4).identifiable
    )
