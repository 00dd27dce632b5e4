"""Levenberg–Marquardt by itself, apart from the families that use it."""

from dataclasses import dataclass

import numpy as np
import pytest

from lrmodel.linalg.marquardt import Damping, Expansion, descend


@dataclass
class Rosenbrock:
    x: np.ndarray

    @property
    def residual(self):
        return np.array([10 * (self.x[1] - self.x[0] ** 2), 1 - self.x[0]])

    @property
    def cost(self):
        return self.residual @ self.residual

    def expansion(self):
        J = np.array([[-20 * self.x[0], 10], [-1, 0]])
        return Expansion(self.residual @ J, J.T @ J, J.T @ J + np.diag([-20 * self.residual[0], 0]), np.ones(2))

    def moved(self, step):
        return Rosenbrock(self.x + step)


def test_a_descent_follows_a_curved_valley_to_its_minimum():
    trials = list(descend(Rosenbrock(np.array([-1.2, 1])), 1e-13, 1e-28))
    assert (np.diff([trial.cost for trial in trials]) < 0).all()
    assert trials[-1].x == pytest.approx([1, 1], abs=1e-12)


@pytest.mark.parametrize(("gain", "factor"), [(2.0, 0.1), (0.5, 1.0), (0.0, 2.0)])
def test_the_damping_follows_the_share_of_the_promise_that_was_kept(gain, factor):
    damping = Damping(1.0)
    damping.accept(gain, promised=1.0)
    assert damping.value == pytest.approx(factor)
