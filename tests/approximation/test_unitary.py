import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import lrmodel as lr
from lrmodel.core.form import Candidate
from lrmodel.core.leading_values import ceilings
from lrmodel.linalg.implicit import Implicit
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.approximation.unitary import certificate as unitary
from lrmodel.models.approximation.unitary.form import Unitary

NORMS = {
    "fro": lambda s: np.sum(s**2),
    "spectral": lambda s: s.max(initial=0),
    "nuclear": np.sum,
    ("schatten", 3): lambda s: np.sum(s**3) ** (1 / 3),
    ("kyfan", 2): lambda s: s[:2].sum(),
}


def singular_values(A):
    return np.linalg.svd(A, compute_uv=False)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.coo_array, aslinearoperator])
def test_every_norm_and_container(normal, norm, wrap):
    D = normal(7, 9)
    result = lr.approximation(wrap(D), 3, norm=norm).solve()
    assert (result.status, result.method, result.rank) == ("optimal", "svd", 3)
    assert result.value == pytest.approx(NORMS[norm](singular_values(D)[3:]))
    assert result.value == pytest.approx(NORMS[norm](singular_values(D - result.solution)))
    assert result.details.error == pytest.approx(result.value ** (0.5 if norm == "fro" else 1))


@pytest.mark.parametrize("norm", ["fro", "spectral", "nuclear", ("kyfan", 2), ("schatten", 2)])
def test_the_cvxpy_problem_has_the_same_value(normal, norm):
    model = lr.approximation(normal(5, 4), 1, norm=norm)
    value = model.solve().value
    assert model.problem.objective.value == pytest.approx(value)
    assert model.problem.objective.is_dcp() and model.problem.constraints[-1].value()


@pytest.fixture(scope="module")
def large():
    A = scipy.sparse.random_array((900, 500), density=0.02, rng=0, format="csr")
    return A, singular_values(A.toarray())


@pytest.mark.parametrize(
    ("norm", "wrap"),
    [
        ("fro", lambda A: A),
        ("fro", lambda A: 1e10j * A.T),
        ("fro", lambda A: A.toarray()),
        ("fro", aslinearoperator),
        ("spectral", lambda A: aslinearoperator(1e-8 * A.T)),
        (("kyfan", 2), lambda A: A),
    ],
)
def test_large_data_are_certified_without_a_full_svd(large, norm, wrap):
    A, s = large
    result = lr.approximation(wrap(A), 4, norm=norm).solve()
    best = NORMS[norm](s[4:] * result.factors.s[0] / s[0])
    assert not result.outcome.form.factorised
    assert result.status == "optimal"
    assert result.bound <= best * (1 + 1e-12) and best <= result.value * (1 + 1e-12)
    assert result.details.unique is (norm == "fro")


@pytest.mark.parametrize("norm", ["fro", "spectral"])
@pytest.mark.parametrize("diagonal", [[3.0, 2.0], [1.0] * 700, [0.0], [1e6, 3, 2, 1, 0.5]], ids=len)
def test_large_data_with_degenerate_spectra(norm, diagonal):
    s = np.pad(diagonal, (0, 700 - len(diagonal)))
    result = lr.approximation(scipy.sparse.diags_array(s), 3, norm=norm).solve()
    assert result.status == "optimal"
    assert result.value == pytest.approx(NORMS[norm](s[3:]), abs=1e-3 if s[0] > 10 else 1e-12, rel=1e-6)


def test_a_missed_singular_vector_is_not_certified(large):
    A, s = large
    form = Unitary(Implicit.of(A.toarray()), 4)
    U, _, Vh = np.linalg.svd(A.toarray(), full_matrices=False)
    keep = [0, 1, 2, 4]  # an invariant subspace, so no residual gives it away
    X, rng = LowRank(U[:, keep], s[keep], Vh[keep].T), np.random.default_rng(0)
    lower = unitary.lower(form, Candidate(X, Vh[[*keep, 5, 6]].T), 1e-6, rng, lambda _: True)
    assert lower.bound <= np.sum(s[4:] ** 2) < unitary.upper(form, X, 1e-6).value
    assert (ceilings(form.operator, rng.standard_normal((500, 9)), 4, 1e-6, rng)[0] >= s[:5]).all()
    assert unitary.upper(form, LowRank(U[:, :5], s[:5], Vh[:5].T), 1e-6).value == np.inf


@pytest.mark.parametrize(
    ("diagonal", "norm", "unique"),
    [
        ([3, 2, 1], "fro", True),
        ([3, 3, 1], "fro", False),
        ([3, 0, 0], "spectral", True),
        ([3, 2, 1], "spectral", False),
        ([3, 2, 1], "nuclear", True),
        ([3, 2, 1], ("kyfan", 2), False),
        ([3, 2, 0], ("kyfan", 2), True),
        ([3, 2, 1], ("kyfan", 3), True),
    ],
)
def test_uniqueness(diagonal, norm, unique):
    D = np.diag(diagonal)
    result = lr.approximation(D, 1, norm=norm).solve()
    verdict = result.uniqueness()
    assert result.details.unique is unique
    assert verdict.status == ("unique" if unique else "not_unique")
    if not unique:
        other = verdict.other_solution
        assert np.linalg.matrix_rank(other) <= 1 and np.linalg.norm(other - result.solution) > 0.1
        assert NORMS[norm](singular_values(D - other)) == pytest.approx(result.value)


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 6), st.sampled_from([0, 1e-8, 1, 1e10]), st.data())
def test_degenerate_sizes_and_units(m, n, rank, unit, data):
    D, norm = np.random.default_rng(m).standard_normal((m, n)) * unit, data.draw(st.sampled_from(list(NORMS)))
    result = lr.approximation(D, rank, norm=norm).solve()
    assert result.status == "optimal"
    assert result.value == pytest.approx(
        NORMS[norm](singular_values(D)[rank:]), abs=1e-13 * unit ** (1 + (norm == "fro"))
    )


def test_methods_agree(normal):
    check = lr.approximation(normal(12, 20), 3).cross_check(["svd", "alternating", "varpro"])
    assert check.agree and max(check.distances.values()) < 1e-5


def test_labels_come_out_and_inputs_stay():
    frame = pd.DataFrame([[4.0, 2.0], [2.0, 1.0]], index=["a", "b"], columns=["x", "y"])
    result = lr.approximation(frame, 1).solve()
    pd.testing.assert_frame_equal(result.solution, frame)
    assert result.predict("b", "x") == pytest.approx(2)
    sparse = scipy.sparse.csr_array(frame.to_numpy())
    model = lr.approximation(sparse, 1)
    sparse.data[:] = 0
    assert model.solve().solution == pytest.approx(frame.to_numpy())


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (np.eye(2), {"rank": 1.5}, "rank"),
        (np.eye(2), {"rank": -1}, "rank"),
        (np.eye(2), {"norm": "l7"}, "norm must be one of"),
        (np.eye(2), {"norm": ("schatten", 0.5)}, "at least 1"),
        (np.eye(2), {"norm": ("kyfan", 0)}, "kyfan"),
        (np.eye(2), {"norm": ("lp", 0.5)}, "lp"),
        (np.eye(2), {"norm": "nuclear", "weights": np.eye(2)}, "every entry"),
        ([[1, np.nan]], {"norm": "spectral"}, "every entry"),
        ([[1, np.inf]], {}, r"inf at \(0, 1\)"),
        ([[np.nan]], {}, "no observed"),
        ([["a"]], {}, "numbers"),
        (scipy.sparse.csr_array([[1, np.nan]]), {}, r"nan at \(0, 1\)"),
        (LinearOperator((2, 2), matvec=lambda x: x), {}, "rmatvec"),
    ],
)
def test_bad_input(data, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lr.approximation(data, **{"rank": 1} | arguments)


def test_conic_refuses_a_rank_limit():
    with pytest.raises(ValueError, match="relax"):
        lr.approximation(np.eye(2), 1).solve(method="conic")


@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array, scipy.sparse.linalg.aslinearoperator])
def test_models_and_results_pickle(wrap):
    model = pickle.loads(pickle.dumps(lr.approximation(wrap(np.diag([3.0, 2, 1])), 1)))
    result = pickle.loads(pickle.dumps(model.solve()))
    assert result.value == pytest.approx(5) == pickle.loads(pickle.dumps(model)).solve().value


def test_a_wrong_adjoint_is_refused():
    A = np.array([[1, 2j], [3, 4]])
    with pytest.raises(ValueError, match="conjugate transpose"):
        lr.approximation(scipy.sparse.linalg.LinearOperator((2, 2), A.dot, A.T.dot), 1)


@pytest.mark.parametrize("norm", ["l0", ("schatten", 3)])
def test_what_cvxpy_cannot_express_is_named(norm):
    model = lr.approximation(np.eye(2), 1, norm=norm)
    with pytest.raises(ValueError, match=r"cannot express.*subject_to"):
        model.subject_to(model.variable >= 0)
