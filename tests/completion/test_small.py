"""What serves small completions: Newton's method, dense arithmetic, and folds in a stack."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lrmodel as lr
from lrmodel.core.held_out.splits import hold_out
from lrmodel.linalg import pattern
from lrmodel.linalg.arrays import as_real, gaussian
from lrmodel.linalg.shrinkage import Shrinkage
from lrmodel.models.completion.solvers import newton
from tests.completion.common import MODELS, gappy


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("threshold", [0.01, 2.5, 100])
def test_the_derivative_of_shrinkage_is_that_of_finite_differences(dtype, threshold):
    rng = np.random.default_rng(0)
    A, where = gaussian(rng, (7, 4), dtype), np.nonzero(rng.random((7, 4)) < 0.6)
    H = np.zeros_like(A)
    H[where] = gaussian(rng, A.shape, dtype)[where]
    ahead, behind = (Shrinkage(A + h * H, threshold).X.dense()[where] for h in (1e-6, -1e-6))
    ours = Shrinkage(A, threshold).derivative(*where) @ as_real(H[where])
    assert_allclose(ours, as_real(ahead - behind) / 2e-6, atol=1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_newton_needs_no_help_with_an_ordinary_problem(name, monkeypatch):
    monkeypatch.delattr(newton, "factored")
    for seed in range(5):
        assert lr.completion(gappy(10, 10, seed=seed)[0], **MODELS[name]).solve(tol=1e-9).status == "optimal"


@pytest.mark.parametrize("name", MODELS)
def test_newton_hands_over_what_it_cannot_finish(name, monkeypatch):
    model = lr.completion(gappy()[0], **MODELS[name])
    expected = model.solve().value
    monkeypatch.setattr(newton, "_PATIENCE", 1)
    result = model.solve()
    assert (result.status, result.value) == ("optimal", pytest.approx(expected, rel=1e-6))


def test_newton_refuses_many_observations():
    with pytest.raises(lr.TooLargeError, match='method="factored"'):
        lr.completion(gappy(80, 80)[0]).solve(method="newton")


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", MODELS)
def test_compiled_and_dense_arithmetic_agree(name, dtype, monkeypatch):
    data = gappy(12, 9, dtype=dtype)[0]
    weights = np.random.default_rng(0).uniform(0.5, 9, data.shape) if name in ("penalised", "ball") else None
    dense = lr.completion(data, weights=weights, **MODELS[name]).solve(method="factored")
    monkeypatch.setattr(pattern, "SMALL_CELLS", 0)
    compiled = lr.completion(data, weights=weights, **MODELS[name]).solve(method="factored")
    assert (compiled.status, compiled.value) == ("optimal", pytest.approx(dense.value, rel=1e-6))


@pytest.mark.parametrize(
    ("data", "weighted"),
    [
        (gappy(10, 10, seed=1)[0], False),
        (gappy(6, 20, dtype=complex)[0], True),
        (gappy(14, 8)[0] + 1000, False),
        (np.vstack([gappy(9, 9, noise=0)[0], np.full(9, np.nan)]) * 1e-8, True),
    ],
    ids=["plain", "wide, complex", "offset", "tiny, with an empty row"],
)
def test_a_stack_of_folds_gives_the_errors_of_certified_solves(data, weighted):
    weights = np.random.default_rng(1).uniform(1, 30, data.shape) if weighted else np.ones(data.shape)
    model, seen = lr.completion(data, penalty="auto", weights=weights if weighted else None), ~np.isnan(data)
    path, masks = model.path(), hold_out(model._form.pattern, model._form.values, np.random.default_rng([0, 2]))
    for k in (1, path.best):
        squares = total = 0
        for mask in masks:
            held = np.zeros_like(seen)
            held[seen] = mask
            penalty = path.penalties[k] * np.sqrt(1 - mask.mean())
            fit = lr.completion(np.where(held, np.nan, data), penalty=penalty, weights=weights).solve(tol=1e-9)
            squares, total = (
                squares + (weights * abs(fit.solution - data) ** 2)[held].sum(),
                total + weights[held].sum(),
            )
        assert path.errors[k] == pytest.approx(np.sqrt(squares / total), rel=0.02)
        assert model.path([path.penalties[k]]).error == pytest.approx(path.errors[k], rel=0.02)


def test_a_small_table_is_completed_without_numba(tmp_path):
    np.save(tmp_path / "data.npy", gappy(40, 12)[0])
    code = "import sys; sys.modules['numba'] = None; import lrmodel.cli; lrmodel.cli.main()"
    run = subprocess.run([sys.executable, "-c", code, "complete", "data.npy", "-o", "a.csv"], cwd=tmp_path, check=False)
    assert run.returncode == 0


def test_uniqueness_does_not_rest_on_newtons_extreme_dual_point():
    for seed in range(12):
        model = lr.completion(gappy(6, 6, rank=1 + seed % 2, share=0.6, noise=0, seed=seed)[0])
        ours, theirs = (model.solve(method=method).uniqueness() for method in ("newton", "factored"))
        assert (ours.radius is None) == (theirs.radius is None)


def test_the_default_method_suits_the_problem():
    sparse = np.where(np.eye(60) + np.eye(60, k=1), 1.0, np.nan)
    assert lr.completion(sparse).solve().method == "factored"
    data = gappy(40, 30)[0]
    assert [lr.completion(data, surrogate=lr.SVT(tau)).solve().method for tau in (0.1, None)] == ["svt", "factored"]


def test_a_zero_start_suits_any_unit():
    assert lr.completion(gappy()[0] * 1e-60).solve(start=np.zeros((9, 7))).status == "optimal"


@pytest.mark.parametrize("shape", [(12, 9), (10, 10), (90, 70)])
def test_the_transpose_gets_the_same_penalty(shape):
    data = gappy(*shape)[0]
    ours, turned = (lr.completion(each, penalty="auto").solve().details for each in (data, data.T))
    assert turned.penalty == pytest.approx(ours.penalty, rel=1e-3)
    assert turned.held_out_error == pytest.approx(ours.held_out_error, rel=1e-2)
