import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lrmodel as lr
from tests.structured.helpers import SEQUENCE, cosine, hankel_model, scanned


@pytest.mark.parametrize(
    ("objective", "value"),
    [
        (lambda e: cp.Minimize(cp.sum_squares(e) + 1e9), lambda cost: cost + 1e9),
        (lambda e: cp.Minimize(cp.norm(e)), np.sqrt),
        (lambda e: cp.Maximize(-3 * cp.sum(cp.square(e))), lambda cost: -3 * cost),
    ],
)
def test_a_written_model_reaches_variable_projection(objective, value):
    p, ready = cp.Variable(9), hankel_model(SEQUENCE, 3).solve()
    result = lr.solve(cp.Problem(objective(p - SEQUENCE), [lr.rank(lr.hankel(p, 5)) <= 3]))
    assert (result.status, result.method) == ("optimal", "varpro")
    assert result.value == pytest.approx(value(ready.value), rel=1e-12)
    assert_allclose(p.value, ready.solution, atol=1e-6)


def test_the_nearest_hankel_matrix_to_any_matrix(rng):
    p, M = cp.Variable(7), rng.standard_normal((3, 5))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(lr.hankel(p, 3) - M)), [lr.rank(lr.hankel(p, 3)) <= 1])
    result = lr.solve(problem)
    assert (result.status, result.method) == ("optimal", "varpro")
    assert result.value == pytest.approx(problem.objective.value)


WEIGHTS = np.array([np.inf, 1, 2, 0, 1, 3, 1, 1, 0.5])


@pytest.mark.parametrize(
    "build",
    [
        lambda: hankel_model(SEQUENCE, 2, weights=WEIGHTS),
        lambda: hankel_model(SEQUENCE + 1j * SEQUENCE[::-1], 1),
        lambda: hankel_model(SEQUENCE, 1, weight_matrix=np.eye(9) + 0.2),
        lambda: lr.structured(SEQUENCE, lambda p: lr.hankel(p, 2) + np.array([[0], [1]]), 1),
        lambda: lr.approximate_gcd([[5, -6, 1], [5.72, -6.3, 1]], 1),
        lambda: lr.identify(cosine(12, 0.1), cosine(12, 1, seed=1), lag=1),
    ],
)
def test_a_models_problem_is_the_same_model(build):
    model = build()
    ready = model.solve()
    assert model.problem.objective.value == pytest.approx(ready.value)
    assert all(constraint.value() for constraint in model.problem.constraints)
    again = lr.solve(model.problem)
    assert again.method == "varpro"
    assert again.value == pytest.approx(ready.value)
    assert_allclose(model.variable.value, ready.solution, atol=1e-5)


def test_admm_and_further_constraints():
    model = hankel_model(cosine(12, 0.05), 2, rows=6)
    best = model.solve()
    assert model.cross_check().agree
    limited = model.subject_to(model.variable <= 0.8).solve(restarts=0)
    assert limited.method == "admm"
    assert limited.solution.max() <= 0.8 + 1e-7
    assert limited.value > best.value


@pytest.mark.parametrize("weights", [None, np.arange(1.0, 10)])
@pytest.mark.parametrize(
    "solver", [{"solver": "SCS", "eps": 1e-7}, {"solver": "CLARABEL", "static_regularization_constant": 1e-6}]
)
def test_the_lifted_relaxation_in_cvxpy(weights, solver):
    model = hankel_model(SEQUENCE, 1, rows=4, weights=weights)
    best = model.solve().solution
    relaxed = lr.relax(model.problem, "lifted")
    truth = scanned(SEQUENCE, None if weights is None else np.diag(weights))
    assert relaxed.solve(**solver) == pytest.approx(truth, rel=1e-5)
    assert_allclose(model.variable.value, best, atol=1e-2)


def test_a_loose_lifted_bound_matches_the_conic_solver():
    model = lr.approximate_gcd([[2, 2, 2, 1], [-2, 1, 0, 2]], 1)
    result = model.solve()
    assert result.status == "feasible"
    assert result.bound == pytest.approx(lr.relax(model.problem, "lifted").solve(solver="SCS", eps=1e-5), rel=5e-4)


def test_what_cannot_be_lifted():
    X = cp.Variable((4, 4))
    for constraints, message in ([lr.rank(X) <= 2], "one below"), ([lr.rank(X) <= 3, X >= 0], "no other constraints"):
        with pytest.raises(ValueError, match=message):
            lr.relax(cp.Problem(cp.Minimize(cp.sum_squares(X - 1)), constraints), "lifted")


def test_a_proof_is_about_the_written_objective():
    p = cp.Variable(9)
    limit = [lr.rank(lr.hankel(p, 4)) <= 3]
    result = lr.solve(cp.Problem(cp.Maximize(5 - 2 * cp.sum_squares(p - SEQUENCE)), limit))
    assert result.value <= result.prove().upper < result.value + 1e-6
    with pytest.raises(lr.ProofError, match="squared norm"):
        lr.solve(cp.Problem(cp.Minimize(cp.norm(p - SEQUENCE)), limit)).prove()
