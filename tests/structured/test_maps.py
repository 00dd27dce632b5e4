import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose, assert_array_equal

import lrmodel as lr
from lrmodel.language.structures import mosaic_hankel
from lrmodel.models.structured.form.affine import StructureMap
from lrmodel.models.structured.form.shifts import find_polynomials, find_series

P = np.arange(1.0, 8)


def test_scalar_maps_match_scipy():
    assert_array_equal(lr.hankel(P, 3), scipy.linalg.hankel(P[:3], P[2:]))
    assert_array_equal(lr.toeplitz(P, 3), scipy.linalg.toeplitz(P[4:], P[4::-1]))
    assert not np.shares_memory(lr.hankel(P, 1), P)


def test_blocks(rng):
    p = rng.random((4, 2, 3))
    assert_array_equal(lr.hankel(p, 2), np.block([[p[0], p[1], p[2]], [p[1], p[2], p[3]]]))
    assert_array_equal(lr.toeplitz(p, 2), np.block([[p[2], p[1], p[0]], [p[3], p[2], p[1]]]))
    assert_array_equal(lr.hankel(p[:, :, 0], 3), np.column_stack([p[:3, :, 0].ravel(), p[1:, :, 0].ravel()]))


def test_mosaic():
    assert_array_equal(mosaic_hankel([P[:3], P[3:]], 2), [[1, 2, 4, 5, 6], [2, 3, 5, 6, 7]])
    assert_array_equal(mosaic_hankel([[P[:4]], [P[4:]]], [2, 1]), [[1, 2, 3], [2, 3, 4], [5, 6, 7]])
    with pytest.raises(ValueError, match="do not line up"):
        mosaic_hankel([[P[:4]], [P[4:]]], [2, 2])


@pytest.mark.parametrize(
    "structure",
    [
        lambda p: lr.hankel(p, 2),
        lambda p: lr.toeplitz(p[:, 0], 3),
        lambda p: lr.sylvester([p[:, 0], p[:4, 1], p[2:, 1]], 1),
        lambda p: mosaic_hankel([[p[:, 0], p[:3, 1]], [p[1:, 1], p[:2, 0]]], [2, 1]),
    ],
)
def test_expressions_match_arrays(structure, rng):
    p = cp.Variable((5, 2), value=rng.random((5, 2)))
    assert_array_equal(structure(p).value, structure(p.value))


@pytest.mark.parametrize("count", [2, 3])
def test_sylvester_loses_rank_up_to_the_common_degree(count, rng):
    factor = Polynomial(rng.standard_normal(3))
    polynomials = [factor * Polynomial(rng.standard_normal(3 + k)) for k in range(count)]
    matrices = [lr.sylvester(polynomials, degree) for degree in (1, 2, 3)]
    assert [S.shape[1] - np.linalg.matrix_rank(S) for S in matrices] == [2, 1, 0]


def test_numpy_polynomials_are_read_in_ascending_powers():
    given = [np.poly1d([1, -6, 5]), Polynomial([5, -6, 1]).convert(domain=[0, 4])]
    assert_allclose(lr.sylvester(given, 1), lr.sylvester([[5, -6, 1]] * 2, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lr.hankel(P, 8), "exceeds"),
        (lambda: lr.hankel(P, 1.5), "rows"),
        (lambda: lr.toeplitz([], 1), "shape"),
        (lambda: lr.sylvester([P], 1), "two or more"),
        (lambda: lr.sylvester([P, P[:2]], 2), "lowest degree"),
    ],
)
def test_bad_maps(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "function",
    [
        lambda p: lr.hankel(p, 3),
        lambda p: 0.3 * lr.hankel(p, 3) + 7,
        lambda p: np.tril(np.ones((3, 3))) @ lr.hankel(p, 3) - 1j,
        lambda p: lr.hankel(np.diff(p), 2),
    ],
)
def test_a_function_is_read_as_the_same_map(function, rng):
    p = rng.standard_normal(7)
    assert_allclose(StructureMap.of(function, 7, float, 1.0)(p), function(p), atol=1e-14)


def test_series_are_found_only_where_the_window_does_not_matter():
    def lengths(matrix, rank):
        found = find_series(matrix.astype(int), rank)
        return found and [len(part) for part in found.parts]

    p = np.arange(20)
    assert lengths(lr.toeplitz(p, 9), 3) == [20]
    assert lengths(lr.hankel(p.reshape(10, 2), 4), 3) == [10, 10]
    assert lengths(mosaic_hankel([p[:12], p[12:]], 5), 3) == [12, 8]
    assert lengths(mosaic_hankel([p[:12], p[12:]], 6), 3) is None  # the second has only three columns
    assert lengths(lr.hankel(p.reshape(10, 2), 3), 3) is None  # a system with an input
    assert lengths(lr.hankel(p, 3)[:, ::2], 2) is None
    assert lengths(scipy.linalg.circulant(p), 3) is None
    assert lengths(p.reshape(4, 5), 3) is None


def test_polynomials_are_found():
    index = lr.sylvester([np.arange(1, 6), np.arange(6, 10)], 1).astype(int) - 1
    assert [find_polynomials(index.T, rank).degree for rank in (6, 5)] == [1, 2]
    assert find_polynomials(index[:, [0, 2, 1, 3, 4, 5, 6]], 6) is None
