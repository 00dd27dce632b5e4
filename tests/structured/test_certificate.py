from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lrmodel as lr
from lrmodel.core.form import Candidate
from lrmodel.core.solver import Request
from lrmodel.core.tolerance import Tolerance
from lrmodel.linalg.modes import Modes
from lrmodel.linalg.subspaces import Multiples
from lrmodel.models.structured import certificate as certificate
from lrmodel.models.structured.form.problem import Fit
from lrmodel.models.structured.solvers.search import Search
from tests.structured.helpers import SEQUENCE, cosine, hankel_model, rank_error


@pytest.fixture(scope="module")
def lifted():
    return hankel_model(SEQUENCE, 3).solve().outcome


@pytest.fixture(scope="module")
def perspective():
    return hankel_model(cosine(60, 0.05), 2).solve().outcome


def bound(outcome, **changes):
    dual = replace(outcome.lower.dual, **changes)
    return certificate.lower(outcome.form, Candidate(None, dual), 1e-6, None, None).bound


@given(st.integers(0, 10**6), st.floats(-8, 1))
def test_no_dual_point_passes_the_optimum(lifted, perspective, seed, exponent):
    rng, size = np.random.default_rng(seed), 10.0**exponent
    skew, shift = lifted.lower.dual.skew, perspective.lower.dual.shift
    noise = size * rng.standard_normal(skew.shape)
    assert bound(lifted, skew=skew + noise + size * np.eye(len(skew)), level=lifted.lower.dual.level + size) <= (
        lifted.upper.value
    )
    assert bound(perspective, shift=shift + size * rng.standard_normal(shift.shape)) <= perspective.upper.value


def test_unusable_dual_points_give_zero(lifted, perspective):
    assert bound(lifted, skew=np.nan * lifted.lower.dual.skew) == 0
    assert bound(perspective, shift=np.nan * perspective.lower.dual.shift) == 0
    assert certificate.lower(lifted.form, Candidate(None, perspective.lower.dual), 1e-6, None, None).bound == 0


def test_points_are_refused(lifted):
    form, fit = lifted.form, lifted.upper.point
    assert certificate.upper(form, fit, 1e-6).value == lifted.upper.value
    four = Modes(np.append(fit.model.poles, 0.5), True, 9)
    projected = Search(form, Request(Tolerance(), None, 1)).space.at(four, 1e-14).fit()
    cheaper = Fit(0.99 * fit.values + 0.01 * form.data, fit.model)
    for point in (
        Fit(fit.values),
        projected,
        cheaper,
        Fit(form.data, np.ones((1, 4))),
        Fit(form.data, np.zeros((1, 4))),
    ):
        assert certificate.upper(form, point, 1e-6).value == np.inf


def test_a_kernel_that_rounding_decides_is_refused():
    t = np.arange(3000)
    form = hankel_model(np.sin(1e-3 * t) + np.sin(2e-3 * t) + np.sin(3e-3 * t), 4).solve(restarts=0).outcome.form
    kernel = np.poly(np.exp([1e-3j, -1e-3j, 2e-3j, -2e-3j])).real[None]
    assert abs(kernel @ form.wide(form.data)).max() < 1e-10
    assert certificate.upper(form, Fit(form.data, kernel), 1e-6).value == np.inf


def test_the_relaxation_finds_what_one_descent_misses():
    for seed in range(20):
        model = hankel_model(np.random.default_rng(seed).standard_normal(14), 2)
        local = model.solve(restarts=0, options={"lifted": False})
        if (best := model.solve(restarts=1)).value < 0.99 * local.value:
            assert best.status == "optimal"
            assert model.solve(restarts=0).status == "feasible"
            return
    pytest.fail("every first descent was the best")


PAIRS = np.array([0.5 + 0.6j, 0.52 + 0.61j, 0.9 + 0.01j])
POLES = np.concatenate([PAIRS, PAIRS.conj(), [1.5, 1.52, -0.7]])


@pytest.mark.parametrize("kind", ["real poles", "complex poles", "factor", "kernel", "soft kernel", "kernel with gaps"])
def test_derivatives_are_exact(kind, rng):
    p, softness = rng.standard_normal(24) + (0 if kind == "real poles" else 1j * rng.standard_normal(24)), 1e-14
    if "poles" in kind:
        model, point = hankel_model(p, 9, weights=rng.uniform(0.5, 2, 24)), Modes(POLES, kind == "real poles", 24)
    elif kind == "factor":
        model, point = lr.approximate_gcd([p[:10], p[10:]], 3), Multiples(p[:4] / np.linalg.norm(p[:4]))
    else:
        point, softness = p[:8].reshape(2, 4).copy(), 0.3 * (kind == "soft kernel")
        p[5] = np.nan if "gaps" in kind else p[5]
        model = lr.structured(p.reshape(-1, 2), lambda q: lr.hankel(q, 2), 2)
    trial = Search(model._setting.scaled.form, Request(Tolerance(), rng, 1)).space.at(point, softness)
    gradient, _, hessian, scale = trial.expansion()
    step = 1e-4 * rng.standard_normal(len(scale)) / scale
    ahead, behind = trial.moved(step).cost, trial.moved(-step).cost
    assert_allclose(ahead - behind, 4 * gradient @ step, rtol=1e-4)
    assert_allclose(ahead + behind - 2 * trial.cost, 2 * step @ hessian @ step, rtol=1e-3)


@pytest.mark.parametrize(("rank", "relaxation"), [(1, "perspective"), (3, "lifted")])
def test_exact_proofs(rank, relaxation, tmp_path):
    result = hankel_model(SEQUENCE, rank).solve()
    result.prove().save(tmp_path / "proof.json")
    assert result.details.relaxation == relaxation
    assert result.value * (1 - 1e-6) < lr.verify(tmp_path / "proof.json").lower <= result.value


def test_someone_elses_answer():
    model = hankel_model(SEQUENCE, 1)
    answers = model.solve().solution, np.ones(9), SEQUENCE
    assert [model.check(answer).status for answer in answers] == ["optimal", "suboptimal", "violates"]
    t = np.arange(2000)
    slow = np.sin(2e-3 * t) + np.sin(4e-3 * t) + np.sin(7e-3 * t)
    assert rank_error(lr.hankel(slow, 5), 4) < 1e-9
    assert hankel_model(slow, 4).check(slow).status == "violates"


@pytest.mark.parametrize("factor", [1, 2], ids=["poles", "kernel"])
def test_large_filled_values_do_not_excuse_fixed_ones(factor):
    p, weights = np.append([1, 2, 4.1, 8, 16], np.full(60, np.nan)), np.repeat([np.inf, 1], [3, 62])
    model = lr.structured(p, lambda q: factor * lr.hankel(q, 2), 1, weights)
    assert model.solve(restarts=1, options={"lifted": False}).status == "not_found"


@pytest.mark.parametrize("heavy", [1e16, 1e20, 1e30])
def test_one_heavy_weight_acts_like_a_fixed_value(heavy, rng):
    p = rng.standard_normal(14)
    fixed, result = (hankel_model(p, 2, weights=[w] + [1] * 13).solve() for w in (np.inf, heavy))
    assert result.status == fixed.status == "optimal"
    assert result.value == pytest.approx(fixed.value, rel=1e-6) == result.bound
