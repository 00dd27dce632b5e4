import cvxpy as cp
import numpy as np
import pytest

import lrmodel as lr
from lrmodel.language.reading import read
from lrmodel.models.approximation.recognise import recognise

RNG = np.random.default_rng(0)
W, SEEN = RNG.uniform(1, 2, (5, 6)), RNG.random((5, 6)) < 0.8

SPELLINGS = {
    "plain": (lambda X, D: 3 * cp.sum_squares(D - X) + 1e9, lambda D: lr.approximation(D, 2)),
    "root": (lambda X, D: cp.norm(X - D, "fro"), lambda D: lr.approximation(D, 2)),
    "nuclear": (lambda X, D: cp.normNuc(2 * (D - X)), lambda D: lr.approximation(D, 2, norm="nuclear")),
    "spectral": (lambda X, D: cp.sigma_max(X - D), lambda D: lr.approximation(D, 2, norm="spectral")),
    "weights": (lambda X, D: cp.sum_squares(cp.multiply(W, X - D)), lambda D: lr.approximation(D, 2, W**2)),
    "ridge": (
        lambda X, D: 2 * cp.sum_squares(X[SEEN] - D[SEEN]) + cp.sum_squares(X),
        lambda D: lr.completion(D, rank=2, weights=SEEN, ridge=0.5),
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_written_model_reaches_the_ready_models_form(normal, name):
    D = normal(5, 2) @ normal(2, 6) + 0.1 * normal(5, 6)
    X, (objective, ready) = cp.Variable(D.shape, complex=np.iscomplexobj(D)), SPELLINGS[name]
    problem = cp.Problem(cp.Minimize(objective(X, D)), [lr.rank(X) <= 2])
    result, expected = lr.solve(problem), ready(D).solve()
    assert (result.method, result.status) == (expected.method, expected.status)
    assert X.value == pytest.approx(expected.solution, abs=1e-5)
    assert result.value == pytest.approx(problem.objective.value, rel=1e-12)


@pytest.mark.parametrize("name", ["plain", "root", "ridge"])
def test_a_written_model_keeps_its_multiplier_and_its_proof(name):
    D, X = np.outer(W[:, 0], W[0]) + np.outer(W[:, 1], W[1] - 1.5) * 9 + 0.01 * W, cp.Variable((5, 6))
    objective = SPELLINGS[name][0](X, D) + (20 * cp.sum_squares(X) if name == "ridge" else 0)
    problem = cp.Problem(cp.Minimize(objective), [limit := lr.rank(X) <= 2])
    general, result = lr.solve(problem, method="admm"), lr.solve(problem)
    assert result.method != "admm" and result.status == "optimal"
    assert result.dual[0] == pytest.approx(general.dual[0], rel=1e-3, abs=1e-3)
    assert limit.dual_value == pytest.approx(result.dual[0])
    assert (1 - 1e-5) * result.value < float(result.prove().lower) <= result.value


def test_other_models_are_left_alone():
    X, D = cp.Variable((5, 6)), RNG.random((5, 6))
    fit, limit = cp.sum_squares(X - D), lr.rank(X) <= 2
    for objective, constraints in [
        (fit, [limit, X >= 0]),
        (fit, [lr.rank(X - 1) <= 2]),
        (fit + cp.sum(X), [limit]),
        (fit + cp.normNuc(X), [limit]),
        (fit + cp.sum_squares(X[0] - 1), [limit]),
        (cp.sum_squares(W.T @ (X - D)), [limit]),
        (cp.normNuc(cp.multiply(W, X - D)), [limit]),
    ]:
        assert recognise(read(cp.Problem(cp.Minimize(objective), constraints))) is None


def test_admm_and_further_constraints():
    D = RNG.random((5, 2)) @ RNG.random((2, 6)) + 0.01 * RNG.random((5, 6))
    model = lr.approximation(D, 2, W)
    tuned, general = model.solve(), model.solve(method="admm")
    assert general.method == "admm" and general.value == pytest.approx(tuned.value, rel=1e-5)
    capped = model.subject_to(model.variable <= 0.9 * D.max()).solve()
    assert capped.value > tuned.value and capped.solution.max() <= 0.9 * D.max() + 1e-7
