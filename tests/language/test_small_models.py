"""Small convex models: Clarabel's own interface, infeasibility, degenerate optima and uneven costs."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize
from scipy.optimize import linprog

import lrmodel as lr
from tests.language.unplanted_models import unplanted

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate", "ignore:.*is being approximated")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


NORMS = {
    "nuclear": cp.normNuc,
    "spectral": cp.sigma_max,
    "absolute": lambda E: cp.sum(cp.abs(E)),
    "largest": lambda E: cp.max(cp.abs(E)),
    "euclidean": lambda E: cp.norm(E, "fro"),
}


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("place", ["objective", "ball", "epigraph"])
@pytest.mark.parametrize("name", NORMS)
def test_each_norm_in_each_place_takes_one_solve(name, place, is_complex, rng):
    X, t = cp.Variable((2, 3), complex=is_complex), cp.Variable()
    M = rng.standard_normal((2, 3)) + (1j * rng.standard_normal((2, 3)) if is_complex else 0)
    norm, fit = NORMS[name](X), cp.sum_squares(X - M) + cp.square(t)
    constraints = {"objective": [], "ball": [norm <= 0.3], "epigraph": [norm <= t]}[place]
    problem = cp.Problem(cp.Minimize(fit + 0.5 * norm if place == "objective" else fit), constraints)
    result = lr.solve(problem)
    duals = [constraint.dual_value for constraint in constraints]
    assert (result.status, result.method) == ("optimal", "interior")
    assert result.iterations <= 30
    assert result.value == pytest.approx(problem.solve(solver="SCS", eps=1e-9), rel=1e-6)
    assert duals == pytest.approx([constraint.dual_value for constraint in constraints], rel=1e-3)


def test_a_hermitian_cone_gives_the_positive_part(rng):
    G, X = rng.standard_normal((3, 3)) + 1j * rng.standard_normal((3, 3)), cp.Variable((3, 3), hermitian=True)
    H = G + G.conj().T
    result = lr.solve(cp.Problem(cp.Minimize(cp.sum_squares(X - H)), [X >> 0]))
    assert result.iterations <= 30
    assert result.value == pytest.approx(np.sum(np.minimum(np.linalg.eigvalsh(H), 0) ** 2))


def test_the_method_is_chosen_by_size_and_can_be_named(rng):
    X = cp.Variable((18, 18), symmetric=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - rng.standard_normal(X.shape))), [X >> 0, cp.diag(X) == 1])
    chosen, named = lr.solve(problem), lr.solve(problem, method="interior")
    assert chosen.method != named.method == "interior"
    assert chosen.value == pytest.approx(named.value)


# In most of the later ones the objective's atoms have rows whose multipliers must be exactly 0.
@pytest.mark.parametrize("seed", [*range(25), 27, 28, 59, 138, 190, 212, 216, 257, 331, 375, 948, 1129, 1190])
def test_a_model_with_arbitrary_data_gets_clarabel_s_verdict(seed):
    result, problem = lr.solve(unplanted(seed)), unplanted(seed)
    value = problem.solve(solver="CLARABEL")
    assert result.status == problem.status.removesuffix("_inaccurate")
    assert result.value == pytest.approx(value, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("shape", [(4, 6), (7, 5), (45, 50)])
def test_forbidden_routes_with_a_huge_cost(shape, rng):
    costs, forbidden = rng.uniform(1, 10, shape), rng.random(shape) < 0.25
    supply, demand = np.full(shape[0], 1.1 / shape[0]), np.full(shape[1], 1 / shape[1])
    X = cp.Variable(shape, nonneg=True)
    goal = cp.Minimize(cp.sum(cp.multiply(np.where(forbidden, 1e9, costs), X)))
    result = lr.solve(cp.Problem(goal, [cp.sum(X, axis=1) <= supply, cp.sum(X, axis=0) == demand]))
    rows, columns = np.kron(np.eye(shape[0]), np.ones(shape[1])), np.kron(np.ones(shape[0]), np.eye(shape[1]))
    bounds = [(0, 0 if closed else None) for closed in forbidden.ravel()]
    assert result.status == "optimal"
    assert result.value == pytest.approx(linprog(costs.ravel(), rows, supply, columns, demand, bounds).fun)


@pytest.mark.parametrize("weight", [1e-9, 1e-12])
def test_a_lasso_with_a_tiny_weight_is_basis_pursuit(weight, rng):
    A, b, x = rng.standard_normal((5, 10)), rng.standard_normal(5), cp.Variable(10)
    result = lr.solve(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - b) + weight * cp.norm1(x))))
    assert result.status == "optimal"
    assert result.value / weight == pytest.approx(linprog(np.ones(20), A_eq=np.hstack([A, -A]), b_eq=b).fun)


@pytest.mark.filterwarnings("ignore::lrmodel.StoppedWarning")
def test_scs_prints_nothing(capsys):
    lr.solve(unplanted(85), method="conic", max_iterations=1500)  # SCS doubts its complementary slackness here
    print("restored")
    assert capsys.readouterr().out == "restored\n"


def test_check_takes_a_support_function():
    x, y, target = cp.Variable(2), cp.Variable(2), np.array([3.0, 4.0])
    length = cp.suppfunc(y, [cp.norm(y) <= 1])(x)
    penalised = cp.Problem(cp.Minimize(cp.sum_squares(x - target) + 2 * length))
    assert lr.check(penalised, 0.8 * target).status == "optimal"
    verdict = lr.check(penalised, target)
    assert (verdict.status, verdict.value) == ("suboptimal", pytest.approx(10))
    limited = cp.Problem(cp.Minimize(cp.sum_squares(x - target)), [length <= 1])
    statuses = [lr.check(limited, share * target).status for share in (0.1, 0.2, 0.3)]
    assert statuses == ["suboptimal", "optimal", "violates"]
    with pytest.raises(ValueError, match="outside its domain"):
        lr.check(cp.Problem(cp.Minimize(cp.suppfunc(y, [y <= 1])(x))), -target)


def test_a_model_with_a_problem_inside_is_typeset():
    s, t = cp.Variable(), cp.Variable()
    inner = partial_optimize(cp.Problem(cp.Minimize(cp.abs(t - s))), [s])
    assert "optimize" in lr.Model(cp.Problem(cp.Minimize(inner + t)))._repr_markdown_()
