"""Each block's proximal step and conjugate against their definitions, and the certificate on wrong duals."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrmodel as lr
from lrmodel.core.form import Candidate
from lrmodel.general import certificate as program
from lrmodel.general.form import cones
from lrmodel.general.form.blocks import Ball, Penalty
from lrmodel.general.form.general import DualPoint, Point
from lrmodel.general.solvers import duals
from lrmodel.language.norms import Norm
from lrmodel.linalg.layouts import Eigen, Layout, Length, Singular
from lrmodel.linalg.normal_equations import NormalEquations
from tests.language.random_models import build

LAYOUTS = [Layout((6,)), Layout((3,), True), Length((6,)), Singular((2, 3)), Singular((3, 2), True), Singular((14, 13))]
NORMS = [Norm(layout, sums) for layout in LAYOUTS for sums in (True, False)]
BLOCKS = [
    *((Penalty(norm, 0.7), norm.layout.size) for norm in NORMS),
    *((Ball(norm, 1.3), norm.layout.size) for norm in NORMS),
    *((cones.Epigraph(norm), norm.layout.size + 1) for norm in NORMS),
    *((cones.Semidefinite(layout), layout.size) for layout in (Eigen((3, 3)), Eigen((3, 3), True))),
    (cones.Nonnegative(), 5),
    (cones.Rotated(4), 40),
    (cones.Exponential(), 150),
    (cones.Power(np.linspace(0.1, 0.9, 50)), 150),
]


@pytest.mark.parametrize(("block", "size"), BLOCKS, ids=lambda item: type(item).__name__)
def test_a_proximal_point_and_its_multiplier_meet_fenchel_s_equality(block, size):
    v = 2 * np.random.default_rng(size).standard_normal(size)
    z = block.prox(v, 1.5, 0)
    y = 1.5 * (v - z)
    assert np.abs(block.into_domain(y) - y).max() < 1e-7
    assert block.value(z) + block.conjugate(y) == pytest.approx(y @ z, abs=1e-7)
    objective, constraints = block.declare(cp.Constant(z), 0)
    assert getattr(objective, "value", objective) == pytest.approx(block.value(z))
    if not isinstance(block, cones.Exponential | cones.Power | cones.Rotated):  # cvxpy's measure is fragile there
        assert all(np.max(constraint.violation()) < 1e-9 for constraint in constraints)
    # Whatever is moved into the domain must give a valid inequality.
    wild = block.into_domain(5 * np.roll(v, 1))
    assert wild @ z <= block.value(z) + block.conjugate(wild) + 1e-9


@given(st.integers(1000, 1011), st.floats(-12, 0), st.booleans(), st.booleans())
def test_no_damaged_dual_passes_the_optimum(seed, damage, repair, ray):
    outcome, rng = lr.solve(build(seed).problem, method="admm", restarts=0).outcome, np.random.default_rng(seed)
    frame, x, y, _ = outcome.lower.dual
    form = frame.form
    y = y * (1 + 10**damage) + 10**damage * rng.standard_normal(len(y))
    if repair:
        x, y, _ = duals.repaired(form.relaxed, NormalEquations(form.A), x, y, np.zeros(len(form.parts)))
    lower = program.lower(outcome.form, Candidate(None, DualPoint(frame, x, y, ray)), 1e-6, rng, lambda _: True)
    assert lower.bound <= outcome.upper.value
    assert repair or ray or damage < -11 or lower.evidence == "none"


def test_a_point_that_misses_a_constraint_or_a_false_ray_is_refused():
    X = cp.Variable((3, 3))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - np.eye(3)) - X[0, 0]), [cp.sum(X) == 2, lr.rank(X) <= 1])
    outcome = lr.solve(problem, method="admm").outcome
    form, x = outcome.form, outcome.upper.point.x
    assert program.upper(form, Point(x.copy(), ray=np.eye(9)[0]), 1e-6).value == outcome.upper.value
    assert program.upper(form, Point(x * (1 + 1e-7)), 1e-6).value == np.inf  # still of rank 1
    assert program.upper(form, Point(x + 1e-7 * np.array([1, -1, 0, 0, 0, 1, -1, 0, 0])), 1e-6).value == np.inf
