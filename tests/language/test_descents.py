"""The factored descent, the bound where the gap must stay open, and the exponential cone's projection."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import lrmodel as lr
from lrmodel.general.form.cones import Exponential
from lrmodel.general.solvers import conic


def network(seed, count, reach, noise):
    """Distances up to `reach`, and the cost of the true points."""
    rng = np.random.default_rng(seed)
    true = pdist(rng.random((count, 2)))
    data = np.where(true < reach, true * (1 + noise * rng.standard_normal(len(true))), np.nan)
    return squareform(data), 2 * np.nansum((data**2 - true**2) ** 2)


def test_an_open_gap_gets_the_relaxation_s_bound_without_a_conic_solver(monkeypatch):
    data, planted = network(5, 30, 0.4, 0.1)
    relaxed = lr.distance_completion(data).solve(method="conic", solver="CLARABEL").value
    monkeypatch.delattr(conic, "candidates")
    result = lr.distance_completion(data, 2).solve()
    assert result.value < planted
    assert relaxed - 0.01 * (result.value - relaxed) <= result.bound <= relaxed


@pytest.mark.parametrize("scale", [1e-8, 1.0, 1e10])
def test_a_sparse_network_does_not_fold(scale):
    data, _ = network(10, 45, 0.3, 0)
    result = lr.distance_completion(scale * data, 2).solve()
    assert result.status == "optimal"
    assert np.nanmax(abs(result.details.distances / scale - data)) < 1e-7


@pytest.mark.parametrize("is_complex", [False, True])
def test_a_semidefinite_matrix_from_quadratic_measurements(is_complex):
    rng = np.random.default_rng(0)
    A, g = (rng.standard_normal((*shape, 2)) @ [1, 1j if is_complex else 0] for shape in ((30, 6), (6,)))
    measured = abs(A @ g) ** 2 + rng.standard_normal(30)
    Z = cp.Variable((6, 6), hermitian=True) if is_complex else cp.Variable((6, 6), symmetric=True)
    fitted = cp.sum(cp.multiply(A @ Z, A.conj()), axis=1)
    misfit = cp.sum_squares((cp.real(fitted) if is_complex else fitted) - measured)
    result = lr.solve(cp.Problem(cp.Minimize(misfit), [Z >> 0, lr.rank(Z) <= 1]))
    errors = ((A @ Z.value) * A.conj()).sum(axis=1).real - measured
    assert result.bound <= result.value < np.sum((abs(A @ g) ** 2 - measured) ** 2)
    assert np.abs((A.conj().T * errors) @ A @ Z.value).max() < 1e-5 * np.abs(Z.value).max()  # stationary


def test_the_exponential_projection_undoes_a_step_along_the_normal():
    rng = np.random.default_rng(0)
    a = rng.uniform(-8, 8, 2000)
    rays = np.stack([a, np.ones_like(a), np.exp(a)]), np.stack([np.ones_like(a), 1 - a, -np.exp(-a)])
    point, normal = (ray / np.linalg.norm(ray, axis=0) * 10 ** rng.uniform(-2, 0, len(a)) for ray in rays)
    assert np.abs(Exponential().project((point + normal).T.ravel()) - point.T.ravel()).max() < 1e-11
