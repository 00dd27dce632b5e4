"""Weights and entries of very different sizes change neither the answer nor what is claimed of it."""

import numpy as np
import pytest
import scipy.sparse

import lrmodel as lr

RNG = np.random.default_rng(5)
D = RNG.standard_normal((8, 2)) @ RNG.standard_normal((2, 6)) + 0.1 * RNG.standard_normal((8, 6))
PRECISION = np.linalg.inv(0.8 ** abs(np.subtract.outer(range(6), range(6))))


def with_corner(A, value):
    A = np.broadcast_to(A, D.shape).astype(float)
    A[0, 0] = value
    return A


@pytest.mark.parametrize("norm", ["fro", "l1", "max"])
def test_a_huge_entry_of_negligible_weight_is_a_gap(norm):
    result = lr.approximation(with_corner(D, 1e12), 2, with_corner(1, 1e-40), norm=norm).solve()
    gap = lr.approximation(with_corner(D, np.nan), 2, norm=norm).solve()
    assert result.status == "feasible" and result.value == pytest.approx(gap.value, rel=1e-4)


def test_a_huge_entry_does_not_loosen_the_fixed_ones():
    data, W = np.array([[1, 0, 1e14], [0, 1, 1]]), np.array([[np.inf, np.inf, 1e-40], [np.inf, np.inf, 1]])
    assert lr.approximation(data, 1, W).solve(restarts=0).status == "not_found"


@pytest.mark.parametrize("norm", ["l1", "max"])
def test_a_heavy_weight_excuses_nothing(norm):
    result = lr.approximation(D, 2, with_corner(1, 1e14), norm=norm).solve(restarts=0)
    assert result.status == "feasible" and result.gap > 0.5


def test_heavy_weights_on_most_entries_excuse_nothing():
    W = np.ones(D.shape)
    W[:3] = W[:, 0] = 1e14
    data = D.copy()
    data[2] = data[0] + data[1]
    result = lr.approximation(data, 2, W).solve(restarts=0)
    assert result.gap == pytest.approx(1 - result.bound / result.value, abs=1e-9)


def test_a_very_heavy_weight_acts_like_a_fixed_entry():
    heavy, fixed = (lr.approximation(D, 2, with_corner(1, w)).solve() for w in (1e20, np.inf))
    assert heavy.value == pytest.approx(fixed.value)


@pytest.mark.parametrize("data", [D, with_corner(D, np.nan)], ids=["full", "gap"])
def test_the_units_of_columns_do_not_matter(data):
    units = np.geomspace(1e-5, 1e5, 6)
    B = PRECISION / np.outer(units, units)
    result = lr.approximation(data * units, 2, weight_matrix=(None, B)).solve(restarts=1)
    plain = lr.approximation(data, 2, weight_matrix=(None, PRECISION)).solve(restarts=1)
    assert result.status == plain.status and result.value == pytest.approx(plain.value)
    assert result.solution / units == pytest.approx(plain.solution, abs=1e-4)


def test_light_rows_of_a_factor_still_count():
    a = np.array([1e18, 1e18, 1, 1, 1, 1, 1, 1])
    result = lr.approximation(D, 2, weight_matrix=(a, None)).solve()
    best = np.linalg.lstsq(D[:2].T, D[2:].T)[1].sum()
    assert result.bound <= result.value == pytest.approx(best) == a @ ((D - result.solution) ** 2).sum(axis=1)
    with pytest.raises(ValueError, match="semidefinite"):
        lr.approximation(D, 2, weight_matrix=(None, [1, 1, 1, 1, 1, -1e-10]))


def test_an_offset_does_not_hide_the_error_of_a_sketch():
    M = 1e9 + np.random.default_rng(0).standard_normal((200, 60))
    U, s, Vh = (sketched := lr.sketch(M, 3)).factors
    assert sketched.error == pytest.approx(np.linalg.norm(M - (U * s) @ Vh), rel=1e-5)


def test_exact_sparse_data_too_large_to_sum_stay_optimal():
    u, v = (scipy.sparse.random_array((size, 2), density=0.01, rng=size) for size in (9000, 8000))
    result = lr.approximation(u @ v.T, 2).solve()
    assert result.status == "optimal" and result.details.error < 1e-12


@pytest.mark.parametrize("unit", [1e5, 1e8])
def test_one_huge_column_hides_no_other(unit):
    A = scipy.sparse.random_array((900, 500), density=0.02, rng=0) * np.r_[unit, np.ones(499)]
    best = np.linalg.norm(np.linalg.svd(A.toarray(), compute_uv=False)[4:])
    result, (U, s, Vh) = lr.approximation(A, 4).solve(), lr.sketch(A, 4).factors
    assert result.status == "optimal" and result.details.error == pytest.approx(best)
    assert len(s) == 4 and np.linalg.norm(A.toarray() - (U * s) @ Vh) < 1.01 * best
