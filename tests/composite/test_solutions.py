"""The splitting's values, bounds and multipliers, against Clarabel."""

import cvxpy as cp
import numpy as np
import pytest

import lrmodel as lr
from lrmodel.core.form import Candidate
from lrmodel.general.composite import certificate
from lrmodel.general.composite.functions import rules
from lrmodel.general.composite.functions.logistic import Logistic
from lrmodel.general.composite.solvers import metrics, splitting
from lrmodel.language import jacobians
from lrmodel.linalg import limits
from tests.composite.drawn import Choice, draw

pytestmark = pytest.mark.filterwarnings(
    "ignore:The problem (has|includes) an? expression", "ignore:Solution may be inacc"
)

rng = np.random.default_rng(0)
M = rng.normal(size=(14, 2)) @ rng.normal(size=(2, 12)) + 0.2 * rng.normal(size=(14, 12))
A, SEEN = rng.normal(size=(20, 14)), rng.random(M.shape) < 0.7
X, S, Y = cp.Variable(M.shape), cp.Variable(M.shape), cp.Variable((20, 12))
C, P = cp.Variable(M.shape, complex=True), cp.Variable((12, 12), symmetric=True)
H = cp.Variable((12, 12), hermitian=True)
beta, COVARIATES = cp.Variable(2), rng.normal(size=(M.size, 2))
NORM, FIT = cp.normNuc(X), cp.sum(cp.huber(X - M, 0.5))

WRITTEN = {
    "a defined variable": (NORM + 0.3 * cp.norm1(S), [X + 2 * S == M]),
    "a named product": (5 * NORM + cp.sum(cp.huber(Y - A @ M)) + cp.sum(Y), [Y == A @ X, Y <= 4]),
    "simplices": (NORM + FIT, [X >= 0, cp.sum(X, axis=1) == 15]),
    "sums in a loop": (NORM + FIT, [cp.sum(X[i]) == i for i in range(14)]),
    "overlapping bounds": (NORM + FIT, [X >= -1, 2 * X[:5] >= -1, X[7, 2] == 0.5, X.T <= 1]),
    "an inequality that mixes entries": (NORM + FIT, [A @ X <= 3]),
    "a ball of squares": (NORM, [cp.sum_squares(X[SEEN] - M[SEEN]) <= 4, X <= 2]),
    "a nuclear ball": (FIT, [2 * NORM <= 20]),
    "a spectral ball": (FIT, [cp.sigma_max(X) <= 5]),
    "an L1 ball": (NORM + FIT, [cp.norm1(X) <= 50]),
    "a level": (NORM, [FIT + cp.sum(X) <= 20]),
    "one Euclidean norm": (cp.norm(X - M, "fro"), [NORM <= 10, X >= -1]),
    "covariates": (NORM + cp.sum(cp.huber(cp.vec(X - M, order="C") + COVARIATES @ beta)), [cp.sum(beta) == 1]),
    "a norm of a product": (cp.normNuc(A @ X) + cp.sum(cp.logistic(X - M)) - 0.5 * cp.sum(X), []),
    "semidefinite with a diagonal": (cp.sigma_max(P) + cp.sum_squares(P - M[:12]), [P >> 0, cp.diag(P) <= 1]),
    "a linear objective": (2 * NORM - cp.sum(cp.multiply(M, X)), [X >= -1, cp.norm(X, "fro") <= 30]),
    "mixed norms": (NORM + FIT + 0.3 * cp.mixed_norm(X, 2, 1) + 0.1 * np.arange(12) @ cp.norm(X, 1, axis=0), []),
    "a squared hinge": (NORM + cp.sum_squares(cp.pos(1 - cp.multiply(np.sign(M), X))), []),
    "powers": (NORM + cp.sum(cp.abs(X - M) ** 1.5) + 0.01 * cp.sum(X**4), []),
    "a dead zone": (NORM + cp.sum(cp.pos(cp.abs(X - M) - 0.2)), []),
    "limits on absolute values": (NORM + FIT, [cp.abs(X - M) <= 0.2, cp.abs(cp.sum(X, axis=0)) <= 1 + abs(M.sum(0))]),
    "limits on rows": (NORM, [cp.norm(X - M, axis=1) <= 0.8]),
    "terms in a loop": (NORM + sum(cp.sum(cp.huber(X[i] - M[i])) + cp.norm(X[i]) / (i + 2) for i in range(14)), []),
    "a semidefinite precision": (
        cp.trace((M.T @ M / 14 + np.eye(12)) @ P) - cp.log_det(P + 0.3 * np.eye(12)),
        [P >> 0],
    ),
    "a unit diagonal": (cp.trace(M[:12] @ P), [P >> 0, cp.diag(P) == 1]),
    "Hermitian": (cp.sum_squares(H - M[:12] - 1j * M[2:]) + cp.real(cp.trace(H)), [H >> 0, cp.real(H[0, 1]) <= -1]),
    "entropy": (NORM + cp.sum(cp.kl_div(X, np.exp(M / 3))), []),
    "complex": (cp.normNuc(C) + 0.4 * cp.sum(cp.abs(C - M - 1j * M[::-1])), [cp.sum(C[0]) == 1j]),
}


def clarabel(problem):
    try:
        problem.solve(solver="CLARABEL", tol_gap_rel=1e-9, tol_gap_abs=1e-9, tol_feas=1e-9)
    except cp.SolverError:  # it can break down on exponential cones
        problem.solve(solver="SCS", eps=1e-9)
    return problem.solution.opt_val, [constraint.dual_value for constraint in problem.constraints]


def assert_agrees(problem, result, optimum, method="splitting"):
    assert (result.status, result.method) == ("optimal", method)
    assert result.bound <= optimum + 3e-8 * max(abs(optimum), 1)
    assert result.value == pytest.approx(optimum, rel=2e-6, abs=1e-7)
    assert all(np.max(constraint.violation()) <= 1e-11 for constraint in problem.constraints)


@pytest.mark.parametrize("seed", range(1000, 1040))
def test_drawn_models(seed):
    problem = draw(seed, (60, 100)).build()
    optimum, _ = clarabel(problem)
    assert_agrees(problem, lr.solve(problem, method="splitting"), optimum)


@pytest.mark.parametrize(
    "choice",
    [
        ("Huber", "sampled entries", "effects"),
        ("logistic", "masked entries", "nothing"),
        ("Poisson", "A @ X @ B", "smoothness"),
        ("softmax", "X", "effects"),
        ("squares", "a dense map", "nothing"),
    ],
    ids=" ".join,
)
def test_smooth_losses_on_factors(choice, monkeypatch):
    problem = draw(0, (100, 120), Choice(*choice, "nothing")).build()
    optimum, _ = clarabel(problem)
    monkeypatch.setattr(splitting, "SOLVER", None)  # no handing over
    result = lr.solve(problem, method="factored")
    assert_agrees(problem, result, optimum, "factored")
    assert_agrees(problem, lr.solve(problem, method="factored", start=result), optimum, "factored")


def test_a_large_sampled_model_goes_to_factors_and_one_with_a_constraint_cannot():
    problem = draw(1, (40_000, 41_000), Choice("Huber", "sampled entries", "nothing", "nothing")).build()
    result = lr.solve(problem)
    assert (result.status, result.method) == ("optimal", "factored")
    assert result.value == pytest.approx(lr.solve(problem, method="splitting").value, rel=1e-6)
    with pytest.raises(ValueError, match="method='factored' does not solve"):
        lr.solve(cp.Problem(cp.Minimize(NORM + FIT), [X >= 0]), method="factored")


@pytest.mark.parametrize("name", WRITTEN)
def test_values_and_multipliers(name):
    objective, constraints = WRITTEN[name]
    problem = cp.Problem(cp.Minimize(objective + 3), constraints)
    optimum, duals = clarabel(problem)
    assert_agrees(problem, lr.solve(problem, method="splitting"), optimum)
    lr.solve(problem, method="splitting", tol=1e-9)
    for constraint, dual in zip(constraints, duals, strict=True):
        np.testing.assert_allclose(constraint.dual_value, dual, atol=5e-3 * max(np.abs(dual).max(), 1))


@pytest.mark.parametrize("name", WRITTEN)
def test_no_damage_to_the_multipliers_lifts_the_bound_above_the_optimum(name):
    result = lr.solve(cp.Problem(cp.Minimize(WRITTEN[name][0]), WRITTEN[name][1]), method="splitting")
    outcome, rng = result.outcome, np.random.default_rng(0)
    good = outcome.lower.dual

    def bound(terms, levels=good.levels):
        candidate = Candidate(outcome.upper.point, good._replace(terms=terms, levels=levels))
        return certificate.lower(outcome.form, candidate, 1e-6, rng, lambda _: True).bound

    assert bound(good.terms) == pytest.approx(outcome.lower.bound, rel=1e-9)
    assert bound([np.nan * y for y in good.terms]) == -np.inf
    for size in (1e-5, 1e-2, 1):
        assert bound([y * (1 + size) for y in good.terms]) <= outcome.upper.value
        assert bound(good.terms, [mu * (1 - size) for mu in good.levels]) <= outcome.upper.value
        for k in range(len(good.terms)):
            noisy = [y + (j == k) * size * rng.normal(size=y.shape) for j, y in enumerate(good.terms)]
            assert bound(noisy) <= outcome.upper.value


def test_a_point_that_misses_a_constraint_has_no_value():
    outcome = lr.solve(cp.Problem(cp.Minimize(WRITTEN["simplices"][0]), WRITTEN["simplices"][1])).outcome
    point = outcome.upper.point
    assert certificate.upper(outcome.form, point._replace(x=point.x * (1 + 1e-12)), 1e-6).value == np.inf


def test_the_multiplier_of_a_semidefinite_matrix_under_a_nuclear_norm():
    """It is not unique, so it is judged by the Lagrangian's minimum."""
    objective = cp.normNuc(P) + cp.sum(cp.huber(P - M[:12]))
    problem = cp.Problem(cp.Minimize(objective), [P >> 0])
    result = lr.solve(problem, method="splitting")
    dual = problem.constraints[0].dual_value
    assert np.linalg.eigvalsh(dual)[0] >= -1e-12
    assert np.vdot(dual, P.value) == pytest.approx(0, abs=1e-4)
    assert_agrees(problem, result, result.value)
    lagrangian = cp.Problem(cp.Minimize(cp.trace(P) - cp.trace(dual @ P) + cp.sum(cp.huber(P - M[:12]))))
    assert clarabel(lagrangian)[0] == pytest.approx(result.value, rel=2e-6)


def test_an_effect_that_grows_for_ever():
    """A row of labels that are all alike costs nothing in the limit, so the optimum is that without the row."""

    def solved(labels):
        W, effects = cp.Variable(labels.shape), cp.Variable((len(labels), 1))
        return lr.solve(cp.Problem(cp.Minimize(cp.sum(cp.logistic(-cp.multiply(labels, W + effects))) + cp.normNuc(W))))

    result = solved(np.vstack([np.ones(12), np.sign(M)]))
    assert (result.status, result.method) == ("optimal", "splitting")
    assert result.value == pytest.approx(solved(np.sign(M)).value, rel=2e-6)


def test_phase_retrieval_whose_only_feasible_point_has_rank_one():
    rng, H = np.random.default_rng(0), cp.Variable((24, 24), hermitian=True)
    A, signal = rng.normal(size=(144, 24, 2)) @ [1, 1j], rng.normal(size=(24, 2)) @ [1, 1j]
    measured = cp.real(cp.diag(A @ H @ A.conj().T)) == abs(A @ signal) ** 2
    result = lr.solve(cp.Problem(cp.Minimize(cp.real(cp.trace(H))), [H >> 0, measured]))
    assert (result.status, result.method, result.rank) == ("optimal", "splitting", 1)
    np.testing.assert_allclose(H.value, np.outer(signal, signal.conj()), atol=1e-9)


def test_effects_under_a_map_with_one_dominant_direction():
    """All entries of the map are positive, so it sees a common level far more than anything else."""
    problem = draw(0, (300, 320), Choice("Kullback–Leibler", "a dense map", "effects", "nothing")).build()
    assert_agrees(problem, lr.solve(problem, max_iterations=300), clarabel(problem)[0])


def test_a_maximum():
    problem = cp.Problem(cp.Maximize(cp.sum(cp.log1p(X)) - NORM - FIT), [X <= 1])
    optimum, _ = clarabel(problem)
    result = lr.solve(problem)
    assert result.method == "splitting"
    assert result.value == pytest.approx(optimum, rel=1e-6)
    assert result.bound >= optimum - 1e-7


@pytest.mark.parametrize(
    ("objective", "constraints", "status"),
    [
        (NORM + FIT, [X >= 0, cp.sum(X, axis=1) == -1], "infeasible"),
        (NORM - 2 * cp.trace(X[:12]), [], "unbounded"),
        (NORM + cp.sum(cp.huber(X - 1e9 * np.ones(M.shape) - M + cp.Variable())), [], "optimal"),
    ],
)
def test_what_the_splitting_cannot_close_is_handed_over(objective, constraints, status):
    result = lr.solve(cp.Problem(cp.Minimize(objective), constraints))
    assert result.status == status
    assert result.method != "splitting"


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1e6, 1e15])
def test_the_data_s_unit_changes_nothing(unit):
    def solved(unit):
        objective = cp.sum(cp.huber(A @ X - unit * A @ M, unit)) + 5 * unit * NORM
        return lr.solve(cp.Problem(cp.Minimize(objective), [X + unit >= 0]))

    result = solved(unit)
    assert (result.status, result.method) == ("optimal", "splitting")
    assert result.value / unit**2 == pytest.approx(solved(1).value, rel=2e-6)


def test_nearly_parallel_covariates_are_left_to_the_general_form():
    times = 1.7e9 + np.arange(M.size)

    def solved(t):
        errors = cp.vec(X - M, order="C") + np.c_[np.ones(M.size), t] @ beta - 0.05 * np.arange(M.size)
        return lr.solve(cp.Problem(cp.Minimize(NORM + cp.sum(cp.huber(errors)))))

    far, near = solved(times), solved(times - times.mean())
    assert (far.method == "splitting", near.method == "splitting") == (False, True)
    assert far.bound <= near.value


def test_a_rule_that_differs_from_its_atom_is_refused(monkeypatch):
    wrong = [lambda atom, weights: rules.Loss(Logistic(1.001 * weights), atom.args[0])]
    monkeypatch.setitem(rules._RULES, "logistic", wrong)
    with pytest.raises(ValueError, match=r"logistic.*no claim would be about your problem"):
        lr.solve(cp.Problem(cp.Minimize(NORM + cp.sum(cp.logistic(X - M)))))


@pytest.mark.parametrize("factor", [0.999, 1.001])
def test_a_user_s_wrong_conjugate_is_refused(monkeypatch, factor):
    class Mistaken(Logistic):
        def conjugate(self, y):
            return factor * super().conjugate(y)

    monkeypatch.setitem(rules._RULES, "logistic", [lambda atom, weights: rules.Loss(Mistaken(weights), atom.args[0])])
    with pytest.raises(ValueError, match=r"Mistaken\.conjugate"):
        lr.solve(cp.Problem(cp.Minimize(NORM + cp.sum(cp.logistic(X - M)))))


def test_other_atoms_go_through_cones():
    problem = cp.Problem(cp.Minimize(NORM + cp.sum_largest(cp.abs(X - M), 20)))
    assert lr.solve(problem).status == "optimal"
    with pytest.raises(ValueError, match="method='splitting' does not solve this problem"):
        lr.solve(problem, method="splitting")


def test_a_solve_that_is_cut_short_has_a_point_and_a_bound():
    problem = cp.Problem(cp.Minimize(NORM + FIT), [X >= 0])
    with pytest.warns(lr.StoppedWarning):
        result = lr.solve(problem, max_iterations=8)
    assert (result.status, result.iterations) == ("stopped", 8)
    assert 0 < result.bound <= lr.solve(problem).value <= result.value < np.inf


def test_a_large_product_is_never_written_out(monkeypatch):
    """Its matrix would have 27 million nonzeros. For an orthogonal A, the solution is AᵀB shrunk."""
    monkeypatch.setattr(limits, "available_bytes", lambda: 1 << 28)
    W, A = cp.Variable((300, 300)), np.linalg.qr(rng.normal(size=(300, 300)))[0]
    B = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 300)) + rng.normal(size=(300, 300))
    result = lr.solve(cp.Problem(cp.Minimize(0.5 * cp.sum_squares(A @ W - B) + 40 * cp.normNuc(W))))
    s = np.linalg.svd(B, compute_uv=False)
    assert result.status == "optimal"
    assert result.value == pytest.approx(np.sum(np.minimum(s, 40) ** 2 / 2 + 40 * np.maximum(s - 40, 0)), rel=1e-6)
    assert result.rank == 3


def test_new_parameter_values_reuse_the_reading_the_decomposition_and_the_iterate(monkeypatch):
    W, A = cp.Variable((30, 25)), rng.normal(size=(40, 30))
    penalty, B = cp.Parameter(nonneg=True, value=8.0), cp.Parameter((40, 25), value=rng.normal(size=(40, 25)))
    problem = cp.Problem(cp.Minimize(cp.sum(cp.huber(A @ W - B)) + penalty * cp.normNuc(W)))
    cold = lr.solve(problem)
    penalty.value, B.value = 8.001, 1.0001 * B.value
    with monkeypatch.context() as patch:
        patch.setattr(jacobians, "_of_product", None)
        patch.setattr(metrics, "_gram_eigenpairs", None)
        warm = lr.solve(problem)
    fresh = lr.solve(cp.Problem(problem.objective))
    assert warm.status == "optimal"
    assert warm.iterations < cold.iterations
    assert warm.value == pytest.approx(fresh.value, rel=1e-6)


def test_the_answer_can_be_checked_cross_checked_and_proved():
    problem = cp.Problem(cp.Minimize(NORM + 0.3 * cp.norm1(S)), [X + S == M])
    result = lr.solve(problem)
    assert result.method == "splitting"
    assert lr.check(problem, tol=1e-5).status == "optimal"
    assert result.details.violation == 0
    assert float(result.prove().lower) == pytest.approx(result.value, rel=1e-5)
    compared = lr.cross_check(problem)
    assert compared.agree
    assert {"splitting", "admm", "conic"} <= set(compared.results)
