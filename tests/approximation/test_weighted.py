import json

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import lrmodel as lr
from lrmodel.core.form import Candidate
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation.weighted import certificate as weighted
from lrmodel.models.approximation.weighted.minorant import Multiplier

GAP = np.nan
METHODS = [{"method": "varpro"}, {"method": "varpro", "options": {"form": "kernel"}}, {"method": "alternating"}]


def noisy(normal, m=7, n=9, rank=2, noise=0.2):
    return normal(m, rank) @ normal(rank, n) + noise * normal(m, n)


def positive_definite(normal, order):
    S = normal(order, 6 * order)
    return S @ S.conj().T / (6 * order)


def rank_one_optimum(D, W, ridge=0.0):
    """The global optimum for two columns, by a search over the one angle that gives the row space."""

    def cost(angle):
        v = np.array([np.cos(angle), np.sin(angle)])
        return np.sum(W * D**2) - np.sum(((W * D) @ v) ** 2 / (W @ v**2 + ridge + 1e-300))

    grid = np.linspace(1e-4, np.pi + 1e-4, 500)
    near = min(grid, key=cost)
    return scipy.optimize.minimize_scalar(cost, bounds=(near - 0.01, near + 0.01), options={"xatol": 1e-12}).fun


@pytest.mark.parametrize("how", METHODS, ids=["image", "kernel", "alternating"])
def test_separable_weights_meet_the_closed_form(normal, how):
    D, root = normal(7, 9), np.outer(np.geomspace(1, 30, 7), np.geomspace(1, 0.1, 9))
    result = lr.approximation(D, 2, root**2).solve(**how)
    assert result.status == "optimal"
    assert result.value == pytest.approx(np.sum(np.linalg.svd(root * D, compute_uv=False)[2:] ** 2))


@pytest.mark.parametrize("how", METHODS, ids=["image", "kernel", "alternating"])
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array])
def test_a_full_weight_matrix_meets_the_closed_form_of_its_factors(normal, how, wrap):
    D, A, B = noisy(normal, 4, 6), positive_definite(normal, 4), positive_definite(normal, 6)
    closed = lr.approximation(D, 2, weight_matrix=(A, B)).solve()
    E = D - closed.solution
    assert (closed.status, closed.method) == ("optimal", "svd")
    assert closed.value == pytest.approx(np.trace(E.conj().T @ A @ E @ B).real)
    model = lr.approximation(D, 2, weight_matrix=wrap(np.kron(B.T, A)))
    result = model.solve(restarts=0, **how)
    assert result.bound <= closed.value and result.value == pytest.approx(closed.value)
    assert model.problem.objective.value == pytest.approx(closed.value)


def test_a_gap_drops_its_part_of_the_weight_matrix(normal):
    D, A, B = noisy(normal, 4, 5, 1), positive_definite(normal, 4), positive_definite(normal, 5)
    D[1, 2] = GAP
    for W in (A, B), (scipy.sparse.csr_array(A), B), np.kron(B.T, A):
        result = lr.approximation(D, 1, weight_matrix=W).solve(restarts=1)
        E = np.where(np.isnan(D), 0, D - result.solution)
        assert result.value == pytest.approx(np.trace(E.conj().T @ A @ E @ B).real)


def test_singular_weights_leave_other_solutions():
    D, centring = np.random.default_rng(0).standard_normal((5, 4)), np.eye(5) - 0.2
    result = lr.approximation(D, 1, weight_matrix=(centring, None)).solve()
    best = np.sum(np.linalg.svd(D - D.mean(axis=0), compute_uv=False)[1:] ** 2)
    assert result.value == pytest.approx(best) and result.details.unique is False
    assert np.sum((centring @ (D - result.uniqueness().other_solution)) ** 2) == pytest.approx(best)
    assert lr.approximation(D, 1, weight_matrix=np.kron(np.eye(4), centring)).solve().value == pytest.approx(best)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.03, 1]), st.sampled_from([0, 0.2]), st.sampled_from([0.3, 2]))
def test_the_global_optimum_is_found_and_never_below_the_bound(seed, ridge, missing, spread):
    rng = np.random.default_rng(seed)
    D, W = rng.standard_normal((6, 2)), np.exp(spread * rng.standard_normal((6, 2)))
    W[3:] *= rng.random((3, 2)) >= missing
    result, best = lr.completion(D, rank=1, ridge=ridge, weights=W).solve(), rank_one_optimum(D, W, ridge)
    X = result.solution
    assert result.value == pytest.approx(np.sum(W * (D - X) ** 2) + ridge * np.sum(X**2))
    assert 0 < result.bound <= best * (1 + 1e-9) and result.value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize(("ridge", "missing"), [(0, 0), (0.05, 0.3)])
def test_the_bound_is_at_least_the_perspective_relaxation(ridge, missing):
    rng = np.random.default_rng(1)
    D, W = rng.standard_normal((6, 5)), rng.uniform(0.2, 3, (6, 5)) * (rng.random((6, 5)) >= missing)
    mu, X, Z = W.min() + ridge, cp.Variable((6, 5)), cp.Variable((11, 11), PSD=True)
    convex = cp.sum(cp.multiply(W + ridge - mu, cp.square(X)) - 2 * cp.multiply(W * D, X)) + np.sum(W * D**2)
    limits = [Z[:6, 6:] == X, Z[6:, 6:] << np.eye(5), cp.trace(Z[6:, 6:]) <= 2]
    relaxed = cp.Problem(cp.Minimize(convex + mu * cp.trace(Z[:6, :6])), limits).solve(solver="CLARABEL")
    result = lr.completion(D, rank=2, ridge=ridge, weights=W).solve()
    assert result.status == "feasible"
    assert relaxed * (1 - 1e-5) <= result.bound < result.value


def test_the_certificate_refuses_wrong_input():
    rng = np.random.default_rng(0)
    D, W = rng.standard_normal((6, 2)), rng.uniform(1, 2, (6, 2))
    result = lr.approximation(D, 1, W).solve()
    form, best = result.outcome.form, result.outcome.upper.value
    y, M = result.outcome.lower.dual

    def bound(y, M):
        return weighted.lower(form, Candidate(None, Multiplier(y, M)), 1e-6, rng, lambda _: True).bound

    assert result.value == pytest.approx(rank_one_optimum(D, W))
    assert all(bound(y + size * rng.standard_normal(12), M) <= best for size in np.geomspace(1e-9, 10, 50))
    assert bound(y, 2 * M) == bound(y, 0.9 * form.weights) == bound(y * np.nan, M) == -np.inf
    assert weighted.upper(form, LowRank.of(D), 1e-6).value == np.inf


def test_a_ridge_gives_a_bound_on_large_sparse_data():
    A = scipy.sparse.random_array((1500, 500), density=0.1, rng=0)
    strong, weak = (lr.completion(A, rank=r, ridge=0.2).solve(restarts=0) for r in (1, 2))
    assert strong.status == "optimal"
    assert weak.status == "feasible" and 0.3 * weak.value < weak.bound < weak.value


def test_fixed_entries(normal):
    D, W = noisy(normal, 4, 5, 1, 0.1), np.ones((4, 5))
    W[0, :2] = W[2, 3] = np.inf
    result, nearly = (lr.approximation(D, 1, weights).solve() for weights in (W, np.minimum(W, 1e7)))
    assert result.solution[np.isinf(W)] == pytest.approx(D[np.isinf(W)], abs=1e-10)
    assert result.bound <= result.value == pytest.approx(nearly.value, rel=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_more_fixed_entries_than_freedom(seed):
    normal = np.random.default_rng(seed).standard_normal
    truth, W = normal((10, 2)) @ normal((2, 8)), np.ones((10, 8))
    W[:4, :4] = np.inf
    D = truth + 0.1 * normal((10, 8)) * (W == 1)
    result = lr.approximation(D, 2, W).solve(restarts=0)
    assert result.value == pytest.approx(lr.approximation(D, 2, np.minimum(W, 1e9)).solve().value, rel=1e-5)


def test_fixed_entries_that_no_rank_allows():
    result = lr.approximation(np.eye(2), 1, np.inf).solve()
    assert result.status in ("not_found", "infeasible")
    assert "value" not in str(result).split("\n", 1)[1]


@pytest.mark.parametrize("unit", [1, 1e-8, 1e10])
@pytest.mark.parametrize(("corner", "filled"), [(2, 1), (2j, 1j)])
def test_exact_completion(unit, corner, filled):
    result = lr.completion(np.array([[4, corner], [2, GAP]]) * unit, rank=1).solve()
    assert (result.status, result.rank) == ("optimal", 1)
    assert result.solution[1, 1] == pytest.approx(filled * unit)


def test_units_and_transposition_change_nothing(normal):
    D = noisy(normal)
    D[np.random.default_rng(0).random(D.shape) < 0.2] = GAP
    D[1:, 0] = GAP  # fewer entries than the rank
    plain = lr.approximation(D, 2).solve()
    for unit in 1e-8, 1e10:
        other = lr.approximation(D.T * unit, 2, weights=1 / unit).solve()
        assert other.status == plain.status and other.value == pytest.approx(plain.value * unit)
        assert other.solution.T / unit == pytest.approx(plain.solution, abs=1e-4)


def test_empty_lines_and_parts_are_named():
    frame = pd.DataFrame([[3, GAP, GAP], [GAP, 4, GAP]], index=["a", "b"], columns=["x", "y", "z"])
    result = lr.completion(frame, rank=1).solve()
    assert result.status == "optimal" and result.value < 1e-20
    assert (result.details.parts, list(result.details.empty_columns)) == (2, [2])
    assert "column 'z'" in str(result) and "2 parts" in str(result)
    assert (result.solution["z"] == 0).all() and result.predict("b", "y") == pytest.approx(4)
    assert result.uniqueness().status != "unique"
    json.dumps(result.to_dict())


def test_stored_zeros_repeats_and_centring():
    stored = scipy.sparse.coo_array(([1.0, 1.0, 1.0, 0.0], ([0, 0, 1, 1], [0, 1, 0, 1])))
    assert lr.completion(stored, rank=1).solve().value == pytest.approx((3 - 5**0.5) / 2)
    triplets = [0, 0, 0, 1], [0, 0, 1, 0]
    assert lr.approximation((*triplets, [4, 4, 2, 2]), 1).solve().solution[1, 1] == pytest.approx(1)
    with pytest.raises(ValueError, match=r"\(0, 0\).*duplicates"):
        lr.approximation((*triplets, [4, 5, 2, 2]), 1)
    model = lr.completion([[1, 10], [3, GAP], [GAP, 20]], rank=0, center="columns")
    assert model.solve().solution == pytest.approx(np.tile([2, 15], (3, 1)))
    assert model.problem.objective.value == pytest.approx(52) and model.problem.constraints[-1].value()


def test_sparse_weights_pick_entries_of_sparse_data():
    D, W = np.array([[1.0, 0], [2, 3], [0, 5]]), np.array([[1.0, 2], [1, 1], [0, 1]])
    result = lr.approximation(scipy.sparse.csr_array(D), 1, scipy.sparse.csr_array(W)).solve()
    assert result.value == pytest.approx(rank_one_optimum(D, W))


@pytest.mark.parametrize(
    ("data", "rank", "value"),
    [([[1, GAP, 2]], 1, 0), ([[0, GAP], [0, 0]], 1, 0), ([[1, GAP], [2, 3]], 0, 14), ([[1, GAP], [2, 3]], 9, 0)],
)
@pytest.mark.parametrize("method", ["varpro", "alternating"])
def test_degenerate_sizes(data, rank, value, method):
    result = lr.completion(data, rank=rank).solve(method=method)
    assert result.status == "optimal" and result.value == pytest.approx(value, abs=1e-20)


@pytest.mark.parametrize(("ridge", "missing"), [(0, 0), (0.3, 0), (2, 0.2)])
def test_the_dual_point_gives_the_bound_and_a_proof_confirms_it(normal, ridge, missing):
    rng = np.random.default_rng(0)
    D, W = 1e3 * noisy(normal, 4, 6, 1, 0.05), rng.uniform(5, 9, (4, 6)) * (rng.random((4, 6)) >= missing)
    result = lr.completion(D, rank=1, weights=W, ridge=ridge).solve()
    Y, M = result.dual
    Y = Y.toarray() if missing else Y
    X = np.divide(W * D - Y / 2, W + ridge - M, out=np.zeros_like(Y), where=W > 0)
    convex = np.sum(W * abs(D - X) ** 2 + (ridge - M) * abs(X) ** 2) + np.vdot(Y, X).real
    assert convex - np.linalg.norm(Y / (2 * np.sqrt(M)), 2) ** 2 == pytest.approx(result.bound, rel=1e-5)
    assert 0.9 * result.bound < result.prove().lower <= result.value


def test_proofs_are_refused_with_a_reason():
    with pytest.raises(lr.ProofError, match="least squares"):
        lr.approximation(np.eye(2), 1, norm="nuclear").solve().prove()
    with pytest.raises(lr.ProofError, match="limit"):
        lr.approximation(scipy.sparse.eye_array(100_000, 3), 1).solve().prove()


@pytest.mark.parametrize("ridge", ["auto", None])
def test_a_ridge_chosen_on_held_out_entries_predicts_ratings(data_dir, ridge):
    ratings = pd.read_csv(data_dir / "ratings" / "filmtrust.txt", sep=" ", header=None).drop_duplicates([0, 1])
    i, j, v = (ratings[k].to_numpy() for k in range(3))
    seen, shape = np.random.default_rng(0).random(len(v)) < 0.9, (i.max() + 1, j.max() + 1)
    model = lr.completion((i[seen], j[seen], v[seen]), rank=2, ridge=ridge, center="mean", shape=shape)
    result = model.solve(restarts=0)
    assert np.sqrt(np.mean((result.predict(i[~seen], j[~seen]) - v[~seen]) ** 2)) < 0.92 * v[~seen].std()


def test_the_default_takes_a_ridge_only_where_least_squares_runs_away():
    rng = np.random.default_rng(0)
    full = np.outer(*rng.standard_normal((2, 30))) + 0.7 * rng.standard_normal((30, 30))
    few, many = (np.where(rng.random(full.shape) < share, full, GAP) for share in (0.13, 0.9))
    plain = lr.completion(few, rank=2, ridge=0).solve()
    assert plain.details.ridge == 0 and abs(plain.solution).max() > 10 * abs(full).max()
    model = lr.completion(few, rank=2)
    result = model.solve()
    assert "chosen on held-out entries" in str(result) and abs(result.solution).max() < 2 * abs(full).max()
    assert model.problem.objective.value == pytest.approx(result.value)
    assert model.solve().value == result.value
    assert lr.completion(few, rank=2).check(result.solution).value == pytest.approx(result.value)
    assert lr.completion(many, rank=2).solve().details.ridge == 0


def test_the_default_recovers_sparse_exact_data_with_uneven_rows():
    rng = np.random.default_rng(0)
    full = (rng.normal(size=(600, 2)) * rng.lognormal(size=(600, 1))) @ rng.normal(size=(2, 400))
    result = lr.completion(np.where(rng.random(full.shape) < 0.975, GAP, full), rank=2).solve()
    assert (result.details.ridge, result.status) == (0, "optimal")


def test_plentiful_data_need_no_gauss_newton_matrix(normal, monkeypatch):
    D = np.where(np.random.default_rng(0).random((220, 200)) < 0.5, noisy(normal, 220, 200), GAP)
    monkeypatch.setattr("lrmodel.models.approximation.weighted.solvers.varpro._sweeps_that_suffice", lambda *_: 0)
    expected = lr.completion(D, rank=2).solve(restarts=0).value
    monkeypatch.undo()
    monkeypatch.delattr("lrmodel.linalg.rowfit.RowFit.gauss_newton")
    assert lr.completion(D, rank=2).solve(restarts=0).value == pytest.approx(expected, rel=1e-8)


def test_exact_data_get_no_ridge_and_runaway_values_are_named(normal):
    D = np.where(np.random.default_rng(0).random((30, 20)) < 0.6, noisy(normal, 30, 20, noise=0), GAP)
    result = lr.completion(D, rank=2, ridge="auto").solve()
    assert (result.details.ridge, result.status) == (0, "optimal") and "far beyond" not in str(result)
    assert "far beyond the data" in str(lr.completion([[1e-3, 1], [1, GAP]], rank=1).solve())


def test_restarts_limits_and_warm_starts():
    rng = np.random.default_rng(3)
    model = lr.approximation(rng.standard_normal((12, 10)), 3, rng.random((12, 10)) < 0.8)
    result = model.solve(restarts=4)
    assert result.details.starts == 5 and f"{result.details.hits} of 5 starts" in str(result)
    assert min(result.details.minima) == pytest.approx(result.value) == model.solve(restarts=4).value
    with pytest.warns(lr.StoppedWarning):
        short = model.solve(max_iterations=3)
    assert (short.status, short.iterations) == ("stopped", 3) and 0 < short.bound < result.value < short.value
    again = model.solve(start=result, restarts=0)
    assert again.value <= result.value * (1 + 1e-9) and again.iterations < 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": -np.ones((2, 2))}, "zero or positive"),
        ({"weights": 1, "weight_matrix": np.eye(4)}, "not both"),
        ({"weight_matrix": np.eye(3)}, r"\(4, 4\)"),
        ({"weight_matrix": np.eye(4) - 0.5}, "semidefinite"),
        ({"weight_matrix": scipy.sparse.csr_array(np.eye(4) - 0.5)}, "semidefinite"),
        ({"weight_matrix": np.triu(np.ones((4, 4)))}, "symmetric"),
        ({"weight_matrix": (np.eye(2), np.eye(3))}, "column factor"),
        ({"weight_matrix": (np.eye(2), [[2, 1j], [-1j, 2]])}, "complex"),
        ({"weight_matrix": np.eye(4), "norm": "l1"}, "fro"),
    ],
)
def test_bad_weights(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lr.approximation(np.eye(2), 1, **arguments)


def test_the_kernel_form_refuses_gaps():
    with pytest.raises(ValueError, match="no gaps"):
        lr.approximation([[1, GAP], [2, 3]], 1).solve(options={"form": "kernel"})


@pytest.mark.parametrize(("name", "rms"), [("dino_trimmed", 1.084673), ("face_trimmed", 0.022461)])
def test_best_known_optima(data_dir, name, rms):
    stored = np.load(data_dir / "weighted" / f"{name}.npz")
    result = lr.approximation(stored["M"], 4, stored["W"]).solve()
    assert round(np.sqrt(result.value / stored["W"].sum()), 6) == rms
