"""What is solved is the problem that the user typed, and a reading that differs from it is refused by name."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import lrmodel as lr
from lrmodel.core.settings import Settings
from lrmodel.general import solving_chain
from lrmodel.general.lowering import canonicalisation, graphs
from lrmodel.general.presentation import Presentation
from lrmodel.language import jacobians, rewriting, sums
from lrmodel.language.reading import read
from lrmodel.language.trees import evaluate
from lrmodel.models.approximation import recognise as approximation
from lrmodel.models.completion import recognise as completion
from lrmodel.models.structured import least_change

rng = np.random.default_rng(0)
M, SEEN = rng.standard_normal((4, 3)), rng.random((4, 3)) < 0.7
x, t = cp.Variable(3, name="x"), cp.Variable(name="t")
X, Q = cp.Variable((4, 3), name="X"), cp.Variable((3, 3), name="Q")
fifty = cp.Variable(50)


def minimise(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), constraints)


KNOWN = {
    "the power 0": (minimise(5 * cp.sum(x**0) - 2 * cp.sum(x) + cp.sum(x**2)), 12),
    "an exponent near 1": (minimise(cp.sum(x**1.0004), x >= 100), 3 * 100**1.0004),
    "an exponent near 1/3": (cp.Problem(cp.Maximize(cp.sum(x**0.3334)), [cp.sum(x) <= 300]), 3 * 100**0.3334),
    "upper_tri": (minimise(cp.sum_squares(Q), cp.upper_tri(Q) == np.array([[0.9], [0.2], [-0.5]])), 1.1),
    "more eigenvalues than there are": (minimise(cp.lambda_sum_largest(Q, 5), Q >> np.eye(3)), 3),
    "tr_inv of a general matrix": (minimise(cp.tr_inv(Q), cp.trace(Q) <= 6, Q[0, 1] == 1, Q[2, 2] == 2), 11 / 6),
    "a term of weight 0 keeps its domain": (minimise(cp.square(t + 1) - 0 * cp.sqrt(t)), 1),
    "so does one that is not picked": (minimise(cp.hstack([cp.square(t + 1), -cp.sqrt(t)])[0]), 1),
    "a small eigenvalue inside another atom": (
        minimise(cp.pos(cp.quad_form(x, np.diag([1, 1, 1e-11]))), x[2] == 1e6),
        10,
    ),
    "a quadratic form in small units": (minimise(1e12 * cp.quad_form(x, 1e-12 * (np.eye(3) + 1)), x >= 1), 12),
    "a power whose cones admit negative numbers": (
        minimise(t ** (4 / 3) + cp.square(t + 1) + cp.square(x[0]), x >= 1),
        2,
    ),
    "a weight that cvxpy rounds to 0": (
        cp.Problem(cp.Maximize(cp.geo_mean(x, [1e-9, 1, 1])), [cp.sum(x) <= 2]),
        1,
    ),
    "empty selections": (minimise(cp.sum(cp.exp(x[:0])) + cp.norm(cp.hstack([x[:0], x - 1])), x <= 0), 3**0.5),
    "a stack of Hermitian matrices": (
        minimise(cp.sum_squares(cp.Variable((2, 2, 2), complex=True, PSD=True) - np.array([[1, 2j], [-2j, 1]]))),
        2,
    ),
    "a small imaginary part": (minimise(cp.sum(cp.abs(1e-7j + x) ** 4) * 1e28), 3),
    "a perspective at s = 0": (
        minimise(cp.perspective(cp.norm(x - 1), s := cp.Variable(nonneg=True)) + 3 * s, x == [3, 0, 4]),
        5,
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_the_typed_problem_is_solved(name):
    problem, optimum = KNOWN[name]
    result = lr.solve(problem)
    sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
    assert result.status == "optimal"
    assert result.value == pytest.approx(optimum, rel=2e-6)
    assert problem.value == pytest.approx(optimum, rel=2e-6)
    assert sign * result.bound <= sign * optimum + 1e-12 * optimum


def test_an_exponent_that_cvxpy_takes_for_1_is_not_affine():
    with pytest.raises(ValueError, match=r"x \*\* 1.0004 == 2 does not follow the DCP rules"):
        lr.solve(minimise(0, x**1.0004 == 2))


def test_an_indefinite_matrix_in_small_units_is_refused():
    with pytest.raises(ValueError, match=r"quad_form\(x, .* is not semidefinite"):
        lr.solve(minimise(cp.quad_form(x, 1e-12 * np.diag([1, 1, -1])), cp.abs(x) <= 1))


def test_a_division_by_zero_is_refused():
    with pytest.raises(ValueError, match=r"x / \[1, 0, 1\] divides by zero"):
        lr.solve(minimise(cp.sum_squares(x / np.array([1, 0, 1]))))


def test_values_have_their_expression_s_shape():
    values = {Q.id: np.arange(9.0).reshape(3, 3)}
    np.testing.assert_array_equal(evaluate(cp.upper_tri(Q) - np.ones((3, 1)), values), [[0], [1], [4]])


def test_a_blurred_series_gets_its_objective_and_a_valid_bound():
    times, q = np.arange(40), cp.Variable(40)
    blur = np.exp(-0.5 * ((times[:, None] - times) / 6) ** 2)
    blur /= blur.sum(axis=1, keepdims=True)
    truth = 0.97**times * np.cos(0.4 * times)
    seen = blur @ truth + 0.01 * np.random.default_rng(0).standard_normal(40)
    problem = minimise(cp.sum_squares(blur @ q - seen), lr.rank(lr.hankel(q, 5)) <= 2)
    with pytest.warns(lr.StoppedWarning):
        result = lr.solve(problem, max_iterations=50)
    assert result.value == pytest.approx(np.sum((blur @ q.value - seen) ** 2), rel=1e-9)
    assert result.bound <= result.value < np.sum((blur @ truth - seen) ** 2)
    singular = np.linalg.svd(lr.hankel(q.value, 5), compute_uv=False)
    assert singular[2] <= 1e-12 * singular[0]


@pytest.mark.parametrize("rows", [8, 20])
def test_a_well_conditioned_mixture_keeps_the_tuned_form(rows):
    q, A = cp.Variable(12), np.random.default_rng(1).standard_normal((rows, 12))
    b = A @ (1e6 + np.arange(12.0)) + np.cos(np.arange(rows))
    found = least_change.least_change(read(minimise(cp.sum_squares(A @ q - b), lr.rank(lr.hankel(q, 3)) <= 2)))
    assert found.exact
    assert found.constant == pytest.approx(np.linalg.lstsq(A, b)[1].sum(), abs=1e-6)


def test_a_sparse_diagonal_parameter_is_solved_twice():
    D = cp.Parameter((3, 3), diag=True)
    problem = minimise(cp.sum_squares(D @ x - 6))
    for diagonal in ([1.0, 2, 3], [1.0, 2, 3], [6.0, 3, 2]):
        D.value = sp.diags_array(diagonal)
        np.testing.assert_allclose(lr.solve(problem).solution, 6 / np.array(diagonal))


def test_a_parameter_that_is_a_setting_is_read_at_each_solve():
    threshold = cp.Parameter(nonneg=True)
    problem = minimise(cp.huber(t, threshold), t >= 3)
    for value in (1, 2):
        threshold.value = value
        assert lr.solve(problem).value == pytest.approx(6 * value - value**2, rel=1e-6)


def damage(monkeypatch, owner, name, change):
    """Let a function's results pass through `change`, and forget the atoms that were confirmed before."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **more: change(original(*args, **more)))
    monkeypatch.setattr(graphs, "_kept", {})
    monkeypatch.setattr(graphs, "_confirmed", set())


def fit(unit, offset=0.0):
    return cp.sum_squares(cp.multiply(SEEN, X - unit * (M + offset)))


def hankel_fit(unit, offset):
    q = cp.Variable(9, name="q")
    return minimise(cp.sum_squares(q - unit * (offset + np.cos(np.arange(9) ** 2))), lr.rank(lr.hankel(q, 3)) <= 2)


DAMAGES = {
    "a rearrangement": (
        (jacobians, "sources", lambda sources: sources[::-1]),
        lambda unit, offset: minimise(0, X[1:, 0] >= unit * (M[0] + offset)),
        r"X\[1:, 0\]",
    ),
    "a product": (
        (jacobians, "jacobian", lambda J: J * (1 + 1e-6)),
        lambda unit, offset: minimise(cp.norm1(M @ x - unit * (1 + offset))),
        "<array 4 × 3> @ x",
    ),
    "a norm's weight": (
        (sums, "_as_norm", lambda term: term._replace(weight=1.0001 * term.weight)),
        lambda unit, offset: minimise(fit(unit, offset) + unit * cp.normNuc(X)),
        r"normNuc\(X\)",
    ),
    "a norm in a constraint": (
        (sums, "_as_norm", lambda term: term._replace(norm=term.norm.dual)),
        lambda unit, offset: minimise(0, cp.norm1(x - unit * offset) <= unit),
        "norm1",
    ),
    "a quadratic form": (
        (sums, "square_root", lambda root: (root[0][1:], root[1][1:])),
        lambda unit, offset: minimise(cp.quad_form(x - unit * offset, M.T @ M)),
        "quad_form",
    ),
    "the weights of a sum": (
        (sums, "pulled_back", lambda pulled: [(arg, weights[::-1]) for arg, weights in pulled]),
        lambda unit, offset: minimise(np.arange(1, 4) @ cp.abs(x - unit * offset)),
        "@ abs",
    ),
    "a map inside an atom": (
        (jacobians, "jacobian", lambda J: J * (1 + 1e-6)),
        lambda unit, offset: minimise(cp.max(M @ x - unit * (1 + offset))),
        "<array 4 × 3> @ x",
    ),
    "the cones of an atom": (
        (graphs, "_reduced", lambda graph: replace(graph, value=graph.value.times(1.001 * sp.eye_array(1).tocsr()))),
        lambda unit, offset: minimise(cp.log_sum_exp(fifty / unit - offset)),
        "log_sum_exp",
    ),
    "a completion": (
        (completion, "_form", lambda form: replace(form, values=form.values[::-1] * 1.001)),
        lambda unit, offset: minimise(cp.normNuc(X), X[SEEN] == unit * (M[SEEN] + offset)),
        r"X\[…\] ==",
    ),
    "an approximation": (
        (approximation, "gather", lambda found: (found[0], found[1], 2 * found[2])),
        lambda unit, offset: minimise(fit(unit, offset), lr.rank(X) <= 1),
        "sum_squares",
    ),
    "a structured approximation": (
        (least_change.StructuredScaling, "of", lambda scaled: replace(scaled, weight_unit=2 * scaled.weight_unit)),
        hankel_fit,
        r"sum_squares\(q",
    ),
}


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1, 1e9), (1e-100, 1), (1e100, 1)])
@pytest.mark.parametrize("name", DAMAGES)
def test_a_damaged_reading_is_refused_in_any_units(monkeypatch, name, unit, offset):
    where, write, expression = DAMAGES[name]
    pose(write(unit, offset))
    damage(monkeypatch, *where)
    with pytest.raises(ValueError, match=f"cannot solve a problem with .*{expression}.*cvxpy's evaluation gives"):
        pose(write(unit, offset))


def pose(problem):
    """Read, recognise and lower a problem."""
    return solving_chain.pose(problem, Presentation(None), None, Settings(), tuned=True)


@pytest.mark.parametrize(
    ("atom", "term"),
    [
        ("power", cp.sum(x**1.0004)),
        ("power", cp.sum(x ** (4 / 3))),
        ("lambda_sum_largest", cp.lambda_sum_largest(Q, 5)),
    ],
)
def test_cones_of_cvxpy_that_differ_from_its_value_are_refused(monkeypatch, atom, term):
    monkeypatch.delitem(rewriting._RULES, atom)
    with pytest.raises(ValueError, match=r"x \*\* 1\.|lambda_sum_largest\(Q\)"):
        lr.solve(minimise(term, x >= 100))


def test_a_tuned_form_is_compared_at_the_returned_point(monkeypatch):
    damage(monkeypatch, completion, "_form", lambda form: replace(form, parameter=1.01 * form.parameter))
    with pytest.raises(ValueError, match=r"cannot solve a problem with sum_squares.* \+ normNuc\(X\)"):
        lr.solve(minimise(fit(1) + cp.normNuc(X)))


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_terms_that_cancel_are_no_disagreement(unit):
    rotation = np.linalg.qr(M.T @ M)[0]
    nothing = rotation[:1] @ (rotation[1:].T @ x[1:])
    constraints = [(x + 1e9 * unit) - 1e9 * unit >= 0, (1e9 * x + x) - 1e9 * x <= unit, nothing <= unit]
    laplacian = cp.quad_form(t * np.ones(3), 3 * np.eye(3) - 1)
    reading = read(minimise(laplacian + cp.max(1e9 * cp.abs(x) + x - 1e9 * unit), *constraints))
    assert len(reading.conditions) == 3
    assert canonicalisation.reduce(reading).groups == [3, 1]


@pytest.mark.parametrize("exponent", [200, 1 / 300, -50, 1 + 1e-6, 7.77])
def test_the_test_of_an_atom_copes_with_any_exponent(exponent):
    power = cp.power(x, exponent)
    reading = read(minimise(cp.sum(power if exponent > 1 or exponent < 0 else -power)))
    assert canonicalisation.reduce(reading).blocks


LARGE = {
    "sum_largest": lambda V: cp.sum_largest(V, 20.5),
    "dotsort": lambda V: cp.dotsort(V, 1e50 * np.arange(30)),
    "geo_mean": lambda V: -cp.geo_mean(V[:, :5], np.arange(40), approx=False),
    "huber": lambda V: cp.sum(cp.huber(V, 1e-50)),
    "lambda_sum_largest": lambda V: cp.lambda_sum_largest(V, 5),
    "matrix_frac": lambda V: cp.matrix_frac(V[:, :2], V),
    "along an axis": lambda V: cp.sum(cp.log_sum_exp(V[:, :7], axis=1) + cp.norm(V[:7], axis=0)),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_atom_is_confirmed_on_a_small_instance(monkeypatch, name):
    unknowns, solve = [], graphs.probes.minimiser
    monkeypatch.setattr(graphs, "_confirmed", set())
    monkeypatch.setattr(
        graphs.probes, "minimiser", lambda cost, *more: unknowns.append(len(cost)) or solve(cost, *more)
    )
    canonicalisation.reduce(read(minimise(LARGE[name](cp.Variable((8, 8))))))
    assert 0 < max(unknowns) <= 40
