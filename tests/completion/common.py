import numpy as np
import pytest

import lrmodel as lr
from lrmodel.core.families import solvers_for
from lrmodel.core.settings import Settings

nan = np.nan
B = np.array([[4, 2], [2, nan]])
Y = np.array([[0.75, 0.5], [0.5, 0]])


def methods(**options):
    """Every method that serves this kind of completion, so that a new solver is tested without a word here."""
    form = lr.completion(B, **options)._pose(Settings(), None, print).form
    return [solver.name for solver in solvers_for(form)]


every_exact_method = pytest.mark.parametrize("method", methods())
every_penalised_method = pytest.mark.parametrize("method", methods(penalty=1))

MODELS = {
    "exact": {},
    "penalised": {"penalty": 0.7},
    "ball": {"max_residual": 0.8},
    "svt": {"surrogate": lr.SVT(6.0)},
}
every_model_and_method = pytest.mark.parametrize(
    ("options", "method"),
    [pytest.param(o, method, id=f"{name}-{method}") for name, o in MODELS.items() for method in methods(**o)],
)


def scaled(options, factor):
    """The options of the same model for data multiplied by `factor`."""
    return {key: lr.SVT(v.tau * factor) if key == "surrogate" else v * factor for key, v in options.items()}


def gappy(m=9, n=7, rank=2, share=0.7, noise=0.1, seed=0, dtype=float):
    rng = np.random.default_rng(seed)

    def draw(*shape):
        return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if dtype is complex else 0)

    truth = draw(m, rank) @ draw(rank, n)
    return np.where(rng.random((m, n)) < share, truth + noise * draw(m, n), nan), truth


def dense_bounds(data, result, weights=1.0):
    """The objective at `solution` and the dual objective at `dual`, from the formulas and full SVDs."""
    X, dual, details = result.solution, result.dual.toarray(), result.details
    observed, values = ~np.isnan(data), np.nan_to_num(data)
    assert not dual[~observed].any()
    weights = np.broadcast_to(weights, data.shape)
    soft = observed & np.isfinite(weights) & (details.model in ("penalised", "noise ball"))
    np.testing.assert_allclose(X[observed & ~soft], data[observed & ~soft], rtol=1e-12, atol=1e-13)
    misfit, spread = np.sum(weights[soft] * abs(X - values)[soft] ** 2), np.sum((abs(dual) ** 2 / weights)[soft])
    nuclear, s, gain = np.linalg.norm(X, "nuc"), np.linalg.svd(dual, compute_uv=False), np.vdot(values, dual).real
    if details.model == "SVT":
        shrunk = np.maximum(s - details.tau, 0)
        return details.tau * nuclear + 0.5 * np.sum(abs(X) ** 2), gain - 0.5 * shrunk @ shrunk
    assert s[0] <= (details.penalty or 1)
    if details.model == "penalised":
        return 0.5 * misfit + details.penalty * nuclear, gain - 0.5 * spread
    assert misfit <= (details.max_residual or 0) ** 2 * (1 + 1e-12)
    return nuclear, gain - (details.max_residual or 0) * np.sqrt(spread)
