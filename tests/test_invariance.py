"""For every model: units, transposition, permutation, containers and dtypes change only what they must."""

import pickle
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lrmodel as lr


def matrix(rng, gaps=0.0, m=8, n=6):
    """Near rank 2, in numbers that single precision holds exactly."""
    M = rng.standard_normal((m, 2)) @ rng.standard_normal((2, n)) + 0.05 * rng.standard_normal((m, n))
    return np.where(rng.random((m, n)) < gaps, np.nan, M).astype(np.float32).astype(float)


def gappy(rng):
    return matrix(rng, 0.15)


def series(rng):
    return np.float32(np.cos(0.8 * np.arange(14)) + 0.05 * rng.standard_normal(14)).astype(float)


def distances(rng):
    points = rng.random((6, 2))
    return np.float32(np.linalg.norm(points[:, None] - points, axis=2) ** 0.9).astype(float)


def circle(rng):
    angles = rng.uniform(0, 6, 9)
    return np.float32(np.column_stack([np.cos(angles), np.sin(angles)]) + 0.02 * rng.standard_normal((9, 2))).astype(
        float
    )


def _transposed(data, rng):
    return rng.permutation(data).T


def _rows(data, rng):
    return rng.permutation(data)


def _reversed(data, rng):
    return data[::-1]


def _relabelled(data, rng):
    order = rng.permutation(len(data))
    return data[order][:, order]


def _nonnegative(data, unit):
    model = lr.approximation(data, 2)
    return model.subject_to(model.variable >= -unit)


class Case(NamedTuple):
    data: object
    model: object  # of the data and their unit
    degree: int | None  # the objective goes with this power of the unit; None if the model has a unit of its own
    symmetry: object
    tolerance: float = 1e-5


CASES = {
    "exact": Case(gappy, lambda d, u: lr.completion(d), 1, _transposed),
    "penalised": Case(gappy, lambda d, u: lr.completion(d, penalty=0.3 * u, center="mean"), 2, _transposed),
    "ball": Case(gappy, lambda d, u: lr.completion(d, max_residual=0.3 * u), 1, _transposed),
    "svt": Case(gappy, lambda d, u: lr.completion(d, surrogate=lr.SVT(5 * u)), 2, _transposed),
    "log-det": Case(gappy, lambda d, u: lr.completion(d, surrogate=lr.LogDet(u)), 0, _transposed),
    "rank": Case(gappy, lambda d, u: lr.completion(d, rank=2, ridge=0.01), 2, _transposed),
    "frobenius": Case(matrix, lambda d, u: lr.approximation(d, 2), 2, _transposed),
    "ky fan": Case(matrix, lambda d, u: lr.approximation(d, 2, norm=("kyfan", 2)), 1, _transposed),
    "l3": Case(matrix, lambda d, u: lr.approximation(d, 2, norm=("lp", 3)), 3, _transposed, 1e-3),
    "bounded": Case(matrix, _nonnegative, 2, _transposed),
    "robust": Case(gappy, lambda d, u: lr.robust_pca(d), 1, _transposed),
    "correlation": Case(lambda rng: matrix(rng, m=6) / 4, lambda d, u: lr.nearest_correlation(d), None, _relabelled),
    "distances": Case(distances, lambda d, u: lr.distance_completion(d, 2), 4, _relabelled),
    "levels": Case(lambda rng: np.sign(gappy(rng)), lambda d, u: lr.categorical_completion(d, penalty=0.5), 0, _rows),
    "hankel": Case(series, lambda d, u: lr.structured(d, lambda p: lr.hankel(p, 4), 2), 2, _reversed),
    "identify": Case(series, lambda d, u: lr.identify(d, lag=2), 2, _reversed),
    "gcd": Case(
        lambda rng: matrix(rng, m=2, n=4), lambda d, u: lr.approximate_gcd(list(np.asarray(d)), 1), 2, _reversed
    ),
    "tls": Case(matrix, lambda d, u: lr.total_least_squares(*np.split(np.asarray(d), [5], axis=1)), 2, _rows),
    "circle": Case(circle, lambda d, u: lr.algebraic_fit(d, sphere=True), 2, _rows),
}


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), exponent=st.sampled_from([-8, 8, -3.3, 5.7]))
def test_the_answer_moves_with_the_data(name, seed, exponent):
    case, rng = CASES[name], np.random.default_rng(seed)
    data, unit = case.data(rng), 1.0 if case.degree is None else 10.0**exponent
    plain = case.model(data, 1.0).solve()
    moved = case.model(unit * case.symmetry(data, rng), unit).solve()
    boxed = case.model((pd.DataFrame if data.ndim == 2 else pd.Series)(data.astype(np.float32)), 1.0).solve()
    factor = unit ** (case.degree or 0)
    assert plain.status in ("optimal", "feasible")
    assert moved.status == boxed.status == plain.status
    assert moved.value / factor == pytest.approx(plain.value, rel=case.tolerance)
    assert boxed.value == pytest.approx(plain.value, rel=case.tolerance)
    assert max(plain.bound, moved.bound / factor) <= min(plain.value, moved.value / factor) * (1 + 1e-7)


@pytest.mark.parametrize("name", CASES)
def test_the_methods_agree_and_the_result_can_be_stored(name):
    case = CASES[name]
    data = case.data(np.random.default_rng(0))
    before, model = data.copy(), case.model(data, 1.0)
    check = model.cross_check()
    assert check.problems in ((), ("only one method fits this model",))
    assert np.array_equal(data, before, equal_nan=True)
    result = model.solve()
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert result.to_dict()["status"] == result.status


@pytest.mark.parametrize("name", [name for name in CASES if name != "circle"])
def test_a_result_knows_only_its_own_variables(name):
    case = CASES[name]
    model, twin = (case.model(case.data(np.random.default_rng(0)), 1.0) for _ in range(2))
    result = model.solve(restarts=0, tol=1e-3)
    assert result[model.variable].shape == model.variable.shape
    for stranger in (cp.Variable(model.variable.shape), twin.variable):
        with pytest.raises(KeyError, match="not a variable"):
            result[stranger]


def _hankel(p, weights):
    return lr.structured(p, lambda q: lr.hankel(q, 3), 2, weights)


def _units(rng, shape):
    return 10 ** rng.uniform(-6, 6, shape)


def _rescaled(build, degree, make=matrix):
    """Rows and columns in other units, with the weights that make up for that."""

    def pair(rng):
        M = make(rng)
        units = _units(rng, (len(M), 1)) * _units(rng, M.shape[1])
        return build(M, np.ones(M.shape)), build(M * units, units**-degree), lambda X: X * units

    return pair


def _shifted(build, make, by_column):
    """An offset that the model takes out."""

    def pair(rng):
        M = np.round(make(rng) * 2**16) / 2**16  # so that adding the offset rounds nothing
        offset = np.round(10 ** rng.uniform(6, 9, M.shape[-1] if by_column else ()))
        return build(M), build(M + offset), lambda X: X + offset

    return pair


def _correlated(rng):
    M, units = matrix(rng), _units(rng, 6)
    precision = np.linalg.inv(0.8 ** abs(np.subtract.outer(range(6), range(6))))
    plain = lr.approximation(M, 2, weight_matrix=(None, precision))
    moved = lr.approximation(M * units, 2, weight_matrix=(None, precision / np.outer(units, units)))
    return plain, moved, lambda X: X * units


def _regression(M, weights):
    return lr.total_least_squares(M[:, :5], M[:, 5], weights=weights)


def _polynomials(rng):
    P, units = matrix(rng, m=2, n=4), _units(rng, (2, 1))
    weights = list(np.ones(4) / units**2)
    return lr.approximate_gcd(list(P), 1), lr.approximate_gcd(list(P * units), 1, weights), None


def _growing(rng):
    """λᵗ·p has the poles of p times λ."""
    p, growth = series(rng), rng.uniform(0.5, 2) ** np.arange(14)
    return _hankel(p, None), _hankel(p * growth, growth**-2), lambda q: q * growth


CHANGES = {
    "squares": _rescaled(lambda M, w: lr.approximation(M, 2, w), 2),
    "gaps": _rescaled(
        lambda M, w: lr.completion(M, rank=2, weights=w, ridge=0), 2, lambda rng: matrix(rng, 0.1, 12, 8)
    ),
    "l1": _rescaled(lambda M, w: lr.approximation(M, 1, w, norm="l1"), 1),
    "l3": _rescaled(lambda M, w: lr.approximation(M, 2, w, norm=("lp", 3)), 3),
    "tls": _rescaled(_regression, 2),
    "correlated": _correlated,
    "gcd": _polynomials,
    "hankel": _growing,
    "exact": _shifted(lambda M: lr.completion(M, center="columns"), gappy, True),
    "penalised": _shifted(lambda M: lr.completion(M, penalty=0.3, center="mean"), gappy, False),
    "ball": _shifted(lambda M: lr.completion(M, max_residual=0.3, center="columns"), gappy, True),
    "svt": _shifted(lambda M: lr.completion(M, surrogate=lr.SVT(5), center="mean"), gappy, False),
    "log-det": _shifted(lambda M: lr.completion(M, surrogate=lr.LogDet(1), center="mean"), gappy, False),
    "ridge": _shifted(lambda M: lr.completion(M, rank=2, ridge=0.01, center="columns"), gappy, True),
    "line": _shifted(lambda P: lr.algebraic_fit(P, 1), circle, True),
    "circle": _shifted(lambda P: lr.algebraic_fit(P, sphere=True), circle, True),
}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("seed", range(2))
def test_units_and_offsets_change_neither_verdict_nor_value(name, seed):
    plain, moved = (model.solve() for model in CHANGES[name](np.random.default_rng(seed))[:2])
    assert moved.status == plain.status != "stopped"
    assert moved.value == pytest.approx(plain.value, rel=1e-5)
    assert max(plain.bound, moved.bound) <= min(plain.value, moved.value) * (1 + 1e-5)


@pytest.mark.parametrize("name", [name for name in CHANGES if name not in ("gcd", "line", "circle")])
def test_nor_do_they_change_the_verdict_on_an_answer(name):
    plain, moved, carry = CHANGES[name](np.random.default_rng(0))
    X = plain.solve(tol=1e-8).solution
    for answer in (X, 1.01 * X):
        assert moved.check(carry(answer)).status == plain.check(answer).status
    assert not plain.check(1.01 * X)


@pytest.mark.parametrize("name", ["robust", "distances", "bounded"])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_one_unit_does_not_change_the_verdict_on_a_declared_model(name, unit):
    case = CASES[name]
    data = case.data(np.random.default_rng(0))
    plain, moved = case.model(data, 1.0), case.model(unit * data, unit)
    X, factor = plain.solve(tol=1e-8).solution, unit ** (2 if name == "distances" else 1)
    for answer in (X, 1.01 * X):
        assert moved.check(factor * answer).status == plain.check(answer).status
    assert plain.check(1.01 * X).status in ("suboptimal", "violates")


def test_the_codes_of_categories_may_have_any_offset_and_unit():
    rng = np.random.default_rng(0)
    levels = np.sign(gappy(rng))
    plain = lr.categorical_completion(levels, penalty=0.5).solve()
    moved = lr.categorical_completion(1e-6 * (levels + 1e9), penalty=0.5).solve()
    assert (moved.status, moved.value) == ("optimal", pytest.approx(plain.value))
