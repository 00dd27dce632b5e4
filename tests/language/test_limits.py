"""Limits on time, memory and depth hold while a problem is read and prepared. No test here reads a real clock."""

import json
import subprocess
import sys
import types

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import lrmodel as lr
from lrmodel.general.lowering import lower as lowering
from lrmodel.language import reading
from lrmodel.language.describing import describe
from lrmodel.linalg import dense_blocks, limits, normal_equations
from lrmodel.linalg.normal_equations import NormalEquations

rng = np.random.default_rng(0)


def congruence(n):
    X, A = cp.Variable((n, n)), rng.standard_normal((n, n))
    return cp.Problem(cp.Minimize(cp.sum_squares(A @ X @ A.T - rng.standard_normal((n, n))) + 7), [lr.rank(X) <= 2])


def sensing(n):
    X, A = cp.Variable((n, n)), rng.standard_normal((24 * n, n * n))
    return cp.Problem(cp.Minimize(cp.sum_squares(A @ cp.vec(X, order="F") - 1) + 7), [lr.rank(X) <= 3])


def loop(count):
    x = cp.Variable(count)
    return cp.Problem(cp.Minimize(cp.sum_squares(x) + 7), [x[i] >= i % 3 for i in range(count)])


def clock(monkeypatch, looks):
    """A clock on which the time is over after this many looks. Returns the list of those that were taken."""
    taken = []

    def now():
        taken.append(len(taken))
        return np.inf if len(taken) > looks else -np.inf

    monkeypatch.setattr(limits, "time", types.SimpleNamespace(perf_counter=now))
    return taken


@pytest.mark.parametrize("write", [lambda: congruence(60), lambda: sensing(50), lambda: loop(1000)])
def test_a_solve_cut_short_while_reading_has_the_cheap_bound(write):
    problem = write()
    (variable,) = problem.variables()
    with pytest.warns(lr.StoppedWarning, match="before the first iteration, because time_limit"):
        result = lr.solve(problem, time_limit=0)
    assert (result.status, result.value, result.bound, result.iterations) == ("stopped", np.inf, 7, 0)
    assert result.solution is result[variable] is variable.value is problem.value is None
    assert "Raise time_limit" in str(result)
    assert "time_limit" in result._repr_html_()
    assert json.loads(json.dumps(result.to_dict()))["bound"] == 7


@pytest.mark.parametrize(
    ("objective", "bound"),
    [
        (lambda x: cp.Maximize(3 - cp.norm1(x) - cp.Parameter(value=1.0)), 2),
        (lambda x: cp.Minimize(cp.norm1(x) + cp.sum(x)), -np.inf),
        (lambda x: cp.Maximize(cp.sum(cp.sqrt(x))), np.inf),
    ],
)
def test_ctrl_c_while_reading(monkeypatch, objective, bound):
    def interrupt(*_):
        raise KeyboardInterrupt

    x = cp.Variable(2)
    problem = cp.Problem(objective(x), [x == 0])
    with monkeypatch.context() as patch, pytest.warns(lr.StoppedWarning, match="interrupted"):
        patch.setattr(reading, "_condition", interrupt)
        result = lr.solve(problem)
    assert (result.status, result.bound, result.solution) == ("stopped", bound, None)
    assert lr.solve(problem, start=result, atol=1e-3).status == "optimal"


@pytest.mark.filterwarnings("ignore::lrmodel.StoppedWarning")
def test_the_time_can_end_at_any_stage_of_the_preparation(monkeypatch):
    problem = congruence(8)
    monkeypatch.setattr(limits, "_STEPS_BETWEEN_LOOKS", 0)
    taken = clock(monkeypatch, np.inf)
    best = lr.solve(problem, max_iterations=1, time_limit=1e6)
    titles = set()
    for looks in range(0, len(taken), 3):
        later = clock(monkeypatch, looks)
        result = lr.solve(problem, max_iterations=1, time_limit=1e6)
        assert len(later) == looks + 1  # it gave up at once
        assert "time_limit was reached" in str(result)
        assert 7 <= result.bound <= best.value
        titles.add(result.answer.title())
    assert len(titles) == 2  # both before and after the solver began


def test_a_dense_factorisation_looks_at_the_clock_as_it_goes(monkeypatch):
    monkeypatch.setattr(limits, "_STEPS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(dense_blocks, "_BLOCK", 16)
    A = sp.vstack([rng.standard_normal((70, 60)), sp.random_array((90, 60), density=0.04, rng=1)], format="csr")
    w, r = rng.uniform(-0.01, 1, 160), rng.standard_normal(60)
    taken = clock(monkeypatch, np.inf)
    with limits.until(0):
        solve = NormalEquations(A).factorise(w)
    np.testing.assert_allclose(solve(r), np.linalg.solve((A.T * w) @ A.toarray(), r), rtol=1e-7)
    assert len(taken) >= 70 // 16 + 60 // 16


def test_a_complex_gram_matrix_and_its_factor(monkeypatch):
    monkeypatch.setattr(dense_blocks, "_BLOCK", 8)
    C = (rng.standard_normal((50, 20)) + 1j * rng.standard_normal((50, 20))) * (
        rng.random((50, 20)) < rng.random((50, 1))
    )
    w = rng.uniform(0, 1, 50)
    G = dense_blocks.gram(sp.csr_array(C), w)
    np.testing.assert_allclose(G, (C.conj().T * w) @ C, atol=1e-12)
    np.testing.assert_allclose(dense_blocks.cholesky(G), np.linalg.cholesky(G), atol=1e-12)
    assert dense_blocks.cholesky(-G) is None


def test_rows_that_share_no_unknown_are_factorised_apart(monkeypatch):
    monkeypatch.setattr(normal_equations, "_sparse_factors", None)
    A = sp.kron(rng.standard_normal((60, 50)), sp.eye_array(40), format="csr")
    w, x = rng.uniform(1, 2, 2400), rng.standard_normal(2000)
    np.testing.assert_allclose(NormalEquations(A).factorise(w)(A.T @ (w * (A @ x))), x, atol=1e-7)


def test_one_dense_row_does_not_make_a_dense_matrix(monkeypatch):
    monkeypatch.setattr(limits, "available_bytes", lambda: 1 << 26)
    A = sp.vstack([np.ones((1, 20_000)), sp.eye_array(19_999, 20_000)], format="csr")
    x = rng.standard_normal(20_000)
    solve, r = NormalEquations(A).factorise(np.ones(20_000)), A.T @ (A @ x)
    first = solve(r)
    np.testing.assert_allclose(first + solve(r - A.T @ (A @ first)), x, atol=1e-3)


def test_constraints_from_a_loop_become_one_block_and_keep_their_duals():
    problem = loop(30)
    assert len(lowering.lower(reading.read(problem)).pieces) == 2
    assert lr.solve(problem).value == pytest.approx(57)
    np.testing.assert_allclose([c.dual_value for c in problem.constraints], 2 * (np.arange(30) % 3), atol=1e-2)


TOO_LARGE = {
    "@": lambda X: cp.sum_squares(np.ones((600, 600)) @ X),
    r"sum\(X\)": lambda X: cp.sum_squares(X - cp.sum(X)),
    "cumsum": lambda X: cp.norm1(cp.cumsum(cp.vec(X, order="C"))),
    "tr_inv": lambda X: cp.tr_inv(X[:300, :300]),
    "the cones": lambda X: cp.sum(cp.maximum(X[:20], cp.sum(X))),
    "variables with": lambda X: cp.sum(cp.Variable((6000, 6000))),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_would_not_fit_is_refused_by_name(monkeypatch, name):
    monkeypatch.setattr(limits, "available_bytes", lambda: 2 << 30)
    with pytest.raises(lr.TooLargeError, match=f"{name}.* would need about"):
        lr.solve(cp.Problem(cp.Minimize(TOO_LARGE[name](cp.Variable((600, 600), name="X")))))


def test_terms_that_fit_only_one_at_a_time_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "available_bytes", lambda: 50 << 20)
    X = cp.Variable((60, 60))
    terms = [cp.sum_squares(rng.standard_normal((60, 60)) @ X - 1) for _ in range(2)]
    with pytest.raises(lr.TooLargeError, match="the general method, on rows with 432,000 nonzeros"):
        lr.solve(cp.Problem(cp.Minimize(sum(terms))))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a limit on the address space")
def test_a_process_s_own_limit_counts():
    script = (
        "import resource; from lrmodel.linalg import limits; resource.setrlimit(resource.RLIMIT_AS, (2 << 30,) * 2);"
        "print(limits.available_bytes() < 2 << 30, limits.fits(3 << 30))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "True False\n"


def test_only_the_rows_that_are_used_of_a_product_are_formed(monkeypatch):
    """All of A X Aᴴ would have 75 million nonzeros."""
    monkeypatch.setattr(limits, "available_bytes", lambda: 1 << 28)
    X, A = cp.Variable((32, 32), hermitian=True), rng.standard_normal((192, 32)) + 1j * rng.standard_normal((192, 32))
    signal = rng.standard_normal(32)
    problem = cp.Problem(cp.Minimize(0), [cp.real(cp.diag(A @ X @ A.conj().T)) == 0])
    found = reading.read(problem)
    x = found.space.coordinates({X.id: np.outer(signal, signal)})
    np.testing.assert_allclose(found.conditions[0].of(x), abs(A @ signal) ** 2)


@pytest.mark.parametrize("term", [lambda entry: entry, cp.abs, cp.pos], ids=["affine", "norms", "cones"])
def test_a_deep_expression(term):
    x, e = cp.Variable(120), 0
    for i in range(120):
        e = 0.99 * e + term(x[i])
    decay = 0.99 ** np.arange(120)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - 2)), [cp.maximum(e, 0) <= decay @ (2 - decay)])
    result = lr.solve(problem)
    assert result.status == "optimal"
    assert result.value == pytest.approx(decay @ decay, rel=1e-6)
    assert len(describe(e)) <= 200
    assert "minimise" in lr.Model(problem)._repr_markdown_()
