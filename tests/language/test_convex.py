"""Convex problems against cvxpy's own answers: values, points and duals."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lrmodel as lr

rng = np.random.default_rng(0)
A, b, M = rng.standard_normal((8, 5)), rng.standard_normal(8), rng.standard_normal((4, 3))
H = rng.standard_normal((3, 3)) + 1j * rng.standard_normal((3, 3))
H += H.conj().T
MASK = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]], bool)


def general():
    x, X, Z, t = cp.Variable(5), cp.Variable((4, 3)), cp.Variable((3, 3), hermitian=True), cp.Variable()
    box, minus = cp.Variable(5, bounds=[-0.2, np.array([0.1, np.inf, 1, 1, 1])]), cp.Variable((3, 3), NSD=True)
    diagonal, fit = cp.Variable((3, 3), diag=True), cp.sum_squares(x - b[:5])
    return {
        "least squares": (cp.sum_squares(A @ x - b), [cp.sum(x) == 1]),
        "linear program": (b[:5] @ x, [A @ x <= 1, x >= -3, x <= 4]),
        "l1": (cp.norm1(A @ x - b), []),
        "root": (3 * cp.norm(A @ x - b), [x >= 0]),
        "quadratic form": (cp.quad_form(x - 1, A.T @ A) + cp.norm_inf(x), [cp.sum_squares(x) <= 2]),
        "bounds": (cp.sum_squares(A @ box - b), []),
        "entropy": (-cp.sum(cp.entr(x)), [cp.sum(x) == 1, A[0] @ x <= -0.1]),
        "roots": (-cp.sum(cp.sqrt(x)) + cp.inv_pos(x[0]), [cp.sum(x) <= 1]),
        "exponential cone": (fit, [cp.ExpCone(x[0], x[1] + 1, x[2])]),
        "power cone": (fit, [cp.PowCone3D(x[0], x[1], x[2] + 3, 0.3)]),
        "second-order cone": (fit, [cp.SOC(x[0], x[1:])]),
        "spectral": (cp.sigma_max(X - M), [cp.normNuc(X) <= 1]),
        "epigraphs": (t + cp.sum_squares(X - M), [cp.normNuc(X) <= 2 * t, cp.sigma_max(X) <= t]),
        "nested": (cp.square(cp.normNuc(X)) + cp.sum(cp.huber(X - M)), [cp.maximum(cp.sigma_max(X), t) <= 0.1, t == 0]),
        "several variables": (cp.log_sum_exp(A @ x - b) + cp.normNuc(X - M), [cp.sum(X, axis=0) == x[:3]]),
        "hermitian": (cp.sum_squares(Z - H), [Z >> 0, cp.real(cp.trace(Z)) == 1]),
        "negative semidefinite": (cp.sum_squares(minus - H.real), []),
        "log det": (-cp.log_det(-minus) - cp.trace(minus @ (A.T @ A)[:3, :3]), []),
        "diagonal": (cp.normNuc(diagonal - H.real) + cp.sum_squares(diagonal), []),
        "symmetric part": (cp.sum_squares(X[:3] - M[:3]), [X[:3] >> 0, X[3] == 0]),
    }


def completions(dtype):
    data = M + (1j * M[::-1] if dtype is complex else 0)
    X, (i, j) = cp.Variable((4, 3), complex=dtype is complex), np.nonzero(MASK)
    nuclear, error = cp.normNuc(X), cp.multiply(MASK, X - data)
    return {
        "indices": (nuclear, [X[i, j] == data[i, j]]),
        "mask": (2 * cp.norm(X.T, "nuc") + 7, [cp.multiply(MASK, data) == cp.multiply(MASK, X)]),
        "loop": (nuclear, [3 * X[a, b] == 3 * data[a, b] for a, b in zip(i, j, strict=True)]),
        "penalised": (0.5 * cp.sum_squares(error) + 0.3 * nuclear, []),
        "squared norm": (cp.norm(X[MASK] - data[MASK]) ** 2 + nuclear, []),
        "weighted": (cp.sum(cp.multiply(MASK * abs(M), cp.square(cp.abs(X - data)))) / 3 + nuclear / 9, []),
        "ball": (nuclear, [cp.norm(error, "fro") <= 0.5]),
        "squared ball": (nuclear, [2 * cp.sum_squares(error) <= 0.5]),
        "svt": (lr.SVT(2.0)(X), [X[MASK] == data[MASK]]),
    }


def assert_as_cvxpy(objective, constraints, sense=cp.Minimize, **settings):
    problem = cp.Problem(sense(objective if sense is cp.Minimize else -objective), constraints)
    result = lr.solve(problem, **settings)
    assert (result.status, problem.status) == ("optimal", "optimal")
    assert problem.value == pytest.approx(result.value, rel=1e-6)
    duals = [constraint.dual_value for constraint in constraints]
    optimum = problem.solve(solver="SCS", eps=1e-9)
    assert result.value == pytest.approx(optimum, rel=2e-6)
    assert (optimum - result.bound) * (1 if sense is cp.Minimize else -1) >= -1e-8
    for ours, constraint in zip(duals, constraints, strict=True):
        theirs = constraint.dual_value
        for a, b in zip(ours, theirs, strict=True) if isinstance(theirs, list) else [(ours, theirs)]:
            assert_allclose(a, b, atol=2e-3)
    return result


@pytest.mark.parametrize(("method", "sense"), [("admm", cp.Minimize), ("auto", cp.Maximize), ("conic", cp.Minimize)])
@pytest.mark.parametrize("name", general())
def test_general(name, method, sense):
    assert_as_cvxpy(*general()[name], sense, method=method)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", completions(float))
def test_completions_are_recognised(name, dtype):
    assert assert_as_cvxpy(*completions(dtype)[name]).method == "newton"


def test_a_recognised_model_can_be_cross_checked_by_admm():
    objective, constraints = completions(float)["indices"]
    check = lr.cross_check(cp.Problem(cp.Minimize(objective), constraints), ["factored", "admm", "conic"])
    assert check.agree
    assert max(check.distances.values()) < 1e-4


def test_what_only_looks_like_a_completion():
    X = cp.Variable((2, 2))
    for constraints in ([X[0, 0] + X[0, 1] == 1], [X[0, 0] == 1, X[1, 1] >= 2]):
        assert assert_as_cvxpy(cp.normNuc(X), constraints).outcome.form.family == "general"
    assert lr.solve(cp.Problem(cp.Minimize(cp.normNuc(X)), [X[0, 0] == 1, X[0, 0] == 2])).status == "infeasible"


@pytest.mark.parametrize("method", ["admm", "conic"])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_infeasible_and_unbounded(unit, method):
    x, X = cp.Variable(3), cp.Variable((2, 2), PSD=True)
    for objective, constraints, status in [
        (cp.sum(x), [x >= unit, cp.sum(x) <= 2 * unit], "infeasible"),
        (cp.normNuc(X), [X[0, 1] == 2 * unit, cp.diag(X) <= unit], "infeasible"),
        (cp.sum(x), [x <= unit], "unbounded"),
        (cp.normNuc(X) - 2 * X[0, 0], [X[1, 1] == unit], "unbounded"),
        (-x[0], [x[0] <= 1e7 * unit, x[1:] == unit], "optimal"),
    ]:
        problem = cp.Problem(cp.Minimize(objective), constraints)
        result = lr.solve(problem, method=method)
        assert (result.status, problem.status) == (status, status)
        assert (problem.variables()[0].value is None) == (status != "optimal")
        assert status in str(result)


def test_a_limit_gives_no_false_claim():
    objective, constraints = general()["several variables"]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    with pytest.warns(lr.StoppedWarning):
        result = lr.solve(problem, max_iterations=5)
    assert (result.status, result.iterations) == ("stopped", 5)
    assert result.bound <= problem.solve() <= result.value
    with pytest.raises(ValueError, match=r"result\[variable\]"):
        _ = result.solution
