"""The certificates hold for any candidate, and the norm tests refuse false bounds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrmodel as lr
from lrmodel.core import spectral_norm
from lrmodel.core.form import Candidate
from lrmodel.core.spectral_norm import SpectralNorm
from lrmodel.linalg.arrays import gaussian
from lrmodel.linalg.lowrank import LowRank
from lrmodel.linalg.operators import Operator
from lrmodel.linalg.pattern import Pattern
from lrmodel.models.completion import certificate as completion
from tests.completion.common import MODELS, gappy


@given(st.integers(0, 10**6), st.sampled_from(list(MODELS)), st.floats(-9, 1), st.sampled_from([1, 1.001, 3, -1]))
def test_no_damaged_pair_passes_the_optimum(seed, name, damage, stretch):
    rng = np.random.default_rng(seed)
    outcome = lr.completion(gappy(seed=seed % 3)[0], **MODELS[name]).solve(tol=1e-9).outcome
    form, X, y = outcome.form, outcome.upper.point.low_rank, outcome.lower.dual
    X = LowRank(X.U + 10**damage * rng.standard_normal(X.U.shape), X.s / abs(stretch), X.V)  # not even orthonormal
    y = stretch * y + 10**damage * rng.standard_normal(len(y))
    assert completion.upper(form, X, 1e-6).value >= outcome.bound
    assert completion.lower(form, Candidate(X, y), 1e-6, rng, lambda _: True).bound <= outcome.upper.value


def test_a_dual_that_is_not_finite_bounds_nothing():
    outcome = lr.completion(gappy()[0]).solve().outcome
    candidate = Candidate(outcome.upper.point.low_rank, outcome.lower.dual * np.nan)
    lower = completion.lower(outcome.form, candidate, 1e-6, np.random.default_rng(0), lambda _: True)
    assert (lower.bound, lower.evidence) == (-np.inf, "none")


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("evidence", ["float", "probabilistic"])
@pytest.mark.parametrize("hide", [False, True])
def test_norm_tests(dtype, evidence, hide):
    """Even when the hint is an invariant subspace without the top singular vector, which fools a partial SVD."""
    rng, (m, n) = np.random.default_rng(0), (200, 160)
    U, V = (np.linalg.qr(gaussian(rng, (size, n), dtype))[0] for size in (m, n))
    s = np.concatenate([[1 + 1e-5], np.ones(12), np.linspace(0.95, 0, n - 13)])
    pattern = Pattern((m, n), *(index.ravel().astype(np.int32) for index in np.indices((m, n))))
    norm = SpectralNorm(Operator(pattern, ((U * s) @ V.conj().T).ravel()), V[:, int(hide) : 13], rng)
    norm.evidence = spectral_norm.Evidence(evidence)
    assert (norm.estimate < s[0] - 1e-6) == hide
    assert not any(norm.at_most(t) for t in (0.5, 1, 1 + 5e-6, s[0] * (1 - 1e-9)))
    assert norm.at_most(1.01 if hide else s[0] * (1 + 1e-8))


def test_the_svt_bound_for_large_matrices_is_valid_and_closes(monkeypatch):
    data = gappy(150, 140, share=0.4, noise=0)[0]
    exact = lr.completion(data, surrogate=lr.SVT()).solve()
    monkeypatch.setattr(completion, "CHOLESKY_ORDER", 0)
    result = lr.completion(data, surrogate=lr.SVT()).solve()
    assert result.status == "optimal"
    assert result.bound <= exact.value
