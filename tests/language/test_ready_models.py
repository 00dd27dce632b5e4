"""Correlation matrices, distances and robust PCA."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import distance, procrustes

import lrmodel as lr

HIGHAM = np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]])


@pytest.mark.parametrize(
    ("name", "published"),
    {
        "high02": 0.52779046,
        "tec03": 0.037416673,
        "bhwi01": 0.15055422,
        "mmb13": 30.332357,
        "fing97": 0.049078081,
        "usgs13": 0.055051059,
    }.items(),
)
def test_invalid_correlation_matrices_from_practice(data_dir, name, published):
    result = lr.nearest_correlation(np.loadtxt(data_dir / "correlation" / f"{name}.csv", delimiter=",")).solve()
    assert result.status == "optimal"
    assert result.value**0.5 == pytest.approx(published, rel=1e-6)


def test_gao_and_sun_at_order_500():
    C = 0.5 + 0.5 * np.exp(-0.05 * abs(np.subtract.outer(np.arange(500), np.arange(500))))
    result = lr.nearest_correlation(C, rank=10).solve()
    assert (result.status, result.rank, round(result.value**0.5, 2)) == ("optimal", 10, 38.68)


def test_correlations_with_weights_fixed_entries_and_labels():
    frame, fixed = pd.DataFrame(0.9 * HIGHAM + 0.1 * np.eye(3), list("abc"), list("abc")), np.eye(3, k=1, dtype=bool)
    X = lr.nearest_correlation(frame, fixed=fixed).solve().solution
    assert X.loc["a", "b"] == pytest.approx(0.9)
    assert X.loc["a", "c"] == pytest.approx(2 * 0.9**2 - 1, abs=1e-6)  # the least that keeps it semidefinite
    weighted = lr.nearest_correlation(frame, weights=np.where(HIGHAM, 1e4, 1)).solve().solution
    assert_allclose(weighted, X, atol=2e-3)
    assert lr.nearest_correlation(HIGHAM, fixed=HIGHAM > -1).solve().status == "infeasible"
    with pytest.raises(ValueError, match="square"):
        lr.nearest_correlation(np.ones((2, 3)))


def test_a_complex_correlation_matrix_of_rank_one():
    phases = np.exp(1j * np.arange(4))
    C = np.outer(phases, phases.conj())
    assert_allclose(lr.nearest_correlation(0.7 * C, rank=1).solve().solution, C, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_points_from_some_distances(unit):
    rng = np.random.default_rng(0)
    points = unit * rng.random((12, 2))
    D = distance.cdist(points, points)
    result = lr.distance_completion(np.where(np.triu(rng.random(D.shape) < 0.75), D, np.nan), 2).solve()
    assert result.status == "optimal"
    assert_allclose(result.details.distances, D, atol=1e-5 * unit)
    assert procrustes(points, result.details.points)[2] < 1e-9


def test_road_distances_fit_better_than_by_classical_scaling(data_dir):
    roads = pd.read_csv(data_dir / "distances" / "eurodist.csv", index_col=0)
    squares, centring = roads.to_numpy(float) ** 2, np.eye(21) - 1 / 21
    values, vectors = np.linalg.eigh(-0.5 * centring @ squares @ centring)
    classical = vectors[:, -2:] * np.sqrt(values[-2:])
    result = lr.distance_completion(roads, 2).solve()
    assert result.value == pytest.approx(np.sum((result.details.distances.to_numpy() ** 2 - squares) ** 2))
    assert result.bound <= result.value < np.sum((distance.cdist(classical, classical, "sqeuclidean") - squares) ** 2)
    assert result.details.points.index.equals(roads.index)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[0, -1], [-1, 0]], "negative"),
        ([[1, 1], [1, 0]], "itself"),
        ([[0, 1], [0, 0]], "mirror"),
        ([[0, np.nan], [np.nan, 0]], "no chain"),
    ],
)
def test_what_cannot_be_distances(data, message):
    with pytest.raises(ValueError, match=message):
        lr.distance_completion(data, 2)


def test_robust_pca_with_gaps_recovers_both_parts():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((60, 2)) @ rng.standard_normal((2, 50))
    outliers, observed = (rng.random(truth.shape) < 0.04) * 20.0, rng.random(truth.shape) < 0.9
    result = lr.robust_pca(np.where(observed, truth + outliers, np.nan)).solve()
    assert (result.status, result.rank) == ("optimal", 2)
    assert_allclose(result.solution, truth, atol=1e-4)
    assert np.array_equal(result.details.outliers != 0, (outliers != 0) & observed)


def test_robust_pca_names_what_has_no_data():
    data = pd.DataFrame(np.outer([1.0, 2, 3], [1, 2, 1, 3]), index=list("abc"))
    assert "not estimates" not in str(lr.robust_pca(data).solve())
    data.loc["b"] = data[3] = np.nan
    result = lr.robust_pca(data).solve()
    assert "no data in row 'b'" in str(result) and "no data in column 3" in str(result)
    assert (result.details.empty_rows.tolist(), result.details.empty_columns.tolist()) == ([1], [3])


def test_nearest_correlation_names_what_has_no_data():
    data = np.where(np.eye(4), 1, np.nan)
    assert "no data in rows 0, 1, 2, 3" in str(lr.nearest_correlation(data).solve())
    data[0, 1] = data[2, 1] = 0.5
    assert "no data in row 3:" in str(lr.nearest_correlation(data).solve())
    data[2, 1], data[2, 3] = np.nan, 0.5
    assert "falls into 2 parts" in str(lr.nearest_correlation(data).solve())
    data[3, 0] = 0.5
    assert "not estimates" not in str(lr.nearest_correlation(data).solve())


@pytest.mark.parametrize("shape", [(12, 12), (14, 10)])
def test_robust_pca_takes_a_pair_as_its_two_parts(shape):
    rng = np.random.default_rng(0)
    L, S = np.outer(*(rng.choice([-1.0, 1], size) for size in shape)), 5.0 * np.eye(*shape) * (rng.random(shape) < 0.3)
    model = lr.robust_pca(L + S)
    assert model.check((L, S)).status == model.subject_to(model.variable <= 2).check((L, S)).status == "optimal"
    assert model.check((S, L)).status == "suboptimal"
    assert model.check((L[:, :1] * L[0, 0], L[:1])).status == "optimal"
    assert model.solve(start=(L, S)).status == "optimal"
    with pytest.raises(ValueError, match="pass L alone"):
        model.check((L, 2 * S))
