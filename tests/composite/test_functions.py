"""Each function's value, proximal point and conjugate fit together, as Fenchel's inequality demands."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrmodel.general.composite.form import Term
from lrmodel.general.composite.functions import base
from lrmodel.general.composite.functions.box import Box
from lrmodel.general.composite.functions.eigenvalues import NegativeLogDet, SemidefiniteTrace
from lrmodel.general.composite.functions.exponential import Entropy, ExponentialLoss
from lrmodel.general.composite.functions.logarithm import NegativeLog
from lrmodel.general.composite.functions.logistic import Logistic
from lrmodel.general.composite.functions.norms import NormBall, NormPenalty, RowBalls, RowNorms
from lrmodel.general.composite.functions.piecewise_linear import PiecewiseLinear
from lrmodel.general.composite.functions.powers import AbsolutePower
from lrmodel.general.composite.functions.softmax import LogSumExp
from lrmodel.general.composite.functions.squares import Huber, SumOfSquares
from lrmodel.general.composite.functions.tilted import Tilted
from lrmodel.general.composite.solvers.paths import AlongPaths, along_paths
from lrmodel.language.affine import Space
from lrmodel.language.norms import Norm
from lrmodel.linalg.layouts import Length, Singular
from lrmodel.linalg.tracking import Tracker

WEIGHTS = np.linspace(0.5, 2, 16)
Z = cp.Variable((4, 4))
z = cp.vec(Z, order="C")


def on_differences(function, differences):
    of = Space([Z]).affine(differences)
    return along_paths(Term(function, of.operator, of.offset))


# Each function with the same in cvxpy: an objective and constraints.
FUNCTIONS = {
    "quantile": (PiecewiseLinear(-0.3 * WEIGHTS, 0.7), cp.sum(cp.maximum(cp.multiply(-0.3 * WEIGHTS, z), 0.7 * z)), []),
    "box": (Box(-WEIGHTS, np.where(WEIGHTS > 1, np.inf, 0)), 0, [z >= -WEIGHTS, z[WEIGHTS <= 1] <= 0]),
    "squares": (SumOfSquares(WEIGHTS), WEIGHTS @ z**2, []),
    "Huber": (Huber(WEIGHTS, 0.4), WEIGHTS @ cp.huber(z, 0.4), []),
    "logistic": (Logistic(WEIGHTS), WEIGHTS @ cp.logistic(z), []),
    "exponential": (ExponentialLoss(WEIGHTS), WEIGHTS @ cp.exp(z), []),
    "entropy": (Entropy(WEIGHTS), -WEIGHTS @ cp.entr(z), []),
    "log": (NegativeLog(WEIGHTS - 0.5), -(WEIGHTS - 0.5) @ cp.log(z), []),
    "softmax": (LogSumExp(WEIGHTS[:4, None]), WEIGHTS[:4] @ cp.log_sum_exp(Z, axis=1), []),
    "log_det": (NegativeLogDet(2.0), -2 * cp.log_det((Z + Z.T) / 2), []),
    "semidefinite": (SemidefiniteTrace(0.5), 0.5 * cp.trace(Z), [Z >> 0]),
    "nuclear": (NormPenalty(Norm(Singular((4, 4))), 1.5), 1.5 * cp.normNuc(Z), []),
    "spectral": (NormPenalty(Norm(Singular((4, 4)), sums=False), 1.5), 1.5 * cp.sigma_max(Z), []),
    "ball": (NormBall(Norm(Length((16,))), 2.0), 0, [cp.norm(z) <= 2]),
    "rows": (RowNorms(WEIGHTS[:4]), WEIGHTS[:4] @ cp.norm(Z, axis=1), []),
    "row balls": (RowBalls(4 * WEIGHTS[:4]), 0, [cp.norm(Z, axis=1) <= 4 * WEIGHTS[:4]]),
    "power 1.5": (AbsolutePower(WEIGHTS, 1.5), WEIGHTS @ cp.abs(z) ** 1.5, []),
    "power 4": (AbsolutePower(WEIGHTS, 4), WEIGHTS @ z**4, []),
    "squared hinge": (AbsolutePower(WEIGHTS, 2, one_sided=True), WEIGHTS @ cp.pos(z) ** 2, []),
    "Poisson": (Tilted(ExponentialLoss(1.0), -WEIGHTS), cp.sum(cp.exp(z)) - WEIGHTS @ z, []),
    "variation": (
        on_differences(PiecewiseLinear(-0.2, 0.6), Z[:, :-1] - Z[:, 1:]).function,
        cp.sum(cp.scalene(Z[:, :-1] - Z[:, 1:], 0.6, 0.2)),
        [],
    ),
    "monotone": (
        on_differences(Box(np.zeros(12), np.full(12, np.inf)), 3 * cp.diff(Z, axis=1)).function,
        0,
        [cp.diff(Z, axis=1) >= 0],
    ),
}


def test_every_function_is_here():
    def descendants(cls):
        return {each for sub in cls.__subclasses__() for each in (sub, *descendants(sub))}

    ours = {cls for cls in descendants(base.Function) if cls.__module__.startswith("lrmodel.")} - {base.SmoothFunction}
    assert ours == {type(function) for function, *_ in FUNCTIONS.values()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_proximal_point_is_clarabel_s(name):
    function, objective, constraints = FUNCTIONS[name]
    v = 2 * np.random.default_rng(0).normal(size=16)
    problem = cp.Problem(cp.Minimize(objective + cp.sum_squares(z - v) / (2 * 0.7)), constraints)
    problem.solve(solver="CLARABEL")
    point = function.prox(v, 0.7)
    np.testing.assert_allclose(point, z.value, atol=2e-3)
    assert function.value(point) + np.sum((point - v) ** 2) / 1.4 == pytest.approx(problem.solution.opt_val, rel=1e-6)


@pytest.mark.parametrize("name", FUNCTIONS)
@given(seed=st.integers(0, 10**6), step=st.floats(0.05, 20))
def test_fenchel_s_inequality_holds_and_is_tight_at_a_subgradient(name, seed, step):
    function, rng = FUNCTIONS[name][0], np.random.default_rng(seed)
    v, other, wild = 3 * rng.normal(size=(3, 16))
    point = function.prox(v, step)
    y = function.into_domain((v - point) / step)
    assert function.value(point) + function.conjugate(y) == pytest.approx(y @ point, rel=1e-7, abs=1e-7)
    with np.errstate(all="ignore"):
        if function.bounded_below:
            np.testing.assert_allclose(function.into_domain(y / 3), y / 3, atol=1e-12)
            assert np.isfinite(function.conjugate(y / 3))
        for multiplier in (y, function.into_domain(wild)):
            for somewhere in (point, function.prox(other, step), function.prox(10 * other, step)):
                assert function.value(somewhere) + function.conjugate(multiplier) >= multiplier @ somewhere - 1e-7


@pytest.mark.parametrize("name", [name for name, (function, *_) in FUNCTIONS.items() if function.smooth])
def test_the_gradient_is_the_value_s(name):
    function, (point, direction) = FUNCTIONS[name][0], np.random.default_rng(2).normal(size=(2, 16))
    slope = (function.value(point + 1e-6 * direction) - function.value(point - 1e-6 * direction)) / 2e-6
    assert function.derivatives(point)[0] @ direction == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize("name", [name for name, (function, *_) in FUNCTIONS.items() if function.coercive])
def test_the_gauge_scales_any_multiplier_just_into_the_domain(name):
    function, Y = FUNCTIONS[name][0], 5 * np.random.default_rng(1).normal(size=(4, 4))
    y = (Y + Y.T).ravel()
    gauge = function.gauge(y)
    inside = y / (gauge or 1)
    np.testing.assert_allclose(function.into_domain(inside), inside, atol=1e-12)
    assert not gauge or not np.allclose(function.into_domain(1.01 * inside), 1.01 * inside, atol=1e-6)


@pytest.mark.parametrize("differences", [cp.diff(Z, axis=0), Z[:, :-1] - Z[:, 1:], cp.diff(z), cp.diff(Z.T, axis=1)])
def test_differences_along_any_axis_are_found_with_their_multipliers(differences):
    of, rng = Space([Z]).affine(differences), np.random.default_rng(0)
    term = on_differences(PiecewiseLinear(-1.0, 2.0), differences)
    assert isinstance(term.function, AlongPaths)
    x, u = rng.normal(size=16), rng.normal(size=differences.size)
    assert term.function.value(term(x)) == pytest.approx(np.maximum(-of(x), 2 * of(x)).sum())
    np.testing.assert_allclose(term.adjoint(term.function.subgradient(u)), u @ of.matrix, atol=1e-12)
    np.testing.assert_allclose(term.function.multipliers(term.function.subgradient(u)), u, atol=1e-12)


@pytest.mark.parametrize("shift", [0, -3], ids=["semidefinite", "indefinite"])
def test_tracked_eigenpairs_become_exact_as_the_matrices_settle(shift):
    rng, tracker = np.random.default_rng(0), Tracker()
    Q, noise = np.linalg.qr(rng.normal(size=(60, 60)))[0], rng.normal(size=(60, 60))
    H = (Q * (shift + np.r_[50, 20, 9, 6, rng.uniform(1, 4.5, 56)])) @ Q.T
    for k in range(60):
        values, _, V = tracker(H + 0.01 * 0.6**k * (noise + noise.T), lambda values: np.maximum(values - 5 - shift, 0))
    assert V.shape[1] < 20
    np.testing.assert_allclose((V[:, :4] * values[:4]) @ V[:, :4].T, H @ Q[:, :4] @ Q[:, :4].T, atol=1e-9)
