"""Every method on every model, against cvxpy and against dense linear algebra."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lrmodel as lr
from tests.completion.common import MODELS, B, dense_bounds, every_model_and_method, gappy, methods, scaled


def assert_certified(data, result, weights=1.0):
    value, bound = dense_bounds(data, result, weights)
    assert result.status == "optimal"
    assert result.bound <= bound + 1e-12 * abs(bound)
    assert value <= result.value * (1 + 1e-12) + 1e-300
    U, s, Vh = result.factors
    assert_allclose((U * s) @ Vh, result.solution, atol=1e-6 * np.abs(result.solution).max())
    for basis in (U, Vh.T):
        assert_allclose(basis.conj().T @ basis, np.eye(result.rank), atol=1e-9)


@every_model_and_method
@pytest.mark.parametrize("dtype", [float, complex])
def test_agrees_with_its_own_cvxpy_problem(options, method, dtype):
    data = gappy(6, 8, dtype=dtype)[0]
    model = lr.completion(data, **options)
    result = model.solve(method=method)
    assert result.rank > 0
    assert_certified(data, result)
    assert_allclose(model.variable.value, result.solution)
    assert model.problem.objective.value == pytest.approx(result.value, rel=1e-6)
    assert model.problem.solve(solver="SCS", eps=1e-8) == pytest.approx(result.value, rel=2e-6)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("options", [MODELS["penalised"], MODELS["ball"]])
def test_weights(options, fixed):
    data, weights = gappy()[0], np.random.default_rng(1).uniform(0.1, 30, (9, 7))
    weights[0] = np.inf if fixed else 5
    observed, X = ~np.isnan(data), cp.Variable(data.shape)
    soft, hard = observed & np.isfinite(weights), observed & np.isinf(weights)
    misfit, exact = weights[soft] @ cp.square(X[soft] - data[soft]), [X[hard] == data[hard]] * fixed
    if "penalty" in options:
        problem = cp.Problem(cp.Minimize(0.5 * misfit + options["penalty"] * cp.normNuc(X)), exact)
    else:
        problem = cp.Problem(cp.Minimize(cp.normNuc(X)), [misfit <= options["max_residual"] ** 2, *exact])
    optimum = problem.solve(solver="SCS", eps=1e-9)
    for method in set(methods(**options)) - {"proximal" if fixed else ""}:
        result = lr.completion(data, weights=weights, **options).solve(method=method)
        assert_certified(data, result, weights)
        assert result.value == pytest.approx(optimum, rel=2e-6)


def test_a_zero_weight_is_a_gap():
    data = np.array([[4, 2], [2, np.inf]])
    assert lr.completion(data, weights=[[1, 1], [1, 0]]).solve().solution[1, 1] == pytest.approx(1)


@pytest.mark.parametrize("center", ["mean", "columns"])
def test_centring_is_the_model_of_the_centred_data(center):
    data = gappy()[0] + 100 + np.arange(7)
    offset = np.nanmean(data, axis=0 if center == "columns" else None)
    model, plain = lr.completion(data, penalty=0.7, center=center), lr.completion(data - offset, penalty=0.7).solve()
    result = model.solve()
    assert_allclose(result.details.offset, offset)
    assert_allclose(result.solution, plain.solution + offset, atol=1e-5)
    assert_allclose(result.predict([[0], [3]], [1, 2]), result.solution[[[0], [3]], [1, 2]])
    assert model.problem.objective.value == pytest.approx(plain.value)


@given(
    st.integers(0, 10**6),
    st.sampled_from(list(MODELS)),
    st.sampled_from([float, complex]),
    st.floats(-8, 10),
    st.tuples(st.integers(1, 12), st.integers(1, 12)),
)
def test_scaling_transposing_and_permuting_change_only_what_they_must(seed, name, dtype, exponent, shape):
    data, factor = gappy(*shape, seed=seed, dtype=dtype)[0], 10.0**exponent
    data[0, 0] = 1
    moved = factor * np.random.default_rng(seed).permutation(data).T
    plain, other = (
        lr.completion(data, **MODELS[name]).solve(),
        lr.completion(moved, **scaled(MODELS[name], factor)).solve(),
    )
    assert_certified(data, plain)
    assert other.status == "optimal"
    assert other.value / factor ** (2 if name in ("penalised", "svt") else 1) == pytest.approx(plain.value, rel=2e-6)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", MODELS)
def test_sizes_at_which_partial_decompositions_run(name, dtype):
    data = gappy(260, 150, rank=3, share=0.3, noise=0.1 * (name in ("penalised", "ball")), dtype=dtype)[0]
    options = {"penalised": {"penalty": 2.5}, "ball": {"max_residual": 18}, "svt": {"surrogate": lr.SVT()}}.get(
        name, {}
    )
    for method in set(methods(**options)) - {"conic", "proximal", "newton"}:
        assert_certified(data, lr.completion(data, **options).solve(method=method))


def test_exact_recovery():
    data, truth = gappy(120, 100, rank=3, share=0.4, noise=0)
    result = lr.completion(data).solve()
    assert (result.method, result.rank) == ("factored", 3)
    assert_allclose(result.solution, truth, atol=1e-6)


def test_a_large_sparse_matrix_is_never_formed():
    rng = np.random.default_rng(0)
    rows, cols = 100 * rng.integers(3000, size=60_000), 100 * rng.integers(2500, size=60_000)
    values = 3 + np.sin(rows) * np.sin(cols) + 0.1 * rng.standard_normal(len(rows))
    model = lr.completion((rows, cols, values), penalty=8, duplicates="first")
    result = model.solve()
    assert (result.status, result.evidence) == ("optimal", "probabilistic")
    assert abs(result.predict(rows, cols) - values).mean() < 1.5
    top = scipy.sparse.linalg.svds(result.dual[::100, ::100], 1, tol=1e-4, return_singular_vectors=False)
    assert top[0] <= 8
    with pytest.raises(lr.TooLargeError, match="predict"):
        _ = result.solution
    with pytest.raises(lr.TooLargeError, match=r"GiB.*method=\"auto\""):
        model.solve(method="conic")


def test_another_conic_solver():
    result = lr.completion(B).solve(solver="clarabel")
    assert (result.status, result.method, result.rank) == ("optimal", "conic", 1)
    with pytest.raises(ValueError, match="NOSUCH"):
        lr.completion(B).solve(solver="NOSUCH")


def test_insteval(data_dir):
    students, lecturers, ratings = np.loadtxt(data_dir / "ratings" / "insteval.csv", delimiter=",", skiprows=1).T
    result = lr.completion((students, lecturers, ratings), penalty=16, center="mean").solve(tol=1e-11)
    assert (result.status, result.evidence, result.rank) == ("optimal", "float", 36)
    assert result.value == pytest.approx(57977.0188, abs=1e-4)
    # The dual is 1-strongly concave, so the optimal Y is within √(2·gap) of this one. Its 37th singular value is
    # then below λ, and no solution has rank 37.
    s = np.linalg.svd(result.dual[:, np.unique(lecturers).astype(int)].toarray(), compute_uv=False)
    assert s[36] + np.sqrt(2 * (result.value - result.bound)) < 16


def test_an_ignored_outlier_does_not_loosen_the_verdict():
    data, weights = gappy(30, 20)[0], np.ones((30, 20))
    data[0, 0], weights[0, 0] = 1e13, 0
    optimum = lr.completion(data, weights=weights, max_residual=3).solve().value
    weights[0, 0] = 1e-40
    result = lr.completion(data, weights=weights, max_residual=3).solve(max_iterations=100)
    assert result.status == "optimal" and result.value == pytest.approx(optimum, rel=1e-5)


def test_svt_on_noisy_data_beyond_the_full_svd():
    data = gappy(140, 135, share=0.5, noise=0.3)[0]
    assert_certified(data, lr.completion(data, surrogate=lr.SVT(100.0)).solve())


def test_the_conic_method_at_a_tolerance_near_rounding():
    assert lr.completion(B).solve(method="conic", tol=1e-12).status == "optimal"


def test_the_chosen_penalty_sees_past_a_large_offset():
    data = gappy(40, 30)[0] + 1e7
    assert lr.completion(data, penalty="auto").solve().details.held_out_error < 1.2 * np.nanstd(data)
